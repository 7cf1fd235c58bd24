"""FMCW, cross-spectra and passive radar: whole calls of the installed package, from NumPy."""

import itertools

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage
from bench.harness import require_close, wall_seconds
from reference import relative_error

LIGHT = 299792458
PEER_FRAMES = 10  # The peers take this many at a time, and NumPy's time is scaled from them.
CELLS = 21 * 13 - 5 * 5


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal((*shape, 2), "f4").view("c8")[..., 0]


def report(bench, what, ours, peer, theirs, target):
    ratio = theirs / ours
    bench.row(what, ours, {peer: theirs}, f"{ratio:.1f} times", f"{target} times", ratio >= target)


def require_cells(found, expected, what):
    if not set(expected) <= set(found):
        raise RuntimeError(f"{what} missed a target")


def best_seconds(work):
    return min(wall_seconds(work, 1) for _ in range(3))


def torch_peaks(power, factor):
    from torch.nn.functional import avg_pool2d, max_pool2d, pad

    def box(cells, gates, lines):
        rows = avg_pool2d(cells, (1, 2 * lines + 1), 1, divisor_override=1)
        return avg_pool2d(rows, (2 * gates + 1, 1), 1, (gates, 0), divisor_override=1)

    wide = pad(power, (6, 6), "circular")
    level = (box(wide, 10, 6) - box(wide[..., 4:-4], 2, 2)) / CELLS
    return (
        (power == max_pool2d(wide[..., 4:-4], 5, 1, (2, 0))) & (power > factor * level)
    ).nonzero()


def scipy_peaks(power, factor):
    edges = ("reflect", "reflect", "wrap")
    outer = scipy.ndimage.uniform_filter(power, (1, 21, 13), mode=edges) * (21 * 13)
    inner = scipy.ndimage.uniform_filter(power, (1, 5, 5), mode=edges) * 25
    peaks = power == scipy.ndimage.maximum_filter(power, (1, 5, 5), mode=edges)
    return np.argwhere(peaks & (power > factor * (outer - inner) / CELLS))


