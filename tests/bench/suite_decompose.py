"""H/A/alpha with a 5 x 5 boxcar, and looks from a compressed NISAR product, on 4000 x 4000."""

import contextlib
import os
import resource
import time

import h5py
import numpy as np
from bench import harness
from reference import polsar, relative_error
from support.program import BINARY
from support.scenes import add_swath, varied_channels

SIZE, BLOCK = 4000, 512
SWATH = "science/LSAR/RSLC/swaths/frequencyA"
WHAT = f"H/A/alpha, 5 x 5 boxcar, {SIZE} x {SIZE}"


def rows_of(block, first, last):
    """Rows of the scene, which repeats the block."""
    index = np.ix_(np.arange(first, last) % BLOCK, np.arange(SIZE) % BLOCK)
    return {name: values[index] for name, values in block.items()}


def write_plain(path, block):
    strip = rows_of(block, 0, BLOCK)
    with h5py.File(path, "w") as file:
        for name, values in strip.items():
            channel = file.create_dataset(name, (SIZE, SIZE), values.dtype)
            for first in range(0, SIZE, BLOCK):
                channel[first : first + BLOCK] = values[: SIZE - first]
    return path


def write_compressed(path, block):
    """Stored as NISAR stores it. One chunk is compressed, and copied to all the others."""
    storage = dict(chunks=(BLOCK, BLOCK), shuffle=True, compression="gzip")
    add_swath(path, block, **storage)
    with h5py.File(path, "a") as file:
        swath = file[SWATH]
        del swath["slantRange"], swath.parent["zeroDopplerTime"]
        for name in block:
            _, chunk = swath[name].id.read_direct_chunk((0, 0))
            del swath[name]
            channel = swath.create_dataset(name, (SIZE, SIZE), "c8", **storage)
            for row in range(0, SIZE, BLOCK):
                for column in range(0, SIZE, BLOCK):
                    channel.id.write_direct_chunk((row, column), chunk)
    return path


def check(bench, block):
    with h5py.File(bench.out) as file:
        for row in 0, 1234, SIZE - 1:
            first = max(row - 2, 0)
            single = polsar.matrices(rows_of(block, first, min(row + 3, SIZE)), "T3")
            for name, expected in polsar.h_a_alpha(polsar.boxcar(single, 5)[row - first]).items():
                harness.require_close(relative_error(file[name][row], expected), 1e-5, name)


def numpy_seconds(block):
    """CPU time in single precision, with a separable filter, scaled up from a strip of rows."""
    rows = 50
    s = rows_of(block, 0, rows + 4)
    start = time.thread_time()
    k = np.stack([s["HH"] + s["VV"], s["HH"] - s["VV"], s["HV"] + s["VH"]], -1)
    t = k[..., :, None] * k[..., None, :].conj()
    t = np.pad(sum(t[i : i + rows] for i in range(5)), [(0, 0), (2, 2), (0, 0), (0, 0)])
    polsar.h_a_alpha(sum(t[:, i : i + SIZE] for i in range(5)))
    return (time.thread_time() - start) * SIZE / rows


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def two_cores():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def on_cpu(bench, scene, block):
    with two_cores():
        before = children_seconds()
        bench.command("decompose", scene, "cpu", "--boxcar", 5, repeats=3)
        used = (children_seconds() - before) / 3
    check(bench, block)
    peer = numpy_seconds(block)
    bench.row(
        f"{WHAT}, CPU time on two cores",
        used,
        {"NumPy (scaled from 50 rows)": peer},
        f"{peer / used:.0f} x NumPy",
        "1.4 s, and 30 x",
        used <= 1.4 and peer >= 30 * used,
    )


def kernels(bench, scene, block):
    import torch

    seconds, _ = bench.kernels("decompose", scene, "cuda", "--boxcar", 5)
    check(bench, block)
    sample = polsar.boxcar(polsar.matrices(rows_of(block, 0, 5), "T3"), 5).astype("c8")
    matrices = torch.from_numpy(sample.reshape(-1, 3, 3)).cuda()
    solver = harness.gpu_seconds(lambda: torch.linalg.eigh(matrices), 5) * SIZE**2 / len(matrices)
    rate = SIZE**2 / seconds / 1e9
    beside = {"PyTorch's eigh alone (scaled from 20,000 pixels)": solver}
    bench.row(f"{WHAT}, kernels", seconds, beside, f"{rate:.1f} Gpixel/s", "4 Gpixel/s", rate >= 4)


def from_gzip(bench, block):
    product = write_compressed(bench.folder / "rslc.h5", block)

    def read():
        with h5py.File(product) as file:
            for name in block:
                file[SWATH][name][()]

    with two_cores():
        limit = harness.wall_seconds(read, 1)
        job = [BINARY, "covariance", product, bench.out, "--looks", "4x4", "--device", "cpu"]
        # Inflating chunks again for every strip would take minutes; fail instead.
        seconds = harness.wall_seconds(
            lambda: harness.run(*job, "--no-sync", timeout=3 * limit), 3, bench.remove_output
        )
    with h5py.File(bench.out) as file:
        expected = polsar.looks(polsar.matrices(rows_of(block, SIZE - 8, SIZE)), 4, 4)
        harness.require_close(relative_error(file["C"][-2:], expected), 1e-6, "C3")
    bench.row(
        f"C3, 4 x 4 looks, gzip RSLC of {SIZE} x {SIZE}, two cores",
        seconds,
        {"h5py only reading it": limit},
        f"{seconds / limit:.2f} x the read",
        "0.5 x",
        seconds <= limit / 2,
    )


def run(bench):
    block = varied_channels(np.random.default_rng(1), BLOCK, BLOCK)
    scene = write_plain(bench.folder / "scene.h5", block)
    for device in bench.devices:
        seconds, _ = bench.command("decompose", scene, device, "--boxcar", 5)
        check(bench, block)
        bench.row(f"{WHAT}, whole command, {device}", seconds)
    if bench.gpu:
        kernels(bench, scene, block)
    if "cpu" in bench.devices:
        on_cpu(bench, scene, block)
        from_gzip(bench, block)
