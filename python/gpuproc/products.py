"""Lets an open h5py file or group, or a DataTree, stand for the file that it shows."""

import dataclasses
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from gpuproc import _native
from gpuproc.errors import InputError
from gpuproc.inputs import Arrays, Destination, plain_attributes
from gpuproc.packing import packing_of
from gpuproc.sliceables import (
    has_own_fill_value,
    is_h5py,
    is_octave_variable,
    of_h5py,
    sliceable_of,
)

MOST_TEXTS = 1024
NISAR_GROUP = re.compile(r"/science(/|$)")
NISAR_ALTERNATIVE = re.compile(r"/science/[LS]SAR(/\w+/(grids|swaths)/frequency[AB])?")
NISAR_MAP = re.compile(r"/science/[LS]SAR/G\w+/grids/")


def is_product(given: object) -> bool:
    return is_h5py(given, "Group") or isinstance(given, getattr(xr, "DataTree", ()))


def local_path(given: Any) -> str | None:
    """The path of a file that h5py only reads from a disk, since the library reads that faster."""
    if not is_h5py(given, "File") or not given or (given.driver, given.mode) != ("sec2", "r"):
        return None
    try:
        is_same = os.path.samestat(os.stat(given.filename), os.fstat(given.id.get_vfd_handle()))
    except OSError:
        return None
    return str(given.filename) if is_same and not given.swmr_mode else None


def is_left_out(path: str, chosen: str) -> bool:
    """A group of a NISAR product needs the product around it, but not its other bands."""
    is_related = f"{chosen}/".startswith(f"{path}/") or path.startswith(f"{chosen.rstrip('/')}/")
    return not is_related and NISAR_ALTERNATIVE.fullmatch(path) is not None


def h5py_objects(group: Any, path: str, chosen: str, above: set[Any]) -> Iterator[tuple[str, Any]]:
    """Unlike h5py's own walk, this follows links."""
    for name in group:
        member_path = f"{path}/{name}"
        member = None if is_left_out(member_path, chosen) else group.get(name)
        if member is None or member.id in above:
            continue
        if is_h5py(member, "Group") and is_octave_variable(member):
            member = member["value"]
        yield member_path, member
        if is_h5py(member, "Group"):
            yield from h5py_objects(member, member_path, chosen, above | {member.id})


def h5py_attributes(holder: Any) -> dict[str, Any]:
    attributes = {}
    for name in set(holder.attrs) - {"DIMENSION_LIST", "REFERENCE_LIST"}:
        try:
            attributes[name] = holder.attrs[name]
        except TypeError:  # NumPy has no such type.
            continue
    return attributes


def h5py_axes(dataset: Any, paths: dict[Any, str]) -> list[str]:
    try:
        dimensions = dataset.dims if "DIMENSION_LIST" in dataset.attrs else []
        return [paths.get(dim[0].id, "")[1:] if len(dim) else "" for dim in dimensions]
    except RuntimeError:  # Copying a dataset leaves its references to scales dangling.
        return []


def add_h5py_dataset(arrays: Arrays, path: str, dataset: Any, paths: dict[Any, str]) -> None:
    attributes = h5py_attributes(dataset)
    is_text = dataset.dtype.kind == "S" or (dataset.dtype.metadata or {}).get("vlen") in (
        str,
        bytes,
    )
    if is_text and dataset.size and dataset.size <= MOST_TEXTS:
        arrays.add_texts(path[1:], dataset[()], attributes)
    if not dataset.size or not _native.holds_numbers(dataset.dtype):
        return
    has_holes = not arrays.destination.allow_sparse and not has_own_fill_value(dataset)
    values = of_h5py(dataset, has_holes or NISAR_MAP.match(path) is not None)
    arrays.add_values(
        path[1:],
        values if dataset.shape else dataset[()],
        axes=h5py_axes(dataset, paths),
        attributes=attributes,
        is_axis=attributes.get("CLASS") == b"DIMENSION_SCALE",
        packing=packing_of(dataset.dtype, attributes, {}, "_NCProperties" in dataset.file.attrs),
    )


