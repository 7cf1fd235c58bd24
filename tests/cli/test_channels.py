"""Several receivers: each by itself, in pairs, in beams, and the directions that they measure."""

import csv
import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import relative_error
from support.program import DEVICE
from support.target import CODE, GATE, GATES, ROW_FACTS, TURNS, assert_finds_target, strongest

CUBE = ["--axes", "channel,pulse,sample", *GATES]
WAVELENGTH = 299792458 / ROW_FACTS["carrier"]
LINE = np.arange(4)[:, None] * [WAVELENGTH / 2, 0, 0]
SCATTERED = WAVELENGTH * np.array(
    [[0, 0, 0], [0.5, 0, 0], [0, 0.5, 0], [1.1, 0.9, 0], [-0.7, 1.3, 0]]
)


def noise(rng, *shape):
    return (rng.standard_normal((*shape, 2)) @ [1, 1j] / 2**0.5).astype("c8")


def steering(antennas, x, y):
    return np.exp(2j * np.pi * antennas @ [x, y, np.sqrt(1 - x * x - y * y)] / WAVELENGTH)


def scene(rng, values, pulses=32):
    """(channel, pulse, sample): unit noise, and a target with these amplitudes."""
    echo = noise(rng, len(values), pulses, 64)
    phases = TURNS * (np.arange(pulses)[:, None] + np.arange(len(CODE)) / 64)
    echo[..., GATE : GATE + len(CODE)] += np.multiply.outer(
        values, CODE * np.exp(2j * np.pi * phases)
    )
    return echo


@pytest.mark.parametrize(
    "order", ["channel,pulse,sample", "pulse,channel,sample", "pulse,sample,channel"]
)
@pytest.mark.parametrize(
    ("command", "name", "options"),
    [
        ("correlate", "S", []),
        ("spectrum", "power", ["--integrate", 16]),
        ("lags", "acf", ["--integrate", 16]),
    ],
)
def test_each_channel_is_what_it_gives_alone(gpuproc, rng, command, name, options, order):
    echo = scene(rng, [0.1, 0.2j, -0.3]) + np.array([5, 9, -7j], "c8")[:, None, None]
    stored = echo.transpose(
        [["channel", "pulse", "sample"].index(axis) for axis in order.split(",")]
    )
    job = [gpuproc.file(ROW_FACTS, echo=stored, tx=CODE), "--axes", order, *GATES, *options]
    together = gpuproc.process(command, *job, "--channels", "2,0,1")
    assert list(together["channel"]) == [2, 0, 1]
    for place, channel in enumerate([2, 0, 1]):
        alone = gpuproc.process(command, *job, "--channels", channel)
        assert relative_error(together[name][:, place], alone[name]) < 1e-6


def test_cross_spectra(gpuproc, rng):
    echo = scene(rng, [1, 2j, -3])
    out = gpuproc.process("spectrum", gpuproc.file(ROW_FACTS, echo=echo, tx=CODE), *CUBE, "--cross")
    windows = np.lib.stride_tricks.sliding_window_view(echo, len(CODE), axis=-1)[:, :, :40]
    spectra = np.fft.fftshift(np.fft.fft(windows * CODE.conj(), out["power"].shape[-1]), axes=-1)
    assert list(zip(out["first"], out["second"], strict=True)) == [(0, 1), (0, 2), (1, 2)]
    expected = (spectra[out["first"]].conj() * spectra[out["second"]]).mean(1) / len(CODE)
    assert relative_error(out["cross"][0], expected) < 2e-6
    assert relative_error(out["power"][0], (abs(spectra) ** 2).mean(1) / len(CODE)) < 2e-6


def test_cross_correlations_have_the_phase_between_two_receivers(gpuproc, rng):
    first = scene(rng, [3])[0]
    source = gpuproc.file(ROW_FACTS, echo=np.stack([first, first * np.exp(0.7j)]), tx=CODE)
    out = gpuproc.process("lags", source, *CUBE, "--cross")
    assert relative_error(out["xcf"][0, 0], out["acf"][0, 0] * np.exp(0.7j)) < 1e-4
    assert (out["xcf_variance"] > 0).all()


