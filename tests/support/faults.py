"""Environments in which the program meets the troubles of a real machine; see faults.c."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.program import BINARY

_FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def _library(*flags):
    compiler = shutil.which("cc")
    if not compiler:
        pytest.skip("there is no C compiler")
    library = Path(_FOLDER.name) / f"faults{hash(flags)}.so"
    source = Path(__file__).with_suffix(".c")
    subprocess.run(
        [compiler, "-shared", "-fPIC", *flags, source, "-o", library, "-ldl"], check=True
    )
    return library


def faults(without=None, **switches):
    """An environment for the program. The switches are:

    without=NAME     the library of that name cannot be loaded
    kill_at=N        SIGKILL to its process group, just before the Nth change to the file system
    abort, die, hang=NAME   SIGABRT, SIGKILL or an endless loop on opening a file of that name
    root=FOLDER      files in it stand in for those of the same path under /, such as /proc's
    no_locks, no_size=1     flock fails with ENOLCK; the file system reports a size of 0
    threads=N        only N threads can be started
    peak=1           the line VmHWM goes to stderr at the end
    """
    return (
        os.environ
        | {f"FAULT_{name.upper()}": str(value) for name, value in switches.items()}
        | {
            "LD_PRELOAD": str(_library(*[f'-DWITHOUT="{without}"'] * bool(without))),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
    )


def mock_files(root, files):
    """Writes {absolute path: text} under `root`, and returns that for faults(root=...)."""
    for path, text in files.items():
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return root


def skip_if_sanitized():
    if b"__asan_init" in Path(BINARY).read_bytes():
        pytest.skip("AddressSanitizer takes memory and address space of its own")
