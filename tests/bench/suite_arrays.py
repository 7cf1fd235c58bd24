"""matmul beside one bare BLAS call, and scale beside a device copy."""

import ctypes

import h5py
import numpy as np
from bench.harness import gpu_seconds, require_close, wall_seconds
from reference import noise, relative_error
from support.program import write_file

FACTOR = -1.7961233


def bare_cublas(a, b, rows, expected):
    """The time and error of one call of cuBLAS's plain and 3M products, by name."""
    import cupy

    handle = ctypes.c_void_p(cupy.cuda.device.get_cublas_handle())
    library = ctypes.CDLL(f"libcublas.so.{cupy.cuda.runtime.runtimeGetVersion() // 1000}")
    a, b = cupy.asarray(a), cupy.asarray(b)
    c = cupy.empty_like(a)
    factors = np.array([1, 0], a.dtype)
    one, zero = (ctypes.c_void_p(factors[i:].ctypes.data) for i in range(2))
    at_a, at_b, at_c = (ctypes.c_void_p(matrix.data.ptr) for matrix in (a, b, c))
    n, letter = len(a), "C" if a.dtype == np.complex64 else "Z"
    results = {}
    for name, suffix in (("plain", "_v2"), ("3M", "3m")):
        gemm = getattr(library, f"cublas{letter}gemm{suffix}")

        def call(gemm=gemm):
            if status := gemm(handle, 0, 0, n, n, n, one, at_b, n, at_a, n, zero, at_c, n):
                raise RuntimeError(f"cuBLAS failed with status {status}")

        results[name] = gpu_seconds(call, 5), relative_error(c[rows].get(), expected)
    return results


def matmul(bench, rng):
    n = 5040 if bench.gpu else 1260
    a, b = noise(rng, n, n), noise(rng, n, n)
    source = write_file(bench.folder / "ab.h5", A=a, B=b)
    rows = slice(None, None, n // 16 - 1)
    expected = a[rows].astype(np.complex128) @ b
    quarter = ["--max-memory", 3 * a.nbytes // 4]
    what = f"matmul {n}³ complex64"

    def checked_error():
        with h5py.File(bench.out) as file:
            error = relative_error(file["C"][rows], expected)
        require_close(error, 1e-5, what)
        return error

    if bench.gpu:
        bare = bare_cublas(a, b, rows, expected)
        beside = {f"cuBLAS {name} (error {error:.1e})": t for name, (t, error) in bare.items()}
        best = min(seconds for seconds, error in bare.values() if error < 1e-5)
        for label, options, limit in (("", [], 1.1), (", a quarter of the data", quarter, 1.3)):
            seconds, _ = bench.kernels("matmul", source, "cuda", *options, repeats=5)
            outcome = f"{seconds / best:.2f} of the best call; error {checked_error():.1e}"
            met = seconds <= limit * best
            bench.row(f"{what}{label}, compute", seconds, beside, outcome, f"≤ {limit}", met)

    numpy_seconds = wall_seconds(lambda: a @ b, 1)
    for device in bench.devices:
        for label, options in (("", []), (", a quarter of the data", quarter)):
            seconds, report = bench.command("matmul", source, device, *options, repeats=1)
            outcome = f"compute {report['compute_seconds']:.3f} s; error {checked_error():.1e}"
            beside = {"NumPy's product alone": numpy_seconds}
            bench.row(f"{what}{label}, {device}, file to file", seconds, beside, outcome)


def scale(bench, rng):
    for dtype in (np.float64, np.float32):
        block = rng.standard_normal((1859, 900), dtype)
        x = np.tile(block, ((512 << 20 if bench.gpu else 64 << 20) // block.nbytes, 1))
        source = write_file(bench.folder / "x.h5", x=x)
        what = f"scale {x.nbytes >> 20} MiB of {x.dtype}"
        options = ["--factor", FACTOR]

        def check(block=block, what=what):
            with h5py.File(bench.out) as file:
                last = file["x"][-len(block) :]
            require_close(relative_error(last, block * block.dtype.type(FACTOR)), 0, what)

        if bench.gpu:
            seconds, _ = bench.kernels("scale", source, "cuda", *options, "--chunks", 1)
            check()
            copy = 2 * x.nbytes / bench.copy_bandwidth
            outcome = f"{copy / seconds:.0%} of copy bandwidth"
            met = copy / seconds >= 0.9
            bench.row(f"{what}, kernel", seconds, {"device copy": copy}, outcome, "≥ 90%", met)
        if dtype == np.float64:
            beside = {"writing the file": bench.plain_write(x.nbytes)}
            for device in bench.devices:
                seconds, _ = bench.command("scale", source, device, *options, repeats=1)
                check()
                bench.row(f"{what}, {device}, file to file", seconds, beside)


def run(bench):
    rng = np.random.default_rng(1)
    scale(bench, rng)
    matmul(bench, rng)
