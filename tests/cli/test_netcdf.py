"""netCDF's conventions, against netCDF4-python, and our outputs in the readers built on netCDF."""

import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import noise
from support.formats import compound, read_back
from support.scenes import channels

netCDF4 = pytest.importorskip("netCDF4")

# conda-forge's GDAL has these drivers only for HDF5 1.14.
needs_gdal = pytest.mark.skipif(
    not {"HDF5", "netCDF"} <= set(subprocess.getoutput("gdalinfo --formats").split()),
    reason="GDAL is not installed, or cannot read HDF5 and netCDF",
)
STORED = [-127, -56, -9, -1, 0, 3, 100]
# name: (type, _FillValue, other attributes)
VARIABLES = {
    "fill": ("f4", -9, {}),
    "fill of zero": ("f8", 0, {}),
    "integer fill": ("i4", -9, {}),
    "missing values": ("i2", None, dict(missing_value=np.int16([-9, 100]))),
    "both markers": ("f4", 3, dict(missing_value=np.float32(-9))),
    "range": ("i2", None, dict(valid_range=np.int16([-9, 3]), valid_min=np.int16(0))),
    "least and most": ("f4", None, dict(valid_min=np.float32(-1), valid_max=np.float32(99))),
    "unsigned": ("i1", False, dict(_Unsigned="true")),
    "signed": ("i1", False, dict(_Unsigned="false")),
    "unsigned fill": ("i2", -1, dict(_Unsigned="true", valid_max=np.int16(-9))),
    "wide unsigned": ("i4", 0, dict(_Unsigned="true")),
    "packed": ("i2", -9, dict(scale_factor=0.5, add_offset=10.0, missing_value=np.int16(3))),
    "packed unsigned": ("i1", -1, dict(_Unsigned="true", scale_factor=0.25)),
    "neutral packing": ("i2", -9, dict(scale_factor=1.0, add_offset=0.0)),
    "marker of another type": ("i1", False, dict(missing_value=np.int16(200))),
    **{f"default fill of {kind}": (kind, None, {}) for kind in ("i1", "i2", "i8", "f4", "f8")},
}


@pytest.mark.filterwarnings("ignore:WARNING")
@pytest.mark.parametrize("kind, fill, attributes", VARIABLES.values(), ids=VARIABLES)
def test_values_are_those_of_netcdf4_python(gpuproc, kind, fill, attributes):
    path = gpuproc.folder / "x.nc"
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("n", len(STORED) + 1)
        variable = file.createVariable("x", kind, ["n"], fill_value=fill)
        variable[: len(STORED)] = STORED
        if fill is False:
            variable[-1] = 1
        variable.setncatts(attributes)
    with netCDF4.Dataset(path) as file:
        if attributes.get("_Unsigned") == "false":  # Before 1.6.3, any text meant true.
            file.set_auto_scale(False)
        expected = file["x"][:].astype("f8").filled(np.nan)
    values, log = read_back(gpuproc, path)
    assert_array_equal(values, expected)
    assert (values.dtype == "f4") == (kind == "f4")
    assert ("does not fit" in log) == ("missing_value" in attributes and kind == "i1")


def test_the_default_fill_is_a_value_outside_netcdf(gpuproc):
    assert_array_equal(read_back(gpuproc, gpuproc.file(x=np.uint16([65535, 1])))[0], [65535, 1])


def test_a_filled_pixel_is_left_out_of_its_look(gpuproc):
    path = gpuproc.folder / "scene.nc"
    with netCDF4.Dataset(path, "w") as file:
        for name, size in dict(y=4, x=4, part=2).items():
            file.createDimension(name, size)
        for name in ("HH", "HV"):
            file.createVariable(name, "f4", ["y", "x", "part"], fill_value=-9999)[:] = 1
        file["HH"][1, 2] = np.ma.masked
    assert gpuproc.process("covariance", path, "--looks", "4x4")["C"][0, 0, 0, 0] == 2


@pytest.mark.parametrize(
    "marker, missing",
    [(np.float32(0), [0]), (np.complex64(-9 - 9j), [2]), (np.float32(-9), [2, 3])],
)
def test_markers_of_complex_values(gpuproc, marker, missing):
    values = np.complex64([0, 5, -9 - 9j, 1 - 9j])
    path = gpuproc.file(x=values)
    with h5py.File(path, "r+") as file:
        file["x"].attrs["_FillValue"] = marker
    values[missing] = np.nan
    assert_array_equal(read_back(gpuproc, path)[0], values)


