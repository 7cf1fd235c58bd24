"""What HDF5 itself would read as zeros, or not explain, is refused with its cause."""

import os
import signal
import subprocess

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.formats import read_back, refusal, write_array, write_virtual
from support.program import BINARY
from support.running import start_writing


@pytest.fixture
def path(gpuproc):
    return gpuproc.folder / "x.h5"


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"1, 2, 3\n" * 100, "not an HDF5 file"),
        (b"MATLAB 5.0 MAT-file".ljust(300), "save it with -v7.3"),
        (b"# Created by Octave 9\n", "-hdf5"),
        (b"CDF\x01" + bytes(200), "netCDF"),
        (b"\x89HDF\r\n\x1a\n\0", "truncated"),
    ],
)
def test_files_that_are_not_hdf5(gpuproc, path, content, cause):
    path.write_bytes(content)
    assert cause in refusal(gpuproc, path)


def test_paths_that_are_not_files(gpuproc, path):
    assert "No such file" in refusal(gpuproc, path)
    os.mkfifo(path)
    assert "pipe" in refusal(gpuproc, path)
    assert "directory" in refusal(gpuproc, "/usr")


def test_a_truncated_file(gpuproc, path):
    os.truncate(write_array(path, np.ones(10000)), 50000)
    assert "truncated" in refusal(gpuproc, path)


