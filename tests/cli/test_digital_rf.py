import json
import resource
import shutil

import h5py
import numpy as np
import pytest
from reference import noise, relative_error
from reference.pulsed import correlate
from reference.streams import products, spectrum
from support.digital_rf import START, Channel, pairs, whole_noise

PULSES = ["--ipp", 130, "--tx-window", "2:19", "--ranges", "20:110:7", "--sr", 1]
WINDOW, DELAYS = (2, 19), np.arange(20, 110, 7)
FIRST = START * 10_000


def starts_in(samples):
    return np.arange(0, len(samples) - (19 + DELAYS[-1]) + 1, 130)


def expected(samples, tx=None):
    return products(samples, starts_in(samples), WINDOW, DELAYS, tx)


def assert_reads_as(gpuproc, samples, *options, source="rec", tx=None):
    out = gpuproc.process("correlate", source, *PULSES, *options)
    assert relative_error(out["S"], expected(samples, tx)) < 2e-7
    return out


def info(gpuproc, source="rec"):
    return json.loads(gpuproc.run("info", source, "--json").stdout)["channels"]


@pytest.fixture
def channel(gpuproc):
    return Channel(gpuproc.folder / "rec/ch0")


@pytest.fixture
def signal(rng, channel):
    """Half a second, in five files."""
    values = whole_noise(rng, 5000)
    channel.write({FIRST: pairs(values, "i2")})
    return values


def missing_file(channel, values):
    channel.write({FIRST: pairs(values, "i2")})
    channel.files[2].rename(channel.files[2].with_name("tmp." + channel.files[2].name))
    return [(2000, 1000)]


def index_jumps(channel, values):
    blocks = [(0, 1100), (1150, 1400), (1401, 2990), (3020, 5000)]
    channel.write({FIRST + a: pairs(values[a:b], "i2") for a, b in blocks}, chunks=(300, 1))
    return [(1100, 50), (1400, 1), (2990, 30)]


def fill_values(channel, values):
    values[700] = -32768 + 5j  # One component alone is a clipped sample.
    stored = pairs(values, "i2")
    stored[:345] = stored[4900:] = (-32768, -32768)
    channel.write({FIRST: stored})
    return [(0, 345), (4900, 100)]


def one_nan_in_ten_pulses(channel, values):
    stored = values.astype("c8")
    stored[50::1300] = complex(1, np.nan)
    channel.write({FIRST: stored})
    return [(offset, 1) for offset in range(50, 5000, 1300)]


@pytest.fixture(params=[missing_file, index_jumps, fill_values, one_nan_in_ten_pulses])
def gapped(request, rng, channel):
    values = whole_noise(rng, 5000)
    gaps = request.param(channel, values)
    for offset, length in gaps:
        values[offset : offset + length] = np.nan
    return values, gaps


def test_gaps_read_as_nan(gpuproc, gapped):
    assert_reads_as(gpuproc, gapped[0])


def test_gaps_cost_only_the_pulses_they_touch(gpuproc, gapped):
    values = gapped[0]
    power, valid = spectrum(values, starts_in(values), WINDOW, DELAYS)
    out = gpuproc.process("spectrum", "rec", *PULSES)
    assert 0 < valid < len(starts_in(values))
    assert list(out["pulses"]) == [valid]
    assert relative_error(out["power"][0], power) < 1e-5


def test_info_shows_rate_bounds_and_gaps(gpuproc, gapped):
    (shown,) = info(gpuproc)
    assert [(gap["offset"], gap["samples"]) for gap in shown["gaps"]] == gapped[1]
    assert shown["missing_samples"] == np.isnan(gapped[0]).sum()
    assert (shown["name"], shown["sample_rate"]) == ("ch0", 10_000)
    assert (shown["first_sample"], shown["last_sample"]) == (FIRST, FIRST + 4999)
    assert shown["end"] == "2023-11-14 22:13:20.500000"
    assert "start: 2023-11-14 22:13:20.000000" in gpuproc.run("info", "rec").stdout


