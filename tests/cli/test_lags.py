import h5py
import numpy as np
import pytest
from PIL import Image
from reference import noise, relative_error
from reference.cleaning import cleaned, in_windows, outliers, sent_like
from reference.doppler import LIGHT, quadrature_codes
from reference.lags import alternating_codes, lag_profiles, scatter
from support.digital_rf import START, Channel, pairs
from support.jobs import assert_same_output

EISCAT = ["--echo", "/voltage", "--pulse-starts", "/pulse_start", "--tx-window", "0:32"]
EISCAT += ["--rx-mask", "/rx_mask", "--sample-rate", 50e3]
# The equations of the reference: no scatter beyond the gates, and independent products.
PLAIN = ["--scatter-end", 0, "--variance", "independent"]


def edges_of(gates):
    return [*gates, 2 * gates[-1] - gates[-2]]


def assert_matches(out, expected, period=0, tolerance=1e-4):
    """Errors count in sigmas, so that the noisiest gates hide none."""
    acf, variance = expected
    ours = np.vstack([out["acf"][period], out["background"][period]])
    our_variance = np.vstack([out["variance"][period], out["background_variance"][period]])
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(acf))
    assert np.nanmax(abs(ours - acf) / np.sqrt(variance)) < tolerance
    np.testing.assert_allclose(our_variance, variance, rtol=tolerance)


class Stream:
    """A recording that holds its codes, `offset` samples after each start."""

    def __init__(self, rng, spacings, codes, offset=0, blanked=2):
        self.starts = np.cumsum([0, *spacings[:-1]])
        self.window = offset, offset + codes.shape[1]
        self.sent = sent_like(sum(spacings), self.starts + offset, codes)
        self.usable = ~in_windows(len(self.sent), self.starts, [(0, self.window[1] + blanked)])
        self.echo = noise(rng, len(self.sent)).astype(complex)

    def samples(self):
        return np.where(self.usable, self.echo, self.sent).astype(np.complex64)

    def run(self, gpuproc, gates, *options):
        source = gpuproc.file(
            echo=self.samples(), starts=self.starts, ranges=gates, sr=1, good=self.usable
        )
        words = ["--pulse-starts", "starts", "--tx-window", "{}:{}".format(*self.window)]
        return gpuproc.process("lags", source, *words, "--rx-mask", "good", *options)

    def expected(self, gates, lags, **options):
        sent = self.sent.astype(np.complex64)
        return lag_profiles(self.samples(), sent, self.usable, edges_of(gates), lags, **options)


def multi_pulse_codes(rng, pulses):
    codes = np.zeros((pulses, 26), np.complex64)
    for first in (0, 4, 24):
        codes[:, first : first + 2] = quadrature_codes(rng, pulses, 2)
    return codes


UNEVEN = [*range(12, 30), *range(30, 50, 3), 55, 70, 71]
SCENES = {
    "coded long pulse": ([90] * 130, lambda rng, n: noise(rng, n, 9), range(11, 70), range(1, 9)),
    "few pulses": ([100] * 9, lambda rng, n: noise(rng, n, 9), range(11, 70, 4), range(9)),
    "uneven gates": ([101, 117] * 60, lambda rng, n: noise(rng, n, 7), UNEVEN, range(1, 7)),
    "multi-pulse code": ([120] * 110, multi_pulse_codes, range(30, 80, 2), range(1, 26)),
    "overlapping echoes": (
        [31, 45, 38] * 50,
        lambda rng, n: noise(rng, n, 6),
        range(8, 110),
        [1, 2],
    ),
    "no spacing twice": (
        range(30, 130),
        lambda rng, n: noise(rng, n, 5),
        range(8, 120, 3),
        [1, 2, 3],
    ),
    "pulse to pulse": ([40] * 140, lambda rng, n: noise(rng, n, 4), range(7, 30), range(37, 84)),
}


@pytest.mark.parametrize("method", ["invert", "decode"])
@pytest.mark.parametrize("scene", SCENES)
def test_a_stream_matches_the_reference(gpuproc, rng, scene, method):
    spacings, make_codes, gates, lags = SCENES[scene]
    stream = Stream(rng, list(spacings), make_codes(rng, len(spacings)), offset=3)
    stream.echo += scatter(rng, stream.sent, np.r_[np.zeros(15), np.full(10, 0.5)], 0.9j)
    words = ["--lags", f"{lags[0]}:{lags[-1] + 1}", "--method", method, *PLAIN]
    out = stream.run(gpuproc, list(gates), *words)
    assert_matches(out, stream.expected(list(gates), lags, decode=method == "decode"))
    assert np.isfinite(out["acf"]).any() and not out["singular"].any()


