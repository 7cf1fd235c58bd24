"""The package leaves the process that it runs in as it found it."""

import logging
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from reference import noise
from support.program import DEVICE, ROOT

import gpuproc

ECHO, SCENE = ROOT / "data" / "echo.h5", ROOT / "data" / "scene.h5"


def run_python(script):
    finished = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=100, check=False
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout


def endless_pulses(rng):
    """Minutes of work on any device, in little memory."""
    echo = np.broadcast_to(noise(rng, 30_000), (2_000_000, 30_000))
    return {"echo": echo, "tx": noise(rng, 25_000), "ranges": range(2000), "device": DEVICE}


LONG_JOBS = {
    "spectrum": lambda rng: gpuproc.spectrum(out="out.h5", bin=100, **endless_pulses(rng)),
    "search": lambda rng: gpuproc.search(
        out="out.h5",
        csv="out.csv",
        pulses=range(2000),
        sample_rate=1e6,
        carrier=1e9,
        decimate=25,
        accelerations=range(1000),
        **endless_pulses(rng),
    ),
    "nonlocal": lambda rng: gpuproc.decompose(
        {name: np.broadcast_to(noise(rng, 4000), (20_000, 4000)) for name in ("HH", "HV", "VV")},
        "out.h5",
        device="cpu",
        boxcar=3,
        nonlocal_=31,
    ),
    "matmul": lambda rng: gpuproc.matmul(
        out="out.h5", device="cpu", **dict.fromkeys("ab", np.broadcast_to(1.5j, (12_000, 12_000)))
    ),
}


@pytest.mark.parametrize("job", LONG_JOBS)
def test_ctrl_c_stops_a_job_and_leaves_no_file(rng, job, request):
    """The signal comes from another thread, which so must have had the GIL."""
    before = gpuproc.spectrum(ECHO, device=DEVICE)
    pressed, ended = [], threading.Event()
    request.addfinalizer(ended.set)
    # A shell starts its background jobs with the signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))

    def press():
        while not list(Path().glob(".*.tmp")) and not ended.wait(0.01):
            pass
        if not ended.wait(0.5):
            pressed.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        LONG_JOBS[job](rng)
    assert time.monotonic() - pressed[0] < 1
    assert not list(Path().iterdir())
    np.testing.assert_allclose(gpuproc.spectrum(ECHO, device=DEVICE).power, before.power, 1e-5)


