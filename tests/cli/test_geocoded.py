"""NISAR's GCOV and GSLC, their calibration, and SNAP's products."""

import json
import lzma
import os
import tarfile

import h5py
import numpy as np
import pytest
from reference import polsar, relative_error
from support import maps
from support.maps import add_grid, terms_of
from support.scenes import QUAD, add_swath, channels

WKT = 'LOCAL_CS["only copied"]'
GRID = "science/LSAR/GCOV/grids/frequencyA"


@pytest.fixture
def product(gpuproc):
    return gpuproc.folder / "product.h5"


@pytest.mark.parametrize("names", ["HH HV VH VV", "HH HV VV", "HH HV", "VH VV", "VV VH", "RH RV"])
def test_gcov_gives_the_matrices_of_its_channels(gpuproc, rng, product, names):
    data = channels(rng, 9, 14, names.split())
    add_grid(product, "GCOV", terms_of(data), wkt=WKT)
    options = ["--looks", "2x3", "--gain", f"{names[-2:]}=1.1@59"]
    expected = gpuproc.process("covariance", gpuproc.file(**data), *options)
    assert (
        relative_error(gpuproc.process("covariance", product, *options)["C"], expected["C"]) < 3e-7
    )


def test_gcov_terms_are_never_taken_for_amplitudes(gpuproc, rng, product):
    data = channels(rng, 6, 7)
    add_grid(product, "GCOV", terms_of(data), wkt=WKT)
    assert "not amplitudes" in gpuproc.refuses(2, "decompose", product, "--hh", "HHHH")
    elsewhere = gpuproc.file(**terms_of(data))
    flags = ["--hh", "HHHH", "--hv", "HVHV", "--vv", "VVVV"]
    assert "not an amplitude" in gpuproc.refuses(2, "decompose", elsewhere, *flags)
    assert (
        relative_error(gpuproc.process("covariance", elsewhere)["C"], polsar.matrices(data)) < 3e-7
    )
    out = gpuproc.process("covariance", product, "--matrix", "C2", "--vv", "VV", "--vh", "VH")
    assert relative_error(out["C"], polsar.outer(data["VV"], data["VH"])) < 2e-7
    with h5py.File(product, "a") as file:
        del file[GRID]["HVVV"]
    assert "HVVV" in gpuproc.refuses(3, "covariance", product)


def test_mask_looks_and_sub_bands_of_intensities(gpuproc, rng, product):
    hh, hv = rng.gamma(4, size=(2, 20, 24)).astype("f4")
    mask = rng.choice(np.uint8([0, 1, 2, 255]), hh.shape, p=[0.05, 0.5, 0.4, 0.05])
    looks = np.where(mask == 255, np.nan, 4.25).astype("f4")
    add_grid(product, "GCOV", dict(HHHH=hh, HVHV=hv, mask=mask, numberOfLooks=looks), wkt=WKT)
    add_grid(product, "GCOV", dict(VVVV=hv[:, :5]), "B", wkt=WKT)
    single = polsar.diagonal(hh, hv) * np.where(mask % 255 == 0, np.nan, 1)[..., None, None]
    expected, clear = polsar.refined_lee(single, 7, 4.25)
    out = gpuproc.process("covariance", product, "--refined-lee", 7)
    assert relative_error(out["C22"][clear], expected[..., 1, 1][clear]) < 1e-6
    assert gpuproc.process("covariance", out.path, "--looks", "2x1").report["looks"] == 8.5
    np.testing.assert_array_equal(gpuproc.process("covariance", product)["C11"], single[..., 0, 0])
    kept = gpuproc.process("covariance", product, "--keep-all-samples")
    np.testing.assert_array_equal(kept["C11"], hh)
    out = gpuproc.process("covariance", product, "--nisar-frequency", "B")
    np.testing.assert_array_equal(out["C11"], hv[:, :5])
    with h5py.File(out.path) as file:
        assert json.loads(file.attrs["options"])["nisar-frequency"] == "B"
    found = json.loads(gpuproc.run("info", product, "--json").stdout)["nisar"]
    assert [(s["product"], s["channels"]) for s in found] == [
        ("NISAR GCOV", ["HH", "HV"]),
        ("NISAR GCOV", ["VV"]),
    ]


