"""Input formats and compression, end to end, beside the formats' own libraries."""

import functools
import json
import os
import tarfile
import wave
import zlib
from importlib.util import find_spec

import h5py
import numpy as np
from bench.harness import in_turns, require_close, wall_seconds
from reference import noise, relative_error
from support import maps

CHUNK = 512
LOOKS = 16
CHANNELS = ("HH", "HV")


def write_scene(path, blocks, shape, gzip):
    """Repeats one chunk for each channel, so that only one has to be compressed."""
    with h5py.File(path, "w") as file:
        for name, block in blocks.items():
            if not gzip:
                dataset = file.create_dataset(name, shape, block.dtype)
                band = np.tile(block, (1, shape[1] // CHUNK))
                for row in range(0, shape[0], CHUNK):
                    dataset[row : row + CHUNK] = band
                continue
            dataset = file.create_dataset(
                name, shape, block.dtype, chunks=block.shape, compression="gzip", shuffle=True
            )
            stored = zlib.compress(block.view(np.uint8).reshape(-1, block.itemsize).T.tobytes(), 4)
            for row in range(0, shape[0], CHUNK):
                for column in range(0, shape[1], CHUNK):
                    dataset.id.write_direct_chunk((row, column), stored)


def run_covariance(bench, path, *options, repeats=1):
    """A job with little to compute and write, so that its time is that of reading."""
    looks = ("--looks", f"{LOOKS}x{LOOKS}")
    return bench.command("covariance", path, "cpu", *looks, *options, repeats=repeats)[0]


def time_covariance(bench, path, blocks, *options, repeats=5):
    seconds = run_covariance(bench, path, *options, repeats=repeats)
    cells = CHUNK // LOOKS
    product = blocks["HH"].astype(complex) * blocks["HV"].conj()
    expected = product.reshape(cells, LOOKS, cells, LOOKS).mean((1, 3))
    with h5py.File(bench.out, "r") as file:
        actual = file["C"][:, :, 0, 1]
    expected = np.tile(expected, np.array(actual.shape) // cells)
    require_close(relative_error(actual, expected), 1e-5, path.name)
    return seconds


def as_pairs(block, component):
    pairs = np.empty(block.shape, [("re", component), ("im", component)])
    pairs["re"], pairs["im"] = block.real, block.imag
    return pairs


def narrow_types(bench, blocks, shape):
    whole = {name: np.round(block * 100) for name, block in blocks.items()}
    measures = {}
    for component in ("float32", "int16", "float16"):
        path = bench.folder / f"{component}.h5"
        write_scene(path, {n: as_pairs(b, component) for n, b in whole.items()}, shape, gzip=False)
        # Checked apart from the timings, as NumPy's threads spin on after it.
        time_covariance(bench, path, whole, repeats=1)
        measures[component] = functools.partial(run_covariance, bench, path)
    os.sync()  # Or the write-back would fall into the timings.
    times = in_turns(measures, 31)
    for component in ("int16", "float16"):
        ratio = times["float32"] / times[component]
        beside = {"complex64": times["float32"]}
        what = f"{component} input, covariance of 2 x {shape[0]} x {shape[1]}"
        bench.row(what, times[component], beside, f"{ratio:.2f}x", "no slower", ratio >= 1)


def gzip_input(bench, blocks, shape, cores):
    path = bench.folder / "gzip.h5"
    write_scene(path, blocks, shape, gzip=True)

    def read():
        with h5py.File(path, "r") as file:
            for name in CHANNELS:
                file[name][()]

    peer = wall_seconds(read, 1)
    everywhere = os.sched_getaffinity(0)
    cases = [(cores, ()), (cores, ("--chunk-rows", 1))] + [(2, ())] * (cores > 2)
    for used, options in cases:
        os.sched_setaffinity(0, sorted(everywhere)[:used])
        try:
            seconds = time_covariance(bench, path, blocks, *options)
        finally:
            os.sched_setaffinity(0, everywhere)
        target = 10 if used >= 16 else 2
        what = " ".join([f"gzip input, the same job, {used} cores", *map(str, options)])
        ratio = peer / seconds
        beside = {"h5py's read alone": peer}
        bench.row(what, seconds, beside, f"{ratio:.1f}x", f"{target}x", ratio >= target)
    path.unlink()


def gzip_output(bench, blocks, shape, cores):
    path = bench.folder / "values.h5"
    shape = (max(CHUNK, shape[0] // 8), shape[1])
    write_scene(path, {"HH": blocks["HH"]}, shape, gzip=False)
    with h5py.File(path, "r") as file:
        expected = file["HH"][()] * np.float32(2)

    def write():
        with h5py.File(bench.out, "w") as file:
            file.create_dataset("HH", data=expected, compression="gzip", shuffle=True)

    job = ("scale", path, "cpu", "--factor", 2, "--compress")
    beside = {"h5py's write alone": wall_seconds(write, 1)}
    beside["one thread"], _ = bench.command(*job, "--threads", 1, repeats=1)
    seconds, _ = bench.command(*job)
    with h5py.File(bench.out, "r") as file:
        require_close(relative_error(file["HH"][()], expected), 0, "the compressed output")
    ratio = beside["one thread"] / seconds
    what = f"scale --compress, {expected.nbytes >> 20} MiB, {cores} cores"
    bench.row(what, seconds, beside, f"{ratio:.1f}x one thread", "parallel", ratio > 1.3)


def recordings(bench, rng):
    """One short pulse in each 4096 samples, so that there is little to compute."""
    pairs = np.tile(rng.integers(-999, 999, (1 << 20, 2), "i2"), (32, 1))
    take, archive = bench.folder / "take.wav", bench.folder / "take.sigmf"
    with wave.open(str(take), "wb") as file:
        file.setparams((2, 2, 1_000_000, 0, "NONE", ""))
        file.writeframes(pairs)
    pairs.tofile(data := bench.folder / "take.sigmf-data")
    meta = data.with_suffix(".sigmf-meta")
    meta.write_text(json.dumps({"global": {"core:datatype": "ci16_le"}, "captures": []}))
    with tarfile.open(archive, "w") as file:
        for member in meta, data:
            file.add(member, f"take/{member.name}")

    def read_wav():
        with wave.open(str(take)) as file:
            np.frombuffer(file.readframes(len(pairs)), "i2").astype("f4")

    def read_archive():
        with tarfile.open(archive) as file:
            np.frombuffer(file.extractfile(f"take/{data.name}").read(), "i2").astype("f4")

    pulses = pairs.reshape(-1, 4096, 2)
    echo, tx = (pulses[:, first : first + 8] @ [1, 1j] for first in (3068, 0))
    job = ["--ipp", 4096, "--tx-window", "0:8", "--ranges", "8:4088:1020", "--sr", 1]
    for path, peer, read in (take, "wave", read_wav), (archive, "tarfile", read_archive):
        seconds, _ = bench.command("correlate", path, "cpu", *job)
        with h5py.File(bench.out, "r") as file:
            require_close(relative_error(file["S"][:, -1], echo * tx), 1e-6, path.name)
        beside = {f"{peer} and NumPy's read alone": wall_seconds(read)}
        ratio = min(beside.values()) / seconds
        what = f"{path.suffix} input, correlate of {pulses.shape[0]} x 4096 int16 pairs"
        bench.row(what, seconds, beside, f"{ratio:.1f}x", "no slower", ratio >= 1)


def rasters(bench, blocks):
    powers = {name: np.tile(abs(block) ** 2, (8, 8)) for name, block in blocks.items()}
    strips = ["INTERLEAVE=BAND", "ENDIANNESS=BIG", f"BLOCKYSIZE={8 * CHUNK}"]
    snap = maps.write_raster(bench.folder / "snap.tif", powers, *strips)
    tiled = [
        str(maps.write_raster(bench.folder / f"{name}.tif", [image], "TILED=YES", "COMPRESS=LZW"))
        for name, image in powers.items()
    ]
    maps.gdal().BuildVRT(str(vrt := bench.folder / "both.vrt"), tiled, separate=True).FlushCache()
    expected = powers["HV"].reshape(-1, LOOKS, 8 * CHUNK // LOOKS, LOOKS).mean((1, 3), dtype=float)
    for path, what in (snap, "GeoTIFF of one strip a band, as SNAP's"), (vrt, "VRT of LZW tiles"):
        seconds = run_covariance(bench, path, repeats=3)
        with h5py.File(bench.out, "r") as file:
            require_close(relative_error(file["C22"][()], expected), 1e-5, path.name)
        peer = wall_seconds(functools.partial(maps.read_raster, path))
        what += f", covariance of 2 x {8 * CHUNK} x {8 * CHUNK}"
        bench.row(what, seconds, {"GDAL's read alone": peer}, f"{peer / seconds:.1f}x")


def run(bench):
    rng = np.random.default_rng(1)
    blocks = {name: noise(rng, CHUNK, CHUNK) for name in CHANNELS}
    cores = len(os.sched_getaffinity(0))
    shape = (8192 if cores >= 8 else 2048, 8192)
    narrow_types(bench, blocks, shape)
    gzip_input(bench, blocks, shape, cores)
    gzip_output(bench, blocks, shape, cores)
    recordings(bench, rng)
    if find_spec("osgeo"):
        rasters(bench, blocks)
