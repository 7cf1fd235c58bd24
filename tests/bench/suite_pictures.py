"""What a picture adds to a large job on the CPU, and what the pictures of a batch cost."""

import shutil

from bench import harness
from support.program import BINARY

ENTROPY = ["decompose", "--boxcar", 5]
FREEMAN = [*ENTROPY, "--products", "freeman"]
SCENES = {"4096x4096": [["covariance"], ENTROPY, FREEMAN], "10240x10240": [ENTROPY, FREEMAN]}
FILES = 100


def simulated(bench, kind, *options):
    path = bench.folder / f"{kind}.h5"
    harness.run(BINARY, "simulate", kind, path, *options, "--no-sync", "--overwrite")
    return path


def time_batch(bench):
    scene = simulated(bench, "polsar", "--shape", "512x512")
    files = [shutil.copy(scene, bench.folder / f"{number}.h5") for number in range(FILES)]
    folder = bench.folder / "batch"

    def seconds(*options):
        words = [BINARY, "batch", *files, "--out-dir", folder, *options, "--", "decompose"]
        return harness.wall_seconds(
            lambda: harness.run(*words, "--boxcar", 5, "--device", "cpu", "--no-sync"),
            before=lambda: shutil.rmtree(folder, ignore_errors=True),
        )

    plain, drawn = seconds(), seconds("--png")
    assert len(list(folder.glob("*.png"))) == FILES
    each = f"{harness.duration((drawn - plain) / FILES)} each"
    bench.row(f"batch --png of {FILES} scenes of 512 x 512", drawn, {"without": plain}, each)


def time_picture(bench, source, size, command, *options):
    picture = ["--png", bench.folder / "picture.png", "--overwrite"]
    plain, _ = bench.command(command, source, "cpu", *options)
    drawn, _ = bench.command(command, source, "cpu", *options, *picture)
    added = drawn / plain - 1
    what = " ".join(map(str, [command, *options, "--png,", size]))
    bench.row(what, drawn, {"without": plain}, f"{added:.0%} more", "a third", added <= 1 / 3)


def run(bench):
    for shape, jobs in SCENES.items():
        scene = simulated(bench, "polsar", "--shape", shape)
        for job in jobs:
            time_picture(bench, scene, shape, *job)
    time_picture(bench, simulated(bench, "echo", "--pulses", 20), "20 pulses", "spectrum", "--snr")
    time_batch(bench)
