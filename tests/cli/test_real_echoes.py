"""Echoes that lie between samples, overlap, fade or stand in clutter, under default options."""

import numpy as np
import pytest
from reference import noise
from reference.doppler import LIGHT
from scipy.signal import butter, lfilter
from support.receiver import BARKER, Receiver, chirp, phase_code, random_code, written

MAP = Receiver(12e6, 2.9e9, 11_000, 64, 620, 0.9)
MAP_GATES = ["--ranges", "0:420", "--keep", "none"]
HANN_DB = 1.8
WAVES = {
    "chirp": chirp(180, -0.75),
    "Barker": phase_code(BARKER, 3),
    "random": random_code(np.random.default_rng(7), 90, 2),
}
DEBRIS = Receiver(1e6, 930e6, 18_000, 10, 1300)
FAST = ["--velocities", "-8000:8000", "--decimate", "auto"]


def periods_of(receiver, rng, count, make):
    """`make(period)` gives each period's echoes."""
    return np.concatenate([make(period) for period in range(count)]) + receiver.noise(rng, count)


def strongest_rows(found, count):
    rows = [np.flatnonzero(found["period"] == period) for period in range(count)]
    return np.array([some[found["snr"][some].argmax()] for some in rows])


def assert_honest(found, rows, delays, velocities, most_beyond=0.1):
    for name, truth in (("delay", delays), ("velocity", velocities)):
        errors = abs(found[name][rows] - truth) / found[f"{name}_error"][rows]
        assert 0.55 <= np.mean(errors < 1) <= 0.85, name
        assert np.mean(errors > 3) <= most_beyond, name


@pytest.mark.parametrize("band", [0.85, None])
def test_a_chirps_delay_and_velocity_are_fitted_together(gpuproc, rng, band):
    radar, wave = Receiver(10e6, 3.2e9, 10_000, 16, 380, band), chirp(220, 0.75)
    delays, velocities = 80 + np.arange(12) / 12, rng.uniform(-300, 300, 12)
    echo = periods_of(radar, rng, 12, lambda p: radar.echo(wave, delays[p], velocities[p], 48))
    found = radar.detect(gpuproc, "search", echo, wave, "--ranges=65:95", "--velocities=-400:400")
    assert list(found["period"]) == list(range(12))
    # Two repeats of a line can tie, and the error must then reach the other.
    is_tied = found["velocity_error"] > 1
    assert is_tied.sum() <= 2
    assert np.all(
        abs(found["velocity"] - velocities) < np.maximum(0.1, 2 * found["velocity_error"])
    )
    np.testing.assert_allclose(found["delay"][~is_tied], delays[~is_tied], atol=0.02)


def test_a_single_chirps_errors_are_honest(gpuproc, rng):
    radar, wave = Receiver(10e6, 3.2e9, 10_000, 1, 380, 0.9), chirp(160, 0.8)
    delays, velocities = 80 + rng.random(150), rng.uniform(-3000, 3000, 150)
    echo = periods_of(radar, rng, 150, lambda p: radar.echo(wave, delays[p], velocities[p], 28))
    found = radar.detect(gpuproc, "search", echo, wave, "--ranges", "50:110")
    assert list(found["period"]) == list(range(150))
    assert_honest(found, slice(None), delays, velocities, 0.15)
    assert not found["out"]["detections/acceleration"].any()


@pytest.mark.parametrize("options", [[], ["--velocities", "-100:100"]])
def test_a_measured_direct_path_stands_still(gpuproc, samples, options):
    time = np.arange(560) / 56e6
    tx = np.cos(2 * np.pi * (1e6 + 0.95e12 * time) * time).astype(np.complex64)
    echo = np.fromfile(samples / "channels" / "orca_28.cf32", np.complex64)
    source = gpuproc.file({"sample_rate": 56e6, "carrier": 325e6}, echo=echo, tx=tx)
    out = gpuproc.process("search", source, "--ranges", "0:1400", *options)
    assert abs(out["detections/range"][0] * 2 * 56e6 / LIGHT - 159) < 0.6
    assert out["detections/velocity"][0] == out["detections/acceleration"][0] == 0


