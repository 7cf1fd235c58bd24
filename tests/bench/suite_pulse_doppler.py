"""`pulse-doppler` on periods of 128 pulses of 9000 samples, with a chirp of 1000."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import scipy.fft
import scipy.ndimage
from bench import harness
from bench.harness import gpu_seconds, in_turns, require_close, wall_seconds
from reference import relative_error
from reference.pulse_doppler import compress, doppler_map
from support.program import BINARY

PULSES, SAMPLES, LENGTH, GATES = 128, 9000, 1000, 8001
RADAR = f"--samples {SAMPLES} --ipp 10000 --sample-rate 10e6 --carrier 3e9 --sr 1"
RADAR += f" --code-length {LENGTH} --chirp 8e6 --ranges 0:{GATES}"
TARGETS = {2000: "12,0,9", 2400: "-8,0,1", 5000: "5,0,-1", 7000: "20,0,4"}
CELLS = 21 * 13 - 5 * 5
FACTOR = 1e-6 ** (-1 / CELLS) - 1
WEIGHTS = (np.hanning(PULSES) / np.linalg.norm(np.hanning(PULSES))).astype("f4")


def simulate(path, periods):
    """Returns the echo as (periods, pulses, samples), and the code with an energy of 1."""
    scene = [f"--target={gate},{motion}" for gate, motion in TARGETS.items()]
    words = [path, "--pulses", PULSES * periods, *RADAR.split(), *scene]
    harness.run(BINARY, "simulate", "echo", *words)
    with h5py.File(path) as file:
        return file["echo"][()].reshape(-1, PULSES, SAMPLES), file["tx"][()] / LENGTH**0.5


def check_map(power, echo, code, what):
    expected = doppler_map(compress(echo, code, np.arange(GATES)))
    require_close(relative_error(power, expected), 1e-5, what)


def check_targets(gates, periods, what):
    # The targets move by up to three gates.
    if (abs(np.subtract.outer(gates, list(TARGETS))) <= 3).sum() < periods * len(TARGETS):
        raise RuntimeError(f"{what} missed a target")


def scipy_chain(echo, code):
    """One period's map, and the gates of its detections."""
    spectrum = scipy.fft.fft(code, SAMPLES).conj()
    compressed = scipy.fft.ifft(scipy.fft.fft(echo) * spectrum, overwrite_x=True)[:, :GATES]
    lines = scipy.fft.fftshift(scipy.fft.fft(compressed.T * WEIGHTS), axes=1)
    power = lines.real**2 + lines.imag**2
    edges = ("reflect", "wrap")
    outer = scipy.ndimage.uniform_filter(power, (21, 13), mode=edges) * (21 * 13)
    inner = scipy.ndimage.uniform_filter(power, 5, mode=edges) * 25
    peaks = power == scipy.ndimage.maximum_filter(power, 5, mode=edges)
    return power, np.nonzero(peaks & (power > FACTOR * (outer - inner)))[0]


def cpu_seconds(who, work):
    def used():
        return sum(resource.getrusage(who)[:2])

    before = used()
    work()
    return used() - before


def on_the_cpu(bench):
    source = bench.folder / "one.h5"
    (echo,), code = simulate(source, 1)
    power, gates = scipy_chain(echo, code)
    check_map(power, echo, code, "SciPy's map")
    check_targets(gates, 1, "SciPy")
    one = ["pulse-doppler", source, "cpu", "--threads", 1]
    times = in_turns(
        {
            "SciPy": lambda: cpu_seconds(resource.RUSAGE_SELF, lambda: scipy_chain(echo, code)),
            "kernels": lambda: bench.kernels(*one, repeats=5)[0],
            "command": lambda: cpu_seconds(
                resource.RUSAGE_CHILDREN, lambda: bench.command(*one, repeats=1)
            ),
        },
        7,
    )
    with h5py.File(bench.out) as file:
        check_map(file["power"][0], echo, code, "the CPU's map")
        check_targets(file["detections/gate"], 1, "the CPU")
    ratio = times["SciPy"] / times["kernels"]
    beside = {"SciPy": times["SciPy"]}
    bench.row("One period, one thread", times["kernels"], beside, f"{ratio:.1f}x", "3x", ratio >= 3)
    bench.row("The CPU time of that whole command", times["command"])


