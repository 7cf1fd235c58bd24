"""Whole jobs from NumPy arrays to a result on the host, beside what a user would write in PyTorch.

Shapes and options are drawn from a seed, which GPUPROC_SEED repeats. The worst ratios come first.
One job of `search` and one of `pulse-doppler` have a target in every period, which we also fit.
Both run on a GPU if there is one, and then also on arrays that are there, with results that stay.
It needs PyTorch and the installed package.
"""

import itertools
import os
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from bench.harness import in_turns, require_close, wall_seconds
from reference import noise, relative_error

DRAWS_OF_EACH = 3
RADAR = {"sr": 1, "sample_rate": 1e6, "carrier": 440e6}


@dataclass
class Job:
    """`script` takes the arrays as tensors, and returns what `result` takes from our dataset."""

    command: str
    arrays: dict
    options: dict
    shown: str
    script: Callable
    result: Callable
    target: int = 2


def between(rng, low, high):
    """A whole number that is even in its logarithm."""
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_pulses(rng, products):
    """Noise for about so many products of a gate and a code's sample, with one code for all."""
    length, gates = between(rng, 16, 4000), between(rng, 100, 2000)
    pulses = int(np.clip(products // (length * gates), 4, 2**25 // (gates + length)))
    arrays = {"echo": noise(rng, pulses, gates + length - 1), "tx": noise(rng, length)}
    return arrays, {"ranges": range(gates), **RADAR}, f"{pulses} pulses of {gates} x {length}"


def add_target(rng, job, pulses):
    """A slow one of 20 to 45 dB in each period of so many pulses."""
    echo, tx = job.arrays["echo"], job.arrays["tx"]
    gate, decibels = rng.integers(20, echo.shape[1] - len(tx) - 20), rng.integers(20, 46)
    amplitude = 10 ** (decibels / 20) / np.linalg.norm(tx) / pulses**0.5
    phases = np.exp(2j * np.pi * rng.uniform(0.1, 0.4) * np.arange(len(echo)))
    echo[:, gate : gate + len(tx)] += amplitude * phases[:, None] * tx
    job.shown += f", with a target of {decibels} dB"
    job.target = 1


def gate_powers(echo, tx, nfft, batch):
    import torch

    code = tx.conj() / torch.linalg.vector_norm(tx)
    for rows in echo.split(max(1, batch // (echo.shape[1] - len(tx) + 1) // nfft)):
        bins = torch.view_as_real(torch.fft.fft(rows.unfold(1, len(tx), 1) * code, nfft))
        yield bins[..., 0] ** 2 + bins[..., 1] ** 2


def draw_spectrum(rng, size):
    import torch

    arrays, options, shown = draw_pulses(rng, 16 * size)

    def script(echo, tx):
        sums = sum(powers.sum(0) for powers in gate_powers(echo, tx, len(tx), size // 4))
        return torch.fft.fftshift(sums / len(echo), 1)

    return Job("spectrum", arrays, options, shown, script, lambda ours: ours.power[0])


def draw_search(rng, size):
    """The script only makes the map of peaks, on the grid that gpuproc chooses."""
    import torch

    import gpuproc

    arrays, options, shown = draw_pulses(rng, 8 * size)
    options["sample_rate"] = 1e5  # All the bins are then speeds that are searched.
    first = gpuproc.search(echo=arrays["echo"][:1], tx=arrays["tx"], device="cpu", **options)
    nfft = first.encoding["report"]["nfft"]
    options["accelerations"] = 0

    def script(echo, tx):
        return torch.cat([powers.amax(2) for powers in gate_powers(echo, tx, nfft, size // 4)])

    return Job("search", arrays, options, shown, script, lambda ours: ours.peak_power)


def draw_pulse_doppler(rng, size):
    """The script only makes the maps."""
    import torch

    length, gates, period = between(rng, 16, 2000), between(rng, 300, 8000), between(rng, 16, 512)
    pulses = period * max(1, size // (period * (gates + length)))
    arrays = {"echo": noise(rng, pulses, gates + length - 1), "tx": noise(rng, length)}
    options = {"ranges": range(gates), "coherent": period, "ipp": 20000, **RADAR}

    def script(echo, tx):
        nfft = 1 << (echo.shape[1] - 1).bit_length()
        code = torch.fft.fft(tx / torch.linalg.vector_norm(tx), nfft).conj()
        window = torch.hann_window(period, periodic=False, device=echo.device)
        compressed = torch.fft.ifft(torch.fft.fft(echo, nfft) * code)[:, :gates]
        series = compressed.reshape(-1, period, gates).mT * (window / window.norm())
        return torch.fft.fftshift(torch.fft.fft(series).abs() ** 2, 2)

    shown = f"{pulses // period} periods of {period} x {gates}, code of {length}"
    return Job("pulse_doppler", arrays, options, shown, script, lambda ours: ours.power)


def draw_correlate(rng, size):
    arrays, options, shown = draw_pulses(rng, size)

    def script(echo, tx):
        return echo.unfold(1, len(tx), 1) * tx

    return Job("correlate", arrays, options, shown, script, lambda ours: ours.S)


def draw_scene(rng, pixels):
    columns = between(rng, 300, 20000)
    order = rng.choice(["C", "F"])
    shape = pixels // columns, columns
    arrays = {name: np.asarray(noise(rng, *shape), order=order) for name in ("hh", "hv", "vv")}
    return arrays, f"{shape[0]} x {columns} in {order} order"


def looked(values, looks):
    rows, columns = (size // count for size, count in zip(values.shape[-2:], looks, strict=True))
    whole = values[..., : rows * looks[0], : columns * looks[1]]
    return whole.unflatten(-1, (columns, -1)).unflatten(-3, (rows, -1)).mean((-3, -1))


def draw_covariance(rng, size):
    import torch

    arrays, shown = draw_scene(rng, size // 4)
    looks = tuple(int(count) for count in rng.integers(1, 7, 2))

    def script(hh, hv, vv):
        vector = torch.stack([hh, hv * 2**0.5, vv])
        return looked(vector[:, None] * vector.conj(), looks).permute(2, 3, 0, 1)

    shown += f", {looks[0]} x {looks[1]} looks"
    return Job("covariance", arrays, {"looks": looks}, shown, script, lambda ours: ours.C)


def draw_span(rng, size):
    arrays, shown = draw_scene(rng, size // 2)
    looks = tuple(int(count) for count in rng.integers(1, 7, 2))

    def script(hh, hv, vv):
        return looked(hh.abs() ** 2 + 2 * hv.abs() ** 2 + vv.abs() ** 2, looks)

    shown += f", span of {looks[0]} x {looks[1]} looks"
    options = {"looks": looks, "products": "span"}
    return Job("decompose", arrays, options, shown, script, lambda ours: ours.span)


DRAWS = [draw_spectrum, draw_search, draw_pulse_doppler, draw_correlate, draw_covariance, draw_span]


def times_of(job, device, stays):
    """With `stays`, the arrays and the results are on the device."""
    import torch

    import gpuproc

    def tensors():
        return {name: torch.as_tensor(array).to(device) for name, array in job.arrays.items()}

    given = tensors() if stays else job.arrays

    def ours():
        function = getattr(gpuproc, job.command)
        return function(**given, **job.options, device=device, on_device=stays)

    def peer():
        if not stays:
            return job.script(**tensors()).cpu()
        result = job.script(**given)
        torch.cuda.synchronize()
        return result

    error = relative_error(job.result(ours()).values, peer().cpu().numpy())
    require_close(error, 1e-5, f"{job.command} of {job.shown}")
    calls = {"gpuproc": ours, "PyTorch": peer}
    return in_turns({name: partial(wall_seconds, call, 1) for name, call in calls.items()}, 3)


def print_rows(bench, rows, title, goal):
    for ratio, what, times, target in sorted(rows, key=lambda row: row[0]):
        ours = times.pop("gpuproc")
        bench.row(what, ours, times, f"{ratio:.2f} times", f"{target} times", ratio >= target)
    mean = statistics.geometric_mean(row[0] for row in rows)
    what = f"{title}: the geometric mean"
    bench.row(what, "", "PyTorch", f"{mean:.2f} times", f"{goal} times", mean >= goal)


def run(bench):
    import gpuproc

    seed = int(os.environ.get("GPUPROC_SEED", np.random.default_rng().integers(10**6)))
    rng = np.random.default_rng(seed)
    device, largest = ("cuda", 2**26) if bench.gpu else ("cpu", 2**24)
    from_host, staying = [], []
    for number, draw in itertools.product(range(DRAWS_OF_EACH), DRAWS):
        job = draw(rng, between(rng, largest // 8, largest))
        if number == 0 and job.command in ("search", "pulse_doppler"):
            add_target(rng, job, job.options.get("coherent", 1))
        what = f"{job.command}, {job.shown}"
        for stays in [False, True] if bench.gpu else [False]:
            times = times_of(job, device, stays)
            row = times["PyTorch"] / times["gpuproc"], what, times, 1 if stays else job.target
            (staying if stays else from_host).append(row)
    gpuproc.release()
    print_rows(bench, from_host, f"Seed {seed}, {device}, from NumPy", 4)
    if staying:
        print_rows(bench, staying, "The same on the GPU's own arrays", 2)