@pytest.mark.parametrize("scalar", ["i1", ">i2", "i4", "i8", "f4", "f8"])
def test_each_type_has_its_fill_value(gpuproc, rng, channel, scalar):
    values = whole_noise(rng, 1500)
    stored = pairs(values, scalar)
    fill = np.nan if "f" in scalar else np.iinfo(scalar).min
    stored[30], values[30] = (fill, fill), np.nan
    if scalar == "i4":  # Equal to the fill value as a float, but no gap.
        stored[60], values[60] = (fill + 1, fill + 1), (fill + 1) * (1 + 1j)
    channel.write({FIRST: stored})
    assert_reads_as(gpuproc, values)


def test_real_samples(gpuproc, rng, channel):
    values = whole_noise(rng, 1500).real
    values[40] = -32768
    channel.write({FIRST: values.astype("i2")})
    values[40] = np.nan
    assert_reads_as(gpuproc, values)


@pytest.mark.parametrize(
    "rate, cadence", [((10**6, 3), 4), ((25 * 10**7, 7), 1), ((10**4, 3), 700)]
)
def test_fractional_rates_stay_exact_across_files(gpuproc, rng, rate, cadence):
    channel = Channel(gpuproc.folder / "rec/ch0", rate, cadence)
    first = channel.slot(START * 1000 + 1999) - 777
    values = whole_noise(rng, 9000)
    channel.write({first: pairs(values, "i2")})
    assert len(channel.files) > 1
    assert_reads_as(gpuproc, values)
    (shown,) = info(gpuproc)
    assert (shown["first_sample"], shown["gap_count"]) == (first, 0)


def test_a_channel_folder_and_the_older_layout(gpuproc, rng):
    values = whole_noise(rng, 1500)
    Channel(gpuproc.folder / "rec/old", older=True).write({FIRST: pairs(values, "i2")})
    assert_reads_as(gpuproc, values)
    assert_reads_as(gpuproc, values, source="rec/old/")
    assert_reads_as(gpuproc, values, "--echo", "old:0", source="rec/old")


