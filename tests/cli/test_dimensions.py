"""Images in netCDF are read by the names of their dimensions, and placed by CF's conventions."""

import h5py
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from support import maps
from support.maps import EPSG, TRANSFORM, assert_placed, centres, write_raster
from support.scenes import channels

gdal = maps.gdal()
osr = pytest.importorskip("osgeo.osr")
ROTATED = (588980.0, 16.0, 12.0, 8930820.0, 12.0, -16.0)
WGS84 = dict(semi_major_axis=6378137.0, inverse_flattening=298.257223563)
UTM = WGS84 | dict(
    grid_mapping_name="transverse_mercator",
    longitude_of_central_meridian=-69.0,
    latitude_of_projection_origin=0.0,
    scale_factor_at_central_meridian=0.9996,
    false_easting=5e5,
    false_northing=1e7,
)


@pytest.fixture
def scene(rng):
    """Square, so that a transposed image would fit too."""
    y, x = centres(TRANSFORM, 7, 7)
    images = {"VV": rng.uniform(1, 2, (7, 7)), "VH": rng.uniform(0.1, 0.2, (7, 7))}
    made = xr.Dataset({n: (("y", "x"), v.astype("f4")) for n, v in images.items()}, dict(y=y, x=x))
    return made.assign_coords(crs=((), 0, {"crs_wkt": maps.system().ExportToWkt()}))


def saved(gpuproc, dataset):
    dataset.to_netcdf(path := gpuproc.folder / f"in{next(gpuproc.numbers)}.nc", engine="netcdf4")
    return path


def to_tiff(gpuproc, source, *options):
    gpuproc.run("covariance", source, "o.tif", "--device", "cpu", "--overwrite", *options)
    return gpuproc.folder / "o.tif"


def assert_scene(gpuproc, dataset, scene, *options, transform=TRANSFORM, code=EPSG):
    out = to_tiff(gpuproc, saved(gpuproc, dataset), *options)
    found = maps.read_raster(out)
    assert_array_equal([found["C11"], found["C22"]], [scene.VV, scene.VH])
    assert_placed(out, transform, code)


def stacked(scene, *others):
    dates = np.datetime64("2031-05-01", "ns") + np.arange(1 + len(others)) * np.timedelta64(6, "D")
    return xr.concat([scene, *others], xr.DataArray(dates, dims="time", name="time"))


