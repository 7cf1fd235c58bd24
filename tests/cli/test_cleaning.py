"""The cleaning stage, through spectrum and search."""

import h5py
import numpy as np
import pytest
from reference import noise, relative_error
from reference.cleaning import cleaned, in_windows, power_map, sent_like
from reference.doppler import add_target, peaks, quadrature_codes
from support.digital_rf import START, Channel, pairs
from support.jobs import assert_same_output

DELAYS = np.array([40, 3, 3, 0, 171, 90, 91, 120, 130])
LENGTH, SAMPLES = 61, 251
WINDOWS = [(70, 118), (150, 240)]
RX = ["--rx-window", "150:240,70:100,95:118"]
RADAR = {"sr": 1, "sample_rate": 1e6, "carrier": 930e6}
EISCAT = ["--echo", "/voltage", "--pulse-starts", "/pulse_start", "--tx-window", "0:32", "--sr", 1]


def spoiled(rng, pulses=11):
    """Noise with an offset, clutter at the delays 20 to 30, and two strong passing echoes."""
    echo, tx = noise(rng, pulses, SAMPLES) + np.complex64(2 - 1j), noise(rng, pulses, LENGTH)
    for delay in range(20, 31):
        echo[:, delay : delay + LENGTH] += 3 * noise(rng, 1) * tx
    echo[1, 160 : 160 + LENGTH] += 9 * tx[1]
    echo[-2, 95 : 95 + LENGTH] += 9 * tx[-2]
    return echo, tx


def expected_maps(echo, tx, usable, period, dc=False, clutter=(), **options):
    maps, counts = [], []
    for first in range(0, len(echo), period):
        rows, codes, flags = (array[first : first + period] for array in (echo, tx, usable))
        rows = cleaned(rows, sent_like(rows.shape, None, codes), flags, dc, clutter)
        power, kept = power_map(rows, codes, flags, DELAYS, **options)
        maps.append(power), counts.append(kept)
    return np.array(maps), np.array(counts)


@pytest.mark.parametrize(
    "options, windows, steps",
    [
        (RX, WINDOWS, {}),
        (["--rx-window", "70:"], [(70, SAMPLES)], {}),
        (["--remove-dc"], [(0, SAMPLES)], {"dc": True}),
        (["--clutter", "15:100"], [(0, SAMPLES)], {"clutter": range(15, 100)}),
        (["--clutter", "25:26"], [(0, SAMPLES)], {"clutter": [25]}),
        (["--outliers", 2], [(0, SAMPLES)], {"factor": 2}),
        ([*RX, "--outliers", 2, "--nfft", 64], WINDOWS, {"factor": 2, "nfft": 64}),
        ([*RX, "--decimate", 2, "--nfft", 64], WINDOWS, {"decimate": 2, "nfft": 64}),
        (
            [*RX, "--remove-dc", "--clutter", "0:35", "--outliers", 3],
            WINDOWS,
            {"dc": True, "clutter": range(35), "factor": 3},
        ),
    ],
)
@pytest.mark.parametrize("period", [11, 6])
def test_each_step_matches_the_reference(gpuproc, rng, options, windows, steps, period):
    echo, tx = spoiled(rng)
    usable = in_windows(echo.shape, None, windows)
    echo[~usable] = np.nan  # What the receiver did not deliver must not matter.
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=DELAYS)
    kept_dc = [] if "dc" in steps else ["--keep-dc"]
    out = gpuproc.process("spectrum", source, "--integrate", period, *options, *kept_dc)
    power, kept = expected_maps(echo, tx, usable, period, **steps)
    assert relative_error(out["power"], power) < 1e-5
    assert np.isnan(power[:, 3]).all() == (windows[0][0] > 0)
    if "factor" in steps:
        assert 0 < kept[0, 4] < period
        np.testing.assert_array_equal(out["pulses_kept"], kept)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float64])
