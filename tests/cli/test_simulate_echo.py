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
    out = simulate(gpuproc, *SMALL, *scene, "--carrier", 930e6)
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
    assert list(found["detections/range"]) == pytest.approx([out.truth["target0_range_m"]])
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
        ("--pulses 1e15", "too many"),
    ],
)
def test_a_scene_that_does_not_fit_is_refused(gpuproc, options, words):
    finished = gpuproc.run("simulate", "echo", "out.h5", *SMALL, *options.split(), code=2)
    assert words in finished.stderr
    assert not list(gpuproc.folder.iterdir())


@pytest.mark.parametrize("form", [[], ["--stream"]])
def test_a_walking_target_follows_its_distance(gpuproc, form):
    scene = ["--pulses", 9, "--ipp", 1000, "--noise", 0, "--target", "100,-9e5,2e9,20", *form]
    out = simulate(gpuproc, *SMALL, *scene, "--range-walk")
    expected = np.zeros((9, 1000), complex)
    for pulse, (row, code) in enumerate(zip(expected, out["tx"], strict=True)):
        time = (pulse * 1000 + np.arange(100)) / 25e6
        distance = -9e5 * time + 1e9 * time**2
        first = round(200 + 2 * distance[0] * 25e6 / LIGHT)
        row[first : first + 100] = code * np.exp(-4j * np.pi * distance * 440e6 / LIGHT)
    assert first < 175
    assert relative_error(out["echo"].reshape(9, -1)[:, 100:], expected[:, 100:]) < 2e-7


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
