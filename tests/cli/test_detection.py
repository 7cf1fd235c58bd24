"""`search` reports the true targets, and nothing else."""

import csv

import h5py
import numpy as np
import pytest
from reference import noise
from reference.doppler import LIGHT, block_sums
from support.debris import Radar
from support.digital_rf import START, Channel
from support.jobs import assert_same_output

DEBRIS = Radar()
SMALL = Radar(length=240, baud=3, ipp=2400, gates=range(20, 60))
STEADY = ["--accelerations", 0]


def table(path):
    with h5py.File(path) as file:
        return {name: column[()] for name, column in file["detections"].items()}


def search(gpuproc, radar, echo, tx, *options):
    source = gpuproc.file(radar.attributes, echo=echo, tx=tx)
    out = gpuproc.process("search", source, *radar.options, *options)
    found = table(out.path)
    return out, found | {"delay": radar.delays(found["range"]), "db": 10 * np.log10(found["snr"])}


def one_a_period(radar, rng, periods, db, fastest, hardest=0, walk=False):
    echo, tx = radar.quiet(rng, periods)
    delays = rng.integers(radar.gates.start + 12, radar.gates.stop - 12, periods)
    velocities = rng.uniform(-fastest, fastest, periods)
    accelerations = rng.uniform(-hardest, hardest, periods)
    for period in range(periods):
        motion = velocities[period], db, accelerations[period]
        radar.add(echo, tx, period, delays[period], *motion, walk)
    return echo, tx, {"delay": delays, "velocity": velocities, "acceleration": accelerations}


@pytest.mark.parametrize("options", [["--no-range-walk"], ["--nfft", 18432], []])
def test_debris_velocities_are_right(gpuproc, rng, options):
    echo, tx, truth = one_a_period(DEBRIS, rng, 12, 40, 7500, walk=not options)
    out, found = search(gpuproc, DEBRIS, echo, tx, "--decimate", 10, *STEADY, *options)
    assert list(found["period"]) == list(range(12))
    assert abs(found["velocity"] - truth["velocity"]).max() < 0.3
    assert abs(found["delay"] - truth["delay"]).max() <= 1.001
    assert abs(found["db"] - 40).max() < 1
    assert out.report["velocity_span"] == pytest.approx(LIGHT / 929.6e6 / 2 * 1e5)
    if "--nfft" not in options:
        peaks = out["peak_velocity"][range(12), truth["delay"] - 100]
        assert abs(peaks - truth["velocity"]).max() < 0.3


@pytest.mark.parametrize("db", [40, 60, 80])
def test_a_strong_target_is_one_row_with_its_snr(gpuproc, db):
    gpuproc.run(
        "simulate", "echo", "e.h5", "--ranges", "4980:5020", "--target", f"5000,1000,0,{db}"
    )
    found = table(gpuproc.process("search", "e.h5").path)
    assert list(found["gate"]) == [20]
    assert 10 * np.log10(found["snr"][0]) == pytest.approx(db, abs=1)
    assert abs(found["velocity"][0] - 1000) < 4 * found["velocity_error"][0]


@pytest.mark.parametrize("gates", ["20:247", "48:242"])
@pytest.mark.parametrize(
    "options", [[], ["--coherent", 8], ["--coherent", 3, "--accelerations", "-2e3:2e3:1e3"]]
)
def test_the_ionosphere_is_no_target(gpuproc, samples, gates, options):
    words = ["--echo", "/voltage", "--pulse-starts", "/pulse_start", "--tx-window", "0:32"]
    words += ["--ranges", gates, "--sr", 1, "--sample-rate", 50e3, "--carrier", 930e6]
    out = gpuproc.process("search", samples / "pulsed" / "eiscat_beata.h5", *words, *options)
    assert out.report["detections"] == 0


