"""SigMF's captures put the samples in their places in time."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.formats import whole_noise
from support.samples import STREAM, in_hdf5, products, write_sigmf

RATE = 250_000
LOST = np.r_[130:141, 310:437]


def time_of(sample):
    return f"2030-01-02T03:04:05.{4 * sample + 1000:06}Z"


def write_with_gaps(folder, samples, mark):
    """Leaves out the samples LOST. mark(n) gives the fields of a capture that starts with n."""
    starts = {0: 0, 60: 60, 130: 141, 299: 437}
    captures = [dict(sample_start=stored, **mark(taken)) for stored, taken in starts.items()]
    data = np.delete(samples, LOST, 0).astype("c8").tobytes()
    channels = samples.size // len(samples)
    return write_sigmf(folder, data, "cf32_le", captures, sample_rate=RATE, num_channels=channels)


def with_nan(samples):
    marked = samples.astype("c8")
    marked[LOST] = np.nan
    return marked


MARKS = {
    "index": lambda n: {"global_index": 9000 + n},
    "later indices": lambda n: {"global_index": n} if n > 60 else {},
    "time": lambda n: {"datetime": time_of(n)},
    "time with an offset": lambda n: {"datetime": time_of(n).replace("Z", "+0100")},
    "index beside no time": lambda n: {"global_index": n, "datetime": "unknown"},
}


@pytest.mark.parametrize("mark", MARKS)
def test_lost_samples_are_gaps(gpuproc, rng, mark):
    samples = whole_noise(rng, 700, 2)
    source = write_with_gaps(gpuproc.folder, samples, MARKS[mark])
    expected = gpuproc.file(echo=with_nan(samples[:, 0]), tx=with_nan(samples[:, 1]))
    assert_array_equal(products(gpuproc, source), products(gpuproc, expected))
    assert_array_equal(
        products(gpuproc, source, "--tx", "/echo[:,1]"), products(gpuproc, expected, "--tx", "tx")
    )
    powers = [gpuproc.process("spectrum", one, *STREAM)["power"] for one in (source, expected)]
    np.testing.assert_allclose(*powers, rtol=1e-5)


def test_times_that_cannot_be_read_might_hide_a_gap(gpuproc, rng):
    source = write_with_gaps(gpuproc.folder, whole_noise(rng, 700), lambda n: {"datetime": "noon"})
    assert "'noon'" in gpuproc.refuses(3, "correlate", source, *STREAM)


def test_options_still_count_the_stored_samples(gpuproc, rng):
    samples = whole_noise(rng, 700).astype("c8")
    source = write_with_gaps(gpuproc.folder, samples, MARKS["time"])
    expected = in_hdf5(gpuproc, samples[450:])
    for options in (["--first", 312], ["--echo", "[312:]"]):
        out = gpuproc.process("correlate", source, *STREAM, *options)
        assert_array_equal(out["S"], expected)
        with h5py.File(out.path) as file:
            assert file["pulse"].attrs["first_pulse_utc"] == "2030-01-02 03:04:05.002800"
    np.save(gpuproc.folder / "starts.npy", [312, 412])
    listed = gpuproc.process("correlate", source, *STREAM[2:], "--pulse-starts", "starts.npy")
    assert_array_equal(listed["S"], expected[[0, 2]])


@pytest.mark.parametrize(
    ("second", "is_known"), [("05.001Z", True), ("05.009Z", False), ("04.999996Z", False)]
)
def test_times_that_do_not_place_the_samples(gpuproc, rng, second, is_known):
    samples = whole_noise(rng, 600).astype("c8")
    times = {0: "2030-01-02T03:04:05Z", 300: f"2030-01-02T03:04:{second}"}
    captures = [dict(sample_start=start, datetime=time) for start, time in times.items()]
    source = write_sigmf(gpuproc.folder, samples.tobytes(), "cf32_le", captures, sample_rate=RATE)
    if is_known:  # 1.2 ms, to the millisecond.
        assert_array_equal(products(gpuproc, source), in_hdf5(gpuproc, samples))
    else:
        assert "time jumps at sample 300" in gpuproc.refuses(3, "correlate", source, *STREAM)
    assert_array_equal(products(gpuproc, source, "--first", 310), in_hdf5(gpuproc, samples[310:]))


def test_listed_pulses_cross_an_unknown_jump_only_where_nothing_rests_on_it(gpuproc, rng):
    samples = whole_noise(rng, 600).astype("c8")
    times = {0: "2030-01-02T03:04:05Z", 300: "2030-01-02T03:04:05.009Z"}
    captures = [dict(sample_start=start, datetime=time) for start, time in times.items()]
    source = write_sigmf(gpuproc.folder, samples.tobytes(), "cf32_le", captures, sample_rate=RATE)
    np.save(gpuproc.folder / "starts.npy", [0, 100, 200, 300, 400, 500])
    np.save(gpuproc.folder / "across.npy", [0, 100, 290, 400])
    words = [*STREAM[2:], "--carrier", 1e9, "--pulse-starts", "starts.npy"]
    assert_array_equal(
        gpuproc.process("correlate", source, *words)["S"], in_hdf5(gpuproc, samples)[::2]
    )
    assert list(gpuproc.process("spectrum", source, *words)["pulses"]) == [6]
    for command, *options in (
        ("spectrum", "--integrate", 2),
        ("lags", "--integrate", 3),
        ("search",),
        ("pulse-doppler",),
    ):
        assert "before pulse 3" in gpuproc.refuses(3, command, source, *words, *options)
        gpuproc.process(command, source, *words, *options, "--pulses", "3:6")
    assert "pulse 2" in gpuproc.refuses(3, "correlate", source, *words[:-1], "across.npy")


def write_tx(gpuproc, samples, time, rate=RATE):
    (folder := gpuproc.folder / "tx").mkdir(exist_ok=True)
    captures = [dict(sample_start=0, datetime=time)]
    return folder / write_sigmf(folder, samples.tobytes(), "cf32_le", captures, sample_rate=rate)


@pytest.mark.parametrize("late", [-37, 23])
def test_two_recordings_are_aligned_by_time(gpuproc, rng, late):
    echo, tx = whole_noise(rng, 2, 600).astype("c8")
    captures = [dict(sample_start=0, datetime=time_of(100))]
    source = write_sigmf(
        gpuproc.folder, echo[100:].tobytes(), "cf32_le", captures, sample_rate=RATE
    )
    other = write_tx(gpuproc, tx[100 + late :], time_of(100 + late))
    as_stored = products(gpuproc, gpuproc.file(echo=echo[100:], tx=tx[100 + late :]), "--tx", "tx")
    assert_array_equal(products(gpuproc, source, "--tx", f"{other}[0:]"), as_stored)
    tx[: 100 + late] = np.nan
    expected = products(gpuproc, gpuproc.file(echo=echo[100:], tx=tx[100:]), "--tx", "tx")
    assert_array_equal(products(gpuproc, source, "--tx", other), expected)


@pytest.mark.parametrize(
    ("time", "rate", "words"),
    [
        (time_of(0), 2 * RATE, "500000 Hz"),
        ("2030-01-02T03:04:05.002Z", RATE, "too coarse"),
        (time_of(5000), RATE, "no time in common"),
    ],
)
def test_a_tx_that_does_not_go_with_the_echo(gpuproc, rng, time, rate, words):
    echo, tx = whole_noise(rng, 2, 600).astype("c8")
    captures = [dict(sample_start=0, datetime=time_of(0))]
    source = write_sigmf(gpuproc.folder, echo.tobytes(), "cf32_le", captures, sample_rate=RATE)
    other = write_tx(gpuproc, tx, time, rate)
    assert words in gpuproc.refuses(3, "correlate", source, *STREAM, "--tx", other)


def test_two_real_channels_are_i_and_q(gpuproc, rng):
    stored = rng.integers(-900, 900, (430, 2)).astype("<i2")
    source = write_sigmf(gpuproc.folder, stored.tobytes(), "ri16_le", num_channels=2)
    assert_array_equal(products(gpuproc, source), in_hdf5(gpuproc, stored @ [1, 1j]))
    assert_array_equal(products(gpuproc, source, "--channels", 1), in_hdf5(gpuproc, stored[:, 1]))