def test_defaults_datasets_and_axes(gpuproc, rng):
    echo, tx = noise(rng, 150, 70), noise(rng, 150, 6)
    gates = np.arange(5, 30, 2)
    source = gpuproc.file({"sample_rate": 5e4}, echo=echo, tx=tx, ranges=gates, sr=2)
    out = gpuproc.process("lags", source, *PLAIN)
    sent, usable = sent_like(echo.shape, None, tx), np.ones(echo.shape, bool)
    assert_matches(out, lag_profiles(echo, sent, usable, edges_of(2 * gates), range(1, 6)))
    assert (out["acf"].dtype, out["variance"].dtype) == (np.complex64, np.float32)
    assert list(out["pulses"]) == [150]
    assert np.allclose(out["lag"], np.arange(1, 6) / 5e4)
    assert np.allclose(out["range"], LIGHT * gates / 5e4)
    with h5py.File(out.path) as file:
        assert [axis[0].name for axis in file["acf"].dims] == ["/time", "/range", "/lag"]
        assert [axis[0].name for axis in file["background"].dims] == ["/time", "/lag"]


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_unit_of_the_samples_does_not_matter(gpuproc, rng, scale):
    echo, tx = noise(rng, 20, 40), noise(rng, 20, 5)
    plain, scaled = (
        gpuproc.process("lags", gpuproc.file(echo=echo * k, tx=tx * k), "--ranges", "3:30")
        for k in (1, scale)
    )
    for name in ("acf", "variance"):
        assert relative_error(scaled[name], plain[name]) < 1e-5


def test_periods_take_the_echoes_of_earlier_pulses(gpuproc, rng):
    stream = Stream(rng, [33, 47] * 130, noise(rng, 260, 5))
    stream.usable &= rng.random(len(stream.usable)) < 0.95
    gates, time = list(range(7, 100, 2)), np.arange(len(stream.sent))
    out = stream.run(
        gpuproc, gates, "--integrate", 110, "--pulses", "20:240", "--lags", "1:4:2", *PLAIN
    )
    assert list(out["pulses"]) == [110, 110]
    for period, first in enumerate((20, 130)):
        own = (time >= stream.starts[first]) & (time < stream.starts[first + 110])
        assert_matches(out, stream.expected(gates, [1, 3], own=own), period)


@pytest.mark.parametrize(
    "split", [["--chunk-rows", 1], ["--parts", 2], ["--max-memory", "600K"], ["--threads", 1]]
)
def test_results_do_not_depend_on_how_the_job_is_split(gpuproc, rng, split):
    stream = Stream(rng, [90, 95] * 200, noise(rng, 400, 9))
    stream.echo[3040:3049] += 30
    options = ["--integrate", 150, "--outliers", 5, "--remove-dc", "--noise-window", "80:90"]
    whole = stream.run(gpuproc, list(range(11, 70)), *options)
    parts = stream.run(gpuproc, list(range(11, 70)), *options, *split)
    for name in ("acf", "variance", "background", "pulses", "pulses_kept", "noise_power"):
        assert relative_error(parts[name], whole[name]) < 1e-6, name


def test_shards_merge(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 50, 40), tx=noise(rng, 50, 5))
    options = ["--ranges", "3:30", "--integrate", 20, "--device", "cpu"]
    for shard in range(4):
        gpuproc.run("lags", source, "m.h5", *options, "--shard", f"{shard}/4")
    gpuproc.run("merge", "m.h5", "--copy")
    gpuproc.run("lags", source, "whole.h5", *options)
    assert_same_output(gpuproc.folder / "m.h5", gpuproc.folder / "whole.h5")


@pytest.mark.parametrize("mix", [0, 123e3])
def test_mixing_and_downsampling(gpuproc, rng, mix):
    codes = np.repeat(quadrature_codes(rng, 120, 8), 3, axis=1)
    stream = Stream(rng, [150, 165] * 60, codes, offset=3, blanked=4)
    turns = np.exp(2j * np.pi * mix / 1e6 * np.arange(len(stream.sent)))
    stream.sent = stream.sent * turns
    options = ["--downsample", 3, "--mix", mix, "--sample-rate", 1e6, *PLAIN]
    out = stream.run(gpuproc, list(range(30, 120, 6)), *options)
    echo, sent = ((array / turns).reshape(-1, 3).mean(1) for array in (stream.echo, stream.sent))
    usable = stream.usable.reshape(-1, 3).all(axis=1)
    assert_matches(out, lag_profiles(echo, sent, usable, range(10, 41, 2), range(1, 8)))
    assert np.allclose(out["lag"], np.arange(3, 24, 3) / 1e6)
    assert "warning" not in out.log


