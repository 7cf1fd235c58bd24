"""`pulse-doppler` on two receivers that listen to someone else's transmitter."""

import numpy as np
import pytest

LIGHT, RATE, CARRIER = 299792458, 131072, 1e8
RADAR = ["--sample-rate", RATE, "--carrier", CARRIER, "--ranges", "0:100"]
TARGETS = [
    (40, 30, 25),
    (70, -55, 22),
]  # The delay, the Doppler shift, and the SNR of a second in dB.


def receivers(rng, seconds=1, offset=0, targets=TARGETS):
    """A band-limited reference, and an echo with a 50 dB direct path between two samples."""
    count = seconds * RATE + abs(offset)
    frequencies = np.fft.fftfreq(count)
    white, hiss = rng.standard_normal((2, count, 2)) @ [1, 1j] / 2**0.5
    spectrum = np.fft.fft(white) * (abs(frequencies) < 0.384) / 0.768**0.5

    def late(delay):
        return np.fft.ifft(spectrum * np.exp(-2j * np.pi * frequencies * delay))

    echo = 316 * late(0.3) + hiss
    for delay, hertz, decibels in targets:
        tone = np.exp(2j * np.pi * hertz * np.arange(count) / RATE)
        echo += (10 ** (decibels / 10) / RATE) ** 0.5 * late(delay) * tone
    reference, echo = late(0)[max(offset, 0) :], echo[max(-offset, 0) :]
    return reference[: seconds * RATE].astype("c8"), echo[: seconds * RATE].astype("c8")


def assert_finds_both(out, period=0):
    own = out["detections/time"] == np.unique(out["detections/time"])[period]
    order = np.argsort(out["detections/gate"][own])
    assert list(out["detections/gate"][own][order]) == [40, 70]
    metres, velocities = (out[f"detections/{name}"][own][order] for name in ("range", "velocity"))
    assert metres == pytest.approx(np.array([40, 70]) * LIGHT / RATE, abs=0.3 * LIGHT / RATE)
    assert velocities == pytest.approx(np.array([-30, 55]) * LIGHT / CARRIER, abs=1)


@pytest.mark.parametrize("kind", ["dataset", "channel", "file"])
def test_targets_under_a_direct_path_between_samples(gpuproc, rng, kind):
    reference, echo = receivers(rng)
    np.save(gpuproc.folder / "reference.npy", reference)
    words = {
        "dataset": [gpuproc.file(echo=echo, heard=reference), "--reference", "heard"],
        "channel": [
            gpuproc.file(echo=np.c_[reference, echo]),
            "--axes",
            "sample,channel",
            "--reference",
            0,
        ],
        "file": [gpuproc.file(echo=echo), "--reference", "reference.npy"],
    }
    assert_finds_both(gpuproc.process("pulse-doppler", *words[kind], *RADAR))


@pytest.mark.parametrize("offset", [777, -20_000, 120_000])
def test_an_offset_between_the_receivers_is_found_and_removed(gpuproc, rng, offset):
    reference, echo = receivers(rng, 3, offset)
    source = gpuproc.file(echo=echo, heard=reference)
    out = gpuproc.process("pulse-doppler", source, "--reference", "heard", *RADAR)
    assert f"offset of {offset} samples" in out.log
    assert_finds_both(out, period=1)


@pytest.mark.parametrize("batch", [16, 32, 128])
def test_strong_targets_in_short_batches_leave_no_ghosts(gpuproc, rng, batch):
    reference, echo = receivers(rng, targets=[(25.9, 36, 55), (59.6, 29, 47)])
    source = gpuproc.file(echo=echo[: RATE // 4], heard=reference[: RATE // 4])
    options = ["--reference", "heard", "--max-doppler", RATE / 2 / batch, "--pfa", 1e-9]
    out = gpuproc.process("pulse-doppler", source, *options, *RADAR)
    assert out["detections/range"] * RATE / LIGHT == pytest.approx([25.9, 59.6], abs=0.03)


def test_a_lone_target_is_placed_as_well_as_its_snr_allows(gpuproc, rng):
    """With a white reference, the gates lie a whole resolution apart."""
    dwells, count = 40, 2**15
    delays = 30 + rng.random(dwells)
    reference, hiss = rng.standard_normal((2, dwells, count, 2)) @ [1, 1j] / 2**0.5
    late = np.fft.ifft(
        np.fft.fft(reference) * np.exp(-2j * np.pi * np.fft.fftfreq(count) * delays[:, None])
    )
    echo = hiss + 30 * reference + 0.07 * late * np.exp(8j * np.pi * np.arange(count) / count)
    source = gpuproc.file(echo=echo.ravel().astype("c8"), heard=reference.ravel().astype("c8"))
    options = ["--reference", "heard", "--dwell", 0.25, "--max-doppler", 64, "--pfa", 1e-9]
    out = gpuproc.process("pulse-doppler", source, *options, *RADAR)
    misses, errors = (out[f"detections/{name}"] * RATE / LIGHT for name in ("range", "range_error"))
    misses -= delays
    bound = (3 / (2 * np.pi**2 * 0.07**2 * count / 1.5)) ** 0.5
    assert np.mean(misses**2) ** 0.5 < 1.5 * bound
    assert 0.5 < np.mean(abs(misses) < errors) < 0.85


@pytest.mark.parametrize("option", [["--max-doppler", 5000], ["--ipp", 8]])
def test_batches_that_are_too_short_are_refused(gpuproc, rng, option):
    source = gpuproc.file(**dict(zip(["heard", "echo"], receivers(rng), strict=True)))
    assert "at " in gpuproc.refuses(
        2, "pulse-doppler", source, "--reference", "heard", *option, *RADAR
    )


def test_options_of_passive_radar_need_a_reference(gpuproc):
    source = gpuproc.file(echo=np.ones(1000, "c8"))
    assert "--reference" in gpuproc.refuses(2, "pulse-doppler", source, "--dwell", 2, *RADAR)
