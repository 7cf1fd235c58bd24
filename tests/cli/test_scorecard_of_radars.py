"""`pulse-doppler` on antennas, sweeps and passive scenes that are drawn at random.

`pytest -s` prints the figures that the manual gives. GPUPROC_SEED draws other scenes.
"""

import os
from collections import defaultdict

import numpy as np
import pytest
from reference import noise

LIGHT, SCENES, PERIODS = 299792458, 12, 6


def draw_antennas(rng, wavelength):
    """The first three settle which of the others' repeats is true."""
    others = rng.uniform(-1.5, 1.5, (rng.integers(1, 6), 3)) * [1, 1, 0]
    return wavelength * np.vstack([[0, 0, 0], [0.45, 0, 0], [0, 0.45, 0], others])


def draw_direction(rng, antennas):
    """Two direction cosines, and the metres by which each antenna is nearer."""
    x, y = rng.uniform(-0.6, 0.6, 2)
    return {"direction_x": x, "direction_y": y}, antennas @ [x, y, np.sqrt(1 - x * x - y * y)]


def phased_array(rng):
    """A radar's facts and datasets, its options, a gate's metres, and a function for a target."""
    rate, carrier, pulses, samples = 1e6, 1e9, int(rng.choice([24, 32, 48])), 260
    antennas, length, band = draw_antennas(rng, LIGHT / carrier), 60, rng.uniform(0.5, 0.8)

    def chirp(t):
        return np.exp(1j * np.pi * band * (t - length / 2) ** 2 / length) * (
            abs(t - length / 2 + 0.5) < length / 2
        )

    def target(place, speed):
        metres, velocity = place * 200 * LIGHT / rate / 2, speed * LIGHT / carrier / 2 * rate / 1000
        direction, nearer = draw_direction(rng, antennas)
        times = (1000 * np.arange(pulses)[:, None, None] + np.arange(samples)) / rate
        path = 2 * (metres + velocity * times) - nearer[:, None]
        echo = chirp(np.arange(samples) - path * rate / LIGHT) * np.exp(
            -2j * np.pi * carrier * path / LIGHT
        )
        return echo / np.sqrt(length * pulses * len(antennas)), {
            "range": metres,
            "velocity": velocity,
            **direction,
        }

    facts = {"sample_rate": rate, "carrier": carrier, "ipp": 1000}
    return (
        facts,
        {"tx": chirp(np.arange(length)), "at": antennas},
        ["--ranges", "0:200"],
        150,
        target,
    )


def fmcw(rng):
    rate, carrier, sweeps, samples = (
        5e6,
        77e9,
        int(rng.choice([32, 48, 64])),
        int(rng.choice([100, 128, 200])),
    )
    antennas, slope = (
        draw_antennas(rng, LIGHT / carrier),
        rng.uniform(5e12, 20e12) * rng.choice([-1, 1]),
    )
    reach = LIGHT * rate / abs(slope) / 2

    def target(place, speed):
        metres, velocity = place * reach, speed * LIGHT / carrier / 2 * rate / 250
        direction, nearer = draw_direction(rng, antennas)
        within = (np.arange(samples) - samples / 2) / rate
        delay = (
            2 * (metres + velocity * (250 * np.arange(sweeps)[:, None, None] / rate + within))
            - nearer[:, None]
        ) / LIGHT
        echo = np.exp(2j * np.pi * delay * (carrier + slope * (within - delay / 2)))
        return echo / np.sqrt(echo.size), {"range": metres, "velocity": velocity, **direction}

    facts = {"sample_rate": rate, "carrier": carrier, "ipp": 250}
    return facts, {"at": antennas}, [f"--sweep-rate={slope}"], reach / samples, target


def draw_targets(rng, target):
    """One or two, as pairs of an echo and its truth."""
    for place in (0.25, 0.6)[: rng.integers(1, 3)]:
        echo, truth = target(
            place + rng.uniform(0, 0.15), rng.uniform(0.1, 0.4) * rng.choice([-1, 1])
        )
        yield echo * 10 ** (rng.uniform(24, 50) / 20) * np.exp(2j * np.pi * rng.random()), truth


