"""Reads what an array's attributes say of its stored numbers, for the library to apply."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

NETCDF_FILL = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "f4": 15 * 2.0**119,
    "f8": 15 * 2.0**119,
}
"""What netCDF leaves in the unwritten cells of a variable that has no _FillValue."""
MARKS = ("_FillValue", "missing_value", "nodata")


@dataclass
class Packing:
    """Numbers that are `missing` or outside the limits read as NaN, and the others are scaled."""

    is_unsigned: bool
    missing: list[complex]
    least: float
    most: float
    scale: float
    offset: float


def numbers_in(value: Any) -> list[Any]:
    numbers = np.ravel(value)
    return list(numbers.tolist()) if numbers.dtype.kind in "fiuc" else []


def scaling_in(said: Mapping[Any, Any]) -> tuple[float, float]:
    scale, offset = (numbers_in(said.get(key)) for key in ("scale_factor", "add_offset"))
    return float(scale[0].real if scale else 1), float(offset[0].real if offset else 0)


def as_stored(value: Any, stored: np.dtype[Any], is_unsigned: bool) -> list[Any]:
    """The numbers of an attribute, without any that the stored type cannot hold."""
    numbers = [number for number in numbers_in(value) if np.isfinite(number)]
    if stored.kind == "c" or stored.names:
        return numbers
    numbers = [number.real for number in numbers if number.imag == 0]
    with np.errstate(all="ignore"):
        numbers = [number for number in numbers if np.array(number).astype(stored).item() == number]
    return [number % 256**stored.itemsize for number in numbers] if is_unsigned else numbers


def packing_of(
    dtype: np.dtype[Any], attributes: Mapping[Any, Any], applied: Mapping[Any, Any], is_netcdf: bool
) -> Packing | None:
    """`applied` is xarray's encoding, which holds the attributes that xarray has acted on."""
    said = {**applied, **attributes}
    if not said and not is_netcdf:
        return None
    stored = np.dtype(applied.get("dtype", dtype)) if dtype.kind == "f" else dtype
    is_unsigned = stored.kind == "i" and str(said.get("_Unsigned")).lower() == "true"
    wraps = is_unsigned and dtype.kind == "i"
    missing = [mark for key in MARKS for mark in as_stored(attributes.get(key), dtype, wraps)]
    least, most = -math.inf, math.inf
    if dtype.kind in "fiu" and stored.kind in "fiu":
        limits = as_stored(said.get("valid_range"), stored, is_unsigned)
        if len(limits) != 2:
            limits = [
                (as_stored(said.get(key), stored, is_unsigned) or [otherwise])[0]
                for key, otherwise in (("valid_min", least), ("valid_max", most))
            ]
        least, most = limits
        fill = NETCDF_FILL.get(stored.str[1:]) if is_netcdf and "_FillValue" not in said else None
        fills = as_stored(fill, stored, is_unsigned)
        if scaling_in(applied) == (1, 0):
            missing += fills
        else:
            least, most = scaled_limits(least, most, fills, stored, applied)
    return Packing(wraps, missing, least, most, *scaling_in(attributes))


def scaled_limits(
    least: float, most: float, fills: list[Any], stored: np.dtype[Any], applied: Mapping[Any, Any]
) -> list[float]:
    """Scaling has rounded the values, so a fill becomes a limit, and limits get half a step."""
    for fill in fills:
        nearest = fill / 2 if stored.kind == "f" else fill - math.copysign(1, fill)
        least, most = (max(least, nearest), most) if fill < 0 else (least, min(most, nearest))
    margin = 0 if stored.kind == "f" else 0.5
    scale, offset = scaling_in(applied)
    return sorted([(least - margin) * scale + offset, (most + margin) * scale + offset])
