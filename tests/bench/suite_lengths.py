"""spectrum at random lengths beside CuPy and PyTorch, and as a whole on two cores beside SciPy.

GPUPROC_SEED repeats a draw. GPUPROC_PLOT names a picture of the ratios, which needs Matplotlib.
GPUPROC_FAMILY=A:B times every product of 2, 3 and 5 from A to B instead, and nothing else.
"""

import os
import statistics
from contextlib import contextmanager
from functools import partial
from unittest import mock

import h5py
import numpy as np
from bench.harness import duration, gpu_seconds, in_turns
from bench.suite_doppler import DISTINCT, Scene, check_our_map

NAMED = [(1000, 480), (6000, 1920), (2000, 12000), (2000, 24000), (2000, 11000), (2000, 7919)]
NAMED += [(2000, 32768), (2000, 50000)]
# Where the peers come closest: their own chirp just fits a power of two, or they need none.
NAMED += [(2000, 2809), (2000, 3271), (2000, 16381), (2000, 45872), (2000, 65521)]
PEER_POINTS = 400e6  # In a peer's batch of pulses.
# SciPy's workers=-1 would count the machine's cores, whichever of them the process may use.
SCIPY = """
import sys, h5py, numpy as np, scipy.fft
with h5py.File(sys.argv[1]) as file:
    echo, tx, gates, step = file["echo"][()], file["tx"][()], len(file["ranges"]), file.attrs["sr"]
sums = np.zeros((gates, tx.shape[1]), np.float32)
for samples, code in zip(echo, tx):
    windows = np.lib.stride_tricks.sliding_window_view(samples, len(code))[::step]
    products = windows * (code.conj() / np.linalg.norm(code))
    lines = scipy.fft.fft(products, overwrite_x=True, workers=2)
    sums += lines.real**2 + lines.imag**2
with h5py.File(sys.argv[2], "w") as file:
    file["power"] = np.fft.fftshift(sums / len(tx), axes=1)[None]
"""


def is_smooth(length):
    return length <= 25000 and 30**15 % length == 0


def draw_lengths(rng):
    """Half are products of 2, 3 and 5. The others are even in their logarithm."""
    smooth = rng.choice([n for n in range(64, 25001) if is_smooth(n)], 15, replace=False)
    others = (int(n) for n in 2 ** rng.uniform(6, 16, 100))
    return sorted([*map(int, smooth), *[n for n in others if not is_smooth(n)][:15]])


