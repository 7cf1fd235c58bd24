"""Checks that each file of a grouped build also compiles alone, as a group hides missing includes.

Usage: alone.py BUILD_DIR CLANG

Most of that would go into parsing the same headers and instantiating their templates. So Clang
precompiles them, each on top of an earlier one, and a file gets only those that it includes anyway.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from unity import ROOT, headers_of

LEAST_SAVING = 35  # A header is precompiled if that spares its users more headers than this.

Command = list[str]


def later_files(group: str) -> list[Path]:
    """Nothing comes before a group's first file, so the build has checked that."""
    names = re.findall(r'^#include "(.+)"', Path(group).read_text(), re.MULTILINE)
    return [ROOT / name for name in names[1:]]


def read_build(folder: Path) -> tuple[list[str], list[Path], list[Command]]:
    """Flags that serve all grouped C++ files, those files, and a check of each CUDA file."""
    flags, sources, cuda_checks = set(), [], []
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(re.sub(" -isystem[ =]", " -isystem", entry["command"]))
        own = [
            word for word in words if word.startswith(("-D", "-I", "-isystem", "-std", "--expt"))
        ]
        if "/Unity/" in entry["file"]:
            flags.update(own)
            sources += later_files(entry["file"])
        elif "/groups/" in entry["file"]:
            own = [word.replace("-isystem", "-I") for word in own]
            check = [
                compiler,
                *own,
                "-arch=sm_75",
                "-ptx",
                "-fdevice-syntax-only",
                "-o",
                os.devnull,
            ]
            cuda_checks += [[*check, str(file)] for file in later_files(entry["file"])]
    return sorted(flags), sources, cuda_checks


def commands_for(
    clang: Command, unread: dict[Path, set[Path]], stem: Path, precompiled: Command
) -> Iterator[tuple[bool, Command]]:
    """Each command, and whether it precompiles. `unread` has the headers that each file lacks."""
    while unread:
        savings: Counter[Path] = Counter()
        for headers in unread.values():
            savings.update({header: 1 + len(headers_of(header) & headers) for header in headers})
        best = max(sorted(savings), key=savings.__getitem__, default=None)
        if best is None or savings[best] <= LEAST_SAVING:
            break
        read = headers_of(best) | {best}
        users = {file: headers - read for file, headers in unread.items() if best in headers}
        unread = {file: headers for file, headers in unread.items() if file not in users}
        output = stem.with_name(f"{stem.name}-{len(unread)}")
        header = output.with_suffix(".hpp")
        header.write_text(f'#include "{best}"\n')
        yield (
            True,
            [*clang, *precompiled, "-fpch-instantiate-templates", str(header), f"-o{output}"],
        )
        yield from commands_for(clang, users, output, ["-include-pch", str(output)])
    for file in unread:
        yield False, [*clang, *precompiled, "-fsyntax-only", str(file)]


def fails(command: Command) -> bool:
    return subprocess.run(command, check=False).returncode != 0


def main(folder: Path, clang: str) -> None:
    flags, sources, checks = read_build(folder)
    if not sources:
        sys.exit(f"{folder} was not configured with GPUPROC_UNITY")
    unread = {source: set(headers_of(source)) for source in sources}
    with tempfile.TemporaryDirectory() as scratch:
        for precompiles, command in commands_for(
            [clang, "-w", *flags], unread, Path(scratch, "h"), []
        ):
            if not precompiles:
                checks.append(command)
            elif fails(command):
                sys.exit("a header does not compile alone")
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            failures = sum(pool.map(fails, checks))
    print(f"{failures} of {len(checks)} files do not compile alone")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
