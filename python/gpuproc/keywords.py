"""Spells the values of keywords as the options' own parsers take them."""

import numbers
import os
from typing import Any

import numpy as np

from gpuproc.descriptions import Option, keyword_of
from gpuproc.errors import UsageError

# What stands between the parts of a value, for each type of option that has parts.
SEPARATORS = {"interval": ":", "extent": "x", "share": "/", "list": ",", "compound": ","}


def gives_array(option: Option, value: object) -> bool:
    if option.kind != "input" or isinstance(value, str | bytes | os.PathLike):
        return False
    return not (option.type == "interval" and isinstance(value, range | slice | tuple))


def texts_of(option: Option, value: Any) -> list[bytes]:
    """A list repeats an option that can be repeated."""
    repeats = option.kind == "repeated" and isinstance(value, list)
    return [os.fsencode(spell(option, one)) for one in (value if repeats else [value])]


def spell(option: Option, value: Any) -> str:
    if getattr(value, "ndim", None) == 0:
        value = value.item() if np.asarray(value).dtype.kind != "M" else str(np.asarray(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, int):
        return f"{value:+}" if f"{value:+}" in option.choices else str(value)
    if isinstance(value, numbers.Number):
        return str(value).strip("()")
    if hasattr(value, "isoformat"):
        return str(value.isoformat()).removesuffix("+00:00")
    if isinstance(value, range | np.ndarray) and option.type == "list":
        value = list(value)
    if isinstance(value, range | slice):
        steps = [] if value.step in (None, 1) else [value.step]
        return join(option, ":", [value.start, value.stop, *steps])
    if isinstance(value, tuple | list) and option.type in SEPARATORS:
        several = any(isinstance(item, tuple | list | range | slice) for item in value)
        separator = "," if several else SEPARATORS[option.type]
        # A list of numbers means those numbers, which A:B:STEP cannot say.
        if isinstance(value, tuple) or separator != ":":
            return join(option, separator, value)
    keyword = keyword_of(option.name)
    wanted = option.placeholder + ", as text or a tuple" * (option.type in SEPARATORS)
    raise UsageError(f"`{keyword}` takes {wanted}, and no {type(value).__name__}", keyword)


def join(option: Option, separator: str, parts: Any) -> str:
    return separator.join("" if part is None else spell(option, part) for part in parts)
