"""Makes an xarray.Dataset of an output in memory, as xarray would of the file."""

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


def dataset_of(output: _native.Place, table: str, report: dict[str, Any]) -> xr.Dataset:
    variables = {}
    coordinates = set()
    gpu = int(str(report.get("device")).partition(":")[2] or 0)
    for path, (axes, stored, attributes) in output.arrays(gpu).items():
        values: Any = DeviceArray(stored) if isinstance(stored, _native.Tensor) else stored
        name = flat_name(path, table, axes == [path])
        encoding = {key: attributes.pop(key) for key in {"coordinates"} & attributes.keys()}
        if isinstance(parallels := attributes.get("standard_parallel"), str):
            numbers = [float(word) for word in parallels.split()]
            attributes = attributes | {"standard_parallel": numbers}  # type: ignore[assignment]
        dimensions = [flat_name(axis, table, True) for axis in axes]
        variable = xr.Variable(dimensions, values, attributes, encoding)
        if " since " in str(attributes.get("units")):
            variable = xr.decode_cf(xr.Dataset({name: variable}))[name].variable
        variables[name] = variable
        coordinates |= {name} if axes == [path] else set(map(str, encoding.values()))
    data = {name: variable for name, variable in variables.items() if name not in coordinates}
    # Axes become coordinates by their names, which is quicker than aligning them with the data.
    dataset = xr.Dataset(data | variables, attrs=output.attributes())
    if others := [name for name in dataset.data_vars if name in coordinates]:
        dataset = dataset.set_coords(others)
    dataset.encoding["report"] = report
    return dataset
