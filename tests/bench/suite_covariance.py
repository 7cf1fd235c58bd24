"""Single-look C3: the kernel against a device copy, and the whole command against a plain write."""

import h5py
import numpy as np
from bench import harness
from reference import noise, polsar, relative_error
from support.program import BINARY

NAMES = ("HH", "HV", "VV")
BLOCK_ROWS, COLUMNS = 100, 5000

PEER = """
import sys, h5py, numpy
xp = __import__(sys.argv[1])
with h5py.File(sys.argv[2]) as scene, h5py.File(sys.argv[3], "w") as out:
    rows, columns = scene["HH"].shape
    c = out.create_dataset("C", (rows, columns, 3, 3), "c8")
    for first in range(0, rows, 500):
        hh, hv, vv = (xp.asarray(scene[name][first : first + 500]) for name in ("HH", "HV", "VV"))
        k = xp.stack([hh, 2**0.5 * hv, vv], -1)
        block = k[..., :, None] * k[..., None, :].conj()
        c[first : first + 500] = block if xp is numpy else block.get()
"""


def write_scene(path, block, rows):
    with h5py.File(path, "w") as file:
        for name, values in block.items():
            channel = file.create_dataset(name, (rows, COLUMNS), values.dtype)
            for first in range(0, rows, BLOCK_ROWS):
                channel[first : first + BLOCK_ROWS] = values
    return path


def check(bench, block):
    with h5py.File(bench.out) as file:
        for row in 0, len(file["C"]) // 2 + 37, len(file["C"]) - 1:
            expected = polsar.matrices({n: v[row % BLOCK_ROWS] for n, v in block.items()})
            harness.require_close(relative_error(file["C"][row], expected), 1e-6, "C3")


def kernel(bench, scene, block):
    import cupy
    import torch

    rows = 4000
    seconds, _ = bench.kernels("covariance", scene, "cuda", "--rows", f":{rows}", "--chunks", 1)
    check(bench, block)
    peers = {}
    for name, xp in {"CuPy": cupy, "PyTorch": torch}.items():
        upload = cupy.asarray if xp is cupy else lambda a: torch.from_numpy(a).cuda()
        hh, hv, vv = (xp.tile(upload(v), (rows // BLOCK_ROWS, 1)) for v in block.values())

        def outer(xp=xp, hh=hh, hv=hv, vv=vv):
            k = xp.stack([hh, 2**0.5 * hv, vv], -1)
            return k[..., :, None] * k[..., None, :].conj()

        peers[name] = harness.gpu_seconds(outer, 5)
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()
    share = rows * COLUMNS * (24 + 72) / seconds / bench.copy_bandwidth
    outcome = f"{share:.0%} of a device copy"
    bench.row("`covariance` kernel, 20 Mpixel", seconds, peers, outcome, "85%", share >= 0.85)


def whole_command(bench, scene, block, rows):
    limit = bench.plain_write(rows * COLUMNS * 72)
    for device in bench.devices:
        seconds, _ = bench.command("covariance", scene, device, repeats=2)
        check(bench, block)
        start = bench.cuda_start if device == "cuda" else 0
        peer = "CuPy" if device == "cuda" else "NumPy"
        beside = {"plain write": limit, peer: bench.script(PEER, peer.lower(), scene)}
        ratio = (seconds - start) / limit
        outcome = f"{ratio:.2f} x the write" + (", plus CUDA's start" if start else "")
        what = f"`covariance`, {rows} x {COLUMNS}, {device}"
        bench.row(what, seconds, beside, outcome, "1.5 x", ratio <= 1.5)


def peak_memory(bench, scene, rows):
    peaks = []
    for crop in rows // 10, rows:
        bench.remove_output()
        job = [BINARY, "covariance", scene, bench.out, "--device", "cpu", "--no-sync"]
        peaks.append(harness.measured(*job, "--rows", f":{crop}")[2])
    small, large = peaks
    bench.row(
        "`covariance`, peak host memory, cpu",
        f"{large:.0f} MiB",
        f"{small:.0f} MiB at a tenth of the size",
        target="under 512 MiB, and the same",
        met=large < min(512, 1.1 * small + 8),
    )


def larger_than_memory(bench, scene, block, rows):
    options = ["--max-memory", "1G", "--chunks", 1]
    seconds, report = bench.command("covariance", scene, "cuda", *options, repeats=1)
    check(bench, block)
    bench.row(
        f"`covariance`, {rows} x {COLUMNS}, cuda, `--max-memory 1G --chunks 1`",
        seconds,
        outcome=f"{report['chunk_count']} chunks in {report['working_bytes'] >> 20} MiB",
        target="within 1 GiB",
        met=report["working_bytes"] <= 1 << 30,
    )


def run(bench):
    rng = np.random.default_rng(1)
    block = {name: noise(rng, BLOCK_ROWS, COLUMNS) for name in NAMES}
    rows = 8000
    scene = write_scene(bench.folder / "scene.h5", block, rows)
    whole_command(bench, scene, block, rows)
    if "cpu" in bench.devices:
        peak_memory(bench, scene, rows)
    if bench.gpu:
        larger_than_memory(bench, scene, block, rows)
        kernel(bench, scene, block)
