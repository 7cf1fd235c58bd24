"""spectrum and search, for each pulse, beside CuPy, PyTorch and SciPy on data that they hold."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import h5py
import numpy as np
from bench.harness import duration, gpu_seconds, require_close, wall_seconds
from numpy.lib.stride_tricks import as_strided
from reference import noise, relative_error
from reference.doppler import LIGHT, peaks, power_map

RATE, CARRIER = 25e6, 440e6
DISTINCT = 4  # Files repeat this many pulses, so that the reference stays cheap.
FLOPS = 67e12  # An H100's peak in single precision.


@dataclass
class Scene:
    """Gates `step` samples apart. `factor` divides the code's length."""

    gates: int
    length: int
    factor: int = 1
    step: int = 25

    def __post_init__(self):
        rng = np.random.default_rng(self.length)
        self.echo = noise(rng, DISTINCT, (self.gates - 1) * self.step + self.length)
        self.tx = noise(rng, DISTINCT, self.length)
        self.code = self.tx[0].conj() / np.linalg.norm(self.tx[0])
        self.nfft = self.length // self.factor
        self.sample = np.linspace(0, self.gates - 1, 5).astype(int)
        self.name = f"{self.gates} x {self.length}"
        self.name += f", decimate {self.factor}" if self.factor > 1 else ""
        self.options = ["--decimate", self.factor, "--nfft", self.nfft]

    def write(self, path, pulses):
        with h5py.File(path, "w") as file:
            for name, rows in {"echo": self.echo, "tx": self.tx}.items():
                dataset = file.create_dataset(name, (pulses, rows.shape[1]), rows.dtype)
                block = np.tile(rows, (16, 1))
                for first in range(0, pulses, len(block)):
                    dataset[first : first + len(block)] = block[: pulses - first]
            file["ranges"] = np.arange(self.gates)
            file.attrs.update(sr=self.step, sample_rate=RATE, carrier=CARRIER)
        return path

    def chirps(self, accelerations):
        time = np.arange(self.nfft) * self.factor / RATE
        turns = np.outer(accelerations, time**2) * CARRIER / LIGHT
        return np.exp(2j * np.pi * turns).astype(np.complex64)

    def check_map(self, power, pulses, who):
        rows = np.arange(pulses) % DISTINCT
        some = self.echo[rows], self.tx[rows], self.sample * self.step
        require_close(relative_error(power, power_map(*some, self.factor)), 1e-5, who)

    def check_peaks(self, power, pulse, accelerations, who):
        some = self.echo[[pulse]], self.tx[[pulse]], [0], self.sample * self.step
        expected = peaks(*some, self.factor, self.nfft, RATE, CARRIER, accelerations)
        require_close(relative_error(power, expected["peak_power"]), 1e-5, who)


class SciPy:
    """A peer makes functions that take one pulse; `sample` brings some rows to the host."""

    def __init__(self, scene):
        from scipy import fft

        self.scene, self.fft = scene, fft.fft
        shape = scene.gates, scene.nfft, scene.factor
        self.windows = as_strided(scene.echo[0], shape, (8 * scene.step, 8 * scene.factor, 8))
        self.code = scene.code.reshape(shape[1:])

    def series(self, gates):
        if self.scene.factor == 1:
            return self.windows[gates, :, 0] * self.code[:, 0]
        return (self.windows[gates].transpose(1, 0, 2) @ self.code[..., None])[..., 0].T

    def power(self, series, workers):
        lines = self.fft(series, overwrite_x=True, workers=workers)
        return lines.real**2 + lines.imag**2

    def over_gates(self, work):
        work(slice(None), -1)

    def spectrum(self):
        sums = np.zeros((self.scene.gates, self.scene.nfft), np.float32)

        def work(gates, workers):
            sums[gates] += self.power(self.series(gates), workers)

        return lambda: self.over_gates(work) or sums

    def search(self, chirps):
        best = np.zeros(self.scene.gates, np.float32)

        def work(gates, workers):
            series = np.ascontiguousarray(self.series(gates))
            power = self.power(series[:, None] * chirps, workers).reshape(len(series), -1)
            best[gates] = power[np.arange(len(power)), power.argmax(axis=1)]

        return lambda: self.over_gates(work) or best

    def sample(self, result):
        return result[self.scene.sample]

    @staticmethod
    def seconds(work):
        return wall_seconds(work, 1)


