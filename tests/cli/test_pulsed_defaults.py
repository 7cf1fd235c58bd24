"""What a pulsed job finds out for itself: its period, the transmitter's samples, and an offset."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import noise, relative_error
from reference.cleaning import cleaned, in_windows, power_map, sent_like
from reference.doppler import add_target, quadrature_codes
from support.jobs import assert_same_output

RATE, CARRIER = 2e6, 1.3e9
RADAR = {"sr": 1, "sample_rate": RATE, "carrier": CARRIER}
EISCAT = ["--echo", "/voltage", "--pulse-starts", "/pulse_start", "--tx-window", "0:32"]
BARKER = np.complex64([1, 1, 1, -1, -1, -1, 1, -1, -1, 1, -1])


def moving_target(rng, ipp, pulses=32, samples=300):
    tx, echo = quadrature_codes(rng, pulses, 40), noise(rng, pulses, samples)
    add_target(echo, tx, ipp, 150, RATE, CARRIER, velocity=17, snr_db=15)
    return {"echo": echo, "tx": tx, "ranges": np.arange(100, 200)}


def strongest(out, column):
    return out[f"detections/{column}"][out["detections/snr"].argmax()]


@pytest.mark.parametrize(
    "stored, units, samples",
    [
        (1.5e-3, None, 3000),
        (np.float32(1.7e-3), None, 3400),
        (1.500125e-3, None, 3000.25),
        (3000.5, None, 3000.5),
        (1500, "us", 3000),
        (1.5, "ms", 3000),
    ],
)
def test_a_stored_period_in_any_unit_gives_true_velocities(gpuproc, rng, stored, units, samples):
    source = gpuproc.file(RADAR, **moving_target(rng, samples), ipp=stored)
    if units:
        with h5py.File(source, "r+") as file:
            file["ipp"].attrs["units"] = units
    out = gpuproc.process("pulse-doppler", source)
    assert out.options["ipp"] == pytest.approx(samples, rel=1e-12)
    assert strongest(out, "velocity") == pytest.approx(17, abs=1.3)


@pytest.mark.parametrize("command", ["pulse-doppler", "search"])
@pytest.mark.parametrize("stored", [{}, {"ipp": 20}, {"ipp": "slow"}, {"ipp": 1e-9}])
def test_velocities_across_rows_need_a_period(gpuproc, rng, command, stored):
    source = gpuproc.file(RADAR | stored, **moving_target(rng, 300))
    assert "--ipp 300" in gpuproc.refuses(2, command, source, "--coherent", 32)
    out = gpuproc.process(command, source, "--coherent", 32, "--ipp", 300)
    assert strongest(out, "velocity") == pytest.approx(17, abs=20)


def test_what_rests_on_no_period_needs_none(gpuproc, rng):
    arrays = moving_target(rng, 300)
    source = gpuproc.file(RADAR, **arrays)
    for command in ("spectrum", "search", "lags", "correlate"):
        gpuproc.process(command, source)
    assert strongest(gpuproc.process("pulse-doppler", gpuproc.file(**arrays, sr=1)), "gate") == 50


@pytest.mark.parametrize("stored", [450, 450 / RATE, 450.3])
def test_a_vector_with_a_stored_period_is_a_stream(gpuproc, rng, stored):
    arrays = {"echo": noise(rng, 9 * 450), "tx": noise(rng, 30), "ranges": np.arange(0, 400, 9)}
    out = gpuproc.process("spectrum", gpuproc.file(RADAR | {"ipp": stored}, **arrays))
    period = stored if stored > 1 else 450
    expected = gpuproc.process("spectrum", gpuproc.file(RADAR, **arrays), "--ipp", period)
    assert list(out["pulses"]) == [9] and out.options == expected.options
    assert_array_equal(out["power"], expected["power"])
    assert f"every {period} samples" in out.log


def test_a_vector_that_holds_no_second_pulse_stays_one(gpuproc, rng):
    arrays = {"echo": noise(rng, 700), "tx": noise(rng, 30), "ranges": [0, 221], "sr": 1}
    assert gpuproc.process("correlate", gpuproc.file(**arrays, ipp=450))["S"].shape == (2, 30)
    assert gpuproc.process("correlate", gpuproc.file(**arrays, ipp=449))["S"].shape == (2, 2, 30)
    assert "--sample-rate" in gpuproc.refuses(2, "correlate", gpuproc.file(**arrays, ipp=0.01))


def raw_stream(rng, spacings, length=12, offset=3):
    """Noise, and a transmitter that is 50 dB stronger."""
    starts = np.cumsum([0, *spacings[:-1]])
    sent = sent_like(
        sum(spacings), starts + offset, 300 * quadrature_codes(rng, len(starts), length)
    )
    return np.where(sent != 0, sent, noise(rng, len(sent))).astype(np.complex64), starts, sent


@pytest.mark.parametrize(
    "options", [[], ["--rx-mask", "ones"], ["--rx-window", "0:"], ["--rx-window", "0:500"]]
)
def test_the_transmitter_is_never_taken_for_echo(gpuproc, rng, options):
    echo, starts, sent = raw_stream(rng, [70, 83] * 100)
    source = gpuproc.file(RADAR, echo=echo, starts=starts, ones=np.ones(len(echo), "u1"))
    words = ["--pulse-starts", "starts", "--tx-window", "3:15", "--ranges", "2:140:3", *options]
    out = gpuproc.process("spectrum", source, *words, "--pulses", "0:190")
    rows = starts[:190, None] + 3 + np.arange(160)
    heard = np.where(sent == 0, echo, 0)
    power, _ = power_map(heard[rows], echo[rows[:, :12]], sent[rows] == 0, range(2, 140, 3))
    assert relative_error(out["power"][0], power) < 1e-5
    assert len(gpuproc.process("search", source, *words)["detections/snr"]) == 0
    profiles = gpuproc.process("lags", source, *words, "--lags", "1:6")
    assert np.nanmedian(profiles["variance"]) * 300**4 < 0.01
    assert np.nanmax(abs(profiles["acf"]) ** 2 / profiles["variance"]) < 15


def test_clutter_is_not_fitted_to_the_transmitter(gpuproc, rng):
    echo, starts, sent = raw_stream(rng, [90] * 40)
    echo[8:] += np.where(sent[8:] == 0, 0.1 * sent[:-8], 0)
    words = ["--ipp", 90, "--tx-window", "3:15", "--ranges", "12:70", "--clutter", "4:12"]
    assert gpuproc.process("spectrum", gpuproc.file(RADAR, echo=echo), *words)["power"].max() < 2


def test_eiscat_has_no_targets_in_its_transmitter(gpuproc, samples):
    words = [*EISCAT, "--sample-rate", 50e3, "--carrier", 930e6, "--ranges", "3:270"]
    out = gpuproc.process("search", samples / "pulsed/eiscat_beata.h5", *words)
    assert len(out["detections/snr"]) == 0
    assert out.options["rx-window"] == "48:274"


def test_a_shut_receiver_is_found(gpuproc, rng):
    echo, tx = noise(rng, 60, 200) + np.complex64(3 - 1j), quadrature_codes(rng, 60, 20)
    echo[:, :31] = echo[:, 120:130] = 0
    echo[4] = 0
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=np.arange(15, 180))
    out = gpuproc.process("spectrum", source)
    assert out.options["rx-window"] == "31:120,130:" and "--rx-window" in out.log
    assert_allclose(out["power"][0].mean(axis=1), 1, atol=0.25)
    as_recorded = gpuproc.process("spectrum", source, "--rx-window", "0:", "--keep-dc")
    assert (
        relative_error(
            as_recorded["power"][0],
            power_map(
                np.delete(echo, 4, 0), np.delete(tx, 4, 0), np.ones((59, 200)), range(15, 180)
            )[0],
        )
        < 1e-5
    )


def test_zeros_of_coarse_or_noiseless_samples_are_no_shut_receiver(gpuproc, rng):
    tx, lone = quadrature_codes(rng, 40, 50), np.zeros((40, 90), np.complex64)
    lone[:, 20:70] = tx
    for echo in (lone, np.round(0.45 * noise(rng, 40, 3000))):
        out = gpuproc.process("spectrum", gpuproc.file(RADAR, echo=echo, tx=tx, ranges=range(40)))
        assert "rx-window" not in out.options


def test_a_target_in_measured_noise_is_found_in_every_period(gpuproc, samples):
    with h5py.File(next((samples / "pulsed/digital_rf").rglob("rf@*.h5"))) as file:
        stored = file["rf_data"][100:9900, 0]
    echo = (stored["r"] + 1j * stored["i"]).reshape(70, 140)
    target = np.zeros(echo.shape, np.complex64)
    add_target(target, np.tile(BARKER, (70, 1)), 140, 85, 1e4, 40e6, velocity=-90, snr_db=20)
    radar = {"sample_rate": 1e4, "carrier": 40e6, "ipp": 140}
    source = gpuproc.file(radar, echo=echo + echo.std() * target, tx=BARKER)
    out = gpuproc.process("search", source, "--ranges", "0:125")
    assert list(out["detections/period"]) == list(range(70))
    assert set(out["detections/gate"]) == {85}


@pytest.mark.parametrize("command", ["spectrum", "search", "pulse-doppler", "lags"])
def test_an_offset_that_would_show_is_removed(gpuproc, rng, command):
    arrays = moving_target(rng, 300, 40, 2000)
    clean = gpuproc.file(RADAR | {"ipp": 2000}, **arrays)
    assert not gpuproc.process(command, clean).options["remove-dc"]
    arrays["echo"] += np.complex64(0.8j - 0.3)
    source = gpuproc.file(RADAR | {"ipp": 2000}, **arrays)
    out = gpuproc.process(command, source)
    assert out.options["remove-dc"] and "--keep-dc" in out.log
    assert "DC offset" not in gpuproc.process(command, source, "--keep-dc").log
    given = ["--dc-window", out.options["dc-window"]] if "dc-window" in out.options else []
    assert_same_output(gpuproc.process(command, source, "--remove-dc", *given).path, out.path)
    assert_same_output(gpuproc.process(command, source, "--parts", 3).path, out.path, False)
    assert "excludes" in gpuproc.refuses(2, command, source, "--keep-dc", "--remove-dc")


def test_whether_an_offset_shows_depends_on_the_job(gpuproc, rng):
    """A plain pulse and a long coherent sum raise an offset of -27 dB far over the noise."""
    echo = noise(rng, 512, 400) + np.complex64(0.045)
    source = gpuproc.file(RADAR | {"ipp": 400}, echo=echo, tx=np.ones(30), ranges=range(370))
    assert not gpuproc.process("search", source).options["remove-dc"]
    kept = gpuproc.process("pulse-doppler", source, "--keep-dc")
    assert kept["power"][0, :, 256].mean() > 15
    assert gpuproc.process("pulse-doppler", source)["power"][0, :, 256].mean() < 2


def test_a_long_period_takes_its_offset_from_a_part(gpuproc, rng):
    echo = noise(rng, 9600, 60) + np.linspace(0.9, 1.1, 9600, dtype="f4")[:, None]
    source = gpuproc.file(RADAR, echo=echo, tx=noise(rng, 8), ranges=range(50))
    out, whole = (gpuproc.process("spectrum", source, *more) for more in ([], ["--remove-dc"]))
    assert out.options["dc-pulses"] < 2400 and "dc-pulses" not in whole.options
    assert_allclose(out["power"], whole["power"], rtol=2e-3)
    few = ["--dc-pulses", 40, "--integrate", 700]
    plain = gpuproc.process("spectrum", source, *few)
    assert plain["power"].mean() == pytest.approx(1, abs=0.01)
    split = gpuproc.process("spectrum", source, *few, "--chunk-rows", 7, "--max-memory", "300K")
    assert relative_error(split["power"], plain["power"]) < 1e-6


def test_an_offset_that_begins_late_is_found(gpuproc, rng):
    echo = noise(rng, 4000, 100)
    echo[2500:] += 2
    source = gpuproc.file(RADAR, echo=echo, tx=np.ones(10), ranges=range(90))
    assert gpuproc.process("spectrum", source, "--integrate", 500)["power"].max() < 1.3


def test_motionless_echoes_do_not_enter_the_offset(gpuproc, rng):
    echo = noise(rng, 50, 800) + np.complex64(1 + 1j)
    echo[:, 130:190] += 40
    source = gpuproc.file(RADAR, echo=echo, tx=np.ones(60), ranges=range(200, 740, 20))
    out = gpuproc.process("spectrum", source)
    begin, end = map(int, out.options["dc-window"].split(":"))
    assert 190 <= begin < end and out["power"].max() < 1.8
    everywhere = np.ones(echo.shape, bool)
    fitted = in_windows(echo.shape, None, [(begin, end)])
    clean = cleaned(echo, None, everywhere, dc=True, fitted=fitted)
    power, _ = power_map(clean, np.ones((50, 60)), everywhere, range(200, 740, 20))
    assert relative_error(out["power"][0], power) < 1e-5


@pytest.mark.parametrize("samples", [130, 1000])
def test_a_motionless_echo_of_a_plain_pulse_is_no_offset(gpuproc, rng, samples):
    echo = noise(rng, 50, samples)
    echo[:, 15:115] += 5
    source = gpuproc.file(RADAR, echo=echo, tx=np.ones(100), ranges=range(10, 20))
    assert not gpuproc.process("spectrum", source).options["remove-dc"]