def test_channels_and_subchannels_are_aligned_in_time(gpuproc, rng):
    echo, tx = whole_noise(rng, 3000, 3), whole_noise(rng, 3000)
    Channel(gpuproc.folder / "rec/rx", subchannels=3).write({FIRST: pairs(echo, "i2")})
    Channel(gpuproc.folder / "rec/tx", cadence=250).write({FIRST + 200: tx[200:2500].astype("c8")})
    Channel(gpuproc.folder / "rec/slow", rate=(5000, 1)).write({FIRST // 2: tx.astype("c8")})
    tx[:200] = tx[2500:] = np.nan
    assert_reads_as(gpuproc, echo[:, 2], "--echo", "rx:2", "--tx", "tx", tx=tx)
    assert_reads_as(gpuproc, echo[:, 0], "--echo", "rx", "--tx", "rx:1", tx=echo[:, 1])
    assert "rx, slow, tx" in gpuproc.refuses(3, "correlate", "rec", *PULSES)
    assert "0 to 2" in gpuproc.refuses(2, "correlate", "rec", *PULSES, "--echo", "rx:3")
    assert "5000" in gpuproc.refuses(3, "correlate", "rec", *PULSES, "--echo", "rx", "--tx", "slow")
    assert [shown["subchannels"] for shown in info(gpuproc)] == [3, 1, 1]


def test_the_folders_of_a_recording_are_receivers(gpuproc, rng):
    samples = whole_noise(rng, 3000, 3)
    Channel(gpuproc.folder / "rec/east", subchannels=2).write({FIRST: pairs(samples[:, :2], "i2")})
    Channel(gpuproc.folder / "rec/west", cadence=250).write({FIRST: pairs(samples[:, 2], "i2")})
    out = gpuproc.process("correlate", "rec", *PULSES, "--channels", "all")
    for channel in range(3):
        assert relative_error(out["S"][:, channel], expected(samples[:, channel], None)) < 2e-7


def test_code_ranges_and_starts_from_another_file(gpuproc, rng, signal):
    code, starts = noise(rng, 17), [3, 990, 2500]
    other = gpuproc.file(code=code, ranges=[9, 2], starts=starts)
    flags = dict(tx="code", ranges="ranges", **{"pulse-starts": "starts"})
    options = [f"--{flag}={other}:/{name}" for flag, name in flags.items()]
    out = gpuproc.process("correlate", "rec", *options, "--sr", 2)
    echoes = [signal[start : start + 40] for start in starts]
    assert relative_error(out["S"], correlate(echoes, code, [18, 4])) < 2e-7


@pytest.mark.parametrize(
    "options, pulses",
    [
        (["--start", "2023-11-14T22:13:20.13Z", "--end", "2023-11-14 22:13:20.26"], (10, 20)),
        (["--start", "2023-11-14T22:13:20.130000001"], (11, 38)),
        (["--end", "2023-11-15T00:13:20.26001+02:00", "--start", "2020-02-29"], (0, 21)),
        (["--start", f"{START}.13", "--pulses", "2:4"], (12, 14)),
    ],
)
def test_start_and_end_keep_the_schedule(gpuproc, signal, options, pulses):
    out = gpuproc.process("correlate", "rec", *PULSES, *options)
    assert list(out["pulse"]) == list(range(*pulses))
    assert relative_error(out["S"], expected(signal)[slice(*pulses)]) < 2e-7
    with h5py.File(out.path) as file:
        epoch = file["pulse"].attrs["first_pulse_utc"]
    assert epoch == f"2023-11-14 22:13:20.{pulses[0] * 13_000:06}"


def test_the_time_axis_has_the_epoch(gpuproc, signal):
    out = gpuproc.process("spectrum", "rec", *PULSES, "--first", 7, "--integrate", 10)
    np.testing.assert_allclose(out["time"], np.arange(4) * 0.13)
    with h5py.File(out.path) as file:
        assert "2023-11-14 22:13:20.0007" in file["time"].attrs["units"]


YEAR = 365 * 86_400


@pytest.fixture(params=[1000, 100 * YEAR * 1000], ids=["between files", "within a file"])
def year_apart(request, gpuproc, rng):
    """Ten pulses at 26 MHz, and ten more a year later."""
    channel = Channel(gpuproc.folder / "rec/ch0", (26_000_000, 1), request.param)
    blocks = {time * 26_000_000: whole_noise(rng, 1300) for time in (START, START + YEAR)}
    channel.write({sample: pairs(values, "i2") for sample, values in blocks.items()})
    return list(blocks.values())


def test_a_gap_of_a_year_costs_nothing(gpuproc, year_apart):
    out = assert_reads_as(gpuproc, year_apart[1], "--start", START + YEAR)
    assert out["pulse"][0] == YEAR * 200_000
    assert [gap["samples"] for gap in info(gpuproc)[0]["gaps"]] == [YEAR * 26_000_000 - 1300]


def test_spectrum_passes_over_a_gap_of_a_year(gpuproc, year_apart):
    out = gpuproc.process("spectrum", "rec", *PULSES)
    both = np.concatenate(year_apart)
    assert list(out["pulses"]) == [20]
    assert (
        relative_error(out["power"][0], spectrum(both, starts_in(both), WINDOW, DELAYS)[0]) < 1e-5
    )


@pytest.mark.parametrize("threads", [1, 7])
def test_compressed_files_are_read_ahead_but_unread_damage_is_harmless(gpuproc, rng, threads):
    values = whole_noise(rng, 600_000)
    channel = Channel(gpuproc.folder / "rec/ch0", cadence=5000)
    channel.write({FIRST: pairs(values, "i2")}, compression=1, chunks=(50_000, 1))
    assert_reads_as(gpuproc, values, "--threads", threads)
    channel.files[-2].write_bytes(b"damaged")
    pulses = 495_000 // 130
    out = gpuproc.process("correlate", "rec", *PULSES, "--threads", threads, f"--pulses=0:{pulses}")
    assert relative_error(out["S"], expected(values)[:pulses]) < 2e-7
    assert channel.files[-2].name in gpuproc.refuses(3, "correlate", "rec", *PULSES)


def test_many_files_need_few_descriptors(gpuproc, rng):
    values = whole_noise(rng, 15_000)
    Channel(gpuproc.folder / "rec/ch0", cadence=10).write({FIRST: pairs(values, "i2")})

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    options = ["--device", "cpu", "--threads", 8, "--no-sync"]
    gpuproc.run("correlate", "rec", "out.h5", *PULSES, *options, preexec_fn=limit)
    with h5py.File(gpuproc.folder / "out.h5") as file:
        assert relative_error(file["S"][()], expected(values)) < 2e-7


@pytest.mark.parametrize(
    "code, options, words",
    [
        (2, ["--start", "2023-02-30T00:00:00"], "not a UTC time"),
        (2, ["--end", "noon"], "not a UTC time"),
        (2, ["--start", "2024-01-01"], "2023-11-14 22:13:20.5"),
        (2, ["--start", f"{START}.001", "--end", f"{START}.002"], "no pulse"),
        (3, ["--echo", "ch1"], "from ch0"),
        (3, ["--ranges", "ranges"], "--ranges A:B"),
    ],
)
def test_options_that_do_not_fit_are_refused(gpuproc, signal, code, options, words):
    assert words in gpuproc.refuses(code, "correlate", "rec", *PULSES, *options)


@pytest.mark.parametrize(
    "index", [[[FIRST, 0]], [[FIRST + 2001, 0]], [[FIRST + 2000, 0], [FIRST + 2001, 5]], [1, 2]]
)
def test_a_damaged_index_is_refused(gpuproc, channel, signal, index):
    with h5py.File(channel.files[2], "r+") as file:
        del file["rf_data_index"]
        file["rf_data_index"] = np.array(index, np.uint64)
    message = gpuproc.refuses(3, "correlate", "rec", *PULSES)
    assert f"{channel.files[2].name}:/rf_data_index" in message


def test_damaged_recordings_are_refused(gpuproc, channel, signal):
    def refusal():
        return gpuproc.refuses(3, "correlate", "rec", *PULSES)

    channel.files[3].write_bytes(channel.files[3].read_bytes()[:3000])
    assert channel.files[3].name in refusal()
    shutil.rmtree(channel.files[0].parent)
    assert "no finished" in refusal()
    with h5py.File(channel.path / "drf_properties.h5", "r+") as file:
        file.attrs["sample_rate_denominator"] = 0
    assert "sample_rate_denominator" in refusal()
    shutil.rmtree(channel.path)
    assert "drf_properties.h5" in refusal()


def test_no_file_of_the_recording_can_be_the_output(gpuproc, channel, signal):
    for path in (channel.files[2], channel.path / "drf_properties.h5"):
        before = path.read_bytes()
        gpuproc.run("correlate", "rec", path, *PULSES, "--device", "cpu", "--overwrite", code=4)
        assert path.read_bytes() == before


def test_a_recording_that_the_digital_rf_library_wrote(gpuproc, samples):
    source = samples / "pulsed/digital_rf"
    with h5py.File(next(source.glob("ch0/2019*/rf@*.h5"))) as file:
        stored = file["rf_data"][:, 0]
    values = stored["r"] + 1j * stored["i"]
    values[0] = np.nan
    assert_reads_as(gpuproc, values, source=source)
    (shown,) = info(gpuproc, source)
    assert shown["gaps"] == [{"offset": 0, "samples": 1, "start": "2019-08-29 19:08:20.000000"}]