def test_gates_move_to_downsampled_delays_and_a_lost_code_is_warned_of(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 30, 200), tx=quadrature_codes(rng, 30, 40))
    out = gpuproc.process("lags", source, "--ranges", "9:150:12", "--downsample", 10)
    assert list(out["range"][:4]) == [10, 20, 30, 50]
    assert "of the code's power" in out.log


def test_cleaning_comes_first(gpuproc, rng):
    echo, tx = noise(rng, 140, 90) + np.complex64(3j), quadrature_codes(rng, 140, 8)
    echo[:, 20:28] += 10 * tx
    echo[50:53, 44:52] += 8 * tx[50:53]
    echo[:, 80:] += noise(rng, 140, 10)
    gates = np.arange(10, 60)
    options = ["--rx-window", "12:80", "--remove-dc", "--clutter", "19:22", "--outliers", 5]
    options += ["--noise-window", "70:80", "--cal-window", "80:90", "--cal-kelvin", 50, *PLAIN]
    out = gpuproc.process("lags", gpuproc.file(echo=echo, tx=tx, ranges=gates, sr=1), *options)

    sent, usable = sent_like(echo.shape, None, tx), in_windows(echo.shape, None, [(12, 80)])
    clean = cleaned(echo, sent, usable, True, range(19, 22))
    rejected = outliers(clean, usable, gates, 8, 5)
    np.testing.assert_array_equal(out["pulses_kept"][0], 140 - rejected.sum(axis=0))
    assert out["pulses_kept"][0, 34] == 137 and out["pulses_kept"][0, 20] == 140
    for pulse, gate in np.argwhere(rejected):
        usable[pulse, gates[gate] : gates[gate] + 8] = False
    assert_matches(out, lag_profiles(clean, sent, usable, edges_of(gates), range(1, 8)))
    assert out["noise_power"][0] == pytest.approx((abs(clean[:, 70:80]) ** 2).mean(), rel=1e-5)
    assert out["system_temperature"][0] == pytest.approx(50, rel=0.3)


def test_a_satellite_goes_though_its_echo_follows_the_next_pulse(gpuproc, rng):
    stream = Stream(rng, [41, 52] * 100, quadrature_codes(rng, 200, 8))
    gates = list(range(10, 100, 20))
    quiet = stream.run(gpuproc, gates)
    for start in stream.starts[60:63]:
        stream.echo[start + 66 : start + 74] += 100 * stream.sent[start : start + 8]
    spoiled, mended = stream.run(gpuproc, gates), stream.run(gpuproc, gates, "--outliers", 6)
    sigma = np.sqrt(quiet["variance"])
    assert (abs(spoiled["acf"] - quiet["acf"]) / sigma).max() > 5
    assert (abs(mended["acf"] - quiet["acf"]) / sigma).max() < 1
    assert 190 < mended["pulses_kept"][0, 2] <= 197


def test_a_gap_in_a_recording_loses_only_its_pulses(gpuproc, rng):
    stream = Stream(rng, [100] * 300, 50 * quadrature_codes(rng, 300, 8), blanked=0)
    stream.echo = np.round(20 * stream.echo)
    stored = pairs(stream.samples(), np.int16)[:, None]
    first = START * 10_000
    Channel(gpuproc.folder / "drf" / "ch").write(
        {first: stored[:9000], first + 20_000: stored[20_000:]}
    )
    options = ["--ipp", 100, "--tx-window", "0:8", "--ranges", "10:80", "--integrate", 100]
    out = gpuproc.process("lags", "drf", *options, *PLAIN)
    assert list(out["pulses"]) == [90, 0, 100]
    assert np.isnan(out["acf"][1]).all()
    time = np.arange(30_000)
    for period, own in [(0, time < 9000), (2, time >= 20_000)]:
        assert_matches(out, stream.expected(list(range(10, 80)), range(1, 8), own=own), period)


