"""A result keeps the dimensions and coordinates of xarray's objects, whoever made those."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import xarray as xr
from reference import noise
from support.program import DEVICE

import gpuproc

TIMES = np.datetime64("2023-05-02T05:11:09.25", "ns") + np.arange(4) * np.timedelta64(12, "D")
TRANSFORM = (30.0, 0.0, 500_010.0, 0.0, -30.0, 4_000_020.0)
NO_DATA = -32768.0


def powers(rng, *shape):
    return rng.gamma(8, 0.01, shape).astype("f4")


@pytest.mark.parametrize("dims", [("lat", "lon"), ("lon", "lat"), ("line", "cell")])
def test_a_result_lines_up_with_its_input(rng, dims):
    grid = {dims[0]: 50.1 - 0.1 * np.arange(12), dims[1]: np.float32(10 + 0.3 * np.arange(15))}
    given = xr.Dataset({name: (dims, powers(rng, 12, 15)) for name in ("VV", "VH")}, grid)
    given = given.assign_coords(height=(dims, rng.normal(size=(12, 15))), orbit=117)
    given = given.assign_coords(label=(dims[0], list("abcdefghijkl")))
    result = gpuproc.decompose(given, device=DEVICE)
    assert (result.rvi * given.VV).shape == (12, 15)
    np.testing.assert_allclose(result.rvi / (4 * given.VH / (given.VV + given.VH)), 1, 1e-5)
    for name in given.coords:
        assert result[name].variable.equals(given[name].variable)
    assert result.encoding["report"]["status"] == "ok"

    looked = gpuproc.covariance(given, rows=(1, 12), columns=(3, 15), looks=(2, 3), device=DEVICE)
    expected = given.drop_vars("label")[{dims[0]: slice(1, 11), dims[1]: slice(3, 15)}]
    expected = expected.coarsen({dims[0]: 2, dims[1]: 3}).mean()
    xr.testing.assert_allclose(looked.C11.drop_vars("spatial_ref", errors="ignore"), expected.VV)
    assert (looked.C11 * expected.VV).shape == (5, 4)


def test_dimensions_without_coordinates_and_a_result_as_an_input(rng):
    given = {name: xr.DataArray(noise(rng, 8, 9), dims=("az", "rg")) for name in ("hh", "hv", "vv")}
    matrices = gpuproc.covariance(**given, boxcar=3)
    assert matrices.C.dims[:2] == ("az", "rg")
    assert (gpuproc.decompose(matrices).alpha * given["hh"]).dims == ("az", "rg")
    bare = gpuproc.decompose({name: array.values for name, array in given.items()})
    assert bare.alpha.dims == ("row", "column")


def test_a_series_keeps_what_each_date_says_in_the_order_of_time(rng):
    coords = {"time": TIMES, "scene": ("time", list("abcd")), "y": 5.0 - np.arange(9)}
    given = xr.DataArray(powers(rng, 9, 7, 4), coords, ("y", "x", "time"), "vv")
    smooth = gpuproc.despeckle(given[..., [2, 0, 3, 1]], device=DEVICE)
    assert smooth.C11.dims == ("time", "y", "x")
    assert list(smooth.scene.values) == list("abcd")
    assert (smooth.C11 / given).shape == (4, 9, 7)


def test_dates_that_only_overlap_keep_the_coordinates_of_the_overlap(rng):
    coords = {"time": TIMES, "y": 4e6 - 0.3 * np.arange(12), "x": 0.3 * np.arange(10)}
    stack = xr.DataArray(powers(rng, 4, 12, 10), coords, name="vv", attrs={"crs": "EPSG:32633"})
    smooth = gpuproc.despeckle([stack[1, 2:], stack[0], stack[2, :, 3:]], device=DEVICE)
    np.testing.assert_array_equal(smooth.y, stack.y[2:])
    np.testing.assert_array_equal(smooth.x, stack.x[3:])
    assert "time" not in smooth.coords


def test_arrays_and_pulses(rng):
    a = xr.DataArray(noise(rng, 3, 4), {"site": list("abc"), "k": [5, 6, 7, 9]})
    b = xr.DataArray(noise(rng, 4, 2), {"k": a.k, "beam": [-1.5, 1.5]})
    xr.testing.assert_allclose(gpuproc.scale(a.rename("v"), factor=2).v, 2 * a)
    xr.testing.assert_allclose(gpuproc.matmul(a=a, b=b, device=DEVICE).C, a @ b)
    echo = xr.DataArray(noise(rng, 4, 3, 30), {"t": TIMES, "rx": list("nse")}, ("t", "rx", "n"))
    job = {"tx": noise(rng, 8), "ranges": range(5), "axes": ("pulse", "channel", "sample")}
    products = gpuproc.correlate(echo=echo, pulses=(1, 3), channels=(2, 0), **job)
    np.testing.assert_array_equal(products.t, TIMES[1:3])
    assert list(products.rx.values) == ["e", "n"]
    assert list(gpuproc.spectrum(echo=echo, **job).rx.values) == list("nse")


def write_raster(path, bands, names=()):
    rasterio = pytest.importorskip("rasterio")
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(*TRANSFORM), "nodata": NO_DATA}
    count, rows, columns = bands.shape
    with rasterio.open(path, "w", "GTiff", columns, rows, count, dtype="float32", **place) as file:
        file.write(bands)
        for number, name in enumerate(names, 1):
            file.set_band_description(number, name)
    return path


def assert_as_from_files(found, expected):
    for name, variable in expected.data_vars.items():
        np.testing.assert_array_equal(found[name].values, variable.values, name)
    assert found.spatial_ref.GeoTransform == expected.spatial_ref.GeoTransform
    assert "32633" in found.spatial_ref.crs_wkt


@pytest.mark.parametrize(
    "opening", [{}, {"masked": True}, {"chunks": 16}, {"band_as_variable": True}]
)
def test_what_rioxarray_opens(rng, opening):
    rioxarray = pytest.importorskip("rioxarray")
    if "chunks" in opening:
        pytest.importorskip("dask")
    bands = 10 * np.log10(powers(rng, 2, 40, 50))
    bands[:, :3] = NO_DATA
    both = write_raster("both.tif", bands, ["Gamma0_VH_db", "Gamma0_VV_db"])
    named = write_raster("named.tif", bands[:1] + 30, ["Gamma0_HV_db"])
    for path in both, named, write_raster("scene_VH.tif", bands[:1]):
        given = rioxarray.open_rasterio(path, **opening)
        found = gpuproc.covariance(given, boxcar=3, device=DEVICE)
        expected = gpuproc.covariance(path, boxcar=3, device=DEVICE)
        assert_as_from_files(found, expected)
        assert found.channels == expected.channels
        assert found.C11.rio.transform() == given.rio.transform()
        assert (found.C11 * given).sizes == given.sizes
        assert (found.C11 * given).rio.crs.to_epsg() == 32633


def catalogue_items(rng, folder):
    """As a STAC catalogue lists Sentinel-1's terrain-corrected scenes."""
    pystac = pytest.importorskip("pystac")
    warp = pytest.importorskip("rasterio.warp")
    box = warp.transform_bounds("EPSG:32633", "EPSG:4326", 500_010, 3_998_820, 501_510, 4_000_020)
    ring = [[box[i], box[j]] for i, j in [(0, 1), (2, 1), (2, 3), (0, 3), (0, 1)]]
    said = {"proj:epsg": 32633, "proj:shape": [40, 50], "proj:transform": list(TRANSFORM)}
    extensions = [
        f"https://stac-extensions.github.io/{name}/v1.1.0/schema.json"
        for name in ("projection", "raster")
    ]
    items = []
    for date in range(4):
        time = datetime(2023, 5, 2, 5, 11, 9, tzinfo=UTC) + timedelta(12 * date)
        outline = {"type": "Polygon", "coordinates": [ring]}
        item = pystac.Item(
            f"scene{date}", outline, box, time, dict(said), stac_extensions=extensions
        )
        for name in "vh", "vv":
            values = powers(rng, 1, 40, 50) * (1 + 9 * (date > 1) * (np.arange(50) < 10))
            values[:, :3] = NO_DATA
            path = write_raster(folder / f"{time:%Y%m%dT%H%M%S}_{name}.tif", values.astype("f4"))
            band = {"raster:bands": [{"nodata": NO_DATA, "data_type": "float32"}]}
            asset = pystac.Asset(str(path), media_type=pystac.MediaType.GEOTIFF, extra_fields=band)
            item.add_asset(name, asset)
        items.append(item)
    return items


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("loader", ["odc.stac", "stackstac"])
def test_what_a_catalogue_is_loaded_as(rng, tmp_path, loader):
    module, items = pytest.importorskip(loader), catalogue_items(rng, tmp_path)
    if loader == "stackstac":
        given = module.stack([item.to_dict() for item in items], chunksize=32, rescale=False)
        vv = given.sel(band="vv")
    else:
        given = module.load(items, chunks={"x": 32, "y": 32})
        vv = given.vv
    expected = gpuproc.change(tmp_path, device=DEVICE)
    found = gpuproc.change(given, device=DEVICE)
    assert_as_from_files(found, expected)
    assert (found.p_value * vv).sizes == vv.sizes
    np.testing.assert_array_equal(found.time, vv.time)

    smooth = gpuproc.despeckle(vv, device=DEVICE)
    assert smooth.channels == "VV" and (smooth.C11 / vv).shape == vv.shape
    assert smooth.C11[:, :3].isnull().all()
    again = gpuproc.covariance(smooth.isel(time=0), looks=(2, 2), device=DEVICE)
    assert (again.x[0], again.y[0]) == (500_040, 3_999_990)
    assert again.spatial_ref.GeoTransform == "500010 60 0 4000020 0 -60"
