"""Both commands on waveforms, receivers, strengths and scenes that are drawn at random.

`pytest -s` prints the figures that the manual gives. GPUPROC_SEED draws other scenes.
"""

import os
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import noise
from support.receiver import BARKER, FINE, Receiver, chirp, phase_code, random_code

SCENES, PERIODS = 24, 8


@dataclass
class Scene:
    receiver: Receiver
    resolution: float
    wave: np.ndarray  # (periods, pulses, points), or one for all pulses.
    gates: range
    fastest: float
    hardest: float
    options: list

    def wave_of(self, period):
        return self.wave if self.wave.ndim == 1 else self.wave[period]


def draw_wave(rng, pulses):
    """A waveform, and its resolution in samples."""
    kind, baud = rng.integers(4), int(rng.choice([1, 2, 4, 6]))
    if kind == 0:
        band = rng.uniform(0.3, 0.85)
        return chirp(int(rng.integers(60, 200)), band * rng.choice([-1, 1])), 1.2 / band
    if kind == 1:
        return phase_code(BARKER, max(baud, 2)), max(baud, 2)
    each = (PERIODS, pulses) if kind == 3 else ()
    return random_code(rng, int(rng.integers(24, 48)), baud, *each), baud


def draw_scene(rng, command):
    pulses = int(rng.choice([32, 48, 64] if command == "pulse-doppler" else [1, 6, 10, 16]))
    wave, resolution = draw_wave(rng, pulses)
    band = None if rng.random() < 0.4 else rng.uniform(min(0.85, 1.3 / resolution), 0.9)
    samples = wave.shape[-1] // 8 + 220
    if command == "pulse-doppler":
        receiver = Receiver(8e6, 2.8e9, 8000, pulses, samples, band)
        return Scene(receiver, resolution, wave, range(200), 0.45 * pulses * receiver.line, 0, [])
    receiver = Receiver(1e6, 500e6, 6000, pulses, samples, band)
    options = ["--velocities", "-8000:8000", "--decimate", "auto"]
    return Scene(receiver, resolution, wave, range(70, 140), 7000, 150, options)


def draw_gains(rng, pulses, command):
    """Steady, with phase noise, or fading from pulse to pulse, which no map can follow."""
    kind = rng.integers(3 if command == "search" else 2)
    if kind == 2 and pulses > 1:
        gains = noise(rng, pulses)
        return gains / np.sqrt(np.mean(abs(gains) ** 2))
    return np.exp(2j * np.pi * rng.random() + 0.08j * kind * rng.standard_normal(pulses))


def score_scene(gpuproc, rng, command, tally):
    scene = draw_scene(rng, command)
    receiver, targets = scene.receiver, []
    quiet = receiver.noise(rng, PERIODS).reshape(PERIODS, receiver.pulses, -1)
    echo = quiet.astype(complex)
    for period in range(PERIODS):
        delay, db = rng.uniform(80, 95), rng.uniform(24, 66)
        for _ in range(rng.integers(1, 3)):
            motion = rng.uniform(-1, 1) * scene.fastest, db, rng.uniform(-1, 1) * scene.hardest
            gains = draw_gains(rng, receiver.pulses, command)
            echo[period] += receiver.echo(scene.wave_of(period), delay, *motion, gains)
            targets.append((period, delay, motion[0]))
            delay, db = delay + rng.uniform(25, 35), max(24, db - rng.uniform(0, 20))

    def detect(samples, *more):
        words = ["--ranges", f"{scene.gates.start}:{scene.gates.stop}", *scene.options, *more]
        rows = samples.reshape(-1, receiver.samples)
        return receiver.detect(gpuproc, command, rows, scene.wave, *words)

    found = detect(echo)
    unclaimed = np.ones(len(found["period"]), bool)
    for period, delay, velocity in targets:
        apart = np.where(unclaimed & (found["period"] == period), abs(found["delay"] - delay), 1e9)
        row = apart.argmin() if len(apart) else None
        is_found = row is not None and apart[row] < max(scene.resolution, 12)
        tally["found"].append(is_found)
        if is_found:
            unclaimed[row] = False
            tally["range"].append(apart[row] / found["delay_error"][row])
            miss = abs(found["velocity"][row] - velocity)
            tally["velocity"].append(miss / found["velocity_error"][row])
    tally["ghosts"].append(unclaimed.sum())

    pfa, lines = (1e-4, receiver.pulses) if command == "pulse-doppler" else (1e-2, 1)
    tally["alarms"].append(len(detect(quiet, "--pfa", pfa)["period"]))
    tally["due"].append(pfa * lines * len(scene.gates) * PERIODS)


