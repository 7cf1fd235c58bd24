"""A batch beside a shell loop, and part files beside one file and beside CuPy."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
from bench.harness import require_close, wall_seconds
from bench.harness import run as execute
from support.jobs import scene
from support.program import BINARY, write_file

FILES, LOOPED_FILES = 200, 20
PARTS, BLOCK_ROWS, COLUMNS = 16, 250, 8000

LOOP = """
out=$1 device=$2; shift 2
for file; do "$0" covariance "$file" "$out/${file##*/}" --device "$device" || exit; done
"""
CUPY = """
import sys, cupy, h5py
with h5py.File(sys.argv[1]) as scene, h5py.File(sys.argv[2], "w") as out:
    rows, columns = scene["HH"].shape
    c = out.create_dataset("C", (rows, columns, 3, 3), "complex64")
    for first in range(0, rows, 1000):
        strip = slice(first, first + 1000)
        hh, hv, vh, vv = (cupy.asarray(scene[name][strip]) for name in ("HH", "HV", "VH", "VV"))
        k = cupy.stack([hh, (hv + vh) * 0.5**0.5, vv], axis=-1)
        c[strip] = (k[..., :, None] * k[..., None, :].conj()).get()
"""


def check_rows(path, block, rows):
    """The scene is `block`, repeated."""
    with h5py.File(path) as file:
        for row in rows:
            hh, hv, vh, vv = (
                values[row % len(values)].astype(complex) for values in block.values()
            )
            k = np.stack([hh, (hv + vh) / np.sqrt(2), vv], axis=-1)
            expected = k[:, :, None] * k[:, None, :].conj()
            error = np.linalg.norm(file["C"][row] - expected) / np.linalg.norm(expected)
            require_close(error, 1e-6, f"row {row} of {path.name}")


def batch_beside_loop(bench, device, rng):
    scenes = [scene(rng, 128, 128) for _ in range(FILES)]
    files = [write_file(bench.folder / f"{k:03}.h5", **one) for k, one in enumerate(scenes)]
    folder = bench.folder / "outputs"

    def empty():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()

    sample = ["sh", "-c", LOOP, BINARY, folder, device, *files[:LOOPED_FILES]]
    loop = wall_seconds(lambda: execute(*sample), 1, empty) * FILES / LOOPED_FILES
    words = [BINARY, "batch", "--out-dir", folder, "--device", device, *files, "--", "covariance"]
    ours = wall_seconds(lambda: execute(*words), 3, empty)
    for file, block in zip(files, scenes, strict=True):
        check_rows(folder / file.name, block, [127])
    bench.row(
        f"batch of {FILES} scenes of 128 x 128, flushed, {device}",
        ours,
        {f"shell loop (scaled from {LOOPED_FILES} files)": loop},
        f"{loop / ours:.1f} x faster",
        "10 x" if bench.gpu else "",
        loop >= 10 * ours if bench.gpu else None,
    )


def plain_writes(folder, size):
    """The time to put `size` bytes in PARTS new files at once, without a flush."""
    block = memoryview(os.urandom(4 << 20))
    paths = [folder / f"plain{k}" for k in range(PARTS)]

    def write(path):
        with open(path, "wb", buffering=0) as file:
            os.posix_fallocate(file.fileno(), 0, size // PARTS)
            for done in range(0, size // PARTS, len(block)):
                file.write(block[: size // PARTS - done])

    with ThreadPoolExecutor(PARTS) as threads:
        seconds = wall_seconds(lambda: list(threads.map(write, paths)), 1)
        list(threads.map(os.unlink, paths))
    return seconds


def parts_beside_one_file(bench, device, rng):
    rows = BLOCK_ROWS * (70 if bench.gpu else 2)
    block, source = scene(rng, BLOCK_ROWS, COLUMNS), bench.folder / "scene.h5"
    with h5py.File(source, "w") as file:
        for name, values in block.items():
            channel = file.create_dataset(name, (rows, COLUMNS), values.dtype)
            for first in range(0, rows, BLOCK_ROWS):
                channel[first : first + BLOCK_ROWS] = values
    with open(source, "rb") as file:
        os.fsync(file.fileno())  # Or its write-back would fall into the timings.
    sample = np.linspace(0, rows - 1, 2 * PARTS + 1).astype(int)

    def remove_outputs():
        with ThreadPoolExecutor(PARTS) as threads:
            list(threads.map(os.unlink, bench.folder.glob(bench.out.name + "*")))

    words = [BINARY, "covariance", source, bench.out, "--device", device, "--no-sync", "--json"]
    reports = []
    ours = wall_seconds(
        lambda: reports.append(execute(*words, "--parts", PARTS)), 3, remove_outputs
    )
    check_rows(bench.out, block, sample)
    remove_outputs()
    size = json.loads(reports[-1])["output_bytes"]
    limit = plain_writes(bench.folder, size)
    single, _ = bench.command("covariance", source, device, repeats=1)
    check_rows(bench.out, block, sample)

    what = f"covariance --parts {PARTS}, {size / 1e9:.1f} GB, {device}"
    beside = {"one file": single, f"plain writes to {PARTS} files": limit}
    if not bench.gpu:
        bench.row(what, ours, beside, f"{single / ours:.1f} x faster")
        return
    beside["starting CUDA"] = bench.cuda_start
    bench.row(what, ours, beside, f"{single / ours:.1f} x faster", "3 x", single >= 3 * ours)
    cupy = bench.script(CUPY, source)
    check_rows(bench.out, block, sample)
    outcome = f"{cupy / ours:.1f} x faster"
    bench.row(what, ours, {"CuPy with h5py": cupy}, outcome, "10 x", cupy >= 10 * ours)


def run(bench):
    device, rng = "cuda" if bench.gpu else "cpu", np.random.default_rng(7)
    batch_beside_loop(bench, device, rng)
    parts_beside_one_file(bench, device, rng)
