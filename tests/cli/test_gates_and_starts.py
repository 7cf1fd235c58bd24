"""Gates in several runs and in kilometres; pulse times from Digital Metadata or since 1970."""

import json
import os
from time import gmtime, strftime

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.pulsed import correlate
from support.digital_rf import START, Channel, pairs, whole_noise
from support.jobs import noise

RATE = 25_000_000  # Its sample numbers pass 2^53.
FIRST = START * RATE + 3
PULSES = ["--tx-window", "0:5", "--ranges", "6:20"]


def options_of(out):
    with h5py.File(out.path) as file:
        return json.loads(file.attrs["options"])


def test_gates_in_several_runs(gpuproc, rng):
    echo, tx = noise(rng, 400), noise(rng, 9)
    gates = np.r_[20:51, 55:150:5, 7]
    for facts, sr in [({}, 1), ({"sr": 2}, 2)]:
        source = gpuproc.file(echo=echo, tx=tx, **facts)
        out = gpuproc.process("correlate", source, "--ranges", "20:51:1,55:149:5,7")
        assert_array_equal(out["ranges"], gates)
        np.testing.assert_allclose(out["S"], correlate(echo, tx, gates * sr), atol=1e-5)
        assert (options_of(out)["ranges"], options_of(out)["sr"]) == ("20:51,55:150:5,7:8", sr)
    for bad in ("1:5,", "1:5,9:7", "1:5km,7:9", "0:1e7,0:1e7", "1:5m"):
        gpuproc.refuses(2, "correlate", source, "--ranges", bad)


def test_gates_in_kilometres(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 6000), tx=noise(rng, 9), sr=25)
    words = ["--ranges", "100:130:10,200:800:1.5km"]
    assert "--sample-rate" in gpuproc.refuses(3, "spectrum", source, *words)
    out = gpuproc.process("spectrum", source, *words, "--sample-rate", 1e6)
    metres = 1e3 * np.r_[100:130:10, 200:800:1.5]
    np.testing.assert_allclose(out["range"], np.rint(metres / 149.896229) * 149.896229)
    assert options_of(out)["ranges"] == words[1]

    with h5py.File(source, "a") as file:
        file.attrs["sample_rate"] = 50e3  # A sample is 3 km.
    out = gpuproc.process("correlate", source, "--ranges", "201:800:1.5km")
    assert_array_equal(out["ranges"], np.arange(67, 268))
    assert "left out" in out.log


@pytest.fixture
def stream(gpuproc, rng):
    samples = whole_noise(rng, 3000)
    Channel(gpuproc.folder / "rec/ch", (RATE, 1)).write({FIRST: pairs(samples, "i2")})
    return samples


def assert_pulses_at(gpuproc, stream, starts, *options):
    out = gpuproc.process("correlate", "rec", *PULSES, "--pulse-starts", *options)
    expected = [correlate(stream[s:], stream[s : s + 5], np.arange(6, 20)) for s in starts]
    assert_array_equal(out["S"], expected)


@pytest.mark.parametrize("dtype", ["<u8", ">i8"])
def test_starts_that_count_from_1970(gpuproc, stream, dtype):
    starts = [-901, 1, 102, 777, 2990, 4000]
    source = gpuproc.file(s=np.array([FIRST + s for s in starts], dtype), f=[float(FIRST)])
    assert_pulses_at(gpuproc, stream, starts[1:4], f"{source}:/s")

    def refusal(recording, location):
        return gpuproc.refuses(3, "correlate", recording, *PULSES, "--pulse-starts", location)

    assert "since 1970" in refusal("rec", f"{source}:/s[-1:]")
    assert "64-bit" in refusal("rec", f"{source}:/f")
    assert "only for Digital RF" in refusal(gpuproc.file(echo=stream), f"{source}:/s")


def write_metadata(folder, rate, records):
    folder.mkdir(parents=True)
    with h5py.File(folder / "dmd_properties.h5", "w") as file:
        file.attrs.update(sample_rate_numerator=np.uint64(rate), sample_rate_denominator=1)
    for sample, fields in records.items():
        second = sample // rate
        date = folder / strftime("%Y-%m-%dT%H-00-00", gmtime(second))
        date.mkdir(exist_ok=True)
        with h5py.File(date / f"id@{second}.h5", "a") as file:
            file.update({f"{sample}/{name}": value for name, value in fields.items()})


