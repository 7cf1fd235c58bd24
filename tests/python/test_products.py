"""An open h5py file or a DataTree stands for its product, also if that is on a server."""

import lzma
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from reference import noise
from support.maps import add_grid
from support.program import DEVICE, ROOT
from support.scenes import add_swath, channels

import gpuproc

GRID = "/science/LSAR/GCOV/grids/frequencyA"
STORAGE = {"chunks": (64, 64), "compression": "gzip", "shuffle": True}


@pytest.fixture
def server(tmp_path):
    """Serves the test's folder on loopback, and lists the ranges of bytes that it has sent."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str((tmp_path / self.path[1:]).stat().st_size))
            self.end_headers()

        def do_GET(self):
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            with (tmp_path / self.path[1:]).open("rb") as file:
                file.seek(first)
                body = file.read(last + 1 - first)
            sent.append(range(first, first + len(body)))
            self.send_response(206)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{listening.server_port}", sent
        listening.shutdown()


def opened_as(kind, stream):
    if kind == "h5py":
        return h5py.File(stream)
    if not hasattr(xr, "open_datatree"):
        pytest.skip("this xarray has no DataTree")
    return xr.open_datatree(stream, engine="h5netcdf", phony_dims="sort")


def assert_as_from_the_path(found, expected):
    assert set(found.data_vars) == set(expected.data_vars)
    for name, variable in expected.data_vars.items():
        np.testing.assert_array_equal(found[name].values, variable.values, name)
    assert found.attrs | {"input": ""} == expected.attrs | {"input": ""}


@pytest.mark.parametrize("kind", ["h5py", "tree"])
def test_a_crop_over_http_fetches_only_its_own_chunks(rng, server, kind):
    fsspec = pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    images = {name: rng.gamma(4, size=(400, 320)).astype("f4") for name in ("HHHH", "HVHV")}
    images["numberOfLooks"] = rng.uniform(3, 5, (400, 320)).astype("f4")
    images["mask"] = (rng.random((400, 320)) > 0.1).astype("u1")
    add_grid("gcov.h5", "GCOV", images, **STORAGE)
    job = {"rows": (128, 256), "columns": (70, 190), "boxcar": 5, "chunk_rows": 20}
    address, sent = server
    remote = fsspec.filesystem("http").open(f"{address}/gcov.h5", cache_type="none")
    with remote as stream, opened_as(kind, stream) as product:
        found = gpuproc.decompose(product, device=DEVICE, **job)
    expected = gpuproc.decompose("gcov.h5", device=DEVICE, **job)
    assert_as_from_the_path(found, expected)
    assert found.spatial_ref.attrs == expected.spatial_ref.attrs
    with h5py.File("gcov.h5") as file:
        for name in images:
            stored = file[GRID][name].id
            chunks = map(stored.get_chunk_info, range(stored.get_num_chunks()))
            middles = {c.chunk_offset: c.byte_offset + c.size // 2 for c in chunks}
            fetched = [at for at, byte in middles.items() for part in sent if byte in part]
            assert fetched == [(128, 64), (128, 128), (192, 64), (192, 128)], name


@pytest.mark.parametrize("kind", ["h5py", "tree"])
def test_a_group_chooses_its_band_and_keeps_the_masks(rng, kind):
    for frequency, columns in ("A", 30), ("B", 20):
        add_swath("rslc.h5", channels(rng, 24, columns), frequency=frequency, valid=[(2, 17)])
    group = "/science/LSAR/RSLC/swaths/frequencyB"
    with h5py.File("rslc.h5", "a") as file:
        file[group]["inputDataExceptionMask"] = np.where(
            rng.random((24, 20)) > 0.2, 0xF00, 0x700
        ).astype("u2")
        file[group]["inputDataExceptionMask"].attrs["_FillValue"] = np.uint16(255)
    expected = gpuproc.covariance("rslc.h5", nisar_frequency="B", boxcar=3, device=DEVICE)
    with open("rslc.h5", "rb") as stream, opened_as(kind, stream) as product:
        assert_as_from_the_path(
            gpuproc.covariance(product[group], boxcar=3, device=DEVICE), expected
        )


def test_chunks_that_were_never_written_are_missing(rng):
    add_grid("gslc.h5", "GSLC", {"HH": noise(rng, 128, 128), "HV": noise(rng, 128, 128)}, **STORAGE)
    with h5py.File("gslc.h5", "a") as file:
        grid = file[GRID.replace("GCOV", "GSLC")]
        del grid["HV"]
        grid.create_dataset("HV", (128, 128), "c8", **STORAGE)[64:] = noise(rng, 64, 128)
        grid["HV"][64:, :64] = 0
    with open("gslc.h5", "rb") as stream, h5py.File(stream) as product:
        found = gpuproc.covariance(product, device=DEVICE)
        values = gpuproc.scale(product[GRID.replace("GCOV", "GSLC")]["HV"], factor=1).HV
    assert_as_from_the_path(found, gpuproc.covariance("gslc.h5", device=DEVICE))
    assert values[:64].isnull().all() and (values[64:, :64] == 0).all()


def test_any_file_or_group_of_it_with_its_attributes():
    expected = gpuproc.spectrum(ROOT / "data/echo.h5", device="cpu")
    with h5py.File(ROOT / "data/echo.h5") as file, h5py.File("two.h5", "w") as both:
        assert_as_from_the_path(gpuproc.spectrum(file, device="cpu"), expected)
        for name in "first", "second":
            file.copy("/", both, name)
        assert_as_from_the_path(gpuproc.spectrum(both["second"], device="cpu"), expected)
    with pytest.raises(gpuproc.InputError, match="closed"):
        gpuproc.spectrum(file)


@pytest.mark.parametrize(("name", "dataset"), [("matlab_array.mat", "a2x2"), ("octave.h5", "HH")])
def test_column_major_files_keep_their_writers_axes(samples, name, dataset):
    path, job = samples / "formats" / name, {"dataset": dataset, "factor": 2, "device": DEVICE}
    with path.open("rb") as stream, h5py.File(stream) as file:
        assert_as_from_the_path(gpuproc.scale(file, **job), gpuproc.scale(path, **job))


@pytest.mark.parametrize("kind", ["h5py", "tree"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("geocoded/gcov_quad.h5.xz", {"calibrate": "sigma0"}),
        ("geocoded/gslc_quad.h5.xz", {"looks": (2, 2)}),
        ("polsar/alos_rio_branco_rslc.h5", {}),
    ],
)
def test_products_that_others_wrote(samples, kind, name, options):
    stored = (samples / name).read_bytes()
    Path("product.h5").write_bytes(lzma.decompress(stored) if name.endswith("xz") else stored)
    with open("product.h5", "rb") as stream, opened_as(kind, stream) as product:
        found = gpuproc.decompose(product, device=DEVICE, **options)
    assert_as_from_the_path(found, gpuproc.decompose("product.h5", device=DEVICE, **options))
