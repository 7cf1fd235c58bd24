"""`pulse-doppler`: its map against a reference, its detections against the truth."""

import csv
import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from reference import noise, relative_error
from reference.pulse_doppler import compress, doppler_map
from support.digital_rf import START, Channel, pairs, whole_noise
from support.jobs import assert_same_output

RADAR = "--pulses 128 --samples 9000 --ipp 10000 --sample-rate 10e6 --carrier 3e9 --sr 1"
RADAR += " --code-length 1000 --chirp 8e6 --ranges 0:8001"
# Gate, m/s, and dB after integration.
TARGETS = [(2000, 12, 30), (2400, -8, 22), (5000, 5, 20), (5000, -15, 18), (7000, 20, 25)]
BOTH = ["--keep", "map,compressed"]


def run(gpuproc, source, *options):
    return gpuproc.process("pulse-doppler", source, *options)


def simulate(gpuproc, *options):
    gpuproc.run("simulate", "echo", "echo.h5", "--overwrite", "--no-sync", *options)
    return "echo.h5"


def chirp(length, band):
    return np.exp(1j * np.pi * band * (np.arange(length) - (length - 1) / 2) ** 2 / length)


def five_targets(gpuproc, *options):
    scene = [f"--target={gate},{v},0,{db - 10 * np.log10(128)}" for gate, v, db in TARGETS]
    return simulate(gpuproc, *RADAR.split(), *scene, *options)


@pytest.mark.parametrize("clutter", [False, True])
def test_five_targets_and_nothing_else(gpuproc, clutter):
    source = five_targets(gpuproc, *["--clutter=0:3000,20"] * clutter)
    out = run(gpuproc, source, *["--mti=mean"] * clutter, "--csv", "t.csv")
    gates, velocities, decibels = np.transpose(TARGETS)
    assert_array_equal(out["detections/gate"], gates)
    assert (
        abs(out["detections/velocity"] - velocities) < 3 * out["detections/velocity_error"]
    ).all()
    assert (
        abs(out["detections/range"] - gates * 14.9896229) < 3 * out["detections/range_error"]
    ).all()
    assert out["detections/velocity_error"].max() < 0.05 and out["detections/range_error"].max() < 2
    assert_allclose(10 * np.log10(out["detections/snr"]), decibels - 1.8, atol=1.5)  # Hann's loss.
    assert_allclose(out["frequency"], np.fft.fftshift(np.fft.fftfreq(128, 1e-3)))
    assert_allclose(out["velocity"], out["frequency"] * -299792458 / 6e9)
    assert out.report["detections"] == 5 and out.report["segment_length"] > 0

    lines = np.searchsorted(out["frequency"], out["detections/frequency"])
    if not clutter:
        assert np.median(out["power"]) == pytest.approx(np.log(2), rel=0.01)
    with open(gpuproc.folder / "t.csv") as file:
        assert [float(row["frequency"]) for row in csv.DictReader(file)] == [
            *out["frequency"][lines]
        ]


def test_motionless_points_are_all_listed(gpuproc):
    radar = "--pulses 64 --ipp 2000 --code-length 50 --sr 1 --ranges 0:1900 --sample-rate 1e6"
    source = simulate(gpuproc, *radar.split(), "--target=120,40,0,9", "--clutter=200:1900:30,20")
    assert list(run(gpuproc, source)["detections/gate"]) == [120, *range(200, 1900, 30)]
    assert list(run(gpuproc, source, "--mti", "mean")["detections/gate"]) == [120]


def test_the_picture_rings_each_detection(gpuproc):
    out = run(gpuproc, five_targets(gpuproc), "--png", "t.png")
    gates = out["detections/gate"]
    lines = np.searchsorted(out["frequency"], out["detections/frequency"])
    assert len(gates) == 5
    red, green, _ = np.moveaxis(np.array(Image.open(gpuproc.folder / "t.png").convert("RGB")), 2, 0)
    y, x = np.nonzero((red > 200) & (green < 60))
    for gate, line in zip(gates, lines, strict=True):
        ring = np.hypot(x - 150 - 1040 * (line + 0.5) / 128, y - 864 + 760 * gate / 8001) < 16
        assert ring.sum() > 40, gate