def cupy_summer(scene, pulses):
    """A function that adds the power spectra of so many pulses to its sums, and returns those."""
    import cupy

    cube = cupy.empty((pulses, scene.gates, scene.length), np.complex64)
    sums = cupy.zeros(cube.shape[1:], np.float32)
    multiply = cupy.RawKernel(
        """#include <cupy/complex.cuh>
        extern "C" __global__ void multiply(const complex<float>* echo, const complex<float>* codes,
            complex<float>* cube, int samples, int gates, int length, int step) {
          const int place = blockIdx.x * 256 + threadIdx.x, gate = place / length;
          const int pulse = blockIdx.y, j = place - gate * length;
          if (gate < gates) cube[1L * pulse * gates * length + place] =
              echo[pulse * samples + gate * step + j] * codes[pulse * length + j];
        }""",
        "multiply",
    )
    add_power = cupy.ElementwiseKernel(
        "raw complex64 cube, int32 pulses, int64 size",
        "float32 sum",
        "for (int pulse = 0; pulse < pulses; ++pulse) sum += norm(cube[pulse * size + i])",
    )
    plan = cupy.cuda.cufft.Plan1d(scene.length, cupy.cuda.cufft.CUFFT_C2C, pulses * scene.gates)
    sizes = np.int32([scene.echo.shape[1], scene.gates, scene.length, scene.step])

    def add(echo, codes):
        multiply((-(-sums.size // 256), pulses), (256,), (echo, codes, cube, *sizes))
        plan.fft(cube, cube, cupy.cuda.cufft.CUFFT_FORWARD)
        return add_power(cube, pulses, sums.size, sums)

    return add


def cupy_batch(scene, echo, codes):
    import cupy

    work = partial(cupy_summer(scene, len(echo)), cupy.asarray(echo), cupy.asarray(codes))
    return work, lambda result: result[cupy.asarray(scene.sample)].get()


def pytorch_batch(scene, echo, codes):
    import torch

    windows = torch.from_numpy(echo).cuda().unfold(1, scene.length, scene.step)
    codes = torch.from_numpy(codes).cuda()[:, None]

    def work():
        return torch.linalg.vector_norm(torch.view_as_real(torch.fft.fft(windows * codes)), dim=0)

    return work, lambda result: (result[scene.sample.tolist()] ** 2).sum(2).cpu().numpy()


def peer_times(scene):
    """For a pulse, of as many in one batch as keep the GPU busy."""
    import cupy
    import torch

    pulses = DISTINCT * int(np.clip(PEER_POINTS / (DISTINCT * scene.gates * scene.length), 1, 64))
    codes = scene.tx.conj() / np.linalg.norm(scene.tx, axis=1, keepdims=True)
    batch = [np.tile(rows, (pulses // DISTINCT, 1)) for rows in (scene.echo, codes)]
    times = {}
    for name, make in {"CuPy": cupy_batch, "PyTorch": pytorch_batch}.items():
        work, sample = make(scene, *batch)
        scene.check_map(np.fft.fftshift(sample(work()), axes=1) / pulses, DISTINCT, name)
        times[name] = gpu_seconds(work, 3) / pulses
    del work, sample
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()
    return times


def time_length(bench, gates, length, target=None, note=""):
    scene, pulses = Scene(gates, length), 1024 if length <= 25000 else 128
    source = scene.write(bench.folder / "in.h5", pulses)
    seconds, report = bench.kernels("spectrum", source, "cuda", repeats=3)
    check_our_map(bench, scene)
    peers, target = peer_times(scene), target or (4 if is_smooth(length) else 2)
    ratio = min(peers.values()) * pulses / seconds
    what = f"spectrum {scene.name}{note}, a pulse, {report['method']}"
    bench.row(
        what, seconds / pulses, peers, f"{ratio:.2f} times", f"{target} times", ratio >= target
    )
    return ratio


def plot(ratios, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    for smooth, label, colour in [(True, "Products of 2, 3 and 5", "C0"), (False, "Others", "C1")]:
        lengths = [length for length in ratios if is_smooth(length) == smooth]
        axes.semilogx(lengths, [ratios[length] for length in lengths], "o", c=colour, label=label)
    axes.set(xlabel="Samples in a pulse", ylabel="Times the faster of CuPy and PyTorch", ylim=0)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)


def sum_up(bench, ratios, what, target):
    reached = sum(ratio >= target for ratio in ratios)
    outcome = f"least {min(ratios):.2f} times, median {statistics.median(ratios):.2f}"
    bench.row(
        f"{len(ratios)} {what}",
        "",
        f"{reached} reach it",
        outcome,
        f"{target} times",
        reached == len(ratios),
    )


def time_family(bench, first, last):
    ratios = [time_length(bench, 2000, n) for n in range(first, last + 1) if is_smooth(n)]
    sum_up(bench, ratios, f"products of 2, 3 and 5, all from {first} to {last}", 4)


def time_random_lengths(bench):
    seed = int(os.environ.get("GPUPROC_SEED", np.random.default_rng().integers(10**6)))
    ratios = {n: time_length(bench, 2000, n) for n in draw_lengths(np.random.default_rng(seed))}
    for smooth, name, target in [(True, "products of 2, 3 and 5", 4), (False, "other lengths", 2)]:
        own = [ratio for length, ratio in ratios.items() if is_smooth(length) == smooth]
        sum_up(bench, own, f"{name}, seed {seed}", target)
    if path := os.environ.get("GPUPROC_PLOT"):
        plot(ratios, path)


def time_first_use(bench, length):
    source = Scene(300, length).write(bench.folder / "in.h5", 24)
    # NVRTC has a cache of its own, in the driver's.
    empty = {"XDG_CACHE_HOME": str(bench.folder.resolve() / "cache"), "CUDA_CACHE_DISABLE": "1"}
    with mock.patch.dict(os.environ, empty):
        first, report = bench.command("spectrum", source, "cuda", repeats=1)
        later = bench.command("spectrum", source, "cuda", repeats=1)[0]
    if not report["method"].startswith("compiled"):
        raise RuntimeError(f"the job at {length} compiled nothing: {report['method']}")
    beside = {
        "again": later,
        "--no-fused": bench.command("spectrum", source, "cuda", "--no-fused")[0],
    }
    bench.row(
        f"spectrum 300 x {length}, the command's first use", first, beside, "", "3 s", first < 3
    )


@contextmanager
def two_cores():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    yield
    os.sched_setaffinity(0, cores)


def time_on_two_cores(bench):
    scene = Scene(2000, 25000)
    source = scene.write(bench.folder / "in.h5", 6)

    def checked(seconds, who):
        with h5py.File(bench.out) as file:
            scene.check_map(file["power"][0, scene.sample], 6, who)
        return seconds

    with two_cores():
        times = in_turns(
            {
                "ours": lambda: checked(
                    bench.command("spectrum", source, "cpu", repeats=1)[0], "spectrum"
                ),
                "SciPy": lambda: checked(bench.script(SCIPY, source), "SciPy"),
            },
            3,
        )
    ratio = times["SciPy"] / times["ours"]
    what = f"spectrum {scene.name}, 6 pulses, whole command on two cores"
    bench.row(
        what,
        times["ours"],
        f"SciPy {duration(times['SciPy'])}",
        f"{ratio:.1f} times",
        "4 times",
        ratio >= 4,
    )


def run(bench):
    if bench.gpu and (family := os.environ.get("GPUPROC_FAMILY")):
        time_family(bench, *map(int, family.split(":")))
        return
    if bench.gpu:
        time_random_lengths(bench)
        for gates, length in NAMED:
            time_length(bench, gates, length)
        time_length(bench, 2000, 25000, 6.5)
        with mock.patch.dict(os.environ, GPUPROC_SHARED_MEMORY="99K"):
            time_length(bench, 2000, 25000, 2.5, ", in 99 KiB")
        for length in (2809, 7919, 24000, 61006):  # The last is among the slowest to compile.
            time_first_use(bench, length)
    time_on_two_cores(bench)
