"""A wheel from make-wheel needs nothing of the machine but its C and C++ libraries."""

import re
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from support.program import ROOT

import gpuproc

BUNDLED = Path(gpuproc.__file__).with_name("bundled")
pytestmark = pytest.mark.skipif(not BUNDLED.exists(), reason="it was installed from source")


def test_it_loads_no_library_and_no_font_of_the_machine():
    script = f"""
import numpy, xarray
def mapped(): return {{line.split()[-1] for line in open("/proc/self/maps") if " /" in line}}
before = mapped()
import gpuproc
gpuproc.search("{ROOT}/data/echo.h5", "hits.h5", png="hits.png", compress=True, device="cpu")
gpuproc.matmul(a=numpy.eye(9), b=numpy.eye(9), device="cpu")
print(*mapped() - before)
"""
    new = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = " ".join(path for path in new if path.startswith(str(BUNDLED)))
    assert all(name in ours for name in ("hdf5", "cairo", "openblas", "DejaVuSans"))
    others = [
        path
        for path in new
        if not path.startswith((str(BUNDLED.parent), sys.base_prefix + "/lib/python"))
    ]
    assert all(re.search(r"/lib(resolv|mvec|dl|rt|pthread)\.so", path) for path in others), others


def test_module_and_program_take_rasterios_gdal_if_the_machines_does_not_load(program, monkeypatch):
    pytest.importorskip("rasterio")
    for release in range(26, 60):
        Path(f"libgdal.so.{release}").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path.cwd()), prepend=":")
    script = """
import gpuproc, numpy, xarray
ones = xarray.DataArray(numpy.ones((2, 2), "c8"), dict(lat=[2.0, 1], lon=[1.0, 2]))
gpuproc.covariance(out="c2.tif", hh=ones, hv=ones)
print(open("/proc/self/maps").read())
"""
    assert "rasterio.libs/libgdal" in subprocess.check_output(
        [sys.executable, "-c", script], text=True
    )
    with h5py.File(program.process("decompose", "c2.tif", "--products", "span").path) as file:
        assert "WGS 84" in file.attrs["crs_wkt"]
        assert (file["span"][()] == 2).all()


def test_each_library_has_its_licence():
    notice = (BUNDLED / "licences/NOTICE.txt").read_text()
    assert all(name in notice for name in ("LGPL", "hdf5=", "cairo=", "scipy-openblas32=="))
    texts = {path.name: path.read_text() for path in (BUNDLED / "licences").glob("*.txt")}
    assert "Castro Lopo" in texts["libsndfile1.txt"]
    assert "OpenBLAS" in texts["scipy-openblas32.txt"]
    assert (BUNDLED / "licences/common-licenses/LGPL-2.1").exists()