@pytest.mark.parametrize("command", ["search", "pulse-doppler"])
def test_scorecard(gpuproc, command):
    rng, tally = np.random.default_rng(int(os.environ.get("GPUPROC_SEED", "5"))), defaultdict(list)
    for _ in range(SCENES):
        score_scene(gpuproc, rng, command, tally)
    ghosts = np.sum(tally["ghosts"]) / len(tally["found"])
    alarms = np.sum(tally["alarms"]) / np.sum(tally["due"])
    print(f"\n{command}: found {np.sum(tally['found'])} of {len(tally['found'])} targets", end=", ")
    print(f"{ghosts:.1%} other rows, {alarms:.2f} times --pfa in noise")
    shares = {name: np.array(tally[name]) for name in ("range", "velocity")}
    for name, errors in shares.items():
        print(
            f"{name}: {np.mean(errors < 1):.0%} within 1 sigma, {np.mean(errors > 3):.1%} beyond 3"
        )
    assert np.mean(tally["found"]) > 0.97
    assert ghosts < 0.05
    assert 0.05 < alarms < 3
    for name, errors in shares.items():
        assert 0.55 < np.mean(errors < 1) < 0.85, name
        assert np.mean(errors > 3) < 0.1, name


@pytest.mark.parametrize(
    ("kind", "band", "options"),
    [
        ("chirp", 0.7, ["--range-window", "hann", "--flip-doppler"]),
        ("narrow chirp", 0.6, ["--nfft", 64]),
        ("baud 1", None, ["--window", "rect"]),
        ("baud 4", 0.5, ["--mti", "mean"]),
    ],
)
def test_weak_targets_are_interpolated_with_honest_errors(gpuproc, rng, kind, band, options):
    waves = {"chirp": chirp(96, 0.6), "narrow chirp": chirp(96, -0.25)}
    wave = waves[kind] if kind in waves else random_code(rng, 96 // int(kind[-1]), int(kind[-1]))
    receiver, periods = Receiver(8e6, 2.8e9, 400, 24, 150, band), 400
    delays = rng.uniform(25, 30, periods)
    velocities = rng.uniform(3, 10, periods) * rng.choice([-1, 1], periods) * receiver.line
    targets = zip(delays, velocities, rng.uniform(9, 19, periods), strict=True)
    echo = receiver.noise(rng, periods) + np.concatenate([receiver.echo(wave, *t) for t in targets])
    if "--flip-doppler" in options:
        echo, wave = echo.conj(), wave.conj()
    options = ["--ranges", "0:54", "--pfa", 1e-5, *options]
    found = receiver.detect(gpuproc, "pulse-doppler", echo, wave, *options)
    off = found["delay"] - delays[found["period"]]
    miss = found["velocity"] - velocities[found["period"]]
    weak = (abs(off) < 4) & (abs(miss) < 2 * receiver.line) & (found["snr"] < 25)
    assert weak.sum() > 30
    assert np.std(miss[weak]) < 0.29 * receiver.line  # That is what the nearest line alone gives.
    for errors in (off / found["delay_error"], miss / found["velocity_error"]):
        assert 0.55 < np.mean(abs(errors[weak]) < 1) < 0.85
        assert np.mean(abs(errors[weak]) > 3) < 0.1


@pytest.mark.parametrize(
    ("kind", "band", "options"),
    [
        ("chirp", 0.9, []),
        ("chirp", 0.6, ["--range-window", "hann", "--flip-doppler"]),
        ("baud 1", None, ["--nfft", 64]),
        ("baud 3", 0.5, ["--mti", "mean"]),
    ],
)
def test_lone_targets_are_placed_with_honest_errors(gpuproc, rng, kind, band, options):
    wave = chirp(400, 0.6) if kind == "chirp" else random_code(rng, 400, int(kind[-1]))
    receiver, periods = Receiver(8e6, 2.8e9, 4000, 32, wave.size // 8 + 70, band), 150
    delays, dbs = rng.uniform(25, 30, periods), rng.uniform(19, 30, periods)
    velocities = rng.uniform(4, 12, periods) * rng.choice([-1, 1], periods) * receiver.line
    targets = zip(delays, velocities, dbs, strict=True)
    echo = receiver.noise(rng, periods) + np.concatenate([receiver.echo(wave, *t) for t in targets])
    if "--flip-doppler" in options:
        echo, wave = echo.conj(), wave.conj()
    found = receiver.detect(gpuproc, "pulse-doppler", echo, wave, "--ranges", "0:60", *options)
    off = found["delay"] - delays[found["period"]]
    miss = found["velocity"] - velocities[found["period"]]
    true = (abs(off) < 2) & (abs(miss) < receiver.line)
    assert true.sum() > 0.98 * periods and len(true) < 1.05 * periods
    for errors in (off / found["delay_error"], miss / found["velocity_error"]):
        assert 0.55 < np.mean(abs(errors[true]) < 1) < 0.85
        assert np.mean(abs(errors[true]) > 3) < 0.1


def bent_chirp(length, band):
    """Nonlinear FM. It hurries through the band's edges, which lowers its sidelobes."""
    frequency = band / 2 * np.tan(np.linspace(-1.2, 1.2, length * FINE)) / np.tan(1.2)
    return np.exp(2j * np.pi * np.cumsum(frequency) / FINE)


@pytest.mark.parametrize("kind", ["bent chirp", "bent chirps", "random", "half empty"])
def test_a_lone_target_that_turns_within_the_code_keeps_its_range_and_snr(gpuproc, rng, kind):
    periods, pulses, length = 100, 32, 400
    wave = bent_chirp(length, 0.6) if "chirp" in kind else random_code(rng, length // 2, 2)
    if kind == "half empty":
        wave[len(wave) // 2 :] = 0
    phases = rng.random((periods, pulses, 1)) * (kind == "bent chirps")
    waves = wave * np.exp(2j * np.pi * phases)
    receiver = Receiver(8e6, 2.8e9, 2 * length, pulses, length + 70, 0.9)
    delays = rng.uniform(25, 30, periods)

    def detect(lines):
        velocities = (lines + rng.uniform(-1, 1, periods)) * receiver.line
        targets = zip(waves, delays, velocities, strict=True)
        echo = np.concatenate([receiver.echo(*target, 25) for target in targets])
        echo += receiver.noise(rng, periods)
        sent = waves if phases.any() else wave
        found = receiver.detect(gpuproc, "pulse-doppler", echo, sent, "--ranges", "0:60")
        off = found["delay"] - delays[found["period"]]
        true = abs(off) < 2
        assert true.sum() == periods
        return np.mean(off[true] / found["delay_error"][true]), np.mean(found["db"][true])

    _, at_rest = detect(0)
    for lines in (-11, 14):
        bias, db = detect(lines)
        assert abs(bias) < 0.4
        assert db == pytest.approx(at_rest, abs=0.25)


@pytest.mark.parametrize("kind", ["chirp", "narrow chirp", "baud 1", "baud 2", "baud 8"])
@pytest.mark.parametrize("motion", ["walks", "is tracked", "is aliased"])
def test_a_lone_target_has_its_range_at_the_first_pulse(gpuproc, rng, kind, motion):
    """Its delay grows by one resolution in a period, unless a tracker takes that out."""
    periods, pulses, length = 50, 32, 1200
    width = {"chirp": 1.5, "narrow chirp": 7, "baud 1": 1, "baud 2": 2, "baud 8": 8}[kind]
    db = 30 if kind == "baud 1" else 28  # The filter takes most from so wide a band.
    if "chirp" in kind:
        wave = chirp(length, 1.2 / width)
    else:
        wave = random_code(rng, length // width, width, periods, pulses)
    lines = pulses + 3 if motion == "is aliased" else 10
    receiver = Receiver(8e6, 8e6 * lines / width, 400 * length, pulses, length + 90, 0.9)
    delays = rng.uniform(35, 40, periods)
    late = -width * np.arange(pulses) / pulses * (motion == "is tracked")
    echo = receiver.noise(rng, periods)
    for period, delay in enumerate(delays):
        velocity = (lines + rng.uniform(-0.5, 0.5)) * receiver.line
        sent = wave if wave.ndim == 1 else wave[period]
        echo[period * pulses :][:pulses] += receiver.echo(sent, delay, velocity, db, late=late)
    found = receiver.detect(gpuproc, "pulse-doppler", echo, wave, "--ranges", "0:80")
    off = found["delay"] - delays[found["period"]]
    true = abs(off) < 2 * width
    assert true.sum() == periods and len(true) < periods + 4
    assert abs(np.mean(off[true])) < 0.08 * width
    assert np.mean(abs(off / found["delay_error"])[true] > 3) < 0.1


def codes_in_turn(rng, kind, periods, pulses):
    """(periods, pulses, points). Two codes leave what differs between them on one line."""
    if kind == "random":
        return random_code(rng, 16, 1, periods, pulses)
    if kind == "one short":
        return np.tile(random_code(rng, 16, 1, periods, 1), (1, pulses, 1))
    if kind in ("two short", "two long"):
        pair = random_code(rng, 16 if kind == "two short" else 160, 1, periods, 2)
    else:
        pair = np.tile(chirp(300, 0.4), (periods, 2, 1))
        beside = np.exp(2j * np.pi * 0.25 * np.arange(pair.shape[2]) / FINE)
        pair *= [beside, beside.conj()] if kind == "two bands" else [[1], [0.3]]
    return np.tile(pair, (1, pulses // 2, 1))


@pytest.mark.parametrize(
    ("kind", "band"),
    [
        ("random", None),
        ("one short", None),
        ("two short", None),
        ("two short", 0.8),
        ("two long", 0.8),
        ("two bands", None),
        ("two powers", 0.8),
    ],
)
def test_high_sidelobes_leave_no_ghosts(gpuproc, rng, kind, band):
    periods, pulses = 200, 48
    waves = codes_in_turn(rng, kind, periods, pulses)
    receiver = Receiver(8e6, 2.8e9, 4000, pulses, waves.shape[2] // FINE + 70, band)
    delays, dbs = rng.uniform(25, 30, periods), rng.uniform(20, 30, periods)
    velocities = rng.uniform(4, 12, periods) * receiver.line
    targets = zip(waves, delays, velocities, dbs, strict=True)
    echo = receiver.noise(rng, periods) + np.concatenate([receiver.echo(*t) for t in targets])
    found = receiver.detect(gpuproc, "pulse-doppler", echo, waves, "--ranges", "0:60")
    off = found["delay"] - delays[found["period"]]
    true = (abs(off) < 2) & (abs(found["velocity"] - velocities[found["period"]]) < receiver.line)
    assert true.sum() > 0.9 * periods and np.sum(~true) <= 3
    assert 0.55 < np.mean(abs(off / found["delay_error"])[true] < 1) < 0.85


def test_a_weak_neighbour_of_a_moderate_target_is_found(gpuproc, rng):
    wave, periods = chirp(400, 0.7), 60
    receiver = Receiver(8e6, 2.8e9, 4000, 32, 480, 0.9)
    delays, apart = rng.uniform(25, 30, periods), rng.uniform(4, 11, periods)
    lines = rng.uniform(4, 8, periods) + [[0], [1]] * rng.choice([0, 2, 5], periods)
    echo = receiver.noise(rng, periods)
    for at, line, db in [(delays, lines[0], 28), (delays + apart, lines[1], 19)]:
        gains = np.exp(2j * np.pi * rng.random((periods, 1))) * np.ones(32)
        each = zip(at, line * receiver.line, gains, strict=True)
        echo = echo + np.concatenate([receiver.echo(wave, d, v, db, 0, g) for d, v, g in each])
    found = receiver.detect(gpuproc, "pulse-doppler", echo, wave, "--ranges", "0:70")
    assert np.sum(abs(found["delay"] - (delays + apart)[found["period"]]) < 1) >= 0.9 * periods


@pytest.mark.parametrize(("command", "pulses"), [("pulse-doppler", 32), ("search", 8)])
def test_a_steep_filter_rings_without_ghosts_and_hides_no_neighbour(gpuproc, rng, command, pulses):
    wave, periods = random_code(rng, 150, 1), 100
    receiver = Receiver(8e6, 2.8e9, 4000, pulses, 230, 0.85)
    delays = rng.uniform(25, 30, periods) + [[0], [1]] * rng.uniform(8, 14, periods)
    dbs = np.maximum(23, rng.uniform(35, 55, periods) - [[0], [1]] * rng.uniform(0, 25, periods))
    velocities, echo = rng.uniform(20, 40, periods), receiver.noise(rng, periods)
    for own_delays, own_dbs in zip(delays, dbs, strict=True):
        gains = np.exp(2j * np.pi * rng.random(periods))
        each = zip(own_delays, velocities, own_dbs, gains, strict=True)
        echo = echo + np.concatenate([receiver.echo(wave, d, v, db, 0, g) for d, v, db, g in each])
    grid = ["--velocities", "-200:200", "--decimate", "auto", "--accelerations", 0]
    options = ["--ranges", "0:70", *(grid if command == "search" else [])]
    found = receiver.detect(gpuproc, command, echo, wave, *options)
    are_true = abs(found["delay"] - delays[:, found["period"]]) < 1.5
    assert are_true.sum(axis=1).min() >= 0.93 * periods
    assert np.sum(~are_true.any(axis=0)) <= 4


def test_phase_noise_takes_up_no_sidelobe_of_a_target_on_another_line(gpuproc, rng):
    """It would leave a row with the range of the one and the velocity of the other."""
    wave, periods = random_code(rng, 32, 2), 100
    receiver = Receiver(8e6, 2.8e9, 8000, 64, 200, 0.8)
    delays = rng.uniform(60, 70, periods) + [[0], [1]] * rng.uniform(25, 35, periods)
    lines = rng.uniform(-20, -10, periods), rng.uniform(5, 15, periods)
    dbs = rng.uniform(55, 62, periods) - [[0], [1]] * rng.uniform(5, 20, periods)
    echo = receiver.noise(rng, periods)
    for target in zip(delays, lines, dbs, strict=True):
        gains = np.exp(0.08j * rng.standard_normal((periods, 64)))
        each = zip(*target, gains, strict=True)
        echo = echo + np.concatenate(
            [receiver.echo(wave, d, line * receiver.line, db, 0, g) for d, line, db, g in each]
        )
    found = receiver.detect(gpuproc, "pulse-doppler", echo, wave, "--ranges", "0:130")
    assert_array_equal(np.bincount(found["period"][found["db"] > 20]), np.full(periods, 2))


def test_phase_noise_just_above_the_noise_gives_no_rows(gpuproc, rng):
    wave, periods = random_code(rng, 32, 2), 200
    receiver = Receiver(8e6, 2.8e9, 8000, 64, 130, 0.8)
    gains = np.exp(0.08j * rng.standard_normal((periods, 64)))
    motions = rng.uniform([30, -20 * receiver.line, 38], [35, 20 * receiver.line, 48], (periods, 3))
    each = zip(motions, gains, strict=True)
    echo = receiver.noise(rng, periods)
    echo = echo + np.concatenate([receiver.echo(wave, *motion, 0, g) for motion, g in each])
    found = receiver.detect(gpuproc, "pulse-doppler", echo, wave, "--ranges", "0:60")
    assert periods <= len(found["period"]) <= 1.03 * periods


def test_a_missing_first_pulse_changes_no_later_period(gpuproc, rng):
    wave, periods = chirp(1024, 0.25), 12
    receiver = Receiver(8e6, 2.8e9, 4000, 32, 1100, 0.5)
    delays = rng.uniform(25, 30, periods)
    echoes = [receiver.echo(wave, delay, 4.2 * receiver.line, 25) for delay in delays]
    echo = receiver.noise(rng, periods) + np.concatenate(echoes)
    ranges = []
    for first in (1, 0):
        waves = np.r_[first, np.ones(len(echo) - 1)][:, None] * wave
        found = receiver.detect(gpuproc, "pulse-doppler", echo, waves, "--ranges", "0:60")
        ranges.append(found["range"][found["period"] > 0])
    assert len(ranges[0]) == periods - 1
    np.testing.assert_allclose(ranges[1], ranges[0], rtol=1e-6)
