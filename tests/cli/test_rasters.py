"""GeoTIFF and ENVI as inputs, COG as output, and the georeference in every format."""

import json
import resource
import signal
import subprocess

import h5py
import numpy as np
import pytest
from reference import polsar, relative_error
from support import maps
from support.faults import faults
from support.maps import TRANSFORM, assert_placed, read_raster, write_raster
from support.program import BINARY, DEVICE
from support.scenes import channels

gdal = maps.gdal()
CROP = ["--rows", "3:", "--columns", "5:", "--looks", "2x3"]
CROPPED = (588980 + 5 * 20, 60, 0, 8930820 - 3 * 10, 0, -20)


@pytest.fixture
def c2(rng):
    return polsar.looks(polsar.outer(*channels(rng, 70, 46, "ab").values()), 2, 1).astype("c8")


def planes_of(c2):
    first, shared, second = c2[..., 0, 0].real, c2[..., 0, 1], c2[..., 1, 1].real
    return dict(C11=first, C12_real=shared.real, C12_imag=shared.imag, C22=second)


def run(gpuproc, *words):
    return gpuproc.run(*words, "--device", DEVICE, "--no-sync", "--overwrite")


@pytest.mark.parametrize(
    "name, options",
    [
        ("a.tif", ["TILED=YES", "BLOCKXSIZE=16", "BLOCKYSIZE=16", "COMPRESS=DEFLATE"]),
        ("a.tif", ["INTERLEAVE=BAND", "BIGTIFF=YES", "ENDIANNESS=BIG"]),
        ("a.img", ["INTERLEAVE=BIL"]),
    ],
)
def test_bands_are_found_by_name(gpuproc, c2, name, options):
    source = write_raster(gpuproc.folder / name, dict(reversed(planes_of(c2).items())), *options)
    out = gpuproc.process("covariance", source, "--columns", "17:", "--chunk-rows", 3)
    np.testing.assert_array_equal(out["C"], c2[:, 17:])
    found = json.loads(gpuproc.run("info", source, "--json").stdout)
    assert found["georeference"]["geotransform"] == "588980 20 0 8930820 0 -10"
    assert {"covariance", "decompose"} <= {item["command"] for item in found["recognised"]}


@pytest.mark.parametrize("suffix", [".tif", ".bin"])
def test_planes_are_found_by_their_files_names(gpuproc, c2, suffix):
    (folder := gpuproc.folder / "scene").mkdir()
    files = [
        write_raster(folder / f"S1_VV_VH_{name}{suffix}", [values])
        for name, values in planes_of(c2).items()
    ]
    write_raster(folder / f"dem{suffix}", [np.ones((3, 3), "f4")])
    for source in folder, ",".join(map(str, files)):
        np.testing.assert_array_equal(gpuproc.process("covariance", source)["C"], c2)
    gpuproc.run("covariance", folder, files[0], "--overwrite", code=4)
    files[2].unlink()
    assert "C12_imag" in gpuproc.refuses(3, "covariance", folder)


def test_planes_names_the_bands_that_have_no_names(gpuproc, rng):
    vh, angle, vv = rng.gamma(2, size=(3, 6, 7)).astype("f4")
    vv[1, 2] = -9999
    source = write_raster(gpuproc.folder / "a.tif", [vh, angle, vv], no_data=-9999)
    assert "--planes" in gpuproc.refuses(3, "covariance", source)
    out = gpuproc.process("covariance", source, "--planes", "vh,-,VV")
    np.testing.assert_array_equal(out["C11"], np.where(vv < 0, np.nan, vv))
    np.testing.assert_array_equal(out["C22"], vh)
    for wrong in "VH,VV", "VH,VV,VV", "VH,angle,VV":
        assert "--planes" in gpuproc.refuses(2, "covariance", source, "--planes", wrong)


def test_complex_channels(gpuproc, rng):
    vv, vh = channels(rng, 6, 7, "ab").values()
    parts = dict(i_VV=vv.real, q_VV=vv.imag, i_VH=vh.real, q_VH=vh.imag, Intensity_VV=abs(vv))
    for bands in parts, dict(VH=vh, VV=vv):
        out = gpuproc.process("covariance", write_raster(gpuproc.folder / "a.tif", bands))
        assert relative_error(out["C"], polsar.outer(vv, vh)) < 2e-7


def test_a_scale_and_a_mask_in_the_file_apply(gpuproc):
    counts = np.arange(1, 13, dtype="u2").reshape(3, 4)
    raster = gdal.Open(str(write_raster(gpuproc.folder / "VV.tif", [counts])), gdal.GA_Update)
    raster.GetRasterBand(1).SetScale(0.5)
    gdal.SetConfigOption("GDAL_TIFF_INTERNAL_MASK", "YES")
    raster.CreateMaskBand(gdal.GMF_PER_DATASET)
    raster.GetRasterBand(1).GetMaskBand().WriteArray(np.uint8(255) * (counts != 7))
    del raster
    out = gpuproc.process("covariance", "VV.tif")
    np.testing.assert_array_equal(out["C11"], np.where(counts == 7, np.nan, counts / 2))


