"""One moving target in whole-numbered samples, for comparing ways to store and name an echo."""

import numpy as np

COMMANDS = ["correlate", "spectrum", "search", "pulse-doppler", "lags"]
FACTS = {"sample_rate": 1e6, "carrier": 1e9}
ROW_FACTS = FACTS | {"ipp": 64}  # Of an echo whose rows follow each other.
GATES = ["--ranges", "0:40"]
GATE, GATE_METRES = 21, 149.896229
CODE = np.array([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1], "c8")  # Barker's.
TURNS = 1 / 4  # Of the target's phase, from one pulse to the next.


def target_echo(rng, pulses=24, samples=64, code=CODE):
    """(pulses, samples) that int8 holds exactly. The code may differ from pulse to pulse."""
    phases = TURNS * (np.arange(pulses)[:, None] + np.arange(len(CODE)) / samples)
    echo = 4 * rng.standard_normal((pulses, samples, 2)) @ [1, 1j]
    echo[:, GATE : GATE + len(CODE)] += 40 * code * np.exp(2j * np.pi * phases)
    return np.round(echo).astype("c8")


def strongest(out, column):
    return out[f"detections/{column}"][np.argmax(out["detections/snr"])]


def assert_finds_target(out, period=64):
    """The strongest detection has the target's gate and velocity, with pulses `period` apart."""
    velocity = -TURNS * FACTS["sample_rate"] / period * 299792458 / (2 * FACTS["carrier"])
    assert strongest(out, "gate") == GATE
    np.testing.assert_allclose(strongest(out, "velocity"), velocity, rtol=0.01)