def test_a_job_that_cannot_stop_yet_leaves_no_file_and_no_lock(rng, monkeypatch):
    monkeypatch.setattr(gpuproc.jobs, "CLEAN_UP_SECONDS", 0)

    def interrupt(share):
        if list(Path().glob(".*.tmp")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpuproc.spectrum(out="out.h5", bin=100, progress=interrupt, **endless_pulses(rng))
    assert not list(Path().iterdir())
    assert gpuproc.spectrum(ECHO, "out.h5", device="cpu", threads=1)["status"] == "ok"
    gpuproc.jobs.stop_all()
    assert list(Path().iterdir()) == [Path("out.h5")]


def test_progress_is_shown_and_its_function_may_stop_the_job(rng, capsys):
    shares = []

    def follow(share):
        shares.append(share)
        if share > 0:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        gpuproc.spectrum(progress=follow, bin=100, **endless_pulses(rng) | {"ranges": range(20)})
    assert 0 < shares[-1] < 1
    gpuproc.spectrum(ECHO, progress=True)
    assert "100%" in capsys.readouterr().err


def test_messages_go_to_logging_alone(rng, caplog, capfd):
    echo = noise(rng, 4, 50)
    echo[2, 9] = np.nan
    with caplog.at_level(logging.INFO, "gpuproc"):
        gpuproc.spectrum(out="100%s.h5", echo=echo, tx=noise(rng, 16), ranges=range(9))
    said = {(record.name, record.levelname, record.getMessage()[:18]) for record in caplog.records}
    assert ("gpuproc", "WARNING", "left out 1 of 4 pu") in said
    assert any(level == "INFO" and text.startswith("wrote 100%s.h5") for _, level, text in said)
    assert capfd.readouterr() == ("", "")


def test_signals_environment_and_blas_threads_stay_as_they_were():
    pytest.importorskip("threadpoolctl")
    run_python(f"""
import ctypes, os, re, numpy, scipy.linalg, threadpoolctl, xarray
def state():
    status = open("/proc/self/status").read()
    # The C library takes the signals from 32 on for its threads.
    masks = [int(mask, 16) % 2**31 for mask in re.findall(r"Sig(?:Blk|Ign|Cgt):\\s+(\\w+)", status)]
    variables, names = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ"), []
    while variables[len(names)]:
        names.append(variables[len(names)])
    return masks, names, os.sched_getaffinity(0), blas.info()
blas = threadpoolctl.ThreadpoolController()
before = state()
import gpuproc
gpuproc.matmul(a=numpy.eye(300), b=numpy.eye(300), device="cpu")
gpuproc.spectrum("{ECHO}", png="map.png", device="{DEVICE}")
assert state() == before, (before, state())
""")


@pytest.mark.parametrize("order", ["gpuproc, h5py, rasterio", "rasterio, h5py, gpuproc"])
def test_it_works_beside_h5py_and_rasterio(order):
    pytest.importorskip("rasterio")
    first, rest = order.split(", ", 1)
    run_python(f"""
import {first}, numpy, xarray
ones = xarray.DataArray(numpy.ones((3, 4), "c8"), dict(lat=[3.0, 2, 1], lon=[1.0, 2, 3, 4]))
def draw():
    gpuproc.decompose(out="map.tif", hh=ones, hv=ones, vv=ones, products="span", overwrite=True)
if "gpuproc" in dir(): draw()
import {rest}
with h5py.File("{SCENE}") as file:
    gpuproc.covariance(file.filename, "c3.h5")
    with h5py.File("c3.h5") as made:
        assert numpy.allclose(made["C"][..., 0, 0], abs(file["HH"][()]) ** 2)
draw()
with rasterio.open("map.tif") as image:
    assert image.crs.to_epsg() == 4326 and numpy.allclose(image.read(), 4)
with rasterio.open("other.png", "w", "PNG", 1, 1, 1, dtype="uint8", transform=image.transform): pass
""")


def test_a_wide_geotiff_keeps_to_max_memory_and_leaves_gdals_cache_its_size():
    printed = run_python("""
import ctypes, re, gpuproc, numpy as np
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
options = dict(device="cpu", threads=1, compress=0)
gpuproc.covariance(dict(VV=np.ones((2, 2), "f4")), "small.tif", **options)
gdal = ctypes.CDLL(re.search(r"/\\S*/libgdal\\S*", open("/proc/self/maps").read())[0])
gdal.GDALSetCacheMax64(ctypes.c_int64(1 << 30))
scene = dict.fromkeys(["HH", "HV", "VV"], np.broadcast_to(np.complex64(1), (70, 14_000)))
before = peak()
gpuproc.covariance(scene, "wide.tif", max_memory="12M", **options)
print(peak() - before, gdal.GDALGetCacheMax() >> 20)
""")
    grown, limit = map(float, printed.split())
    assert grown < 12 + 40 and limit == 1024


def test_gdals_own_bindings_get_all_their_drivers():
    pytest.importorskip("osgeo")
    run_python("""
import gpuproc, numpy, xarray
ones = xarray.DataArray(numpy.ones((2, 2), "c8"), dict(lat=[2.0, 1], lon=[1.0, 2]))
gpuproc.decompose(out="map.tif", hh=ones, hv=ones, vv=ones, products="span")
from osgeo import gdal
assert gdal.GetDriverByName("PNG") and gdal.Open("map.tif").RasterXSize == 2
""")


def test_a_failed_write_does_not_crash_the_process_as_it_ends():
    run_python(f"""
import gpuproc, pytest, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
with pytest.raises(gpuproc.OutputError, match="too large"):
    gpuproc.correlate("{ECHO}", "s.h5", compress=True, device="cpu")
""")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["abort.h5", "hang.h5", "segv.h5"])
def test_a_file_that_crashes_hdf5_is_an_error(samples, name):
    Path(name).write_bytes((samples / "damaged" / name).read_bytes())
    with pytest.raises(gpuproc.InputError, match=re.escape(name)):
        gpuproc.decompose(name)
    assert gpuproc.covariance(SCENE, name, overwrite=True)["status"] == "ok"


