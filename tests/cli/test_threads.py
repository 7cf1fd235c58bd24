"""Jobs in which many threads meet. CI also runs these on a program built with ThreadSanitizer."""

import h5py
import numpy as np
import pytest
from support.digital_rf import START, Channel
from support.jobs import assert_same_output, noise, pulses, scene
from support.program import DEVICE

MANY = ["--threads", 4, "--chunk-rows", 3]
ONE = ["--threads", 1]


def gzip_scene(gpuproc, rng, name):
    with h5py.File(gpuproc.folder / name, "w") as file:
        for channel, values in scene(rng, 64, 96).items():
            file.create_dataset(
                channel, data=values, chunks=(8, 16), compression="gzip", shuffle=True
            )
    return name


@pytest.mark.parametrize(
    "options", [[], ["--compress"], ["--parts", 5], ["--parts", 3, "--compress"]]
)
def test_gzip_input_into_parts_and_compressed_output(gpuproc, rng, options):
    source = gzip_scene(gpuproc, rng, "scene.h5")
    many = gpuproc.process("covariance", source, "--boxcar", 3, *MANY, *options)
    assert_same_output(many.path, gpuproc.process("covariance", source, "--boxcar", 3, *ONE).path)


@pytest.mark.parametrize("command", [["spectrum", "--snr"], ["search"]])
def test_passes_after_compressed_parts(gpuproc, rng, command):
    source = gpuproc.file(**pulses(rng))
    many = gpuproc.process(command[0], source, *command[1:], *MANY, "--parts", 4, "--compress")
    one = gpuproc.process(command[0], source, *command[1:], *ONE)
    assert_same_output(many.path, one.path, exact=False)


def test_a_batch_with_a_bad_file(gpuproc, rng):
    sources = [gzip_scene(gpuproc, rng, f"{k}.h5") for k in range(6)]
    words = ["--out-dir", "out", "--jobs", 3, "--device", DEVICE, *MANY, "missing.h5", *sources]
    gpuproc.run("batch", *words, "--", "covariance", "--parts", 2, "--compress", code=6)
    for source in sources:
        one = gpuproc.process("covariance", source, *ONE)
        assert_same_output(gpuproc.folder / "out" / source, one.path)


def test_digital_rf_in_parts(gpuproc, rng):
    Channel(gpuproc.folder / "drf" / "ch").write({START * 10_000: noise(rng, 40_000)})
    words = ["--ipp", 500, "--tx-window", "0:32", "--ranges", "40:60", "--sr", 1, "--integrate", 7]
    many = gpuproc.process("spectrum", "drf", *words, *MANY, "--parts", 4)
    one = gpuproc.process("spectrum", "drf", *words, *ONE)
    assert np.isfinite(one["power"]).all()
    assert_same_output(many.path, one.path, exact=False)
