"""An array that can only be sliced, and that notes what is read of it."""

import itertools
from collections import Counter

import numpy as np


class Noting:
    def __init__(self, values, chunks=None, on_read=None):
        self.values, self.chunks, self.on_read = values, chunks, on_read
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim
        self.keys = []

    def __getitem__(self, key):
        if self.values[key].size:  # Dask looks at an empty slice.
            self.keys.append(key)
            if self.on_read:
                self.on_read(key)
        return self.values[key]

    def reads(self):
        """How often each chunk was touched, by its place in the grid."""
        counts = Counter()
        for key in self.keys:
            parts = zip(key, self.shape, self.chunks, strict=True)
            spans = [np.unique(np.arange(length)[part] // size) for part, length, size in parts]
            counts.update(itertools.product(*(span.tolist() for span in spans)))
        return counts
