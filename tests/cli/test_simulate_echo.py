import h5py
import numpy as np
import pytest
from reference import relative_error
from support.program import Output

LIGHT = 299_792_458
SMALL = ["--samples", 1000, "--code-length", 100, "--ranges", "50:400", "--sr", 2]


def simulate(gpuproc, *options):
    path = gpuproc.folder / f"echo{next(gpuproc.numbers)}.h5"
    out = Output(path, gpuproc.run("simulate", "echo", path, "--json", "--no-sync", *options))
    with h5py.File(path) as file:
        out.truth = dict(file.attrs)
    return out


def test_the_defaults_hold_a_target(gpuproc):
    out = simulate(gpuproc)
    assert (out["echo"].shape, out["tx"].shape, out["sr"]) == ((250_000,), (25_000,), 25)
    assert out["echo"].dtype == out["tx"].dtype == np.complex64
    assert list(out["ranges"]) == list(range(4000, 6000))
    assert (out.truth["sample_rate"], out.truth["carrier"]) == (25e6, 440e6)
    assert set(out["tx"]) == {1, 1j, -1, -1j}
    assert (out.truth["target0_range"], out.truth["target0_velocity"]) == (5000, 1000)
    rows = gpuproc.process("correlate", out.path, "--conj", "--ranges", "4990:5010")["S"]
    power = abs(np.fft.fft(rows)) ** 2 / 25_000
    assert np.unravel_index(power.argmax(), power.shape) == (10, 25_000 - 3)
    assert 800 < power.max() < 1200


def test_a_targets_phase_follows_its_motion_over_seconds(gpuproc):
    scene = ["--pulses", 9, "--ipp", 10**7, "--noise", 0, "--target", "60,-7000,123,40"]
    out = simulate(gpuproc, *SMALL, *scene, "--carrier", 930e6, "--no-range-walk")
    time = (np.arange(9)[:, None] * 10**7 + np.arange(100)) / 25e6
    distance = -7000 * time + 123 * time**2 / 2
    expected = np.zeros((9, 1000), complex)
    expected[:, 120:220] = 10 * out["tx"] * np.exp(-4j * np.pi * distance * 930e6 / LIGHT)
    assert relative_error(out["echo"], expected) < 2e-7
    assert out.truth["target0_range_m"] == pytest.approx(120 * LIGHT / 50e6)
    assert out.truth["target0_acceleration"] == 123


def test_codes_change_from_pulse_to_pulse_and_keep_their_baud(gpuproc):
    codes = simulate(gpuproc, *SMALL, "--pulses", 20, "--baud", 5)["tx"]
    assert len({code.tobytes() for code in codes}) == 20
    assert (codes == codes[:, ::5].repeat(5, axis=1)).all()


def test_noise_is_white_with_the_variance_asked_for(gpuproc):
    out = simulate(gpuproc, "--no-target", "--noise", 4)
    echo = out["echo"].astype(complex)
    assert np.mean(abs(echo) ** 2) == pytest.approx(4, rel=0.01)
    assert abs(np.mean(echo**2)) < 0.05
    assert abs(np.mean(echo[1:] * echo[:-1].conj())) < 0.05
    assert out.truth["target_count"] == 0


def test_a_line_has_its_frequency_and_no_phase_memory(gpuproc):
    out = simulate(gpuproc, *SMALL, "--pulses", 200, "--noise", 0, "--line", "5e6,100,20")
    lines = np.fft.fft(out["echo"][:, 200:300] * out["tx"].conj())
    np.testing.assert_allclose(abs(lines[:, 20]) ** 2 / 100, 100, rtol=1e-5)
    assert abs(lines[:, 20].mean()) < 30
    assert (out.truth["line0_frequency"], out.truth["target_count"]) == (5e6, 0)


