"""SigMF, .npy, bare samples and slices give the same bits as the same samples in HDF5."""

import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.jobs import noise
from support.samples import STREAM, in_hdf5, products, write_sigmf

WIDE = [f"{kind}{bits}" for kind, bits in ["f8", "f4", "i4", "i2", "u4", "u2"]]
SCALARS = [f"{order}{name}" for name in WIDE for order in "<>"] + ["|i1", "|u1"]


def sigmf_type(scalar, form):
    kind = np.dtype(scalar)
    return f"{form}{kind.kind}{8 * kind.itemsize}" + {"<": "_le", ">": "_be", "|": ""}[scalar[0]]


def stored_and_meant(rng, scalar, *shape):
    """Values over the type's whole range, and what they stand for."""
    kind = np.dtype(scalar)
    if kind.kind == "f":
        stored = rng.normal(size=shape).astype(kind)
        return stored, stored.astype("f8")
    limits = np.iinfo(kind)
    stored = rng.integers(limits.min, limits.max, shape, endpoint=True).astype(kind)
    return stored, stored.astype("f8") - (kind.kind == "u") * 2.0 ** (limits.bits - 1)


@pytest.mark.parametrize("scalar", SCALARS)
def test_every_sigmf_type_with_and_without_its_description(gpuproc, rng, scalar):
    stored, meant = stored_and_meant(rng, scalar, 403, 3, 2)
    source = write_sigmf(gpuproc.folder, stored.tobytes(), sigmf_type(scalar, "c"), num_channels=3)
    expected = in_hdf5(gpuproc, meant[:, 2] @ [1, 1j])
    assert_array_equal(products(gpuproc, source, "--echo", "/echo[:,2]"), expected)

    (gpuproc.folder / "bare").write_bytes(b"head!" + stored.tobytes())
    raw = ["--raw", sigmf_type(scalar, "r"), "--raw-offset", 5, "--raw-channels", 6]
    assert_array_equal(products(gpuproc, "bare", *raw), in_hdf5(gpuproc, meant[:, 0, 0]))


def test_captures_with_headers(gpuproc, rng):
    samples = noise(rng, 500).astype("c8")
    data = b"abc" + samples[:120].tobytes() + b"1234567" + samples[120:].tobytes() + b"end"
    captures = [
        dict(sample_start=1000, header_bytes=3),
        dict(sample_start=1060),
        dict(sample_start=1120, header_bytes=7),
    ]
    facts = dict(trailing_bytes=3, dataset="take.dat", offset=1000)
    source = write_sigmf(gpuproc.folder, data, "cf32_le", captures, **facts)
    assert_array_equal(products(gpuproc, source), in_hdf5(gpuproc, samples))


def test_sigmf_gives_the_rate_the_carrier_and_the_time(gpuproc, rng):
    captures = [
        dict(sample_start=0, frequency=3e9, datetime="2024-02-29T23:59:59.9Z"),
        dict(sample_start=200, frequency=2e9, datetime="2024-03-01T10:00:00Z"),
    ]
    data = noise(rng, 400).astype("c8").tobytes()
    write_sigmf(gpuproc.folder, data, "cf32_le", captures, sample_rate=1000)

    def facts(*options):
        out = gpuproc.process("spectrum", "x.sigmf-data", *STREAM, *options)
        with h5py.File(out.path) as file:
            assert file.attrs["sample_rate"] == 1000
            return file.attrs.get("carrier"), file["time"].attrs["units"][14:], out.log

    assert facts("--pulses", "3:4")[:2] == (3e9, "2024-03-01 00:00:00.050000")
    assert facts("--echo", "[250:]")[:2] == (2e9, "2024-03-01 10:00:00.050000")
    assert "warning" not in facts("--pulses", "4:")[2]
    assert "time jumps at sample 200" in gpuproc.refuses(3, "spectrum", "x.sigmf-data", *STREAM)
    del captures[1]["datetime"]
    write_sigmf(gpuproc.folder, data, "cf32_le", captures, sample_rate=1000)
    carrier, _, log = facts()
    assert carrier is None and "retuned" in log

    for asked in ("x.sigmf-meta", "."):
        report = json.loads(gpuproc.run("info", asked, "--json").stdout)
        assert report["format"] == "SigMF" and report["datasets"][0]["shape"] == [400]
        assert report["captures"][0]["start"] == "2024-02-29 23:59:59.900000"
    for name in ("x.sigmf-meta", "x.sigmf-data"):
        gpuproc.run("spectrum", "x.sigmf-data", name, *STREAM, "--overwrite", code=4)


