"""The CPU's FFT beside FFTW's best plan, on one thread. GPUPROC_SEED repeats a draw of lengths.

Its timer is built only where FFTW is installed (libfftw3-dev), and only on request:

    cmake --build build --target fft_timer
"""

import os
import statistics
from pathlib import Path

import numpy as np
from bench import harness

TIMER = Path(harness.TIMER).with_name("fft_timer")
NAMED = [64, 128, 1024, 4096, 25000, 65536, 2**20]


def next_prime(least):
    while any(least % factor == 0 for factor in range(2, int(least**0.5) + 1)):
        least += 1
    return least


def drawn_lengths(seed):
    """Ten each of any length, primes, and products of 2, 3 and 5, even in their logarithms."""
    rng = np.random.default_rng(seed)
    first, second, third = np.exp(rng.uniform(np.log(64), np.log(2**20), (3, 10))).astype(int)
    smooth = [next(n for n in range(least, 2 * least) if 30**20 % n == 0) for least in third]
    return [*first, *map(next_prime, second), *smooth]


def times_of(lengths):
    for line in harness.run(TIMER, *lengths).splitlines():
        length, ours, peer, difference = map(float, line.split())
        harness.require_close(difference, 2e-6, f"the FFT of {length:.0f} points")
        yield int(length), ours, peer


def run(bench):
    if not TIMER.exists():
        bench.row("Not timed: build the target fft_timer, with FFTW installed", "")
        return
    for length, ours, peer in times_of(NAMED):
        bench.row(f"{length} points", ours, {"FFTW": peer}, f"{peer / ours:.2f} times")
    seed = int(os.environ.get("GPUPROC_SEED", np.random.default_rng().integers(10**6)))
    ratios = {length: peer / ours for length, ours, peer in times_of(drawn_lengths(seed))}
    median, worst = statistics.median(ratios.values()), min(ratios, key=ratios.get)
    bench.row(f"Seed {seed}: median", "", "FFTW", f"{median:.2f} times", "1", median >= 1)
    least = ratios[worst]
    bench.row(f"The least, at {worst}", "", "FFTW", f"{least:.2f} times", "2/3", least >= 2 / 3)
