"""Recordings that the digital_rf package writes, against its own reader."""

import json
import os
from unittest import mock

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.digital_rf import START, pairs, whole_noise

with mock.patch.dict(os.environ):  # It turns HDF5's locks off, which other tests need.
    digital_rf = pytest.importorskip("digital_rf")

FIRST = START * 1000


def record(gpuproc, stored, blocks, **options):
    """Writes these stretches of `stored`, at 1 kHz, into files of 100 samples."""
    folder = gpuproc.folder / "rec/ch0"
    folder.mkdir(parents=True)
    kind = stored.dtype["r"] if stored.dtype.names else stored.dtype
    options |= dict(is_complex=bool(stored.dtype.names), marching_periods=False)
    with digital_rf.DigitalRFWriter(
        str(folder), kind, 10, 100, FIRST, 1000, 1, **options
    ) as writer:
        for begin, end in blocks:
            writer.rf_write(stored[begin:end], begin)
    return folder


def samples_of(gpuproc, count):
    code = gpuproc.file(tx=np.ones(count))
    return gpuproc.process("correlate", "rec", "--tx", f"{code}:/tx", "--ranges", "0:1", "--sr", 1)[
        "S"
    ][0]


@pytest.mark.parametrize(
    "options", [dict(is_continuous=False), dict(compression_level=1), dict(checksum=True)]
)
def test_clipped_samples_are_no_gap_where_nothing_is_filled(gpuproc, rng, options):
    values = whole_noise(rng, 300)
    values[::7] = -32768 - 32768j
    record(gpuproc, pairs(values, "i2"), [(0, 130), (150, 300)], **options)
    expected = np.full(300, np.nan, "c8")
    reader = digital_rf.DigitalRFReader(str(gpuproc.folder / "rec"))
    for sample, block in reader.read(FIRST, FIRST + 299, "ch0", 0).items():
        expected[sample - FIRST :][: len(block)] = block["r"] + 1j * block["i"]
    assert np.isnan(expected).sum() == 20
    assert_array_equal(samples_of(gpuproc, 300), expected)


@pytest.mark.parametrize("scalar", ["<i2", ">i2", ">i4", "<f4", ">f4", ">f8"])
@pytest.mark.parametrize("is_complex", [False, True])
def test_the_gaps_that_the_writer_fills(gpuproc, rng, scalar, is_complex):
    values = whole_noise(rng, 300) if is_complex else whole_noise(rng, 300).real
    values[5] = 0
    stored = pairs(values, scalar) if is_complex else values.astype(scalar)
    record(gpuproc, stored, [(0, 130), (150, 300)])
    values[130:150] = np.nan
    assert_array_equal(samples_of(gpuproc, 300), values)


def test_the_carrier_is_the_one_in_force(gpuproc, rng):
    folder = record(gpuproc, pairs(whole_noise(rng, 3000, 2), "i2"), [(0, 3000)], num_subchannels=2)
    (folder / "metadata").mkdir()
    writer = digital_rf.DigitalMetadataWriter(str(folder / "metadata"), 2, 1, 1000, 1, "metadata")
    writer.write(FIRST + 1, dict(center_frequencies=np.array([440e6, 441e6])))
    writer.write(FIRST + 2500, dict(center_frequencies=np.array([930e6, 441e6])))

    def carrier(*options):
        job = ["--ipp", 100, "--tx-window", "0:10", "--ranges", "20:30", "--sr", 1, *options]
        out = gpuproc.process("spectrum", "rec", *job)
        with h5py.File(out.path) as file:
            return json.loads(file.attrs["options"]).get("carrier"), "retuned" in out.log

    assert carrier("--pulses", ":25") == carrier("--pulses", "21:25") == (440e6, False)
    assert carrier("--pulses", "25:") == (930e6, False)
    assert carrier("--echo", "ch0:1") == (441e6, False)
    assert carrier() == (None, True)
    assert carrier("--carrier", 50e6) == (50e6, False)
