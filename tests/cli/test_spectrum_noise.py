"""The noise by which `spectrum --snr` divides."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import noise, relative_error
from reference.doppler import power_map, quadrature_codes
from support.scatter import IonLine, binary_codes, filtered_noise, layer

EISCAT = ["--echo", "/voltage", "--pulse-starts", "/pulse_start", "--tx-window", "0:32", "--snr"]


def snr_of(gpuproc, echo, tx, gates, *options):
    source = gpuproc.file(echo=echo, tx=tx)
    return gpuproc.process("spectrum", source, "--ranges", gates, "--snr", *options)


def window_of(out):
    return tuple(map(int, out.options["snr-window"].split(":")))


def test_the_noise_is_the_mean_of_gates_in_its_window(gpuproc, rng):
    echo, tx = noise(rng, 900, 150), noise(rng, 900, 20)
    options = ["--snr-window", "100:140", "--integrate", 450, "--window", "hamming", "--nfft", 24]
    out = snr_of(gpuproc, echo, tx, "0:60:7", *options, "--band", "-0.3:0.5", "--bin", 2)
    for period, own in enumerate((slice(450), slice(450, None))):
        gates = power_map(echo[own], tx[own], [100, 110, 120], nfft=24, window=np.hamming(20))
        assert (
            relative_error(out["noise"][period], gates[:, 5:23].reshape(3, 9, 2).mean((0, 2)))
            < 1e-5
        )
    assert relative_error(out["snr"] + 1, out["power"] / out["noise"][:, None]) < 1e-6


@pytest.mark.parametrize("window", [[], ["--noise-window", "170:230"]])
@pytest.mark.parametrize(
    "baud, options",
    [(48, []), (4, []), (48, ["--window", "hann"]), (6, ["--decimate", 2, "--nfft", 50])],
)
def test_filtered_noise_has_no_snr_at_any_frequency(gpuproc, rng, baud, options, window):
    echo, tx = filtered_noise(rng, 1500, 230, 0.35), binary_codes(rng, 1500, 48 // baud, baud)
    out = snr_of(gpuproc, echo, tx, "10:120:3", *options, *window)
    assert out["noise"].max() > 3 * out["noise"].min()
    assert abs(out["snr"][0].mean(axis=0)).max() < 0.15


@pytest.mark.parametrize("code, option", [("plain", "noise"), ("chirp", "snr"), ("coded", "snr")])
def test_a_window_may_be_shorter_than_the_code(gpuproc, rng, code, option):
    chirp = np.exp(1j * np.pi * 0.8 / 60 * (np.arange(60) - 30) ** 2)
    tx = {"plain": np.ones(60), "chirp": chirp, "coded": binary_codes(rng, 3000, 20, 3)}[code]
    echo = filtered_noise(rng, 3000, 200, 0.5) + 0.3 * noise(rng, 3000, 200)
    echo[:, 150:170] *= 10
    out = snr_of(gpuproc, echo, tx, "0:90:3", f"--{option}-window", "170:200")
    assert abs(out["snr"][0].mean(axis=0)).max() < 0.15


def test_a_short_noise_window_stays_if_other_samples_are_quieter(gpuproc, rng):
    echo = noise(rng, 500, 200)
    echo[:, 180:] *= 1.2
    out = snr_of(gpuproc, echo, noise(rng, 500, 50), "0:90", "--noise-window", "180:200")
    assert window_of(out) == (180, 200) and out["noise"].mean() == pytest.approx(1.44, rel=0.05)


@pytest.mark.parametrize("shut", [0, 1e-2])
def test_scatter_in_most_gates_does_not_raise_the_noise(gpuproc, rng, shut):
    """The receiver is shut at first, and the last samples hold a calibration source."""
    tx, echo = binary_codes(rng, 600, 24), noise(rng, 600, 330)
    echo += IonLine.echo(rng, tx, 330, 3 / 24 * layer(range(300), 120, 40))
    echo[:, :36] *= shut
    echo[:, 315:] *= 1.5
    wide, narrow = (snr_of(gpuproc, echo, tx, gates) for gates in ("40:290", "100:140"))
    assert window_of(wide)[0] > 220 and window_of(wide)[1] <= 318 and "--snr-window" in wide.log
    assert wide["noise"].mean() == pytest.approx(1, abs=0.03)
    assert_allclose(narrow["snr"], wide["snr"][:, 60:100], rtol=1e-5)
    again = snr_of(gpuproc, echo, tx, "40:290", "--snr-window", wide.options["snr-window"])
    np.testing.assert_array_equal(again["snr"], wide["snr"])


def test_noise_is_found_before_an_echo_that_fills_the_rest(gpuproc, rng):
    tx, echo = quadrature_codes(rng, 100, 30), noise(rng, 100, 400)
    echo[:, 130:] *= 4
    out = snr_of(gpuproc, echo + np.complex64(2), tx, "200:300")
    assert window_of(out)[1] <= 130
    assert out["snr"].mean() == pytest.approx(15, rel=0.05)


def test_single_pulses_get_a_smooth_noise_but_interference_stays_sharp(gpuproc, rng):
    echo = noise(rng, 6, 6000) + 0.5 * np.exp(2j * np.pi * np.arange(6000) * 100 / 512)
    out = snr_of(gpuproc, echo, np.ones(512), "0:5000:250", "--integrate", 1)
    assert_allclose(out["noise"][:, 356], 129, rtol=0.15)
    assert abs(out["snr"][..., 356]).max() < 0.5
    assert out["noise"][:, :200].std() < 0.1
    assert abs(out["snr"].mean()) < 0.03


def test_a_target_that_crosses_the_window_leaves_no_mark(gpuproc, rng):
    tx, echo = quadrature_codes(rng, 200, 64), noise(rng, 200, 900)
    echo[100:, 700:764] += tx[100:] * np.exp(0.25j * np.pi * np.arange(64))
    out = snr_of(gpuproc, echo, tx, "0:400:40", "--snr-window", "508:892", "--integrate", 100)
    assert out["noise"][1, 40] == pytest.approx(1, abs=0.3)


def test_a_pulse_that_ends_before_the_window_does_not_spoil_it(gpuproc, rng):
    words = ["--ipp", 100, "--snr-window", "50:100"]
    out = snr_of(gpuproc, noise(rng, 80 * 100 + 60), noise(rng, 10), "0:40", *words)
    assert list(out["pulses"]) == [81]
    assert_allclose(out["noise"], 1, atol=0.2)


@pytest.mark.parametrize("window", [[], ["--snr-window", "185:200"]])
@pytest.mark.parametrize(
    "split", [["--chunk-rows", 3], ["--chunk-rows", 25], ["--parts", 4], ["--max-memory", "200K"]]
)
def test_the_noise_does_not_depend_on_how_the_job_is_split(gpuproc, rng, split, window):
    echo, tx = filtered_noise(rng, 70, 200, 0.6) + np.complex64(1), noise(rng, 70, 24)
    echo[20:40] = np.nan
    options = [echo, tx, "0:100:10", "--integrate", 20, *window]
    whole = snr_of(gpuproc, *options)
    assert list(np.isnan(whole["noise"]).any(axis=1)) == [False, True, False, False]
    parts = snr_of(gpuproc, *options, *split)
    for name in ("power", "noise"):
        assert relative_error(parts[name], whole[name]) < 1e-5


@pytest.mark.parametrize(
    "window, words", [("90:101", "outside a pulse"), ("2:9", "--tx-window"), ("80:90", "no sample")]
)
def test_windows_without_noise_are_refused(gpuproc, rng, window, words):
    options = ["--ipp", 100, "--tx-window", "0:10", "--ranges", "20:50", "--rx-window", "0:80"]
    source = gpuproc.file(echo=noise(rng, 900))
    assert words in gpuproc.refuses(2, "spectrum", source, *options, "--snr-window", window)


def test_eiscat_gets_its_true_snr_whatever_the_gates(gpuproc, samples):
    source = samples / "pulsed/eiscat_beata.h5"
    outs = [
        gpuproc.process("spectrum", source, *EISCAT, "--ranges", gates)
        for gates in ("48:150", "48:190", "10:240")
    ]
    assert outs[0]["snr"].max() == pytest.approx(3.78, rel=0.1)
    assert_allclose(outs[1]["snr"][:, :102], outs[0]["snr"], rtol=1e-5)
    assert_allclose(outs[2]["snr"][:, 38:140], outs[0]["snr"], rtol=1e-5)