def test_a_real_file_from_snap(gpuproc, samples):
    path = samples / "geocoded/sentinel1_c2.nc"
    with netCDF4.Dataset(path) as file:
        expected = file["C11"][:].filled(np.nan)
    assert np.isnan(expected).any()
    assert_array_equal(read_back(gpuproc, path, name="C11")[0], expected)


WAYS = [[], ["--compress"], ["--parts", 2]]


@needs_gdal
@pytest.mark.parametrize("way", WAYS)
def test_gdal_sees_invalid_pixels_and_which_way_is_up(gpuproc, rng, way):
    data = channels(rng, 6, 5)
    data["HH"][1, 2] = np.nan
    out = gpuproc.process("decompose", gpuproc.file(**data), "--boxcar", 3, *way)
    assert np.isnan(out["alpha"][1, 2])
    for name, rows in (f"HDF5:{out.path}://alpha", 1), (f"NETCDF:{out.path}:alpha", -1):
        copy = gpuproc.folder / "copy.bin"
        subprocess.run(["gdal_translate", "-q", "-of", "ENVI", name, copy], check=True)
        assert_array_equal(np.fromfile(copy, "f4").reshape(6, 5)[::rows], out["alpha"])
    band = json.loads(subprocess.check_output(["gdalinfo", "-json", name]))["bands"][0]
    assert np.isnan(float(band["noDataValue"]))


@pytest.mark.parametrize("way", WAYS)
def test_netcdf_shows_complex_variables(gpuproc, rng, way):
    out = gpuproc.process("covariance", gpuproc.file(**channels(rng, 4, 3)), *way)
    with netCDF4.Dataset(out.path) as file:
        assert file["C"].dimensions == ("row", "column", "i", "j")
        assert_array_equal(np.asarray(file["C"][:]).view("c8"), out["C"])
    if shutil.which("ncdump"):
        header = subprocess.check_output(["ncdump", "-h", out.path], text=True)
        assert "complex64 C(row, column, i, j)" in header


def test_an_array_may_have_the_name_of_the_complex_type(gpuproc, rng):
    values = noise(rng, 5)
    assert_array_equal(
        read_back(gpuproc, gpuproc.file(complex64=values), name="complex64")[0], values
    )


OCTAVE = ["--complex-names", "real,imag"]


@pytest.mark.parametrize("way", WAYS)
def test_complex_names_for_octave(gpuproc, rng, way):
    source = gpuproc.file(**channels(rng, 4, 3))
    usual = gpuproc.process("covariance", source)["C"]
    out = gpuproc.process("covariance", source, *OCTAVE, *way)
    assert_array_equal(out["C"], compound(usual, names=("real", "imag")))
    assert_allclose(gpuproc.process("covariance", out.path)["C"], usual)


def test_merged_shards_keep_their_complex_names(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 4, 3))
    expected = gpuproc.process("covariance", source, *OCTAVE)["C"]
    job = ["covariance", source, "c.h5", "--no-sync", "--device", "cpu"]
    gpuproc.run(*job, "--shard", "0/2", *OCTAVE)
    before = set(gpuproc.folder.iterdir())
    gpuproc.run(*job, "--shard", "1/2")
    gpuproc.run("merge", "c.h5", code=3)
    (set(gpuproc.folder.iterdir()) - before).pop().unlink()
    gpuproc.run(*job, "--shard", "1/2", *OCTAVE)
    assert "--copy" in gpuproc.run("merge", "c.h5", "--complex-names", "r,i", code=2).stderr
    for options in [], ["--copy", "--keep-parts"]:
        gpuproc.run("merge", "c.h5", "--no-sync", *options)
        with h5py.File(gpuproc.folder / "c.h5") as file:
            assert_array_equal(file["C"][()], expected)
    gpuproc.run("merge", "c.h5", "--copy", "--overwrite", "--complex-names", "r,i")
    with h5py.File(gpuproc.folder / "c.h5") as file:
        assert_array_equal(file["C"][()], expected.view("c8"))


def test_complex_names_that_do_not_apply_are_refused(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 4, 3))
    assert "HDF5" in gpuproc.refuses(2, "covariance", source, *OCTAVE, "--format", "polsarpro")
    assert "real,imag" in gpuproc.refuses(2, "covariance", source, "--complex-names", "x,y")
