"""What the pulsed commands share: channels, gains, periods, range offsets and stored types."""

import csv

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.digital_rf import START, Channel
from support.formats import compound, pairs, whole_noise
from support.jobs import as_words, assert_same_output, assert_same_values
from support.samples import STREAM, in_hdf5, products, write_sigmf
from support.target import (
    CODE,
    COMMANDS,
    FACTS,
    GATE,
    GATE_METRES,
    GATES,
    ROW_FACTS,
    assert_finds_target,
    strongest,
    target_echo,
)

CUBE = ["--axes", "channel,pulse,sample"]


def three_receivers(gpuproc, rng, kind):
    """The streams, and the words that name a recording of them."""
    streams = whole_noise(rng, 400, 3)
    if kind == "array":
        return streams, [gpuproc.file(echo=streams), "--axes", "sample,channel"]
    if kind == "Digital RF":
        channel = Channel(gpuproc.folder / "rec/ch", subchannels=3)
        channel.write({START * 10_000: compound(streams, "i2")})
        return streams, ["rec"]
    source = write_sigmf(gpuproc.folder, pairs(streams, "<i2").tobytes(), "ci16_le", num_channels=3)
    if kind == "SigMF":
        return streams, [source]
    return streams, ["x.sigmf-data", "--raw", "ci16_le", "--raw-channels", 3]


@pytest.mark.parametrize("kind", ["array", "SigMF", "raw", "Digital RF"])
def test_one_of_several_receivers(gpuproc, rng, kind):
    streams, words = three_receivers(gpuproc, rng, kind)
    assert_array_equal(products(gpuproc, *words, "--channels", 2), in_hdf5(gpuproc, streams[:, 2]))

    def refusal(*options):
        return gpuproc.refuses(2, "correlate", *words, *STREAM, *options)

    assert "0 to 2" in refusal("--channels", 3)
    both = products(gpuproc, *words, "--channels", "2,0")
    assert_array_equal(both, np.stack([in_hdf5(gpuproc, streams[:, c]) for c in (2, 0)], axis=1))
    if kind == "array":
        assert_array_equal(products(gpuproc, *words)[:, 2], both[:, 0])
    else:
        assert_array_equal(products(gpuproc, *words), in_hdf5(gpuproc, streams[:, 0]))


def test_an_echo_without_channels_is_channel_0(gpuproc, rng):
    stream = whole_noise(rng, 400)
    source = gpuproc.file(echo=stream)
    assert_array_equal(products(gpuproc, source, "--channels", 0), in_hdf5(gpuproc, stream))
    for bad in 1, -1, "first":
        assert "--channels" in gpuproc.refuses(2, "correlate", source, *STREAM, f"--channels={bad}")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_gain_multiplies_its_channels_echo(gpuproc, rng, command):
    rows = target_echo(rng)
    cube = np.stack([whole_noise(rng, *rows.shape), rows])
    source = gpuproc.file(ROW_FACTS, echo=cube, tx=CODE, gains=[3, 2j])
    out = gpuproc.process(command, source, *GATES, *CUBE, "--channels=1", "--channel-gains=gains")
    plain = gpuproc.file(ROW_FACTS, echo=2j * rows, tx=CODE)
    assert_same_values(out, gpuproc.process(command, plain, *GATES))


@pytest.mark.parametrize("kind", ["SigMF", "Digital RF"])
def test_a_gain_leaves_the_recorded_code_alone(gpuproc, rng, kind):
    streams, words = three_receivers(gpuproc, rng, kind)
    gains = f"{gpuproc.file(gains=[5, 7, -2j])}:/gains"
    found = products(gpuproc, *words, "--channels", 2, "--channel-gains", gains)
    assert_array_equal(found, -2j * in_hdf5(gpuproc, streams[:, 2]))


@pytest.mark.parametrize(
    "gains, words",
    [([1, 1, 1], "each of 2 channels"), ([1, 0], "zero"), ([1, np.nan], "not finite")],
)
def test_gains_that_do_not_fit(gpuproc, rng, gains, words):
    source = gpuproc.file(echo=whole_noise(rng, 2, 8, 64), tx=CODE, gains=gains)
    options = [*GATES, *CUBE, "--channels", 1, "--channel-gains", "gains"]
    assert words in gpuproc.refuses(3, "spectrum", source, *options)


