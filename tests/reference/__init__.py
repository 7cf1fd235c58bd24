"""Double-precision references in plain NumPy, which share nothing with the program."""

import numpy as np


def relative_error(actual, expected):
    """The norm of the difference over that of `expected`; infinite if shapes or NaNs differ."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape or (np.isnan(actual) != np.isnan(expected)).any():
        return np.inf
    known = ~np.isnan(expected)
    miss = np.linalg.norm(actual[known] - expected[known])
    return float(miss and miss / np.linalg.norm(expected[known]))


def noise(rng, *shape, dtype=np.complex64):
    """Circular Gaussian noise of power 1."""
    parts = rng.standard_normal((*shape, 2), np.float32) * np.float32(0.5**0.5)
    return parts.view(np.complex64)[..., 0].astype(dtype, copy=False)
