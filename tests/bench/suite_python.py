"""The Python package, which must be installed, from NumPy arrays to a result on the host."""

from functools import partial

import numpy as np
from bench.harness import duration, in_turns, wall_seconds
from bench.suite_doppler import DISTINCT, Scene
from bench.suite_lengths import cupy_summer
from support.program import write_file

PULSES = 1000
BATCH = 8


def cupy_spectrum(add, echo, tx):
    import cupy

    for first in range(0, len(echo), BATCH):
        codes = cupy.asarray(tx[first : first + BATCH])
        codes = codes.conj() / cupy.linalg.norm(codes, axis=1, keepdims=True)
        sums = add(cupy.asarray(echo[first : first + BATCH]), codes)
    power = (cupy.fft.fftshift(sums, axes=1) / len(echo)).get()
    sums.fill(0)
    return power


def time_large_call(bench, gpuproc):
    scene = Scene(2000, 25000)
    echo, tx = (np.tile(rows, (PULSES // DISTINCT, 1)) for rows in (scene.echo, scene.tx))
    gates = {"ranges": range(scene.gates), "sr": scene.step}
    add = cupy_summer(scene, BATCH)
    calls = {
        "gpuproc": lambda: gpuproc.spectrum(echo=echo, tx=tx, device="cuda", **gates).power.values[
            0
        ],
        "CuPy": lambda: cupy_spectrum(add, echo, tx),
    }
    for who, call in calls.items():
        scene.check_map(call()[scene.sample], DISTINCT, who)
    ours, peer = (wall_seconds(call, 5) for call in calls.values())
    what = f"gpuproc.spectrum {scene.name}, {PULSES} pulses, NumPy to NumPy"
    bench.row(what, ours, {"CuPy": peer}, f"{peer / ours:.2f} times", "3 times", peer >= 3 * ours)


def time_repeats(bench, call, what, target=None):
    reports = [call().encoding["report"] for _ in range(51)]
    kernels = float(np.median([report["compute_seconds"] for report in reports]))
    seconds = wall_seconds(call, 301)
    beyond = seconds - kernels
    verdict = (f"{duration(target)} more", beyond < target) if target else ()
    what = f"gpuproc.spectrum {what}, {reports[0]['method']}, repeated"
    bench.row(what, seconds, {"kernels": kernels}, f"{duration(beyond)} more", *verdict)


def time_small_call(bench, gpuproc, device):
    scene = Scene(100, 256, step=1)
    arrays = {"echo": scene.echo, "tx": scene.tx}
    source = write_file(bench.folder / "small.h5", **arrays)
    for name, given in {"arrays": arrays, "a file": source}.items():
        call = partial(gpuproc.spectrum, given, ranges=range(scene.gates), device=device)
        scene.check_map(call().power.values[0, scene.sample], DISTINCT, "spectrum")
        time_repeats(bench, call, f"{scene.name}, {DISTINCT} pulses from {name}, {device}", 2e-3)


def time_compiled_call(bench, gpuproc):
    """The smallest job that gets its own kernels, which later calls must not plan again."""
    scene, pulses = Scene(1000, 111, step=1), 152
    echo, tx = (np.tile(rows, (pulses // DISTINCT, 1)) for rows in (scene.echo, scene.tx))
    call = partial(gpuproc.spectrum, echo=echo, tx=tx, ranges=range(scene.gates), device="cuda")
    scene.check_map(call().power.values[0, scene.sample], DISTINCT, "spectrum")
    time_repeats(bench, call, f"{scene.name}, {pulses} pulses from arrays, cuda")


def time_lazy_call(bench, gpuproc, device):
    """Each time includes the call, with its survey, and ends with NumPy arrays."""
    side = 12288 if device == "cuda" else 6144
    source = bench.folder / "scene.h5"
    gpuproc.simulate_polsar(source, shape=(side, side), overwrite=True, no_sync=True)
    for options in {"boxcar": 5}, {"looks": (4, 4)}:
        call = partial(gpuproc.decompose, source, device=device, **options)
        calls = {"eager": call, "lazy": lambda call=call: call(lazy=True).compute()}
        if not calls["lazy"]().equals(call()):
            raise RuntimeError("the lazy result differs from the eager one")
        timers = {name: partial(wall_seconds, work, 1) for name, work in calls.items()}
        eager, lazy = in_turns(timers, 3).values()
        what = f"gpuproc.decompose {side} x {side}, {', '.join(options)}, `lazy=True`, {device}"
        outcome = f"{lazy / eager:.2f} times its time"
        bench.row(what, lazy, {"eager": eager}, outcome, "1.5 times", lazy <= 1.5 * eager)


def run(bench):
    import gpuproc

    for device in bench.devices:
        time_small_call(bench, gpuproc, device)
    if bench.gpu:
        time_compiled_call(bench, gpuproc)
        time_large_call(bench, gpuproc)
    for device in bench.devices:
        time_lazy_call(bench, gpuproc, device)
    gpuproc.release()
