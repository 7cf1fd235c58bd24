import json

import h5py
import numpy as np
import pytest
from support.program import DEVICE


def test_every_processing_command_is_checked(gpuproc):
    report = json.loads(gpuproc.run("selftest", "--device", DEVICE, "--json").stdout)
    assert (report["status"], report["failed"]) == ("ok", 0)
    assert report["passed"] == len(report["checks"])
    assert all(check["error"] <= check["tolerance"] for check in report["checks"])
    checked = {check["name"].split()[0] for check in report["checks"]}
    assert checked >= {"correlate", "matmul", "scale"}


def test_a_line_for_each_check_and_a_total(gpuproc):
    lines = gpuproc.run("selftest", "--device", DEVICE, "--only", "index map").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok", "ok", "ok", "all"]
    quiet = gpuproc.run("selftest", "--device", DEVICE, "--only", "index map", "-q")
    assert quiet.stdout.splitlines() == lines[-1:]


@pytest.mark.parametrize(
    "rows, columns, block",
    [(8, 8, "4x4"), (7, 13, "4x4"), (70000, 3, "1x4"), (3, 2050, "1x1024"), (5, 9, None)],
)
def test_index_map(gpuproc, rows, columns, block):
    options = ["--index-map", f"{rows}x{columns}", *(["--block", block] if block else [])]
    gpuproc.run("selftest", "--device", DEVICE, *options, "--out", "map.h5")
    y, x = np.indices((rows, columns))
    with h5py.File(gpuproc.folder / "map.h5") as file:
        np.testing.assert_array_equal(file["X"], x)
        np.testing.assert_array_equal(file["Y"], y)
        np.testing.assert_array_equal(file["M"], y * columns + x)


def test_an_index_map_replaces_a_file_only_when_told_to(gpuproc):
    words = ["selftest", "--device", DEVICE, "--index-map", "2x2", "--out", "map.h5"]
    gpuproc.run(*words)
    gpuproc.run(*words, code=4)
    gpuproc.run(*words, "--overwrite")


@pytest.mark.parametrize(
    "options, word",
    [
        (["--index-map", "8x8", "--block", "33x32", "--out", "map.h5"], "1024"),
        (["--index-map", "8x8"], "--out"),
        (["--block", "4x4"], "--index-map"),
        (["--only", "no such check"], "--only"),
    ],
)
def test_refusals(gpuproc, options, word):
    assert word in gpuproc.run("selftest", "--device", DEVICE, *options, code=2).stderr
    assert not list(gpuproc.folder.iterdir())