def test_a_recording_written_by_the_sigmf_package(gpuproc, rng):
    sigmf = pytest.importorskip("sigmf")
    stored, meant = stored_and_meant(rng, ">i2", 400, 2, 2)
    stored.tofile(gpuproc.folder / "x.sigmf-data")
    facts = {"core:datatype": "ci16_be", "core:sample_rate": 1e6, "core:num_channels": 2}
    recording = sigmf.SigMFFile(data_file=gpuproc.folder / "x.sigmf-data", global_info=facts)
    recording.add_capture(0, {"core:frequency": 915e6, "core:datetime": "2021-06-18T23:17:51.5Z"})
    recording.add_capture(100, {"core:frequency": 915e6})
    recording.tofile(gpuproc.folder / "x.sigmf-meta")
    out = gpuproc.process("correlate", "x.sigmf-meta", *STREAM, "--echo", "[:,1]")
    assert_array_equal(out["S"], in_hdf5(gpuproc, meant[:, 1] @ [1, 1j]))
    with h5py.File(out.path) as file:
        assert json.loads(file.attrs["options"])["carrier"] == 915e6
        assert file["pulse"].attrs["first_pulse_utc"] == "2021-06-18 23:17:51.500000"


@pytest.mark.parametrize(
    ("size", "datatype", "captures", "facts", "words"),
    [
        (12, "cf32_le", [], {"num_channels": 2}, "no samples"),
        (0, "cf32_le", [], {}, "no samples"),
        (3200, "cf32", [], {}, "no SigMF type"),
        (3200, "cf32_le", [{"sample_start": 401}], {}, "past the end"),
        (3200, "cf32_le", [{"sample_start": 9}, {"sample_start": 8}], {}, "order"),
        (3200, "cf32_le", [{"header_bytes": -8}], {}, "core:header_bytes"),
        (3200, "cf32_le", [], {"sample_rate": "fast"}, "core:sample_rate"),
        (3200, "cf32_le", [], {"num_channels": 0}, "core:num_channels"),
        (3200, "cf32_le", [], {"trailing_bytes": 2**63 - 1}, "no samples"),
        (3200, "cf32_le", [7], {}, "not a SigMF description"),
    ],
)
def test_sigmf_that_does_not_fit(gpuproc, size, datatype, captures, facts, words):
    source = write_sigmf(gpuproc.folder, bytes(size), datatype, **facts)
    description = json.loads((gpuproc.folder / source).read_text())
    description["captures"] = [
        {f"core:{k}": v for k, v in c.items()} if isinstance(c, dict) else c for c in captures
    ]
    (gpuproc.folder / source).write_text(json.dumps(description))
    assert words in gpuproc.refuses(3, "correlate", source, *STREAM)


def test_bare_samples_that_do_not_fit(gpuproc):
    (gpuproc.folder / "x.iq").write_bytes(b"\1" * 802)

    def refusal(code, *options):
        return gpuproc.refuses(code, "correlate", "x.iq", *options)

    assert "--raw" in refusal(3, *STREAM)
    assert "no samples" in refusal(3, *STREAM, "--raw", "cu8", "--raw-offset", 900)
    assert "cf32_le" in refusal(2, *STREAM, "--raw", "ci16")
    assert "need --raw" in refusal(2, *STREAM, "--raw-channels", 2)
    assert "--tx" in refusal(3, "--raw", "cu8")
    assert "--ranges" in refusal(3, "--raw", "cu8", *STREAM[:4])
    report = json.loads(gpuproc.run("info", "x.iq", "--raw", "cu8", "--json").stdout)
    assert report["datasets"][0]["shape"] == [401] and "--raw cu8" in report["usage"]


@pytest.mark.parametrize(
    ("dtype", "order", "version"),
    [
        ("<c8", "C", 1),
        (">c16", "F", 2),
        ("<f2", "F", 3),
        (">u2", "C", 1),
        ([("r", "<i2"), ("i", "<i2")], "F", 1),
        ([("Q", ">f4"), ("I", ">f4")], "C", 1),
        ([("real", "<i2"), ("imaginary", "<i2")], "C", 1),
    ],
)
def test_npy_as_echo_and_as_tx(gpuproc, rng, dtype, order, version):
    arrays = {}
    for name, shape in dict(echo=(5, 61), tx=(5, 9)).items():
        values = np.empty(shape, dtype, order)
        for part in [values[field] for field in values.dtype.names or ()] or [values]:
            part[...] = 99 * (noise(rng, *shape) if part.dtype.kind == "c" else rng.random(shape))
        with open(gpuproc.folder / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, values, (version, 0))
        arrays[name] = np.ascontiguousarray(values)
    expected = gpuproc.process("correlate", gpuproc.file(**arrays), "--ranges", "0:50")["S"]
    out = gpuproc.process("correlate", "echo.npy", "--tx", "tx.npy", "--ranges", "0:50")
    assert_array_equal(out["S"], expected)
    words = ["--echo", "[3]", "--tx", "tx.npy[-2]", "--ranges", "0:50"]
    assert_array_equal(gpuproc.process("correlate", "echo.npy", *words)["S"], expected[3])


