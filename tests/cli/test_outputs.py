"""OUT is absent, the old one or complete, whatever happens; and other programs can read it."""

import os
import resource
import shutil
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.formats import whole_noise
from support.program import BINARY
from support.running import start_writing

VALUES = np.random.default_rng(1).random(1 << 19, np.float32)


@pytest.fixture
def job(gpuproc):
    return ["scale", gpuproc.file(x=VALUES), "out.h5", "--factor", 2, "--no-sync"]


def names_in(gpuproc):
    return sorted(path.name for path in gpuproc.folder.iterdir())


def assert_complete(path):
    with h5py.File(path) as file:
        assert_array_equal(file["x"], 2 * VALUES)


@pytest.mark.parametrize("level", [0, 1, 9])
@pytest.mark.parametrize("shape", [(), (1,), (70001,), (3, 40000), (5, 7, 3000), (40000, 3)])
def test_compressed_output(gpuproc, rng, shape, level):
    values = np.asarray(np.resize(whole_noise(rng, 1000), shape))
    options = (f"--compress={level}", "--chunks", 1 + level, "--threads", 3)
    out = gpuproc.process("scale", gpuproc.file(x=values), "--factor", 2, *options)
    with h5py.File(out.path) as file:
        assert_array_equal(file["x"][()], 2 * values)
        assert not shape or (file["x"].compression_opts, file["x"].shuffle) == (level, True)


def test_compressed_output_from_column_panels(gpuproc, rng):
    a, b = (rng.integers(-9, 9, shape).astype("f8") for shape in ((60, 40), (40, 33000)))
    out = gpuproc.process("matmul", gpuproc.file(A=a, B=b), "--compress=1", "--max-memory", "1M")
    assert_array_equal(out["C"], a @ b)


@pytest.mark.parametrize("options", [[], ["--compress"]])
def test_xarray_opens_the_output_of_a_file_whose_name_is_not_utf8(gpuproc, rng, options):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("h5netcdf")
    source = gpuproc.file(echo=whole_noise(rng, 2, 9), tx=np.ones(4), ranges=[0, 2], sr=1)
    name = os.fsdecode(b"\xe9t\xc3\xa9.h5")
    source.rename(gpuproc.folder / name)
    out = gpuproc.process("correlate", name, *options)
    with xarray.open_dataset(out.path, engine="h5netcdf") as dataset:
        assert dataset["S"].dims == ("pulse", "ranges", "sample")
        assert_array_equal(dataset["S"], out["S"])
        assert dataset.attrs["input"] == "\ufffdté.h5"


@pytest.mark.parametrize("options", [[], ["--compress"]])
@pytest.mark.parametrize("limit", [0, 7000, 100_000, VALUES.nbytes + 4200])
def test_a_file_size_limit(gpuproc, job, options, limit):
    if options and limit > VALUES.nbytes:
        options = ["--compress=0"]
    (gpuproc.folder / "out.h5").write_text("old")

    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    finished = gpuproc.run(*job, "--overwrite", *options, code=4, preexec_fn=set_limit)
    assert "out.h5" in finished.stderr
    assert "HDF5" not in finished.stderr
    assert names_in(gpuproc) == ["in0.h5", "out.h5"]
    assert (gpuproc.folder / "out.h5").read_text() == "old"


def on_small_disk(gpuproc, options, *words):
    """Runs the program with a private tmpfs at disk/; what is left there is listed on stdout."""
    (gpuproc.folder / "disk").mkdir(exist_ok=True)
    mount = f"mount -t tmpfs -o {options} none disk"

    def run(script, *arguments):
        command = ["unshare", "-rm", "sh", "-c", script, "sh", *map(str, arguments)]
        return subprocess.run(
            command, cwd=gpuproc.folder, capture_output=True, text=True, check=False
        )

    if not shutil.which("unshare") or run(mount).returncode != 0:
        pytest.skip("cannot mount a file system here")
    return run(mount + '; "$@"; code=$?; ls -A disk; exit $code', BINARY, *words)