def test_the_unwritten_corners_of_a_full_frame_are_no_data(gpuproc, rng, product):
    data = channels(rng, 64, 64, ("HH", "HV"))
    add_grid(product, "GSLC", data, wkt=WKT, shape=(30000, 40000), chunks=(64, 64))
    assert (
        "warning" not in gpuproc.process("covariance", product, "--looks", "99x99", "--dry-run").log
    )
    out = gpuproc.process("covariance", product, "--rows", ":70", "--columns", ":200")
    assert relative_error(out["C"][:64, :64], polsar.outer(*data.values())) < 2e-7
    assert np.isnan(out["C"][64:]).all() and np.isnan(out["C"][:, 64:]).all()


def test_hdf5_jobs_do_not_load_gdal(gpuproc, rng, product):
    add_grid(product, "GCOV", terms_of(channels(rng, 4, 5)), wkt=WKT)
    traced = os.environ | {"LD_DEBUG": "files"}
    log = gpuproc.run("decompose", product, "o.h5", "--device", "cpu", env=traced).stderr
    assert "libhdf5" in log and "libgdal" not in log
    with h5py.File(gpuproc.folder / "o.h5") as file:
        assert file["spatial_ref"].attrs["crs_wkt"] == WKT


def test_gcov_is_calibrated_by_its_factor(gpuproc, rng, product):
    data = channels(rng, 8, 9, ("HH", "HV"))
    factor = rng.uniform(0.5, 1.5, (8, 9)).astype("f4")
    add_grid(product, "GCOV", terms_of(data) | {"rtcGammaToSigmaFactor": factor}, wkt=WKT)
    gamma = polsar.outer(*data.values())
    for name, expected in ("gamma0", gamma), ("sigma0", gamma * factor[..., None, None]):
        out = gpuproc.process("covariance", product, "--calibrate", name, "--looks", "2x2")
        assert relative_error(out["C"], polsar.looks(expected, 2, 2)) < 2e-7
    assert "beta0" in gpuproc.refuses(2, "covariance", product, "--calibrate", "beta0")
    plain = gpuproc.file(**data)
    assert "NISAR" in gpuproc.refuses(2, "covariance", plain, "--calibrate", "sigma0")


@pytest.mark.parametrize("kind", ["RSLC", "GSLC"])
def test_channels_are_calibrated_by_interpolated_tables(gpuproc, rng, product, kind):
    data = channels(rng, 12, 17)
    if kind == "RSLC":
        add_swath(product, data)
        axes = dict(
            zeroDopplerTime=40000 + np.arange(12) / 1520, slantRange=8e5 + 6.25 * np.arange(17)
        )
    else:
        add_grid(product, kind, data, wkt=WKT)
        axes = dict(
            zip(("yCoordinates", "xCoordinates"), maps.centres(maps.TRANSFORM, 12, 17), strict=True)
        )
    rows, columns = np.mgrid[:12, :17]
    table = (2 + rows / 5) * (1 + columns / 9)
    with h5py.File(product, "a") as file:
        group = file.create_group(f"science/LSAR/{kind}/metadata/calibrationInformation/geometry")
        for (name, values), nodes in zip(axes.items(), ([0, 4, 11], [0, 16]), strict=True):
            group[name] = values[nodes]
        group["sigma0"], group["gamma0"] = table[[0, 4, 11]][:, [0, 16]], np.full((3, 2), np.nan)
    crop = ["--rows", "1:", "--columns", "3:", "--chunk-rows", 2]
    out = gpuproc.process("covariance", product, "--calibrate", "sigma0", *crop)
    expected = polsar.matrices({name: values / table for name, values in data.items()})
    assert relative_error(out["C"], expected[1:, 3:]) < 5e-7
    assert "no valid value" in gpuproc.refuses(3, "covariance", product, "--calibrate", "gamma0")


def unpacked(gpuproc, samples, name):
    path = gpuproc.folder / f"{name}.h5"
    path.write_bytes(lzma.decompress((samples / f"geocoded/{name}.h5.xz").read_bytes()))
    return path