@pytest.mark.parametrize(
    ("codes", "ranges", "options"),
    [
        (1, "3:900", {}),
        (23, "0:901:2", {"window": "hamming", "nfft": 31, "mti": "3"}),
        (23, "5:20,40:900:90", {"window": "rect", "range-window": "hann", "mti": "mean"}),
        (1, "0:901", {"nfft": 64, "range-window": "hamming", "mti": "2"}),
    ],
)
def test_against_the_reference_with_missing_pulses(gpuproc, rng, codes, ranges, options):
    echo, tx = noise(rng, 23, 1001), noise(rng, codes, 101) * rng.uniform(1, 9, (codes, 1))
    delays = np.concatenate([np.arange(*map(int, run.split(":"))) for run in ranges.split(",")])
    compressed = compress(echo, tx, delays, options.get("range-window", "rect"))
    echo[2, 50], echo[16] = np.nan, 0
    valid = ~np.isin(np.arange(23), [2, 16])
    words = [f"--{name}={value}" for name, value in options.items()]
    source = gpuproc.file(echo=echo, tx=tx)
    out = run(gpuproc, source, "--ranges", ranges, "--coherent", 13, *BOTH, *words)

    assert relative_error(out["compressed"], compressed * valid[:, None]) < 1e-6
    assert list(out["pulses"]) == [12, 9] and out.report["pulses_left_out"] == 2
    rules = options.get("nfft", 13), options.get("window", "hann"), options.get("mti", "none")
    for period, pulses in enumerate([slice(0, 13), slice(13, 23)]):
        expected = doppler_map(compressed[pulses], *rules, valid[pulses])
        assert relative_error(out["power"][period], expected) < 2e-6


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ([1], "--window rect"),
        ([1], ""),
        ([1], "--coherent 16 --nfft 128"),
        (np.ones(12), "--train 4x2"),
        (chirp(64, 0.2), "--coherent 32 --nfft 128 --range-window hann"),
        (np.repeat([1, 1, 1, -1, -1, 1, -1], 4), "--guard 0x0 --train 2x2"),
        ([1], "--coherent 16 --mti 3"),
        (chirp(64, 0.8), "--coherent 32 --nfft 64 --mti mean --guard 3x1 --train 10x0"),
        (chirp(64, 0.4), "--ranges 0:12 --nfft 128"),
        (np.ones(4), "--ranges 0:200,200:1000:9 --coherent 5 --nfft 9"),
    ],
)
def test_false_alarms_in_noise(gpuproc, rng, code, options):
    pulses, samples = (32768, 80) if "0:12" in options else (2048, 1064)
    source = gpuproc.file(echo=noise(rng, pulses, samples), tx=code, ranges=np.arange(1000), sr=1)
    words = ["--coherent", 64] * ("--coherent" not in options) + options.split()
    out = run(gpuproc, source, "--keep", "none", "--pfa", 1e-4, *words)
    cells = out["time"].size * out["range"].size * out["frequency"].size
    least = 1 / 3 if "--mti 3" in options else 1 / 2  # A canceller's notch has none.
    assert least < out.report["detections"] / (1e-4 * cells) < 2


def test_cfar_wraps_in_frequency_and_shrinks_at_the_ends(gpuproc, rng):
    echo = noise(rng, 32, 40)
    for gate, line in [(0, 0), (39, 31), (20, 0.5)]:  # The last is split between two lines.
        echo[:, gate] += 9 * np.exp(
            2j * np.pi * (line - 16 - 1.1 * (gate == 20)) * np.arange(32) / 32
        )
    out = run(gpuproc, gpuproc.file(echo=echo, tx=[1]), "--ranges", "0:40", "--train", "5x3")
    assert list(out["detections/gate"]) == [0, 20, 39]
    lines = np.searchsorted(out["frequency"], out["detections/frequency"])
    assert list(lines) == [0, 31, 31]
    assert_allclose(10 * np.log10(out["detections/snr"]), 10 * np.log10(81 * 31 / 1.5), atol=1)
    assert np.isnan(out["detections/velocity"]).all() and "no velocities" in out.log