def test_starts_from_digital_metadata(gpuproc, stream):
    # At 1 MHz, so a record's sample is 25 of the channel's. Some lie outside the recording.
    ticks = [-5_000_000, 0, 4, 10, 17, 30, 52, 3_000_000]
    records = {
        START * 10**6 + tick: {"sweepid": k % 3, "mode": "ab"[k % 2], "gains": [1, 2]}
        for k, tick in enumerate(ticks)
    }
    write_metadata(gpuproc.folder / "rec/ids", 10**6, records)
    starts = 25 * np.array(ticks) - 3
    assert_pulses_at(gpuproc, stream, starts[2:7], "rec/ids")
    assert_pulses_at(gpuproc, stream, starts[[2, 3, 5, 6]], "ids:sweepid=0,2.0")
    assert_pulses_at(gpuproc, stream, starts[[5]], "ids:mode=b", "--start", f"{START}.000011")

    def refusal(choice):
        return gpuproc.refuses(3, "correlate", "rec", *PULSES, "--pulse-starts", choice)

    assert "values are 2, 0, 1" in refusal("ids:sweepid=9")
    assert "no field 'gains'" in refusal("ids:gains=1")
    assert "no field 'code'" in refusal("ids:code=1")
    assert "no Digital Metadata" in refusal("rec/ch")
    gpuproc.refuses(2, "correlate", gpuproc.file(echo=stream), *PULSES, "--pulse-starts", "rec/ids")

    report = json.loads(gpuproc.run("info", "rec/ids", "--json").stdout)
    assert report["fields"]["sweepid"] == ["0", "1", "2"] and report["records_surveyed"] == 8
    assert report["last_record"] == "2023-11-14 22:13:23.000000"


def test_the_carrier_follows_the_metadatas_own_clock(gpuproc, rng):
    channel = Channel(gpuproc.folder / "slow" / "ch", cadence=1000)
    channel.write({START * 10_000: pairs(whole_noise(rng, 30_000), "i2")})
    tunings = {START * 10: 224e6, START * 10 + 15: 500e6}
    records = {tick: {"center_frequencies": [hertz]} for tick, hertz in tunings.items()}
    write_metadata(channel.path / "metadata", 10, records)
    words = ["--ipp", 100, "--tx-window", "0:4", "--ranges", "4:9"]
    for interval, hertz in (["--end", START + 1], 224e6), (["--start", START + 2], 500e6):
        with h5py.File(gpuproc.process("spectrum", "slow", *words, *interval).path) as file:
            assert file.attrs["carrier"] == hertz


def test_skip_existing_notices_newer_metadata(gpuproc, stream):
    records = {START * 10**6 + tick: {"id": 1} for tick in (4, 17)}
    write_metadata(gpuproc.folder / "ids", 10**6, records)
    words = ["correlate", "rec", "o.h5", *PULSES, "--pulse-starts", "ids", "--skip-existing"]
    gpuproc.run(*words)
    assert "warning" not in gpuproc.run(*words).stderr
    [file] = (gpuproc.folder / "ids").glob("*/*.h5")
    os.utime(file, (0, (gpuproc.folder / "o.h5").stat().st_mtime + 1))
    assert f"older than ids/{file.parent.name}/{file.name}" in gpuproc.run(*words).stderr


def test_metadata_written_by_the_digital_rf_package(gpuproc, stream):
    digital_rf = pytest.importorskip("digital_rf")
    (gpuproc.folder / "ids").mkdir()
    writer = digital_rf.DigitalMetadataWriter(str(gpuproc.folder / "ids"), 3600, 1, RATE, 1, "id")
    for k, start in enumerate([11, 212, 413, 614]):
        writer.write(FIRST + start, {"code": {"name": f"c{k % 2}"}, "long": k > 1})
    assert_pulses_at(gpuproc, stream, [212, 614], "ids:code/name=c1")
    assert_pulses_at(gpuproc, stream, [413, 614], "ids:long=1")
    assert_pulses_at(gpuproc, stream, [11, 212], "ids:long=False")


def test_info_finds_a_recording_one_folder_down(gpuproc, stream):
    report = json.loads(gpuproc.run("info", ".", "--json").stdout)
    assert report["recordings"] == ["./rec"] and report["channels"][0]["samples"] == len(stream)
    Channel(gpuproc.folder / "other/ch")
    assert json.loads(gpuproc.run("info", ".", "--json").stdout)["recordings"] == [
        "./other",
        "./rec",
    ]