def test_planes_on_different_grids_are_refused(gpuproc):
    ones = [np.ones((6, 7), "f4")]
    write_raster(gpuproc.folder / "VV.tif", ones)
    for other in dict(transform=(588990, *TRANSFORM[1:])), dict(code=32720), dict(transform=None):
        write_raster(gpuproc.folder / "VH.tif", ones, **other)
        assert "one grid" in gpuproc.refuses(3, "covariance", "VV.tif,VH.tif")
    write_raster(gpuproc.folder / "VH.img", ones)  # The same system in other words.
    assert gpuproc.process("covariance", "VV.tif,VH.img")["C22"].shape == (6, 7)


def test_damaged_and_absent_rasters_are_refused(gpuproc, c2):
    for name in "a.tif", "b.img":
        source = write_raster(gpuproc.folder / name, planes_of(c2))
        source.write_bytes(source.read_bytes()[:-5000])
        assert name in gpuproc.refuses(3, "covariance", source)
    write_raster(gpuproc.folder / "VV.tif", [abs(c2[..., 0, 0])])
    for other in "absent.tif", "/vsimem/VH.tif":
        assert "no local file" in gpuproc.refuses(3, "covariance", f"VV.tif,{other}")
    gdal.Translate(str(gpuproc.folder / "VH.tif"), str(gpuproc.folder / "VV.tif"), format="VRT")
    assert "VH.tif" in gpuproc.refuses(3, "covariance", "VV.tif,VH.tif")
    (gpuproc.folder / "a.dim").write_text("<Dimap_Document><Data_Access>")
    assert "a.dim" in gpuproc.refuses(3, "covariance", "a.dim")


def test_the_georeference_follows_crops_and_looks_into_every_format_and_back(gpuproc, c2):
    folder = gpuproc.folder
    source = write_raster(folder / "in.tif", planes_of(c2))
    expected = polsar.looks(c2[3:, 5:], 2, 3)
    for name, options, plane in [
        ("o.tif", [], "{}"),
        ("o", ["--format", "polsarpro"], "{}/C11.bin"),
        ("o.h5", ["--format", "planes"], 'NETCDF:"{}":C11'),
        ("view.h5", ["--format", "planes", "--parts", 2], None),
    ]:
        run(gpuproc, "covariance", source, name, *CROP, *options)
        if plane:
            assert_placed(plane.format(folder / name), CROPPED)
            first = gdal.Open(plane.format(folder / name)).ReadAsArray().reshape(-1, 16, 13)[0]
            assert relative_error(first, expected[..., 0, 0].real) < 2e-7
        run(gpuproc, "covariance", name, "again.tif")
        assert_placed(folder / "again.tif", CROPPED)
        for band, values in read_raster(folder / "again.tif").items():
            assert relative_error(values, planes_of(expected)[band]) < 3e-7


def test_rotated_grids_single_rows_and_shards_keep_their_place(gpuproc, c2):
    tilted = (1000, 8, 6, 5000, 6, -8)
    write_raster(gpuproc.folder / "tilted.tif", planes_of(c2), transform=tilted)
    write_raster(gpuproc.folder / "in.tif", planes_of(c2))
    for source, options, place in [
        ("tilted.tif", CROP, (1058, 24, 12, 5006, 18, -16)),
        ("in.tif", ["--looks", "35x1"], (*TRANSFORM[:5], -350)),
    ]:
        run(gpuproc, "covariance", source, "o.h5", *options, "--shard", "0/1")
        gpuproc.run("merge", "o.h5", "--copy", "--overwrite")
        run(gpuproc, "decompose", "o.h5", "o.tif")
        assert_placed(gpuproc.folder / "o.tif", place)


def test_xarray_files_keep_their_coordinates(gpuproc, c2):
    xarray = pytest.importorskip("xarray")
    y, x = maps.centres(TRANSFORM, *c2.shape[:2])
    stale = dict(crs_wkt=maps.system().ExportToWkt(), GeoTransform="0 1 0 0 0 -1")
    planes = {name: (("y", "x"), values) for name, values in planes_of(c2).items()}
    scene = xarray.Dataset(planes, dict(y=y, x=x, spatial_ref=((), 0, stale)))
    source = gpuproc.folder / "in.nc"
    scene.to_netcdf(source)
    with xarray.open_dataset(gpuproc.process("decompose", source, *CROP).path) as out:
        assert "spatial_ref" in out.alpha.coords and out.column.attrs["axis"] == "X"
        np.testing.assert_array_equal(out.row, maps.centres(CROPPED, 16, 13)[0])
    scene.isel(x=slice(35)).transpose().to_netcdf(source)
    run(gpuproc, "covariance", source, "o.tif")
    assert_placed(gpuproc.folder / "o.tif", (588980, 0, 20, 8930820, -10, 0))
    x[7] += 3
    scene.assign_coords(x=x).to_netcdf(source)
    out = gpuproc.process("covariance", source)
    assert "not evenly spaced" in out.log
    np.testing.assert_array_equal(out["column"], x)


