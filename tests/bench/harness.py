"""What the benchmark's suites share: timing, the machine's limits, and the table of results."""

import functools
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from support.program import BINARY

TIMER = str(Path(BINARY).with_name("kernel_timer"))
START_CUDA = """
import ctypes
driver = ctypes.CDLL("libcuda.so.1")
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
"""
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def run(*words, **options):
    """Runs a program to its end, and returns what it printed."""
    finished = subprocess.run(
        [*map(str, words)], capture_output=True, text=True, check=False, **options
    )
    if finished.returncode != 0:
        raise RuntimeError(f"{words} exited {finished.returncode}: {finished.stderr}")
    return finished.stdout


def measured(*words):
    """A program's wall time, CPU time and peak memory in MiB.

    A small process starts it, since a child's peak includes that of its parent.
    """
    return [float(word) for word in run(sys.executable, "-S", "-c", MEASURE, *words).split()]


def wall_seconds(work, repeats=3, before=None):
    """The median time of work(); before() runs untimed ahead of each."""
    times = []
    for _ in range(repeats):
        if before:
            before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def in_turns(measures, rounds):
    """The median of each named measure() of seconds; they take turns, so drift hits all alike."""
    times = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in times) for name in measures}


def gpu_seconds(work, repeats=20):
    """The median time by CUDA events of CuPy or PyTorch work, which share the default stream."""
    import cupy

    work()
    marks = [cupy.cuda.Event() for _ in range(repeats + 1)]
    work()  # Keeps the GPU busy, so that the first launch's latency is not timed.
    marks[0].record()
    for mark in marks[1:]:
        work()
        mark.record()
    marks[-1].synchronize()
    pairs = zip(marks, marks[1:], strict=False)
    return statistics.median(cupy.cuda.get_elapsed_time(a, b) for a, b in pairs) / 1e3


def require_close(error, tolerance, what):
    """A time counts only if the result is right."""
    if not error <= tolerance:
        raise RuntimeError(f"{what} is wrong: relative error {error:.2g} > {tolerance}")


def duration(seconds):
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


class Bench:
    """One run. Suites keep their files in `folder`, which is emptied after each."""

    def __init__(self, folder, devices):
        self.folder, self.devices = folder, devices
        self.gpu = "cuda" in devices
        self.out = folder / "out.h5"

    def row(self, what, ours, beside="", outcome="", target="", met=None):
        """Prints a row of the Markdown table. Floats are seconds; `beside` maps names to them."""
        if isinstance(beside, dict):
            beside = ", ".join(f"{name} {duration(time)}" for name, time in beside.items())
        ours = duration(ours) if isinstance(ours, float) else ours
        if met is not None and not met:
            target += " **missed**"
        print(f"| {what} | {ours} | {beside} | {outcome} | {target} |", flush=True)

    def remove_output(self):
        self.out.unlink(missing_ok=True)

    def command(self, name, source, device, *options, repeats=3):
        """The median wall time of a whole command into `self.out`, and its last JSON report."""
        words = [BINARY, name, source, self.out, "--device", device, "--no-sync", "--json"]
        reports = []
        seconds = wall_seconds(
            lambda: reports.append(run(*words, *options)), repeats, self.remove_output
        )
        return seconds, json.loads(reports[-1])

    def kernels(self, name, source, device, *options, repeats=21):
        """The median time of a job's kernels on resident data, and a summary; fills `self.out`."""
        words = [TIMER, repeats, name, source, self.out, "--device", device, *options]
        report = json.loads(run(*words))
        return report["seconds"], report

    def script(self, code, *arguments):
        """The wall time of a peer's whole Python script, which gets `self.out` last."""
        words = [sys.executable, "-c", code, *arguments, self.out]
        return wall_seconds(lambda: run(*words), 1, self.remove_output)

    def plain_write(self, size, repeats=3):
        """The time to put `size` bytes in a new file with fallocate and write, without a flush."""
        block = memoryview(os.urandom(4 << 20))

        def write():
            with open(self.out, "wb", buffering=0) as file:
                os.posix_fallocate(file.fileno(), 0, size)
                for done in range(0, size, len(block)):
                    file.write(block[: size - done])

        return wall_seconds(write, repeats, self.remove_output)

    @functools.cached_property
    def copy_bandwidth(self):
        """Bytes read plus bytes written, a second, of a 1 GiB copy on the GPU."""
        import cupy

        source = cupy.random.random(1 << 28, cupy.float32)
        target = cupy.empty_like(source)
        seconds = gpu_seconds(lambda: target.data.copy_from_device_async(source.data, 1 << 30))
        return 2 * source.nbytes / seconds

    @functools.cached_property
    def cuda_start(self):
        """The wall time of a process that only starts CUDA, with its default settings."""
        return wall_seconds(lambda: run(sys.executable, "-S", "-c", START_CUDA), 5) - wall_seconds(
            lambda: run(sys.executable, "-S", "-c", "import ctypes"), 5
        )
