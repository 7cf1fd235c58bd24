"""Lag profiles beside PyTorch and real time, and what cleaning adds to a spectrum."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from bench.harness import duration, gpu_seconds, in_turns, require_close, wall_seconds
from bench.suite_doppler import DISTINCT, Scene
from reference import noise, relative_error
from reference.cleaning import cleaned, in_windows, power_map
from reference.doppler import quadrature_codes
from reference.lags import lag_profiles
from support.digital_rf import START, Channel, pairs

# A 1 MHz recording, and what downsampling leaves of it.
RATE, IPP, CODE, FACTOR, PULSES = 10**6, 8910, 480, 10, 1122
FIRST, GATES, LAGS, LENGTH = 60, 240, 45, CODE // FACTOR
REPEATS = 6  # A period repeats its pulses, so that the reference stays cheap.
LPI_CPU_SECONDS = 5.8  # Measured once, with LPI 0.4-0.


def options_for(width):
    ranges = f"{FIRST * FACTOR}:{(FIRST + GATES * width) * FACTOR}:{width * FACTOR}"
    words = ["--ipp", IPP, "--tx-window", f"0:{CODE}", "--rx-window", f"500:{IPP}"]
    words += ["--scatter-end", 0, "--variance", "independent"]  # The equations that PyTorch solves.
    return [*words, "--downsample", FACTOR, "--ranges", ranges, "--lags", f"10:{10 * LAGS + 1}"]


def make_period():
    """Ten seconds of whole numbers, a row for each pulse."""
    rng = np.random.default_rng(1)
    rows = np.round(100 * noise(rng, PULSES // REPEATS, IPP))
    rows[:, :CODE] = 3000 * np.repeat(quadrature_codes(rng, len(rows), LENGTH), FACTOR, axis=1)
    return np.tile(rows, (REPEATS, 1))


def downsampled(rows):
    return rows.astype(complex).reshape(len(rows), -1, FACTOR).mean(axis=2)


def check(path, rows, width, period, who):
    """The last lag, of a period whose first pulse counts, as what came before it is known."""
    rows = rows[: PULSES // REPEATS]
    echo = downsampled(rows).ravel()
    usable = in_windows((len(rows), IPP // FACTOR), None, [(50, IPP)]).ravel()
    sent = echo * in_windows((len(rows), IPP // FACTOR), None, [(0, LENGTH)]).ravel()
    echo, sent, usable = (np.pad(array, (IPP // FACTOR, 0)) for array in (echo, sent, usable))
    edges = FIRST + width * np.arange(GATES + 1)
    acf, variance = lag_profiles(echo, sent, usable, edges, [LAGS])
    with h5py.File(path) as file:
        require_close(relative_error(file["acf"][period, :, -1:], acf[:-1]), 1e-5, who)
        require_close(
            relative_error(file["variance"][period, :, -1:], variance[:-1] / REPEATS), 1e-5, who
        )


def pytorch_lags(rows, width):
    """The same sums for all pulses and lags at once, within the band, and a Cholesky solution."""
    import torch

    reach = -(-(LENGTH + width - 1) // width)  # The gates that one product sees.
    times = width * (GATES + reach)
    samples = downsampled(rows)
    powers = (abs(samples) ** 2).mean(axis=0)
    z = torch.from_numpy(np.pad(samples[:, FIRST:], [(0, 0), (0, 99)])[:, : times + LAGS]).cuda()
    tx = torch.from_numpy(np.pad(samples[:, :LENGTH], [(0, 0), (0, LAGS)])).cuda()
    inverse = np.pad(1 / powers[FIRST:], (0, 99))
    time, lags = np.arange(times), np.arange(1, LAGS + 1)[:, None]
    nearest = time - (LENGTH - 1 - lags)
    used = (nearest >= 0) & (nearest <= GATES * width + 1)
    weights = torch.from_numpy(inverse[time] * inverse[time + lags] * used).cuda()
    weights = weights.reshape(LAGS, -1, width).transpose(1, 2).to(torch.complex128)
    # At time m * width + r, ambiguity number k is that of gate m - k.
    gate = np.arange(GATES + reach)[:, None] - np.arange(reach)
    gate = torch.from_numpy(np.where((gate < 0) | (gate >= GATES), GATES + 1, gate)).cuda()
    size = GATES + 2  # The background, and a spare for what lies outside the gates.
    cells = (gate[:, :, None] * size + gate[:, None, :]).ravel()

    def work():
        code = tx[:, None, :LENGTH].conj() * tx.unfold(1, LENGTH, 1)[:, 1:]
        code = torch.nn.functional.pad(code, (width - 1, reach * width - LENGTH))
        ambiguity = code.unfold(2, width, 1).sum(3).reshape(-1, LAGS, reach, width)
        ambiguity = ambiguity.permute(1, 3, 0, 2)  # (lags, r, pulses, k)
        products = z[:, None, :times].conj() * z.unfold(1, times, 1)[:, 1:]
        products = products.reshape(-1, LAGS, GATES + reach, width).permute(1, 3, 2, 0)
        moments = ambiguity.mH @ ambiguity
        blocks = weights.mT @ moments.flatten(2)
        normal = torch.zeros(LAGS, size * size, dtype=z.dtype, device="cuda")
        normal = normal.index_add_(1, cells, blocks.flatten(1)).reshape(LAGS, size, size)
        sides = torch.zeros(2, LAGS, size, dtype=z.dtype, device="cuda")
        right = (weights[..., None] * (products @ ambiguity.conj())).sum(1)
        sides[0].index_add_(1, gate.ravel(), right.flatten(1))
        sides[1].index_add_(1, gate.ravel(), (weights.mT @ ambiguity.sum(2).conj()).flatten(1))
        sides[0, :, GATES] = (weights * products.sum(3)).sum((1, 2))
        sides[1, :, GATES] = weights.sum((1, 2)) * len(z)
        normal[:, :, GATES], normal[:, GATES] = sides[1], sides[1].conj()
        factor = torch.linalg.cholesky_ex(normal[:, :-1, :-1])[0]
        identity = torch.eye(size - 1, dtype=z.dtype, device="cuda")
        root = torch.linalg.solve_triangular(factor, identity, upper=False)
        acf = root.mH @ (root @ sides[0, :, :-1, None])
        return acf[:, :GATES, 0].T, (root.abs() ** 2).sum(1)[:, :GATES].T

    return work


def time_kernels(bench, rows, width):
    with h5py.File(bench.folder / "in.h5", "w") as file:
        file["echo"] = np.concatenate([rows[-1], *rows])
    options = [*options_for(width), "--pulses", f"1:{PULSES + 1}"]
    what = f"lags, 10 s at 1 MHz, {GATES} gates of {width * FACTOR} samples, {LAGS} lags"
    for device in bench.devices:
        seconds, _ = bench.kernels("lags", bench.folder / "in.h5", device, *options, repeats=5)
        check(bench.out, rows, width, 0, "lags")
        if device == "cpu":
            bench.row(f"{what}, CPU kernels", seconds, {"real time": 10.0})
            continue
        work = pytorch_lags(rows, width)
        with h5py.File(bench.out) as file:
            for name, values in zip(("acf", "variance"), work(), strict=True):
                require_close(relative_error(values.cpu().numpy(), file[name][0]), 1e-5, "PyTorch")
        peer = gpu_seconds(work)
        outcome = f"{peer / seconds:.1f} times PyTorch"
        bench.row(f"{what}, kernels", seconds, {"PyTorch": peer}, outcome, "5", peer >= 5 * seconds)


def time_an_hour(bench, rows):
    periods = 360
    channel, stored = Channel(bench.folder / "hour" / "ch", (RATE, 1), 1000), pairs(rows, np.int16)
    stream = np.tile(stored.ravel(), 2)[:, None]
    for second in range(periods * rows.size // RATE + 1):
        channel.write({(START + second) * RATE: stream[second * RATE % rows.size :][:RATE]})

    def read_files():
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda file: len(file.read_bytes()), channel.files))

    options = [*options_for(3), "--integrate", PULSES, "--pulses", f"0:{periods * PULSES}"]
    beside = {"a plain read": wall_seconds(read_files, 1), "real time": 3600.0}
    for device in bench.devices:
        seconds, report = bench.command("lags", channel.path, device, *options, repeats=1)
        check(bench.out, rows, 3, periods - 1, "lags")
        busy = [f"{stage} {duration(report[f'{stage}_seconds'])}" for stage in ("read", "compute")]
        target = ("30 s", seconds <= 30) if device == "cuda" else ()
        what = f"lags, an hour of int16 Digital RF, whole command, {device}"
        bench.row(what, seconds, beside, "busy: " + ", ".join(busy), *target)
    for file in channel.files:
        file.unlink()


def time_eiscat(bench, source):
    options = ["--echo", "/voltage", "--pulse-starts", "/pulse_start", "--tx-window", "0:32"]
    options += ["--rx-mask", "/rx_mask", "--ranges", "24:247"]

    def cpu_seconds():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        bench.command("lags", source, "cpu", *options, "--threads", 1, repeats=1)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    seconds = in_turns({"ours": cpu_seconds}, 7)["ours"]
    with h5py.File(bench.out) as ours, h5py.File(source.with_name("lpi_eiscat_beata.h5")) as lpi:
        acf, variance = lpi["every_gate/acf"][:-1], lpi["every_gate/var"][:-1]
        known = np.isfinite(ours["acf"][0])
        misses = abs(ours["acf"][0][known] - acf[known]) ** 2 / variance[known]
    require_close(misses.mean() ** 0.5, 0.1, "lags")
    outcome = f"{LPI_CPU_SECONDS / seconds:.0f} times LPI's recorded {LPI_CPU_SECONDS} s"
    what = "lags, the EISCAT second, 223 gates, 31 lags, CPU time of the command"
    bench.row(what, seconds, "", outcome, "0.25 s", seconds <= 0.25)


def time_cleaning(bench, device, measure, pulses, *common):
    scene = Scene(2000, 25000)
    source = scene.write(bench.folder / "in.h5", pulses)
    options = ["--rx-window", "10000:70000", "--remove-dc", "--outliers", 4]
    times = in_turns(
        {
            "plain": lambda: measure("spectrum", source, device, *common, repeats=1)[0],
            "cleaned": lambda: measure("spectrum", source, device, *common, *options, repeats=1)[0],
        },
        3,
    )
    usable = in_windows(scene.echo.shape, None, [(10000, 70000)])
    clean = cleaned(scene.echo, None, usable, dc=True)
    expected, _ = power_map(clean, scene.tx, usable, scene.sample * scene.step, 4)
    with h5py.File(bench.out) as file:
        require_close(relative_error(file["power"][0, scene.sample], expected), 1e-5, "spectrum")
    ratio = times["cleaned"] / times["plain"]
    what = f"spectrum {scene.name}, cleaned, {pulses} pulses, {device} {measure.__name__}"
    beside = {"without cleaning": times["plain"]}
    bench.row(what, times["cleaned"], beside, f"{ratio:.2f} times", "1.25", ratio <= 1.25)


def run(bench):
    if samples := os.environ.get("GPUPROC_SAMPLES"):
        time_eiscat(bench, Path(samples) / "pulsed/eiscat_beata.h5")
    rows = make_period()
    for width in (1, 3):
        time_kernels(bench, rows, width)
    time_cleaning(bench, "cpu", bench.command, 2 * DISTINCT)
    if bench.gpu:
        time_cleaning(bench, "cuda", bench.kernels, 240)
        time_cleaning(bench, "cuda", bench.command, 6000)
        time_an_hour(bench, rows)