def with_antennas(gpuproc, rng, radar):
    facts, datasets, options, gate_metres, target = radar(rng)
    periods = [list(draw_targets(rng, target)) for _ in range(PERIODS)]
    echo = np.array([sum(echo for echo, _ in targets) for targets in periods])
    source = gpuproc.file(facts, echo=(echo + noise(rng, *echo.shape)).astype("c8"), **datasets)
    axes = ["--axes", "period,pulse,channel,sample", "--antennas", "at"]
    out = gpuproc.process("pulse-doppler", source, *axes, *options)
    return out, gate_metres, [[truth for _, truth in targets] for targets in periods]


def passive(gpuproc, rng):
    """Aircraft, each for one dwell, under motionless echoes that lie between the samples."""
    rate, carrier, count = 2**15, 1e8, PERIODS * 2**15
    frequencies, seconds = np.fft.fftfreq(count), np.arange(rate) / rate
    band = rng.uniform(0.55, 0.85)
    spectrum = np.fft.fft(noise(rng, count)) * (abs(frequencies) < band / 2) / band**0.5

    def late(delay):
        return np.fft.ifft(spectrum * np.exp(-2j * np.pi * frequencies * delay))

    echo = noise(rng, count) + 10 ** rng.uniform(1.5, 2.5) * late(rng.uniform(-0.4, 0.4))
    echo = (echo + sum(3 * late(delay) for delay in rng.uniform(2, 50, 3))).reshape(PERIODS, rate)
    truths = []
    for period in range(PERIODS):

        def target(place, speed, period=period):
            tone = np.exp(-2j * np.pi * 100 * speed * seconds) / rate**0.5
            truth = {"range": 80 * place * LIGHT / rate, "velocity": 100 * speed * LIGHT / carrier}
            # The delay is that of the dwell's middle.
            own = late(80 * place + 50 * speed * rate / carrier).reshape(PERIODS, rate)[period]
            return own * tone, truth

        targets = list(draw_targets(rng, target))
        echo[period] += sum(own for own, _ in targets)
        truths.append([truth for _, truth in targets])
    facts = {"sample_rate": rate, "carrier": carrier}
    source = gpuproc.file(facts, echo=echo.ravel().astype("c8"), heard=late(0).astype("c8"))
    # A map has 80,000 cells, of which noise alone then passes one in 50 dwells.
    options = ["--reference", "heard", "--ranges", "0:80", "--pfa", 2.5e-7]
    out = gpuproc.process("pulse-doppler", source, *options)
    return out, LIGHT / rate, truths


RADARS = {
    "phased array": lambda gpuproc, rng: with_antennas(gpuproc, rng, phased_array),
    "FMCW": lambda gpuproc, rng: with_antennas(gpuproc, rng, fmcw),
    "passive": passive,
}


@pytest.mark.parametrize("radar", RADARS)
def test_scorecard(gpuproc, radar):
    rng = np.random.default_rng(int(os.environ.get("GPUPROC_SEED", "5")))
    found, rows, misses = [], 0, defaultdict(list)
    for _ in range(SCENES):
        out, gate_metres, truths = RADARS[radar](gpuproc, rng)
        periods, ranges = out["detections/period"], out["detections/range"]
        rows += len(periods)
        for period, truth in ((i, truth) for i, some in enumerate(truths) for truth in some):
            apart = np.where(periods == period, abs(ranges - truth["range"]), np.inf)
            found.append(apart.min() < gate_metres)
            for name in truth if found[-1] else []:
                value, error = (
                    out[f"detections/{name}{end}"][apart.argmin()] for end in ("", "_error")
                )
                misses[name.split("_")[0]].append(abs(value - truth[name]) / error)
    others = (rows - sum(found)) / len(found)
    print(f"\n{radar}: found {sum(found)} of {len(found)} targets, {others:.1%} other rows")
    shares = {
        name: (np.mean(np.less(own, 1)), np.mean(np.greater(own, 3)))
        for name, own in misses.items()
    }
    for name, (within, beyond) in shares.items():
        print(f"{name}: {within:.0%} within 1 sigma, {beyond:.1%} beyond 3")
    assert np.mean(found) > 0.97
    assert others < 0.05
    for name, (within, beyond) in shares.items():
        assert 0.55 < within < 0.85 and beyond < 0.1, name
