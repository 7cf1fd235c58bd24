"""Speckle as a radar makes it: band-limited, weighted, and on textured ground."""

import numpy as np
from reference import noise

DUAL = np.diag([0.3, 0.05])
FOREST = np.array([[3, 0, 1], [0, 1, 0], [1, 0, 3]]) / 3  # Of HH, HV and VV; its entropy is 0.946.


def focused(rng, covariance, shape, band=(0.7, 0.85), taper=0.3, texture=1):
    """Complex channels that fill the share `band` of each axis's spectrum. `texture` is power."""
    white = noise(rng, len(covariance), *shape, dtype=complex) * np.sqrt(texture)
    scene = np.tensordot(np.linalg.cholesky(covariance), white, 1)
    weights = []
    for size, share in zip(shape, band, strict=True):
        place = np.fft.fftfreq(size) / share
        weights.append((abs(place) <= 0.5) * (1 - 2 * taper * np.sin(np.pi * place) ** 2))
    response = np.outer(*weights)
    return np.fft.ifft2(np.fft.fft2(scene) * response / np.sqrt(np.mean(response**2))).astype("c8")


def independent(rng, covariance, shape, texture=1):
    return focused(rng, covariance, shape, (1, 1), 0, texture)


def detected(rng, covariance, shape, texture=1):
    """Intensities of 3.6 equivalent looks in oversampled pixels, as in a ground-range product."""
    shares = [0.35, 0.3, 0.2, 0.15]
    looks = [abs(focused(rng, covariance, shape, (0.55, 0.6), 0.25, texture)) ** 2 for _ in shares]
    return np.average(looks, 0, shares).astype("f4")


def intensities(rng, means, looks, shape):
    return np.array([mean * rng.gamma(looks, 1 / looks, shape) for mean in means], "f4")


def fields(values, side):
    """Each value over a square of pixels."""
    return np.kron(values, np.ones((side, side), values.dtype))


def equivalent_looks(image):
    return image.mean() ** 2 / image.var()


def decibels(power):
    return 10 * np.log10(power)
