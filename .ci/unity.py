"""Sorts source files into groups that can each be compiled as one, for GPUPROC_UNITY.

Most of a file's time goes into the standard library's templates, which a group needs only once.
Files may give the same name to different private things, so a file never joins one that mentions
any of its private names. Prints a group's number for each file on the command line, or 0 for one
that must stay alone, as a CMake list.
"""

import functools
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_LINES = 1800  # Larger groups would leave a core idle at the end.


@functools.cache
def code_of(path: Path) -> str:
    """Without comments, texts and attributes."""
    pattern = r"""'(?:\\.|[^'\\])'|"(?:\\.|[^"\\\n])*"|//.*|\[\[\w+\]\] ?"""
    return re.sub(pattern, "", path.read_text())


def declared_in(code: str) -> set[str]:
    """The names at namespace scope. Formatted code has those, and only those, at a line's start."""
    heads = re.findall(r"^(?!namespace|template <.*>$)[A-Za-z].*", code, re.MULTILINE)
    names = {word for head in heads for word in re.findall(r"\w+", _before_body(head))[-1:]}
    for members in re.findall(r"^enum (?!class).*?\{(.*?)\}", code, re.MULTILINE | re.DOTALL):
        names |= set(re.findall(r"\w+", members))
    return names - {"TEST", "TEST_F", "TEST_P", "INSTANTIATE_TEST_SUITE_P"}


def _before_body(head: str) -> str:
    """Ends in the name: "const std::vector<int>& all" for "const std::vector<int>& all() {"."""
    count = 1
    while count:
        head, count = re.subn(r"<[^<>]*>|__attribute__\(\(.*\)\)| alignas\(\w+\)", "", head)
    return re.split(r" final| : |[(={\[;]", head)[0]


def headers_of(path: Path, found: set[Path]) -> set[Path]:
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        for header in (ROOT / name, ROOT / "lib" / name):
            if header.is_file() and header not in found:
                found.add(header)
                headers_of(header, found)
    return found


class Group:
    def __init__(self, path: Path) -> None:
        code = code_of(path)
        blocks = re.findall(r"^namespace \{$(.*?)^\}  $", code, re.MULTILINE | re.DOTALL)
        self.private = declared_in("\n".join(blocks))
        self.mentioned = set(re.findall(r"(?<![.\w])\w+", code))
        for header in headers_of(path, set()):
            self.mentioned |= declared_in(code_of(header))
        self.lines = code.count("\n")

    def take(self, other: "Group") -> bool:
        """Adds the other's files, if they fit."""
        clashes = self.private & other.mentioned or other.private & self.mentioned
        if clashes or self.lines + other.lines > MOST_LINES:
            return False
        self.private |= other.private
        self.mentioned |= other.mentioned
        self.lines += other.lines
        return True


def numbers_of(paths: Iterable[Path]) -> Iterator[int]:
    groups: list[Group] = []
    for path in paths:
        leaks = re.search(
            r"^(#define|using namespace|using enum|static )", code_of(path), re.MULTILINE
        )
        if path.suffix != ".cpp" or leaks:
            yield 0
            continue
        own = Group(path)
        joined = next((group for group in groups if group.take(own)), None)
        if joined is None:
            groups.append(own)
        yield groups.index(joined or own) + 1


if __name__ == "__main__":
    print(*numbers_of(map(Path, sys.argv[1:])), sep=";", end="")
