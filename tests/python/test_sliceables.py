"""Arrays that are not in memory are read piece by piece."""

import itertools
import subprocess
import sys
import threading
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from reference import noise
from support.program import DEVICE
from support.scenes import varied_channels
from support.sliceables import Noting

import gpuproc


def scene_of(rng, rows=300, columns=280):
    return {name: z.astype("c8") for name, z in varied_channels(rng, rows, columns).items()}


def assert_same_values(found, expected):
    assert set(found.data_vars) == set(expected.data_vars)
    for name in expected.data_vars:
        np.testing.assert_array_equal(found[name].values, expected[name].values, name)


@pytest.mark.parametrize("max_memory", [None, "2M"])
@pytest.mark.parametrize("chunks", [(32, 64), (300, 50), (7, 280), (150, 140)])
def test_each_chunk_is_read_once_with_survey_and_windows(rng, chunks, max_memory):
    scene = scene_of(rng)
    given = {name: Noting(values, chunks) for name, values in scene.items()}
    job = {"device": DEVICE, "max_memory": max_memory, "chunk_rows": 11}
    assert_same_values(gpuproc.decompose(given, **job), gpuproc.decompose(scene, **job))
    for array in given.values():
        assert set(array.reads().values()) == {1}
        assert len(array.keys) == len(array.reads())


@pytest.mark.parametrize("command", ["change", "despeckle", "coherence", "phase_link"])
@pytest.mark.parametrize("chunks", [(1, 16, 32), (4, 32, 32)])
def test_each_chunk_of_a_series_is_read_once(rng, command, chunks):
    stack = noise(rng, 6, 70, 60).astype("c8")
    given, call = Noting(stack, chunks), getattr(gpuproc, command)
    job = {"device": DEVICE, "chunk_rows": 9} | ({"looks": (2, 2)} if command == "change" else {})
    assert_same_values(call({"VV": given}, **job), call({"VV": stack}, **job))
    assert set(given.reads().values()) == {1}


def test_pulses_and_arrays_without_chunks(rng):
    echo, tx = noise(rng, 40, 3000), noise(rng, 40, 64)
    job = {"ranges": range(2900), "sr": 1, "integrate": 8, "device": DEVICE}
    expected = gpuproc.spectrum(echo=echo, tx=tx, **job)
    given = Noting(echo, (3, 1000))
    found = gpuproc.spectrum(echo=given, tx=Noting(tx), **job)
    np.testing.assert_allclose(found.power, expected.power, 1e-5)
    assert set(given.reads().values()) == {1}
    long = Noting(rng.normal(size=1_000_000))
    np.testing.assert_array_equal(gpuproc.scale(long, factor=2).data, 2 * long.values)
    assert len(long.keys) > 1
    assert sum(long.values[key].size for key in long.keys) == long.values.size


def test_a_job_that_passes_over_its_input_twice_reads_it_once(rng):
    """The period's offset is measured first."""
    echo = Noting(np.tile(noise(rng, 100, 3000).astype("c8") + 2, (20, 1)), (50, 1500))
    job = {"tx": noise(rng, 64), "ranges": range(0, 2900, 400), "sr": 1, "max_memory": "20M"}
    found = gpuproc.spectrum(echo=echo, device=DEVICE, **job)
    expected = gpuproc.spectrum(echo=echo.values, device=DEVICE, **job)
    np.testing.assert_allclose(found.power, expected.power, 1e-5)
    assert set(echo.reads().values()) == {1}


def test_a_crop_reads_only_its_own_chunks(rng):
    given = {name: Noting(values, (32, 32)) for name, values in scene_of(rng).items()}
    gpuproc.decompose(given, rows=(64, 160), columns=(32, 96), looks=(4, 4), chunk_rows=3)
    for array in given.values():
        assert array.reads() == dict.fromkeys(itertools.product((2, 3, 4), (1, 2)), 1)


def test_the_next_band_is_asked_for_while_this_one_is_awaited(rng):
    asked = [threading.Event() for _ in range(9)]
    asked[-1].set()

    def wait_for_the_next(key):
        band = key[0].start // 10
        asked[band].set()
        assert band % 2 == 1 or asked[band + 1].wait(20)

    values = rng.normal(size=(80, 50))
    found = gpuproc.scale(Noting(values, (10, 50), wait_for_the_next), factor=2, chunk_rows=2)
    np.testing.assert_array_equal(found.data, 2 * values)


@pytest.mark.parametrize("kind", ["h5py", "zarr", "dask", "netcdf", "netcdf4"])
def test_arrays_of_other_libraries_with_their_packing(rng, kind):
    stored = rng.integers(-5, 100, (50, 40)).astype("i2")
    packing = {"_FillValue": np.int16(-1), "scale_factor": 0.5}
    if kind.startswith("netcdf"):
        file = xr.Dataset({"x": (("a", "b"), stored, packing)})
        file.to_netcdf("a.nc", engine="h5netcdf", encoding={"x": {"chunksizes": (16, 16)}})
    if kind == "h5py":
        given = h5py.File("a.h5", "w").create_dataset("x", data=stored, chunks=(16, 16))
        given.attrs.update(packing)
    elif kind == "zarr":
        given = pytest.importorskip("zarr").array(stored, chunks=(16, 16))
        given.attrs.update({"_FillValue": -1, "scale_factor": 0.5})
    elif kind == "dask":
        uneven = pytest.importorskip("dask.array").from_array(stored, ((3, 0, 30, 17), (39, 1)))
        given = xr.DataArray(uneven, attrs=packing)
    elif kind == "netcdf4":
        given = pytest.importorskip("netCDF4").Dataset("a.nc")["x"]
    else:
        given = xr.open_dataset("a.nc", engine="h5netcdf").x
    [scaled] = gpuproc.scale(given, factor=4, device=DEVICE).data_vars.values()
    np.testing.assert_array_equal(scaled, np.where(stored == -1, np.nan, 2.0 * stored))
    assert kind != "netcdf" or not given.variable._in_memory


