"""--shard and merge, by hand and under the launchers that clusters have."""

import json
import os
import shutil
import subprocess

import h5py
import pytest
from support.jobs import EXACT, JOBS, assert_same_output, pulses, scene
from support.program import BINARY, DEVICE

COMMON = ["--device", DEVICE, "--no-sync"]
PLAIN_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("SLURM_", "OMPI_", "PMI_", "MPI_"))
}


def shards(gpuproc, command, source, count, *options, only=None):
    """Returns the part files."""
    words = [command, source, "o.h5", *COMMON, "--json", *options]
    runs = [gpuproc.run(*words, "--shard", f"{k}/{count}") for k in only or range(count)]
    return [gpuproc.folder / json.loads(run.stdout)["part_file"] for run in runs]


def refused_merge(gpuproc, *options, code=3):
    before = set(gpuproc.folder.iterdir())
    message = json.loads(gpuproc.run("merge", "o.h5", "--json", *options, code=code).stdout)[
        "message"
    ]
    assert set(gpuproc.folder.iterdir()) == before
    return message


@pytest.mark.parametrize("job", JOBS)
def test_merged_shards_equal_the_single_run(gpuproc, rng, job):
    command, make, options = JOBS[job]
    source, out = gpuproc.file(**make(rng)), gpuproc.folder / "o.h5"
    single = gpuproc.process(command, source, *options)
    parts = shards(gpuproc, command, source, 4, *options, only=[0, 3])
    parts += shards(gpuproc, command, source, 4, *options, "--compress", only=[2, 1])
    assert not out.exists()
    source.unlink()
    gpuproc.run("merge", out, "--no-sync")
    assert_same_output(out, single.path, job in EXACT)
    gpuproc.run("merge", out, "--no-sync", "--copy", "--max-memory", "20K")
    assert not any(part.exists() for part in parts)
    assert_same_output(out, single.path, job in EXACT)


def test_a_compressed_copy_that_keeps_the_parts(gpuproc, rng):
    source = gpuproc.file(**pulses(rng))
    parts = shards(gpuproc, "correlate", source, 3)
    gpuproc.run("merge", "o.h5", "--copy", "--compress", "--keep-parts", "--max-memory", "4M")
    assert all(part.exists() for part in parts)
    with h5py.File(gpuproc.folder / "o.h5") as file:
        assert file["S"].compression == "gzip"
    assert_same_output(gpuproc.folder / "o.h5", gpuproc.process("correlate", source).path)


def test_merge_names_missing_damaged_and_foreign_parts(gpuproc, rng):
    source, other = gpuproc.file(**scene(rng)), gpuproc.file(**scene(rng))
    assert "no parts" in refused_merge(gpuproc)
    first, last = shards(gpuproc, "covariance", source, 3, only=[0, 2])
    middle = first.with_name(first.name.replace("0-of-3", "1-of-3"))
    assert f"{middle.name} is missing" in refused_merge(gpuproc)
    (foreign,) = shards(gpuproc, "covariance", other, 3, only=[1])
    message = refused_merge(gpuproc)
    assert middle.name in message and foreign.name in message and "foreign" in message
    foreign.rename(middle)
    assert f"{middle.name} is foreign" in refused_merge(gpuproc, "--copy")
    shutil.copy(last, middle)
    assert "another part" in refused_merge(gpuproc)
    middle.write_bytes(last.read_bytes()[:-500])
    assert middle.name in refused_merge(gpuproc)
    shards(gpuproc, "covariance", source, 3, "--skip-existing")
    gpuproc.run("merge", "o.h5")
    assert_same_output(gpuproc.folder / "o.h5", gpuproc.process("covariance", source).path)


def test_a_second_job_replaces_the_first_at_its_merge(gpuproc, rng):
    first, second = gpuproc.file(**scene(rng)), gpuproc.file(**scene(rng))
    out = gpuproc.folder / "o.h5"
    old = shards(gpuproc, "covariance", first, 2)
    gpuproc.run("covariance", first, out, *COMMON, "--shard", "0/2", code=4)
    gpuproc.run("merge", out)
    gpuproc.run("covariance", second, out, *COMMON, "--shard", "0/2", code=4)
    shards(gpuproc, "covariance", second, 3, "--overwrite")
    assert "exists" in refused_merge(gpuproc, code=4)
    assert "exists" in refused_merge(gpuproc, "--copy", code=4)
    assert "skipped" in gpuproc.run("merge", out, "--skip-existing").stderr
    assert_same_output(out, gpuproc.process("covariance", first).path)
    gpuproc.run("merge", out, "--overwrite")
    assert not any(part.exists() for part in old)
    assert_same_output(out, gpuproc.process("covariance", second).path)


def test_merge_writes_the_table_and_the_picture(gpuproc, rng):
    source = gpuproc.file(**pulses(rng))
    gpuproc.process("search", source, "--csv", "single.csv")
    shards(gpuproc, "search", source, 2)
    gpuproc.run("merge", "o.h5", "--csv", "o.csv", "--png", "o.png")
    single, merged = (
        (gpuproc.folder / n).read_text().splitlines() for n in ("single.csv", "o.csv")
    )
    assert len(merged) > 1
    assert [line.split(",")[:2] for line in merged] == [line.split(",")[:2] for line in single]
    assert (gpuproc.folder / "o.png").read_bytes().startswith(b"\x89PNG")


