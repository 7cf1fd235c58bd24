import h5py
import numpy as np
import pytest
from reference import noise, relative_error
from reference.pulsed import correlate
from reference.streams import products, spectrum

GATES = ["--ranges", "20:47:3", "--sr", 1]
DELAYS = np.arange(20, 47, 3)


def cut(gpuproc, source, *options):
    return gpuproc.process("correlate", source, *GATES, *options)


def test_ipp_and_first_cut_a_stream(gpuproc, rng):
    echo = noise(rng, 1000)
    out = cut(gpuproc, gpuproc.file(echo=echo), "--ipp", 101, "--first", 7, "--tx-window", "3:16")
    assert relative_error(out["S"], products(echo, range(7, 1000, 101), (3, 16), DELAYS)) < 2e-7
    assert list(out["pulse"]) == list(range(10))
    assert "left out" not in out.log


@pytest.mark.parametrize("samples, pulses", [(360, 4), (359, 3), (301, 3), (60, 1)])
def test_a_pulse_that_runs_off_the_end_is_left_out(gpuproc, rng, samples, pulses):
    source = gpuproc.file(echo=noise(rng, samples))
    out = cut(gpuproc, source, "--ipp", 100, "--tx-window", "3:16")
    assert out["S"].shape == (pulses, 9, 13)
    assert ("left out" in out.log) == (samples in (359, 301))


def test_gates_reach_past_the_next_pulse(gpuproc, rng):
    echo = noise(rng, 300)
    out = cut(gpuproc, gpuproc.file(echo=echo), "--ipp", 10, "--tx-window", "0:10")
    assert relative_error(out["S"], products(echo, range(0, 247, 10), (0, 10), DELAYS)) < 2e-7
    assert "last 5 pulses" in out.log


@pytest.mark.parametrize("dtype", ["i8", "u2", "f8"])
def test_listed_starts(gpuproc, rng, dtype):
    echo, starts = noise(rng, 1000), np.array([5, 90, 106, 700, 990, 4000], dtype)
    source = gpuproc.file(echo=echo, starts=starts)
    out = cut(gpuproc, source, "--pulse-starts", "/starts", "--tx-window", "3:16")
    assert relative_error(out["S"], products(echo, [5, 90, 106, 700], (3, 16), DELAYS)) < 2e-7


def test_the_window_is_taken_from_the_recording_that_tx_names(gpuproc, rng):
    echo, tx = noise(rng, 1000), noise(rng, 716)
    source = gpuproc.file(echo=echo, tx=tx)
    options = ["--ipp", 100, "--tx-window", "3:16"]
    out = cut(gpuproc, source, *options, "--tx", "/tx")
    assert relative_error(out["S"], products(echo, range(0, 800, 100), (3, 16), DELAYS, tx)) < 2e-7
    unnamed = cut(gpuproc, source, *options)
    assert relative_error(unnamed["S"], products(echo, range(0, 1000, 100), (3, 16), DELAYS)) < 2e-7


@pytest.mark.parametrize("tx_shape", [(13,), (6, 13)])
@pytest.mark.parametrize("as_stream", [False, True])
def test_pulses_selects_echoes_and_their_codes(gpuproc, rng, tx_shape, as_stream):
    echo, tx = noise(rng, 6, 70), noise(rng, *tx_shape)
    source = gpuproc.file(echo=echo.ravel() if as_stream else echo, tx=tx)
    for text, chosen in [("2:5", slice(2, 5)), ("5:99", slice(5, 6)), (":1", slice(0, 1))]:
        out = cut(gpuproc, source, "--ipp", 70, "--pulses", text)
        assert relative_error(out["S"], correlate(echo, tx, DELAYS)[chosen]) < 2e-7
        assert list(out["pulse"]) == list(range(6))[chosen]


def test_a_window_of_each_row(gpuproc, rng):
    echo = noise(rng, 5, 60)
    out = cut(gpuproc, gpuproc.file(echo=echo), "--tx-window", "3:16", "--ipp", 500)
    expected = products(echo.ravel(), range(0, 300, 60), (3, 16), DELAYS)
    assert relative_error(out["S"], expected) < 2e-7