def pytorch_seconds(echo, code):
    import torch
    from torch.nn.functional import avg_pool2d, max_pool2d, pad

    samples, weights = torch.from_numpy(echo).cuda(), torch.from_numpy(WEIGHTS).cuda()
    spectrum = torch.fft.fft(torch.from_numpy(code).cuda(), SAMPLES).conj().resolve_conj()

    def box(power, gates, lines):
        rows = avg_pool2d(power, (1, 2 * lines + 1), 1, divisor_override=1)
        return avg_pool2d(rows, (2 * gates + 1, 1), 1, (gates, 0), divisor_override=1)

    def chain():
        compressed = torch.fft.ifft(torch.fft.fft(samples) * spectrum)[..., :GATES]
        lines = torch.fft.fft(compressed.transpose(1, 2) * weights)
        power = torch.fft.fftshift(lines.real**2 + lines.imag**2, -1)
        wide = pad(power, (6, 6), "circular")
        noise = box(wide, 10, 6) - box(wide[..., 4:-4], 2, 2)
        peaks = power == max_pool2d(wide[..., 4:-4], 5, 1, (2, 0))
        return power, peaks & (power > FACTOR * noise)

    power, hits = chain()
    check_map(power[-1].cpu().numpy(), echo[-1], code, "PyTorch's map")
    check_targets(hits.nonzero()[:, 1].cpu().numpy(), len(echo), "PyTorch")
    return gpu_seconds(chain)


def cupy_seconds(echo, code):
    import cupy
    from cupyx import signal

    samples, template = cupy.asarray(echo), cupy.asarray(code)
    weights = cupy.asarray(WEIGHTS)[:, None]

    def chain():
        found = []
        for period in samples:
            compressed = signal.pulse_compression(period, template)[:, :GATES]
            power = abs(signal.pulse_doppler(compressed * weights)) ** 2
            found.append(signal.ca_cfar(power, (2, 2), (4, 8), 1e-6)[1])
        return found

    gates = np.concatenate([hits.nonzero()[1].get() for hits in chain()])
    check_targets(gates, len(echo), "cupyx.signal")
    return gpu_seconds(chain, 5)


def on_the_gpu(bench):
    source, periods = bench.folder / "many.h5", 16
    echo, code = simulate(source, periods)
    job = ["pulse-doppler", source, "cuda", "--coherent", PULSES]
    bench.command(*job, repeats=1)
    with h5py.File(bench.out) as file:
        check_targets(file["detections/gate"], periods, "the GPU")
    peers = {"PyTorch": pytorch_seconds(echo, code), "cupyx.signal": cupy_seconds(echo, code)}
    peers["a copy of the samples and the map"] = 1.5 * echo.nbytes / bench.copy_bandwidth
    for options in ([], ["--no-fused"]):
        seconds, _ = bench.kernels(*job, *options)
        with h5py.File(bench.out) as file:
            check_map(file["power"][-1], echo[-1], code, "the GPU's map")
        ratio = min(peers["PyTorch"], peers["cupyx.signal"]) / seconds
        target = ("", None) if options else ("3x", ratio >= 3)
        bench.row(
            f"16 periods, kernels {' '.join(options)}", seconds, peers, f"{ratio:.1f}x", *target
        )


def plain_read(path):
    """The time to read a cached file on all threads, each into a small buffer of its own."""
    threads, size = len(os.sched_getaffinity(0)), os.path.getsize(path)

    def read_share(share):
        buffer = bytearray(1 << 20)
        with open(path, "rb", buffering=0) as file:
            for offset in range(share << 20, size, threads << 20):
                os.preadv(file.fileno(), [buffer], offset)

    with ThreadPoolExecutor(threads) as pool:
        return wall_seconds(lambda: list(pool.map(read_share, range(threads))), 5)


def whole_command(bench):
    source, periods = bench.folder / "long.iq", 868
    echo, code = simulate(bench.folder / "four.h5", 4)
    block = np.rint(echo.view("f4") * 300).astype("<i2").tobytes()
    with open(source, "wb") as file:
        for _ in range(periods // 4):
            file.write(block)
        os.fsync(file.fileno())
    np.save(bench.folder / "code.npy", code)
    words = f"--raw ci16_le --ipp {SAMPLES} --ranges 0:{GATES} --coherent {PULSES} --keep none"
    words = [*words.split(), "--tx", bench.folder / "code.npy"]
    for device in bench.devices:
        repeats = 5 if device == "cuda" else 1
        seconds, report = bench.command("pulse-doppler", source, device, *words, repeats=repeats)
        with h5py.File(bench.out) as file:
            check_targets(file["detections/gate"], periods, device)
        beside, target = {"plain read": plain_read(source)}, ()
        if device == "cuda":
            beside["CUDA's start"] = bench.cuda_start
            limit = 2 * beside["plain read"] + bench.cuda_start
            target = ("2 reads and the start", seconds <= limit)
        memory = f"{report['working_bytes'] >> 20} MiB of buffers"
        bench.row(f"4 GB of ci16_le, --keep none, {device}", seconds, beside, memory, *target)


def run(bench):
    on_the_cpu(bench)
    if bench.gpu:
        on_the_gpu(bench)
    whole_command(bench)
