"""The cleaning stage, on whole periods. `usable` is a boolean array of the echo's shape."""

import numpy as np


def in_windows(shape, starts, windows):
    """Marks the windows of each pulse of a stream; of each row if `starts` is None."""
    usable = np.zeros(shape, bool)
    for start in [0] if starts is None else starts:
        for begin, end in windows:
            usable[..., start + begin : start + end] = True
    return usable


def sent_like(shape, starts, tx):
    """The codes where they were sent, and zero elsewhere."""
    sent = np.zeros(shape, complex)
    if starts is None:
        sent[:, : tx.shape[1]] = tx
    else:
        for start, code in zip(starts, tx, strict=True):
            sent[start : start + len(code)] = code
    return sent


def delayed(sent, delay):
    return np.pad(sent, [(0, 0)] * (sent.ndim - 1) + [(delay, 0)])[..., : sent.shape[-1]]


def cleaned(echo, sent, usable, dc=False, clutter=(), fitted=True):
    """The offset and the clutter are measured on those usable samples that are `fitted`."""
    echo = np.where(usable, echo, 0).astype(complex)
    fitted = usable & fitted
    if dc:
        echo = echo - echo[fitted].mean()
    if len(clutter):
        copies = np.stack([delayed(sent, delay) for delay in clutter], axis=-1)
        echo = echo - copies @ np.linalg.lstsq(copies[fitted], echo[fitted], rcond=None)[0]
    return np.where(usable, echo, 0)


def gate_windows(rows, delays, length):
    """(pulses, gates, length)"""
    return np.stack([rows[:, delay : delay + length] for delay in delays], axis=1)


def outliers(echo, usable, delays, length, factor):
    """(pulses, gates): where a pulse's mean usable power is over `factor` times the median."""
    counts = gate_windows(usable, delays, length).sum(axis=2)
    sums = (abs(gate_windows(echo, delays, length)) ** 2).sum(axis=2)
    powers = np.ma.masked_where(counts == 0, sums / counts.clip(1))
    return (powers > factor * np.ma.median(powers, axis=0)).filled(False)


def power_map(echo, tx, usable, delays, factor=None, decimate=1, nfft=None):
    """The map of clean rows, and the pulses that count in each gate."""
    length = tx.shape[1]
    products = gate_windows(echo, delays, length) * tx.conj()[:, None]
    products = np.add.reduceat(products, np.arange(0, length, decimate), axis=2)
    energies = (gate_windows(usable, delays, length) * abs(tx[:, None].astype(complex)) ** 2).sum(2)
    kept = energies > 0
    if factor:
        kept &= ~outliers(echo, usable, delays, length, factor)
    lines = abs(np.fft.fft(products, nfft)) ** 2 / np.where(kept, energies, np.inf)[..., None]
    counts = kept.sum(axis=0)
    power = lines.sum(axis=0) / np.where(counts, counts, np.nan)[:, None]
    return np.fft.fftshift(power, axes=1), counts