@pytest.mark.parametrize("storage", [{}, {"chunks": (4096,)}, {"compression": 1}])
def test_a_file_truncated_during_the_run(gpuproc, path, storage):
    write_array(path, np.ones(1 << 20, "f4"), **storage)
    process = start_writing(gpuproc, "scale", path, "out.h5", "--factor", 2, "--chunk-rows", 64)
    os.truncate(path, path.stat().st_size // 2)
    process.send_signal(signal.SIGCONT)
    assert "truncated" in process.communicate()[1]
    assert process.returncode == 3
    assert list(gpuproc.folder.iterdir()) == [path]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_file_that_a_writer_holds(gpuproc, path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file["x"] = [1.0]
        file.flush()
        message = refusal(gpuproc, path)
    assert "locked" in message
    assert "HDF5_USE_FILE_LOCKING" in message


@pytest.mark.parametrize("storage", [{"fletcher32": True}, {"compression": "gzip"}])
def test_a_failed_checksum(gpuproc, rng, path, storage):
    write_array(path, rng.random(1000), chunks=(500,), **storage)
    with h5py.File(path) as file:
        position = file["x"].id.get_chunk_info(1).byte_offset + 1000
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)
    assert "checksum" in refusal(gpuproc, path)


def test_damaged_metadata_never_ends_in_a_signal(gpuproc, path):
    write_array(path, np.arange(200, dtype="c8"), chunks=(50,), compression=1, shuffle=True)
    intact = path.read_bytes()
    header = intact.index(b"shuffle")
    codes = set()
    for position in range(header - 240, header + 100, 4):
        path.write_bytes(intact[:position] + b"\x7f" + intact[position + 1 :])
        words = [BINARY, "info", path]
        codes.add(subprocess.run(words, capture_output=True, timeout=20, check=False).returncode)
    assert codes <= {0, 3}


def test_a_missing_filter_is_named(gpuproc, path):
    storage = dict(chunks=(4,), compression=32026, allow_unknown_filter=True)
    write_array(path, shape=(4,), dtype="f4", **storage)
    with h5py.File(path, "r+") as file:
        file["x"].id.write_direct_chunk((0,), bytes(9))
    assert "'blosc2' (id 32026)" in refusal(gpuproc, path, "--dry-run")


def test_a_virtual_dataset_with_an_unusable_source(gpuproc, path):
    part = gpuproc.folder / "part.h5"
    write_virtual(path, (5,), "f8", [(np.s_[:], "part.h5", "x", (5,))])
    assert "part.h5:x is missing" in refusal(gpuproc, path)
    assert "/x" in gpuproc.run("info", path).stdout
    with h5py.File(part, "w") as file:
        file["other"] = np.ones(5)
        file.flush()
        assert "locked" in refusal(gpuproc, path)
    assert "is missing" in refusal(gpuproc, path)
    write_array(part, np.ones(4))
    assert "does not fit" in refusal(gpuproc, path)
    write_array(part, shape=(5,), dtype="f8")
    assert "never written" in refusal(gpuproc, path)
    write_virtual(part, (5,), "f8", [(np.s_[:], "x.h5", "x", (5,))])
    assert "loop" in refusal(gpuproc, path)


def test_a_short_or_missing_external_file(gpuproc, path):
    write_array(path, shape=(10,), dtype="f8", external=[("x.raw", 0, 80)])
    assert "x.raw is missing" in refusal(gpuproc, path)
    (gpuproc.folder / "x.raw").write_bytes(bytes(79))
    assert "x.raw is too short" in refusal(gpuproc, path)


@pytest.mark.parametrize(
    "dataset, cause",
    [
        (dict(shape=(9,), dtype="f4"), "never written"),
        (dict(shape=(9,), dtype="f4", chunks=(2,)), "never written"),
        (dict(shape=(0, 3), dtype="f4"), "is empty"),
        (dict(data=h5py.Empty("f4")), "is empty"),
        (dict(shape=(1 << 31, 1 << 31), dtype="f4", chunks=(8, 8)), "overflows"),
        (dict(data=np.zeros(3, [("x", "f4"), ("y", "f4")])), "compound {x, y}"),
        (dict(data=np.zeros(3, [("r", "f4"), ("i", "f8")])), "one number type"),
        (dict(data="text"), "string"),
    ],
)
def test_datasets_without_numbers(gpuproc, path, dataset, cause):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("x", **dataset)
    assert cause in refusal(gpuproc, path)


def test_unwritten_chunks_are_the_fill_value_with_a_warning(gpuproc, path):
    write_array(path, shape=(10, 10), dtype="i2", chunks=(4, 4), fillvalue=-7, compression=1)
    with h5py.File(path, "r+") as file:
        file["x"][3:6, :4] = 5
        expected = file["x"][()]
    values, log = read_back(gpuproc, path, "--chunks", 7)
    assert_array_equal(values, expected)
    assert "7 of its 9 chunks" in log


@pytest.mark.parametrize("dtype", ["i2", "f4", "c8"])
def test_unwritten_storage_without_a_fill_value_is_missing(gpuproc, path, dtype):
    write_array(path, shape=(10, 6), dtype=dtype, chunks=(4, 3))
    with h5py.File(path, "r+") as file:
        file["x"][:4] = 5
    part = write_array(path.with_name("part.h5"), np.full((4, 6), 5, dtype))
    joined = write_virtual(path.with_name("v.h5"), (10, 6), dtype, [(np.s_[:4], part, "x", (4, 6))])
    for source in (path, joined):
        values, log = read_back(gpuproc, source)
        assert (values[:4] == 5).all() and np.isnan(values[4:]).all() and "as NaN" in log
        assert (read_back(gpuproc, source, "--allow-sparse")[0][4:] == 0).all()


def sparse_scene(gpuproc, side):
    path = gpuproc.file(tx=np.ones(8), ranges=[0, 1], sr=1)
    with h5py.File(path, "r+") as file:
        for name in ("HH", "HV", "A", "B", "echo"):
            file.create_dataset(name, (side, side), "c8", chunks=(256, 256), compression=1)
            file[name][:4, :4] = 2
    return path


@pytest.mark.parametrize(
    "job", ["scale --factor 2 --dataset HH", "matmul", "covariance", "spectrum --sr 1e6"]
)
def test_a_tiny_file_that_declares_terabytes(gpuproc, job):
    command, *options = job.split()
    words = [BINARY, command, sparse_scene(gpuproc, 1 << 27), "out.h5", "--device", "cpu"]
    process = subprocess.Popen([*words, *options], cwd=gpuproc.folder, stderr=subprocess.PIPE)
    assert b"--allow-sparse" in process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 3
    assert usage.ru_utime + usage.ru_stime < 1


def test_the_sparse_limit_is_on_what_the_job_reads(gpuproc):
    path = sparse_scene(gpuproc, 1 << 20)
    crop = gpuproc.process("covariance", path, "--rows", "0:300", "--columns", "0:5")
    assert crop["C"][3, 3, 0, 1] == 4
    assert gpuproc.process("correlate", path, "--pulses", "0:3")["S"][2, 0, 3] == 2
    assert gpuproc.process("covariance", path, "--allow-sparse", "--dry-run").report["chunk_count"]
