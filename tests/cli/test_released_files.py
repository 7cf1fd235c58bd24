"""Files that earlier releases wrote must open, plot, merge and serve as input, for good."""

import json
import shutil
import tarfile

import h5py
import numpy as np
import pytest
from reference import relative_error
from support.jobs import assert_same_output
from support.program import DEVICE, ROOT, Program

FOLDER = ROOT / "tests" / "released"
# For each release, its jobs; and for each job, a dataset that its row pass wrote.
DATASETS = {
    "0.1.0": {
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
}
DATASETS["0.2.0"] = DATASETS["0.1.0"] | {
    "stream": "S",
    "clean-spectrum": "power",
    "walk": "peak_power",
    "clean-search": "peak_power",
    "pulse-doppler": "power",
    "mti": "power",
    "lags": "acf",
    "clean-lags": "acf",
    "nonlocal": "T",
    "dual-pol": "dprvi",
    "classify": "class16",
    "change": "p_value",
    "simulate-echo": "echo",
    "simulate-polsar": "HV",
}
JOBS = [(release, job) for release, jobs in DATASETS.items() for job in jobs]
WITH_PARTS = [(release, job) for release, job in JOBS if not job.startswith("simulate")]
WITH_TABLE = ("search", "walk", "clean-search", "pulse-doppler", "mti")
OUTPUTS = ["whole.h5", "compressed.h5", "parts.h5"]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for release in DATASETS:
        with tarfile.open(FOLDER / f"{release}.tar.xz") as tar:
            tar.extraction_filter = lambda member, _: member
            tar.extractall(folder / release)
    return folder


@pytest.fixture
def released(unpacked, tmp_path, release):
    """Gives the program in a copy of the folder of one job's files."""
    return lambda job: Program(shutil.copytree(unpacked / release / job, tmp_path / job))


def stored(gpuproc, name):
    with h5py.File(gpuproc.folder / "whole.h5") as file:
        return file[name][()]


def assert_draws(gpuproc, output, *options):
    gpuproc.run("plot", output, "picture.png", *options)
    assert (gpuproc.folder / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_every_archive_and_every_job_in_it_is_tested(unpacked):
    assert {path.name for path in FOLDER.glob("*.xz")} == {f"{r}.tar.xz" for r in DATASETS}
    assert {path.parts[-2:] for path in unpacked.glob("*/*")} == set(JOBS)


@pytest.mark.parametrize("release, job", JOBS)
def test_outputs_open_plot_and_are_read_whole(released, release, job):
    gpuproc, name = released(job), DATASETS[release][job]
    expected = np.ravel(stored(gpuproc, name))
    for output in OUTPUTS if (release, job) in WITH_PARTS else OUTPUTS[:2]:
        report = json.loads(gpuproc.run("info", output, "--json").stdout)
        assert f"/{name}" in [dataset["path"] for dataset in report["datasets"]]
        assert not any("problem" in dataset for dataset in report["datasets"])
        assert output != "parts.h5" or report["parts"]["complete"]
        copy = gpuproc.process("scale", output, "--dataset", f"/{name}", "--factor", 1)
        np.testing.assert_array_equal(np.isnan(np.ravel(copy[name])), np.isnan(expected))
        assert relative_error(*map(np.nan_to_num, (np.ravel(copy[name]), expected))) < 1e-6
    assert_draws(gpuproc, output, *["--dataset", name] * job.startswith("simulate"))


@pytest.mark.parametrize("release, job", [pair for pair in WITH_PARTS if pair[1] != "classify"])
def test_shards_merge_into_what_the_release_computed_whole(released, job):
    gpuproc = released(job)
    for source in gpuproc.folder.glob("in*.h5"):
        source.unlink()
    exact = job not in ("spectrum", "search", "matmul")
    for output, options in [("shards.h5", []), ("shards.h5", ["--copy"]), ("parts.h5", ["--copy"])]:
        gpuproc.run("merge", output, "--no-sync", *options)
        assert_same_output(gpuproc.folder / output, gpuproc.folder / "whole.h5", exact)


@pytest.mark.parametrize("release, job", [pair for pair in JOBS if pair[1] in WITH_TABLE])
def test_the_table_of_merged_shards(released, job):
    gpuproc = released(job)
    gpuproc.run("merge", "shards.h5", "--csv", "table.csv")
    table = np.genfromtxt(gpuproc.folder / "table.csv", delimiter=",", names=True, ndmin=1)
    assert len(table) > 0
    for name in ("period", "gate", "range", "velocity", "snr"):
        np.testing.assert_allclose(table[name], stored(gpuproc, f"detections/{name}"), rtol=1e-5)


@pytest.mark.parametrize(
    "release, output",
    [
        *((r, output) for r in DATASETS for output in [*OUTPUTS, "polsarpro"]),
        ("0.2.0", "whole.tif"),
    ],
)
def test_matrices_serve_as_input(released, output):
    gpuproc = released("covariance")
    assert relative_error(gpuproc.process("covariance", output)["C"], stored(gpuproc, "C")) < 1e-6


@pytest.mark.parametrize("release", DATASETS)
def test_planes_serve_the_commands_that_follow(released):
    gpuproc = released("planes")
    span = sum(stored(gpuproc, name) for name in ("C11", "C22", "C33"))
    out = gpuproc.process("decompose", "parts.h5", "--products", "span")
    assert relative_error(out["span"], span) < 1e-6
    assert gpuproc.process("classify", "parts.h5")["class8"].min() >= 1
    gpuproc.run("change", *OUTPUTS, "--out", "change.h5", "--enl", 9, "--device", DEVICE)
    with h5py.File(gpuproc.folder / "change.h5") as file:
        assert file["p_value"][()].min() > 0.99  # The three dates are the same.


@pytest.mark.parametrize("release", ["0.2.0"])
def test_simulations_serve_as_input(released):
    found = released("simulate-echo").process("search", "compressed.h5", "--coherent", 4)
    assert list(found["detections/gate"]) == [10]
    gpuproc = released("simulate-polsar")
    power = abs(stored(gpuproc, "HH")) ** 2
    assert relative_error(gpuproc.process("covariance", "whole.h5")["C"][..., 0, 0], power) < 1e-6


@pytest.mark.parametrize("release", DATASETS)
@pytest.mark.parametrize("job", ["covariance", "decompose"])
def test_polsarpro_directories_open_and_plot(released, job):
    gpuproc = released(job)
    report = json.loads(gpuproc.run("info", "polsarpro", "--json").stdout)
    assert report["polsarpro"]["shape"] == [23, 11]
    assert_draws(gpuproc, "polsarpro")


@pytest.mark.parametrize("release", ["0.2.0"])
@pytest.mark.parametrize("job", ["covariance", "decompose", "classify", "change"])
def test_geotiffs_open_and_plot(released, job):
    gpuproc = released(job)
    report = json.loads(gpuproc.run("info", "whole.tif", "--json").stdout)
    assert {tuple(dataset["shape"]) for dataset in report["datasets"]} == {(23, 11)}
    assert_draws(gpuproc, "whole.tif")
