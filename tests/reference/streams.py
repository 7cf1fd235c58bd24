"""Pulses cut from a continuous recording."""

import numpy as np


def products(recording, starts, window, delays, tx_recording=None):
    """S of each pulse, whose code is the samples `window` of it."""
    echo = np.asarray(recording, complex)
    tx = echo if tx_recording is None else np.asarray(tx_recording, complex)
    code = np.add.outer(np.asarray(starts), np.arange(*window))[:, None, :]
    return echo[code + np.asarray(delays)[:, None]] * tx[code]


def mean_power(products_with_conjugate, codes):
    """The spectrum of the pulses that are finite, and how many they are."""
    valid = np.isfinite(products_with_conjugate).all(axis=(1, 2))
    power = abs(np.fft.fft(products_with_conjugate[valid])) ** 2
    power /= (abs(codes[valid]) ** 2).sum(axis=1)[:, None, None]
    return np.fft.fftshift(power.mean(axis=0), axes=-1), int(valid.sum())


def spectrum(recording, starts, window, delays):
    recording = np.asarray(recording, complex)
    codes = recording[np.add.outer(np.asarray(starts), np.arange(*window))]
    return mean_power(products(recording, starts, window, delays, recording.conj()), codes)
