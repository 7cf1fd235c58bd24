"""Files that earlier releases wrote must open, plot, merge and serve as input, for good."""

import json
import tarfile

import h5py
import numpy as np
import pytest
from reference import relative_error
from support.jobs import assert_same_output
from support.program import ROOT, Program

ARCHIVES = sorted((ROOT / "tests" / "released").glob("*.tar.xz"))
# job: a dataset that its row pass wrote
DATASETS = {
    "correlate": "S",
    "covariance": "C",
    "planes": "C12",
    "decompose": "alpha",
    "spectrum": "power",
    "search": "peak_power",
    "matmul": "C",
    "scale": "x%y",
    "scalar": "x",
}
OUTPUTS = ["whole.h5", "compressed.h5", "parts.h5"]


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def released(request, tmp_path):
    """Gives the program in the folder of one job's files."""
    with tarfile.open(request.param) as tar:
        tar.extraction_filter = lambda member, _: member
        tar.extractall(tmp_path)
    return lambda job: Program(tmp_path / job)


def stored(gpuproc, name):
    with h5py.File(gpuproc.folder / "whole.h5") as file:
        return file[name][()]


def test_there_are_archives():
    assert "0.1.0.tar.xz" in [path.name for path in ARCHIVES]


@pytest.mark.parametrize("job", DATASETS)
def test_outputs_open_plot_and_are_read_whole(released, job):
    gpuproc, name = released(job), DATASETS[job]
    for output in OUTPUTS:
        report = json.loads(gpuproc.run("info", output, "--json").stdout)
        assert f"/{name}" in [dataset["path"] for dataset in report["datasets"]]
        assert not any("problem" in dataset for dataset in report["datasets"])
        copy = gpuproc.process("scale", output, "--dataset", f"/{name}", "--factor", 1)
        assert relative_error(np.ravel(copy[name]), np.ravel(stored(gpuproc, name))) < 1e-6
    assert report["parts"]["complete"]
    gpuproc.run("plot", "parts.h5", "picture.png")
    assert (gpuproc.folder / "picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("job", DATASETS)
def test_shards_merge_into_what_the_release_computed_whole(released, job):
    gpuproc = released(job)
    whole = gpuproc.folder / "whole.h5"
    (gpuproc.folder / "in.h5").unlink()
    for output, options in [("shards.h5", []), ("shards.h5", ["--copy"]), ("parts.h5", ["--copy"])]:
        gpuproc.run("merge", output, "--no-sync", *options)
        assert_same_output(
            gpuproc.folder / output, whole, job not in ("spectrum", "search", "matmul")
        )


def test_the_table_of_merged_shards(released):
    gpuproc = released("search")
    gpuproc.run("merge", "shards.h5", "--csv", "table.csv")
    table = np.genfromtxt(gpuproc.folder / "table.csv", delimiter=",", names=True)
    assert len(table) > 0
    for name in ("period", "gate", "range", "velocity", "snr"):
        np.testing.assert_allclose(table[name], stored(gpuproc, f"detections/{name}"), rtol=1e-5)


@pytest.mark.parametrize("output", [*OUTPUTS, "polsarpro"])
def test_matrices_serve_as_input(released, output):
    gpuproc = released("covariance")
    assert relative_error(gpuproc.process("covariance", output)["C"], stored(gpuproc, "C")) < 1e-6


@pytest.mark.parametrize("job", ["covariance", "decompose"])
def test_polsarpro_directories_open_and_plot(released, job):
    gpuproc = released(job)
    assert json.loads(gpuproc.run("info", "polsarpro", "--json").stdout)["polsarpro"]["shape"] == [
        23,
        11,
    ]
    gpuproc.run("plot", "polsarpro", "picture.png")
