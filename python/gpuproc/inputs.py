"""Hands a caller's arrays to the library, which reads them where they are."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gpuproc import _native
from gpuproc.device_arrays import gpu_of, lent
from gpuproc.fetching import Fetcher
from gpuproc.grids import centred
from gpuproc.host_arrays import on_host
from gpuproc.packing import Packing, packing_of
from gpuproc.sliceables import Sliceable, sliceable_of

LIST_SEPARATORS = {"long_name": "\n", "standard_parallel": " "}
"""The library takes these lists as one text: the names of bands, and a projection's parallels."""
REVISITING = ("spectrum", "lags", "search", "pulse-doppler", "matmul")
"""They may pass over an array twice, as for a period's offset or a product's panels."""


class Destination:
    """The device of a call. Unless the caller names one, it is that of the first array on a GPU."""

    def __init__(self, command: str, keywords: Mapping[str, Any], is_lazy: bool) -> None:
        self.device = "auto" if keywords.get("device") is None else str(keywords["device"])
        self.allow_sparse = bool(keywords.get("allow_sparse"))
        self.takes_gpu_arrays = not is_lazy
        self.fetcher = Fetcher(revisits=command in REVISITING and not is_lazy)

    def values_of(self, array: Any) -> NDArray[Any] | _native.Tensor:
        gpu = gpu_of(array) if self.takes_gpu_arrays else None
        is_there = gpu is not None and self.device in ("auto", "cuda", f"cuda:{gpu}")
        if not is_there or (tensor := lent(array)) is None:
            return on_host(array)
        self.device = f"cuda:{gpu}"
        return tensor


