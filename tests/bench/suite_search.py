"""`search` in a debris radar's mode: ten short pulses with long pauses, and many accelerations."""

import resource

import h5py
import numpy as np
from bench.harness import duration, gpu_seconds, require_close
from reference import relative_error
from reference.doppler import LIGHT, peaks
from support.debris import Radar
from support.receiver import Receiver, phase_code

DECIMATION = 8
PERIOD = 0.2  # Seconds.
LONG_FFT = 23040  # The least 2^a 3^b 5^c that holds a period.


def write(path, radar, periods):
    """A 30 dB target in every period. Returns their delays and velocities."""
    rng = np.random.default_rng(929)
    echo, tx = radar.quiet(rng, periods)
    receiver = Receiver(radar.rate, radar.carrier, radar.ipp, radar.coherent, echo.shape[1])
    delays = rng.uniform(radar.gates.start + 20, radar.gates.stop - 20, periods)
    velocities = rng.uniform(-7000, 7000, periods)
    each = [rows.reshape(periods, radar.coherent, -1) for rows in (echo, tx)]
    for rows, codes, delay, velocity in zip(*each, delays, velocities, strict=True):
        rows += receiver.echo(phase_code(codes, 1), delay, velocity, 30, rng.uniform(-180, 180))
    with h5py.File(path, "w") as file:
        file["echo"], file["tx"] = echo, tx
        file.attrs.update(radar.attributes)
    return delays, velocities


def options_for(radar, accelerations):
    step = accelerations[1] - accelerations[0]
    grid = f"{accelerations[0]}:{accelerations[-1] + step}:{step}"
    return [*radar.options, "--decimate", DECIMATION, "--accelerations", grid]


def check_detections(bench, radar, delays, velocities):
    """Returns the number of false alarms."""
    with h5py.File(bench.out) as file:
        found = {name: column[()] for name, column in file["detections"].items()}
    true = found["snr"] > 200
    if list(found["period"][true]) != list(range(len(delays))):
        raise RuntimeError("search missed a target")
    require_close(abs(radar.delays(found["range"][true]) - delays).max(), 1.001, "a range")
    require_close(np.median(abs(found["velocity"][true] - velocities)), 0.3, "the velocities")
    return int((~true).sum())


def first_period(source, radar):
    with h5py.File(source) as file:
        return file["echo"][: radar.coherent], file["tx"][: radar.coherent]


def exact_peaks(source, radar, gates, accelerations, nfft):
    starts, delays = np.arange(radar.coherent) * radar.ipp, np.array(radar.gates)[gates]
    sizes = DECIMATION, nfft, radar.rate, radar.carrier, accelerations
    return peaks(*first_period(source, radar), starts, delays, *sizes)["peak_power"]


def pytorch_seconds(source, radar, accelerations):
    """One long FFT for each gate and acceleration, without range walk."""
    import torch

    echo, tx = (torch.from_numpy(rows).cuda() for rows in first_period(source, radar))
    gates, blocks, apart = len(radar.gates), radar.length // DECIMATION, radar.ipp // DECIMATION
    codes = (tx.conj() / torch.linalg.norm(tx)).reshape(-1, blocks, DECIMATION, 1)
    time = np.arange(LONG_FFT) * DECIMATION / radar.rate
    turns = np.outer(accelerations, time**2) * radar.carrier / LIGHT
    chirps = torch.from_numpy(np.exp(2j * np.pi * turns).astype(np.complex64)).cuda()
    series = torch.zeros(gates, LONG_FFT, dtype=torch.complex64, device="cuda")

    def work():
        for pulse, code in enumerate(codes):
            row = echo[pulse, radar.gates.start :]
            windows = row.as_strided((blocks, gates, DECIMATION), (DECIMATION, 1, 1))
            series[:, pulse * apart : pulse * apart + blocks] = torch.bmm(windows, code)[..., 0].T
        most = [torch.fft.fft(series * chirp).abs().amax(dim=1) for chirp in chirps]
        return torch.stack(most).amax(dim=0) ** 2

    sample = [0, gates - 1]
    expected = exact_peaks(source, radar, sample, accelerations, LONG_FFT)
    require_close(relative_error(work().cpu().numpy()[sample], expected), 1e-5, "PyTorch")
    return gpu_seconds(work, repeats=3)


def time_gpu(bench):
    radar, accelerations = Radar(gates=range(2000, 10000)), np.arange(-200, 200, 4.0)
    source, options = bench.folder / "debris.h5", options_for(radar, accelerations)
    delays, _ = write(source, radar, 5)
    peer = pytorch_seconds(source, radar, accelerations)
    for walk, target in [(True, 50), (False, None)]:
        words = options + ["--no-range-walk"] * (not walk)
        seconds = bench.kernels("search", source, "cuda", *words, repeats=5)[0] / 5
        with h5py.File(bench.out) as file:
            power = file["peak_power"][0]
        if walk:
            require_close(abs(radar.gates[power.argmax()] - delays[0]), 2, "the strongest gate")
        else:
            sample = [0, power.argmax(), 7999]
            best = exact_peaks(source, radar, sample, accelerations, 8 * LONG_FFT)
            require_close(abs(10 * np.log10(best / power[sample])).max(), 2, "/peak_power, in dB,")
        goal = (f"{target} times", peer / seconds >= target) if target else ()
        what = f"8000 gates, 100 accelerations{', range walk' if walk else ''}: a period's kernels"
        bench.row(what, seconds, {"PyTorch": peer}, f"{peer / seconds:.0f} times PyTorch", *goal)

    truth = write(source, radar, 300)
    seconds, report = bench.command(
        "search", source, "cuda", *radar.options, "--decimate", DECIMATION
    )
    false_alarms = check_detections(bench, radar, *truth)
    speed = 300 * PERIOD / seconds
    outcome = f"{speed:.0f} times real time; all 300 targets and {false_alarms} false alarms; "
    outcome += f"kernels of the rows {duration(report['compute_seconds'])}"
    beside = {"real time": 60.0, "CUDA's start": bench.cuda_start}
    bench.row("the whole command on a minute", seconds, beside, outcome, "15 times", speed >= 15)


def time_cpu(bench):
    radar, accelerations = Radar(gates=range(2000, 3600)), np.arange(-180, 200, 20.0)
    source, periods = bench.folder / "debris.h5", 10
    truth = write(source, radar, periods)

    def cpu_seconds(*options):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        words = [*options_for(radar, accelerations), "--threads", 2, *options]
        bench.command("search", source, "cpu", *words, repeats=1)
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / periods

    long_fft = cpu_seconds("--nfft", LONG_FFT)
    for walk in (False, True):
        seconds = cpu_seconds("--range-walk" if walk else "--no-range-walk")
        what = f"1600 gates, 19 accelerations{', range walk' if walk else ''}: CPU time a period"
        ratio = long_fft / seconds
        bench.row(
            what, seconds, {"one long FFT": long_fft}, f"{ratio:.1f} times", "8 times", ratio >= 8
        )
    check_detections(bench, radar, *truth)


def run(bench):
    if bench.gpu:
        time_gpu(bench)
    time_cpu(bench)
