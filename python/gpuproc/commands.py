"""A function for each command that the library describes. The build writes commands.pyi."""

import difflib
import json
import os
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

from gpuproc import _native, jobs
from gpuproc.descriptions import COMMANDS, Command, Option, keyword_of
from gpuproc.errors import UsageError
from gpuproc.inputs import Arrays, Destination, arrays_of, is_path
from gpuproc.keywords import gives_array, texts_of
from gpuproc.results import dataset_of


def option_for(command: Command, keyword: str) -> Option:
    if keyword_of(keyword) in command.options:
        return command.options[keyword_of(keyword)]
    hint = "".join(f"; try `{k}`" for k in difflib.get_close_matches(keyword, command.options, 1))
    raise UsageError(f"{keyword_of(command.name)} has no keyword `{keyword}`{hint}", keyword)


def listed_inputs(command: Command, given: Any) -> list[Any]:
    several = command.inputs == "several" and isinstance(given, Sequence) and not is_path(given)
    return [] if given is None else list(given) if several else [given]


@jobs.calling()
def run(command: Command, given: Any, out: Any, progress: Any, keywords: dict[str, Any]) -> Any:
    if out is not None and not is_path(out):
        raise UsageError(f"`out` is a path, not a {type(out).__name__}", "out")
    on_device = "device" in command.options and bool(keywords.pop("on_device", False))
    destination = Destination(keywords.get("device"))
    if on_device and (out is not None or destination.device == "cpu"):
        raise UsageError("`on_device` keeps the result on a GPU: no `out`, and no CPU", "on_device")
    inputs = [
        one
        if is_path(one)
        else arrays_of(one, f"input[{i}]" if one is not given else "input", destination)
        for i, one in enumerate(listed_inputs(command, given))
    ]
    beside = Arrays("keywords", {}, destination)
    texts = []
    for keyword, value in keywords.items():
        option = option_for(command, keyword)
        if value is not None and gives_array(option, value):
            value = ("keywords:" if inputs else "") + beside.add(keyword, value)
        texts += [] if value is None else [(option.name, t) for t in texts_of(option, value)]
    if not inputs and beside.kept:
        inputs.append(beside)

    places = [a.place if isinstance(a, Arrays) else _native.Place(os.fsencode(a)) for a in inputs]
    output = (
        _native.Place.in_memory("memory", {}) if out is None else _native.Place(os.fsencode(out))
    )
    of_job = [text for text in texts if text[0] not in ("device", "threads")]
    device = "cuda" if on_device and destination.device == "auto" else destination.device
    if "device" not in command.options:  # A simulation has no kernels.
        device = "cpu"
    of_session = [("device", os.fsencode(device)), *(t for t in texts if t[0] == "threads")]
    with jobs.following(progress) as show:
        jobs.leave_if_exiting()
        session = jobs.session_for(*of_session)
        extra = beside.place if beside.kept else None
        job = _native.Job(session, command.name, places, extra, of_job, output, on_device)
        report = json.loads(jobs.finish(job, (inputs, beside), show))
    in_memory = out is None and report["status"] == "ok"
    return dataset_of(output, command.table, report) if in_memory else report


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
    function.__signature__ = Signature([p.replace(annotation=p.empty) for p in common] + own)
    function.__name__ = function.__qualname__ = keyword_of(command.name)
    function.__doc__ = command.documentation()
    return function  # type: ignore[no-any-return]


__all__ = [keyword_of(command.name) for command in COMMANDS]
globals().update(zip(__all__, map(function_for, COMMANDS), strict=True))
