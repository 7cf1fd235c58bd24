import h5py
import numpy as np
import pytest
from reference import noise, relative_error
from reference.doppler import LIGHT, power_map, quadrature_codes
from support.program import DEVICE

DELAYS = np.array([40, 3, 3, 0, 171, 90, 91])
LENGTH = 61


@pytest.fixture
def pulses(rng):
    return noise(rng, 11, 171 + LENGTH), noise(rng, 11, LENGTH)


def run(gpuproc, echo, tx, *options, delays=DELAYS):
    source = gpuproc.file(echo=echo, tx=tx, ranges=delays, sr=1)
    return gpuproc.process("spectrum", source, *options)


def maps(echo, tx, period, valid=None, **options):
    """The expected /power; `valid` marks the pulses that count."""
    valid = np.ones(len(echo), bool) if valid is None else valid
    empty = np.nan * power_map(echo[valid], tx[valid], DELAYS, **options)
    groups = [valid & (np.arange(len(echo)) // period == p) for p in range(-(-len(echo) // period))]
    return [power_map(echo[g], tx[g], DELAYS, **options) if g.any() else empty for g in groups]


def test_defaults_and_axes_in_samples(gpuproc, pulses):
    out = run(gpuproc, *pulses)
    assert out["power"].dtype == np.float32
    assert relative_error(out["power"], maps(*pulses, 11)) < 1e-5
    assert list(out["pulses"]) == [11]
    assert list(out["time"]) == [0]
    assert list(out["range"]) == list(DELAYS)
    assert np.allclose(out["frequency"], np.fft.fftshift(np.fft.fftfreq(LENGTH)))
    assert out.report["path"] == {"cpu": "cpu", "cuda": "cufft"}[DEVICE]
    with h5py.File(out.path) as file:
        assert set(file) == {"power", "pulses", "time", "range", "frequency"}
        assert [axis[0].name for axis in file["power"].dims] == ["/time", "/range", "/frequency"]


def test_periods_and_axes_in_physical_units(gpuproc, pulses):
    options = ["--integrate", 4, "--sample-rate", 2e6, "--decimate", 3, "--ipp", 1000]
    out = run(gpuproc, *pulses, *options)
    assert relative_error(out["power"], maps(*pulses, 4, factor=3)) < 1e-5
    assert list(out["pulses"]) == [4, 4, 3]
    assert np.allclose(out["time"], [0, 2e-3, 4e-3])
    assert np.allclose(out["range"], LIGHT * DELAYS / 4e6)
    assert np.allclose(out["frequency"], np.fft.fftshift(np.fft.fftfreq(21, 3 / 2e6)))


@pytest.mark.parametrize("period", [2, 50, 300, 4000])
@pytest.mark.parametrize("options", [[], ["--no-fused"], ["--nfft", 1000]])
def test_many_periods_in_one_step_keep_their_own_pulses(gpuproc, rng, period, options):
    count = 2501 if "--nfft" in options else 40001
    echo = noise(rng, count, 171 + LENGTH) * (1 + np.arange(count, dtype="f4") % 7)[:, None]
    tx = noise(rng, count, LENGTH)
    valid = (rng.random(count) > 0.01) & (np.arange(count) // period != 3)
    echo[~valid] = np.nan
    out = run(gpuproc, echo, tx, "--integrate", period, *options)
    starts = np.arange(0, count, period)
    assert np.array_equal(out["pulses"], np.add.reduceat(valid.astype(int), starts))
    assert np.array_equal(np.isnan(out["power"]).all((1, 2)), out["pulses"] == 0)
    nfft = 1000 if "--nfft" in options else LENGTH
    for i in {0, len(starts) - 1, *rng.integers(len(starts), size=40)}:
        own = starts[i] + np.flatnonzero(valid[starts[i] : starts[i] + period])
        if own.size:
            expected = power_map(echo[own], tx[own], DELAYS, nfft=nfft)
            assert relative_error(out["power"][i], expected) < 1e-5


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--nfft", 64], {"nfft": 64}),
        (["--nfft", 64, "--no-fused"], {"nfft": 64}),
        (["--nfft", 131], {"nfft": 131}),
        (["--decimate", 2, "--nfft", 100], {"factor": 2, "nfft": 100}),
        (["--decimate", 25], {"factor": 25}),
        (["--decimate", 1000, "--nfft", 2], {"factor": 1000, "nfft": 2}),
        (["--window", "hann"], {"window": np.hanning(LENGTH)}),
        (["--window", "hamming", "--decimate", 7], {"window": np.hamming(LENGTH), "factor": 7}),
    ],
)
def test_options(gpuproc, pulses, options, expected):
    out = run(gpuproc, *pulses, *options)
    assert relative_error(out["power"], maps(*pulses, 11, **expected)) < 1e-5


def test_no_conj_and_one_code_for_all_pulses(gpuproc, pulses):
    echo, tx = pulses
    out = run(gpuproc, echo, tx[0].conj(), "--no-conj")
    assert relative_error(out["power"][0], power_map(echo, tx[0], DELAYS)) < 1e-5


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_the_unit_of_tx_does_not_matter(gpuproc, pulses, unit):
    out = run(gpuproc, pulses[0], pulses[1] * np.float32(unit))
    assert relative_error(out["power"], maps(*pulses, 11)) < 1e-5


@pytest.mark.parametrize(
    "band, width, kept",
    [
        ("-100:200", 1, (40, 70)),
        ("-100:200", 7, (40, 68)),
        ("5:", 2, (51, 99)),
        (":-300", 1, (0, 20)),
    ],
)
def test_band_and_bin(gpuproc, pulses, band, width, kept):
    options = ["--sample-rate", 1000, "--nfft", 100, "--band", band, "--bin", width]
    out = run(gpuproc, *pulses, *options)
    lines = power_map(*pulses, DELAYS, nfft=100)[:, slice(*kept)]
    assert relative_error(out["power"][0], lines.reshape(7, -1, width).mean(axis=2)) < 1e-5
    frequencies = (np.arange(*kept) - 50) * 10
    assert np.allclose(out["frequency"], frequencies.reshape(-1, width).mean(axis=1))


@pytest.mark.parametrize(
    "split",
    [[], ["--chunk-rows", 1], ["--chunk-rows", 10], ["--chunks", 3], ["--max-memory", "24K"]],
)
def test_invalid_pulses_are_left_out_at_every_gate(gpuproc, pulses, split):
    echo, tx = pulses
    echo[0, -1] = np.nan  # Only the farthest gate sees it.
    echo[3, 0] = complex(0, np.inf)
    tx[4] = 0
    tx[5, 60] = np.nan
    echo[7, 50] = np.nan
    echo[8, 160] = np.nan  # No gate sees it.
    valid = ~np.isin(np.arange(11), [0, 3, 4, 5, 7])
    out = run(gpuproc, echo, tx, "--integrate", 3, *split)
    assert list(out["pulses"]) == [2, 0, 2, 2]
    assert relative_error(out["power"], maps(echo, tx, 3, valid)) < 1e-5
    assert (out.report["pulses_used"], out.report["pulses_left_out"]) == (6, 5)
    assert "5 of 11" in out.log


@pytest.mark.parametrize(
    "gates, options",
    [(7, []), (6, ["--compress"]), (150, ["--max-memory", "64K" if DEVICE == "cuda" else "32K"])],
)
def test_snr(gpuproc, pulses, gates, options):
    echo, tx = pulses
    tx[5:10] = 0
    options = ["--snr", "--integrate", 5, *options]
    for width in (1, 30):
        out = run(gpuproc, echo, tx, *options, "--bin", width, delays=np.arange(gates))
        assert out["snr"].dtype == np.float32
        assert relative_error(out["snr"] + 1, out["power"] / out["noise"][:, None]) < 1e-6
        assert out["noise"][0] == pytest.approx(1, abs=0.3) and np.isnan(out["noise"][1]).all()


def test_a_line_at_plus_5_mhz_is_there_at_its_range(gpuproc, rng):
    tx, echo = quadrature_codes(rng, 8, 1000), noise(rng, 8, 1500)
    echo[:, 325:1325] += tx * np.exp(2j * np.pi * 5e6 / 25e6 * np.arange(1000))
    out = run(gpuproc, echo, tx, "--sample-rate", 25e6, delays=np.arange(0, 500, 25))
    gate, line = np.unravel_index(out["power"][0].argmax(), (20, 1000))
    assert out["frequency"][line] == 5e6
    assert out["range"][gate] == pytest.approx(325 / 25e6 * LIGHT / 2)
    assert out["power"].max() == pytest.approx(1001, rel=0.1)


@pytest.mark.parametrize(
    "options", [["--integrate", 1], ["--window", "hann", "--decimate", 4], ["--bin", 3]]
)
def test_white_noise_gives_its_variance_and_no_snr(gpuproc, rng, options):
    tx, echo = 7 * quadrature_codes(rng, 4, 200), 3 * noise(rng, 4, 60_000)
    out = run(gpuproc, echo, tx, "--snr", *options, delays=np.arange(0, 60_000, 200))
    assert out["power"].mean() == pytest.approx(9, rel=0.02)
    assert abs(out["snr"].mean()) < 0.02


def test_100000_pulses_sum_without_losing_precision(gpuproc, rng):
    echo, tx = noise(rng, 1, 66), noise(rng, 64)
    out = run(gpuproc, np.tile(echo, (100_000, 1)), tx, delays=[0, 2])
    assert list(out["pulses"]) == [100_000]
    assert relative_error(out["power"][0], power_map(echo, tx, [0, 2])) < 1e-6


def test_memory_does_not_grow_with_the_recording(gpuproc, rng):
    def working_bytes(count):
        source = gpuproc.file(echo=np.zeros(count * 8, np.complex64), tx=noise(rng, 4), sr=1)
        options = ["--ranges", "0:4", "--ipp", 8, "--dry-run"]
        return gpuproc.process("spectrum", source, *options).report["working_bytes"]

    assert working_bytes(20_000) == working_bytes(200_000)


def test_a_map_larger_than_the_budget_is_split_by_gates(gpuproc, rng):
    echo, tx, delays = noise(rng, 5, 1400), noise(rng, 5, 1001), np.arange(400)
    out = run(gpuproc, echo, tx, "--max-memory", "512K", delays=delays)
    assert out.report["working_bytes"] <= 512 << 10 < out["power"].nbytes
    assert relative_error(out["power"][0], power_map(echo, tx, delays)) < 1e-5


def test_random_jobs_do_not_depend_on_the_plan(gpuproc, pulses, rng):
    echo, tx = pulses
    for _ in range(12):
        period, factor, rows = rng.integers(1, [13, 9, 30])
        valid = rng.random(11) < 0.7
        plan = ["--chunk-rows", rows, "--max-memory", rng.choice(["16K", "40K", "1M"])]
        options = ["--integrate", period, "--decimate", factor, "--nfft", 64, *plan]
        out = run(gpuproc, echo, tx * valid[:, None], *options)
        expected = maps(echo, tx, period, valid, factor=factor, nfft=64)
        assert relative_error(out["power"], expected) < 1e-5, options


@pytest.mark.parametrize("options", [[], ["--decimate", 4], ["--rx-window", "70:"]])
def test_many_gates_of_a_short_code_give_the_bits_that_a_few_give(gpuproc, pulses, options):
    """On the CPU, they are summed side by side."""
    words = ["--integrate", 6, "--device", "cpu", "--threads", 2, *options]
    together = run(gpuproc, *pulses, *words, delays=np.arange(0, 170, 4))["power"]
    few = run(gpuproc, *pulses, *words, delays=[0, 20, 68, 168])["power"]
    np.testing.assert_array_equal(together[:, [0, 5, 17, 42]], few)


@pytest.mark.parametrize(
    "code, options, words",
    [
        (2, ["--nfft", 60], "61 points"),
        (2, ["--nfft", "1e12"], "limit"),
        (2, ["--band", "0.2:0.1"], "empty"),
        (2, ["--band", "0.6:0.7"], "cycles per sample"),
        (2, ["--band", "0.1"], "LO:HI"),
        (2, ["--bin", 62], "61 frequencies"),
        (2, ["--window", "kaiser"], "hamming"),
        (2, ["--integrate", 0], "--integrate"),
        (2, ["--decimate", 0], "--decimate"),
        (5, ["--nfft", 1 << 28, "--max-memory", "1M"], "--max-memory"),
    ],
)
def test_bad_options(gpuproc, pulses, code, options, words):
    source = gpuproc.file(echo=pulses[0], tx=pulses[1], ranges=DELAYS, sr=1)
    assert words in gpuproc.refuses(code, "spectrum", source, *options)


def test_no_valid_pulse(gpuproc, pulses):
    source = gpuproc.file(echo=pulses[0], tx=0 * pulses[1], ranges=DELAYS, sr=1)
    assert "no valid pulse" in gpuproc.refuses(3, "spectrum", source)


def test_shards_that_cut_periods_merge_into_the_same_map(gpuproc, pulses):
    echo, tx = pulses
    echo[2, -1] = np.nan
    source = gpuproc.file(echo=echo, tx=tx, ranges=DELAYS, sr=1)
    options = ["--integrate", 4, "--snr"]
    whole = gpuproc.process("spectrum", source, *options)
    for shard in range(4):
        words = ["--device", DEVICE, "--no-sync", "--shard", f"{shard}/4"]
        gpuproc.run("spectrum", source, "merged.h5", *options, *words)
    gpuproc.run("merge", "merged.h5")
    with h5py.File(gpuproc.folder / "merged.h5") as file:
        assert list(file["pulses"]) == [3, 4, 3]
        for name in ("power", "snr"):
            assert relative_error(file[name][()], whole[name]) < 1e-5
