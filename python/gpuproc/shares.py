"""Keeps a lazy job open in each process that computes shares of its rows."""

import copy
import json
import logging
import os
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr

from gpuproc import _native, jobs
from gpuproc.calls import Call, is_listed
from gpuproc.descriptions import Command
from gpuproc.errors import InputError, UsageError
from gpuproc.inputs import is_path
from gpuproc.origins import Origin, origins_of
from gpuproc.products import local_path
from gpuproc.results import dataset_of, variables_of


@dataclass
class Opened:
    call: Call
    session: _native.Session
    job: _native.OpenJob


@dataclass
class Signature:
    """What two openings of one job agree in, unless its input has changed between them."""

    options: str
    shapes: dict[str, Any]
    sizes: dict[str, int]


def for_any_process(given: Any) -> Any:
    """A worker may have another working directory, and cannot be sent an open file.

    The caller may also reuse a dataset or a dictionary for something else before the job runs.
    """
    if isinstance(given, dict | xr.Dataset | xr.DataArray):
        return copy.copy(given)
    given = local_path(given) or given
    return os.path.abspath(given) if is_path(given) and os.path.exists(given) else given


def signature_of(opening: _native.Job, output: _native.Place) -> Signature:
    shapes = {name: values.shape for name, (_, values, _) in output.arrays(0).items()}
    sizes = {axis: size for axis, (_, _, size, _) in opening.axis_origins().items()}
    options = str(output.attributes()["options"])
    return Signature(options, shapes, sizes | {"cut": json.loads(opening.report())["cut_size"]})


class Shares:
    """It can be pickled. The copy opens the job again, with what the survey found."""

    def __init__(self, command: Command, given: Any, keywords: dict[str, Any]) -> None:
        self.command, self.given, self.keywords = command, given, keywords
        self.signature: Any = None
        self.cut_coordinate: dict[Hashable, Any] = {}
        self._turn = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("command", "given", "keywords", "signature")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _turn=threading.Lock())

    def survey(self) -> tuple[Call, xr.Dataset, dict[Hashable, Origin]]:
        """Opens the job for the first time. The dataset has one place along the axis to cut."""
        call, output = self._new_call(), _native.Place.for_result()
        with jobs.session_for(call) as session:
            jobs.open_jobs[self], opening = self._open(call, session, "", output)
        report = json.loads(opening.report())
        variables = variables_of(output, "", 0)
        self.signature = signature_of(opening, output)
        axis = report["cut_axis"] = report["cut_axis"].rpartition("/")[2]
        if axis in variables:
            self.cut_coordinate = {axis: variables.pop(axis)}
        outline = dataset_of(variables, output, report)
        if is_listed(self.command, self.given):
            self.given = [for_any_process(one) for one in self.given]
        else:
            self.given = for_any_process(self.given)
        return call, outline, origins_of(call, opening, outline)

    @jobs.calling()
    def compute(self, places: range, chunks: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        """`chunks` are those of the Dask inputs that the scheduler has computed for this share."""
        output = _native.Place.for_result()
        with self._turn:
            # A job that fails is not put back, so Dask's next try starts afresh.
            opened: Opened | None = jobs.open_jobs.pop(self, None)
            call = opened.call if opened else self._new_call()
            with jobs.session_for(call, wanted=opened.session if opened else None) as session:
                if opened is None or opened.session is not session:
                    opened = self._open_again(call, session, chunks)
                dask_chunks = opened.call.destination.fetcher.dask_chunks
                dask_chunks.given = chunks
                jobs.finish(opened.job.compute(places.start, places.stop, output), opened.call)
                dask_chunks.given = {}
            jobs.open_jobs[self] = opened
        return {name: variable.data for name, variable in variables_of(output, "", 0).items()}

    def _new_call(self) -> Call:
        return Call(self.command, self.given, self.keywords, is_lazy=True)

    def _open(
        self, call: Call, session: _native.Session, findings: str, output: _native.Place
    ) -> tuple[Opened, _native.Job]:
        job = _native.OpenJob(session, call.queue)
        opening = job.open(call.request(output), findings)
        # The first opening has said all there is to say.
        jobs.finish(opening, call, most_level=logging.DEBUG if self.signature else logging.ERROR)
        return Opened(call, session, job), opening

    def _open_again(
        self, call: Call, session: _native.Session, chunks: Mapping[Hashable, Any]
    ) -> Opened:
        call.destination.fetcher.dask_chunks.given = chunks
        # Some findings cannot be given as options together, and the job must then find them again.
        for findings in self.signature.options, "":
            output = _native.Place.for_result()
            try:
                opened, opening = self._open(call, session, findings, output)
            except UsageError:
                if findings:
                    continue
                raise
            if signature_of(opening, output) == self.signature:
                return opened
        raise InputError(f"the input of {self.command.name} has changed since the lazy call")