def test_a_mask_may_differ_from_pulse_to_pulse(gpuproc, rng, dtype):
    echo, tx = spoiled(rng)
    mask = rng.random(echo.shape) < 0.7
    mask[::2, :70] = False
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=DELAYS, good=mask.astype(dtype))
    options = ["--rx-mask", "good", "--rx-window", "0:230", "--remove-dc", "--clutter", "18:33"]
    out = gpuproc.process("spectrum", source, *options)
    usable = mask & in_windows(echo.shape, None, [(0, 230)])
    power, _ = expected_maps(echo, tx, usable, 11, dc=True, clutter=range(18, 33))
    assert relative_error(out["power"], power) < 1e-5


def test_a_mask_is_not_taken_for_the_only_array(gpuproc):
    source = gpuproc.file(x=np.arange(3.0), good=np.ones(3, bool))
    assert list(gpuproc.process("scale", source, "--factor", 2)["x"]) == [0, 2, 4]


def test_echoes_of_a_stream_may_pass_the_next_pulse(gpuproc, rng):
    starts = np.cumsum(rng.integers(90, 130, 24))
    tx = noise(rng, len(starts), 20)
    stream = noise(rng, starts[-1] + 400) + np.complex64(1j)
    sent = sent_like(stream.shape, starts + 4, tx)
    for delay in (30, 140, 141):
        stream[delay:] += 20 * sent[:-delay]
    usable = in_windows(stream.shape, starts, [(30, 88)])
    stream = np.where(sent != 0, 100 * sent, stream).astype(np.complex64)
    source = gpuproc.file(RADAR, echo=stream, starts=starts, ranges=DELAYS)
    options = ["--pulse-starts", "starts", "--tx-window", "4:24", "--rx-window", "30:88"]
    out = gpuproc.process(
        "spectrum", source, *options, "--remove-dc", "--clutter", "25:150", "--pulses", "3:21"
    )
    own = (np.arange(len(stream)) >= starts[3]) & (np.arange(len(stream)) < starts[21])
    clean = cleaned(stream, sent, usable, True, range(25, 150), own)
    rows = starts[3:21, None] + 4 + np.arange(SAMPLES)
    power, _ = power_map(clean[rows], stream[rows[:, :20]], usable[rows], DELAYS)
    assert relative_error(out["power"][0], power) < 1e-5
    assert np.nanmax(power) < 30


@pytest.mark.parametrize("ipp, last", [(37.4, 30), (37.4, 150), (120, 50), (120, 30)])
def test_clutter_is_fitted_through_the_short_pulses_of_a_stream(gpuproc, rng, ipp, last):
    starts = np.floor(np.arange(130) * ipp + 0.5).astype(int)
    tx = noise(rng, starts[-1] + 200)
    sent = sent_like(tx.shape, starts + 4, tx[starts[:, None] + np.arange(4, 24)])
    stream = (noise(rng, len(tx)) + 20 * np.roll(sent, last - 1)).astype(np.complex64)
    source = gpuproc.file(RADAR, echo=stream, tx=tx, ranges=DELAYS)
    options = ["--tx", "tx", "--ipp", ipp, "--tx-window", "4:24", "--keep-dc", "--pulses", "5:119"]
    out = gpuproc.process("spectrum", source, *options, "--integrate", 57, "--clutter", f"9:{last}")
    usable = np.ones(len(tx), bool)
    for first, power in zip((5, 62), out["power"], strict=True):
        own = (np.arange(len(tx)) >= starts[first]) & (np.arange(len(tx)) < starts[first + 57])
        clean = cleaned(stream, sent, usable, clutter=range(9, last), fitted=own)
        rows = starts[first : first + 57, None] + 4 + np.arange(SAMPLES)
        expected, _ = power_map(clean[rows], tx[rows[:, :20]], usable[rows], DELAYS)
        assert relative_error(power, expected) < 1e-5


