"""Noise behind a receiver's filter, and incoherent scatter, as rows of pulses."""

import numpy as np
from reference import noise
from scipy.signal import butter, sosfilt


def filtered_noise(rng, pulses, samples, band):
    """Of power 1, behind a low-pass that passes this share of the sample rate."""
    settled = sosfilt(butter(6, band, output="sos"), noise(rng, pulses, samples + 200))[:, 200:]
    return (settled / settled.std()).astype(np.complex64)


def binary_codes(rng, pulses, bauds, baud=1):
    return np.repeat(rng.choice([-1, 1], (pulses, bauds)), baud, axis=1).astype(np.complex64)


def layer(delays, peak, width):
    return np.exp(-0.5 * ((np.asarray(delays) - peak) / width) ** 2)


class IonLine:
    """Scatter whose spectrum is a few lines with random amplitudes, in cycles per sample."""

    FREQUENCIES = 0.004 + np.array([-0.05, -0.04, -0.03, -0.012, 0, 0.012, 0.03, 0.04, 0.05])
    SHARES = np.array([1, 3, 2, 1, 1, 1, 2, 3, 1]) / 15

    @classmethod
    def acf(cls, lags):
        return np.exp(2j * np.pi * np.outer(lags, cls.FREQUENCIES)) @ cls.SHARES

    @classmethod
    def echo(cls, rng, codes, samples, powers):
        """Each delay d scatters on its own, with the power powers[d]."""
        pulses, length = codes.shape
        tones = np.exp(2j * np.pi * np.outer(cls.FREQUENCIES, np.arange(length)))
        tones = (tones * cls.SHARES[:, None] ** 0.5).astype(np.complex64)
        echo = np.zeros((pulses, max(samples, len(powers) + length)), np.complex64)
        for delay in np.flatnonzero(powers):
            amplitudes = noise(rng, pulses, len(tones)) * np.float32(powers[delay] ** 0.5)
            echo[:, delay : delay + length] += codes * (amplitudes @ tones)
        return echo[:, :samples]
