"""NISAR products and PolSARpro directories, and other programs opening our outputs."""

import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from reference import polsar, relative_error
from support.scenes import EPOCH, add_swath, channels, read_directory, write_directory

S2 = {"HH": "s11", "HV": "s12", "VH": "s21", "VV": "s22"}


@pytest.fixture
def rslc(gpuproc):
    return gpuproc.folder / "rslc.h5"


def test_axes_are_cropped_and_averaged(gpuproc, rng, rslc):
    data = channels(rng, 30, 41)
    add_swath(rslc, data, chunks=(8, 16), shuffle=True, compression="gzip")
    options = ["--rows", "2:29", "--columns", "1:40", "--looks", "4x3", "--chunk-rows", 1]
    out = gpuproc.process("covariance", rslc, *options)
    assert relative_error(out["C"], polsar.looks(polsar.matrices(data)[2:29, 1:40], 4, 3)) < 2e-7
    for result in out, gpuproc.process("decompose", out.path):
        np.testing.assert_allclose(result["row"], 40000 + (3.5 + 4 * np.arange(6)) / 1520, 1e-15)
        np.testing.assert_allclose(result["column"], 8e5 + 6.25 * (2 + 3 * np.arange(13)), 1e-15)
        with h5py.File(result.path) as file:
            assert (file["row"].attrs["units"], file["column"].attrs["units"]) == (EPOCH, "meters")


def test_only_an_s_band_with_compact_channels_that_the_list_does_not_name(gpuproc, rng, rslc):
    data = channels(rng, 5, 9, ("LH", "LV"))
    out = gpuproc.process("covariance", add_swath(rslc, data, band="S"))
    assert relative_error(out["C"], polsar.outer(*data.values())) < 2e-7
    assert "band S frequency A" in gpuproc.refuses(2, "covariance", rslc, "--nisar-band", "L")


def test_sub_bands_of_different_widths(gpuproc, rng, rslc):
    wide, narrow, other = channels(rng, 6, 40), channels(rng, 6, 10), channels(rng, 7, 5)
    add_swath(rslc, wide)
    add_swath(rslc, narrow, frequency="B")
    add_swath(rslc, other, band="S")
    for options, data in [
        ([], wide),
        (["--nisar-frequency", "B"], narrow),
        (["--hh", "/science/LSAR/RSLC/swaths/frequencyB/HH"], narrow),
        (["--nisar-band", "s"], other),
    ]:
        out = gpuproc.process("covariance", rslc, *options)
        assert relative_error(out["C"], polsar.matrices(data)) < 2e-7
    out = gpuproc.process("covariance", rslc, "--matrix", "C2", "--hh", "HH", "--vv", "VV")
    assert relative_error(out["C"], polsar.outer(wide["HH"], wide["VV"])) < 2e-7
    found = json.loads(gpuproc.run("info", rslc, "--json").stdout)["nisar"]
    assert [(s["band"], s["frequency"], s["shape"][1]) for s in found] == [
        ("L", "A", 40),
        ("L", "B", 10),
        ("S", "A", 5),
    ]


def test_averages_take_the_union_of_the_valid_ranges(gpuproc, rng, rslc):
    data = channels(rng, 14, 40)
    ranges = np.sort(rng.integers(-3, 45, (3, 14, 2)))
    ranges[:, 5:7] = 0
    add_swath(rslc, data, valid=ranges)
    columns = np.arange(40)
    valid = ((ranges[..., :1] <= columns) & (columns < ranges[..., 1:])).any(0)
    single = polsar.matrices(data)
    options = ["--looks", "2x2", "--rows", "1:", "--columns", "3:38", "--chunk-rows", 2]
    expected = polsar.looks((single * valid[..., None, None])[1:, 3:38], 2, 2)
    assert np.isnan(expected).any()
    assert relative_error(gpuproc.process("covariance", rslc, *options)["C"], expected) < 2e-7
    everything = gpuproc.process("covariance", rslc, *options, "--keep-all-samples")
    assert relative_error(everything["C"], polsar.looks(single[1:, 3:38], 2, 2)) < 2e-7
    assert relative_error(gpuproc.process("covariance", rslc)["C"], single) < 2e-7


def test_ranges_that_would_leave_nothing_are_ignored(gpuproc, rng, rslc):
    data = channels(rng, 6, 8)
    out = gpuproc.process("covariance", add_swath(rslc, data, valid=[(8, 8)]), "--boxcar", 3)
    assert "would leave nothing" in out.log
    assert relative_error(out["C"], polsar.boxcar(polsar.matrices(data), 3)) < 2e-7


def test_a_real_product_with_a_lone_channel(gpuproc, samples):
    product = samples / "polsar/uavsar_hh_only_slc.h5"
    with h5py.File(product) as file:
        power = abs(file["science/LSAR/SLC/swaths/frequencyA/HH"][()]) ** 2
    assert relative_error(gpuproc.process("covariance", product)["C11"], power) < 2e-7