def broadcast(rng, count, band):
    """Noise in that share of the band, as a receiver with its own noise 60 dB below hears it."""
    spectrum = np.fft.fft(noise(rng, count)) * (abs(np.fft.fftfreq(count)) <= band / 2)
    return (np.fft.ifft(spectrum) + 1e-3 * noise(rng, count)).astype(np.complex64)


@pytest.mark.parametrize("split", [[], ["--max-memory", "2M"]])
@pytest.mark.parametrize("gaps", [0, 3, 4, 12])
@pytest.mark.parametrize("band, repeat", [(1, None), (0.4, None), (1, 90)])
def test_many_delays_of_a_broadcast_are_fitted_around_its_gaps(
    gpuproc, rng, band, repeat, gaps, split
):
    length, period, delays = 250, 24, range(3, 203)
    count = (2 * period + 1) * length
    sent = np.resize(broadcast(rng, repeat or count, band), count)
    paths = np.r_[np.zeros(3), 30 * noise(rng, len(delays))]
    stream = (noise(rng, count) + np.convolve(sent, paths)[:count]).astype(np.complex64)
    usable = np.ones(count, bool)
    for first in rng.choice(np.arange(300, period * length - 99, 99), gaps, replace=False):
        usable[first : first + rng.integers(1, 40)] = False
    source = gpuproc.file(RADAR, echo=stream, tx=sent, good=usable, ranges=DELAYS)
    options = ["--tx", "tx", "--ipp", length, "--tx-window", f"0:{length}", "--rx-mask", "good"]
    options += ["--keep-dc", "--integrate", period, "--pulses", f"0:{2 * period}"]
    out = gpuproc.process("spectrum", source, *options, "--clutter", "3:203", *split)
    for number, power in enumerate(out["power"]):
        rows = (number * period + np.arange(period)[:, None]) * length + np.arange(2 * length)
        own = np.arange(count) // (period * length) == number
        clean = cleaned(stream, sent.astype(complex), usable, clutter=delays, fitted=own)
        expected, _ = power_map(clean[rows], sent[rows[:, :length]], usable[rows], DELAYS)
        assert relative_error(power, expected) < 1e-5


@pytest.mark.parametrize("gaps, repeat", [(0, None), (9, None), (0, 90)])
def test_periods_with_more_matrices_than_fit_together_are_fitted_as_if_alone(
    gpuproc, rng, gaps, repeat
):
    length, period, count = 500, 12, 37 * 500
    sent = noise(rng, count)
    if repeat:
        sent[10 * length : 25 * length] = np.resize(sent[:repeat], 15 * length)
    paths = 30 * noise(rng, 1500)
    stream = (noise(rng, count) + np.convolve(sent, paths)[:count]).astype(np.complex64)
    usable = np.ones(count, bool)
    usable[(period + 1 + np.arange(gaps)) * length] = False
    source = gpuproc.file(RADAR, echo=stream, tx=sent, good=usable, ranges=DELAYS)
    options = ["--tx", "tx", "--ipp", length, "--tx-window", f"0:{length}", "--rx-mask", "good"]
    options += ["--keep-dc", "--integrate", period, "--clutter", "0:1500", "--pulses"]
    together = gpuproc.process("spectrum", source, *options, f"0:{3 * period}")["power"]
    for first, power in zip(range(0, 3 * period, period), together, strict=True):
        alone = gpuproc.process("spectrum", source, *options, f"{first}:{first + period}")
        assert relative_error(power, alone["power"][0]) < 1e-5
        assert np.median(power) < 1.5  # The clutter has a million times the noise's power.


@pytest.mark.parametrize("codes", [1, 2, 11])
def test_many_delays_are_fitted_where_the_window_cuts_codes_that_repeat(gpuproc, rng, codes):
    tx = np.resize(noise(rng, codes, 200), (11, 200))
    echo = noise(rng, 11, 480)
    for delay in (20, 21, 170):
        echo[:, delay : delay + 200] += 30 * tx
    usable = in_windows(echo.shape, None, [(60, 330)])
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=DELAYS)
    options = ["--rx-window", "60:330", "--keep-dc", "--clutter", "10:180", "--integrate", 6]
    out = gpuproc.process("spectrum", source, *options)
    power, _ = expected_maps(echo, tx, usable, 6, clutter=range(10, 180))
    assert relative_error(out["power"], power) < 1e-5