ARRANGEMENTS = {
    "mixed": lambda s: s.assign(VH=s.VH.T),
    "time first": stacked,
    "time last": lambda s: stacked(s).transpose("y", "x", "time"),
    "bands": lambda s: s.to_array("band").to_dataset(name="data"),
    "bands last": lambda s: (
        s.to_array("polarization").transpose("y", "x", ...).to_dataset(name="data")
    ),
    "described bands": lambda s: (
        s.to_array("band")
        .assign_coords(band=[1, 2])
        .assign_attrs(long_name=["VV", "VH"])
        .to_dataset(name="data")
    ),
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_the_order_of_dimensions_does_not_matter(gpuproc, scene, name):
    assert_scene(gpuproc, ARRANGEMENTS[name](scene), scene)


def test_eastings_may_run_down_the_rows(gpuproc, scene):
    turned = scene.rename(x="easting", y="northing").transpose("easting", "northing")
    assert_scene(gpuproc, turned, turned, transform=(588980, 0, 20, 8930820, -10, 0))


def test_dates_may_differ_in_the_order_of_their_dimensions(gpuproc, scene):
    dates = [saved(gpuproc, scene), saved(gpuproc, scene.transpose())]
    gpuproc.run("change", *dates, "--out", "o.h5", "--enl", 90, "--device", "cpu")
    with h5py.File(gpuproc.folder / "o.h5") as file:
        assert (file["p_value"][()] > 0.99).all()


def test_dimensions_of_unknown_meaning_follow_the_first_image(gpuproc, scene):
    bare = xr.Dataset({"VH": (("u", "v"), scene.VH.data), "VV": (("v", "u"), scene.VV.data.T)})
    out = gpuproc.process("covariance", saved(gpuproc, bare), "--format", "planes")
    assert_array_equal([out["C11"], out["C22"]], [scene.VV, scene.VH])


@pytest.mark.parametrize("order", [("time", "y", "x"), ("y", "x", "time")])
def test_dates_are_refused_with_a_slice_that_reads_one(gpuproc, rng, scene, order):
    source = saved(gpuproc, stacked(scene, scene * 2).transpose(*order))
    advice = "/VV[0,:,:]" if order[0] == "time" else "/VV[:,:,0]"
    message = gpuproc.refuses(3, "covariance", source, "--vv", "VV", "--vh", "VH")
    assert "2 images along its dimension 'time'" in message and advice[3:] in message
    assert "I and Q" not in message

    pair = channels(rng, 7, 7, ["VV", "VH"])
    parts = {n: (("y", "x", "complex"), np.dstack([v.real, v.imag])) for n, v in pair.items()}
    first = scene.assign(parts)
    cube = stacked(first, first * 2).transpose(*order, "complex")
    cut = "[1,2:,3:]" if order[0] == "time" else "[2:,3:,1]"
    out = to_tiff(gpuproc, saved(gpuproc, cube), "--vv", f"vv{cut}", "--vh", f"/VH{cut}")
    assert_allclose(maps.read_raster(out)["C11"], abs(2 * pair["VV"][2:, 3:]) ** 2, 1e-5)
    assert_placed(out, (588980 + 3 * 20, 20, 0, 8930820 - 2 * 10, 0, -10))


def mapped(scene, attributes, reference="crs", name="crs"):
    made = scene.drop_vars("crs").assign({name: ((), 0, attributes)})
    for image in ("VV", "VH"):
        made[image].attrs = {"grid_mapping": reference}
    return made


def in_kilometres(scene):
    return scene.assign_coords({a: (a, scene[a].data / 1000, {"units": "km"}) for a in "xy"})


def with_attribute(scene, crs):
    return scene.drop_vars("crs").assign(VV=scene.VV.drop_vars("crs").assign_attrs(crs=crs))


SPELLINGS = {
    "parameters": lambda s: mapped(s, UTM),
    "extended": lambda s: mapped(s, s.crs.attrs, "other: lat lon utm: x y", "utm"),
    "kilometres": in_kilometres,
    "parameters in km": lambda s: mapped(
        in_kilometres(s), UTM | dict(false_easting=500, false_northing=1e4)
    ),
    "code": lambda s: with_attribute(s, f"epsg:{EPSG}"),
    "proj": lambda s: s.drop_vars("crs").assign_attrs(crs=maps.system().ExportToProj4()),
    "snap": lambda s: mapped(
        s.drop_vars(["x", "y"]),
        {"wkt": s.crs.crs_wkt, "i2m": "20.0,0.0,0.0,-10.0,588980.0,8930820.0"},
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_of_the_coordinate_system(gpuproc, scene, name):
    out = to_tiff(gpuproc, saved(gpuproc, SPELLINGS[name](scene)))
    raster = gdal.Open(str(out))
    assert_allclose(raster.GetGeoTransform(), TRANSFORM, rtol=0, atol=1e-6)  # Kilometres round.
    assert raster.GetSpatialRef().GetAuthorityCode(None) == str(EPSG)


def on_globe(raster, column=3, row=5):
    """The longitude and latitude at which GDAL puts a pixel's corner, on the raster's own datum."""
    system = raster.GetSpatialRef().Clone()
    target = osr.SpatialReference()
    target.ImportFromProj4(f"+proj=longlat +a={system.GetSemiMajor()} +b={system.GetSemiMinor()}")
    system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    x, y = gdal.ApplyGeoTransform(raster.GetGeoTransform(), column, row)
    return osr.CoordinateTransformation(system, target).TransformPoint(x, y)[:2]


@pytest.mark.parametrize("code", [32719, 3413, 3031, 3035, 5070, 2154, 6933, 3395, 32661, 27700])
@pytest.mark.parametrize("version", ["WKT1", "WKT2"])
def test_our_cf_parameters_alone_place_the_image(gpuproc, scene, code, version):
    """GDAL's netCDF driver is the judge of them, and then they are read back."""
    grid = (412000.0, 20.0, 0.0, 1530820.0, 0.0, -10.0)
    bands = {"VV": scene.VV.data, "VH": scene.VH.data}
    source = write_raster(gpuproc.folder / "a.tif", bands, transform=grid, code=code)
    scene = scene.assign_coords(dict(zip("yx", centres(grid, 7, 7), strict=True)))
    scene.crs.attrs["crs_wkt"] = maps.system(code).ExportToWkt([f"FORMAT={version}"])
    out = gpuproc.process("covariance", saved(gpuproc, scene), "--format", "planes").path
    with h5py.File(out, "a") as file:
        for name in ("crs_wkt", "spatial_ref", "GeoTransform"):
            del file["spatial_ref"].attrs[name]
        del file.attrs["crs_wkt"]
    expected = on_globe(gdal.Open(str(source)))
    assert_allclose(on_globe(gdal.Open(f"NETCDF:{out}:C11")), expected, atol=1e-8)
    assert_allclose(on_globe(gdal.Open(str(to_tiff(gpuproc, out)))), expected, atol=1e-8)


def test_a_rotated_pole_is_kept_or_refused(gpuproc, scene):
    pole = dict(grid_north_pole_latitude=41.5, grid_north_pole_longitude=-171.0)
    turned = scene.rename(y="rlat", x="rlon").assign_coords(
        rlat=("rlat", -np.arange(7.0), {"units": "degrees", "standard_name": "grid_latitude"}),
        rlon=("rlon", np.arange(7.0), {"units": "degrees", "standard_name": "grid_longitude"}),
    )
    named = mapped(turned, pole | {"grid_mapping_name": "rotated_latitude_longitude"})
    source = saved(gpuproc, named)
    out = gpuproc.process("covariance", source, "--format", "planes").path
    assert_allclose(on_globe(gdal.Open(f"NETCDF:{out}:C11"), 0.5, 0.5), (9, 48.5), atol=1e-9)
    with h5py.File(out) as file:
        assert pole.items() <= dict(file["spatial_ref"].attrs).items()
        assert file["row"].attrs["standard_name"] == "grid_latitude"
    for name in ("geotiff", "polsarpro"):
        assert "write HDF5" in gpuproc.refuses(2, "covariance", source, "--format", name)
    with h5py.File(
        gpuproc.process("covariance", saved(gpuproc, turned.drop_vars("crs"))).path
    ) as f:
        assert "crs_wkt" not in f.attrs
    unknown = saved(gpuproc, mapped(scene, {"grid_mapping_name": "geostationary"}))
    assert "geostationary" in gpuproc.refuses(3, "covariance", unknown)


def test_a_rotated_grid_follows_a_crop(gpuproc, scene):
    rows, columns = np.mgrid[:7, :7] + 0.5
    x, x_by_column, x_by_row, y, y_by_column, y_by_row = ROTATED
    turned = scene.drop_vars(["x", "y"]).assign_coords(
        xc=(("y", "x"), x + columns * x_by_column + rows * x_by_row),
        yc=(("y", "x"), y + columns * y_by_column + rows * y_by_row),
    )
    turned.crs.attrs["GeoTransform"] = " ".join(map(str, ROTATED))
    crop = turned.isel(y=slice(2, None), x=slice(3, None))
    moved = (x + 3 * 16 + 2 * 12, 16, 12, y + 3 * 12 - 2 * 16, 12, -16)
    assert_scene(gpuproc, crop, crop, transform=moved)

    ours = gpuproc.process("covariance", saved(gpuproc, turned), "--format", "planes").path
    with xr.open_dataset(ours, engine="h5netcdf") as result:
        again = saved(gpuproc, result.isel(row=slice(2, None), column=slice(3, None)))
    assert_placed(to_tiff(gpuproc, again), moved)


def test_opera_cslc(gpuproc, rng):
    pair = channels(rng, 9, 5, ["VV", "VH"])
    y, x = centres(TRANSFORM, 9, 5)
    with h5py.File(source := gpuproc.folder / "cslc.h5", "w") as file:
        data = file.create_group("data")
        data.update(pair | dict(x_coordinates=x, y_coordinates=y, projection=np.int32(EPSG)))
        data["flattening_phase"] = np.zeros((9, 5))
        for name in pair:
            data[name].attrs["grid_mapping"] = np.bytes_("projection")
            file[f"quality_assurance/statistics/data/{name}/power/mean"] = 1.0
    out = to_tiff(gpuproc, source)
    assert_allclose(maps.read_raster(out)["C22"], abs(pair["VH"]) ** 2, 1e-5)
    assert_placed(out, TRANSFORM)