@pytest.mark.parametrize("period", [80, 70.4])
def test_a_stream_is_cut_at_the_samples_nearest_to_each_start(gpuproc, rng, period):
    rows, stream = target_echo(rng, pulses=200), whole_noise(rng, round(200 * period) + 5)
    stream[5 + np.rint(period * np.arange(200)).astype(int)[:, None] + np.arange(64)] = rows
    source = gpuproc.file(FACTS, echo=stream, tx=CODE)
    expected = gpuproc.process("correlate", gpuproc.file(echo=rows, tx=CODE), *GATES)["S"]
    for spelling in ["--ipp", period], ["--prf", 1e6 / period]:
        words = [*GATES, "--first", 5, *spelling]
        out = gpuproc.process("correlate", source, *words)
        assert_array_equal(out["S"], expected)
        assert out.options["ipp"] == pytest.approx(period, rel=1e-12)
    assert_finds_target(gpuproc.process("pulse-doppler", source, *words), period)
    later = gpuproc.process("correlate", source, *words, "--pulses", "101:150", "--chunks", 3)
    assert_array_equal(later["S"], expected[101:150])


def test_the_prf_gives_the_time_between_rows(gpuproc, rng):
    source = gpuproc.file(ROW_FACTS, echo=target_echo(rng), tx=CODE)
    out = gpuproc.process("pulse-doppler", source, *GATES, "--prf", 3000)
    assert_finds_target(out, 1e6 / 3000)
    assert_allclose(out["frequency"], np.fft.fftshift(np.fft.fftfreq(24, 1 / 3000)), rtol=1e-12)


def test_periods_that_cannot_be_used(gpuproc, rng):
    source = gpuproc.file(echo=whole_noise(rng, 400), tx=CODE)

    def refusal(code, *options):
        return gpuproc.refuses(code, "spectrum", source, *GATES, *options)

    assert "excludes" in refusal(2, "--prf", 1000, "--ipp", 100)
    assert "--sample-rate" in refusal(3, "--prf", 1000)
    assert "--prf" in refusal(2, "--prf", 0)
    assert "0.5 samples" in refusal(2, "--prf", 2000, "--sample-rate", 1000)


@pytest.mark.parametrize("command", COMMANDS[1:])
def test_an_offset_is_added_to_every_range(gpuproc, rng, command):
    source = gpuproc.file(ROW_FACTS, echo=target_echo(rng), tx=CODE)
    out = gpuproc.process(command, source, *GATES, "--range-offset", -450.5)
    assert_allclose(out["range"], GATE_METRES * np.arange(40) - 450.5)
    if command in ("search", "pulse-doppler"):
        miss = strongest(out, "range") - (GATE * GATE_METRES - 450.5)
        assert abs(miss) < 4 * strongest(out, "range_error") < 10


def test_gates_in_kilometres_include_the_offset(gpuproc, rng):
    source = gpuproc.file(ROW_FACTS, echo=target_echo(rng), tx=CODE)
    words = ["--ranges", "91.5:95:0.15km", "--range-offset", 90e3, "--csv", "t.csv"]
    out = gpuproc.process("pulse-doppler", source, *words)
    assert_allclose(out["range"], 90e3 + GATE_METRES * np.arange(10, 34))
    with open(gpuproc.folder / "t.csv") as file:
        row = max(csv.DictReader(file), key=lambda row: float(row["snr"]))
    assert float(row["range"]) == pytest.approx(90e3 + GATE * GATE_METRES)

    gpuproc.refuses(3, "spectrum", source, "--ranges", "1:3:0.15km", "--range-offset", 90e3)
    bare = gpuproc.file(echo=target_echo(rng), tx=CODE)
    assert "--sample-rate" in gpuproc.refuses(3, "spectrum", bare, *GATES, "--range-offset", 1)


def test_an_echo_that_is_already_compressed(gpuproc, rng):
    rows = np.array([np.correlate(row, CODE) for row in target_echo(rng)])
    source = gpuproc.file(ROW_FACTS, echo=rows, tx=CODE)
    words = [*GATES, "--tx", "none", "--ipp", 64]
    assert_array_equal(gpuproc.process("correlate", source, *words)["S"], rows[:, :40, None])
    power = gpuproc.process("spectrum", source, *words)["power"]
    assert_allclose(power[0, :, 0], np.mean(abs(rows[:, :40]) ** 2, axis=0), rtol=1e-5)
    assert_finds_target(gpuproc.process("pulse-doppler", source, *words))
    assert_finds_target(gpuproc.process("search", source, *words, "--coherent", 24))
    assert "--tx-window" in gpuproc.refuses(2, "spectrum", source, *words, "--tx-window", "0:4")