def test_lost_pulses_are_not_measured(gpuproc, rng):
    echo, tx = spoiled(rng)
    echo[2], echo[5, 100], tx[7] = 0, np.nan, 0
    valid = ~np.isin(np.arange(11), [2, 5, 7])
    options = ["--remove-dc", "--clutter", "20:31", "--outliers", 3, "--noise-window", "235:251"]
    lossy, whole = (
        gpuproc.process("spectrum", gpuproc.file(RADAR, echo=z, tx=c, ranges=DELAYS), *options)
        for z, c in ((echo, tx), (echo[valid], tx[valid]))
    )
    for name in ("power", "pulses", "pulses_kept", "noise_power"):
        assert relative_error(lossy[name], whole[name]) < 1e-6, name


@pytest.mark.parametrize("command", ["spectrum", "search"])
@pytest.mark.parametrize(
    "split", [["--chunk-rows", 2], ["--chunk-rows", 13], ["--parts", 4], ["--max-memory", "80K"]]
)
def test_results_do_not_depend_on_how_the_job_is_split(gpuproc, rng, command, split):
    echo, tx = spoiled(rng)
    echo[:, 240:] *= 3
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=DELAYS)
    options = ["--rx-window", "10:240", "--remove-dc", "--clutter", "20:31"]
    options += ["--noise-window", "225:240", "--cal-window", "240:251", "--cal-kelvin", 100]
    if command == "spectrum":
        options += ["--integrate", 4, "--outliers", 3, "--snr"]
    else:
        options += ["--coherent", 4, "--decimate", 8, "--nfft", 128, "--ipp", 256]
    whole = gpuproc.process(command, source, *options)
    assert_same_output(gpuproc.process(command, source, *options, *split).path, whole.path, False)


def test_noise_power_system_temperature_and_snr(gpuproc, rng):
    echo, tx = 3 * noise(rng, 400, SAMPLES), noise(rng, LENGTH)
    echo[:, 236:] += 2 * noise(rng, 400, 15)
    echo[:, :200] += 4 * noise(rng, 400, 200)
    source = gpuproc.file(RADAR, echo=echo + np.complex64(5), tx=tx, ranges=[0, 50, 100])
    options = ["--noise-window", "190:236", "--cal-window", "236:251", "--cal-kelvin", 80]
    options += ["--rx-window", "0:190,200:236", "--remove-dc", "--integrate", 200, "--snr"]
    out = gpuproc.process("spectrum", source, *options)
    periods = echo.reshape(2, 200, -1).astype(complex)
    periods -= np.delete(periods[..., :236], np.s_[190:200], 2).mean(axis=(1, 2), keepdims=True)
    level = (abs(periods[..., 200:236]) ** 2).mean(axis=(1, 2))
    excess = (abs(periods[..., 236:]) ** 2).mean(axis=(1, 2)) - level
    assert relative_error(out["noise_power"], level) < 1e-6
    assert relative_error(out["system_temperature"], 80 * level / excess) < 1e-5
    assert out["system_temperature"] == pytest.approx([180, 180], rel=0.2)
    assert relative_error(out["snr"], out["power"] / out["noise"][:, None] - 1) < 1e-5
    assert out["noise"].mean(axis=1) == pytest.approx(level, rel=0.03)
    assert out["snr"].mean() == pytest.approx(16 / 9, rel=0.05)

    swapped = ["--noise-window", "0:100", "--cal-window", "200:236", "--cal-kelvin", 80]
    out = gpuproc.process("spectrum", source, *swapped, "--remove-dc")
    assert np.isnan(out["system_temperature"]).all()
    assert "no more power in --cal-window" in out.log