@pytest.mark.parametrize("bauds, baud", [(13, 6), (20, 3), (64, 2)])
@pytest.mark.parametrize("count", [2, 3])
def test_equal_targets_that_overlap_in_one_pulse(gpuproc, rng, bauds, baud, count):
    length = bauds * baud
    radar = Receiver(1e6, 930e6, 9000, 1, 4 * length, 0.9)
    waves = random_code(rng, bauds, baud, 6, 1)
    delays = length * (1 + 0.3 * np.arange(count) + 0.1 * rng.random((6, count)))

    def make(period):
        return sum(radar.echo(waves[period], d, rng.uniform(-3e3, 3e3), 40) for d in delays[period])

    echo = periods_of(radar, rng, 6, make)
    found = radar.detect(gpuproc, "search", echo, waves, "--ranges", f"0:{3 * length}")
    order = np.lexsort([found["delay"], found["period"]])
    np.testing.assert_allclose(found["delay"][order], delays.ravel(), atol=0.2)


def test_a_target_far_under_another_of_nearly_its_speed(gpuproc, rng):
    wave = random_code(rng, 60, 12, 10)
    echo = (
        DEBRIS.echo(wave, 120.6, 900, 58) + DEBRIS.echo(wave, 215.2, 1380, 30) + DEBRIS.noise(rng)
    )
    found = DEBRIS.detect(gpuproc, "search", echo, wave, "--ranges", "90:250:4", *FAST)
    np.testing.assert_allclose(found["delay"], [120.6, 215.2], atol=0.3)
    np.testing.assert_allclose(found["db"], [58, 30], atol=1)