def test_a_view_that_xarray_has_not_loaded_is_read_along_the_stored_chunks(rng):
    stored = Noting(rng.normal(size=(60, 50)), (16, 20))

    class Backend(xr.backends.BackendArray):
        shape, dtype = stored.shape, stored.dtype

        def __getitem__(self, key):
            return stored[key.tuple]

    encoding = {"preferred_chunks": {"y": 16, "x": 20}}
    lazy = xr.Variable(("y", "x"), xr.core.indexing.LazilyIndexedArray(Backend()), None, encoding)
    found = gpuproc.scale(
        xr.Dataset({"v": lazy})[{"y": slice(5, 40), "x": slice(23, 50)}], factor=2
    )
    np.testing.assert_array_equal(found.v, 2 * stored.values[5:40, 23:])
    assert stored.reads() == dict.fromkeys(itertools.product((0, 1, 2), (1, 2)), 1)


def test_what_dask_chunks_share_is_computed_once(rng):
    da = pytest.importorskip("dask.array")
    stored = Noting(rng.normal(5, size=(64, 64)), (8, 16))
    values = da.from_array(stored, stored.chunks, name=False)
    found = gpuproc.scale(values / values.mean(), factor=2)
    np.testing.assert_allclose(found.data, 2 * stored.values / stored.values.mean())
    assert max(stored.reads().values()) <= 2
    with pytest.raises(gpuproc.InputError, match="compute_chunk_sizes"):
        gpuproc.scale(values[values > 5], factor=2)


@pytest.mark.parametrize("kind", ["dask", "zarr"])
def test_a_scene_of_ten_times_max_memory_stays_within_it(kind):
    """A band of its chunks alone is over max_memory. Each is read once all the same."""
    pytest.importorskip(kind)
    script = f"""
import re, sys, numpy as np, gpuproc
from support.sliceables import Noting
def status(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
row = np.random.default_rng(0).normal(size=(1, 20480 * 2)).astype("f4").view("c8")
def scene(rows):
    stored = [Noting(np.broadcast_to(row * k, (rows, 20480)), (256, 256)) for k in (1, 1j)]
    if "{kind}" == "dask":
        import dask.array as da
        return stored, [da.from_array(s, s.chunks, name=False).map_blocks(np.copy) for s in stored]
    import zarr
    array = zarr.zeros((rows, 20480), chunks=(256, 256), dtype="c8", store=f"{{rows}}.zarr")
    for top in range(0, rows, 256):
        for left in range(0, 20480, 2048):
            array[top : top + 256, left : left + 2048] = row[:, left : left + 2048]
    return [], [array, array]
job = dict(looks=(16, 16), device="cpu", max_memory="40M", threads=2)
hh, hv = scene(256)[1]
gpuproc.covariance(hh=hh, hv=hv, columns=(0, 512), **job)
stored, (hh, hv) = scene(1280)
assert hh.nbytes + hv.nbytes >= 10 * 40 << 20
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
gpuproc.covariance(out="c2.h5", hh=hh, hv=hv, **job)
assert all(set(array.reads().values()) == {{1}} for array in stored)
print(status("VmHWM") - before)
"""
    tests = Path(__file__).parents[1]
    words = [sys.executable, "-c", f"import sys; sys.path.append({str(tests)!r})\n{script}"]
    assert float(subprocess.check_output(words, timeout=100)) < 40


def test_a_failure_of_the_array_is_the_cause_and_leaves_no_file(rng):
    failure = ConnectionError("the bucket is gone")

    def fail_late(key):
        if key[0].start >= 200:
            raise failure

    given = {name: Noting(values, (50, 280), fail_late) for name, values in scene_of(rng).items()}
    with pytest.raises(gpuproc.InputError, match=r"input:/\w\w\[2\d0:.*bucket is gone") as raised:
        gpuproc.covariance(given, "c3.h5", chunk_rows=10)
    assert raised.value.__cause__ is failure
    assert not list(Path().iterdir())
    liar = Noting(np.ones((4, 5)))
    liar.shape = (4, 9)
    with pytest.raises(gpuproc.InputError, match=r"shape \(4, 5\), not \(4, 9\)"):
        gpuproc.scale(liar, factor=2)
    liar.shape, liar.dtype = (4, 5), np.dtype("i2")
    with pytest.raises(gpuproc.InputError, match="float64"):
        gpuproc.scale(liar, factor=2)


def test_ctrl_c_does_not_wait_for_an_array_that_is_stuck(request):
    stuck, released = threading.Event(), threading.Event()
    request.addfinalizer(released.set)
    pressed = []

    def press(share):
        if stuck.is_set():
            pressed.append(time.monotonic())
            raise KeyboardInterrupt

    given = Noting(np.ones((4, 5)), on_read=lambda key: (stuck.set(), released.wait()))
    with pytest.raises(KeyboardInterrupt):
        gpuproc.scale(given, "out.h5", factor=2, progress=press)
    assert time.monotonic() - pressed[0] < 1
    assert not list(Path().iterdir())
    assert gpuproc.scale(Noting(np.ones(3)), factor=2).data.sum() == 6


def test_an_array_may_call_gpuproc_itself():
    def call(key):
        assert gpuproc.scale(Noting(np.ones(3)), factor=2).data.sum() == 6
        assert gpuproc.scale(np.ones(3), factor=2).data.sum() == 6

    assert gpuproc.scale(Noting(np.ones((4, 5)), (2, 5), call), factor=2).data.sum() == 40