def test_shards_merge_with_the_measured_noise(gpuproc, rng):
    echo, tx = spoiled(rng)
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=DELAYS)
    options = ["--integrate", 4, "--noise-window", "235:251", "--outliers", 3, "--snr", *RX[:1]]
    options.append("5:100,120:")
    for shard in range(3):
        gpuproc.run(
            "spectrum", source, "m.h5", *options, "--shard", f"{shard}/3", "--device", "cpu"
        )
    gpuproc.run("merge", "m.h5", "--copy")
    gpuproc.run("spectrum", source, "whole.h5", *options, "--device", "cpu")
    assert_same_output(gpuproc.folder / "m.h5", gpuproc.folder / "whole.h5", False)


def test_a_satellite_goes_and_other_gates_keep_all_pulses(gpuproc, rng):
    echo, tx = noise(rng, 82, 1500), quadrature_codes(rng, 82, 200)
    echo[40:42, 700:900] += 12 * tx[40:42]
    echo[10, 1350:] += 12  # Another one crosses the noise window alone.
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=np.arange(0, 1150, 10))
    assert gpuproc.process("spectrum", source)["power"].max() > 600
    out = gpuproc.process("spectrum", source, "--outliers", 4, "--noise-window", "1350:1500")
    assert out["power"].max() < 1.7
    touched = abs(np.arange(0, 1150, 10) - 700) < 200
    np.testing.assert_array_equal(out["pulses_kept"][0], 82 - 2 * touched)
    assert out["noise_power"][0] == pytest.approx(1, abs=0.03)


def test_the_median_of_a_long_period_is_not_fooled_by_a_cycle(gpuproc, rng):
    echo, tx = noise(rng, 4096, 40), noise(rng, 32)
    echo[::4] *= 10
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=[0, 8])
    assert (
        list(gpuproc.process("spectrum", source, "--outliers", 4)["pulses_kept"][0]) == [3072] * 2
    )


def test_an_offset_no_longer_cuts_a_notch_into_the_snr(gpuproc, rng):
    """Uncoded pulses, and scatter with one peak in a few of the gates."""
    scatter = np.exp(2j * np.pi * rng.normal(0, 0.02, (600, 1)) * np.arange(64))
    echo = noise(rng, 600, 1300)
    echo[:, 600:664] += 0.7 * noise(rng, 600, 1) * scatter

    def middle(samples, *options):
        source = gpuproc.file(RADAR, echo=samples, tx=np.ones(64), ranges=np.arange(0, 1201, 40))
        out = gpuproc.process("spectrum", source, "--snr", *options)
        return out["snr"][0, 15, 31:34], out.log

    truth, quiet = middle(echo)
    notched, _ = middle(echo + 0.1**0.5, "--keep-dc")
    mended, told = middle(echo + 0.1**0.5)
    assert truth.argmax() == 1 and notched.argmin() == 1
    assert mended == pytest.approx(truth, rel=0.01)
    assert "--keep-dc" in told and "--keep-dc" not in quiet


def test_a_motionless_echo_is_not_taken_for_an_offset(gpuproc, rng):
    echo = noise(rng, 100, 1000)
    echo[:, 300:400] += 30
    source = gpuproc.file(RADAR, echo=echo, tx=np.ones(100), ranges=np.arange(900))
    assert not gpuproc.process("spectrum", source).options["remove-dc"]