@pytest.mark.parametrize("kind", ["random", "alternating", "multi-pulse", "overlapping"])
def test_errors_over_their_sigmas_have_unit_variance(gpuproc, rng, kind):
    pulses, memory = 1600, 0.95 * np.exp(0.2j)
    codes = {
        "alternating": np.tile(alternating_codes(8), (100, 1)),
        "multi-pulse": multi_pulse_codes(rng, pulses),
    }.get(kind, quadrature_codes(rng, pulses, 10))
    stream = Stream(rng, [43, 61, 52, 70] * 400 if kind == "overlapping" else [160] * pulses, codes)
    gates = np.arange(30, 126, 2)
    powers = 0.1 * np.exp(-(((gates - 70) / 25) ** 2))
    stream.echo += scatter(rng, stream.sent, np.r_[np.zeros(30), np.repeat(powers, 2)], memory)
    out = stream.run(gpuproc, gates, "--integrate", 400)
    truth = powers[:, None] * memory ** out["lag"]
    errors = ((out["acf"] - truth) / np.sqrt(out["variance"]))[np.isfinite(out["acf"])]
    assert len(errors) > 1000
    assert np.mean(abs(errors) ** 2) == pytest.approx(1, abs=0.1)
    assert abs(errors.mean()) < 0.1
    assert np.nanmean(abs(truth) ** 2 / out["variance"]) > 0.5  # Zeros would not pass.


@pytest.mark.parametrize("shape", [["--samples", 260], ["--stream", "--ipp", 260]])
def test_the_simulated_ionosphere_comes_back(gpuproc, shape):
    scene = ["--pulses", 4000, "--code-length", 24, "--sr", 1, "--ranges", "30:220:2", *shape]
    scene += ["--sample-rate", 5e4, "--carrier", 930e6, "--ionosphere", "--drift", 300]
    scene += ["--peak", 90, "--ion-line", 3e3]
    gpuproc.run("simulate", "echo", "ion.h5", *scene)
    gpuproc.run("simulate", "echo", "b.h5", *scene, "--threads", 1)
    assert_same_output(gpuproc.folder / "b.h5", gpuproc.folder / "ion.h5")
    with h5py.File(gpuproc.folder / "ion.h5") as file:
        power, correlation = file["scatter_power"][()], file["scatter_correlation"][1:]
    assert power.argmax() == 30 and power.max() == pytest.approx(1 / 24)
    assert np.angle(correlation[0]) == pytest.approx(-4 * np.pi * 300 * 930e6 / LIGHT / 5e4)
    assert abs(correlation[3]) < 0.1 < abs(correlation[7])
    words = ["--ipp", 260, "--tx-window", "0:24"] if "--stream" in shape else []
    out = gpuproc.process("lags", "ion.h5", *words, "--integrate", 2000)
    truth = power[:, None] * correlation
    errors = (out["acf"] - truth) / np.sqrt(out["variance"])
    assert np.mean(abs(errors) ** 2) == pytest.approx(1, abs=0.07)
    gain = (out["acf"] * truth.conj() / out["variance"]).sum()
    assert gain / (abs(truth) ** 2 / out["variance"]).sum() == pytest.approx(1, abs=0.03)


def test_gates_that_no_product_sees_are_nan_without_a_warning(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 40, 100), tx=noise(rng, 40, 6))
    out = gpuproc.process(
        "lags", source, "--ranges", "10:80", "--rx-window", "40:", "--lags", "1:8"
    )
    for lag in range(1, 6):
        np.testing.assert_array_equal(
            np.isnan(out["acf"][0, :, lag - 1]), np.arange(10, 80) + 5 - lag < 40
        )
    assert np.isnan(out["acf"][0, :, 5:]).all()
    np.testing.assert_array_equal(np.isnan(out["acf"]), np.isnan(out["variance"]))
    assert "warning" not in out.log
    assert "all is NaN" in gpuproc.process("lags", source, "--ranges", "10:80", "--lags", "6:9").log


@pytest.mark.parametrize("pulses", [1, 200])
def test_a_singular_system_gives_nan_and_a_warning(gpuproc, rng, pulses):
    """One code for all pulses, and fewer samples than gates."""
    tx = np.full(12, 0.3 - 0.1j)
    source = gpuproc.file(echo=noise(rng, pulses, 100), tx=tx)
    options = ["--ranges", "10:60", "--rx-window", "25:60", "--lags", "1:8"]
    out = gpuproc.process("lags", source, *options)
    assert np.isnan(out["acf"]).all() and np.isnan(out["variance"]).all()
    assert "singular" in out.log and out.report["singular_systems"] == 7
    assert np.isfinite(gpuproc.process("lags", source, *options, "--method", "decode")["acf"]).any()


