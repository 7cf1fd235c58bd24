import csv

import h5py
import numpy as np
import pytest
from reference import noise, relative_error
from reference.doppler import LIGHT, add_target, peaks, quadrature_codes
from support.program import DEVICE

RATE, CARRIER = 1e5, 930e6
WAVELENGTH = LIGHT / CARRIER
DELAYS = np.array([40, 3, 3, 0, 171, 90, 91])
COLUMNS = ["period", "gate", "time", "range", "velocity", "acceleration", "snr"]
COLUMNS += ["velocity_error", "acceleration_error", "range_error"]


def source_of(gpuproc, echo, tx, delays=DELAYS, **more):
    radar = {"sr": 1, "sample_rate": RATE, "carrier": CARRIER, "ipp": np.shape(echo)[-1]}
    return gpuproc.file(radar, echo=echo, tx=tx, ranges=delays, **more)


def run(gpuproc, echo, tx, *options, delays=DELAYS):
    return gpuproc.process("search", source_of(gpuproc, echo, tx, delays), *options)


def table(out):
    return {name: out[f"detections/{name}"] for name in COLUMNS}


def assert_period(out, period, expected):
    for name, values in expected.items():
        assert out[name].dtype == np.float32
        assert relative_error(out[name][period], values) < 1e-5, name


@pytest.fixture
def pulses(rng):
    return noise(rng, 7, 240), noise(rng, 7, 61) * np.arange(1, 8, dtype=np.float32)[:, None]


def test_single_pulses_and_an_empty_table(gpuproc, pulses):
    echo, tx = pulses
    out = run(gpuproc, echo, tx, "--nfft", 64, "--csv", "none.csv")
    for p in range(7):
        assert_period(out, p, peaks(echo[[p]], tx[[p]], [0], DELAYS, 1, 64, RATE, CARRIER))
    assert np.allclose(out["time"], np.arange(7) * 240 / RATE)
    assert np.allclose(out["range"], DELAYS / RATE * LIGHT / 2)
    assert all(column.shape == (0,) for column in table(out).values())
    assert (gpuproc.folder / "none.csv").read_text() == ",".join(COLUMNS) + ",utc\n"


@pytest.mark.parametrize(
    "factor, ipp, nfft, options",
    [
        (1, 240, 576, ["--nfft", 576]),
        (5, 300, 135, ["--nfft", 135, "--ipp", 300, "--chunk-rows", 1]),
        (6, 240, 128, ["--nfft", 128, "--chunk-rows", 10]),
        (6, 240, 128, ["--nfft", 128, "--no-fused", "--max-memory", "39K"]),
        (80, 240, 7, ["--nfft", 7, "--chunks", 2]),
    ],
)
def test_coherent_periods_with_accelerations(gpuproc, pulses, factor, ipp, nfft, options):
    echo, tx = pulses
    grid = ["--coherent", 3, "--decimate", factor, "--accelerations", "-3e4:4e4:3e3"]
    out = run(gpuproc, echo[:6], tx[:6], *grid, *options)
    assert out.report["nfft"] == nfft
    for period, some in enumerate([slice(0, 3), slice(3, 6)]):
        starts, accelerations = np.arange(3) * ipp, np.arange(-3e4, 4e4, 3e3)
        expected = peaks(
            echo[some], tx[some], starts, DELAYS, factor, nfft, RATE, CARRIER, accelerations
        )
        assert_period(out, period, expected)


def test_irregular_and_overlapping_pulses_of_a_stream(gpuproc, rng):
    starts = np.array([10, 50, 250, 301, 601, 901, 1000])
    stream, tx = noise(rng, 1300), noise(rng, 61)
    source = source_of(gpuproc, stream, tx, starts=starts)
    options = ["--pulse-starts", "/starts", "--coherent", 3]
    out = gpuproc.process("search", source, *options, "--decimate", 4, "--nfft", 180)
    for period, some in enumerate(np.split(starts, [3, 6])):
        rows = np.array([stream[start : start + 240] for start in some])
        codes = np.tile(tx, (len(some), 1))
        expected = peaks(rows, codes, some - some[0], DELAYS, 4, 180, RATE, CARRIER)
        assert_period(out, period, expected)
    message = gpuproc.refuses(2, "search", source, *options, "--decimate", 8)
    assert "pulses 3 and 4" in message