@pytest.mark.parametrize(
    "targets",
    [
        [(400, 2000, 45), (1401, -1200, 40)],
        [(1634, 4100, 30), (300, 0, 50)],
        [(700, 300, 80), (900, -5000, 78), (1500, 1000, 22)],
    ],
)
@pytest.mark.parametrize("one_code", [False, True])
def test_overlapping_targets_are_all_found(gpuproc, rng, targets, one_code):
    radar = Radar(gates=range(200, 1800, 7))
    echo, tx = radar.quiet(rng, 1)
    if one_code:
        tx[:] = tx[0]
    for target in targets:
        radar.add(echo, tx, 0, *target)
    _, found = search(gpuproc, radar, echo, tx, "--decimate", 8, *STEADY)
    delays, velocities, levels = np.transpose(sorted(targets, key=lambda target: -target[2]))
    np.testing.assert_allclose(found["delay"], delays, atol=1.001)
    np.testing.assert_allclose(found["db"], levels, atol=1.5)
    assert (abs(found["velocity"] - velocities) < 4 * found["velocity_error"] + 1e-3).all()


@pytest.mark.parametrize(
    ("command", "pulses", "options"),
    [
        ("search", 1, STEADY),
        ("pulse-doppler", 128, ["--pfa", 1e-9]),
        ("pulse-doppler", 128, ["--pfa", 1e-9, "--mti", "mean"]),
    ],
)
@pytest.mark.parametrize("own_codes", [False, True])
def test_a_target_under_the_sidelobes_of_many_gates(
    gpuproc, rng, command, pulses, options, own_codes
):
    """So many gates are searched again on the job's own device, and not on the host."""
    count, length = 5 * pulses, 1100
    echo, tx = noise(rng, count, 1200 + length - 1), noise(rng, count if own_codes else 1, length)
    phases = np.exp(2j * np.pi * 0.25 * (np.arange(count)[:, None] + np.arange(length) / 4000))
    for gate, db in (500, 65), (700, 27):
        echo[:, gate : gate + length] += 10 ** (db / 20) / (pulses * length) ** 0.5 * phases * tx
    source = gpuproc.file(echo=echo, tx=tx if own_codes else tx[0])
    radar = ["--ranges", "0:1200", "--sr", 1, "--sample-rate", 1e5, "--carrier", 440e6]
    if pulses > 1:
        radar += ["--ipp", 4000, "--coherent", pulses]
    found = table(gpuproc.process(command, source, *radar, *options).path)
    rows = sorted(zip(found["period"], found["gate"], strict=True))
    assert rows == [(period, gate) for period in range(5) for gate in (500, 700)]


def test_a_fading_accelerating_target_between_samples_is_one_row(gpuproc, rng):
    radar = Radar(length=256, baud=1, gates=range(20, 60))
    echo, tx = radar.quiet(rng, 1)
    target = np.zeros(echo.shape, complex)
    radar.add(target, tx, 0, 40, 30, 70, acceleration=90)
    shift = np.exp(-2j * np.pi * 0.4 * np.fft.fftfreq(echo.shape[1]))
    echo += np.fft.ifft(np.fft.fft(target) * shift) * rng.uniform(0.5, 1.5, (10, 1))
    _, found = search(gpuproc, radar, echo, tx)
    np.testing.assert_allclose(found["delay"], [40.4], atol=0.02)
    assert (found["velocity"][0], found["acceleration"][0]) == pytest.approx((30, 90), abs=0.1)


@pytest.mark.parametrize("options, reported", [([], [7000]), (["--velocities", "-5000:5000"], [])])
def test_aliases_are_checked_on_the_undecimated_samples(gpuproc, rng, options, reported):
    radar = Radar(ipp=20_000)
    echo, tx = radar.quiet(rng, 1)
    radar.add(echo, tx, 0, 150, 7000, 35)
    out, found = search(gpuproc, radar, echo, tx, "--decimate", 16, *options)
    assert out["peak_velocity"][0, 50] == pytest.approx(-3078, abs=9)
    assert list(found["velocity"]) == pytest.approx(reported, abs=0.3)


