"""Makes an xarray.Dataset of an output in memory, as xarray would of the file."""

from collections.abc import Hashable
from typing import Any

import xarray as xr

from gpuproc import _native
from gpuproc.device_arrays import DeviceArray


def flat_name(path: str, table: str, is_axis: bool) -> str:
    """The table `detections` has the axis `detection`, and columns such as `detection_snr`."""
    group, _, name = path.rpartition("/")
    if not table or group != table:
        return name
    row = table.removesuffix("s")
    return row if is_axis else f"{row}_{name}"


def variables_of(output: _native.Place, table: str, gpu: int) -> dict[Hashable, Any]:
    variables: dict[Hashable, Any] = {}
    for path, (axes, stored, attributes) in output.arrays(gpu).items():
        values: Any = DeviceArray(stored) if isinstance(stored, _native.Tensor) else stored
        name = flat_name(path, table, axes == [path])
        encoding = {key: attributes.pop(key) for key in {"coordinates"} & attributes.keys()}
        if isinstance(parallels := attributes.get("standard_parallel"), str):
            numbers = [float(word) for word in parallels.split()]
            attributes = attributes | {"standard_parallel": numbers}  # type: ignore[assignment]
        dimensions = [flat_name(axis, table, True) for axis in axes]
        variable: Any = xr.Variable(dimensions, values, attributes, encoding)
        if " since " in str(attributes.get("units")):
            variable = xr.decode_cf(xr.Dataset({name: variable}))[name].variable
        variables[name] = variable
    return variables


def dataset_of(
    variables: dict[Hashable, Any], output: _native.Place, report: dict[str, Any]
) -> xr.Dataset:
    coordinates: set[Hashable] = set()
    for name, variable in variables.items():
        is_axis = variable.dims == (name,)
        coordinates |= {name} if is_axis else {variable.encoding.get("coordinates")}
    data = {name: variable for name, variable in variables.items() if name not in coordinates}
    # Axes become coordinates by their names, which is quicker than aligning them with the data.
    dataset = xr.Dataset(data | variables, attrs=output.attributes())
    if others := [name for name in dataset.data_vars if name in coordinates]:
        dataset = dataset.set_coords(others)
    dataset.encoding["report"] = report
    return dataset