def test_real_gcov_with_ten_terms_six_and_two(gpuproc, samples):
    names = "gcov_quad", "gcov_quad_sym", "gcov_dual_diag"
    ten, six, two = (unpacked(gpuproc, samples, name) for name in names)
    c3 = gpuproc.process("covariance", ten)
    assert np.isfinite(c3["C"][..., 0, 0]).sum() == 1071 and c3.report["looks"] == 4.94
    assert relative_error(gpuproc.process("covariance", six)["C"], c3["C"]) < 1e-5
    entropy = gpuproc.process("decompose", ten, "--boxcar", 5)["entropy"]
    assert np.nanmedian(entropy) == pytest.approx(0.8, abs=0.02)
    gpuproc.run("decompose", two, "o.tif", "--products", "dprvic", "--refined-lee", 7)
    assert np.isfinite(maps.read_raster(gpuproc.folder / "o.tif")["dprvic"]).sum() == 1071
    maps.assert_placed(gpuproc.folder / "o.tif", (588980, 20, 0, 8930820, 0, -20))


def test_real_gslc(gpuproc, samples):
    source = unpacked(gpuproc, samples, "gslc_quad")
    crop = np.s_[860:1000, 100:240]
    out = gpuproc.process("covariance", source, "--rows", "860:1000", "--columns", "100:240")
    with h5py.File(source) as file:
        data = {name: file["science/LSAR/GSLC/grids/frequencyA"][name][crop] for name in QUAD}
    assert relative_error(out["C"], polsar.matrices(data)) < 2e-7
    maps.assert_placed(
        f'NETCDF:"{gpuproc.process("decompose", out.path).path}":alpha',
        (589980, 10, 0, 8926520, 0, -5),
    )


def test_snaps_dimap_and_netcdf_agree(gpuproc, samples):
    with tarfile.open(samples / "geocoded/sentinel1_dimap.tar.xz") as archive:
        archive.extractall(gpuproc.folder)
    # The ENVI headers beside the .dim give a wrong pixel height.
    place = (
        -10.870966607239186,
        0.009782562354891779,
        0,
        59.49496242324702,
        0,
        -0.009816315410919376,
    )
    planes = {
        path.stem: np.fromfile(path, ">f4").reshape(206, 500)
        for path in (gpuproc.folder / "slc.data").glob("*.img")
    }
    shared = planes["C12_real"] + 1j * planes["C12_imag"]
    c2 = np.moveaxis([[planes["C11"], shared], [shared.conj(), planes["C22"]]], (0, 1), (2, 3))
    valid = (planes["C11"] > 0) & (planes["C22"] > 0)
    expected = polsar.dual_products(
        polsar.boxcar(c2[..., ::-1, ::-1] * valid[..., None, None].astype(float), 3)[valid]
    )
    # This product has VH in C11, and its netCDF form does not name the channels.
    netcdf = samples / "geocoded/sentinel1_c2.nc"
    for source, *options in ["slc.dim"], ["slc.data"], [netcdf], [netcdf, "--channels", "VH,VV"]:
        gpuproc.run("decompose", source, "o.tif", "--boxcar", 3, "--overwrite", *options)
        entropy, alpha = maps.read_raster(gpuproc.folder / "o.tif").values()
        np.testing.assert_allclose(alpha[valid], expected["alpha"], atol=1e-3)
        np.testing.assert_array_equal(np.isfinite(entropy), valid)
        np.testing.assert_allclose(entropy[valid], expected["entropy"], atol=1e-5)
        np.testing.assert_allclose(
            maps.gdal().Open(str(gpuproc.folder / "o.tif")).GetGeoTransform(), place, rtol=1e-12
        )
    gpuproc.run("change", "slc.dim", netcdf, "--channels", "VH,VV", "--out", "c.h5", "--enl", 4)
    with h5py.File(gpuproc.folder / "c.h5") as file:
        assert (file["p_value"][()][valid] > 0.99).all()


def test_a_real_opera_date(gpuproc, samples):
    date = min((samples / "geocoded/opera_vh").iterdir())
    gpuproc.run("covariance", date, "o.tif", "--looks", "2x2")
    [values] = maps.read_raster(date).values()
    expected = polsar.looks(polsar.diagonal(values), 2, 2)[..., 0, 0]
    assert relative_error(maps.read_raster(gpuproc.folder / "o.tif")["C11"], expected) < 2e-7
    maps.assert_placed(gpuproc.folder / "o.tif", (756750, 60, 0, 9409440, 0, -60), 32754)
    assert "seem to hold VH" in gpuproc.refuses(3, "covariance", date.parent)