@pytest.mark.parametrize("pulses, limits", [(10, []), (50, ["--velocities", "-9000:9000"])])
def test_range_walk(gpuproc, rng, pulses, limits):
    radar = Radar(length=256, baud=1, coherent=pulses, gates=range(106, 114))
    echo, tx = radar.quiet(rng, 2)
    radar.add(echo, tx, 0, 110, 0, 55)
    radar.add(echo, tx, 1, 110, 7000, 55, walk=True)
    out, found = search(gpuproc, radar, echo, tx, *STEADY, *limits)
    still, fast = 10 * np.log10(out["peak_power"][:, 4])
    assert abs(fast - still) < 1 and abs(found["db"][1] - found["db"][0]) < 1
    np.testing.assert_allclose(found["delay"], 110, atol=0.5)  # Its delays are rounded.
    np.testing.assert_allclose(found["velocity"], [0, 7000], atol=0.3)
    assert "warning" not in out.log

    out, found = search(gpuproc, radar, echo, tx, *STEADY, "--no-range-walk")
    assert 10 * np.log10(out["peak_power"][1].max()) < still - 10
    if pulses == 10:  # A longer walk leaves too little in these few gates.
        np.testing.assert_allclose(found["velocity"], [0, 7000], atol=0.3)


@pytest.mark.parametrize("grid", [[], ["--nfft", 1024]])
@pytest.mark.parametrize(
    "limits, expected", [("-500:500", 12), ("20:500", 61.9), ("-90:-30", -37.9)]
)
def test_of_aliases_that_tie_the_slowest_is_taken(gpuproc, rng, grid, limits, expected):
    radar = Radar(length=32, baud=1, ipp=3232, gates=range(10, 30))
    echo, tx = radar.quiet(rng, 1)
    radar.add(echo, tx, 0, 20, 12, 30)
    options = ["--decimate", 32, "--velocities", limits, *grid]
    _, found = search(gpuproc, radar, echo, tx, *options)
    assert list(found["velocity"]) == pytest.approx([expected], abs=0.3)


@pytest.mark.parametrize("split", [[], ["--max-memory", "300K", "--no-range-walk"]])
def test_counts_whose_first_tx_is_noise(gpuproc, rng, split):
    echo, tx = SMALL.quiet(rng, 1)
    tx *= 1e9
    tx[0] = noise(rng, 240) * 2
    SMALL.add(echo, tx, 0, 40, 1234, 45)

    def counts(z):
        return np.stack([z.real, z.imag], axis=-1).round().astype(np.int32)

    out, found = search(gpuproc, SMALL, counts(echo * 1e8), counts(tx), *split)
    assert 10 * np.log10(out["peak_power"][0, 20] / 1e16) == pytest.approx(44, abs=1.1)
    assert (*found["velocity"], *found["db"]) == pytest.approx((1234, 45), abs=1)


@pytest.mark.parametrize("grid", [[], ["--nfft", 22000]])
def test_powers_beyond_float32_are_refused(gpuproc, rng, grid):
    echo, tx = SMALL.quiet(rng, 1)
    source = gpuproc.file(SMALL.attributes, echo=echo * 1e20, tx=tx)
    assert "beyond float32" in gpuproc.refuses(3, "search", source, *SMALL.options, *grid)


def test_more_overlapping_targets_than_are_subtracted_are_all_listed(gpuproc, rng):
    radar = Radar(length=600, baud=1, ipp=2400, gates=range(20, 260))
    echo, tx = radar.quiet(rng, 1)
    delays = np.arange(30, 250, 10)
    for delay in delays:
        radar.add(echo, tx, 0, delay, rng.uniform(-3000, 3000), rng.uniform(26, 30))
    _, found = search(gpuproc, radar, echo, tx, "--decimate", 8, *STEADY)
    assert sorted(np.rint(found["delay"])) == list(delays)


@pytest.mark.parametrize("db, options", [(30, []), (20, ["--accelerations", "-3000:3000:300"])])
def test_errors_are_honest(gpuproc, rng, db, options):
    radar = Radar(length=240, baud=3, ipp=2400, gates=range(20, 46))
    echo, tx, truth = one_a_period(radar, rng, 250, db, 5000, 2500 if options else 0)
    _, found = search(gpuproc, radar, echo, tx, "--decimate", 8, *options)
    assert list(found["period"]) == list(range(250))
    for name in ["velocity", "acceleration"][: 2 if options else 1]:
        inside = abs(found[name] - truth[name]) <= found[f"{name}_error"]
        assert inside.mean() == pytest.approx(0.68, abs=0.08), name


