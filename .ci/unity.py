"""Sorts source files into groups that can each be compiled as one, for GPUPROC_UNITY.

Most of a file's time goes into the standard library's templates, which a group needs only once.
Files may give the same name to different private things, so a file never joins one that mentions
any of its private names. Prints a group's number for each file on the command line, or 0 for one
that must stay alone, as a CMake list. The files are of one language.
"""

import functools
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_LINES = 6000  # Larger groups would save little more, and take gigabytes to compile.
# Unqualified types, constants and calls. Any other word is a variable, or is declared by a header.
LOOKED_UP = r"(?<![.\w])(?<!->)(?<!::)(?:k?[A-Z]\w*|\w+_t\b|\w+(?=[(<]))"


@functools.cache
def code_of(path: Path) -> str:
    """Without comments, texts and attributes."""
    pattern = r"""'(?:\\.|[^'\\])'|"(?:\\.|[^"\\\n])*"|//.*|\[\[\w+\]\] ?"""
    return re.sub(pattern, "", path.read_text())


@functools.cache
def declared_in(code: str) -> set[str]:
    """The names at namespace scope. Formatted code has those, and only those, at a line's start."""
    heads = re.findall(r"^(?!namespace|template <.*>$)[A-Za-z].*", code, re.MULTILINE)
    names = {word for head in heads for word in re.findall(r"\w+", _before_body(head))[-1:]}
    for members in re.findall(r"^enum (?!class).*?\{(.*?)\}", code, re.MULTILINE | re.DOTALL):
        names |= set(re.findall(r"[A-Za-z]\w*", members))
    return names - {"TEST", "TEST_F", "TEST_P", "INSTANTIATE_TEST_SUITE_P"}


def _before_body(head: str) -> str:
    """Ends in the name: "const std::vector<int>& all" for "const std::vector<int>& all() {"."""
    count = 1
    while count:
        head, count = re.subn(r"<[^<>]*>|__attribute__\(\(.*\)\)| alignas\(.*?\)", "", head)
    return re.split(r" final| : |[(={\[;]", head)[0]


@functools.cache
def headers_of(path: Path) -> frozenset[Path]:
    """Ours that it includes, directly or not."""
    names = re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
    places = (folder / name for name in names for folder in (ROOT, ROOT / "lib"))
    direct = frozenset(filter(Path.is_file, places))
    return direct.union(*map(headers_of, direct))


class Group:
    def __init__(self, path: Path) -> None:
        code = code_of(path)
        blocks = re.findall(r"^namespace \{$(.*?)^\}  $", code, re.MULTILINE | re.DOTALL)
        self.private = declared_in("\n".join(blocks))
        self.mentioned = declared_in(code) | set(re.findall(LOOKED_UP, code))
        for header in headers_of(path):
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


def numbers_of(paths: list[Path]) -> list[int]:
    groups: list[Group] = []
    numbers = {}
    # The users of Eigen and Boost come first, so that they share these costly templates.
    for path in sorted(paths, key=lambda path: not re.search("<(Eigen|boost)/", code_of(path))):
        if re.search(r"^(#define|using namespace|using enum|static )", code_of(path), re.MULTILINE):
            continue
        own = Group(path)
        joined = next((group for group in groups if group.take(own)), None)
        if joined is None:
            groups.append(own)
        numbers[path] = groups.index(joined or own) + 1
    return [numbers.get(path, 0) for path in paths]


if __name__ == "__main__":
    print(*numbers_of([Path(name) for name in sys.argv[1:]]), sep=";", end="")
