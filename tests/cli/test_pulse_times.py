"""When pulses were sent: by a file's own facts, and in a recording whose old files expire."""

import json
import signal

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import noise
from support.digital_rf import START, Channel, pairs, whole_noise
from support.running import start_writing

FIRST = START * 10_000
PULSES = ["--ipp", 130, "--tx-window", "2:19", "--ranges", "20:110:7", "--sr", 1]
INTERVAL = ["--start", f"{START}.2", "--end", f"{START}.4"]


def options_of(out):
    with h5py.File(out.path) as file:
        return json.loads(file.attrs["options"])


def test_the_rows_of_a_simulated_echo_are_its_ipp_apart(gpuproc):
    radar = "--samples 600 --ipp 1000 --pulses 32 --code-length 100 --ranges 100:300 --sr 1"
    scene = "--sample-rate 1e6 --target 200,100 --noise 0"
    gpuproc.run("simulate", "echo", "echo.h5", *radar.split(), *scene.split())
    for given, period in ([], 1000), (["--ipp", 700], 700):
        out = gpuproc.process("spectrum", "echo.h5", "--integrate", 16, *given)
        assert_allclose(out["time"], [0, 16e-6 * period])
        assert options_of(out)["ipp"] == period
    out = gpuproc.process(
        "search", "echo.h5", "--ranges", "200:201", "--coherent", 32, "--nfft", 2**18
    )
    assert out["peak_velocity"][0, 0] == pytest.approx(100, abs=1.3)


@pytest.mark.parametrize("ipp", [0.02, 0, -3, 5, "20 ms", [50, 60, 50]])
def test_an_ipp_that_gives_no_period_is_ignored_with_a_warning(gpuproc, rng, ipp):
    source = gpuproc.file(echo=noise(rng, 3, 40), tx=noise(rng, 8), ranges=[0], sr=1, ipp=ipp)
    out = gpuproc.process("spectrum", source, "--integrate", 1)
    assert_array_equal(out["time"], [0, 40, 80])
    assert "--ipp" in out.log


@pytest.mark.parametrize(
    "ranges, sr", [(np.float32([0.1, 0.2, 800.3]), 10), ([10, 20, 80030], np.float32(0.1))]
)
def test_gates_in_single_precision(gpuproc, ranges, sr):
    source = gpuproc.file(echo=np.arange(9000.0), tx=[1.0], ranges=ranges, sr=sr)
    assert_array_equal(gpuproc.process("correlate", source)["S"][:, 0], [1, 2, 8003])
    assert "not a whole" in gpuproc.refuses(3, "correlate", source, "--sr", float(sr) * 1.0001)


@pytest.fixture
def channel(gpuproc, rng):
    return Channel(gpuproc.folder / "rec/ch0").write({FIRST: pairs(whole_noise(rng, 5000), "i2")})


def test_an_absolute_first_pulse_outlasts_the_oldest_file(gpuproc, channel):
    relative = gpuproc.process("correlate", "rec", *PULSES, *INTERVAL, "--first", 7)
    assert f"--first @{FIRST + 7}" in relative.log
    channel.files[0].unlink()
    records = []
    for first in (
        f"@{FIRST + 7}",
        f"@{FIRST + 7 + 130 * 10**9}",
        "2023-11-14T22:13:20.0007Z",
        "2023-11-14 23:13:07.00071+01:00",
    ):
        out = gpuproc.process("correlate", "rec", *PULSES, *INTERVAL, "--first", first)
        assert_array_equal(out["S"], relative["S"])
        assert "warning" not in out.log
        records.append(options_of(out))
    assert all(record == records[0] for record in records)


def test_sample_numbers_beyond_a_double(gpuproc, rng):
    first = START * 10**9 + 1
    values = whole_noise(rng, 500)
    Channel(gpuproc.folder / "rec/ch0", (10**9, 1)).write({first: pairs(values, "i2")})
    out = gpuproc.process("correlate", "rec", *PULSES, "--first", f"@{first - 127}")
    assert_array_equal(out["S"][0, 0], values[25:42] * values[5:22])


def test_first_pulses_that_do_not_fit_are_refused(gpuproc, rng, channel):
    for first in "@", "@-1", "@1.7e13", "@" + "9" * 20, "2023-02-30":
        assert "--first" in gpuproc.refuses(2, "correlate", "rec", *PULSES, "--first", first)
    assert "--ipp" in gpuproc.refuses(2, "correlate", "rec", *PULSES[2:], "--first", "@5")
    plain = gpuproc.file(echo=noise(rng, 500))
    assert "Digital RF" in gpuproc.refuses(2, "correlate", plain, *PULSES, "--first", "@5")


def test_a_file_that_expires_during_the_run_is_a_gap(gpuproc, rng):
    channel = Channel(gpuproc.folder / "rec/ch0", cadence=1000)
    channel.write({FIRST: pairs(whole_noise(rng, 300_000), "i2")})
    job = ["correlate", "rec", "out.h5", *PULSES, "--chunk-rows", 4, "--no-sync"]
    process = start_writing(gpuproc, *job)
    oldest = channel.files[0].rename(gpuproc.folder / "oldest")  # The job has it open.
    channel.files[-2].unlink()
    process.send_signal(signal.SIGCONT)
    log = process.communicate()[1]
    assert process.returncode == 0, log
    assert f"{channel.files[-2].name} was deleted" in log
    oldest.rename(channel.files[0])
    expected = gpuproc.process("correlate", "rec", *PULSES)["S"]
    assert np.isnan(expected).any()
    with h5py.File(gpuproc.folder / "out.h5") as file:
        assert_array_equal(file["S"][()], expected)


@pytest.mark.parametrize("error", [-1, 1])
def test_files_that_an_old_writer_began_one_sample_off(gpuproc, rng, error):
    channel = Channel(gpuproc.folder / "rec/ch0", (10**8, 19), cadence=1)
    bounds = [channel.slot(START * 1000 + i) for i in range(4)]
    values = whole_noise(rng, bounds[-1] - bounds[0])
    stored = pairs(values, "i2")
    channel.write({bounds[0]: stored})
    bounds[1] += error
    for path, begin, end in zip(channel.files, bounds, bounds[1:], strict=False):
        with h5py.File(path, "w") as file:
            file["rf_data"] = stored[begin - bounds[0] : end - bounds[0], None]
            file["rf_data_index"] = np.uint64([[begin, 0]])
    code = ["--tx", f"{gpuproc.file(tx=[1.0])}:/tx", "--sr", 1]
    out = gpuproc.process("correlate", "rec", *code, "--ranges", f"0:{len(values)}")
    assert_array_equal(out["S"][:, 0], values)
    edge = bounds[1] - bounds[0]
    alone = gpuproc.process(
        "correlate", "rec", *code, "--ranges", f"{edge - 2}:{edge + 2}", "--chunk-rows", 1
    )
    assert_array_equal(alone["S"][:, 0], values[edge - 2 : edge + 2])
    assert json.loads(gpuproc.run("info", "rec", "--json").stdout)["channels"][0]["gap_count"] == 0


def test_the_carrier_of_a_real_recording(gpuproc, samples):
    out = gpuproc.process("spectrum", samples / "pulsed/digital_rf", *PULSES)
    assert options_of(out)["carrier"] == 439_999_999.9999068
