"""Turns the arguments of one call into what the library takes."""

import difflib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from gpuproc import _native
from gpuproc.descriptions import Command, Option, keyword_of
from gpuproc.errors import UsageError
from gpuproc.inputs import Arrays, Destination, arrays_of, is_path
from gpuproc.keywords import gives_array, texts_of
from gpuproc.products import arrays_of_product, is_product, local_path


def option_for(command: Command, keyword: str) -> Option:
    if keyword_of(keyword) in command.options:
        return command.options[keyword_of(keyword)]
    hint = "".join(f"; try `{k}`" for k in difflib.get_close_matches(keyword, command.options, 1))
    raise UsageError(f"{keyword_of(command.name)} has no keyword `{keyword}`{hint}", keyword)


def is_listed(command: Command, given: Any) -> bool:
    return command.inputs == "several" and isinstance(given, Sequence) and not is_path(given)


class Call:
    """It keeps the caller's arrays alive, so it must outlive any job that reads them."""

    def __init__(
        self,
        command: Command,
        given: Any,
        keywords: Mapping[str, Any],
        is_lazy: bool = False,
    ) -> None:
        self.command = command
        self.destination = Destination(command.name, keywords, is_lazy)
        self.arrays: dict[str, Arrays] = {}
        """The inputs that are no paths, by their names."""
        named = {} if given is None else {"input": given}
        if is_listed(command, given):
            named = {f"input[{i}]": one for i, one in enumerate(given)}
        self._places = [self._place_of(one, name) for name, one in named.items()]
        beside = Arrays("keywords", {}, self.destination)
        self._texts: list[tuple[str, bytes]] = []
        for keyword, value in keywords.items():
            option = option_for(command, keyword)
            if value is not None and gives_array(option, value):
                value = ("keywords:" if named else "") + beside.add(keyword, value)
            if value is not None:
                self._texts += [(option.name, text) for text in texts_of(option, value)]
        if beside.kept:
            self.arrays[beside.name] = beside
            self._places = self._places or [beside.place]
        fetcher = self.destination.fetcher
        self.fetcher = fetcher if fetcher.offers else None
        self.queue = fetcher.queue if fetcher.offers else None

    def _place_of(self, given: Any, name: str) -> _native.Place:
        if is_path(given := local_path(given) or given):
            return _native.Place(os.fsencode(given))
        read = arrays_of_product if is_product(given) else arrays_of
        self.arrays[name] = read(given, name, self.destination)
        return self.arrays[name].place

    def session_options(self, on_device: bool) -> tuple[tuple[str, bytes], ...]:
        device = self.destination.device
        if on_device and device == "auto":
            device = "cuda"
        if "device" not in self.command.options:  # A simulation has no kernels.
            device = "cpu"
        return ("device", os.fsencode(device)), *(t for t in self._texts if t[0] == "threads")

    def request(self, output: _native.Place) -> _native.Request:
        beside = self.arrays["keywords"].place if "keywords" in self.arrays else None
        texts = [text for text in self._texts if text[0] not in ("device", "threads")]
        return _native.Request(self.command.name, self._places, beside, texts, output)