def test_flip_doppler_undoes_a_conjugated_recording(gpuproc, rng):
    echo, tx = noise(rng, 16, 60), noise(rng, 9)
    echo[:, 20:29] += tx * np.exp(1.1j * np.arange(16))[:, None]
    words = ["--ranges", "0:50", "--sample-rate", 1e6, "--carrier", 1e9, "--ipp", 60]
    plain = run(gpuproc, gpuproc.file(echo=echo, tx=tx), *words)
    flipped = run(gpuproc, gpuproc.file(echo=echo.conj(), tx=tx.conj()), *words, "--flip-doppler")
    assert relative_error(flipped["power"], plain["power"]) < 1e-6
    assert flipped["detections/velocity"] == plain["detections/velocity"] < 0


@pytest.mark.parametrize(
    "split",
    [
        "--chunk-rows 1",
        "--chunk-rows 23",
        "--parts 3",
        "--max-memory 400K",
        "--max-memory 1M --compress",
    ],
)
def test_results_do_not_depend_on_the_split(gpuproc, rng, split):
    echo = noise(rng, 150, 3000)
    echo[70, 2900] = np.inf
    source = gpuproc.file(echo=echo, tx=chirp(100, 0.5), ranges=np.arange(2900), sr=1)
    words = [
        "--coherent",
        64,
        "--pfa",
        1e-3,
        "--mti",
        "mean",
        "--rx-window",
        "0:1000,1200:3000",
        *BOTH,
    ]
    whole = run(gpuproc, source, *words)
    assert whole.report["detections"] > 300
    assert_same_output(run(gpuproc, source, *words, *split.split()).path, whole.path)


def test_16_bit_samples_go_to_the_device_as_they_are(gpuproc, rng):
    samples, tx = whole_noise(rng, 40 * 700), chirp(90, 0.7)
    samples[1400:2100] = 0
    pairs(samples, "<i2").tofile(gpuproc.folder / "x.iq")
    np.save(gpuproc.folder / "tx.npy", tx)
    words = ["--tx", "tx.npy", "--ipp", 700, "--ranges", "7:600", "--coherent", 16, "--pfa", 1e-3]
    expected = run(gpuproc, gpuproc.file(echo=samples), *words)
    for memory in ("1G", "200K"):
        out = run(gpuproc, "x.iq", "--raw", "ci16_le", *words, "--max-memory", memory)
        assert list(out["pulses"]) == [15, 16, 8]
        assert_array_equal(out["power"], expected["power"])
        assert_array_equal(out["detections/snr"], expected["detections/snr"])


def test_a_recording_with_a_gap(gpuproc, rng):
    samples = whole_noise(rng, 4800)
    first = START * 10_000
    stored = pairs(samples, "i2")
    Channel(gpuproc.folder / "ch").write({first: stored[:1500], first + 3200: stored[3200:]})
    words = ["--ipp", 100, "--tx-window", "0:9", "--ranges", "10:90", "--coherent", 16]
    out = run(gpuproc, "ch", *words, "--pfa", 0.01, "--csv", "t.csv")
    assert list(out["pulses"]) == [15, 0, 16] and np.isnan(out["power"][1]).all()
    rows = samples.reshape(48, 100)[32:]
    assert (
        relative_error(out["power"][2], doppler_map(compress(rows, rows[:, :9], np.arange(10, 90))))
        < 1e-6
    )
    assert set(out["detections/period"]) == {0, 2}
    assert (gpuproc.folder / "t.csv").read_text().endswith(",2023-11-14T22:13:20.320000Z\n")


def test_cleaning(gpuproc):
    radar = "--pulses 64 --ipp 600 --code-length 50 --sr 1 --ranges 0:550 --sample-rate 1e6"
    source = simulate(
        gpuproc, *radar.split(), "--target=120,40,0,3", "--clutter=100:140,45", "--dc=3,1"
    )
    dirty = run(gpuproc, source)
    assert 120 not in dirty["detections/gate"] and dirty.options["remove-dc"]

    words = [
        "--remove-dc",
        "--clutter",
        "100:140",
        "--rx-window",
        "80:600",
        "--noise-window",
        "300:600",
    ]
    out = run(gpuproc, source, *words, "--coherent", 32, "--pfa", 1e-7)
    assert list(out["detections/gate"]) == [120, 120]
    assert_allclose(out["noise_power"], 1, rtol=0.05)
    assert np.isnan(out["power"][:, :31]).all() and np.isfinite(out["power"][:, 31:]).all()
    assert out["power"][:, 31:60].mean() == pytest.approx(1, abs=0.15)  # Partly received.


