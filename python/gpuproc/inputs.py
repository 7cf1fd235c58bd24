"""Hands a caller's paths and arrays to the library, which reads the arrays where they are."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpuproc import _native
from gpuproc.errors import InputError


def on_host(array: Any) -> NDArray[Any]:
    """Neither PyTorch nor CuPy is imported for this."""
    if hasattr(array, "resolve_conj"):
        wider = {"torch.bfloat16": array.float, "torch.complex32": array.cfloat}
        array = wider.get(str(array.dtype), array.detach)().numpy(force=True)
    elif hasattr(array, "__cuda_array_interface__") and hasattr(array, "get"):
        array = array.get(order="A")
    elif np.ma.is_masked(array):
        array = array.astype(np.result_type(array.dtype, np.float32)).filled(np.nan)
    try:
        return np.asarray(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"a {type(array).__name__} is no array: {error}") from error


def plain_attributes(attributes: Mapping[Any, Any]) -> "_native.Attributes":
    """As in a file, only texts and single numbers count."""
    plain: _native.Attributes = {}
    for name, value in attributes.items():
        if isinstance(value, np.generic | np.ndarray) and value.size == 1:
            value = value.item()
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


class Arrays:
    """What a file would hold. This keeps the arrays alive for as long as a job may read them."""

    def __init__(self, name: str, attributes: Mapping[Any, Any]) -> None:
        self.place = _native.Place.in_memory(name, plain_attributes(attributes))
        self.kept: list[NDArray[Any]] = []

    def add(self, name: str, array: Any) -> str:
        """Returns its path. One with coordinates gets a group of its own for them."""
        if not isinstance(array, xr.DataArray):
            self.kept.append(on_host(array))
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
            values = on_host(variable.data)
            if values.dtype.kind in "OSUMm":  # Labels and times.
                continue
            self.kept.append(values)
            axes = [f"{group}{axis}" for axis in variable.dims]
            mapping = {"grid_mapping": given.encoding.get("grid_mapping")}
            attributes = plain_attributes(mapping | variable.attrs)
            self.place.add(f"{group}{name}", values, axes, attributes, name in dataset.coords)


def arrays_of(given: Any, name: str) -> Arrays:
    arrays = Arrays(name, getattr(given, "attrs", {}))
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
