"""What the library says of its commands. The build also loads this file alone, for the stubs."""

import json
import re
import textwrap
from dataclasses import dataclass
from keyword import iskeyword

from gpuproc import _native

INPUTS = {
    "one": "input\n    A path, an open h5py file, an xarray object, a mapping of names to arrays,\n"
    "    or one array. Leave it out if keywords give the arrays.\n",
    "several": (
        "input\n    A list of paths, xarray.Datasets or mappings of names to arrays; or a folder of"
        "\n    dates, or an xarray object with a time axis.\n"
    ),
    "none": "",
}
COMMON = """\
out
    The path to write. Without one, the result is in memory.
progress
    True shows a bar. A function is called with the share of the current pass that is done.
"""
ON_DEVICE = """\
on_device
    True leaves the result's images and maps on the GPU, for CuPy or PyTorch to take.
"""
LAZY = """\
lazy
    True gives Dask arrays, which compute their rows when they are needed. `parts` is then the
    number of their chunks.
"""
RETURNS = """
Returns
-------
xarray.Dataset or dict
    What the file would hold. With `out` or `dry_run`, the JSON report instead.
"""


def keyword_of(name: str) -> str:
    """Python keeps `nonlocal` for itself, so that is `nonlocal_`."""
    return re.sub("[- ]", "_", name) + "_" * iskeyword(name)


@dataclass(frozen=True)
class Option:
    name: str
    kind: str
    type: str
    placeholder: str
    choices: list[str]
    help: str

    def documentation(self) -> str:
        form = "bool" if self.kind == "flag" else self.placeholder
        form += {"input": ", or an array", "repeated": ", or a list of those"}.get(self.kind, "")
        text = textwrap.indent(textwrap.fill(with_keywords(self.help), 92), "    ")
        return f"{keyword_of(self.name)} : {form}\n{text}\n"


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    inputs: str
    table: str
    may_be_lazy: bool
    options: dict[str, Option]
    """By keyword."""

    def documentation(self) -> str:
        options = "".join(option.documentation() for option in self.options.values())
        own = LAZY * self.may_be_lazy + ON_DEVICE * ("device" in self.options)
        parameters = INPUTS[self.inputs] + COMMON + own + options
        return f"{self.summary}.\n\nParameters\n----------\n{parameters}{RETURNS}"


COMMANDS = [
    Command(
        command["name"],
        command["summary"],
        command["inputs"],
        command["table"],
        command["may_be_lazy"],
        {keyword_of(option["name"]): Option(**option) for option in command["options"]},
    )
    for command in json.loads(_native.describe_commands())
]
KEYWORDS = {keyword for command in COMMANDS for keyword in command.options}


def with_keywords(text: str) -> str:
    """Spells --sample-rate as `sample_rate`."""

    def spell(flag: re.Match[str]) -> str:
        return f"`{keyword_of(flag[1])}`" if keyword_of(flag[1]) in KEYWORDS else flag[0]

    return re.sub(r"(?<![\w/.-])--([a-z][a-z0-9-]*)(?![\w/]|\.\w)", spell, text)