def test_tables_and_pictures_are_guarded_like_the_output(gpuproc, rng):
    source = gpuproc.file(**pulses(rng))
    mine = gpuproc.folder / "mine"
    mine.write_text("mine")
    for flag in ("--csv", "--png"):
        assert "exists" in gpuproc.refuses(4, "search", source, flag, mine)
        assert "is an input" in gpuproc.refuses(4, "search", source, flag, source, "--overwrite")
        assert "two outputs" in gpuproc.refuses(2, "search", source, flag, "./refused.h5")
        assert "merge" in gpuproc.refuses(2, "search", source, flag, "new", "--shard", "0/2")
    assert mine.read_text() == "mine"
    shards(gpuproc, "correlate", source, 1)
    assert "no table" in refused_merge(gpuproc, "--csv", "o.csv", code=2)


ARRAY = "SLURM_ARRAY_TASK_ID={} SLURM_ARRAY_TASK_MIN={} SLURM_ARRAY_TASK_MAX={} "
ARRAY += "SLURM_ARRAY_TASK_STEP={} SLURM_ARRAY_TASK_COUNT={} "
SCRIPT = "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0 "


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("SLURM_PROCID=2 SLURM_NTASKS=5", (2, 5)),
        ("SLURM_PROCID=2 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=3", (2, 3)),
        (ARRAY.format(0, 0, 3, 1, 4), (0, 4)),
        (ARRAY.format(4, 1, 4, 1, 4) + SCRIPT, (3, 4)),
        (ARRAY.format(5, 1, 7, 2, 4), (2, 4)),
        (ARRAY.format(2, 1, 3, 1, 3) + "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", (3, 6)),
        (SCRIPT + "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4", (3, 4)),
        (SCRIPT + "PMI_RANK=1 PMI_SIZE=2", (1, 2)),
        (ARRAY.format(3, 1, 7, 1, 3), None),
        ("SLURM_ARRAY_TASK_ID=3", None),
        ("PMI_RANK=2 PMI_SIZE=2", None),
        ("PMI_RANK=x PMI_SIZE=2", None),
        ("", None),
    ],
)
def test_auto_reads_the_launcher(gpuproc, rng, variables, expected):
    env = PLAIN_ENVIRONMENT | dict(pair.split("=") for pair in variables.split())
    words = ["covariance", gpuproc.file(**scene(rng)), "o.h5", "--device", "cpu", "--dry-run"]
    finished = gpuproc.run(*words, "--json", "--shard", "auto", env=env, code=0 if expected else 2)
    report = json.loads(finished.stdout)
    assert (report["part"], report["part_count"]) == expected if expected else report["message"]


@pytest.mark.parametrize(
    ("job", "answer", "expected"),
    [
        (70, "", (1, 3)),
        (72, "JobId=72 ArrayJobId=70 ArrayTaskId=2 JobName=a", (1, 3)),
        (75, "JobId=75 JobName=ArrayJobId=70", (0, 1)),
        (75, "", None),
    ],
)
def test_a_job_that_an_array_task_submitted_is_no_task(gpuproc, rng, job, answer, expected):
    (scontrol := gpuproc.folder / "scontrol").write_text(f"#!/bin/sh\necho '{answer}'\n")
    scontrol.chmod(0o755)
    variables = ARRAY.format(2, 1, 3, 1, 3) + f"SLURM_ARRAY_JOB_ID=70 SLURM_JOB_ID={job}"
    env = dict(pair.split("=") for pair in variables.split())
    env = PLAIN_ENVIRONMENT | env | {"PATH": str(gpuproc.folder), "SLURM_PROCID": "0"}
    words = ["covariance", gpuproc.file(**scene(rng)), "o.h5", "--device", "cpu", "--dry-run"]
    finished = gpuproc.run(*words, "--json", "--shard", "auto", env=env, code=0 if expected else 2)
    report = json.loads(finished.stdout)
    if expected:
        assert (report["part"], report["part_count"]) == expected
    else:
        assert "pass K/N" in report["message"]


@pytest.mark.parametrize("shard", ["2/2", "-1/2", "0/0", "1", "a/b", "0/4097"])
def test_bad_shards(gpuproc, rng, shard):
    assert "--shard" in gpuproc.refuses(
        2, "covariance", gpuproc.file(**scene(rng)), f"--shard={shard}"
    )


# One machine only: the loopback interface, and no remote shell.
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --host localhost:4 -np 4"
MPI_SETTINGS = {"OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_plm": "isolated"}


@pytest.mark.parametrize(
    ("launcher", "tail"), [(MPIRUN, "auto"), ("parallel --will-cite -j 2", "{}/4 ::: 0 1 2 3")]
)
def test_real_launchers(gpuproc, rng, launcher, tail):
    launcher = launcher.split()
    if not shutil.which(launcher[0]):
        pytest.skip(f"{launcher[0]} is not installed")
    version = subprocess.run(
        [launcher[0], "--version"], capture_output=True, text=True, check=False
    ).stdout
    if "Open MPI" not in version and "OpenRTE" not in version and "GNU" not in version:
        pytest.skip(f"this {launcher[0]} is neither Open MPI's nor GNU's")
    source = gpuproc.file(**scene(rng)).name
    words = [*launcher, BINARY, "covariance", source, "o.h5", *COMMON, "--shard", *tail.split()]
    env = PLAIN_ENVIRONMENT | MPI_SETTINGS | {"PARALLEL_HOME": str(gpuproc.folder)}
    subprocess.run(words, cwd=gpuproc.folder, env=env, check=True, timeout=120)
    assert json.loads(gpuproc.run("merge", "o.h5", "--json").stdout)["part_count"] == 4
    assert_same_output(gpuproc.folder / "o.h5", gpuproc.process("covariance", source).path)


def test_merging_again_keeps_the_parts(gpuproc, rng):
    parts = shards(gpuproc, "correlate", gpuproc.file(**pulses(rng)), 3)
    for options in ([], ["--overwrite"], ["--copy", "--keep-parts"]):
        gpuproc.run("merge", "o.h5", *options)
        assert all(part.exists() for part in parts)