@pytest.mark.parametrize("baud, velocity, acceleration", [(4, -7000, 0), (24, 1500, 70)])
def test_17_db_is_found_without_options(gpuproc, rng, baud, velocity, acceleration):
    waves = random_code(rng, 960 // baud, baud, 20, 10)
    echo = periods_of(
        DEBRIS, rng, 20, lambda p: DEBRIS.echo(waves[p], 160.3, velocity, 17, acceleration)
    )
    found = DEBRIS.detect(gpuproc, "search", echo, waves, "--ranges", "152:172:4", *FAST)
    assert len(set(found["period"])) == len(found["period"]) >= 16
    assert abs(found["velocity"] - velocity).max() < 150


@pytest.mark.parametrize("length, tapered, rise", [(7, False, 0), (13, True, 0), (13, False, 30)])
def test_peaks_of_noise_are_no_crowd_of_a_short_codes_targets(gpuproc, rng, length, tapered, rise):
    radar = Receiver(1e5, 440e6, 1000, 1, 600 + length)
    wave = phase_code(
        BARKER[:length] * (np.hanning(length + 2)[1:-1] if tapered else np.ones(1)), 1
    )
    profile = 1 + rise * np.sin(np.arange(radar.samples) / 200) ** 8
    echo = radar.noise(rng, 200) * np.sqrt(profile)
    found = radar.detect(gpuproc, "search", echo, wave, "--ranges", "0:600", "--pfa", 3e-5)
    assert len(found["period"]) < 3 * 3e-5 * 200 * 600


@pytest.mark.parametrize("band, baud", [(0.3, 24), (0.7, 6), (0.4, 1)])
def test_false_alarms_behind_a_receivers_filter(gpuproc, rng, band, baud):
    radar = Receiver(1e6, 930e6, 9000, 1, 480 * 21, band)
    waves = random_code(rng, 480 // baud, baud, 100, 1)
    words = ["--ranges", "0:9600:480", "--pfa", 0.005]
    found = radar.detect(gpuproc, "search", radar.noise(rng, 100), waves, *words)
    assert len(found["period"]) < 3 * 0.005 * 2000


@pytest.mark.parametrize("kind", ["phase noise", "fading", "fast"])
def test_the_errors_of_search_are_honest(gpuproc, rng, kind):
    radar = Receiver(1e6, 930e6, 12_000, 10, 560)
    waves, delays = random_code(rng, 40, 10, 80, 10), 100 + rng.random(80)
    velocity = 7200 if kind == "fast" else 150
    gains = {"phase noise": np.exp(0.1j * rng.standard_normal((80, 10))), "fast": np.ones((80, 10))}
    gains = gains.get(kind, noise(rng, 80, 10))
    echo = periods_of(
        radar, rng, 80, lambda p: radar.echo(waves[p], delays[p], velocity, 44, 0, gains[p])
    )
    found = radar.detect(gpuproc, "search", echo, waves, "--ranges", "96:108:4", *FAST)
    assert list(found["period"]) == list(range(80))
    assert_honest(found, slice(None), delays, velocity)


@pytest.mark.parametrize("wave", WAVES)
@pytest.mark.parametrize("db", [40, 58, 76])
def test_a_strong_target_is_one_row_of_a_map(gpuproc, rng, wave, db):
    wave, delays, velocities = WAVES[wave], 200 + rng.random(5), rng.uniform(-25, 25, 5)
    echo = periods_of(MAP, rng, 5, lambda p: MAP.echo(wave, delays[p], velocities[p], db + HANN_DB))
    found = MAP.detect(gpuproc, "pulse-doppler", echo, wave, *MAP_GATES)
    assert len(found["period"]) <= 6
    np.testing.assert_allclose(found["db"][strongest_rows(found, 5)], db, atol=1)


@pytest.mark.parametrize("gates, lines", [(5, 0), (8, 0), (0, 5), (-6, 4)])
@pytest.mark.parametrize("db", [30, 40])
def test_a_weak_target_beside_a_strong_one(gpuproc, rng, gates, lines, db):
    wave, delays, velocities = WAVES["chirp"], 200 + rng.random(10), rng.uniform(-15, 15, 10)

    def make(p):
        weak = MAP.echo(wave, delays[p] + gates, velocities[p] + lines * MAP.line, 20 + HANN_DB)
        return weak + MAP.echo(wave, delays[p], velocities[p], db + HANN_DB)

    found = MAP.detect(gpuproc, "pulse-doppler", periods_of(MAP, rng, 10, make), wave, *MAP_GATES)
    is_near = abs(found["delay"] - delays[found["period"]] - gates) < 0.5
    is_near &= (
        abs(found["velocity"] - velocities[found["period"]] - lines * MAP.line) < MAP.line / 2
    )
    assert is_near.sum() >= 9 and len(is_near) <= 21


def test_a_maps_targets_are_measured_near_the_bound(gpuproc, rng):
    wave, delays, velocities = WAVES["chirp"], 200 + rng.random(60), rng.uniform(-25, 25, 60)
    echo = periods_of(MAP, rng, 60, lambda p: MAP.echo(wave, delays[p], velocities[p], 38))
    found = MAP.detect(gpuproc, "pulse-doppler", echo, wave, *MAP_GATES)
    rows, per_width = strongest_rows(found, 60), np.sqrt(6 / 10**3.8) / (2 * np.pi)
    assert np.sqrt(np.mean((found["delay"][rows] - delays) ** 2)) < 2 * per_width / 0.75
    assert np.sqrt(np.mean((found["velocity"][rows] - velocities) ** 2)) < 2 * per_width * MAP.line
    assert_honest(found, rows, delays, velocities)


@pytest.mark.parametrize("mti", ["none", "mean", "2", "3"])
@pytest.mark.parametrize("db, spread, shape", [(20, 1.2, 0.5), (30, 0.1, 4), (40, 0.8, 1)])
def test_clutter_is_no_target_but_hides_none(gpuproc, rng, mti, db, spread, shape):
    wave = WAVES["chirp"]

    def make(_):
        points = MAP.echo(wave, 210.4, 17, 24) + MAP.echo(wave, 100.7, 0, db + 46)
        return points + MAP.clutter(rng, wave, np.arange(400), db, spread, shape)

    echo = periods_of(MAP, rng, 3, make)
    found = MAP.detect(gpuproc, "pulse-doppler", echo, wave, *MAP_GATES, "--mti", mti)
    is_moving = (abs(found["delay"] - 210.4) < 0.3) & (abs(found["velocity"] - 17) < 0.2)
    is_still = (abs(found["delay"] - 100.7) < 0.3) & (abs(found["velocity"]) < 0.2)
    assert (is_moving.sum(), is_still.sum()) == (3, 3 * (mti == "none"))
    assert (~is_moving & ~is_still).sum() <= 6


def test_a_long_baud_does_not_hide_its_own_target(gpuproc, rng):
    wave = phase_code(BARKER, 14)
    echo = MAP.echo(wave, 190.5, 7.5 * MAP.line, 45 + HANN_DB) + MAP.noise(rng)
    found = MAP.detect(gpuproc, "pulse-doppler", echo, wave, *MAP_GATES)
    np.testing.assert_allclose(found["delay"], [190.5], atol=0.1)
    np.testing.assert_allclose(found["db"], 45, atol=1)
    assert found["out"].options["guard"] == "14x2"


@pytest.mark.parametrize("deviations", [(0.01, 0.1), (0.1, 0.01)])
def test_the_threshold_follows_each_periods_codes(gpuproc, rng, deviations):
    """A broadcast is quiet in the first period and loud in the others, or the reverse."""
    audio = lfilter(*butter(3, 0.05), rng.standard_normal(6 * 200 * 300))
    deviation = np.where(np.arange(len(audio)) < 200 * 300, *deviations)
    tx = np.exp(2j * np.pi * np.cumsum(deviation * audio / audio.std())).reshape(-1, 300)
    source = gpuproc.file(echo=noise(rng, 1200, 500), tx=tx.astype(np.complex64))
    words = ["--ranges", "0:200", "--coherent", 200, "--pfa", 1e-4, "--guard", "2x2"]
    periods = gpuproc.process("pulse-doppler", source, *words)["detections/period"]
    assert 1 / 5 < np.sum(periods > 0) / (5 * 200 * 200 * 1e-4) < 3


@pytest.mark.parametrize("command", ["search", "pulse-doppler"])
@pytest.mark.parametrize("listed", [False, True])
def test_pulses_are_taken_at_their_true_times(gpuproc, rng, command, listed):
    radar, wave = Receiver(2e6, 1.2e9, 700.37, 48, 700, 0.9), random_code(rng, 50, 2)
    times = np.arange(48) * radar.ipp
    starts = np.floor(times + 0.5).astype(int)
    stream = noise(rng, starts[-1] + 700)
    stream[starts[:, None] + np.arange(700)] += radar.echo(wave, 300.2, 90, 60, late=times - starts)
    facts = {"sample_rate": radar.rate, "carrier": radar.carrier}
    source = gpuproc.file(facts, echo=stream, tx=written(wave), starts=starts)
    words = ["--pulse-starts", "/starts"] if listed else ["--ipp", radar.ipp]
    words += ["--decimate", 10] * (command == "search")
    out = gpuproc.process(command, source, "--ranges", "280:320", "--coherent", 48, *words)
    np.testing.assert_allclose(out["detections/velocity"], [90], atol=0.02)
    np.testing.assert_allclose(radar.delay_of(out["detections/range"]), 300.2, atol=0.03)
    expected = 60 - HANN_DB * (command != "search")
    np.testing.assert_allclose(10 * np.log10(out["detections/snr"]), expected, atol=1)


@pytest.mark.parametrize("pulses, options", [(3, []), (2, []), (19, ["--coherent", 16])])
def test_a_map_of_few_pulses_can_detect(gpuproc, rng, pulses, options):
    radar, wave = Receiver(12e6, 2.9e9, 11_000, pulses, 620), WAVES["random"]
    echo = radar.echo(wave, 150, 0, 45) + radar.noise(rng)
    source = gpuproc.file(radar.facts, echo=echo, tx=written(wave))
    out = gpuproc.process("pulse-doppler", source, *MAP_GATES, *options)
    assert list(out["detections/gate"]) == [150] * len(out["time"])
