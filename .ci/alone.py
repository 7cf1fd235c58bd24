"""Checks that each file of a grouped build also compiles alone, as a group hides missing includes.

Usage: alone.py BUILD_DIR

Two thirds of that would go into parsing the same standard headers. So those are precompiled, in
several sets, and a file gets only a set that it includes anyway.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from unity import headers_of

COSTLY = {"algorithm", "filesystem", "fmt/core.h", "functional", "memory", "mutex", "thread"}
FEWEST_USERS = 4  # Of a set that is worth precompiling.


def read_build(folder: Path) -> tuple[list[str], list[Path]]:
    """One command that serves all grouped files, and those of them to check."""
    compiler, flags, sources = "c++", set(), []
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        if "/Unity/" not in entry["file"]:
            continue
        compiler, *words = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
        flags |= {word for word in words if word.startswith(("-D", "-I", "-isystem", "-std"))}
        group = re.findall(r'^#include "(.+)"', Path(entry["file"]).read_text(), re.MULTILINE)
        sources += group[1:]  # Nothing comes before the first, so the build has checked that.
    return [compiler, *sorted(flags)], [Path(source) for source in sources]


def costly_headers(source: Path) -> tuple[str, ...]:
    text = "".join(path.read_text() for path in headers_of(source, {source}))
    return tuple(sorted(COSTLY.intersection(re.findall(r"^#include <(.+)>", text, re.MULTILINE))))


def count_failures(command: list[str], sources: list[Path], scratch: Path) -> int:
    users = defaultdict(list)
    for source in sources:
        users[costly_headers(source)].append(source)
    precompiling, checks = [], []
    for number, (names, files) in enumerate(users.items()):
        first = []
        if len(files) >= FEWEST_USERS:
            header = scratch / f"{number}.hpp"
            header.write_text("".join(f"#include <{name}>\n" for name in names))
            precompiling.append([str(header)])
            first = ["-Werror=invalid-pch", "-include", str(header)]
        checks += [[*first, "-fsyntax-only", str(file)] for file in files]

    def fails(words: list[str]) -> bool:
        return subprocess.run([*command, *words], check=False).returncode != 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return sum(pool.map(fails, precompiling)) or sum(pool.map(fails, checks))


if __name__ == "__main__":
    command, sources = read_build(Path(sys.argv[1]))
    if not sources:
        sys.exit(f"{sys.argv[1]} was not configured with GPUPROC_UNITY")
    with tempfile.TemporaryDirectory() as scratch:
        failures = count_failures(command, sources, Path(scratch))
    print(f"{failures} of {len(sources)} files do not compile alone")
    sys.exit(failures > 0)