def test_superdarn_gives_the_radars_own_correlations(gpuproc, samples):
    axes = ["--echo", "/data", "--axes", "period,channel,pulse,sample"]
    code = ["--tx-pulses", "/blanked_samples[0,:]", "--ranges", "4:79", "--method", "decode"]
    out = gpuproc.process("lags", samples / "channels/superdarn_bfiq.h5", *axes, *code, "--cross")
    with h5py.File(samples / "channels/superdarn_rawacf.h5") as own:
        lags = 8 * np.diff(own["lags"][()].astype(int))[:, 0]
        columns = [list(out["lag"]).index(lag) for lag in lags[lags > 0]]
        results = {
            "main_acfs": out["acf"][:, 0],
            "intf_acfs": out["acf"][:, 1],
            "xcfs": out["xcf"][:, 0],
        }
        for name, ours in results.items():
            assert relative_error(ours[..., columns], own[name][:, 0][..., lags > 0]) < 1e-5, name


def test_beams_take_the_channels_place(gpuproc, rng):
    echo = scene(rng, steering(LINE, 0.5, 0))
    source = gpuproc.file(ROW_FACTS, echo=echo, tx=CODE, antennas=LINE)
    out = gpuproc.process(
        "spectrum", source, *CUBE, "--antennas", "antennas", "--beam=0.5,0", "--beam=0,0"
    )
    for place, x in enumerate([0.5, 0]):
        beam = np.tensordot(steering(LINE, x, 0).conj() / 2, echo, 1).astype("c8")
        alone = gpuproc.process("spectrum", gpuproc.file(ROW_FACTS, echo=beam, tx=CODE), *GATES)
        assert relative_error(out["power"][:, place], alone["power"]) < 2e-6


def test_the_map_is_the_mean_of_the_cube(gpuproc, rng):
    source = gpuproc.file(ROW_FACTS, echo=scene(rng, [1, 2j, -3]), tx=CODE)
    out = gpuproc.process("pulse-doppler", source, *CUBE, "--keep", "map,cube")
    assert relative_error(out["power"], (abs(out["cube"]) ** 2).mean(1)) < 2e-6
    alone = gpuproc.process("pulse-doppler", source, *CUBE, "--channels", 1)
    assert relative_error(abs(out["cube"][:, 1]) ** 2, alone["power"]) < 2e-6
    assert_finds_target(out)


@pytest.mark.parametrize("shared", [0, 0.7, 0.98])
def test_false_alarms_allow_for_noise_that_channels_share(gpuproc, rng, shared):
    echo = (1 - shared) ** 0.5 * noise(rng, 4, 256, 600) + shared**0.5 * noise(rng, 256, 600)
    source = gpuproc.file(ROW_FACTS | {"ipp": 600}, echo=echo, tx=CODE)
    job = ["--axes", "channel,pulse,sample", "--ranges", "0:500", "--coherent", 64, "--pfa", 3e-4]
    due = 256 * 500 * 3e-4
    assert due / 8 < len(gpuproc.process("pulse-doppler", source, *job)["detections/snr"]) < 3 * due


def test_strong_targets_do_not_count_as_shared_noise(gpuproc):
    radar = "--pulses 64 --ipp 400 --code-length 63 --sr 1 --ranges 0:300 --channels 8"
    targets = "--sample-rate 1e6 --carrier 1e9 --target 120,40,0,15 --target 200,-90,0,15"
    gpuproc.run("simulate", "echo", "array.h5", *radar.split(), *targets.split())
    out = gpuproc.process("pulse-doppler", "array.h5")
    assert float(re.search(r"that of ([\d.]+) independent", out.log)[1]) > 7.5


@pytest.mark.parametrize("command", ["pulse-doppler", "search"])
def test_a_detection_is_measured_in_every_channel(gpuproc, rng, command):
    values = 10 * steering(LINE, 0.1, 0)
    source = gpuproc.file(ROW_FACTS, echo=scene(rng, values), tx=CODE, antennas=LINE)
    job = [*CUBE, "--coherent", 32, "--antennas", "antennas", "--csv", "hits.csv"]
    out = gpuproc.process(command, source, *job)
    assert_finds_target(out)
    measured = strongest(out, "channel_values")
    assert_allclose(measured / measured[0], values / values[0], atol=0.03)
    assert strongest(out, "direction_x") == pytest.approx(0.1, abs=0.005)
    assert np.isnan(strongest(out, "direction_y"))
    with open(gpuproc.folder / "hits.csv") as file:
        row = max(csv.DictReader(file), key=lambda row: float(row["snr"]))
    assert float(row["channel_values_3_imag"]) == pytest.approx(measured[3].imag, rel=1e-5)