def test_only_what_is_undetermined_is_lost(gpuproc, rng):
    """In the first gates, one code gives fewer products than unknowns; later, codes vary."""
    echo, tx = noise(rng, 60, 100), noise(rng, 60, 6)
    usable = in_windows(echo.shape, None, [(40, 100)])
    usable[0, 20:23] = True
    source = gpuproc.file(echo=echo, tx=tx, good=usable)
    out = gpuproc.process(
        "lags", source, "--ranges", "10:80", "--rx-mask", "good", "--lags", "1:2", *PLAIN
    )
    assert out["singular"][0, 0] == 6 and np.isnan(out["acf"][0, :26]).all()
    usable[0, 20:23] = False
    acf, variance = lag_profiles(echo, sent_like(echo.shape, None, tx), usable, range(10, 81), [1])
    assert (abs(out["acf"][0, 26:] - acf[26:-1]) / np.sqrt(variance[26:-1])).max() < 1e-2


@pytest.mark.parametrize(
    "options, word",
    [
        (["--ranges", "30,20"], "must increase"),
        (["--ranges", "10:50", "--downsample", 2], "at least 2 samples apart"),
        (["--lags", "3"], "A:B"),
        (["--lags", "4:6,1:3"], "must increase"),
        (["--lags", "3:"], "no end"),
        (["--lags", "1:9:2", "--downsample", 2], "multiples"),
        (["--lags", "1:2", "--downsample", 2], "no lag"),
        (["--lags", "0:100000000"], "--downsample"),
        (["--lags", "0:1000000000000"], "limit"),
        (["--downsample", 11], "10 samples"),
        (["--mix", 1000], "--sample-rate"),
        (["--method", "guess"], "decode"),
    ],
)
def test_refusals(gpuproc, rng, options, word):
    source = gpuproc.file(echo=noise(rng, 3, 80), tx=noise(rng, 10), ranges=range(10, 50, 2), sr=1)
    assert word in gpuproc.refuses(2, "lags", source, *options)


@pytest.mark.parametrize(
    "name, gates", [("every_gate", "24:247"), ("uneven_gates", "20:51,55:150:5")]
)
def test_eiscat_agrees_with_lpi(gpuproc, samples, name, gates):
    with h5py.File(samples / "pulsed/lpi_eiscat_beata.h5") as file:
        acf, variance, lags = (file[name][key][()] for key in ("acf", "var", "lags"))
    options = ["--ranges", gates, "--lags", f"1:{int(lags[-1]) + 1}"]
    source = samples / "pulsed/eiscat_beata.h5"
    known = np.isfinite(acf[:-1]) & (variance[:-1] > 0)
    for more in PLAIN, []:
        out = gpuproc.process("lags", source, *EISCAT, *options, *more)
        np.testing.assert_array_equal(np.isfinite(out["acf"][0]), known)
        misses = abs(out["acf"][0][known] - acf[:-1][known]) ** 2 / variance[:-1][known]
        assert np.sqrt(misses.mean()) < 0.1
        excess = out["variance"][0][known] / variance[:-1][known] - 1
        assert (abs(excess).max() if more else abs(np.median(excess))) < 0.05
    assert "warning" not in out.log


def test_pictures_show_the_layer_and_its_drift(gpuproc):
    scene = ["--pulses", 3000, "--code-length", 24, "--sr", 1, "--ranges", "30:230:4", "--samples"]
    scene += [260, "--sample-rate", 5e4, "--carrier", 930e6, "--ionosphere", "--drift", -2000]
    gpuproc.run("simulate", "echo", "ion.h5", *scene, "--peak", 80, "--ion-line", 500)
    out = gpuproc.process("lags", "ion.h5", "--integrate", 1000, "--png", "natural.png")

    def middle_of(product, is_marked, *options):
        gpuproc.run("plot", out.path, "p.png", "--product", product, "--overwrite", *options)
        pixels = np.asarray(Image.open(gpuproc.folder / "p.png").convert("RGB"), int)
        rows, columns = np.nonzero(is_marked(*np.moveaxis(pixels[104:862, 150:1188], 2, 0)))
        return 1 - rows / 758, columns / 1038

    def is_yellow(red, green, blue):
        return (red > 190) & (green > 190) & (blue < 120)

    up, across = middle_of("ion-line", is_yellow)
    assert np.median(up) == pytest.approx(0.27, abs=0.05)
    assert np.median(across) == pytest.approx(0.5 + 2 * 2000 * 930e6 / LIGHT / 5e4, abs=0.02)
    assert np.median(middle_of("range-time", is_yellow)[0]) == pytest.approx(0.27, abs=0.05)
    assert (gpuproc.folder / "p.png").read_bytes() == (gpuproc.folder / "natural.png").read_bytes()
    up, across = middle_of("profile", lambda r, g, b: (r == 184) & (b == 238), "--period", 1)
    assert np.median(up[across > 0.85]) == pytest.approx(0.27, abs=0.05)
    assert "--period 3" in gpuproc.run("plot", out.path, "q.png", "--period", 3, code=2).stderr
