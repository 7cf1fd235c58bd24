"""Describes arrays that are not in memory: their own chunks, and how a piece of them is read."""

import itertools
import math
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from xarray.core.indexing import ExplicitlyIndexed

from gpuproc.errors import InputError

Key = tuple[slice, ...]
MANY_CHUNKS = 4096
SMALL_CHUNK_BYTES = 256 << 10
NETCDF_LOCK = threading.Lock()
"""The netCDF library must not be entered by two threads."""


@dataclass
class Sliceable:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    edges: list[list[int]]
    """For each axis, where the chunks start and the last ends. Empty if it has no chunks."""
    read: Callable[[Key], Any]
    dask_array: Any = None
    """If it is one, whose chunks are better computed through its graph than by `read`."""


def edges_of(
    shape: Sequence[int], dtype: np.dtype[Any], chunk: Any, skipped: Sequence[int] = ()
) -> list[list[int]]:
    """`skipped` is how far along each axis a view begins in its stored array."""
    is_shape = isinstance(chunk, tuple | list) and len(chunk) == len(shape)
    if not is_shape or not all(isinstance(size, int | np.integer) and size > 0 for size in chunk):
        return []
    sizes = list(map(int, chunk))
    # Each read costs as much as copying a small chunk, so a great many of those are read in groups.
    for axis in reversed(range(len(shape))):
        while (
            sizes[axis] < shape[axis]
            and math.prod(sizes) * dtype.itemsize < SMALL_CHUNK_BYTES
            and math.prod(shape) > math.prod(sizes) * MANY_CHUNKS
        ):
            sizes[axis] *= 2
    return [
        [0, *range(size - before % size, length, size), length]
        for length, size, before in zip(shape, sizes, skipped or [0] * len(shape), strict=True)
    ]


def of_dask(array: Any) -> Sliceable:
    if math.isnan(array.size):
        raise InputError("a Dask array's shape is unknown; call its compute_chunk_sizes() first")
    edges = [sorted({0, *itertools.accumulate(sizes)}) for sizes in array.chunks]
    return Sliceable(array.shape, array.dtype, edges, array.__getitem__, array)


def is_octave_variable(member: Any) -> bool:
    """Octave stores an array as a group of its type and its value."""
    return "OCTAVE_NEW_FORMAT" in member.attrs and is_h5py(member.get("value"), "Dataset")


def of_h5py(dataset: Any, holes_are_missing: bool) -> Sliceable:
    """As from a path, an unwritten chunk may read as NaN, and column-major axes are turned."""
    edges = edges_of(dataset.shape, dataset.dtype, dataset.chunks)
    finds_holes = holes_are_missing and bool(edges) and dataset.dtype.kind in "fc"

    def read(key: Key) -> Any:
        values = dataset[key]
        if finds_holes:
            blank_holes(dataset, key, values)
        return values

    if "MATLAB_class" in dataset.attrs or is_octave_variable(dataset.parent):
        return Sliceable(dataset.shape[::-1], dataset.dtype, edges[::-1], lambda k: read(k[::-1]).T)
    return Sliceable(dataset.shape, dataset.dtype, edges, read)


def blank_holes(dataset: Any, key: Key, values: Any) -> None:
    """`key` begins at the corner of a chunk."""
    fill = dataset.fillvalue
    starts = (range(k.start, k.stop, size) for k, size in zip(key, dataset.chunks, strict=True))
    for start in itertools.product(*starts):
        within = zip(start, key, dataset.chunks, strict=True)
        held = values[tuple(slice(at - k.start, at - k.start + size) for at, k, size in within)]
        # Looking a chunk up searches the whole index, so the values are asked first.
        is_fill = held.flat[0] == fill and (held == fill).all()
        if is_fill and dataset.id.get_chunk_info_by_coord(start).size == 0:
            held[...] = complex(math.nan, math.nan) if held.dtype.kind == "c" else math.nan


def has_own_fill_value(dataset: Any) -> bool:
    user_defined = sys.modules["h5py"].h5d.FILL_VALUE_USER_DEFINED
    return bool(dataset.id.get_create_plist().fill_value_defined() == user_defined)


def of_netcdf4(variable: Any) -> Sliceable:
    """It masks and scales what it reads, so the type of that is not the variable's."""

    def read(key: Key) -> Any:
        with NETCDF_LOCK:
            return variable[key]

    dtype = read((slice(0, 1),) * variable.ndim).dtype
    dtype = np.result_type(dtype, np.float32) if variable.mask and not dtype.names else dtype
    edges = edges_of(variable.shape, dtype, variable.chunking())
    return Sliceable(variable.shape, dtype, edges, read)


def of_backend(variable: Any) -> Sliceable:
    """A variable that xarray has opened without Dask. Its `data` would load all of it."""
    preferred = variable.encoding.get("preferred_chunks", {})
    chunk = [preferred[dim] for dim in variable.dims if dim in preferred]
    skipped: list[int] = []
    wrapped: Any = variable._data
    while not skipped and wrapped is not None:
        key = getattr(getattr(wrapped, "key", None), "tuple", ())
        starts = [part.start or 0 for part in key if isinstance(part, slice)]
        skipped = starts if len(starts) == variable.ndim and any(starts) else []
        wrapped = getattr(wrapped, "array", None)
    edges = edges_of(variable.shape, variable.dtype, chunk, skipped)
    return Sliceable(variable.shape, variable.dtype, edges, lambda key: variable[key].values)


def is_h5py(given: object, kind: str) -> bool:
    return isinstance(given, getattr(sys.modules.get("h5py"), kind, ()))


def sliceable_of(array: Any, allow_sparse: bool) -> Sliceable | None:
    """None for what is in memory already, on the host or on a GPU, and for a single number."""
    if isinstance(array, xr.Variable):
        if isinstance(array._data, ExplicitlyIndexed) and not array._in_memory:
            return of_backend(array) if array.ndim else None
        array = array.data
    is_held = isinstance(array, np.ndarray) or any(
        hasattr(array, n) for n in ("__dlpack__", "iloc")
    )
    if is_held or not all(hasattr(array, name) for name in ("shape", "dtype", "__getitem__")):
        return None
    if not array.shape or 0 in array.shape:
        return None
    if hasattr(array, "__dask_keys__") and hasattr(array, "numblocks"):
        return of_dask(array)
    if is_h5py(array, "Dataset"):
        return of_h5py(array, not allow_sparse and not has_own_fill_value(array))
    if hasattr(array, "ncattrs") and hasattr(array, "chunking"):
        return of_netcdf4(array)
    shape, dtype = tuple(map(int, array.shape)), np.dtype(array.dtype)
    edges = edges_of(shape, dtype, getattr(array, "chunks", None))
    return Sliceable(shape, dtype, edges, array.__getitem__)