@pytest.mark.parametrize("split", [[], ["--chunk-rows", 3], ["--max-memory", "40K"]])
def test_invalid_pulses_keep_the_others_at_their_times(gpuproc, pulses, split):
    echo, tx = pulses
    echo[0, 231] = tx[4, 0] = np.nan
    tx[6] = 0
    out = run(gpuproc, echo, tx, "--coherent", 3, "--accelerations", 5e3, "--nfft", 576, *split)
    assert list(out["pulses"]) == [2, 2, 0]
    for period, (some, starts) in enumerate([([1, 2], [240, 480]), ([3, 5], [0, 480])]):
        expected = peaks(echo[some], tx[some], starts, DELAYS, 1, 576, RATE, CARRIER, [5e3])
        assert_period(out, period, expected)
    assert all(np.isnan(out[name][2]).all() for name in expected)


@pytest.mark.parametrize("velocity, acceleration", [(700, -120), (-310, 200)])
@pytest.mark.parametrize("form", ["plain", "--flip-doppler", "--no-conj"])
def test_a_target_comes_back(gpuproc, rng, velocity, acceleration, form):
    tx, echo = quadrature_codes(rng, 20, 100), noise(rng, 20, 500)
    add_target(echo, tx, 500, 234, RATE, CARRIER, velocity, acceleration, snr_db=20)
    if form == "--flip-doppler":
        echo = echo.conj()
    options = ["--coherent", 20, "--decimate", 4, "--accelerations", "-160:400:40", "--nfft", 10000]
    options += [] if form == "plain" else [form]
    out = run(
        gpuproc, echo, tx if form == "plain" else tx.conj(), *options, delays=range(0, 400, 6)
    )
    found = table(out)
    assert list(found["gate"]) == [39]
    assert abs(found["range"][0] - 234 / RATE * LIGHT / 2) < 4 * found["range_error"][0] < 300
    assert found["velocity"][0] == pytest.approx(velocity, abs=0.5)
    assert abs(found["acceleration"][0] - acceleration) < 4 * found["acceleration_error"][0] < 20


def test_chirp_phases_stay_right_over_seconds(gpuproc, rng):
    tx, echo = quadrature_codes(rng, 200, 8), np.zeros((200, 8), np.complex64)
    velocity = -WAVELENGTH / 2 * RATE / 500_000 * 12_345  # On a line.
    add_target(echo, tx, 2500, 0, RATE, CARRIER, velocity, 3000.25, snr_db=0)
    options = ["--coherent", 200, "--ipp", 2500, "--accelerations", "3000:3000.6:0.25"]
    out = run(gpuproc, echo, tx, *options, "--nfft", 500_000, delays=[0])
    assert out["peak_acceleration"][0, 0] == 3000.25
    assert out["peak_velocity"][0, 0] == pytest.approx(velocity, rel=1e-6)
    assert out["peak_power"][0, 0] == pytest.approx(200, rel=1e-5)


