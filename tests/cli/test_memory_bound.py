"""Jobs on wide images and many files keep to the bound of docs/memory.md."""

import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from support import maps
from support.digital_rf import START, Channel, pairs, whole_noise
from support.program import BINARY

pytestmark = pytest.mark.large
ALLOWANCE, GDAL = 40 + 2, 50
# A child starts with its parent's peak, so a small interpreter stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def mebibytes_beyond(gpuproc, limit, *words):
    options = ["--device", "cpu", "--threads", "1", "--no-sync", "-q", "--max-memory", f"{limit}M"]
    command = [sys.executable, "-S", "-c", MEASURE, BINARY, *map(str, words), *options]
    peak = subprocess.run(command, cwd=gpuproc.folder, stdout=subprocess.PIPE, check=True).stdout
    return float(peak) - limit


@pytest.mark.parametrize(
    "command", [["spectrum"], ["pulse-doppler", "--coherent", 32, "--keep", "none"]]
)
def test_a_recording_of_64_channels_that_is_ten_times_the_limit(gpuproc, rng, command):
    frame = rng.integers(-100, 100, (32, 64, 200, 2), "i2")
    source = gpuproc.file(echo=np.tile(frame, (100, 1, 1, 1)), tx=np.array([1, 1, 1, -1], "c8"))
    job = [source, "o.h5", "--axes", "pulse,channel,sample", "--ranges", "0:190", "--sr", 1]
    assert mebibytes_beyond(gpuproc, 16, command[0], *job, *command[1:]) < ALLOWANCE


def test_a_wide_geotiff(gpuproc):
    maps.gdal()
    gpuproc.run("simulate", "polsar", "wide.h5", "--shape", "70x14000")
    words = ["covariance", "wide.h5", "o.tif", "--compress=0"]
    assert mebibytes_beyond(gpuproc, 12, *words) < ALLOWANCE + GDAL


@pytest.mark.parametrize("suffix", [".h5", ".tif"])
def test_hundreds_of_dates(gpuproc, rng, suffix):
    powers = {"C11": rng.gamma(5, 1, (40, 50)), "C22": rng.gamma(5, 0.2, (40, 50))}
    powers = {name: image.astype("f4") for name, image in powers.items()}
    first = gpuproc.folder / f"first{suffix}"
    if suffix == ".tif":
        maps.write_raster(first, powers, "TILED=YES", "COMPRESS=DEFLATE")
    else:
        with h5py.File(first, "w") as file:
            for name, image in powers.items():
                file.create_dataset(name, data=image, chunks=(16, 50), compression=1)
    dates = [shutil.copy(first, gpuproc.folder / f"d{i}{suffix}") for i in range(300)]
    words = ["change", *dates, "--out", "o.h5", "--enl", 5]
    assert mebibytes_beyond(gpuproc, 24, *words) < ALLOWANCE + GDAL * (suffix == ".tif")
    with h5py.File(gpuproc.folder / "o.h5") as file:
        assert (file["p_value"][()] > 0.99).all()


def test_thousands_of_metadata_records(gpuproc, rng):
    first = START * 10_000
    channel = Channel(gpuproc.folder / "drf" / "ch", cadence=2000)
    channel.write({first: pairs(whole_noise(rng, 70_000), "i2")})
    (folder := gpuproc.folder / "starts" / "day").mkdir(parents=True)
    with h5py.File(folder.parent / "dmd_properties.h5", "w") as file:
        file.attrs["sample_rate_numerator"] = 10_000
    with h5py.File(folder / f"starts@{START}.h5", "w") as file:
        for pulse in range(6000):
            file[f"{first + 11 * pulse}/mode"] = np.int32(pulse % 2)
    words = ["--pulse-starts", "starts:mode=1", "--tx-window", "0:3", "--ranges", "3:8"]
    assert mebibytes_beyond(gpuproc, 4, "spectrum", "drf", "o.h5", *words) < ALLOWANCE
    with h5py.File(gpuproc.folder / "o.h5") as file:
        assert file["pulses"][()].sum() == 3000
