"""stackstac labels each pixel by its corner, and the library takes coordinates for centres."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

TOLERANCE = 0.01
"""In pixels."""


def corner_transform(dataset: xr.Dataset) -> tuple[float, ...] | None:
    """The attribute `transform`, if `x` and `y` lie on the corners of its pixels."""
    if not {"x", "y"} <= set(dataset.indexes):
        return None
    holders = (dataset.attrs, *(dataset.variables[name].attrs for name in dataset.data_vars))
    stated = next(
        (attributes["transform"] for attributes in holders if "transform" in attributes), ()
    )
    try:
        transform = width, x_by_row, left, y_by_column, height, top = tuple(map(float, stated))[:6]
    except (TypeError, ValueError):
        return None
    if x_by_row or y_by_column or not width or not height:
        return None
    for name, edge, step in ("x", left, width), ("y", top, height):
        pixels = (dataset.variables[name].values - edge) / step
        is_whole = np.allclose(pixels, np.rint(pixels), rtol=0, atol=TOLERANCE)
        # The centres of blocks of pixels may lie on corners too.
        if not is_whole or not np.allclose(abs(np.diff(pixels)), 1, rtol=0, atol=TOLERANCE):
            return None
    return transform


def centred(dataset: xr.Dataset) -> dict[Hashable, Any]:
    """Replacements for those coordinates that label corners."""
    if (transform := corner_transform(dataset)) is None:
        return {}
    return {
        name: xr.Variable(name, dataset[name].values + step / 2, dataset[name].attrs)
        for name, step in (("x", transform[0]), ("y", transform[4]))
    }
