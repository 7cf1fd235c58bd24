"""Series of SAR images. It needs the installed package, and compares with dolphin if that is there.

GPUPROC_SERIES picks some of its parts: calls,commands,cpu,errors. dolphin runs where JAX does, so
`cpu` takes it as the peer only with JAX_PLATFORMS=cpu, or without a GPU.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import h5py
import numpy as np
from bench import dolphin_peer, harness
from bench.harness import in_turns, require_close, wall_seconds
from reference import relative_error, series, wishart
from support.program import BINARY, write_file

BLOCK, DATES = 240, 30
CASES = [(dates, strides) for dates in (15, 30) for strides in ((1, 1), (3, 6))]


def tiled(block, rows, columns):
    return np.tile(block, (rows // BLOCK, columns // BLOCK))


def coherent_block(dates):
    return series.decorrelating(np.random.default_rng(0), 0.3 * np.arange(dates), (BLOCK, BLOCK))


def check_phases(phase, stack, strides, who):
    cell = 20, 20
    centre = (i * stride + stride // 2 for i, stride in zip(cell, strides, strict=True))
    expected = np.angle(series.linked(stack, *centre)[0])
    require_close(series.phase_error(phase[:, cell[0], cell[1]], expected).max(), 2e-3, who)


def seconds_a_megapixel(link, stack, strides, who, clock, repeats):
    """Of output. The first call compiles, or starts the device, and is only checked."""
    phase = link(stack, strides)
    check_phases(np.angle(phase) if np.iscomplexobj(phase) else phase, stack, strides, who)
    times = []
    for _ in range(repeats):
        start = clock()
        link(stack, strides)
        times.append(clock() - start)
    return float(np.median(times)) / phase[0].size * 1e6


def our_call(device):
    import gpuproc

    return lambda stack, strides: (
        gpuproc.phase_link(stack, strides=strides, device=device).phase.values
    )


def dolphin_runs_on(platform):
    if not dolphin_peer.is_installed():
        return False
    import jax

    return jax.default_backend() == platform


def phase_link_rows(bench, what, device, clock, our_shape, peer_shape, target):
    """dolphin stores every window, so it gets a block of a scene, as in its own workflows."""
    for dates, strides in CASES:
        block = coherent_block(dates)
        measure = partial(seconds_a_megapixel, strides=strides, clock=clock)
        repeats = 3 if device == "cuda" else 1
        stack = tiled(block, *our_shape[strides])
        ours = measure(our_call(device), stack, who="gpuproc", repeats=repeats)
        row = f"phase-link, {dates} dates, strides {strides[0]}x{strides[1]}: {what}"
        if not dolphin_runs_on("gpu" if device == "cuda" else "cpu"):
            bench.row(row, ours)
            continue
        stack = tiled(block, *peer_shape[strides])
        peer = measure(dolphin_peer.linked, stack, who="dolphin", repeats=1)
        verdict = f"{peer / ours:.1f} times", f"{target} times", peer >= target * ours
        bench.row(row, ours, {"dolphin": peer}, *verdict)


def calls(bench):
    if bench.gpu:
        ours = {(1, 1): (1920, 1920), (3, 6): (2880, 3840)}
        peer = {(1, 1): (240, 480), (3, 6): (720, 1920)}
        what = "an output megapixel, NumPy to NumPy"
        phase_link_rows(bench, what, "cuda", time.perf_counter, ours, peer, 25)


def cpu(bench):
    ours = {(1, 1): (240, 240), (3, 6): (720, 960)}
    peer = {(1, 1): (240, 240), (3, 6): (480, 480)}
    what = "CPU time an output megapixel"
    phase_link_rows(bench, what, "cpu", time.process_time, ours, peer, 10)


def errors(bench):
    link = our_call(bench.devices[-1])
    for model in (0.8, 0.2, 5), (0.9, 0, 6), (0.6, 0.05, 3), (0.9, 0.1, 40):
        stack = series.decorrelating(np.random.default_rng(0), np.zeros(200), (120, 240), *model)

        def error(phase):
            return np.sqrt(np.mean(phase[:, 8:-8, 8:-8] ** 2))

        ours, sizes = error(link(stack, (3, 6))), (15, 30) * dolphin_peer.is_installed()
        peer = {n: error(np.angle(dolphin_peer.linked(stack, (3, 6), n))) for n in sizes}
        bench.row(
            "phase-link, 200 dates: rms error, coherence {} to {} in {} dates".format(*model),
            f"{ours:.3f} rad",
            ", ".join(f"dolphin by {n}: {value:.3f}" for n, value in peer.items()),
            target="no more",
            met=all(ours <= value for value in peer.values()),
        )


def plain_read(paths):
    def read(path):
        buffer = bytearray(4 << 20)
        with open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(read, paths))


def command_row(bench, name, dates, options, check):
    """The limit reads the cached inputs on all threads, and then writes as many bytes as OUT."""

    def whole(device):
        words = [BINARY, name, *dates, "--out", bench.out, "--no-sync", "--device", device]
        seconds = wall_seconds(partial(harness.run, *words, *options), 1, bench.remove_output)
        with h5py.File(bench.out) as file:
            require_close(check(file), 1e-3, name)
        return seconds

    times = in_turns({device: partial(whole, device) for device in bench.devices}, 3)
    size = bench.out.stat().st_size
    limit = wall_seconds(partial(plain_read, dates)) + bench.plain_write(size)
    read = sum(path.stat().st_size for path in dates)
    for device, seconds in times.items():
        what = " ".join([name, *options])
        what += f", {DATES} dates, {read / 1e9:.1f} GB to {size / 1e9:.2f} GB, {device}"
        verdict = f"{seconds / limit:.2f} times", "1.5 times", seconds <= 1.5 * limit
        bench.row(what, seconds, {"reading and writing": limit}, *verdict)


def commands(bench):
    side = 3840 if bench.gpu else 1440

    def write_dates(**channels):
        def write(i):
            images = {name: tiled(stack[i], side, side) for name, stack in channels.items()}
            return write_file(bench.folder / f"date{i}.h5", **images)

        return [write(i) for i in range(DATES)]

    corner = np.s_[:, :16, :16]
    slc = coherent_block(DATES)
    dates = write_dates(VV=slc)
    for options, averaging in [
        (["--looks", "2x8"], {"looks": (2, 8)}),
        (["--boxcar", "7"], {"window": (7, 7)}),
    ]:
        expected = abs(np.array([series.coherence(*slc[i : i + 2], **averaging) for i in (0, 1)]))

        def coherence_error(file, expected=expected):
            return relative_error(file["coherence"][:2, :16, :16], expected[corner])

        command_row(bench, "coherence", dates, options, coherence_error)

    rng = np.random.default_rng(1)
    vv, vh = (rng.gamma(5, level, (DATES, BLOCK, BLOCK)).astype("f4") for level in (0.04, 0.006))
    vv[20:, :50] /= 10
    dates = write_dates(VV=vv, VH=vh)
    smooth = series.despeckled(vh[:, :30, :30], (7, 7))[corner]
    command_row(bench, "despeckle", dates, [], lambda f: relative_error(f["C22"][corner], smooth))
    matrices = np.stack([vv[:, 3, 3], vh[:, 3, 3]], -1)[..., None] * np.eye(2)
    ways, _ = series.directions(matrices, wishart.changes(matrices, 5, 0.01, True)[1])
    command_row(bench, "change", dates, [], lambda f: (f["direction"][:, 3, 3] != ways).sum())


def run(bench):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    parts = {part.__name__: part for part in (commands, calls, cpu, errors)}
    for name in os.environ.get("GPUPROC_SERIES", ",".join(parts)).split(","):
        parts[name](bench)