@pytest.mark.parametrize("sample, left_out", [(30, [5]), (60, [])])
def test_every_command_leaves_out_the_same_pulses(gpuproc, rng, sample, left_out):
    rows = target_echo(rng)
    rows[5, sample] = np.nan  # The gates read the samples 0:52.
    source, words = gpuproc.file(ROW_FACTS, echo=rows.ravel(), tx=CODE), [*GATES, "--ipp", 64]
    touched = np.isnan(gpuproc.process("correlate", source, *words)["S"]).any(axis=(1, 2))
    assert np.flatnonzero(touched).tolist() == left_out
    for command in COMMANDS[1:]:
        out = gpuproc.process(command, source, *words)
        assert out.report["pulses_used"] == out["pulses"].sum() == 24 - len(left_out), command


STORED = {
    "int8 records": lambda z: {"data": compound(z, "i1")},
    "int16 pairs": lambda z: {"data": pairs(z, "<i2")},
    "big-endian int16 pairs": lambda z: {"data": pairs(z, ">i2")},
    "float32 pairs": lambda z: {"data": pairs(z)},
    "complex128": lambda z: {"data": z.astype("<c16")},
    "big-endian complex64": lambda z: {"data": z.astype(">c8")},
    "compressed": lambda z: {"data": z, "chunks": (7, 5), "compression": "gzip", "shuffle": True},
}


@pytest.mark.parametrize("command", COMMANDS)
def test_columns_of_any_stored_type(gpuproc, rng, command):
    rows = target_echo(rng)
    expected = gpuproc.process(command, gpuproc.file(ROW_FACTS, echo=rows, tx=CODE), *GATES)
    for stored in STORED.values():
        source = gpuproc.file(ROW_FACTS, tx=CODE)
        with h5py.File(source, "a") as file:
            file.create_dataset("echo", **stored(rows.T))
        out = gpuproc.process(command, source, *GATES, "--axes", "sample,pulse")
        assert_same_values(out, expected)


def test_arrays_in_fortran_order(gpuproc, rng):
    rows = target_echo(rng)
    plain = gpuproc.file(echo=rows, tx=CODE)
    expected = gpuproc.process("correlate", plain, *GATES)
    for values, axes in [
        (rows, "pulse,sample"),
        (rows.T, "sample,pulse"),
        (pairs(rows.T, "i2"), "sample,pulse"),
        (rows.reshape(3, 8, 64), "period,pulse,sample"),
    ]:
        np.save(gpuproc.folder / "echo.npy", np.asfortranarray(values))
        out = gpuproc.process("correlate", "echo.npy", *GATES, f"--tx={plain}:/tx", "--axes", axes)
        assert_same_values(out, expected)


@pytest.mark.parametrize("kind", ["array", "SigMF", "raw", "Digital RF"])
def test_the_record_repeats_the_job_of_one_receiver(gpuproc, rng, kind):
    _, words = three_receivers(gpuproc, rng, kind)
    first = gpuproc.process("spectrum", *words, *STREAM, "--channels", 2)
    again = gpuproc.process("spectrum", words[0], *as_words(first.options))
    assert_same_output(again.path, first.path)


def test_a_slice_of_a_recording_keeps_its_channels(gpuproc, rng):
    streams, words = three_receivers(gpuproc, rng, "SigMF")
    found = products(gpuproc, *words, "--echo", "[0:300]", "--channels", 2)
    assert_array_equal(found, in_hdf5(gpuproc, streams[:300, 2]))


def test_a_stored_period_may_be_fractional(gpuproc, rng):
    source = gpuproc.file(ROW_FACTS | {"ipp": 70.4}, echo=target_echo(rng), tx=CODE)
    assert_finds_target(gpuproc.process("pulse-doppler", source, *GATES), 70.4)


@pytest.mark.parametrize("command", ["correlate", "spectrum"])
def test_shuffled_gates_may_lie_apart_in_a_chunk_where_all_overlap(gpuproc, rng, command):
    echo, order = whole_noise(rng, 3, 4008), rng.permutation(4000)
    name, words = {"correlate": "S", "spectrum": "power"}[command], ["--chunk-rows", 300]
    plain, shuffled = (
        gpuproc.process(command, gpuproc.file(echo=echo, tx=CODE[:8], ranges=gates, sr=1), *words)
        for gates in (np.arange(4000), order)
    )
    assert_array_equal(shuffled[name], plain[name][:, order])