def test_unsigned_samples_hide_no_target(gpuproc, rng):
    """The code is in the same recording, and so has the offset too."""
    tx, rows = quadrature_codes(rng, 8, 256), 6 * noise(rng, 8, 1200)
    add_target(rows, tx, 1200, 600, 1e6, 930e6, velocity=900, snr_db=30)
    rows[:, :256] = 60 * tx
    stored = pairs(np.round(rows + 128 + 128j), np.uint8)
    source = gpuproc.file(RADAR, echo=stored, ranges=np.arange(300, 900))
    options = ["--tx-window", "0:256", "--coherent", 8, "--decimate", 4]
    found = gpuproc.process("search", source, *options, "--ipp", 1200)
    assert list(found["detections/gate"]) == [300]
    assert found["detections/velocity"][0] == pytest.approx(900, abs=2)
    assert 10 * np.log10(found["detections/snr"][0]) == pytest.approx(30 - 15.6 + 9, abs=1.5)


def test_search_is_normalised_by_the_usable_code(gpuproc, rng):
    echo, tx = spoiled(rng, 4)
    usable = in_windows(echo.shape, None, WINDOWS)
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=DELAYS)
    options = [
        *RX,
        "--remove-dc",
        "--coherent",
        4,
        "--nfft",
        1024,
        "--ipp",
        SAMPLES,
        "--noise-window",
        "225:240",
    ]
    out = gpuproc.process("search", source, *options)
    clean = cleaned(echo, None, usable, dc=True)
    expected = peaks(clean, tx, SAMPLES * np.arange(4), DELAYS, 1, 1024, 1e6, 930e6)
    shares = np.array([(usable[:, d : d + LENGTH] * abs(tx) ** 2).sum() for d in DELAYS])
    shares = np.where(shares > 0, shares / (abs(tx) ** 2).sum(), np.nan)
    for name in ("peak_power", "noise"):
        assert relative_error(out[name][0], expected[name] / shares) < 1e-5
    assert relative_error(out["peak_velocity"][0], expected["peak_velocity"] + 0 * shares) < 1e-5
    assert out["noise_power"][0] == pytest.approx((abs(clean[:, 225:240]) ** 2).mean(), rel=1e-5)
    assert "float32" not in out.log


@pytest.mark.parametrize("options", [[], ["--range-walk"]])
def test_a_half_blanked_target_is_found_once_with_its_true_snr(gpuproc, rng, options):
    tx, echo = quadrature_codes(rng, 6, 400), noise(rng, 6, 1500)
    add_target(echo, tx, 1500, 250, 1e6, 930e6, velocity=-700, snr_db=45)
    echo[:, :450] = 1e4 * noise(rng, 6, 450)
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=np.arange(0, 1000))
    words = ["--rx-window", "450:", "--coherent", 6, "--decimate", 10, "--ipp", 1500, *options]
    out = gpuproc.process("search", source, *words)
    assert list(out["detections/gate"]) == [250]
    assert out["detections/velocity"][0] == pytest.approx(-700, abs=0.2)
    assert 10 * np.log10(out["detections/snr"][0]) == pytest.approx(45 + 7.8 - 3, abs=1)
    assert np.isnan(out["peak_power"][0, :51]).all()
    assert np.isfinite(out["peak_power"][0, 51:]).all()


def test_passive_radar_targets_rise_out_of_the_direct_signal(gpuproc, rng):
    """A broadcast that fills half the band, so that neighbouring delays are nearly the same."""
    block, blocks = 8192, 8
    white = noise(rng, block * (blocks + 1))
    sent = np.fft.ifft(np.fft.fft(white) * (abs(np.fft.fftfreq(len(white))) < 0.25)) * 2**0.5
    time = np.arange(len(sent))
    echo = noise(rng, len(sent)) + 316 * sent
    for delay, amplitude, turns in [(7, 30, 0), (23, 10j, 0), (40, 0.2, 3e-4), (55, 0.06, -5e-4)]:
        echo[delay:] += amplitude * sent[:-delay] * np.exp(2j * np.pi * turns * time[delay:])
    source = gpuproc.file(RADAR, echo=echo, tx=sent, ranges=np.arange(64))
    options = ["--ipp", block, "--tx-window", f"0:{block}", "--tx", "tx", "--pulses", "1:8"]
    options += ["--coherent", 7, "--decimate", 64, "--clutter", "0:64"]
    out = gpuproc.process("search", source, *options)
    assert list(out["detections/gate"]) == [40, 55]
    expected = 10 * np.log10(np.array([0.2, 0.06]) ** 2 * 7 * block)
    assert 10 * np.log10(out["detections/snr"]) == pytest.approx(expected, abs=1.5)


