"""Echoes as a receiver samples them: between samples, moving, filtered, fading, and in clutter."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from reference import noise
from reference.doppler import LIGHT

FINE = 8  # The points in a sample on which a waveform is made.
BARKER = [1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1]


def phase_code(signs, baud):
    return np.repeat(np.asarray(signs, complex), baud * FINE, axis=-1)


def random_code(rng, bauds, baud, *pulses):
    return phase_code(rng.choice([-1, 1], (*pulses, bauds)), baud)


def chirp(length, band):
    """`band` is a share of the sample rate; a negative one falls."""
    time = np.linspace(-length / 2, length / 2, 2 * length * FINE + 1)[1::2]
    return np.exp(1j * np.pi * band * time**2 / length)


def written(wave):
    """The tx that a user stores: the waveform in the middle of each sample."""
    cells = wave.reshape(*wave.shape[:-1], -1, FINE)
    return cells[..., FINE // 2 - 1 : FINE // 2 + 1].mean(axis=-1).astype(np.complex64)


@dataclass
class Receiver:
    """`band` is its filter's width as a share of the rate; with None it integrates each sample."""

    rate: float
    carrier: float
    ipp: float
    pulses: int
    samples: int
    band: float | None = None

    @property
    def facts(self):
        return {"sample_rate": self.rate, "carrier": self.carrier, "ipp": self.ipp}

    @property
    def line(self):
        """The velocity from one line of a map to the next."""
        return LIGHT / self.carrier / 2 * self.rate / self.ipp / self.pulses

    def delay_of(self, metres):
        return np.asarray(metres) * 2 * self.rate / LIGHT

    def gain(self, frequency):
        """The filter falls as a raised cosine over a tenth of the rate."""
        if self.band is None:
            return np.sinc(frequency)
        return np.sin(np.pi / 2 * np.clip((self.band / 2 - abs(frequency)) / 0.1 + 0.5, 0, 1)) ** 2

    def noise(self, rng, periods=1):
        """Of power 1 before the filter."""
        white = noise(rng, periods * self.pulses, self.samples)
        if self.band is None:
            return white
        return scipy.fft.ifft(scipy.fft.fft(white) * self.gain(np.fft.fftfreq(self.samples)))

    def echo(self, wave, delay, velocity=0, db=0, acceleration=0, gains=1, late=0):
        """One period of a point target, which is at `delay` and `velocity` as pulse 0 is sent.
        `db` is its energy in all the pulses before the filter, `gains` multiply each pulse, and
        each is sent so many samples `late`."""
        wave = np.broadcast_to(wave, (self.pulses, np.shape(wave)[-1]))
        length = wave.shape[1] // FINE
        late = np.broadcast_to(late, self.pulses)[:, None]
        sent = np.arange(self.pulses)[:, None] * self.ipp + np.arange(length * FINE) / FINE
        met = (sent + delay / 2) / self.rate
        met = met + (velocity + acceleration * met / 2) * met / LIGHT
        moved = (velocity + acceleration * met / 2) * met
        delays = delay + late + self.delay_of(moved.mean(axis=1, keepdims=True))
        first = int(delays.min()) - 40
        width = scipy.fft.next_fast_len(length + int(np.ptp(delays)) + 80)
        frequency = np.fft.fftfreq(width * FINE, 1 / FINE)
        turned = (wave * np.exp(-4j * np.pi * moved * self.carrier / LIGHT)).astype(np.complex64)
        shift = delays - first - (FINE - 1) / (2 * FINE)
        spectrum = scipy.fft.fft(turned, width * FINE) * np.exp(-2j * np.pi * frequency * shift)
        rows = scipy.fft.ifft(spectrum * self.gain(frequency))[:, ::FINE]
        padded = np.zeros((self.pulses, self.samples + 2 * width), np.complex64)
        padded[:, width + first : 2 * width + first] = rows * np.reshape(gains, (-1, 1))
        return padded[:, width:-width] * np.sqrt(10 ** (db / 10) / length / self.pulses)

    def clutter(self, rng, wave, delays, db, spread, shape):
        """One period. Each delay has a mean energy of `db` in a pulse, a gamma texture of this
        `shape`, and parts whose velocities scatter by `spread` lines."""
        lines = spread * rng.standard_normal(24)
        waves = np.exp(2j * np.pi * np.outer(np.arange(self.pulses), lines) / self.pulses)
        powers = rng.gamma(shape, 10 ** (db / 10) / shape, len(delays)) / (len(wave) // FINE)
        scene = np.zeros((self.pulses, self.samples), complex)
        scene[:, delays] = waves @ noise(rng, len(lines), len(delays)) * np.sqrt(powers / 24)
        size = self.samples + len(wave) // FINE
        code = scipy.fft.fft(written(wave), size) * self.gain(np.fft.fftfreq(size))
        return scipy.fft.ifft(scipy.fft.fft(scene, size) * code)[:, : self.samples]

    def detect(self, gpuproc, command, echo, wave, *options):
        """The table's columns, with each row's `delay`, its `delay_error` and its `db`."""
        tx = written(np.asarray(wave))
        source = gpuproc.file(
            self.facts, echo=echo.astype(np.complex64), tx=tx.reshape(-1, tx.shape[-1])
        )
        out = gpuproc.process(command, source, "--coherent", self.pulses, *options)
        names = ["period", "gate", "range", "velocity", "snr", "range_error", "velocity_error"]
        found = {name: out[f"detections/{name}"] for name in names}
        return found | {
            "delay": self.delay_of(found["range"]),
            "delay_error": self.delay_of(found["range_error"]),
            "db": 10 * np.log10(found["snr"]),
            "out": out,
        }