class TiledSciPy(SciPy):
    """The same by hand on a pool of threads, a few gates at a time."""

    def over_gates(self, work):
        tiles = [slice(first, first + 16) for first in range(0, self.scene.gates, 16)]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda gates: work(gates, 1), tiles))


class CuPy:
    seconds = staticmethod(gpu_seconds)

    def __init__(self, scene):
        import cupy

        self.scene, self.cp = scene, cupy
        self.echo, self.code = cupy.asarray(scene.echo[0]), cupy.asarray(scene.code)
        self.rows = cupy.empty((scene.gates, scene.nfft), cupy.complex64)
        self.products = cupy.ElementwiseKernel(
            "raw complex64 echo, raw complex64 code, int32 nfft, int32 step, int32 factor",
            "complex64 block",
            """int gate = int(i) / nfft, first = (int(i) - gate * nfft) * factor;
               complex<float> sum = 0;
               for (int j = first; j < first + factor; ++j) sum += echo[gate * step + j] * code[j];
               block = sum;""",
        )

    def series(self):
        sizes = self.scene.nfft, self.scene.step, self.scene.factor
        return self.products(self.echo, self.code, *sizes, self.rows)

    def in_place_fft(self, array):
        cufft = self.cp.cuda.cufft
        plan = cufft.Plan1d(self.scene.nfft, cufft.CUFFT_C2C, array.size // self.scene.nfft)
        return lambda: plan.fft(array, array, cufft.CUFFT_FORWARD)

    def spectrum(self):
        sums, fft = self.cp.zeros(self.rows.shape, np.float32), self.in_place_fft(self.rows)
        add_power = self.cp.ElementwiseKernel("complex64 z", "float32 sum", "sum += norm(z)")

        def work():
            self.series()
            fft()
            return add_power(self.rows, sums)

        return work

    def search(self, chirps):
        chirps, gates = self.cp.asarray(chirps), self.cp.arange(self.scene.gates)
        cube = self.cp.empty((self.scene.gates, *chirps.shape), np.complex64)
        fft = self.in_place_fft(cube)
        power_of = self.cp.ElementwiseKernel("complex64 z", "float32 power", "power = norm(z)")

        def work():
            self.cp.multiply(self.series()[:, None], chirps, out=cube)
            fft()
            power = power_of(cube).reshape(len(gates), -1)
            return power[gates, power.argmax(axis=1)]

        return work

    def sample(self, result):
        return result[self.cp.asarray(self.scene.sample)].get()


class PyTorch:
    seconds = staticmethod(gpu_seconds)

    def __init__(self, scene):
        import torch

        self.scene, self.torch = scene, torch
        shape = scene.gates, scene.nfft, scene.factor
        echo = torch.from_numpy(scene.echo[0]).cuda()
        self.windows = echo.as_strided(shape, (scene.step, scene.factor, 1))
        self.code = torch.from_numpy(scene.code).cuda().reshape(shape[1:])

    def series(self):
        if self.scene.factor == 1:
            return self.windows[..., 0] * self.code[:, 0]
        blocks = self.torch.bmm(self.windows.transpose(0, 1), self.code[..., None])
        return blocks[..., 0].T.contiguous()

    def spectrum(self):
        sums = self.torch.zeros(self.scene.gates, self.scene.nfft, 2, device="cuda")

        def work():
            parts = self.torch.view_as_real(self.torch.fft.fft(self.series()))
            return sums.addcmul_(parts, parts)

        return work

    def search(self, chirps):
        chirps = self.torch.from_numpy(chirps).cuda()

        def work():
            lines = self.torch.fft.fft(self.series()[:, None] * chirps)
            return lines.abs().flatten(1).max(dim=1).values ** 2

        return work

    def sample(self, result):
        rows = result[self.scene.sample.tolist()].cpu().numpy()
        return rows.sum(axis=2) if rows.ndim == 3 else rows


PEERS = {"cpu": {"SciPy": SciPy, "SciPy tiled on threads": TiledSciPy}}
PEERS["cuda"] = {"CuPy": CuPy, "PyTorch": PyTorch}


def peer_times(device, scene, make_work, check):
    times = {}
    for name, kind in PEERS[device].items():
        peer = kind(scene)
        work = make_work(peer)
        check(peer.sample(work()), name)
        times[name] = peer.seconds(work)
    return times


def compare(bench, what, device, ours, peers, target):
    """On the CPU the target is set against plain SciPy, whose FFT uses all threads."""
    name = "SciPy" if device == "cpu" else min(peers, key=peers.get)
    ratio = peers[name] / ours
    goal = (f"{target} times", ratio >= target) if target else ("", None)
    bench.row(what, ours, peers, f"{ratio:.1f} times {name}", *goal)


def check_our_map(bench, scene):
    with h5py.File(bench.out) as file:
        scene.check_map(file["power"][0, scene.sample], DISTINCT, "spectrum")


def time_spectrum(bench, device, scene, pulses, *options, target=None):
    source = scene.write(bench.folder / "in.h5", pulses)
    seconds, report = bench.kernels("spectrum", source, device, *scene.options, *options, repeats=3)
    check_our_map(bench, scene)

    def check(power, who):
        scene.check_map(np.fft.fftshift(power, axes=1), 1, who)

    peers = peer_times(device, scene, lambda peer: peer.spectrum(), check)
    what = f"spectrum {scene.name}, a pulse, {report['path']}"
    compare(bench, what, device, seconds / pulses, peers, target)
    return seconds / pulses, peers


def time_search(bench, device, scene, count, pulses, *options, target=None):
    source = scene.write(bench.folder / "in.h5", pulses)
    accelerations = np.arange(count) * 1e4
    options = *scene.options, "--accelerations", f"0:{count}e4:1e4", *options
    seconds, report = bench.kernels("search", source, device, *options, repeats=3)
    with h5py.File(bench.out) as file:
        power = file["peak_power"][-1][scene.sample]
    scene.check_peaks(power, (pulses - 1) % DISTINCT, accelerations, "search")
    peers = peer_times(
        device,
        scene,
        lambda peer: peer.search(scene.chirps(accelerations)),
        lambda power, who: scene.check_peaks(power, 0, accelerations, who),
    )
    what = f"search {scene.name}, accelerations: {count}, a pulse, {report['path']}"
    compare(bench, what, device, seconds / pulses, peers, target)


def time_whole_spectrum(bench, scene, kernels, peers):
    pulses = 6000
    source = scene.write(bench.folder / "minute.h5", pulses)
    seconds, report = bench.command("spectrum", source, "cuda", repeats=1)
    check_our_map(bench, scene)
    source.unlink()
    fixed = {"CUDA's start": bench.cuda_start, "writing": bench.plain_write(report["output_bytes"])}
    allowed = 1.3 * kernels * pulses + sum(fixed.values())
    bench.row(
        f"spectrum {scene.name}, whole command, {pulses} pulses",
        seconds,
        {"kernels": kernels * pulses, **fixed},
        f"busy reading {duration(report['read_seconds'])}, "
        f"computing {duration(report['compute_seconds'])}",
        f"{duration(allowed)}: 1.3 times the kernels, plus the rest",
        seconds <= allowed,
    )
    flops = scene.gates * scene.nfft * (5 * np.log2(scene.nfft) + 10)
    each, fastest = seconds / pulses, min(peers.values())
    beside = {**peers, "arithmetic at 67 TFLOP/s": flops / FLOPS, "real time": 0.01}
    outcome = f"{fastest / each:.1f} times the fastest peer"
    bench.row("the same, a pulse", each, beside, outcome, "faster", each < fastest)


def run(bench):
    radar, decimated = Scene(2000, 25000), Scene(2000, 25000, 25)
    if bench.gpu:
        time_whole_spectrum(bench, radar, *time_spectrum(bench, "cuda", radar, 240, target=5))
        time_spectrum(bench, "cuda", Scene(4096, 16384), 192, target=5)
        time_search(bench, "cuda", decimated, 100, 16, target=6)
        time_search(bench, "cuda", decimated, 1, 64, target=4)
        for scene in (Scene(2000, 1024), Scene(1000, 10000), decimated):
            time_spectrum(bench, "cuda", scene, 128)
        time_spectrum(bench, "cuda", radar, 64, "--no-fused")
        time_search(bench, "cuda", Scene(1000, 16384, 4), 20, 16)
        time_search(bench, "cuda", decimated, 100, 4, "--no-fused")
        time_search(bench, "cuda", Scene(200, 60000, 2), 20, 4)
    time_spectrum(bench, "cpu", radar, 8, target=4)
    time_search(bench, "cpu", decimated, 1, 8, target=3)
    time_search(bench, "cpu", decimated, 100, 1, target=3)