@pytest.mark.parametrize("options", [[], ["--compress"]])
@pytest.mark.parametrize("disk", ["size=4k", "size=16k", "size=1m", "ro"])
def test_a_full_or_read_only_disk(gpuproc, job, disk, options):
    job[2] = "disk/out.h5"
    finished = on_small_disk(gpuproc, disk, *job, "--device", "cpu", *options)
    assert (finished.returncode, finished.stdout) == (4, ""), finished.stderr
    assert ("Read-only" if disk == "ro" else "space") in finished.stderr


def test_a_batch_goes_on_after_a_full_disk(gpuproc):
    files = [gpuproc.file(x=values) for values in (VALUES, VALUES, VALUES[:9])]
    command = ["scale", "--factor", 2, "--compress", "--device", "cpu"]
    finished = on_small_disk(
        gpuproc, "size=1m", "batch", "--jobs", 1, "--out-dir", "disk", *files, "--", *command
    )
    assert (finished.returncode, finished.stdout) == (6, "in2.h5\n"), finished.stderr


@pytest.mark.parametrize(
    "out, cause",
    [
        ("missing/out.h5", "No such file"),
        ("folder", "directory"),
        ("/dev/null", "device"),
        ("./in0.h5", "is an input"),
        ("hard.h5", "is an input"),
        ("soft.h5", "is an input"),
        ("x" * 300, "too long"),
    ],
)
def test_outputs_that_are_refused(gpuproc, job, out, cause):
    (gpuproc.folder / "folder").mkdir()
    os.link(job[1], gpuproc.folder / "hard.h5")
    os.symlink(job[1], gpuproc.folder / "soft.h5")
    job[2] = out
    assert cause in gpuproc.run(*job, "--overwrite", code=4).stderr
    assert names_in(gpuproc) == ["folder", "hard.h5", "in0.h5", "soft.h5"]


def test_a_program_that_has_the_old_output_open_keeps_it(gpuproc, job):
    out = gpuproc.file(x=[5.0]).rename(gpuproc.folder / "out.h5")
    with h5py.File(out) as old:
        gpuproc.run(*job, "--overwrite")
        assert old["x"][0] == 5
    assert_complete(out)


def test_two_runs_for_one_output(gpuproc, job):
    first = start_writing(gpuproc, *job, "--chunk-rows", 64)
    assert "another gpuproc" in gpuproc.run(*job, "--overwrite", code=4).stderr
    first.send_signal(signal.SIGCONT)
    assert first.wait() == 0
    assert_complete(gpuproc.folder / "out.h5")
    assert names_in(gpuproc) == ["in0.h5", "out.h5"]


def test_an_output_that_appears_during_the_run_is_kept(gpuproc, job):
    process = start_writing(gpuproc, *job, "--chunk-rows", 64)
    (gpuproc.folder / "out.h5").write_text("theirs")
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 4
    assert (gpuproc.folder / "out.h5").read_text() == "theirs"


def test_closed_or_broken_standard_streams(gpuproc, job):
    words = [BINARY, *map(str, job), "--json", "--overwrite"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *words], cwd=gpuproc.folder, check=True)
    assert_complete(gpuproc.folder / "out.h5")
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run(words, cwd=gpuproc.folder, stdout=writer, stderr=writer, check=True)
    os.close(writer)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("options", [[], ["--compress"]])
def test_a_signal_leaves_nothing(gpuproc, job, number, options):
    process = start_writing(gpuproc, *job, "--chunk-rows", 8, *options)
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 128 + number
    assert names_in(gpuproc) == ["in0.h5"]


def test_sigkill_at_any_moment(gpuproc, job, rng):
    out = gpuproc.folder / "out.h5"
    for delay in [0, *rng.random(7) * 0.05]:
        out.write_text("old")
        process = start_writing(gpuproc, *job, "--overwrite", "--chunk-rows", 256)
        process.send_signal(signal.SIGCONT)
        time.sleep(delay)
        process.kill()
        process.communicate()
        if out.read_bytes() != b"old":
            assert_complete(out)
        assert len(list(gpuproc.folder.glob(".*.tmp"))) <= 1
    gpuproc.run(*job, "--overwrite")
    assert names_in(gpuproc) == ["in0.h5", "out.h5"]
