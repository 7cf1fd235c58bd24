"""correlate, and the program's start."""

import h5py
import numpy as np
from bench.harness import gpu_seconds, in_turns, measured, require_close, wall_seconds
from bench.harness import run as run_program
from reference import noise, relative_error
from reference.pulsed import correlate
from support.program import BINARY, write_file

GATES, LENGTH, SR = 2000, 25000, 25
BYTES = GATES * LENGTH * 8
ROWS = [0, 1, 777, GATES - 1]

SCRIPT = """
import sys, h5py, {module} as xp
with h5py.File(sys.argv[1]) as f:
    echo, tx = ({load}(f[name][()]) for name in ("echo", "tx"))
    first, step = int(f["ranges"][0] * f["sr"][()]), int(f["sr"][()])
    gates = len(f["ranges"])
s = {product}
with h5py.File(sys.argv[2], "w") as f:
    f["S"] = {fetch}
"""
STRIDED = "xp.lib.stride_tricks.as_strided(echo[first:], (gates, len(tx)), (8 * step, 8)) * tx"
SCRIPTS = {
    "NumPy": SCRIPT.format(module="numpy", load="xp.asarray", product=STRIDED, fetch="s"),
    "CuPy": SCRIPT.format(module="cupy", load="xp.asarray", product=STRIDED, fetch="s.get()"),
    "PyTorch": SCRIPT.format(
        module="torch",
        load="(lambda a: xp.from_numpy(a).cuda())",
        product="echo[first:].as_strided((gates, len(tx)), (step, 1)) * tx",
        fetch="s.cpu().numpy()",
    ),
}


def peer_kernels(echo, tx, first, expected):
    import cupy
    import torch

    as_strided = cupy.lib.stride_tricks.as_strided
    windows = as_strided(cupy.asarray(echo[first:]), (GATES, LENGTH), (8 * SR, 8))
    tensor = torch.from_numpy(echo[first:]).cuda().as_strided((GATES, LENGTH), (SR, 1))
    times = {}
    for name, a, b in [
        ("CuPy", windows, cupy.asarray(tx)),
        ("PyTorch", tensor, torch.from_numpy(tx).cuda()),
    ]:
        require_close(relative_error(cupy.asarray(a * b)[ROWS].get(), expected), 2e-7, name)
        times[name] = gpu_seconds(lambda a=a, b=b: a * b)
    return times


def shuffled_gates(bench):
    """Each chunk of them reads from all over the pulse."""
    rng, seconds = np.random.default_rng(5), []
    for gates in (100_000, 1_000_000):
        echo, tx = noise(rng, gates + 8), noise(rng, 8)
        ranges = rng.permutation(gates)
        source = write_file(bench.folder / "shuffled.h5", echo=echo, tx=tx, ranges=ranges, sr=1)
        seconds.append(bench.command("correlate", source, "cpu")[0])
        with h5py.File(bench.out) as file:
            expected = echo[ranges[:, None] + np.arange(8)] * tx
            require_close(relative_error(file["S"][()], expected), 1e-6, "shuffled gates")
    bench.remove_output()
    few, many = seconds
    bench.row(
        "A million shuffled gates, cpu", many, {"a tenth": few}, f"{many / few:.0f} x the time"
    )


def run(bench):
    rng = np.random.default_rng(1)
    echo, tx, ranges = noise(rng, 250000), noise(rng, LENGTH), np.arange(4000, 4000 + GATES)
    source = write_file(bench.folder / "echo.h5", echo=echo, tx=tx, ranges=ranges, sr=SR)
    expected = correlate(echo, tx, ranges[ROWS] * SR)

    def check(who):
        with h5py.File(bench.out) as file:
            require_close(relative_error(file["S"][ROWS], expected), 2e-7, who)

    start = wall_seconds(lambda: run_program(BINARY, "--version"), 21)
    bench.row("`gpuproc --version`", start, target="under 30 ms", met=start < 0.03)

    if bench.gpu:
        seconds, _ = bench.kernels("correlate", source, "cuda", "--chunks", 1)
        check("the kernel")
        copy = BYTES / bench.copy_bandwidth
        beside = {"device copy": copy} | peer_kernels(echo, tx, ranges[0] * SR, expected)
        outcome = f"{copy / seconds:.0%} of {bench.copy_bandwidth / 1e12:.2f} TB/s"
        bench.row("Kernel, 2000 x 25000", seconds, beside, outcome, "90%", copy / seconds >= 0.9)

    for device in bench.devices:
        beside = {}
        for name in ["NumPy"] if device == "cpu" else ["CuPy", "PyTorch"]:
            beside[name] = bench.script(SCRIPTS[name], source)
            check(name)
        measures = {
            "write": lambda: bench.plain_write(BYTES, repeats=1),
            "ours": lambda on=device: bench.command("correlate", source, on, repeats=1)[0],
        }
        write, seconds = in_turns(measures, 11).values()
        limits = {"plain write": write} | (
            {} if device == "cpu" else {"CUDA's start": bench.cuda_start}
        )
        check(device)
        ratio = (seconds - limits.get("CUDA's start", 0)) / write
        outcome = f"{ratio:.2f} x the write" + ("" if device == "cpu" else ", plus the start")
        bench.row(
            f"Whole command, {device}", seconds, limits | beside, outcome, "1.3 x", ratio <= 1.3
        )

    tenfold = np.tile(echo, (10, 1))
    larger = write_file(bench.folder / "ten.h5", echo=tenfold, tx=tx, ranges=ranges, sr=SR)
    words = ["--device", "cpu", "--no-sync", "--overwrite", "-q"]
    one, ten = (measured(BINARY, "correlate", s, bench.out, *words)[2] for s in (source, larger))
    bench.row(
        "Peak host memory, cpu",
        f"{one:.0f} MiB",
        outcome=f"{ten:.0f} MiB at ten times the size",
        target="under 512 MiB, and the same",
        met=ten < min(512, 1.2 * one),
    )
    shuffled_gates(bench)
