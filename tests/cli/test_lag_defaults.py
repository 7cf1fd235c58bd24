"""Lag profiles by default options, against the ACF that made the scatter."""

import h5py
import numpy as np
import pytest
from PIL import Image
from reference import noise, relative_error
from reference.cleaning import sent_like
from reference.lags import lag_profiles
from support.scatter import IonLine, binary_codes, filtered_noise, layer

SAMPLES, FIRST = 250, 30
ONE_CODE = np.repeat([1, 1, 1, 1, 1, -1, -1], 4)


def codes_of(rng, kind, pulses):
    if kind in ("plain", "fixed"):
        code = np.ones(28) if kind == "plain" else ONE_CODE
        return np.tile(code, (pulses, 1)).astype(np.complex64)
    baud = int(kind.split()[1])
    return binary_codes(rng, pulses, 28 // baud, baud)


def stepped_layer(width, snr):
    """The power at each delay: level within each gate, and over before the rows end."""
    delays = np.arange(SAMPLES)
    middles = FIRST + (delays - FIRST) // width * width + width / 2
    return snr / 28 * layer(middles, 105, 35) * (delays >= FIRST) * (delays < 198)


def errors_of(out, powers):
    truth = powers[out["range"].astype(int), None] * IonLine.acf(out["lag"])
    return abs(out["acf"] - truth) / np.sqrt(out["variance"]), truth


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind, width", [("plain", 14), ("fixed", 4), ("baud 7", 7)])
def test_gates_may_end_inside_the_layer(gpuproc, rng, kind, width, stream):
    tx, powers = codes_of(rng, kind, 6000), stepped_layer(width, 2)
    echo = IonLine.echo(rng, tx, SAMPLES, powers) + noise(rng, 6000, SAMPLES)
    words = ["--ranges", f"{FIRST}:114:{width}", "--lags", "1:10"]
    if stream:  # Its codes have the noise of a recording, and its receiver shuts early.
        echo[:, :28], echo[:, -12:] = tx + 0.003 * noise(rng, 6000, 28), 0
        echo, words = echo.ravel(), [*words, "--ipp", SAMPLES, "--tx-window", "0:28"]
    source = gpuproc.file(echo=echo, tx=tx)

    def peak_share(out):
        truth = errors_of(out, powers)[1][-2:, :3]
        return (out["acf"][0, -2:, :3] * truth.conj()).sum().real / (abs(truth) ** 2).sum()

    out = gpuproc.process("lags", source, *words)
    assert peak_share(out) == pytest.approx(1, abs=0.06)
    assert ("scatter-end" in out.options) == (kind != "baud 7")
    assert abs(peak_share(gpuproc.process("lags", source, *words, "--scatter-end", 0)) - 1) > 0.1


def test_codes_that_vary_need_no_end_of_the_scatter(gpuproc, rng):
    tx, powers = codes_of(rng, "baud 7", 6000), np.r_[np.zeros(FIRST), np.full(220, 0.05)]
    echo = IonLine.echo(rng, tx, SAMPLES, powers) + noise(rng, 6000, SAMPLES)
    out = gpuproc.process("lags", gpuproc.file(echo=echo, tx=tx), "--ranges", "30:220:7")
    assert out["acf"][0, :, 0].mean() == pytest.approx(0.05 * IonLine.acf([1])[0], rel=0.05)
    assert np.mean(abs(errors_of(out, powers)[0]) ** 2) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    "options, guards, nearest",
    [([], [32, 34, 36, 38, 40], 30), (["--scatter-end", 61], [*range(32, 57, 2), 60, 61], 61)],
)
def test_guard_gates_match_the_reference(gpuproc, rng, options, guards, nearest):
    echo, tx = noise(rng, 120, 80), noise(rng, 120, 9)
    words = ["--ranges", "10:30:2", "--variance", "independent", *options]
    out = gpuproc.process("lags", gpuproc.file(echo=echo, tx=tx), *words)
    sent, usable = sent_like(echo.shape, None, tx), np.ones(echo.shape, bool)
    edges = [*range(10, 31, 2), *guards]
    acf, variance = lag_profiles(echo, sent, usable, edges, range(1, 9), farthest=nearest)
    assert relative_error(out["acf"][0], acf[:10]) < 1e-5
    assert relative_error(out["variance"][0], variance[:10]) < 1e-5
    assert relative_error(out["background"][0], acf[-1]) < 1e-5


