"""The manual's examples run as they are written."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import h5py
from reference import relative_error
from support.program import BINARY, ROOT


def run_examples(page, folder):
    lines = re.findall(r"^gpuproc .*", page.read_text(), re.MULTILINE)
    path = f"{Path(BINARY).parent}:{os.environ['PATH']}"
    script = "\n".join(["set -e", *lines])
    subprocess.run(["sh", "-c", script], cwd=folder, env=os.environ | {"PATH": path}, check=True)


def test_the_examples_of_the_commands_make_their_files(gpuproc):
    shutil.copytree(ROOT / "data", gpuproc.folder / "data")
    run_examples(ROOT / "docs" / "commands.md", gpuproc.folder)
    for name in ("s.h5", "map.h5", "c3.h5", "maps.h5", "night/scene.h5"):
        assert h5py.is_hdf5(gpuproc.folder / name)
    assert (gpuproc.folder / "map.png").read_bytes().startswith(b"\x89PNG")
    with h5py.File(gpuproc.folder / "targets.h5") as file:
        assert list(file["detections/gate"]) == [200] * 8
        assert abs(file["detections/velocity"][()] - 4000).max() < 170


def test_the_example_inputs_are_what_their_page_says(gpuproc):
    (gpuproc.folder / "data").mkdir()
    run_examples(ROOT / "data" / "README.md", gpuproc.folder)
    for name, dataset in [("data/echo.h5", "echo"), ("data/scene.h5", "HV")]:
        with h5py.File(gpuproc.folder / name) as made, h5py.File(ROOT / name) as kept:
            assert relative_error(made[dataset][()], kept[dataset][()]) < 1e-6


def test_every_command_has_an_example_in_its_help(gpuproc):
    overview = gpuproc.run("--help").stdout.split("Commands:")[1].split("Options:")[0]
    names = re.findall(r"^  (\w+(?: \w+)?)  ", overview, re.MULTILINE)
    assert {"correlate", "simulate polsar", "merge"} <= set(names)
    for name in names:
        example = gpuproc.run(*name.split(), "--help").stdout.split("Example:")[1]
        assert f"gpuproc {name}" in " ".join(example.split())
