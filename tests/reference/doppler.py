"""Range-Doppler maps and the search for hard targets. Pulses are the rows of `echo` and `tx`."""

import numpy as np
from reference.pulsed import correlate

LIGHT = 299_792_458.0


def block_sums(products, factor):
    padding = -products.shape[-1] % factor
    padded = np.pad(products, [(0, 0)] * (products.ndim - 1) + [(0, padding)])
    return padded.reshape(*products.shape[:-1], -1, factor).sum(axis=-1)


def power_map(echo, tx, delays, factor=1, nfft=None, window=1):
    """(gates, frequencies), with zero frequency in the middle."""
    codes = np.asarray(tx, complex).conj() * window
    codes /= np.linalg.norm(codes, axis=-1, keepdims=True)
    lines = np.fft.fft(block_sums(correlate(echo, codes, delays), factor), nfft)
    return np.fft.fftshift(np.mean(abs(lines) ** 2, axis=0), axes=-1)


def peaks(echo, tx, starts, delays, factor, nfft, rate, carrier, accelerations=(0,)):
    """The datasets of one period; `starts` count from its first scheduled pulse."""
    tx = np.asarray(tx, complex)
    series = np.zeros((len(delays), nfft * factor), complex)
    for products, start in zip(correlate(echo, tx.conj(), delays), starts, strict=True):
        series[:, start : start + tx.shape[1]] += products
    series = block_sums(series, factor) / np.linalg.norm(tx)
    wavelength, time = LIGHT / carrier, np.arange(nfft) * factor / rate
    cube = np.array(
        [
            abs(np.fft.fft(series * np.exp(2j * np.pi * a * time**2 / wavelength))) ** 2
            for a in accelerations
        ]
    )
    velocities = np.fft.fftfreq(nfft) * rate / factor * wavelength / -2
    return {
        "peak_power": cube.max(axis=(0, 2)),
        "peak_velocity": velocities[cube.max(axis=0).argmax(axis=1)],
        "peak_acceleration": np.asarray(accelerations, float)[cube.max(axis=2).argmax(axis=0)],
        "noise": cube[0].mean(axis=1),
    }


def gamma_median(shape):
    """The median of a gamma variable of mean 1, from its density on a fine grid."""
    x = np.linspace(1e-12, 30, 600_001)
    log_density = (shape - 1) * np.log(x) - shape * x
    density = np.exp(log_density - log_density.max())
    area = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    return np.interp(0.5, area / area[-1], x)


def add_target(echo, tx, ipp, delay, rate, carrier, velocity, acceleration=0, snr_db=30):
    """Adds a point target; `snr_db` is over noise of power 1, after one pulse's matched filter."""
    pulses, length = tx.shape
    time = (np.arange(pulses)[:, None] * ipp + np.arange(length)) / rate
    distance = velocity * time + acceleration * time**2 / 2
    amplitude = 10 ** (snr_db / 20) / np.linalg.norm(tx, axis=1, keepdims=True)
    phase = np.exp(-4j * np.pi * distance * carrier / LIGHT)
    echo[:, delay : delay + length] += (amplitude * tx * phase).astype(echo.dtype)


def quadrature_codes(rng, *shape):
    """Random codes of 1, i, -1 and -i; a real code would hide a lost conjugate."""
    return np.array([1, 1j, -1, -1j], np.complex64)[rng.integers(0, 4, shape)]