def test_a_stream_holds_the_same_pulses_as_rows(gpuproc):
    scene = [*SMALL, "--pulses", 7, "--target", "99,300", "--line", "-1e6"]
    rows, stream = simulate(gpuproc, *scene), simulate(gpuproc, *scene, "--stream")
    assert stream["echo"].shape == (7000,)
    expected = gpuproc.process("correlate", rows.path)["S"].tobytes()
    for options in (["--ipp", 1000, "--tx-window", "0:100"], ["--pulse-starts", "/pulse_start"]):
        assert gpuproc.process("correlate", stream.path, *options)["S"].tobytes() == expected


def test_an_echo_in_a_stream_may_arrive_after_the_next_pulse(gpuproc):
    out = simulate(gpuproc, *SMALL, "--pulses", 3, "--stream", "--noise", 0, "--target=750,0,0,20")
    np.testing.assert_allclose(out["echo"].reshape(3, 1000)[1:, 500:600], out["tx"][:2], atol=1e-6)
    assert not out["echo"][100:1000].any()


def test_only_the_seed_changes_the_samples(gpuproc):
    scene = ["--pulses", 3, "--samples", 40_000, "--code-length", 20_000, "--ranges", "0:700"]
    first = simulate(gpuproc, *scene, "--seed", 5)
    same = simulate(gpuproc, *scene, "--seed", 5, "--threads", 3, "--compress")
    other = simulate(gpuproc, *scene, "--seed", 6)
    for name in ("echo", "tx"):
        assert first[name].tobytes() == same[name].tobytes() != other[name].tobytes()


def test_search_finds_the_truth(gpuproc):
    scene = ["--pulses", 20, "--sample-rate", 1e5, "--target", "200,-1234,40,20"]
    out = simulate(gpuproc, *SMALL, *scene)
    options = ["--coherent", 20, "--decimate", 5, "--accelerations=-60:61:20", "--ranges=190:210"]
    found = gpuproc.process("search", out.path, *options, "--nfft", 16000)
    (miss,) = found["detections/range"] - out.truth["target0_range_m"]
    assert abs(miss) < 3 * found["detections/range_error"][0] < 150
    assert list(found["detections/velocity"]) == pytest.approx([-1234], abs=2)
    (error,) = found["detections/acceleration_error"]
    assert abs(found["detections/acceleration"][0] - 40) < 3 * error < 20


@pytest.mark.parametrize(
    "options, words",
    [
        ("--code-length 1001", "--code-length"),
        ("--ipp 50", "--code-length"),
        ("--ranges 0:452", "0 to 900"),
        ("--ranges 0:9:0.25", "whole"),
        ("--target 451", "0 to 900"),
        ("--target 1,2,3,4,5", "more than 4"),
        ("--target 60,fast", "fast"),
        ("--line 13e6", "half the sample rate"),
        ("--noise -1", "--noise"),
        ("--band 26e6", "--band"),
        ("--range-walk --no-range-walk", "excludes"),
        ("--pulses 1e15", "too many"),
    ],
)
def test_a_scene_that_does_not_fit_is_refused(gpuproc, options, words):
    finished = gpuproc.run("simulate", "echo", "out.h5", *SMALL, *options.split(), code=2)
    assert words in finished.stderr
    assert not list(gpuproc.folder.iterdir())


@pytest.mark.parametrize("form", [[], ["--stream"], ["--range-walk"]])
def test_a_target_moves_between_the_samples(gpuproc, form):
    scene = ["--pulses", 9, "--ipp", 1000, "--noise", 0, "--target", "100.2,-9e5,2e9,20", *form]
    out = simulate(gpuproc, *SMALL, *scene)
    received = np.arange(9000).reshape(9, 1000)
    distance = np.zeros(received.shape)
    for _ in range(5):
        met = (received - 100.2) / 25e6 - distance / LIGHT
        distance = -9e5 * met + 1e9 * met**2
    places = np.arange(1000) - 200.4 - 2 * distance * 25e6 / LIGHT
    codes = np.pad(out["tx"], ((0, 0), (1, 1)))
    shapes = [np.interp(p, np.arange(-1, 101), c) for p, c in zip(places, codes, strict=True)]
    expected = shapes * np.exp(-4j * np.pi * distance * 440e6 / LIGHT)
    assert not expected[-1, 280:].any()
    assert relative_error(out["echo"].reshape(9, -1)[:, 100:], expected[:, 100:]) < 0.03


