"""Hands a caller's paths and arrays to the library, which reads the arrays where they are."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpuproc import _native
from gpuproc.device_arrays import gpu_of, lent, plain_tensor
from gpuproc.errors import InputError

LIST_SEPARATORS = {"long_name": "\n", "standard_parallel": " "}
"""The library takes these lists as one text: the names of bands, and a projection's parallels."""
NETCDF_FILL = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "f4": 15 * 2.0**119,
    "f8": 15 * 2.0**119,
}
"""What netCDF leaves in the unwritten cells of a variable that has no _FillValue."""


def on_host(array: Any) -> NDArray[Any]:
    """Neither PyTorch nor CuPy is imported for this."""
    if hasattr(array, "resolve_conj"):
        array = plain_tensor(array).numpy(force=True)
    elif hasattr(array, "__cuda_array_interface__") and hasattr(array, "get"):
        array = array.get(order="A")
    elif np.ma.is_masked(array):
        array = array.astype(np.result_type(array.dtype, np.float32)).filled(np.nan)
    try:
        return np.asarray(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"a {type(array).__name__} is no array: {error}") from error


class Destination:
    """The device of a call. Unless the caller names one, it is that of the first array on a GPU."""

    def __init__(self, device: object) -> None:
        self.device = "auto" if device is None else str(device)

    def values_of(self, array: Any) -> NDArray[Any] | _native.Tensor:
        gpu = gpu_of(array)
        is_there = gpu is not None and self.device in ("auto", "cuda", f"cuda:{gpu}")
        if not is_there or (tensor := lent(array)) is None:
            return on_host(array)
        self.device = f"cuda:{gpu}"
        return tensor


def plain_attributes(attributes: Mapping[Any, Any]) -> "_native.Attributes":
    """As in a file, only texts, single numbers and a few lists count."""
    plain: _native.Attributes = {}
    for name, value in attributes.items():
        if isinstance(value, np.generic | np.ndarray) and value.size == 1:
            value = value.item()
        elif name in LIST_SEPARATORS and isinstance(value, list | tuple | np.ndarray):
            value = LIST_SEPARATORS[name].join(map(str, value))
        if isinstance(value, str | int | float):
            plain[str(name)] = int(value) if isinstance(value, bool) else value
    return plain


def unpacked(name: str, variable: Any) -> Any:
    """Applies the scale of an xarray.Variable, and its mark of missing data, if xarray has not."""
    said = variable.attrs
    marks = [said[key] for key in ("_FillValue", "missing_value") if key in said]
    scaled = said.get("scale_factor", 1) != 1 or said.get("add_offset", 0) != 0
    if not scaled and all(np.isnan(mark).all() for mark in marks):
        return variable
    return xr.decode_cf(xr.Dataset({name: variable}), decode_times=False)[name].variable


def without_invalid(values: Any, variable: Any) -> Any:
    """Makes NaN what netCDF counts as missing but xarray does not, by the stored numbers."""
    said = variable.encoding | variable.attrs
    stored = np.dtype(said.get("dtype", values.dtype))
    is_netcdf = str(said.get("source")).endswith((".nc", ".nc4")) and "_FillValue" not in said
    fill = NETCDF_FILL.get(stored.str[1:]) if is_netcdf else None
    limits = np.ravel(said.get("valid_range", []))
    least, most = limits if limits.size == 2 else map(said.get, ("valid_min", "valid_max"))
    if values.dtype.kind not in "fiu" or (least is None and most is None and fill is None):
        return values
    values = on_host(values)

    def as_stored(number: Any) -> Any:
        """None unless the type holds it."""
        if np.asarray(number).dtype.kind not in "fiu" or np.size(number) != 1:
            return None
        held = np.asarray(number).astype(stored)
        if held.item() != np.asarray(number).item():
            return None
        is_unsigned = stored.kind == "i" and str(said.get("_Unsigned")).lower() == "true"
        return held.astype(f"u{stored.itemsize}") if is_unsigned else held

    numbers = values
    scale, offset = said.get("scale_factor", 1), said.get("add_offset", 0)
    if scale != 1 or offset != 0:
        numbers = (values - offset) / scale
        numbers = numbers if stored.kind == "f" else np.rint(numbers)
    invalid = np.zeros(values.shape, bool)
    for compare, limit in ((np.less, least), (np.greater, most), (np.equal, fill)):
        if (bound := as_stored(limit)) is not None:
            invalid |= compare(numbers, bound)
    return np.where(invalid, np.float32("nan"), values) if invalid.any() else values


class Arrays:
    """What a file would hold. This keeps the arrays alive for as long as a job may read them."""

    def __init__(self, name: str, attributes: Mapping[Any, Any], destination: Destination) -> None:
        self.destination = destination
        self.place = _native.Place.in_memory(name, plain_attributes(attributes))
        self.kept: list[NDArray[Any] | _native.Tensor] = []

    def add(self, name: str, array: Any) -> str:
        """Returns its path. One with coordinates gets a group of its own for them."""
        if not isinstance(array, xr.DataArray):
            self.kept.append(self.destination.values_of(array))
            self.place.add(name, self.kept[-1], [], {}, False)
            return f"/{name}"
        if array.sizes.get("band") == 1:  # As rioxarray opens a plane.
            array = array.squeeze("band", drop=True)
        leaf = name.rpartition("/")[2]
        self.add_dataset(array.drop_vars(leaf, errors="ignore").to_dataset(name=leaf), f"{name}/")
        return f"/{name}/{leaf}"

    def add_dataset(self, dataset: xr.Dataset, group: str = "") -> None:
        for name, given in dataset.variables.items():
            variable = unpacked(str(name), given)
            values = variable.data
            if gpu_of(values) is None:
                values = on_host(values)
            extra = {"grid_mapping": given.encoding.get("grid_mapping")}
            if values.dtype.kind in "OSU" and variable.dims == (name,):
                labels = [v.decode() if isinstance(v, bytes) else str(v) for v in values]
                values, extra["labels"] = np.arange(values.size), "\n".join(labels)
            if values.dtype.kind == "M" and name in dataset.coords:
                values = np.asarray((values - np.datetime64("1970")) / np.timedelta64(1, "s"))
                variable = xr.Variable(given.dims, values, {"units": "seconds since 1970-01-01"})
            if values.dtype.kind in "OSUMm":  # Other texts and times.
                continue
            self.kept.append(self.destination.values_of(without_invalid(values, variable)))
            axes = [f"{group}{axis}" for axis in variable.dims]
            attributes = plain_attributes(extra | variable.attrs)
            self.place.add(
                f"{group}{name}", self.kept[-1], axes, attributes, name in dataset.coords
            )


def arrays_of(given: Any, name: str, destination: Destination) -> Arrays:
    arrays = Arrays(name, getattr(given, "attrs", {}), destination)
    if isinstance(given, xr.Dataset):
        arrays.add_dataset(given)
    elif isinstance(given, Mapping):
        for key, array in given.items():
            arrays.add(str(key).lstrip("/"), array)
    else:
        arrays.add(str(getattr(given, "name", None) or "data").lstrip("/"), given)
    return arrays


def is_path(given: object) -> bool:
    return isinstance(given, str | bytes | os.PathLike)
