"""Reads the pieces of arrays that a job asks for, on threads of Python's own."""

import contextvars
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from gpuproc import _native
from gpuproc.dask_chunks import DaskChunks
from gpuproc.errors import InputError
from gpuproc.host_arrays import on_host
from gpuproc.sliceables import Sliceable


@dataclass
class Offer:
    name: str
    axes: list[str]
    array: Sliceable


class Fetcher:
    """Serves all the arrays of one call that are not in memory."""

    def __init__(self, revisits: bool) -> None:
        self.revisits = revisits
        self.queue = _native.FetchQueue()
        self.offers: list[Offer] = []
        self.dask_chunks = DaskChunks(self.queue.spare_bytes)

    def offer(self, name: str, axes: list[str], array: Sliceable) -> _native.OfferedArray:
        if not _native.holds_numbers(array.dtype):
            raise InputError(f"{name} has the type {array.dtype}, which holds no numbers")
        if array.dask_array is not None:
            self.dask_chunks.arrays.append(array.dask_array)
        self.offers.append(Offer(name, axes, array))
        return self.queue.offer(
            len(self.offers) - 1, array.shape, array.dtype, array.edges, self.revisits
        )

    def opened(self) -> list[Offer]:
        return [self.offers[number] for number in sorted(self.queue.opened())]

    @contextmanager
    def serving(self) -> Iterator[Callable[[], None]]:
        """Gives a function that starts the reads that are due, and raises what any has raised."""
        threads = ThreadPoolExecutor(self.queue.most_at_once, "gpuproc-reader")
        reads: set[Future[None]] = set()

        def serve() -> None:
            for read in [read for read in reads if read.done()]:
                reads.remove(read)
                read.result()
            for fetch in self.queue.take():
                reads.add(threads.submit(contextvars.copy_context().run, self._read, fetch))

        try:
            yield serve
            threads.shutdown()
            for read in reads:
                read.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _read(self, fetch: _native.Fetch) -> None:
        offer = self.offers[fetch.array]
        array, shape = offer.array, tuple(fetch.count)
        key = tuple(slice(at, at + n) for at, n in zip(fetch.start, shape, strict=True))
        try:
            if array.dask_array is None:
                values = on_host(array.read(key))
            else:
                values = on_host(self.dask_chunks.chunk_at(array.dask_array, fetch.start))
            if values.shape != shape:
                raise ValueError(f"the piece has the shape {values.shape}, not {shape}")
            np.copyto(fetch.bytes().view(array.dtype).reshape(shape), values, "same_kind")
        except Exception as error:
            where = ", ".join(f"{part.start}:{part.stop}" for part in key)
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"cannot read {offer.name}[{where}]: {cause}") from error
        fetch.finish()
