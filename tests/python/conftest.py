"""These test the installed package, against the program that was installed with it."""

import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("GPUPROC", str(Path(sys.executable).with_name("gpuproc")))


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch):
    from support.program import Program

    monkeypatch.chdir(tmp_path)
    return Program(tmp_path)
