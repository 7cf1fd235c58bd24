"""WAV files and SigMF archives give the same bits as the same samples in HDF5."""

import json
import struct
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.formats import whole_noise
from support.samples import STREAM, in_hdf5, products, write_sigmf

RATE = 48_000
AUXI = struct.pack("<16HI", 2029, 7, 3, 18, 6, 5, 4, 250, *[0] * 8, 3_100_000_000) + bytes(128)
CONSOLE = '<Definition RadioCenterFreq="3100000000" UTCSeconds="1879049104"/>'.encode("utf-16-le")


def chunk(name, content, size=None):
    return name + struct.pack("<I", size or len(content)) + content + bytes(len(content) % 2)


def write_wav(path, values, kind="i2", auxi=b"", rf64=False):
    """`values` is (samples, channels), and `kind` may also be i3."""
    size, channels = int(kind[1]), values.shape[1]
    stored = (values + 128 * (kind == "u1")).astype("<i4" if size == 3 else f"<{kind}")
    data = stored.view("u1").reshape(values.size, -1)[:, :size].tobytes()
    frame = size * channels
    form = struct.pack(
        "<HHIIHH", 1 + 2 * (kind[0] == "f"), channels, RATE, RATE * frame, frame, 8 * size
    )
    unknown = 2**32 - 1 if rf64 else None
    body = chunk(b"fmt ", form) + (auxi and chunk(b"auxi", auxi)) + chunk(b"data", data, unknown)
    body += chunk(b"note", b"no samples at all")
    if rf64:
        body = chunk(b"ds64", struct.pack("<3QI", len(body) + 40, len(data), len(values), 0)) + body
    path.write_bytes(chunk(b"RF64" if rf64 else b"RIFF", b"WAVE" + body, unknown))
    return path


def stereo(samples):
    return np.stack([samples.real, samples.imag], -1).reshape(len(samples), -1)


@pytest.mark.parametrize("rf64", [False, True])
@pytest.mark.parametrize("kind", ["u1", "i2", "i3", "i4", "f4", "f8"])
def test_every_type_of_wav(gpuproc, rng, kind, rf64):
    samples = whole_noise(rng, 437) * (50_001 if kind in ("i3", "i4") else 1)
    source = write_wav(gpuproc.folder / "take.wav", stereo(samples), kind, rf64=rf64)
    assert_array_equal(products(gpuproc, source), in_hdf5(gpuproc, samples))


@pytest.mark.parametrize("kind", ["i2", "i3"])
def test_one_channel_is_real_and_four_are_two_receivers(gpuproc, rng, kind):
    samples = whole_noise(rng, 410, 2)
    source = write_wav(gpuproc.folder / "two.wav", stereo(samples), kind)
    assert_array_equal(
        products(gpuproc, source, "--echo", "[:,1]"), in_hdf5(gpuproc, samples[:, 1])
    )
    source = write_wav(gpuproc.folder / "mono.wav", samples.real[:, :1], kind)
    assert_array_equal(products(gpuproc, source), in_hdf5(gpuproc, samples.real[:, 0]))


@pytest.mark.parametrize(
    ("auxi", "rf64", "fraction"), [(AUXI, False, "25"), (AUXI, True, "25"), (CONSOLE, True, "00")]
)
def test_wav_gives_the_rate_the_carrier_and_the_time(gpuproc, rng, auxi, rf64, fraction):
    source = write_wav(gpuproc.folder / "a.wav", stereo(whole_noise(rng, 400)), "i2", auxi, rf64)
    report = json.loads(gpuproc.run("info", source, "--json").stdout)
    start = f"2029-07-18 06:05:04.{fraction}0000"
    assert report["sample_rate"] == RATE
    assert report["captures"] == [{"first_sample": 0, "carrier": 3.1e9, "start": start}]


def test_raw_never_takes_a_header_for_samples(gpuproc, rng):
    samples = whole_noise(rng, 420)
    source = write_wav(gpuproc.folder / "take.wav", stereo(samples), auxi=AUXI)
    assert_array_equal(products(gpuproc, source, "--raw", "ci16_le"), in_hdf5(gpuproc, samples))
    np.save(gpuproc.folder / "take.npy", samples)
    for other in (source, "take.npy", gpuproc.file(echo=samples)):
        assert "leave" in gpuproc.refuses(2, "correlate", other, *STREAM, "--raw", "cf32_le")


def test_a_recording_that_was_cut_short(gpuproc, rng):
    samples = whole_noise(rng, 460)
    source = write_wav(gpuproc.folder / "take.wav", stereo(samples))
    source.write_bytes(source.read_bytes()[: 44 + 4 * 400 + 3])
    expected = in_hdf5(gpuproc, samples[:400])
    assert_array_equal(products(gpuproc, source), expected)
    source = write_sigmf(gpuproc.folder, samples.astype("c8").tobytes()[: 8 * 400 + 5], "cf32_le")
    assert_array_equal(products(gpuproc, source), expected)
    assert_array_equal(products(gpuproc, "x.sigmf-data", "--raw", "cf32_le"), expected)


def test_a_bare_code_beside_bare_samples(gpuproc, rng):
    arrays = dict(echo=whole_noise(rng, 400).astype("c8"), tx=whole_noise(rng, 9).astype("c8"))
    for name, values in arrays.items():
        values.tofile(gpuproc.folder / f"{name}.iq")
    pulses = ["--ipp", 50, "--ranges", "0:30"]
    words = ["correlate", "echo.iq", *pulses, "--raw", "cf32_le", "--tx", "tx.iq"]
    expected = gpuproc.process("correlate", gpuproc.file(**arrays), *pulses)["S"]
    assert_array_equal(gpuproc.process(*words)["S"], expected)
    assert "tx.iq too" in gpuproc.refuses(2, *words, "--raw-offset", 8)


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_a_sigmf_archive(gpuproc, rng, form):
    samples = whole_noise(rng, 415).astype("c8")
    write_sigmf(gpuproc.folder, samples.tobytes(), "cf32_le")
    path = gpuproc.folder / "all.sigmf"

    def pack(*names):
        with tarfile.open(path, "w", format=form) as archive:
            for name in names:
                for suffix in (".sigmf-data", ".sigmf-meta"):
                    archive.add(gpuproc.folder / f"x{suffix}", f"{name}/{name}{suffix}")

    pack("long" * 20)
    assert_array_equal(products(gpuproc, path), in_hdf5(gpuproc, samples))
    path.write_bytes(path.read_bytes()[:3000])
    assert "truncated" in gpuproc.refuses(3, "correlate", path, *STREAM)
    pack("one", "two")
    assert "2 recordings" in gpuproc.refuses(3, "correlate", path, *STREAM)
