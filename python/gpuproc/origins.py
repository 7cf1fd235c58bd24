"""Finds the places of an input that the axes of a result come from."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr

from gpuproc import _native
from gpuproc.calls import Call


@dataclass
class Origin:
    """Place i of a result's axis is made of `step` places of a dimension, from first + i * step."""

    input: str
    path: str
    """Empty if the dimension has no name."""
    size: int | None = None
    """Of the dimension, as the job saw it."""
    first: int = 0
    step: int = 1


def options_of(result: xr.Dataset) -> dict[str, Any]:
    return dict(json.loads(result.attrs.get("options", "{}")))


def side_of(options: Mapping[str, Any], name: str, axis: int) -> int:
    """An option of the form ROWSxCOLUMNS may be one number for both."""
    return int((str(options.get(name, 1)).split("x") * 2)[axis])


def array_axes(call: Call, options: Mapping[str, Any], option: str) -> list[Origin]:
    """The dimensions of the array that an option names; none if they are not xarray's."""
    place, _, path = str(options.get(option)).rpartition(":/")
    arrays = call.arrays.get(place or ("input" if "input" in call.arrays else "keywords"))
    paths = arrays.axes.get(path.lstrip("/"), []) if arrays else []
    origins = [Origin(arrays.name, path) for path in paths if arrays]
    return origins[::-1] if options.get("transpose") else origins


def echo_origins(call: Call, options: Mapping[str, Any]) -> dict[Hashable, Origin]:
    axes = array_axes(call, options, "echo")
    roles = [origin.path.rpartition("/")[2] for origin in axes]
    if "axes" in options:
        roles = options["axes"].split(",")
    elif len(axes) == 2 and not {"pulse", "channel", "sample"} & set(roles):
        roles = ["pulse", "sample"]
    # Periods renumber the pulses, and beams take the place of the channels.
    is_kept = {"pulse": "period" not in roles, "channel": not options.get("beam")}
    return {role: origin for role, origin in zip(roles, axes, strict=False) if is_kept.get(role)}


def origins_of(call: Call, job: _native.Job, result: xr.Dataset) -> dict[Hashable, Origin]:
    options = options_of(result)
    origins: dict[Hashable, Origin] = {}
    for axis, (place, path, size, first) in job.axis_origins().items():
        origin = origins[axis] = Origin(place, path.lstrip("/"), size, first)
        if axis != "date":
            side = ["row", "column"].index(axis)
            origin.first += int(str(options.get(f"{axis}s", 0)).partition(":")[0])
            origin.step = side_of(options, "looks", side) * side_of(options, "strides", side)
    if call.command.name == "scale":
        [scaled] = result.data_vars.values()
        origins |= zip(scaled.dims, array_axes(call, options, "dataset"), strict=False)
    elif call.command.name == "matmul":
        left, right = (array_axes(call, options, factor) for factor in "ab")
        origins |= {"row": left[0]} if len(left) == 2 else {}
        origins |= {"column": right[1]} if len(right) == 2 else {}
    elif "echo" in options:
        origins |= echo_origins(call, options)
    return {axis: origin for axis, origin in origins.items() if axis in result.dims}
