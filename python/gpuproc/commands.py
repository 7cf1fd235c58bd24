"""A function for each command that the library describes. The build writes commands.pyi."""

import json
import os
from collections.abc import Callable
from importlib.util import find_spec
from inspect import Parameter, Signature
from typing import Any

from gpuproc import _native, jobs
from gpuproc.calls import Call
from gpuproc.descriptions import COMMANDS, Command, keyword_of
from gpuproc.errors import UsageError
from gpuproc.inputs import is_path
from gpuproc.labels import labelled_as_input
from gpuproc.origins import origins_of
from gpuproc.results import dataset_of, variables_of

EAGER_KEYWORDS = ("out", "progress", "on_device", "dry_run", "shard", "png", "csv")


def run_lazily(command: Command, given: Any, out: Any, progress: Any, keywords: Any) -> Any:
    asked = keywords | {"out": out, "progress": progress}
    for keyword in EAGER_KEYWORDS:
        if asked.get(keyword) is not None and asked[keyword] is not False:
            raise UsageError(f"`lazy` computes nothing yet, so it takes no `{keyword}`", keyword)
    if find_spec("dask") is None:
        raise UsageError("`lazy` needs Dask: pip install 'dask[array]'", "lazy")
    from gpuproc.lazy import lazy_result

    return lazy_result(command, given, {k: v for k, v in keywords.items() if k != "on_device"})


@jobs.calling()
def run(command: Command, given: Any, out: Any, progress: Any, keywords: dict[str, Any]) -> Any:
    if out is not None and not is_path(out):
        raise UsageError(f"`out` is a path, not a {type(out).__name__}", "out")
    if command.inputs != "none" and keywords.pop("lazy", False):
        return run_lazily(command, given, out, progress, keywords)
    on_device = "device" in command.options and bool(keywords.pop("on_device", False))
    if on_device and (out is not None or keywords.get("device") == "cpu"):
        raise UsageError("`on_device` keeps the result on a GPU: no `out`, and no CPU", "on_device")
    call = Call(command, given, keywords)
    output = _native.Place.for_result() if out is None else _native.Place(os.fsencode(out))
    with jobs.following(progress) as show, jobs.session_for(call, on_device) as session:
        job = _native.Job(session, call.request(output), on_device, call.queue)
        report = json.loads(jobs.finish(job, call, show))
    if out is not None or report["status"] != "ok":
        return report
    gpu = int(str(report.get("device")).partition(":")[2] or 0)
    result = dataset_of(variables_of(output, command.table, gpu), output, report)
    if any(arrays.labelled for arrays in call.arrays.values()):
        return labelled_as_input(result, call, origins_of(call, job, result))
    return result


def function_for(command: Command) -> Callable[..., Any]:
    def reading(
        input: Any = None, out: Any = None, *, progress: Any = False, **keywords: Any
    ) -> Any:
        return run(command, input, out, progress, keywords)

    def making(out: Any = None, *, progress: Any = False, **keywords: Any) -> Any:
        return run(command, None, out, progress, keywords)

    function: Any = making if command.inputs == "none" else reading
    *common, _ = Signature.from_callable(function).parameters.values()
    own = [Parameter(keyword, Parameter.KEYWORD_ONLY, default=None) for keyword in command.options]
    if "device" in command.options:
        own.insert(0, Parameter("on_device", Parameter.KEYWORD_ONLY, default=False))
    if command.may_be_lazy:
        own.insert(0, Parameter("lazy", Parameter.KEYWORD_ONLY, default=False))
    function.__signature__ = Signature([p.replace(annotation=p.empty) for p in common] + own)
    function.__name__ = function.__qualname__ = keyword_of(command.name)
    function.__doc__ = command.documentation()
    return function  # type: ignore[no-any-return]


__all__ = [keyword_of(command.name) for command in COMMANDS]
globals().update(zip(__all__, map(function_for, COMMANDS), strict=True))
