"""A wheel from make-wheel needs nothing of the machine but its C and C++ libraries."""

import re
import subprocess
import sys
import wave
from importlib import metadata
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.program import ROOT

import gpuproc

BUNDLED = Path(gpuproc.__file__).with_name("bundled")
pytestmark = pytest.mark.skipif(not BUNDLED.exists(), reason="it was installed from source")


def test_it_loads_all_its_libraries_and_none_of_the_machine():
    with wave.open("samples.wav", "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.arange(200, dtype="i2").tobytes())
    script = f"""
import numpy, xarray
def mapped(): return {{line.split()[-1] for line in open("/proc/self/maps") if " /" in line}}
xarray.Dataset(dict(a=("x", numpy.ones(1))), dict(x=[0]))  # This imports Dask, if there is one.
before = mapped()
import gpuproc
gpuproc.search("{ROOT}/data/echo.h5", "hits.h5", png="hits.png", compress=True, device="cpu")
gpuproc.matmul(a=numpy.eye(9), b=numpy.eye(9), device="cpu")
gpuproc.correlate("samples.wav", tx=numpy.ones(4, "c8"), ranges=[0], sr=1, device="cpu")
print(*mapped() - before)
"""
    new = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert new >= set(map(str, BUNDLED.iterdir()))
    others = [
        path
        for path in new
        if not path.startswith((str(BUNDLED.parent), sys.base_prefix + "/lib/python"))
    ]
    assert all(re.search(r"/lib(dl|rt|pthread)[.-]", path) for path in others), others


def test_it_is_for_glibc_2_28():
    assert "-manylinux_2_28_" in metadata.distribution("gpuproc").read_text("WHEEL")
    for binary in [*BUNDLED.parent.rglob("*.so*"), BUNDLED.with_name("gpuproc")]:
        minors = re.findall(rb"\0GLIBC_2\.(\d+)", binary.read_bytes())
        assert max(map(int, minors)) <= 28, binary


def test_the_program_and_the_module_share_one_copy_of_the_code():
    text = b"is too short: the decimated samples span"
    files = [path for path in BUNDLED.parent.iterdir() if path.is_file()]
    assert [path.name for path in files if text in path.read_bytes()] == ["libgpuproc_code.so"]


def test_it_reads_the_latest_format_of_hdf5(program):
    values = np.arange(1200, dtype="f4").view("c8").reshape(20, 30)
    with h5py.File("latest.h5", "w", libver="latest") as file:
        file.create_dataset("data", data=values, chunks=(4, 30), compression="gzip")
    scaled = program.process("scale", "latest.h5", "--factor", 2)
    np.testing.assert_array_equal(scaled["data"], 2 * values)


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


def test_the_notice_the_metadata_and_the_manual_name_all_that_it_holds():
    wheel = metadata.distribution("gpuproc")
    notice = wheel.read_text("licenses/NOTICE.txt")
    entries = re.findall(r"^(\S+): (\S+) .*\n  Licence: (.*)", notice, re.MULTILINE)
    files, packages, licences = map(set, zip(*entries, strict=True))
    assert files - {"libgpuproc_code.so", "_native"} == {path.name for path in BUNDLED.iterdir()}

    stated = set(wheel.metadata["License-Expression"].split(" AND "))
    assert stated == {name for licence in licences for name in licence.split(" AND ")}
    assert all("GCC-exception" in name for name in stated if name.startswith("GPL"))
    texts = wheel.metadata.get_all("License-File")
    assert all(wheel.read_text(f"licenses/{text}") for text in texts)
    assert {text.partition("/")[0] for text in texts} == {*packages, "LICENSE", "NOTICE.txt"}

    manual = (ROOT / "docs/install.md").read_text().partition("## Licences")[2]
    assert [name for name in packages if f"`{name}`" not in manual] == []
    assert [name for name in stated if name not in manual] == []