@pytest.mark.parametrize("options", [[], ["--compress", "--max-memory", "200K"], ["--parts", 4]])
def test_a_strong_target_hides_only_its_sidelobes(gpuproc, rng, options):
    tx, echo = quadrature_codes(rng, 3, 100), noise(rng, 3, 1100)
    line = WAVELENGTH / 2 * RATE / 100
    for pulse, delay, snr_db in [(0, 600, 80), (0, 150, 20), (2, 20, 30)]:
        one = slice(pulse, pulse + 1)
        add_target(echo[one], tx[one], 0, delay, RATE, CARRIER, 7 * line, snr_db=snr_db)
    delays = rng.permutation(1000)
    out = run(gpuproc, echo, tx, "--csv", "targets.csv", "--pfa", 1e-9, *options, delays=delays)
    found = table(out)
    cells = found["period"], found["gate"]
    assert list(zip(cells[0], delays[cells[1]], strict=True)) == [(0, 600), (0, 150), (2, 20)]
    assert out.report["detections"] == 3
    assert np.allclose(10 * np.log10(found["snr"]), [80, 20, 30], atol=2)
    assert (abs(found["velocity"] - 7 * line) < 4 * found["velocity_error"]).all()
    assert np.array_equal(found["time"], out["time"][cells[0]])
    assert (abs(found["range"] - out["range"][cells[1]]) < 4 * found["range_error"] + 20).all()
    with open(gpuproc.folder / "targets.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == [*COLUMNS, "utc"]
    assert [row.pop() for row in rows] == [""] * 3
    for name, texts in zip(COLUMNS, np.transpose(rows), strict=True):
        assert np.array_equal(texts.astype(found[name].dtype), found[name])
    with h5py.File(out.path) as file:
        assert {file["detections"][name].dims[0][0].name for name in COLUMNS} == {
            "/detections/detection"
        }


@pytest.mark.parametrize("pfa, options", [(1e-12, []), (1e-12, ["--compress"]), (0.9, [])])
def test_xarray_opens_the_maps_and_the_table(gpuproc, pulses, pfa, options):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("h5netcdf")
    out = run(gpuproc, *pulses, "--pfa", pfa, *options)
    with xarray.open_dataset(out.path, engine="h5netcdf") as maps:
        assert maps["peak_power"].dims == ("time", "range")
    with xarray.open_dataset(out.path, engine="h5netcdf", group="detections") as found:
        assert found["snr"].sizes == {"detection": out.report["detections"]}
        assert (out.report["detections"] > 0) == (pfa > 0.5)


def false_alarm_rate(gpuproc, rng, pfa, *options):
    """Over gates that share no sample, so that none is another's sidelobe."""
    tx, echo = quadrature_codes(rng, 120, 32), noise(rng, 120, 32 * 400)
    out = run(gpuproc, echo, tx, "--pfa", pfa, *options, delays=np.arange(400) * 32)
    return len(out["detections/gate"]) / out["peak_power"].size


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--nfft", 256],
        ["--decimate", 32],
        ["--decimate", 8],
        ["--coherent", 4, "--ipp", 32],
        ["--coherent", 4, "--ipp", 640, "--decimate", 4],
    ],
)
def test_false_alarms_match_pfa(gpuproc, rng, options):
    assert 0.005 / 3 < false_alarm_rate(gpuproc, rng, 0.005, *options) < 0.005 * 3


@pytest.mark.parametrize("step", [1e2, 1e5, 1e7])
def test_many_accelerations_raise_no_more_false_alarms(gpuproc, rng, step):
    rate = false_alarm_rate(gpuproc, rng, 0.01, "--accelerations", f"0:{20 * step}:{step}")
    assert 0.01 / 10 < rate < 0.01


@pytest.mark.parametrize(
    "options, words",
    [
        (["--coherent", 2, "--nfft", 300], "301 points"),
        (["--coherent", 2, "--decimate", 7], "240 samples apart"),
        (["--coherent", 2, "--ipp", "1e12"], "limit"),
        (["--accelerations", "5:1:1"], "empty"),
        (["--accelerations", "0:1e9:1"], "limit"),
        (["--pfa", 1], "--pfa"),
        (["--pfa", 0], "--pfa"),
        (["--coherent", 0], "--coherent"),
    ],
)
def test_bad_options(gpuproc, pulses, options, words):
    assert words in gpuproc.refuses(2, "search", source_of(gpuproc, *pulses), *options)


def test_bad_input(gpuproc, pulses):
    echo, tx = pulses
    source = gpuproc.file(echo=echo, tx=tx, ranges=DELAYS, sr=1)
    assert "--carrier" in gpuproc.refuses(3, "search", source, "--sample-rate", RATE)
    assert "--sample-rate" in gpuproc.refuses(3, "search", source, "--carrier", CARRIER)
    source = source_of(gpuproc, echo * np.nan, tx)
    assert "no valid pulse" in gpuproc.refuses(3, "search", source, "--csv", "none.csv")


@pytest.mark.skipif(DEVICE != "cuda", reason="GPUPROC_REQUIRE_GPU is not set")
@pytest.mark.parametrize(
    "options", [[], ["--velocities", "-300:900"], ["--max-memory", "4M"], ["--chunk-rows", 7]]
)
def test_compiled_kernels_find_the_peaks_that_cufft_finds(gpuproc, rng, options):
    echo, tx = noise(rng, 3, 1400), noise(rng, 3, 900)
    source = source_of(gpuproc, echo, tx, np.arange(301))
    grid = ["--coherent", 1, "--nfft", 1000, "--accelerations", "-3e4:4e4:1e3", *options]
    compiled = gpuproc.process("search", source, *grid)
    library = gpuproc.process("search", source, *grid, "--no-fused")
    assert (compiled.report["path"], library.report["path"]) == ("fused", "cufft")
    for name in ("peak_power", "noise"):
        assert relative_error(compiled[name], library[name]) < 1e-5
    for name in ("peak_velocity", "peak_acceleration"):
        assert np.mean(compiled[name] == library[name]) > 0.99  # Near ties may go either way.
