"""These test the installed package, against the program that was installed with it."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

os.environ.setdefault("GPUPROC", str(Path(sys.executable).with_name("gpuproc")))


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch):
    from support.program import Program

    monkeypatch.chdir(tmp_path)
    return Program(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(19580203)


@pytest.fixture
def samples():
    if not os.environ.get("GPUPROC_SAMPLES"):
        pytest.skip("GPUPROC_SAMPLES is not set")
    return Path(os.environ["GPUPROC_SAMPLES"]).resolve()