def test_a_chirp_between_samples_is_smooth(gpuproc):
    out = simulate(gpuproc, *SMALL, "--chirp", 15e6, "--noise", 0, "--target", "100.15,0,0,20")
    time = np.arange(210, 290) - 200.3 - 49.5
    assert relative_error(out["echo"][210:290], np.exp(1j * np.pi * 0.006 * time**2)) < 3e-3


@pytest.mark.parametrize("form", [[], ["--stream"]])
def test_the_receivers_filter_takes_echoes_and_noise(gpuproc, form):
    scene = [*SMALL, "--pulses", 300, "--target", "200,0,0,25", *form]
    wide, narrow = (simulate(gpuproc, *scene, *more) for more in ([], ["--band", 7.5e6]))
    rows = [out["echo"].reshape(300, 1000)[:, 150:950] * np.hanning(800) for out in (wide, narrow)]
    before, after = np.fft.fft(rows)
    frequency = abs(np.fft.fftfreq(800))
    assert relative_error(after[:, frequency < 0.1], before[:, frequency < 0.1]) < 0.05
    assert abs(after[:, frequency > 0.2]).max() < 0.01 * abs(before).max()
    split = simulate(gpuproc, *scene, "--band", 7.5e6, "--threads", 3, "--compress")
    assert split["echo"].tobytes() == narrow["echo"].tobytes()


def amplitudes(gpuproc, *scene):
    """Of each of 4000 pulses, at the delay 120."""
    out = simulate(gpuproc, *SMALL, "--pulses", 4000, "--noise", 0, *scene)
    return np.mean(out["echo"][:, 120:220] * out["tx"].conj(), axis=1)


def test_fading_and_phase_noise(gpuproc):
    faded = amplitudes(gpuproc, "--target", "60,0,0,20", "--fading", 2)
    np.testing.assert_allclose(faded[::2], faded[1::2], atol=1e-5)
    assert np.mean(abs(faded) ** 2) == pytest.approx(1, abs=0.08)
    assert np.mean(abs(faded) ** 2 < 0.1) == pytest.approx(0.095, abs=0.025)
    noisy = amplitudes(gpuproc, "--target", "60,0,0,20", "--phase-noise", 0.2)
    np.testing.assert_allclose(abs(noisy), 1, rtol=1e-5)
    assert np.angle(noisy).std() == pytest.approx(0.2, rel=0.05)


def test_clutter_has_its_spread(gpuproc):
    scene = ["--pulses", 50, "--no-target", "--noise", 0, "--code-length", 1, "--sr", 1]
    out = simulate(
        gpuproc, *scene, "--ipp", 1000, "--ranges=0:9", "--clutter=0:900,0", "--clutter-spread=300"
    )
    parts = out["echo"][:, :900] * out["tx"].conj()
    turn = 4 * np.pi * 300 * 440e6 / LIGHT * 1000 / 25e6
    for lag in (0, 3, 8):
        correlation = np.mean(parts[lag:] * parts[: 50 - lag].conj())
        assert correlation == pytest.approx(np.exp(-((lag * turn) ** 2) / 2), abs=0.04)


def test_clutter_stands_still_and_dc_is_everywhere(gpuproc):
    scene = ["--pulses", 3, "--noise", 0, "--no-target", "--clutter", "10:13,40", "--dc", "2,-1"]
    out = simulate(gpuproc, *SMALL, *scene)
    model = np.zeros((3, 1000, 3), complex)
    for column, delay in enumerate([20, 22, 24]):
        model[:, delay : delay + 100, column] = out["tx"]
    rest = out["echo"].ravel() - (2 - 1j)
    amplitudes = np.linalg.lstsq(model.reshape(-1, 3), rest, rcond=None)[0]
    assert relative_error(rest, model.reshape(-1, 3) @ amplitudes) < 1e-6
    np.testing.assert_allclose(abs(amplitudes), 10, rtol=1e-6)
    assert np.ptp(np.angle(amplitudes)) > 0.1