def test_a_recording_is_cleaned_like_a_file(gpuproc, rng):
    stream = np.round(30 * noise(rng, 6000) + 7)
    channel = Channel(gpuproc.folder / "drf" / "ch")
    channel.write({START * 10_000: pairs(stream, np.int16)[:, None]})
    options = ["--ipp", 300, "--tx-window", "0:20", "--ranges", "0:250:7", "--sr", 1]
    options += ["--rx-window", "25:280", "--remove-dc", "--noise-window", "200:280"]
    recorded = gpuproc.process("spectrum", "drf", *options)
    filed = gpuproc.process("spectrum", gpuproc.file(echo=stream), *options)
    for name in ("power", "noise_power"):
        assert relative_error(recorded[name], filed[name]) < 1e-6


@pytest.mark.parametrize(
    "code, options, word",
    [
        (2, ["--rx-window", "30:20"], "--rx-window"),
        (2, ["--rx-window", "10:20,"], "--rx-window"),
        (2, ["--rx-window", "251:300"], "251 samples"),
        (2, ["--clutter", "5:"], "no end"),
        (2, ["--clutter", "0:5000"], "4096"),
        (2, ["--clutter", "100:192"], "up to 190"),
        (2, ["--outliers", 1], "more than 1"),
        (2, ["--noise-window", "240:252"], "outside a pulse"),
        (2, ["--noise-window", "0:20", "--rx-window", "20:"], "no sample"),
        (2, ["--cal-window", "0:20", "--cal-kelvin", 50], "--noise-window"),
        (2, ["--noise-window", "0:20", "--cal-window", "20:30"], "--cal-kelvin"),
        (2, ["--noise-window", "0:20", "--cal-window", "19:30", "--cal-kelvin", 5], "overlap"),
        (3, ["--rx-mask", "ranges"], "the echo's shape"),
        (3, ["--rx-mask", "echo"], "is real"),
        (3, ["--rx-mask", "absent"], "absent"),
        (3, ["--rx-mask", "none"], "--rx-mask"),
    ],
)
def test_refusals(gpuproc, rng, code, options, word):
    echo, tx = spoiled(rng)
    source = gpuproc.file(RADAR, echo=echo, tx=tx, ranges=DELAYS, none=np.zeros(echo.shape, bool))
    assert word in gpuproc.refuses(code, "spectrum", source, *options)


def test_eiscat_counts_received_samples_and_true_noise(gpuproc, samples):
    source = samples / "pulsed/eiscat_beata.h5"
    options = [*EISCAT, "--ranges", "20:240", "--snr", "--noise-window", "230:264"]
    raw = gpuproc.process("spectrum", source, *options)
    out = gpuproc.process("spectrum", source, *options, "--rx-mask", "/rx_mask")
    assert "warning" not in raw.log + out.log
    with h5py.File(source) as file:
        rows = file["pulse_start"][:178][:, None] + np.arange(279)
        voltage, usable = file["voltage"][()][rows], file["rx_mask"][()][rows] != 0
    power, _ = power_map(voltage * usable, voltage[:, :32], usable, range(20, 240))
    assert relative_error(out["power"][0], power) < 1e-5
    assert relative_error(raw["power"], out["power"]) < 1e-6
    assert out["noise_power"][0] == pytest.approx(1.9e6, rel=0.05)
    # The E layer's ion line, on the pedestal that the code makes of the other ranges' scatter.
    e_layer = out["snr"][0, 18:27].mean(axis=0)
    assert e_layer[14:19].mean() > 1.3 * e_layer[:8].mean() > 2