def text_of(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def plain_attributes(attributes: Mapping[Any, Any]) -> "_native.Attributes":
    """As in a file, only texts, single numbers and a few lists count."""
    plain: _native.Attributes = {}
    for name, value in attributes.items():
        if isinstance(value, np.generic | np.ndarray) and value.size == 1:
            value = value.item()
        elif name in LIST_SEPARATORS and isinstance(value, list | tuple | np.ndarray):
            value = LIST_SEPARATORS[name].join(map(text_of, value))
        elif hasattr(value, "to_wkt"):
            value = value.to_wkt()
        if isinstance(value, str | bytes):
            plain[str(name)] = text_of(value).encode(errors="replace").decode()
        elif isinstance(value, int | float):
            plain[str(name)] = int(value) if isinstance(value, bool) else value
    return plain


def attributes_of(given: Any) -> Mapping[Any, Any]:
    attributes = getattr(given, "attrs", {})
    return attributes if isinstance(attributes, Mapping) else {}


def described(plane: xr.DataArray) -> xr.DataArray:
    """A lone band's label or its file may say what it holds, though its name does not."""
    if "long_name" in plane.attrs or plane.sizes.get("band", 1) > 1:
        return plane
    if "band" in plane.coords and plane["band"].dtype.kind in "OSU":
        return plane.assign_attrs(long_name=text_of(plane["band"].item()))
    source = str(plane.encoding.get("source"))
    is_raster = "rasterio_dtype" in plane.encoding
    return plane.assign_attrs(file=os.path.basename(source)) if is_raster else plane


class Arrays:
    """What a file would hold. This keeps the arrays alive for as long as a job may read them."""

    def __init__(self, name: str, attributes: Mapping[Any, Any], destination: Destination) -> None:
        self.name = name
        self.destination = destination
        self.place = _native.Place.in_memory(name, plain_attributes(attributes))
        self.kept: list[object] = []
        self.axes: dict[str, list[str]] = {}
        """The paths of each array's dimensions."""
        self.labelled: dict[str, tuple[Any, xr.Dataset]] = {}
        """By its path, each dimension of xarray's, with the dataset that has its coordinates."""

    def add(self, name: str, array: Any) -> str:
        """Returns its path. One with coordinates gets a group of its own for them."""
        if not isinstance(array, xr.DataArray):
            attributes = attributes_of(array)
            values = sliceable_of(array, self.destination.allow_sparse)
            packing = packing_of(values.dtype, attributes, {}, False) if values else None
            self.add_values(name, values or array, attributes=attributes, packing=packing)
            return f"/{name}"
        if array.sizes.get("band") == 1:  # As rioxarray opens a plane.
            array = array.squeeze("band")
        leaf = name.rpartition("/")[2]
        dataset = described(array).drop_vars(leaf, errors="ignore").to_dataset(name=leaf)
        self.add_dataset(dataset, f"{name}/")
        return f"/{name}/{leaf}"

    def add_values(
        self,
        name: str,
        values: Any,
        *,
        axes: Sequence[str] = (),
        attributes: Mapping[Any, Any],
        is_axis: bool = False,
        packing: Packing | None = None,
    ) -> None:
        held: Any
        if isinstance(values, Sliceable):
            held = self.destination.fetcher.offer(f"{self.name}:/{name}", list(axes), values)
        else:
            held = self.destination.values_of(values)
        self.kept.append(held)
        self.axes[name] = list(axes)
        self.place.add(name, held, axes, plain_attributes(attributes), is_axis, packing)

    def add_texts(self, name: str, texts: Any, attributes: Mapping[Any, Any]) -> None:
        """The library holds only numbers, so texts label an axis."""
        labels = [text_of(text) for text in np.ravel(texts)]
        attributes = {**attributes, "labels": "\n".join(labels)}
        numbers = np.arange(len(labels))
        self.add_values(name, numbers, axes=[name], attributes=attributes, is_axis=True)

    def add_dataset(self, dataset: xr.Dataset, group: str = "") -> None:
        self.labelled |= {f"{group}{dim}": (dim, dataset) for dim in dataset.dims}
        for name, variable in (dict(dataset.variables) | centred(dataset)).items():
            axes = [f"{group}{axis}" for axis in variable.dims]
            if variable.dtype.kind in "OSU" and variable.dims == (name,):
                self.add_texts(f"{group}{name}", variable.values, variable.attrs)
            else:
                self.add_variable(f"{group}{name}", variable, axes, name in dataset.coords)

    def add_variable(self, name: str, variable: Any, axes: list[str], is_axis: bool) -> None:
        """Leaves out what holds no numbers."""
        if variable.dtype.kind == "M" and is_axis:
            seconds = (variable.values - np.datetime64("1970")) / np.timedelta64(1, "s")
            variable = xr.Variable(variable.dims, seconds, {"units": "seconds since 1970-01-01"})
        if not isinstance(variable.dtype, np.dtype) or variable.dtype.kind in "OSTUMm":
            return
        applied = variable.encoding
        is_netcdf = str(applied.get("source")).endswith((".nc", ".nc4"))
        self.add_values(
            name,
            sliceable_of(variable, self.destination.allow_sparse) or variable.data,
            axes=axes,
            attributes={"grid_mapping": applied.get("grid_mapping")} | variable.attrs,
            is_axis=is_axis,
            packing=packing_of(variable.dtype, variable.attrs, applied, is_netcdf),
        )


def name_of(array: Any) -> str:
    """That of a Dask array only names its graph."""
    is_dask = hasattr(array, "__dask_keys__") and not isinstance(array, xr.DataArray)
    return str(not is_dask and getattr(array, "name", None) or "").lstrip("/") or "data"


def arrays_of(given: Any, name: str, destination: Destination) -> Arrays:
    arrays = Arrays(name, attributes_of(given), destination)
    if isinstance(given, xr.Dataset):
        lone = {key: described(given[key]) for key in given} if len(given) == 1 else {}
        arrays.add_dataset(given.assign({key: plane.variable for key, plane in lone.items()}))
    elif isinstance(given, Mapping) or hasattr(given, "array_keys"):  # Or a group of Zarr's.
        for key in given if isinstance(given, Mapping) else given.array_keys():
            arrays.add(str(key).lstrip("/"), given[key])
    else:
        arrays.add(name_of(given), given)
    return arrays


def is_path(given: object) -> bool:
    return isinstance(given, str | bytes | os.PathLike)
