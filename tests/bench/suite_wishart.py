"""Non-local means, Wishart classes and change detection."""

import itertools
import time

import h5py
import numpy as np
from bench import harness
from bench.suite_decompose import children_seconds
from reference import polsar, relative_error, wishart
from support.program import BINARY, write_file
from support.scenes import varied_channels

BLOCK, LIMIT, DATES = 256, 18, 30
NONLOCAL = ["--nonlocal", 21, "--nonlocal-limit", LIMIT, "--format", "planes"]


def write_planes(path, letter, block, size):
    """The block of matrices, repeated to fill size x size pixels."""
    planes = {}
    for i, j in zip(*np.triu_indices(3), strict=True):
        values = block[..., i, j].real.astype("f4") if i == j else block[..., i, j].astype("c8")
        planes[f"{letter}{i + 1}{j + 1}"] = np.tile(values, (size // BLOCK,) * 2)
    return write_file(path, {"looks": 4}, **planes)


def cpu_time_row(bench, what, pixels, job, peer, target):
    before = children_seconds()
    bench.command(*job, "--threads", 2, repeats=1)
    rate = (children_seconds() - before) / pixels * 1e6
    outcome = f"{peer / rate:.0f} x"
    bench.row(
        f"{what}: CPU time a megapixel",
        rate,
        {"NumPy": peer},
        outcome,
        f"{target} s",
        rate <= target,
    )


def command_row(bench, what, name, scene, options, check):
    times = {}
    for device in "cpu", "cuda":
        times[device], _ = bench.command(name, scene, device, *options)
        check()
    beside = {"on the CPU": times["cpu"]}
    outcome = f"{times['cpu'] / times['cuda']:.1f} x"
    bench.row(f"{what}: the command on the GPU", times["cuda"], beside, outcome)


def torch_planes(block, size):
    """C11, C22, C33, and the real and imaginary parts of C12, C13 and C23."""
    import torch

    above = [block[..., i, j] for i, j in [(0, 1), (0, 2), (1, 2)]]
    planes = [block[..., i, i].real for i in range(3)] + [
        p for z in above for p in (z.real, z.imag)
    ]
    return torch.from_numpy(np.array(planes, "f4")).cuda().tile(size // BLOCK, size // BLOCK)


def torch_nonlocal(m):
    import torch

    def ln_det(m):
        a, b, c, xr, xi, yr, yi, zr, zi = m
        mixed = (xr * zr - xi * zi) * yr + (xr * zi + xi * zr) * yi
        squares = a * (zr * zr + zi * zi) + b * (yr * yr + yi * yi) + c * (xr * xr + xi * xi)
        return torch.log(a * b * c + 2 * mixed - squares)

    size, own = m.shape[-1], ln_det(m)
    padded = torch.nn.functional.pad(torch.cat([m, own[None]]), (10,) * 4, "replicate")
    total, weights, best = torch.zeros_like(m), torch.zeros_like(own), torch.zeros_like(own)
    for down, right in set(itertools.product(range(21), repeat=2)) - {(10, 10)}:
        other = padded[:, down : down + size, right : right + size]
        terms = 2 * ln_det((m + other[:9]) / 2) - own - other[9]
        distance = torch.nn.functional.avg_pool2d(terms[None], 3, 1, 1)[0] * (9 / LIMIT)
        weight = torch.where(distance < 1, torch.exp(-distance), 0)
        total.addcmul_(weight, other[:9])
        weights += weight
        best = torch.maximum(best, weight)
    best = best.clamp(min=1e-20)
    return (total + best * m) / (weights + best)


def nonlocal_means(bench, rng):
    block = wishart.speckle(rng, 4, BLOCK, BLOCK, np.eye(3))
    start = time.thread_time()
    expected, clear = (
        a[11:-11, 11:-11] for a in wishart.nonlocal_means(block[52:100, 52:100], 21, 3, LIMIT)
    )
    numpy_rate = (time.thread_time() - start) / 48**2 * 1e6

    def check(image):
        error = relative_error(image[63:89, 63:89][clear], expected[..., 0, 0][clear])
        harness.require_close(error, 1e-4, "C11")

    def check_file():
        with h5py.File(bench.out) as file:
            check(file["C11"][:100])

    what, scene = "Non-local means, C3, search 21, patch 3", bench.folder / "c3.h5"
    job = ["covariance", write_planes(scene, "C", block, 1024), "cpu", *NONLOCAL]
    cpu_time_row(bench, what, 1024**2, job, numpy_rate, 3.5)
    check_file()
    if not bench.gpu:
        return
    what, scene = f"{what}, 2048 x 2048", write_planes(scene, "C", block, 2048)
    seconds, _ = bench.kernels("covariance", scene, "cuda", *NONLOCAL, repeats=5)
    check_file()
    planes = torch_planes(block, 2048)
    check(torch_nonlocal(planes)[0].cpu().numpy())
    peer = harness.gpu_seconds(lambda: torch_nonlocal(planes), 1)
    outcome = f"{2048**2 / seconds / 1e6:.0f} Mpixel/s, {peer / seconds:.0f} x"
    bench.row(f"{what}: kernels", seconds, {"PyTorch": peer}, outcome, "80 x", peer >= 80 * seconds)
    command_row(bench, what, "covariance", scene, NONLOCAL, check_file)


def torch_rounds(planes):
    """Ten rounds for 8 classes and ten for 16, without seeds or inverting the means."""
    import torch

    pixels = torch.cat([planes, torch.ones_like(planes[:1])]).flatten(1)
    for count in [8] * 10 + [16] * 10:
        labels = (torch.randn(count, 10, device="cuda") @ pixels).argmin(0)
        members = (labels == torch.arange(count, device="cuda")[:, None]).float()
        members @ pixels.T


def classes(bench, rng):
    block = polsar.boxcar(polsar.matrices(varied_channels(rng, BLOCK, BLOCK), "T3"), 3).astype("c8")
    start = time.thread_time()
    expected = wishart.classes(block.reshape(-1, 3, 3).astype(complex))
    numpy_rate = (time.thread_time() - start) / BLOCK**2 * 1e6

    def check():
        with h5py.File(bench.out) as file:
            for name, labels in zip(("class8", "class16"), expected, strict=True):
                harness.require_close(
                    (file[name][:BLOCK, :BLOCK].ravel() != labels).mean(), 0.01, name
                )

    what, size = "Wishart, 8 then 16 classes, 10 rounds each", 4096 if bench.gpu else 2048
    scene = write_planes(bench.folder / "t3.h5", "T", block, size)
    cpu_time_row(bench, what, size**2, ["classify", scene, "cpu"], numpy_rate, 0.75)
    check()
    if not bench.gpu:
        return
    seconds, _ = bench.kernels("classify", scene, "cuda", "--chunks", 1, repeats=3)
    check()
    planes = torch_planes(block, size)
    peer = harness.gpu_seconds(lambda: torch_rounds(planes), 2)
    what, beside = f"{what}, {size} x {size}", {"PyTorch, the rounds alone": peer}
    outcome = f"{peer / seconds:.1f} x"
    bench.row(f"{what}: kernels", seconds, beside, outcome, "10 x", peer >= 10 * seconds)
    command_row(bench, what, "classify", scene, [], check)


def write_date(path, pair, size, compressed):
    """A pair of blocks, repeated to fill size x size pixels."""
    side = pair.shape[-1]
    with h5py.File(path, "w") as file:
        for name, block in zip(("VV", "VH"), pair, strict=True):
            if not compressed:
                file[name] = np.tile(block, (size // side,) * 2)
                continue
            storage = dict(chunks=block.shape, shuffle=True, compression="gzip")
            image = file.create_dataset(name, (size, size), "f4", **storage)
            image[:side, :side] = block
            chunk = image.id.read_direct_chunk((0, 0))[1]
            for corner in itertools.product(range(0, size, side), repeat=2):
                image.id.write_direct_chunk(corner, chunk)


def changes(bench, stack, compressed):
    size, dates = 2048, [bench.folder / f"{date}.h5" for date in range(DATES)]
    for path, pair in zip(dates, stack, strict=True):
        write_date(path, pair, size, compressed)

    def read():
        for path in dates:
            with h5py.File(path) as file:
                file["VV"][()], file["VH"][()]

    def check():
        with h5py.File(bench.out) as file:
            for row in range(8):
                p, flags = wishart.changes(polsar.diagonal(*stack[:, :, row, 0].T), 5, 0.01, True)
                wrong = (file["changed"][:, row, 0] != flags).sum()
                harness.require_close(abs(file["p_value"][row, 0] - p) + wrong, 1e-3, "the test")

    def command(device):
        job = [BINARY, "change", *dates, "--out", bench.out, "--enl", 5, "--device", device]
        return harness.wall_seconds(lambda: harness.run(*job, "--no-sync"), 3, bench.remove_output)

    what = f"Change, {DATES} {'gzip' if compressed else 'plain'} dual dates, {size} x {size}"
    limit = harness.wall_seconds(read, 1 if compressed else 3)
    beside, before = {"h5py only reading them": limit}, children_seconds()
    seconds = command("cpu")
    rate = (children_seconds() - before) / 3 / size**2 * 1e6
    check()
    outcome = f"{seconds / limit:.2f} x; {rate:.2f} CPU-seconds a megapixel"
    met = seconds <= 1.5 * limit and rate <= 1
    bench.row(f"{what}: the command on the CPU", seconds, beside, outcome, "1.5 x; 1", met)
    if bench.gpu:
        seconds = command("cuda")
        check()
        beside["CUDA's start"] = bench.cuda_start
        bench.row("The same on the GPU", seconds, beside, f"{seconds / limit:.2f} x")


def run(bench):
    rng = np.random.default_rng(1)
    nonlocal_means(bench, rng)
    classes(bench, rng)
    stack = rng.gamma(5, size=(DATES, 2, 512, 512)).astype("f4")
    stack[12:, :, ::4] *= 4
    for compressed in False, True:
        changes(bench, stack, compressed)