def test_no_damaged_byte_ends_the_process(program, rng):
    with h5py.File("sound.h5", "w") as file:
        file.create_dataset("data", data=rng.normal(size=(40, 9)), chunks=(3, 9))
        file["data"].attrs["units"] = "m"
    sound, refused = Path("sound.h5").read_bytes(), 0
    for place in rng.choice(np.flatnonzero(np.frombuffer(sound, "u1")[:1600]), 150):
        Path("bad.h5").write_bytes(
            sound[:place] + bytes([sound[place] ^ 0xA5]) + sound[place + 1 :]
        )
        try:
            gpuproc.scale("bad.h5", factor=2, device="cpu")
        except gpuproc.Error:
            refused += 1
    assert refused > 10


def strongest_power(_):
    return float(gpuproc.spectrum(ECHO, device="cpu").power.max())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_processes_may_call_it():
    expected = [strongest_power(0)] * 6
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(strongest_power, range(6))) == expected
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map_async(strongest_power, range(6)).get(60) == expected


GEOTIFF_JOB = """
import os, gpuproc, numpy as np, xarray as xr
place = dict(y=4e6 - 30 * np.arange(1100), x=5e5 + 30 * np.arange(8))
scene = xr.Dataset(dict(VV=(("y", "x"), np.ones((1100, 8), "f4"))), place, dict(crs="EPSG:32633"))
gpuproc.covariance(scene, "scene.tif", device="cpu", overwrite=True)
def read():
    out = f"{os.getpid()}.tif"
    gpuproc.covariance("scene.tif", out, device="cpu", threads=2, overwrite=True, no_sync=True)
"""


@pytest.mark.parametrize(
    "job",
    [f'read = lambda: gpuproc.covariance("{SCENE}", rows=(0, 1), device="cpu")', GEOTIFF_JOB],
    ids=["HDF5", "GDAL"],
)
def test_a_child_may_be_forked_while_a_thread_is_in_a_library(job):
    run_python(f"""
import os, signal, threading, warnings, gpuproc
warnings.simplefilter("ignore")
{job}
done = threading.Event()
def keep_reading():
    while not done.is_set():
        read()
read()
thread = threading.Thread(target=keep_reading)
thread.start()
statuses = []
while len(statuses) < 40 and not any(statuses):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        read()
        os._exit(0)
    statuses.append(os.waitpid(child, 0)[1])
done.set()
assert not any(statuses)
""")


@pytest.mark.parametrize("attempt", range(3))
def test_python_exits_cleanly_with_daemon_threads_in_calls(attempt):
    run_python(f"""
import threading, gpuproc
started = threading.Barrier(4)
def work():
    gpuproc.spectrum("{ECHO}", device="cpu", pulses=(0, {attempt + 1}))
    started.wait()
    while True:
        gpuproc.spectrum("{ECHO}", device="cpu", pulses=(0, {attempt + 1}))
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
started.wait()
""")


def test_the_call_after_ctrl_c_does_not_wait_for_a_job_that_is_stuck(samples):
    def interrupt(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpuproc.decompose(samples / "damaged" / "hang.h5", device="cpu", progress=interrupt)
    *_, stuck = gpuproc.jobs.unfinished
    gpuproc.covariance(SCENE, device="cpu")
    assert not stuck.wait(0)
    gpuproc.jobs.stop_all()


def test_release_ends_the_threads():
    gpuproc.release()
    before = len(os.listdir("/proc/self/task"))
    gpuproc.spectrum(ECHO, device="cpu", threads=9)
    assert len(os.listdir("/proc/self/task")) >= before + 8
    gpuproc.release()
    assert len(os.listdir("/proc/self/task")) <= before


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_only_a_dropped_result_gives_its_memory_to_the_next_until_release():
    gpuproc.release()
    ones = np.ones((5000, 4000), np.float32)

    def times(factor):
        [values] = gpuproc.scale(ones, factor=factor, device="cpu").data_vars.values()
        return values.values

    corner, dropped = times(2)[:2, :2], times(3)
    address = dropped.ctypes.data
    del dropped
    latest = times(4)
    assert latest.ctypes.data == address
    assert (corner == 2).all()
    assert (latest == 4).all()

    del latest
    before = resident_bytes()
    gpuproc.release()
    assert before - resident_bytes() > ones.nbytes * 0.9
    assert (corner == 2).all()