def test_a_fortran_order_npy_is_read_in_tiles(gpuproc, rng):
    echo = noise(rng, 700, 150).astype("c8")
    np.save(gpuproc.folder / "f.npy", np.asfortranarray(echo))
    words = ["--tx-window", "0:5", "--ranges", "5:140:9"]
    out = gpuproc.process("correlate", "f.npy", *words, "-v")
    assert_array_equal(out["S"], gpuproc.process("correlate", gpuproc.file(echo=echo), *words)["S"])
    assert "loaded 6 input chunks" in out.log


def test_sigmf_with_many_annotations_or_deep_nesting(gpuproc):
    path = gpuproc.folder / write_sigmf(gpuproc.folder, bytes(800), "cf32_le")
    description = json.loads(path.read_text())
    description["annotations"] = [{"core:label": '["{' * 9 + "\\"}] * 60_000
    path.write_text(json.dumps(description))
    assert json.loads(gpuproc.run("info", path, "--json").stdout)["datasets"][0]["shape"] == [100]
    path.write_text("[" * 100_000)
    assert "nested" in gpuproc.refuses(3, "correlate", path, *STREAM)


def test_npy_that_cannot_be_read(gpuproc, rng):
    path = gpuproc.folder / "x.npy"

    def refusal():
        return gpuproc.refuses(3, "correlate", path, *STREAM)

    for values, words in [([1, None], "pickled"), (["a"], "no real"), (np.zeros((0, 3)), "empty")]:
        np.save(path, np.array(values))
        assert words in refusal()
    np.save(path, noise(rng, 400))
    whole = path.read_bytes()
    assert json.loads(gpuproc.run("info", path, "--json").stdout)["format"] == "NumPy"
    for content in (whole[:-8], whole + whole, whole[:40], whole.replace(b"(400,)", b"(-40,)")):
        path.write_bytes(content)
        assert "truncated" in refusal() or "damaged" in refusal()
    path.write_bytes(b"abc")
    assert "not a .npy" in refusal()


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, 1, 2, 1, 16, 2), "compression": 1}])
def test_slices_of_a_dataset_with_many_axes(gpuproc, rng, storage):
    data = rng.integers(-99, 99, (2, 3, 6, 2, 45, 2)).astype("i2")
    tx = noise(rng, 4, 5)
    source = gpuproc.file(**{"tx": tx, "g[1]": [3, 1, 20], "sr": 1})
    with h5py.File(source, "a") as file:
        file.create_dataset("data", data=data, **storage)
    plain = gpuproc.file(echo=data[1, 2, 1:5, 0, 3:], tx=tx[:, :4], ranges=[3, 1, 20], sr=1)
    expected = gpuproc.process("correlate", plain)["S"]
    records = set()
    for echo in ("/data[1,2,1:5,0,3:]", "DATA[-1, 2, 1:-1, 0, 3:99, :]"):
        out = gpuproc.process(
            "correlate", source, "--echo", echo, "--tx", "[:,:4]", "--ranges", "g[1]"
        )
        assert_array_equal(out["S"], expected)
        with h5py.File(out.path) as file:
            records.add(file.attrs["options"])
    assert len(records) == 1
    parts = f"{source}:/data[1,2,1:5,0,3:,0],/data[1,2,1:5,0,3:,1]"
    words = ["--echo", parts, "--tx", "[:,:4]", "--ranges", "g[1][1:]"]
    assert_array_equal(gpuproc.process("correlate", source, *words)["S"], expected[:, 1:])
    for bad in ("[2]", "[0,0,4:2]", "[0,0,0,0,0,0,0]", "[a]", "[::2]", "[]"):
        assert "(2, 3, 6, 2, 45, 2)" in gpuproc.refuses(
            2, "correlate", source, "--echo", f"data{bad}"
        )