@pytest.mark.parametrize("period", [24, 400])
@pytest.mark.parametrize(
    "kind, width, snr, band, is_correlated",
    [
        ("plain", 14, 8, None, True),
        ("plain", 21, 4, None, True),
        ("baud 4", 4, 0.1, 0.25, True),
        ("baud 7", 7, 3, 0.15, True),
        ("fixed", 4, 1, 0.3, True),
        ("baud 1", 2, 0.3, None, False),
    ],
)
def test_variances_are_those_of_the_errors(
    gpuproc, rng, kind, width, snr, band, is_correlated, period
):
    pulses = 12 * 400
    tx, powers = codes_of(rng, kind, pulses), stepped_layer(width, snr)
    echo = filtered_noise(rng, pulses, SAMPLES, band) if band else noise(rng, pulses, SAMPLES)
    source = gpuproc.file(echo=echo + IonLine.echo(rng, tx, SAMPLES, powers), tx=tx)
    words = ["--ranges", f"{FIRST}:198:{width}", "--lags", "1:14", "--integrate", period]
    squares = abs(errors_of(gpuproc.process("lags", source, *words), powers)[0]) ** 2
    assert np.isnan(squares).mean() < 0.2  # One code cannot resolve all lags.
    assert 0.8 < np.nanmean(squares) < 1.3
    for third in np.array_split(squares, 3, axis=1):
        assert 0.75 < np.nanmean(third) < 1.35
    independent = gpuproc.process("lags", source, *words, "--variance", "independent")
    assert (np.nanmean(abs(errors_of(independent, powers)[0]) ** 2) > 1.3) == is_correlated


def test_a_thin_layer_has_its_own_variance(gpuproc, rng):
    tx, powers = codes_of(rng, "baud 1", 12000), np.zeros(100)
    powers[50] = 3
    source = gpuproc.file(echo=IonLine.echo(rng, tx, 110, powers) + noise(rng, 12000, 110), tx=tx)
    out = gpuproc.process("lags", source, "--ranges", "30:70", "--lags", "1:12", "--integrate", 200)
    squares = (abs(errors_of(out, powers)[0]) ** 2).mean(axis=(0, 2))
    assert squares[20] == pytest.approx(1, abs=0.35)
    assert np.delete(squares, 20).mean() == pytest.approx(1, abs=0.15)


def test_a_long_row_does_not_make_a_long_job(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 4, 100_000), tx=np.ones(10))
    assert 200 < gpuproc.process("lags", source, "--ranges", "20:50:5").options["scatter-end"] < 900


def multi_pulse(width, unit):
    tx = np.zeros(11 * unit + width, np.complex64)
    for place in (0, 1, 4, 9, 11):
        tx[place * unit : place * unit + width] = 1
    return tx


@pytest.mark.parametrize(
    "width, floor, options", [(1, 0, []), (2, 0, []), (1, 0.01, []), (2, 0, ["--downsample", 2])]
)
def test_a_multi_pulse_code_gets_the_lags_that_it_has(gpuproc, rng, width, floor, options):
    tx = multi_pulse(width, 6) + floor * noise(rng, 40, 66 + width)
    source = gpuproc.file(echo=noise(rng, 40, 160), tx=tx)
    out = gpuproc.process("lags", source, "--ranges", f"4:80:{width}", *options)
    apart = 6 * np.array([0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11])
    beside = [0] if options else range(1 - width, width)
    assert list(out["lag"]) == sorted({a + b for a in apart for b in beside if a + b > 0})
    assert np.isfinite(out["acf"][0]).any(axis=0).all()
    words = ["--ranges", f"4:80:{width}", *options, "--lags", out.options["lags"]]
    np.testing.assert_array_equal(gpuproc.process("lags", source, *words)["acf"], out["acf"])


def test_a_multi_pulse_profile_is_true_and_is_drawn(gpuproc, rng):
    tx, powers = np.tile(multi_pulse(1, 2), (3000, 1)), layer(range(90), 40, 10)
    source = gpuproc.file(echo=IonLine.echo(rng, tx, 130, powers) + noise(rng, 3000, 130), tx=tx)
    out = gpuproc.process("lags", source, "--ranges", "3:44", "--png", "own.png")
    assert np.nanmean(abs(errors_of(out, powers)[0]) ** 2) < 1.5
    gpuproc.process("lags", source, "--ranges", "3:44", "--lags", "1:3,4:23:2", "--png", "all.png")
    for name in ("own.png", "all.png"):
        pixels = np.asarray(Image.open(gpuproc.folder / name).convert("RGB"))
        assert (pixels == (153, 153, 153)).all(axis=-1).mean() < 0.01  # The grey of NaN.


def test_superdarn_has_all_its_lags_though_its_transmitter_leaks(gpuproc, samples):
    with h5py.File(samples / "channels/superdarn_bfiq.h5") as file:
        echo, sent = file["data"][1, 0, :, 0], file["blanked_samples"][1]
    tx = np.isin(np.arange(sent[-1] + 1), sent).astype(np.complex64)
    out = gpuproc.process("lags", gpuproc.file(echo=echo, tx=tx), "--ranges", "4:79")
    assert len(out["lag"]) == 21 and np.isfinite(out["acf"]).all()
    first, second = sent[2:4]
    products = (echo[:, first + 4 : first + 79].conj() * echo[:, second + 4 : second + 79]).mean(0)
    column = list(out["lag"]).index(second - first)
    layer = abs(products[30:50]).argmax() + 30
    assert out["acf"][0, layer, column] == pytest.approx(products[layer], rel=0.2)
