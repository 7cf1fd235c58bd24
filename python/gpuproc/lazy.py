"""Makes Dask arrays of a job: each chunk is a share of its rows, as a shard would compute it."""

import itertools
import math
import operator
import uuid
from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.utils import parse_bytes
from numpy.typing import NDArray

from gpuproc.descriptions import Command
from gpuproc.errors import UsageError
from gpuproc.fetching import Offer
from gpuproc.labels import labelled_as_input
from gpuproc.origins import Origin, options_of, side_of
from gpuproc.shares import Shares

WINDOWS = ("boxcar", "refined-lee", "nonlocal", "patch", "window")
INPUT_PIXEL_BYTES = 8
"""Roughly, for each date; a share reads as much as a few of Dask's chunks."""
USUAL_STORED_ROWS = 512
JOINED_PIECE_BYTES = 16 << 20


class JoinedInParallel(da.Array):  # type: ignore[misc]
    """Dask would join the chunks on one thread, which takes longer than a GPU does to make them."""

    __slots__ = ()

    def __dask_postcompute__(self) -> tuple[Any, tuple[Any, ...]]:
        return joined, (int(np.argmax(self.numblocks or 0)),)


def joined(nested: Any, axis: int) -> NDArray[Any]:
    chunks: list[NDArray[Any]] = list(flatten(nested, (list, tuple)))
    if len(chunks) == 1:
        return chunks[0]
    # A large job has fewer chunks than the machine has cores.
    pieces = [
        piece
        for chunk in chunks
        for piece in np.array_split(chunk, 1 + chunk.nbytes // JOINED_PIECE_BYTES, axis)
    ]
    ends = list(itertools.accumulate(piece.shape[axis] for piece in pieces))
    shape = chunks[0].shape
    whole = np.empty((*shape[:axis], ends[-1], *shape[axis + 1 :]), chunks[0].dtype)
    with ThreadPoolExecutor() as threads:
        list(threads.map(np.copyto, np.split(whole, ends[:-1], axis), pieces))
    return whole


def axis_of(offer: Offer, origin: Origin, from_end: int) -> int | None:
    """Which axis of an input is that dimension. An image without names has it near its end."""
    names = [path.rpartition("/")[2] for path in offer.axes]
    if origin.path:
        name = origin.path.rpartition("/")[2]
        return names.index(name) if name in names else None
    shape = offer.array.shape
    usual = [len(shape) - from_end, 2 - from_end] if len(shape) > 1 else []
    return next((axis for axis in usual if shape[axis] == origin.size), None)


class Cut:
    """Cuts a job into shares, and finds the chunks of its Dask inputs that each one reads."""

    def __init__(
        self, outline: xr.Dataset, origins: Mapping[Hashable, Origin], offers: list[Offer]
    ) -> None:
        self.outline = outline
        self.origins = origins
        self.options = options_of(outline)
        self.axis: str = outline.encoding["report"]["cut_axis"]
        self.size: int = outline.encoding["report"]["cut_size"]
        self.origin = origins.get(self.axis)
        self.read_bytes = sum(math.prod(o.array.shape) * o.array.dtype.itemsize for o in offers)
        self.inputs = [offer for offer in offers if offer.array.dask_array is not None]

    def length(self, parts: int | None) -> int:
        """Of every share but the last. Zarr stores only such chunks."""
        if self.outline.attrs["command"] == "matmul":
            return self.size  # BLAS rounds a part of a product differently from the whole.
        if parts is not None:
            return math.ceil(self.size / parts)
        step = self.origin.step if self.origin else 1
        for offer in self.inputs:
            axis = axis_of(offer, self.origin, 2) if self.origin else None
            if axis is not None:
                return max(1, max(offer.array.dask_array.chunks[axis]) // step)
        limit = parse_bytes(dask.config.get("array.chunk-size"))
        cut = [
            variable for variable in self.outline.data_vars.values() if self.axis in variable.dims
        ]
        length = limit // max([1, *(variable.nbytes for variable in cut)])
        if columns := self.origins.get("column"):
            pixels = step * columns.step * self.outline.sizes["column"]
            dates = int(self.outline.attrs.get("dates", 1))
            length = min(length, 2 * limit // (pixels * dates * INPUT_PIXEL_BYTES))
            # Shares that end inside a file's compressed chunks would each inflate those.
            band = max(1, USUAL_STORED_ROWS // step)
            length = length // band * band or length
        elif self.read_bytes:
            length = min(length, self.size * 2 * limit // self.read_bytes)
        return int(max(1, length))

    def chunks_for(self, places: range) -> list[Hashable]:
        """A task computes any chunk that it lacks itself, so this need not be exact."""
        keys: list[Hashable] = []
        for offer in self.inputs if self.origin else []:
            array = offer.array.dask_array
            wanted = [list(range(count)) for count in array.numblocks]
            spans = {self.axis: places, "column": range(self.outline.sizes.get("column", 0))}
            for side, (name, span) in enumerate(spans.items()):
                origin = self.origins.get(name)
                if origin and (axis := axis_of(offer, origin, 2 - side)) is not None:
                    wanted[axis] = self._touched(array.chunks[axis], origin, span, side)
                elif name == self.axis:
                    wanted[0] = []
            keys += itertools.product([array.name], *wanted)
        return keys

    def _touched(self, sizes: tuple[int, ...], origin: Origin, span: range, side: int) -> list[int]:
        windows = [name for name in WINDOWS if name in self.options and "column" in self.origins]
        halo = sum(side_of(self.options, name, side) // 2 for name in windows)
        halo *= side_of(self.options, "looks", side)
        begin = origin.first + span.start * origin.step - halo
        end = origin.first + span.stop * origin.step + halo
        edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        return [i for i, (first, last) in enumerate(edges) if first < end and last > begin]


def compute_share(
    places: range, keys: list[Hashable], shares: Shares, chunks: list[Any]
) -> dict[Hashable, Any]:
    return shares.compute(places, dict(zip(keys, chunks, strict=True)))


def lazy_result(command: Command, given: Any, keywords: dict[str, Any]) -> xr.Dataset:
    parts = keywords.pop("parts", None)
    if parts is not None and not (isinstance(parts, int | np.integer) and parts > 0):
        raise UsageError(f"`parts` is a number of chunks, from 1 on, not {parts!r}", "parts")
    shares = Shares(command, given, keywords)
    call, outline, origins = shares.survey()
    cut = Cut(outline, origins, call.fetcher.opened() if call.fetcher else [])
    length = cut.length(None if parts is None else int(parts))
    ranges = [range(first, min(first + length, cut.size)) for first in range(0, cut.size, length)]

    token = uuid.uuid4().hex
    name, job_key = f"{command.name}-rows-{token}", f"gpuproc-job-{token}"
    tasks: dict[Any, Any] = {job_key: shares}
    for number, places in enumerate(ranges):
        keys = cut.chunks_for(places)
        tasks[name, number] = (partial(compute_share, places, keys), job_key, keys)
    needed = [offer.array.dask_array for offer in cut.inputs]
    graph = HighLevelGraph.from_collections(name, tasks, needed)

    def lazy_variable(own_name: Hashable, variable: Any) -> Any:
        own = f"{own_name}-{token}"
        chunks = [
            tuple(map(len, ranges)) if dim == cut.axis else (size,)
            for dim, size in variable.sizes.items()
        ]
        places = itertools.product([own], *(range(len(sizes)) for sizes in chunks))
        layer = {key: (operator.itemgetter(own_name), (name, i)) for i, key in enumerate(places)}
        whole = HighLevelGraph({**graph.layers, own: layer}, {**graph.dependencies, own: {name}})
        meta = np.empty((0,) * variable.ndim, variable.dtype)
        values = JoinedInParallel(whole, own, tuple(chunks), meta=meta)
        return xr.Variable(variable.dims, values, variable.attrs, variable.encoding)

    variables = {
        own_name: lazy_variable(own_name, outline.variables[own_name])
        if cut.axis in variable.dims or not cut.axis
        else outline.variables[own_name]
        for own_name, variable in outline.data_vars.items()
    }
    coordinates = {**outline.coords.variables, **shares.cut_coordinate}
    result = xr.Dataset(variables, coordinates, outline.attrs)
    result.encoding = outline.encoding
    return labelled_as_input(result, call, origins)