def test_s2_directory(gpuproc, rng):
    data = channels(rng, 9, 14)
    folder = write_directory(gpuproc.folder / "S2", {S2[n]: v for n, v in data.items()})
    out = gpuproc.process("covariance", folder, "--matrix", "C4", "--columns", "2:9")
    assert relative_error(out["C"], polsar.matrices(data, "C4")[:, 2:9]) < 2e-7
    out = gpuproc.process("covariance", folder, "--matrix", "C2", "--hh", "HH", "--hv", "s12")
    assert relative_error(out["C"], polsar.outer(data["HH"], data["HV"])) < 2e-7
    found = json.loads(gpuproc.run("info", folder, "--json").stdout)
    assert found["polsarpro"] == dict(shape=[9, 14], polar_type="full", planes=[*S2.values()])
    assert {"covariance", "decompose"} <= {item["command"] for item in found["recognised"]}


def test_damaged_directories(gpuproc, rng):
    folder = write_directory(gpuproc.folder / "S2", channels(rng, 9, 14, S2.values()))
    (folder / "s21.bin").write_bytes(bytes(1000))
    assert "s21.bin has 1000 bytes" in gpuproc.refuses(3, "covariance", folder)
    (folder / "config.txt").write_text("Nrow\n9\n---------\nNcol\nmany\n")
    assert "Ncol" in gpuproc.refuses(3, "covariance", folder)
    (folder / "config.txt").unlink()
    assert "config.txt" in gpuproc.refuses(3, "covariance", folder)
    source = gpuproc.file(**channels(rng, 4, 4))
    stored = gpuproc.process("covariance", source, "--format", "polsarpro").path
    (stored / "C23_imag.bin").unlink()
    assert "C23_imag.bin is missing" in gpuproc.refuses(3, "decompose", stored)


@pytest.mark.parametrize(
    "names, polar_type",
    [("HH HV VV", "full"), ("HH HV", "pp1"), ("VV VH", "pp2"), ("HH VV", "pp3")],
)
def test_polsarpro_output(gpuproc, rng, names, polar_type):
    job = ["covariance", gpuproc.file(**channels(rng, 11, 14, names.split())), "--looks", "2x1"]
    folder = gpuproc.process(*job, "--format", "polsarpro", "--chunk-rows", 2).path
    stored = read_directory(folder, order=len(names.split()))
    np.testing.assert_array_equal(stored, gpuproc.process(*job)["C"])
    assert (folder / "config.txt").read_text().split()[-2:] == ["PolarType", polar_type]


def test_a_directory_is_replaced_only_if_asked_and_never_if_it_is_the_input(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 4, 4))
    options = ["--format", "polsarpro", "--device", "cpu", "--no-sync"]
    gpuproc.run("covariance", source, "out", *options)
    gpuproc.run("decompose", source, "out", *options, code=4)
    gpuproc.run("decompose", "out", "out", *options, "--overwrite", code=4)
    gpuproc.run("decompose", source, "out", *options, "--overwrite", "--products", "span")
    names = {path.name for path in (gpuproc.folder / "out").iterdir()}
    assert names == {"config.txt", "span.bin", "span.bin.hdr"}


def test_polsarpros_own_directory_decomposes_like_the_scene(gpuproc, samples):
    out = gpuproc.process("decompose", samples / "polsar/polsarpro_rio_branco/T3_6x4")
    scene = samples / "polsar/alos_rio_branco_rslc.h5"
    direct = gpuproc.process("decompose", scene, "--looks", "6x4")
    assert relative_error(out["alpha"], direct["alpha"]) < 1e-5
    assert "averaged" not in out.log


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="GDAL is not installed")
@pytest.mark.parametrize("command, plane", [("covariance", "C12_imag"), ("decompose", "alpha")])
def test_gdal_opens_the_planes(gpuproc, rng, command, plane):
    source = gpuproc.file(**channels(rng, 7, 12))
    out = gpuproc.process(command, source, "--boxcar", 3, "--format", "polsarpro")
    path = out.path / f"{plane}.bin"
    report = json.loads(subprocess.check_output(["gdalinfo", "-json", "-mm", path]))
    assert (report["driverShortName"], report["size"]) == ("ENVI", [12, 7])
    assert report["bands"][0]["type"] == "Float32"
    assert report["bands"][0]["computedMax"] == pytest.approx(
        np.fromfile(path, "<f4").max(), abs=1e-3
    )


def test_xarray_opens_the_outputs_with_named_dimensions(gpuproc, rng, rslc):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("h5netcdf")
    add_swath(rslc, channels(rng, 8, 9))
    for job, name, dimensions in [
        (["covariance", rslc], "C", ("row", "column", "i", "j")),
        (["covariance", rslc, "--format", "planes"], "C13", ("row", "column")),
        (["decompose", rslc], "alpha", ("row", "column")),
    ]:
        out = gpuproc.process(*job, "--looks", "2x3")
        with xarray.open_dataset(out.path, engine="h5netcdf") as opened:
            assert opened[name].dims == dimensions
            np.testing.assert_array_equal(opened[name], out[name])
            assert str(opened["row"].values[0]).startswith("2025-08-01T11:06:40")
