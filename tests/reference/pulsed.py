"""Pulsed radar."""

import numpy as np


def correlate(echo, tx, delays):
    """S for one pulse, or for each row of a 2-D echo."""
    echo, tx = np.asarray(echo, complex), np.asarray(tx, complex)
    length = tx.shape[-1]
    return np.stack([echo[..., int(d) : int(d) + length] * tx for d in delays], axis=-2)
