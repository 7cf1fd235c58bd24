"""Geocoded inputs for the tests and the benchmark, and outputs as GDAL sees them."""

import h5py
import numpy as np
import pytest

TRANSFORM = (588980.0, 20.0, 0.0, 8930820.0, 0.0, -10.0)
EPSG = 32719


def gdal():
    module = pytest.importorskip("osgeo.gdal")
    module.UseExceptions()
    return module


def system(code=EPSG):
    made = pytest.importorskip("osgeo.osr").SpatialReference()
    made.ImportFromEPSG(code)
    return made


def terms_of(channels):
    """GCOV's upper triangle for single looks of the channels, in their order."""
    names = list(channels)
    products = {
        a + b: channels[a] * channels[b].conj() for i, a in enumerate(names) for b in names[i:]
    }
    return {n: v.real.astype("f4") if n[:2] == n[2:] else v for n, v in products.items()}


def centres(transform, rows, columns):
    x, dx, _, y, _, dy = transform
    return y + dy * (np.arange(rows) + 0.5), x + dx * (np.arange(columns) + 0.5)


def add_grid(path, product, images, frequency="A", wkt=None, shape=None, **storage):
    """Adds a sub-band in the layout of NISAR's GCOV or GSLC to the file at `path`."""
    shape = shape or next(iter(images.values())).shape
    with h5py.File(path, "a") as file:
        group = file.create_group(f"science/LSAR/{product}/grids/frequency{frequency}")
        group["yCoordinates"], group["xCoordinates"] = centres(TRANSFORM, *shape)
        group["xCoordinates"].attrs["units"] = group["yCoordinates"].attrs["units"] = "meters"
        group["projection"] = np.uint32(EPSG)
        if wkt:
            group["projection"].attrs["spatial_ref"] = np.bytes_(wkt)
        for name, values in images.items():
            image = group.create_dataset(name, shape, values.dtype, **storage)
            image[: values.shape[0], : values.shape[1]] = values
            image.attrs["grid_mapping"] = np.bytes_("projection")
    return path


def write_raster(path, bands, *options, transform=TRANSFORM, code=EPSG, no_data=None):
    """A GeoTIFF or, by its name, an ENVI file. `bands` is a list, or a dictionary of named ones."""
    gdal_array = pytest.importorskip("osgeo.gdal_array")
    images = list(bands.values()) if isinstance(bands, dict) else bands
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(images[0].dtype)
    driver = gdal().GetDriverByName("GTiff" if path.suffix == ".tif" else "ENVI")
    raster = driver.Create(str(path), *images[0].shape[::-1], len(images), kind, list(options))
    if transform:
        raster.SetGeoTransform(transform)
        raster.SetProjection(system(code).ExportToWkt())
    for number, image in enumerate(images, 1):
        band = raster.GetRasterBand(number)
        band.WriteArray(image)
        if isinstance(bands, dict):
            band.SetDescription(list(bands)[number - 1])
        if no_data is not None:
            band.SetNoDataValue(no_data)
    raster.FlushCache()
    return path


def read_raster(path):
    raster = gdal().Open(str(path))
    bands = [raster.GetRasterBand(i + 1) for i in range(raster.RasterCount)]
    return {band.GetDescription(): band.ReadAsArray() for band in bands}


def assert_placed(name, transform, code=EPSG):
    """GDAL must put the raster `name` there."""
    raster = gdal().Open(str(name))
    np.testing.assert_allclose(raster.GetGeoTransform(), transform, rtol=1e-13, atol=1e-12)
    same = ["IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES"]
    assert raster.GetSpatialRef().IsSame(system(code), same)
