"""Pulse compression, cancellers, the Doppler transform and cell-averaging CFAR."""

import numpy as np

WINDOWS = {"rect": np.ones, "hann": np.hanning, "hamming": np.hamming}
CANCELLERS = {"2": [-1, 1], "3": [1, -2, 1]}


def compress(echo, tx, delays, window="rect"):
    """(pulses, gates), with one code or one for each pulse."""
    codes = np.broadcast_to(tx, (len(echo), tx.shape[-1])) * WINDOWS[window](tx.shape[-1])
    return np.array(
        [
            np.correlate(row.astype(complex), code.astype(complex))[delays] / np.linalg.norm(code)
            for row, code in zip(echo, codes, strict=True)
        ]
    )


def doppler_map(compressed, nfft=None, window="hann", mti="none", valid=None):
    """(gates, lines) of one period, in which only the `valid` pulses count."""
    valid = np.ones(len(compressed), bool) if valid is None else valid
    series = np.where(valid[:, None], compressed, 0)
    if mti == "mean":
        series = series - series[valid].mean(axis=0)
    taps = np.array(CANCELLERS.get(mti, [1]))
    spans = np.lib.stride_tricks.sliding_window_view
    weights = WINDOWS[window](len(series) - len(taps) + 1) * spans(valid, len(taps)).all(axis=1)
    cancelled = spans(series, len(taps), axis=0) @ taps
    lines = np.fft.fftshift(np.fft.fft(cancelled.T * weights, nfft or len(series)), axes=1)
    return abs(lines) ** 2 / np.sum(weights**2) / np.sum(taps**2)