def arrays_of_h5py(group: Any, name: str, destination: Destination) -> Arrays:
    if not group:
        raise InputError(f"{name} is an h5py file that has been closed")
    in_nisar = NISAR_GROUP.match(group.name or "")
    root = group.file["/"] if in_nisar else group
    try:
        arrays = Arrays(name, h5py_attributes(root), destination)
        members = dict(h5py_objects(root, "", group.name if in_nisar else "/", {root.id}))
        paths = {member.id: path for path, member in members.items()}
        for path, member in members.items():
            if is_h5py(member, "Dataset"):
                add_h5py_dataset(arrays, path, member, paths)
            else:
                arrays.place.add_group(path[1:], plain_attributes(h5py_attributes(member)))
    except (OSError, RuntimeError) as error:
        raise InputError(f"cannot read {name}: {error}") from error
    return arrays


def as_flags(variable: Any, arrays: Arrays) -> Any:
    """xarray makes floats of any integers that have a fill value, but a mask's type has meaning."""
    stored, fill = variable.encoding["dtype"], variable.encoding["_FillValue"]
    values = sliceable_of(variable, arrays.destination.allow_sparse)
    if values is None or values.dask_array is not None:
        whole = xr.DataArray(variable).fillna(fill).astype(stored).variable
        return sliceable_of(whole, arrays.destination.allow_sparse) or whole.data
    return dataclasses.replace(
        values,
        dtype=np.dtype(stored),
        read=lambda key: np.nan_to_num(values.read(key), nan=fill).astype(stored),
    )


def add_node(arrays: Arrays, node: Any, group: str) -> None:
    own, inherited = node.to_dataset(inherit=False), node.to_dataset()
    paths = {}
    for dim in inherited.dims:
        # A dimension belongs to the highest group that has its coordinates.
        levels = sum(dim in parent.coords for parent in node.parents)
        paths[dim] = "/".join([*group.split("/")[: -1 - levels], str(dim)])
        arrays.labelled.setdefault(paths[dim], (dim, inherited))
    for name, variable in own.variables.items():
        path, axes = f"{group}{name}", [paths[dim] for dim in variable.dims]
        is_masked = variable.dtype.kind == "f" and "_FillValue" in variable.encoding
        if variable.dtype.kind in "OSTU" and 0 < variable.size <= MOST_TEXTS:
            arrays.add_texts(path, variable.values, variable.attrs)
        elif name == "inputDataExceptionMask" and is_masked:
            attributes = variable.attrs | {"_FillValue": variable.encoding["_FillValue"]}
            packing = packing_of(np.dtype(variable.encoding["dtype"]), attributes, {}, False)
            flags = as_flags(variable, arrays)
            arrays.add_values(path, flags, axes=axes, attributes=attributes, packing=packing)
        else:
            is_axis = name in own.coords or (variable.dtype.kind == "M" and variable.ndim == 1)
            arrays.add_variable(path, variable, axes, is_axis)


def arrays_of_tree(tree: Any, name: str, destination: Destination) -> Arrays:
    in_nisar = NISAR_GROUP.match(tree.path)
    root = tree.root if in_nisar else tree.copy()  # A copy holds what it inherited.
    arrays = Arrays(name, root.attrs, destination)
    waiting = [(root, "")]
    while waiting:
        node, group = waiting.pop()
        arrays.place.add_group(group.rstrip("/"), plain_attributes(node.attrs))
        add_node(arrays, node, group)
        for child_name, child in node.children.items():
            if not is_left_out(f"/{group}{child_name}", tree.path if in_nisar else "/"):
                waiting.append((child, f"{group}{child_name}/"))
    return arrays


def arrays_of_product(given: Any, name: str, destination: Destination) -> Arrays:
    return (arrays_of_h5py if is_h5py(given, "Group") else arrays_of_tree)(given, name, destination)
