"""The manual's scripts under a real Slurm. tests/slurm/cluster.sh provides one."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support.jobs import assert_same_output, scene
from support.program import BINARY, ROOT, Program, write_file

pytestmark = pytest.mark.skipif("GPUPROC_CLUSTER" not in os.environ, reason="needs cluster.sh")
MANUAL = (ROOT / "docs" / "clusters.md").read_text()
ONE_SCENE, MANY_FILES = re.findall(r"```sh\n(#!/bin/sh\n.*?)```", MANUAL, re.DOTALL)


@pytest.fixture
def gpuproc(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(BINARY).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return Program(tmp_path)


def submit(script):
    """Waits for the job, and returns what it printed."""
    finished = subprocess.run(
        ["sbatch", "--wait"], input=script, text=True, timeout=120, check=False
    )
    printed = "".join(log.read_text() for log in Path().glob("slurm-*.out"))
    assert finished.returncode == 0, printed
    return printed


def write_recordings(gpuproc, count):
    words = ["--code-length", 16, "--samples", 60, "--ranges", "0:30", "--sr", 1]
    for i in range(count):
        gpuproc.run("simulate", "echo", f"r{i}.h5", *words, "--seed", i)
    Path("files.txt").write_text("".join(f"r{i}.h5\n" for i in range(count)))
    return {f"r{i}.h5" for i in range(count)}


def test_one_scene_on_two_nodes(gpuproc, rng):
    write_file("scene.h5", **scene(rng, 37, 14))
    printed = submit(ONE_SCENE)
    assert set(re.findall(r"shard (\d+/\d+), by srun", printed)) == {f"{k}/8" for k in range(8)}
    assert_same_output("h.h5", gpuproc.process("decompose", "scene.h5", "--boxcar", 5).path)
    assert Path("h.png").exists()


def test_many_files_in_an_array(gpuproc):
    names = write_recordings(gpuproc, 27)
    printed = submit(MANY_FILES)
    assert set(re.findall(r"shard (\d+/\d+)", printed)) == {f"{k}/20" for k in range(20)}
    assert {path.name for path in Path("maps").iterdir()} == names


def test_a_job_that_an_array_task_submits_does_all_its_files(gpuproc):
    names = write_recordings(gpuproc, 7)
    Path("inner.sh").write_text(re.sub("#SBATCH.*\n", "", MANY_FILES))
    outer = (
        '#!/bin/sh\n#SBATCH --array=1-3\n[ "$SLURM_ARRAY_TASK_ID" != 2 ] || sbatch -W inner.sh\n'
    )
    assert "shard 0/1" in submit(outer)
    assert {path.name for path in Path("maps").iterdir()} == names