def test_directions_are_near_their_bound_and_their_errors_are_honest(gpuproc, rng):
    periods, truth = 60, (0.35, -0.2)
    echo = scene(rng, 0.5 * steering(SCATTERED, *truth), 32 * periods)
    source = gpuproc.file(ROW_FACTS, echo=echo, tx=CODE, antennas=SCATTERED)
    out = gpuproc.process(
        "pulse-doppler", source, *CUBE, "--coherent", 32, "--antennas", "antennas"
    )
    own = out["detections/gate"] == GATE
    assert own.sum() == periods
    slopes = 2 * np.pi * (SCATTERED - SCATTERED.mean(0))[:, :2] / WAVELENGTH
    bounds = np.sqrt(np.diag(np.linalg.inv(2 * 0.25 * len(CODE) * 32 * slopes.T @ slopes)))
    for axis, true, bound in zip("xy", truth, bounds, strict=True):
        miss = out[f"detections/direction_{axis}"][own] - true
        assert np.sqrt(np.mean(miss**2)) < 2 * bound
        assert (
            0.6
            < np.sqrt(np.mean((miss / out[f"detections/direction_{axis}_error"][own]) ** 2))
            < 1.5
        )


def test_the_error_covers_directions_that_tie(gpuproc, rng):
    sparse = 4 * LINE  # Directions half a unit apart look alike.
    source = gpuproc.file(
        ROW_FACTS, echo=scene(rng, 10 * steering(sparse, 0.6, 0)), tx=CODE, at=sparse
    )
    out = gpuproc.process("pulse-doppler", source, *CUBE, "--antennas", "at")
    assert strongest(out, "direction_x_error") > 0.25


def test_64_simulated_channels(gpuproc):
    radar = ["--pulses", 32, "--code-length", 31, "--sr", 1, "--ranges", "0:200", "--ipp", 300]
    target = [
        "--target",
        "90,40,0,30",
        "--direction=-0.3,0",
        "--sample-rate",
        1e6,
        "--carrier",
        1e9,
    ]
    gpuproc.run("simulate", "echo", "raw.h5", *radar, *target, "--channels", 64)
    out = gpuproc.process("pulse-doppler", "raw.h5", "--antennas", "antennas")
    assert out["detections/channel_values"].shape == (1, 64)
    assert strongest(out, "gate") == 90
    assert strongest(out, "direction_x") == pytest.approx(-0.3, abs=1e-3)


@pytest.mark.parametrize(
    ("command", "options", "names"),
    [
        ("spectrum", ["--integrate", 8, "--cross"], ["power", "cross"]),
        ("lags", ["--integrate", 8, "--cross"], ["acf", "xcf"]),
        ("pulse-doppler", ["--coherent", 8], ["power", "detections/channel_values"]),
    ],
)
def test_shards_and_little_memory_change_nothing(gpuproc, rng, command, options, names):
    source = gpuproc.file(ROW_FACTS, echo=scene(rng, [4, 2j, -3]), tx=CODE)
    whole = gpuproc.process(command, source, *CUBE, *options)
    for shard in "0/2", "1/2":
        gpuproc.run(
            command, source, "merged.h5", *CUBE, *options, "--device", DEVICE, "--shard", shard
        )
    gpuproc.run("merge", "merged.h5", "--copy", "--no-sync")
    small = gpuproc.process(command, source, *CUBE, *options, "--max-memory", "2M")
    for name in names:
        with h5py.File(gpuproc.folder / "merged.h5") as merged:
            assert relative_error(merged[name][()], whole[name]) < 1e-6
        assert relative_error(small[name], whole[name]) < 1e-6


def test_what_cannot_be_paired_or_steered_is_refused(gpuproc, rng):
    source = gpuproc.file(ROW_FACTS, echo=scene(rng, [1, 1, 1]), tx=CODE, antennas=LINE)
    assert "--cross" in gpuproc.refuses(2, "spectrum", source, *CUBE, "--cross", "--channels", 1)
    assert "twice" in gpuproc.refuses(2, "spectrum", source, *CUBE, "--channels", "1,1")
    assert "--antennas" in gpuproc.refuses(2, "spectrum", source, *CUBE, "--beam=0,0")
    assert "3 channels" in gpuproc.refuses(3, "search", source, *CUBE, "--antennas", "antennas")