def test_radar_geometry_gets_no_georeference(gpuproc, rng):
    run(gpuproc, "decompose", gpuproc.file(**channels(rng, 9, 9)), "o.tif", *CROP)
    raster = gdal.Open(str(gpuproc.folder / "o.tif"))
    assert raster.GetGeoTransform(can_return_null=True) is None and not raster.GetProjection()
    source = write_raster(gpuproc.folder / "VV.tif", [np.ones((4, 4), "f4")], transform=None)
    with h5py.File(gpuproc.process("covariance", source).path) as file:
        assert set(file) == {"row", "column", "C11"}


def test_the_output_is_a_cog_with_named_bands_no_data_and_overviews(gpuproc, rng):
    validate = pytest.importorskip("osgeo_utils.samples.validate_cloud_optimized_geotiff").validate
    vv, vh = rng.gamma(4, size=(2, 600, 1100)).astype("f4")
    vv[::2, :50] = np.nan
    source = write_raster(gpuproc.folder / "in <&>.tif", dict(VV=vv, VH=vh))
    job = ["decompose", source, "--products", "span,dprvic", "--db"]
    run(gpuproc, *job[:2], "o.TIF", *job[2:], "--png", "o.png", "--compress=6")
    assert validate(str(gpuproc.folder / "o.TIF"), full_check=True)[:2] == ([], [])
    expected = gpuproc.process(*job)
    raster = gdal.Open(str(gpuproc.folder / "o.TIF"))
    assert raster.GetMetadata()["input"] == str(source)
    assert json.loads(raster.GetMetadata()["options"])["format"] == "geotiff"
    for number, name in enumerate(["span", "dprvic"], 1):
        band = raster.GetRasterBand(number)
        assert (band.GetDescription(), band.DataType) == (name, gdal.GDT_Float32)
        assert np.isnan(band.GetNoDataValue()) and band.GetOverviewCount() == 2
        np.testing.assert_array_equal(band.ReadAsArray(), expected[name])
        halved = np.nanmean(expected[name].reshape(300, 2, 550, 2), (1, 3))
        np.testing.assert_allclose(band.GetOverview(0).ReadAsArray(), halved, atol=1e-5)
    assert raster.GetRasterBand(1).GetUnitType() == "dB"
    assert "HDF5" in gpuproc.run(*job[:2], "p.tif", *job[2:], "--parts", 2, code=2).stderr


def test_batch_writes_geotiffs_and_resumes(gpuproc, c2):
    for name in "ab":
        write_raster(gpuproc.folder / f"{name}.tif", planes_of(c2))
    job = ["batch", "--out-dir", "out", "a.tif", "b.tif", "--skip-existing", "--", "decompose"]
    gpuproc.run(*job, "--format", "geotiff", *CROP)
    assert {path.name for path in (gpuproc.folder / "out").iterdir()} == {"a.tif", "b.tif"}
    assert_placed(gpuproc.folder / "out/b.tif", CROPPED)
    assert "is kept" not in gpuproc.run(*job, "--format", "geotiff", *CROP).stderr
    assert "is kept" in gpuproc.run(*job, "--format", "geotiff").stderr


def test_a_killed_or_failed_job_leaves_the_old_geotiff_and_nothing_else(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 9, 9))
    job = [BINARY, "decompose", source, "o.tif", "--overwrite", "--no-sync", "--device", "cpu"]
    run(gpuproc, "decompose", source, "o.tif", "--products", "span")
    old = (gpuproc.folder / "o.tif").read_bytes()

    def attempt(**popen):
        options = dict(cwd=gpuproc.folder, capture_output=True, start_new_session=True)
        return subprocess.run(job, check=False, **options, **popen).returncode

    # The rows fit in 1000 bytes, and the GeoTIFF does not.
    assert attempt(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))) == 4
    assert (gpuproc.folder / "o.tif").read_bytes() == old
    step = 1
    while (code := attempt(env=faults(kill_at=step))) != 0:
        assert code == -signal.SIGKILL
        assert set(read_raster(gpuproc.folder / "o.tif")) in (
            {"span"},
            {"entropy", "anisotropy", "alpha"},
        )
        step += 2
    assert step > 3
    assert {path.name for path in gpuproc.folder.iterdir()} == {source.name, "o.tif"}
