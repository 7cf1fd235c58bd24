"""spectrum at any length: the kernels that are compiled for a GPU, and the CPU's own FFT."""

import re
from pathlib import Path

import numpy as np
import pytest
from reference import noise, relative_error
from reference.doppler import power_map
from support.program import DEVICE

needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="GPUPROC_REQUIRE_GPU is not set")
needs_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="the device under test is a GPU")
WORTH_COMPILING = 2**24  # Points in a job.


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "gpuproc"


class Job:
    """Five pulses in periods of three. A GPU gets enough gates to compile for."""

    def __init__(self, gpuproc, rng, length, nfft=None, factor=1):
        self.gpuproc, self.nfft, self.factor = gpuproc, nfft or length, factor
        gates = WORTH_COMPILING // (5 * self.nfft) + 2 if DEVICE == "cuda" else 7
        self.delays = rng.integers(0, 500, gates)
        self.echo, self.tx = noise(rng, 5, 500 + length), noise(rng, 5, length)
        self.source = gpuproc.file(echo=self.echo, tx=self.tx, ranges=self.delays, sr=1)

    def checked(self, *options):
        sizes = ["--nfft", self.nfft, "--decimate", self.factor, "--integrate", 3]
        out = self.gpuproc.process("spectrum", self.source, *sizes, *options)
        gates = np.linspace(0, len(self.delays) - 1, 7).astype(int)
        expected = [
            power_map(self.echo[rows], self.tx[rows], self.delays[gates], self.factor, self.nfft)
            for rows in (slice(3), slice(3, 5))
        ]
        assert relative_error(out["power"][:, gates], expected) < 1e-5
        return out


@needs_cpu
def test_the_cpu_takes_any_length_and_padding(gpuproc, rng):
    for nfft in [61, 480, 25000, 65521, *rng.integers(500, 65537, 5)]:
        out = Job(gpuproc, rng, rng.choice([nfft, rng.integers(1, nfft)]), nfft).checked()
        assert out.report["path"] == "cpu"


@needs_gpu
@pytest.mark.parametrize(
    "length, nfft, factor",
    [(n, n, 1) for n in (67, 480, 1021, 1024, 25000, 1830, 7919, 11000, 24000, 32768, 50000, 65521)]
    + [(n, n, 1) for n in (53 * 53, 32 * 67, 113 * 113, 16 * 47 * 61, 37 * 41 * 43)]
    + [(30001, 9 * 41 * 41, 2), (40001, 2 * 11597, 2), (5000, 4 * 11597, 1)]
    + [(777, 1500, 1), (1000, 40009, 1), (4801, 601, 8), (9001, 3600, 3)]
    + [(4100, 9000, 1), (12001, 6075, 2), (9001, 4513, 2)],  # The first two pair their codes.
)
def test_compiled_kernels_take_any_length(gpuproc, rng, length, nfft, factor):
    out = Job(gpuproc, rng, length, nfft, factor).checked()
    assert out.report["path"] == "fused"
    assert out.report["method"].startswith("compiled")


@needs_gpu
@pytest.mark.parametrize("gates, method", [(300, "library"), (900, "compiled")])
def test_only_a_long_job_compiles_kernels(gpuproc, rng, gates, method):
    echo, tx = noise(rng, 8, 2500 + gates), noise(rng, 8, 2500)
    out = gpuproc.process("spectrum", gpuproc.file(echo=echo, tx=tx), "--ranges", f"0:{gates}")
    assert out.report["method"].startswith(method)
    some = np.array([0, 1, gates - 1])
    assert relative_error(out["power"][0, some], power_map(echo, tx, some, 1)) < 1e-5


@pytest.mark.parametrize("length", [6000, 17011])
def test_results_do_not_depend_on_the_way_or_the_budget(gpuproc, rng, length):
    job = Job(gpuproc, rng, length)
    usual, library = job.checked(), job.checked("--no-fused")
    way = library.report["path"], library.report["method"]
    assert way == {"cpu": ("cpu", "built in"), "cuda": ("cufft", "library")}[DEVICE]
    for other in (library, job.checked("--max-memory", "12M"), job.checked("--chunks", 3)):
        assert relative_error(other["power"], usual["power"]) < 1e-5


@needs_gpu
def test_kernels_are_cached_and_a_damaged_cache_is_renewed(gpuproc, rng, cache):
    job = Job(gpuproc, rng, 480)
    job.checked()
    [file] = cache.iterdir()
    code, written = file.read_bytes(), file.stat().st_mtime_ns
    job.checked()
    assert file.stat().st_mtime_ns == written
    file.write_bytes(code[: len(code) // 2])
    assert job.checked().report["path"] == "fused"
    assert len(file.read_bytes()) == len(code)


@needs_gpu
def test_cufft_takes_over_if_nvrtc_does_not_work(gpuproc, rng, monkeypatch, tmp_path):
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    other = re.search(r"/\S*/libm\.so\S*", Path("/proc/self/maps").read_text())[0]
    for version in range(12, 20):  # Each is a library, but has none of NVRTC's functions.
        (libraries / f"libnvrtc.so.{version}").symlink_to(other)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries), prepend=":")
    out = Job(gpuproc, rng, 480).checked()
    assert out.report["path"] == "cufft"
    assert "using cuFFT" in out.log


@needs_gpu
def test_shared_memory_can_be_held_to_a_smaller_gpus(gpuproc, rng, monkeypatch):
    job = Job(gpuproc, rng, 25000)
    monkeypatch.setenv("GPUPROC_SHARED_MEMORY", "99K")
    method = job.checked().report["method"]
    assert "folded" in method or "split" in method
    monkeypatch.setenv("GPUPROC_SHARED_MEMORY", "plenty")
    assert "GPUPROC_SHARED_MEMORY" in gpuproc.refuses(2, "spectrum", job.source)
