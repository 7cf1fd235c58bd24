"""A debris radar's mode, and scenes for it, made from the physical model in double precision."""

from dataclasses import dataclass

import numpy as np
from reference import noise
from reference.doppler import LIGHT


@dataclass
class Radar:
    rate: float = 1e6
    carrier: float = 929.6e6
    length: int = 1920
    baud: int = 30
    ipp: int = 20_000
    coherent: int = 10
    gates: range = range(100, 200)

    def codes(self, rng, pulses):
        """Random binary bauds, new in each pulse."""
        bauds = rng.choice([-1, 1], (pulses, -(-self.length // self.baud)))
        return bauds.repeat(self.baud, axis=1)[:, : self.length].astype(np.complex64)

    def quiet(self, rng, periods):
        """The echo, of noise of power 1, and the tx."""
        pulses = periods * self.coherent
        return noise(rng, pulses, self.gates.stop + self.length + 100), self.codes(rng, pulses)

    def add(self, echo, tx, period, delay, velocity, db, acceleration=0, walk=False, starts=None):
        """A point target in one period; `db` is its SNR after integrating all of that."""
        pulses = slice(period * self.coherent, (period + 1) * self.coherent)
        amplitude = 10 ** (db / 20) / np.linalg.norm(tx[pulses])
        starts = np.arange(self.coherent) * self.ipp if starts is None else starts
        for row, code, start in zip(echo[pulses], tx[pulses], starts, strict=True):
            time = (start + np.arange(self.length)) / self.rate
            moved = velocity * time + acceleration * time**2 / 2
            first = round(delay + walk * 2 * moved[0] * self.rate / LIGHT)
            phase = np.exp(-4j * np.pi * moved * self.carrier / LIGHT)
            row[first : first + self.length] += amplitude * code * phase

    @property
    def attributes(self):
        return {"sr": 1, "sample_rate": self.rate, "carrier": self.carrier}

    @property
    def options(self):
        gates = f"{self.gates.start}:{self.gates.stop}:{self.gates.step}"
        return ["--ipp", self.ipp, "--coherent", self.coherent, "--ranges", gates]

    def delays(self, ranges):
        return np.asarray(ranges) * 2 * self.rate / LIGHT