def test_an_18_db_target_is_found_in_nine_periods_of_ten(gpuproc, rng):
    radar = Radar(gates=range(100, 140, 2))
    echo, tx, truth = one_a_period(radar, rng, 50, 18, 7000)
    _, found = search(gpuproc, radar, echo, tx, "--decimate", 10)
    right = abs(found["velocity"] - truth["velocity"][found["period"]]) < 40
    assert right.all() and len(set(found["period"])) == len(right) >= 45


@pytest.mark.parametrize("kind", ["white", "rising", "scatter"])
@pytest.mark.parametrize("options", [["--coherent", 1], ["--decimate", 4]])
def test_false_alarms_in_noise_that_depends_on_range(gpuproc, rng, kind, options):
    radar = Radar(length=128, baud=8, ipp=1280, coherent=4, gates=range(0, 128 * 120, 128))
    echo, tx = radar.quiet(rng, 25 if kind != "scatter" else 8)
    profile = 1 + 30 * np.sin(np.arange(echo.shape[1]) / 900) ** 8
    if kind == "rising":
        echo *= np.sqrt(profile)
    if (
        kind == "scatter"
    ):  # From every range, anew in each pulse: as narrow in frequency as the code.
        for row, code in zip(echo, tx, strict=True):
            row += np.convolve(noise(rng, len(row)) * np.sqrt(profile / 128), code)[: len(row)]
    out, found = search(gpuproc, radar, echo, tx, "--pfa", 0.005, *options)
    rate = len(found["gate"]) / out["peak_power"].size
    assert rate < 0.005 * 3
    assert rate > 0.005 / 10 or kind == "scatter", "so high a threshold would hide targets"


@pytest.mark.parametrize(
    "starts, options",
    [
        ([0], []),
        ([0, 64, 128, 192], []),
        ([0, 2000], ["--decimate", 4]),
        ([0, 800, 1600, 2400, 3200], ["--decimate", 4]),
        ([0, 100, 1304, 1900, 3000], ["--decimate", 2]),
    ],
)
def test_the_default_grid_loses_under_2_db(gpuproc, rng, starts, options):
    radar = Radar(carrier=1.2e9, length=64, baud=1, coherent=len(starts), gates=range(0, 1))
    periods = 40
    factor, accelerations = (options or [0, 1])[1], np.arange(-6e4, 6e4, 2e4)
    echo, tx = radar.quiet(rng, periods)
    for period in range(periods):
        motion = rng.uniform(-6e4, 6e4) / factor, rng.choice([0, 40]), rng.choice(accelerations)
        radar.add(echo, tx, period, 0, *motion, starts=starts)
    all_starts = (np.arange(periods)[:, None] * 4000 + starts).ravel()
    stream = np.zeros(periods * 4000, np.complex64)
    stream[all_starts[:, None] + np.arange(64)] = echo[:, :64]
    source = gpuproc.file(radar.attributes, echo=stream, tx=tx, starts=all_starts)
    words = ["--pulse-starts", "/starts", "--ranges", "0:1", "--coherent", len(starts)]
    words += ["--no-range-walk"]
    out = gpuproc.process("search", source, *words, "--accelerations", "-6e4:6e4:2e4", *options)

    products = np.zeros(len(stream), complex)
    products[all_starts[:, None] + np.arange(64)] = echo[:, :64] * tx.conj()
    series = block_sums(products.reshape(periods, -1)[:, : starts[-1] + 64], factor)
    time = np.arange(series.shape[1]) * factor / radar.rate
    chirps = np.exp(2j * np.pi * np.outer(accelerations, time**2) * radar.carrier / LIGHT)
    best = abs(np.fft.fft(series[:, None] * chirps, 16 * len(time))).max(axis=(1, 2)) ** 2
    loss = 10 * np.log10(best / (64 * len(starts)) / out["peak_power"][:, 0])
    assert abs(loss).max() < 2


@pytest.mark.parametrize("grid", [[], ["--nfft", 4096]])
def test_velocities_limit_the_search(gpuproc, rng, grid):
    echo, tx = SMALL.quiet(rng, 1)
    SMALL.add(echo, tx, 0, 30, -3000, 36)
    SMALL.add(echo, tx, 0, 50, 2500, 30)
    options = ["--velocities", "1000:4000", "--decimate", "auto", *grid]
    out, found = search(gpuproc, SMALL, echo, tx, *options)
    # At 4000 m/s, 10 samples lose 0.88 dB and 11 lose 1.08.
    assert (out.report["decimate"], out.report["velocity_span"]) == (10, pytest.approx(3000))
    assert list(found["gate"]) == [30]
    assert out["peak_velocity"].min() > 500 and out["peak_velocity"].max() < 4500