def test_what_is_kept(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 8, 30), tx=noise(rng, 4), ranges=np.arange(20), sr=1)
    for keep in ("none", "compressed", "map"):
        out = run(gpuproc, source, "--keep", keep)
        with h5py.File(out.path) as file:
            assert ("power" in file, "compressed" in file) == (keep == "map", keep == "compressed")
            assert "detections/snr" in file and json.loads(file.attrs["options"])["nfft"] == 8


def test_a_picture_needs_an_array(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 8, 30), tx=noise(rng, 4), ranges=np.arange(20), sr=1)
    run(gpuproc, source, "--keep", "compressed", "--png", "c.png")
    assert Image.open(gpuproc.folder / "c.png").width > 1000
    assert "no array to draw" in gpuproc.refuses(
        2, "pulse-doppler", source, "--keep=none", "--png=p"
    )


def test_memory_does_not_grow_with_the_file(gpuproc):
    np.save(gpuproc.folder / "tx.npy", chirp(1000, 0.8))

    def working_bytes(size):
        with open(gpuproc.folder / "x.iq", "wb") as file:
            file.truncate(size)
        words = "--raw ci16_le --tx tx.npy --ipp 9000 --ranges 0:8001 --coherent 128 --keep none"
        return run(gpuproc, "x.iq", *words.split(), "--dry-run").report["working_bytes"]

    assert working_bytes(4 << 30) == working_bytes(400 << 30) < 200 << 20


@pytest.mark.parametrize(
    ("code", "options", "words"),
    [
        (2, "--nfft 7", "too short"),
        (2, "--coherent 2 --window hann", "all zero"),
        (2, "--coherent 2 --mti 3 --window rect", "needs 3 pulses"),
        (2, "--train 0x0", "no cell"),
        (2, "--guard 30x1 --train 40x1", "at most 64"),
        (2, "--guard 20x20", "limit is 625"),
        (2, "--guard 2", "GATESxLINES"),
        (2, "--keep map,none", "none"),
        (2, "--outliers 3", "--outliers"),
        (3, "--ranges 5:9,1:3", "must rise"),
        (3, "--pulse-starts starts", "pulse 4 comes 33 samples"),
    ],
)
def test_refusals(gpuproc, rng, code, options, words):
    starts = [0, 30, 60, 90, 123, 153, 183, 213]
    source = gpuproc.file(
        echo=noise(rng, 243), tx=noise(rng, 4), ranges=[1, 2], sr=1, starts=starts
    )
    schedule = [] if "starts" in options else ["--ipp", 30]
    assert words in gpuproc.refuses(code, "pulse-doppler", source, *schedule, *options.split())
    if "starts" in options:  # Maps may have pauses between them.
        assert_array_equal(
            run(gpuproc, source, *options.split(), "--coherent", 4)["time"], [0, 123]
        )


def test_an_echo_that_is_not_cut_into_pulses_brings_advice(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 240), cube=noise(rng, 2, 8, 30), tx=noise(rng, 4))
    words = ["--ranges", "0:20"]
    assert "pass --ipp" in run(gpuproc, source, *words).log
    assert "pass --ipp" not in run(gpuproc, source, *words, "--ipp", 30).log
    assert "slice" in gpuproc.refuses(2, "pulse-doppler", source, *words, "--echo", "cube")


def test_a_simulated_chirp(gpuproc):
    radar = ["--code-length", 201, "--samples", 300, "--ranges", "0:9", "--sr", 1, "--pulses", 3]
    with h5py.File(gpuproc.folder / simulate(gpuproc, *radar, "--chirp", -5e6)) as file:
        assert_allclose(file["tx"], chirp(201, -0.2), atol=1e-6)
        assert file.attrs["chirp"] == -5e6
    for bad in (["--chirp", 26e6], ["--chirp", 1e6, "--baud", 2]):
        gpuproc.run("simulate", "echo", "x.h5", *radar, *bad, code=2)
