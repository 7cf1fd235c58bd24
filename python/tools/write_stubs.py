"""write_stubs.py FOLDER writes commands.pyi beside the module _native, which is in FOLDER."""

import sys
import textwrap
import types
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuproc.descriptions import Command, Option

HEAD = """\
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from os import PathLike
from typing import Any, Literal, Protocol, SupportsComplex, SupportsFloat, TypeAlias, overload

from numpy.typing import ArrayLike
from xarray import Dataset

class _Sliceable(Protocol):
    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, key: Any, /) -> Any: ...

_Array: TypeAlias = ArrayLike | _Sliceable
_Path: TypeAlias = str | PathLike[str]
_Input: TypeAlias = _Path | Dataset | Mapping[str, Any] | _Array
_Value: TypeAlias = (
    _Path | complex | SupportsComplex | datetime | range | slice | tuple[Any, ...] | list[Any]
)
_Progress: TypeAlias = bool | Callable[[float], object]
"""
TYPES = {
    "number": "SupportsFloat | str",
    "text": "str",
    "path": "_Path",
    "list": "_Value | ArrayLike",
}


def type_of(option: "Option") -> str:
    if option.kind in ("flag", "optional value", "input"):
        return {"flag": "bool", "optional value": "int", "input": "_Value | _Array"}[option.kind]
    if option.type == "choice":
        numbers = [int(word) for word in option.choices if word.lstrip("+-").isdigit()]
        return f"Literal{option.choices + numbers}"
    return TYPES.get(option.type, "_Value") if option.kind == "value" else "_Value"


def overloads(name: str, command: "Command") -> str:
    given = {"one": "_Input | None", "several": "Sequence[_Input] | _Input"}.get(command.inputs)
    first = f"input: {given} = ..., " if given else ""
    keywords = "".join(
        f"    {keyword}: {type_of(option)} | None = None,\n"
        for keyword, option in command.options.items()
        if keyword != "dry_run"
    )
    keywords += "    on_device: bool = False,\n" * ("device" in command.options)
    keywords += "    lazy: bool = False,\n" * command.may_be_lazy
    dry_run = "dry_run" in command.options
    forms = [
        (f"{first}out: None = None, *, {'dry_run: Literal[False] = False, ' * dry_run}", "Dataset"),
        (
            f"{first}out: _Path | None = ..., *, {'dry_run: bool = False, ' * dry_run}",
            "dict[str, Any]",
        ),
    ]
    text = textwrap.indent(f'r"""{command.documentation()}"""\n', "    ")
    return "".join(
        f"\n@overload\ndef {name}({start}progress: _Progress = False,\n{keywords}) -> {result}:"
        f"  # type: ignore[overload-overlap, unused-ignore]\n{text}"
        for start, result in forms
    )


def main(folder: Path) -> None:
    # The package's own __init__ needs NumPy and xarray, which a build lacks.
    package = sys.modules["gpuproc"] = types.ModuleType("gpuproc")
    package.__path__ = [str(folder), str(Path(__file__).parents[1] / "gpuproc")]
    from gpuproc.descriptions import COMMANDS, keyword_of

    functions = {keyword_of(command.name): command for command in COMMANDS}
    stubs = "".join(overloads(name, command) for name, command in functions.items())
    (folder / "commands.pyi").write_text(f"{HEAD}\n__all__ = {list(functions)}\n{stubs}", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
