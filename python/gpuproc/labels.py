"""Gives a result the names of dimensions and the coordinates of its xarray input."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from gpuproc.calls import Call
from gpuproc.grids import corner_transform
from gpuproc.origins import Origin

STALE_AFTER_LOOKS = ("resolution", "actual_range")


def places_of(result: xr.Dataset, axis: Hashable, origin: Origin, given: xr.DataArray) -> Any:
    """The input's places along a dimension, in the order of the result's; None if unknown."""
    if origin.size not in (None, given.size):  # The job took a slice, as in vv="/stack[0,10:20]".
        return None
    if axis in ("pulse", "channel") and axis in result.coords:
        return result[axis].values.astype(int)
    if axis == "date" and axis in result.coords:
        return np.argsort(given.values, kind="stable")
    end = origin.first + result.sizes[axis] * origin.step
    return slice(origin.first, end) if end <= given.size else None


def coordinates_at(
    given: xr.Dataset, places: Mapping[Hashable, Any], steps: Mapping[Hashable, int]
) -> xr.Dataset:
    """Those that lie along these dimensions alone, averaged as the values were."""
    kept = given.coords.to_dataset()
    kept = kept.drop_dims(set(kept.dims) - set(places)).isel(places, missing_dims="ignore")
    steps = {dim: step for dim, step in steps.items() if step > 1 and dim in kept.dims}
    if not steps:
        return kept
    if corner_transform(given):  # The mean of corners is neither a block's corner nor its centre.
        kept = kept.drop_vars(["x", "y"])
    averaged = {}
    for name, variable in kept.variables.items():
        own = {dim: step for dim, step in steps.items() if dim in variable.dims}
        if not own:
            averaged[name] = variable
        elif variable.dtype.kind in "fiuM":
            blocks: Any = xr.DataArray(variable.to_base_variable()).coarsen(own)
            attributes = {k: v for k, v in variable.attrs.items() if k not in STALE_AFTER_LOOKS}
            averaged[name] = xr.Variable(variable.dims, blocks.mean().data, attributes)
    return xr.Dataset(coords=averaged)


def with_coordinates(result: xr.Dataset, kept: xr.Dataset, others: list[xr.Dataset]) -> xr.Dataset:
    """Leaves out those that would mislead: on which the inputs differ, or that the result has."""
    left_out = set(result.data_vars) | (set(result.variables) - set(kept.dims))
    for name, variable in kept.variables.items():
        is_mapping = "spatial_ref" in result.coords and {"crs_wkt", "GeoTransform"} & {
            *variable.attrs
        }
        rivals = (other.variables[name] for other in others if name in other.coords)
        if variable.ndim == 0 and (is_mapping or not all(map(variable.equals, rivals))):
            left_out.add(name)
        if name in result.dims and variable.dims != (name,):
            left_out.add(name)
    added = kept.drop_vars(left_out, errors="ignore").coords
    labelled = result.drop_vars(list(added), errors="ignore").assign_coords(added)
    for name in set(kept.dims) & set(kept.coords) & set(result.coords):
        if not kept[name].attrs and kept[name].dtype.kind == result[name].dtype.kind == "f":
            labelled[name].attrs = result[name].attrs
    if "spatial_ref" in result.coords and "spatial_ref" in kept.coords:
        # xarray's arithmetic drops a coordinate unless both sides give it the same value.
        mapping = (), kept["spatial_ref"].values, result["spatial_ref"].attrs
        labelled = labelled.assign_coords(spatial_ref=mapping)
    return labelled


def labelled_as_input(
    result: xr.Dataset, call: Call, origins: Mapping[Hashable, Origin]
) -> xr.Dataset:
    found = {
        axis: call.arrays[origin.input].labelled[origin.path]
        for axis, origin in origins.items()
        if origin.input in call.arrays and origin.path in call.arrays[origin.input].labelled
    }
    names = [dim for dim, _ in found.values()]
    taken = (set(result.variables) | set(result.dims)) - set(found)
    found = {
        axis: (dim, given)
        for axis, (dim, given) in found.items()
        if dim not in taken and names.count(dim) == 1
    }
    if not found:
        return result
    labelled = result.rename({axis: dim for axis, (dim, _) in found.items() if axis != dim})
    inputs = {id(g): g for arrays in call.arrays.values() for _, g in arrays.labelled.values()}
    for given in {id(given): given for _, given in found.values()}.values():
        own = {dim: axis for axis, (dim, dataset) in found.items() if dataset is given}
        places = {
            dim: places_of(result, axis, origins[axis], given[dim]) for dim, axis in own.items()
        }
        steps = {dim: origins[axis].step for dim, axis in own.items()}
        kept = coordinates_at(given, {dim: p for dim, p in places.items() if p is not None}, steps)
        labelled = with_coordinates(labelled, kept, list(inputs.values()))
        if {"x", "y"} <= set(kept.coords) and (transform := corner_transform(given)):
            # By this, a later job knows that the coordinates are corners.
            for holder in labelled, *labelled.data_vars.values():
                holder.attrs["transform"] = transform
    labelled.encoding = result.encoding
    return labelled