def test_any_split_of_a_stream_gives_the_same_bits(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 5000))
    options = ["--ipp", 31, "--tx-window", "1:30"]
    whole = cut(gpuproc, source, *options, "--chunks", 1)["S"].tobytes()
    for split in [("--chunk-rows", 4), ("--chunks", 3), ("--max-memory", "16K")]:
        assert cut(gpuproc, source, *options, *split)["S"].tobytes() == whole


@pytest.mark.parametrize(
    "code, options, words",
    [
        (2, "--ipp 100 --tx-window 90:101", "pulse period"),
        (2, "--pulse-starts /starts --tx-window 0:31", "30 samples"),
        (2, "--ipp 100 --tx-window 5:5", "empty"),
        (2, "--ipp 100 --tx-window 5:", "no end"),
        (2, "--ipp 0", "--ipp"),
        (2, "--ipp 100 --first 1000", "past the end"),
        (2, "--first 5", "--ipp"),
        (2, "--ipp 100 --pulse-starts /starts", "excludes"),
        (2, "--ipp 100 --pulses 10:12", "0:10"),
        (2, "--ipp 100 --start 2020-01-01", "Digital RF"),
        (2, "--echo /rows --pulse-starts /starts", "1-D"),
        (2, "--echo /rows --tx-window 0:101", "100 samples"),
        (2, "--ipp 100 --tx /rows --tx-window 0:9", "1-D"),
        (3, "--echo /rows --tx-window 50:60", "gate 7"),
        (3, "--ipp 100 --first 950", "0 to 37"),
        (3, "--ipp 100 --tx /codes", "4 pulses"),
        (3, "--ipp 500 --tx /codes", "4 pulses"),
        (3, "--pulse-starts /backwards", "increase"),
        (3, "--pulse-starts /fractions", "whole"),
        (3, "--pulse-starts /negative", "-1"),
        (3, "--pulse-starts /absent", "--pulse-starts"),
    ],
)
def test_schedules_that_do_not_fit_are_refused(gpuproc, rng, code, options, words):
    arrays = dict(echo=(1000,), tx=(13,), rows=(3, 100), codes=(4, 13))
    source = gpuproc.file(
        **{name: noise(rng, *shape) for name, shape in arrays.items()},
        starts=[0, 100, 130],
        backwards=[0, 200, 100],
        fractions=[0, 1.5],
        negative=[-1, 5],
    )
    assert words in gpuproc.refuses(code, "correlate", source, *GATES, *options.split())


def test_only_the_part_of_a_stream_that_is_read_must_have_been_written(gpuproc, rng):
    echo = noise(rng, 1000)
    with h5py.File(gpuproc.folder / "reserved.h5", "w") as file:
        file.create_dataset("echo", (2**40,), "c8", chunks=(1000,))[:1000] = echo
    options = ["--ipp", 100, "--tx-window", "3:16"]
    out = cut(gpuproc, "reserved.h5", *options, "--pulses", ":10")
    assert relative_error(out["S"], products(echo, range(0, 1000, 100), (3, 16), DELAYS)) < 2e-7
    assert "--allow-sparse" in gpuproc.refuses(3, "correlate", "reserved.h5", *GATES, *options)


EISCAT = "--echo /voltage --pulse-starts /pulse_start --tx-window 0:32 --ranges 53:230 --sr 1"


@pytest.fixture
def eiscat(samples):
    path = samples / "pulsed/eiscat_beata.h5"
    with h5py.File(path) as file:
        return path, (file["voltage"][()], file["pulse_start"][:178], (0, 32), np.arange(53, 230))


def test_correlate_of_eiscat_voltages(gpuproc, eiscat):
    out = gpuproc.process("correlate", eiscat[0], *EISCAT.split())
    assert relative_error(out["S"], products(*eiscat[1])) < 2e-7
    assert "178" in out.log


def test_spectrum_of_eiscat_voltages(gpuproc, eiscat):
    out = gpuproc.process("spectrum", eiscat[0], *EISCAT.split())
    assert list(out["pulses"]) == [178]
    assert relative_error(out["power"][0], spectrum(*eiscat[1])[0]) < 1e-5