@pytest.mark.parametrize("walk", [False, True])
def test_detections_do_not_depend_on_chunks_parts_or_shards(gpuproc, rng, walk):
    radar = Radar(length=64, baud=1, gates=range(20, 57))
    echo, tx, _ = one_a_period(radar, rng, 5, 45, 7000, walk=walk)
    radar.add(echo, tx, 2, 25, 100, 30)
    echo[23, 60] = np.nan
    source = gpuproc.file(radar.attributes, echo=echo, tx=tx)
    words = [*radar.options, "--decimate", 4, "--no-sync", "--accelerations", "-12:13:12"]
    words += [] if walk else ["--no-range-walk"]
    whole = gpuproc.process("search", source, *words)
    assert list(table(whole.path)["period"]) == [0, 1, 2, 2, 3, 4]
    for split in (
        ["--chunk-rows", 7],
        ["--parts", 7, "--compress"],
        ["--max-memory", "9M" if walk else "300K"],
    ):
        assert_same_output(
            gpuproc.process("search", source, *words, *split).path, whole.path, False
        )
    device = ["--device", whole.report["device"]]
    for k in range(3):
        gpuproc.run("search", source, "o.h5", *words, *device, "--shard", f"{k}/3")
    source.unlink()
    gpuproc.run("merge", "o.h5")
    assert_same_output(gpuproc.folder / "o.h5", whole.path, False)


def test_the_csv_gives_utc(gpuproc, rng):
    radar = Radar(rate=1e4, length=64, baud=1, ipp=500, coherent=2)
    echo, tx = noise(rng, 6, 500), radar.codes(rng, 6)
    radar.add(echo, tx, 1, 150, 100, 40)
    echo[:, :64] = tx
    Channel(gpuproc.folder / "drf" / "ch").write({START * 10_000 + 7: echo.ravel()})
    words = ["--tx-window", "0:64", "--sr", 1, "--carrier", radar.carrier, "--csv", "t.csv"]
    gpuproc.process("search", "drf", *radar.options, *words)
    with open(gpuproc.folder / "t.csv", newline="") as file:
        (row,) = csv.DictReader(file)
    assert list(row)[-4:] == ["velocity_error", "acceleration_error", "range_error", "utc"]
    assert row["utc"] == "2023-11-14T22:13:20.100700Z"


@pytest.mark.parametrize("command", ["spectrum", "search"])
@pytest.mark.parametrize("split", [[], ["--chunk-rows", 7]])
def test_dropouts_are_left_out_and_counted(gpuproc, rng, command, split):
    echo, tx = noise(rng, 10, 200), noise(rng, 64)
    kept = gpuproc.file(SMALL.attributes, echo=echo[::2], tx=tx)
    echo[1::2] = 0
    source = gpuproc.file(SMALL.attributes, echo=echo, tx=tx)
    words = [
        "--ranges",
        "0:30",
        "--ipp",
        200,
        *split,
        *(["--coherent", 10] if command == "search" else []),
    ]
    out, name = (
        gpuproc.process(command, source, *words),
        "noise" if command == "search" else "power",
    )
    assert (out.report["pulses_used"], out.report["pulses_left_out"]) == (5, 5)
    np.testing.assert_allclose(out[name], gpuproc.process(command, kept, *words)[name], rtol=1e-4)


@pytest.mark.parametrize(
    "options, words",
    [
        (["--decimate", "auto"], "--velocities"),
        (["--velocities", "5:5"], "empty"),
        (["--velocities", "0:1e6"], "sample rate"),
        (["--range-walk", "--nfft", 30000], "--range-walk"),
        (["--range-walk", "--no-range-walk"], "excludes"),
    ],
)
def test_bad_options(gpuproc, rng, options, words):
    echo, tx = SMALL.quiet(rng, 1)
    source = gpuproc.file(SMALL.attributes, echo=echo, tx=tx)
    assert words in gpuproc.refuses(2, "search", source, *SMALL.options, *options)
