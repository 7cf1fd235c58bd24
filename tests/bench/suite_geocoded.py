"""A GCOV frame to a COG, dual-pol H/alpha on the CPU, and each product's kernel on the GPU."""

import shutil
import time

import h5py
import numpy as np
from bench import harness
from bench.suite_decompose import children_seconds
from reference import polsar, relative_error
from support.maps import add_grid
from support.program import BINARY, write_file
from support.scenes import varied_channels

FRAME, TILE, SIZE = (16704, 16272), 512, 4096
GRID = "science/LSAR/GCOV/grids/frequencyA"
VARIANTS = 7


def write_frame(path, rng):
    """Four-look speckle in a tilted swath that fills half of the frame, stored as NISAR stores it.
    A few chunks are compressed, and copied to all the others; those outside are never written."""
    shape = (TILE, VARIANTS * TILE)
    tiles = {
        "HHHH": rng.gamma(4, 0.05, shape).astype("f4"),
        "HVHV": rng.gamma(4, 0.01, shape).astype("f4"),
        "numberOfLooks": np.full(shape, 4, "f4"),
        "mask": np.ones(shape, "u1"),
    }
    storage = dict(chunks=(TILE, TILE), shuffle=True, compression="gzip")
    add_grid(path, "GCOV", tiles, shape=FRAME, **storage)
    with h5py.File(path, "a") as file:
        for name in tiles:
            image = file[GRID][name]
            chunks = [image.id.read_direct_chunk((0, i * TILE))[1] for i in range(VARIANTS)]
            for row, column in np.ndindex(*(-(-side // TILE) for side in FRAME)):
                down, across = row - 16, column - 15.5
                if max(abs(0.94 * down + 0.34 * across), abs(0.94 * across - 0.34 * down)) < 11.5:
                    image.id.write_direct_chunk(
                        (row * TILE, column * TILE), chunks[column % VARIANTS]
                    )
    return path


def frame_to_cog(bench, rng):
    frame = write_frame(bench.folder / "gcov.h5", rng)
    cog, theirs, sample = (bench.folder / name for name in ("ours.tif", "theirs.tif", "sample.bin"))
    options = ["--refined-lee", 7, "--products", "dprvic", "--device", "cpu", "--no-sync"]
    wall, cpu, memory = harness.measured(BINARY, "decompose", frame, cog, *options)
    peer = harness.measured(
        "gdal_translate", "-q", "-of", "COG", f'HDF5:"{frame}"://{GRID}/HHHH', theirs
    )
    harness.run("gdal_translate", "-of", "ENVI", "-srcwin", 8000, 8100, 200, 200, cog, sample)
    with h5py.File(frame) as file:
        terms = [file[GRID][name][8097:8303, 7997:8203] for name in ("HHHH", "HVHV")]
    filtered, clear = (a[3:-3, 3:-3] for a in polsar.refined_lee(polsar.diagonal(*terms), 7, 4))
    actual = np.fromfile(sample, "f4").reshape(200, 200)[clear]
    harness.require_close(
        relative_error(actual, polsar.dual_products(filtered[clear])["dprvic"]), 1e-6, "DpRVIc"
    )
    bench.row(
        f"Dual-pol gzip GCOV of {FRAME[0]} x {FRAME[1]}, refined Lee and DpRVIc, to a COG",
        wall,
        {"gdal_translate, one term": peer[0]},
        f"{wall / peer[0]:.2f} x; CPU time {cpu:.1f} s beside {peer[1]:.1f}; {memory:.0f} MiB",
        "1.5 x, under 1 GiB",
        wall <= 1.5 * peer[0] and memory < 1024,
    )


def dual_pol_on_cpu(bench, block):
    pair = {name: np.tile(block[name], (SIZE // TILE,) * 2) for name in ("HH", "HV")}
    scene = write_file(bench.folder / "dual.h5", **pair)
    before = children_seconds()
    bench.command("decompose", scene, "cpu", "--boxcar", 5, "--threads", 2, repeats=3)
    rate = (children_seconds() - before) / 3 / (SIZE**2 / 1e6)
    start = time.thread_time()
    strip = polsar.boxcar(polsar.outer(*(values[:52] for values in pair.values())), 5)
    expected = polsar.dual_products(strip)
    peer = (time.thread_time() - start) / (52 * SIZE / 1e6)
    with h5py.File(bench.out) as file:
        for name in "entropy", "alpha":
            harness.require_close(relative_error(file[name][:50], expected[name][:50]), 1e-5, name)
    what = f"Dual-pol H/alpha, 5 x 5, {SIZE} x {SIZE}: CPU time a megapixel"
    bench.row(what, rate, {"NumPy (52 rows)": peer}, f"{peer / rate:.0f} x", "40 ms", rate <= 0.04)


def kernels(bench, block):
    c2 = polsar.boxcar(polsar.outer(block["HH"], block["HV"]), 3)
    t3 = polsar.boxcar(polsar.matrices(block, "T3"), 3)

    def planes(letter, m):
        arrays = {}
        for i, j in zip(*np.triu_indices(m.shape[-1]), strict=True):
            values = m[..., i, j].real.astype("f4") if i == j else m[..., i, j].astype("c8")
            arrays[f"{letter}{i + 1}{j + 1}"] = np.tile(values, (SIZE // TILE,) * 2)
        return write_file(bench.folder / f"{letter}.h5", {"looks": 9}, **arrays)

    dual, quad = planes("C", c2), planes("T", t3)
    expected = polsar.dual_products(c2) | polsar.m_chi(c2)
    least = 4 * np.linalg.eigvalsh(t3)[..., 0] / polsar.span(t3)
    turned = polsar.deorient(t3)[1][..., 2, 2].real
    # The planes that the kernels read and write, and a dataset to check.
    for source, options, moved, name, values in [
        (dual, "haalpha", 6, "alpha", expected["alpha"]),
        (dual, "dop", 5, "dop", expected["dop"]),
        (dual, "dprvi", 5, "dprvi", expected["dprvi"]),
        (dual, "rvi", 3, "rvi", expected["rvi"]),
        (dual, "dprvic", 3, "dprvic", expected["dprvic"]),
        (dual, "mchi --channels RH,RV", 7, "mchi_surface", expected["mchi_surface"]),
        (quad, "rvi", 10, "rvi", least),
        (quad, "pauli --deorient", 19 + 6, "pauli_volume", turned),
    ]:
        words = ["--chunks", 1, "--products", *options.split()]
        seconds, report = bench.kernels("decompose", source, "cuda", *words)
        with h5py.File(bench.out) as file:
            harness.require_close(relative_error(file[name][-TILE:, -TILE:], values), 1e-5, name)
        copy = 4 * moved * SIZE**2 / bench.copy_bandwidth
        what = f"`{options}` of {report['matrix']}, {SIZE} x {SIZE}: kernels"
        outcome = f"{copy / seconds:.0%} of the copy"
        bench.row(what, seconds, {"copy": copy}, outcome, "70%", copy / seconds >= 0.7)


def run(bench):
    rng = np.random.default_rng(1)
    block = varied_channels(rng, TILE, TILE)
    if shutil.which("gdal_translate"):
        frame_to_cog(bench, rng)
    dual_pol_on_cpu(bench, block)
    if bench.gpu:
        kernels(bench, block)