def mmwave_frames(count):
    """int16 (frame, sweep, channel, sample, I/Q), with three targets in each."""
    sweep, channel, sample = np.ogrid[:128, :12, :256]
    echo = noise(1, PEER_FRAMES, 128, 12, 256)
    for gate, line, sine in (40.2, 7.3, 0.3), (90.1, -20.6, -0.5), (170.3, 33.1, 0.1):
        echo += 0.1 * np.exp(
            2j * np.pi * (gate * sample / 256 + line * sweep / 128 - sine * channel / 2)
        )
    pairs = np.rint(100 * echo[..., None].view("f4")).astype("i2")
    return np.tile(pairs, (count // PEER_FRAMES, 1, 1, 1, 1))


def numpy_points(frames, window):
    cube = scipy.fft.fft2(frames.astype("f4").view("c8")[..., 0] * window, axes=(1, 3), workers=-1)
    frame, gate, line = scipy_peaks((cube.real**2 + cube.imag**2).mean(2).transpose(0, 2, 1), 3.2).T
    return gate, abs(np.fft.fft(cube[frame, line, :, gate], 256)).argmax(1)


def torch_points(frames, window):
    import torch

    window, found = torch.from_numpy(window).cuda(), []
    for some in torch.from_numpy(frames).split(10 * PEER_FRAMES):
        cube = torch.fft.fft2(torch.view_as_complex(some.cuda().float()) * window, dim=(1, 3))
        frame, gate, line = torch_peaks(cube.abs().square().mean(2).transpose(1, 2), 3.2).T
        found.append(
            torch.stack([gate, torch.fft.fft(cube[frame, line, :, gate], 256).abs().argmax(1)])
        )
    return torch.cat(found, 1).cpu().numpy()


def time_fmcw(bench, gpuproc):
    frames, gates = mmwave_frames(1000), [40, 90, 170]
    window = (np.hanning(128)[:, None, None] * np.hanning(256)).astype("f4")
    radar = {"sample_rate": 5e6, "sweep_rate": 30e12, "carrier": 77e9, "ipp": 400, "keep": "none"}
    radar["antennas"] = np.arange(12)[:, None] * [LIGHT / 77e9 / 2, 0, 0]
    for device in bench.devices:

        def ours(device=device):
            axes = "period,pulse,channel,sample"
            return gpuproc.pulse_doppler(echo=frames, axes=axes, device=device, **radar)

        first = ours().isel(detection=slice(0, 3))
        require_cells(first.detection_gate.values, gates, "gpuproc")
        require_close(
            abs(first.detection_direction_x - [0.3, -0.5, 0.1]).max(), 0.02, "a direction"
        )
        peer, some, name, target = numpy_points, frames[:PEER_FRAMES], "NumPy", 6
        if device == "cuda":
            peer, some, name, target = torch_points, frames, "PyTorch", 4
        require_cells(peer(some, window)[0], gates, name)
        theirs = (
            best_seconds(lambda peer=peer, some=some: peer(some, window)) * len(frames) / len(some)
        )
        report(
            bench,
            f"1000 mmWave frames to points, {device}",
            best_seconds(ours),
            name,
            theirs,
            target,
        )


def torch_cross(echo, code, gates):
    import torch

    first, second = torch.triu_indices(8, 8, 1)
    weights, sums = torch.from_numpy(code).cuda().conj() / len(code) ** 0.5, 0
    for some in torch.from_numpy(echo).cuda().split(16):
        spectra = torch.fft.fft(some.unfold(-1, len(code), 1)[:, :, :gates] * weights)
        sums = sums + torch.einsum("pagf,pbgf->abgf", spectra.conj(), spectra)
    return (torch.fft.fftshift(sums[first, second], -1) / len(echo)).cpu().numpy()


def time_cross_spectra(bench, gpuproc):
    echo, code = noise(2, 256, 8, 3000), np.sign(noise(3, 2000).real).astype("c8")

    def ours():
        job = {"axes": "pulse,channel,sample", "ranges": range(1000), "cross": True}
        return gpuproc.spectrum(echo=echo, tx=code, device="cuda", **job).cross.values[0]

    require_close(relative_error(ours(), torch_cross(echo, code, 1000)), 1e-5, "the cross-spectra")
    theirs = best_seconds(lambda: torch_cross(echo, code, 1000))
    what = "Cross-spectra of 8 channels, 256 pulses of 1000 x 2000, cuda"
    report(bench, what, best_seconds(ours), "PyTorch", theirs, 4)


def passive_map(fft, solve, reference, echo, window, delays):
    """One second's (delay, line), less the least-squares fit of the reference at so many delays."""
    heard, batches = fft.fft(reference), len(window)
    clutter = solve(
        fft.ifft(heard * heard.conj())[:delays], fft.ifft(fft.fft(echo) * heard.conj())[:delays]
    )
    left = (echo - fft.ifft(heard * fft.fft(clutter, len(echo)))).reshape(batches, -1)
    products = fft.fft(left, 4500) * fft.fft(reference.reshape(batches, -1), 4500).conj()
    return abs(fft.fft(fft.ifft(products)[:, :400].T * window)) ** 2


def scipy_passive(reference, echo, delays):
    def solve(column, sums):
        return scipy.linalg.solve_toeplitz(column, sums).astype("c8")

    with scipy.fft.set_workers(-1):
        power = passive_map(scipy.fft, solve, reference, echo, np.hanning(500).astype("f4"), delays)
    return scipy_peaks(power[None], 14.2)[:, 1]


def torch_passive(reference, echo, delays):
    import torch

    lags = torch.arange(delays, device="cuda")[:, None] - torch.arange(delays, device="cuda")
    window = torch.hann_window(500, device="cuda")

    def solve(column, sums):
        return torch.linalg.solve(
            torch.where(lags < 0, column[lags.abs()].conj(), column[lags.abs()]), sums
        )

    seconds = zip(
        *(torch.from_numpy(x).reshape(-1, 2_000_000) for x in (reference, echo)), strict=True
    )
    maps = [
        passive_map(torch.fft, solve, heard.cuda(), own.cuda(), window, delays)
        for heard, own in seconds
    ]
    return torch_peaks(torch.stack(maps), 14.2)[:, 1].cpu().numpy()


def aircraft(second):
    """Its echo has 60 Hz at a carrier of 100 MHz, and walks through the delay 150."""
    rate, spectrum = len(second), scipy.fft.fft(second)
    turns = np.fft.fftfreq(rate).astype("f4")
    tenths = []
    for i, time in enumerate(np.arange(-0.45, 0.5, 0.1, "f4")):
        late = np.exp(-2j * np.pi * turns * (150 - 60 * rate / 1e8 * time))
        tenths.append(np.split(scipy.fft.ifft(spectrum * late), 10)[i])
    return (np.concatenate(tenths) * np.exp(2j * np.pi * 60 * np.arange(rate) / rate)).astype("c8")


def time_passive(bench, gpuproc):
    rate = 2_000_000
    second = noise(4, rate)
    own = 100 * second + 10 * np.roll(second, 9) + 0.01 * aircraft(second) + noise(5, rate)
    reference, echo = np.tile(second, 60), np.tile(own, 60)
    radar = {"sample_rate": rate, "carrier": 1e8, "ranges": range(400), "max_doppler": 250}
    for device, delays in itertools.product(bench.devices, (400, 4000)):
        options = {**radar, "device": device, "clutter": f"-32:{delays}" if delays > 400 else None}

        def ours(options=options):
            return gpuproc.pulse_doppler(echo=echo, reference=reference, **options)

        require_cells(ours().detection_gate.values, [151], "gpuproc")  # At the dwell's start.
        peer, count, name, target = scipy_passive, 1, "SciPy", 5
        if device == "cuda":
            peer, count, name, target = torch_passive, 60, "PyTorch", 3
        some = reference[: count * rate], echo[: count * rate], delays
        require_cells(peer(*some), [150], name)
        theirs = best_seconds(lambda peer=peer, some=some: peer(*some)) * 60 / count
        report(
            bench,
            f"A minute of passive radar, clutter at {delays} delays, {device}",
            best_seconds(ours),
            name,
            theirs,
            target,
        )


def run(bench):
    import gpuproc

    time_fmcw(bench, gpuproc)
    if bench.gpu:
        time_cross_spectra(bench, gpuproc)
    time_passive(bench, gpuproc)
