"""`pulse-doppler` on deramped sweeps."""

import h5py
import numpy as np
import pytest
from reference import relative_error
from support.target import strongest

LIGHT, RATE, SLOPE, CARRIER, SAMPLES, PERIOD = 299792458, 5e6, 30e12, 77e9, 256, 400
FACTS = {"sample_rate": RATE, "carrier": CARRIER, "ipp": PERIOD}
RADAR = ["--sweep-rate", SLOPE]
GATE_METRES = LIGHT * RATE / SAMPLES / SLOPE / 2


def noise(rng, *shape):
    return rng.standard_normal((*shape, 2)) @ [1, 1j] / 2**0.5


def beat(distance, velocity, snr_db, sweeps=64, late=0.0):
    """(sweep, sample) of one reflector, at that distance in the middle of the first sweep."""
    within = (np.arange(SAMPLES) - SAMPLES / 2) / RATE
    delay = (
        2
        * (distance + velocity * (np.arange(sweeps)[:, None] * PERIOD / RATE + late + within))
        / LIGHT
    )
    amplitude = (10 ** (snr_db / 10) / SAMPLES / sweeps) ** 0.5
    return amplitude * np.exp(2j * np.pi * delay * (CARRIER + SLOPE * within - SLOPE * delay / 2))


def points(gpuproc, echo, *options, **datasets):
    stored = echo.astype("c8" if np.iscomplexobj(echo) else "f4")
    return gpuproc.process(
        "pulse-doppler", gpuproc.file(FACTS, echo=stored, **datasets), *RADAR, *options
    )


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize("velocity", [-9.0, 0.0, 4.3])
def test_a_reflector_between_the_cells(gpuproc, rng, velocity, is_real):
    echo = beat(7.77, velocity, 45) + noise(rng, 64, SAMPLES)
    out = points(gpuproc, echo.real if is_real else echo)
    assert len(out["detections/snr"]) == 1
    # Without the correction for the Doppler shift, the fastest would be 2.3 cm off.
    assert strongest(out, "range") == pytest.approx(7.77, abs=0.004)
    assert strongest(out, "velocity") == pytest.approx(velocity, abs=0.02)


def test_errors_are_honest(gpuproc, rng):
    echo = beat(11.31, 2.6, 25) + noise(rng, 50, 64, SAMPLES)
    out = points(gpuproc, echo, "--axes", "period,pulse,sample")
    own = abs(out["detections/range"] - 11.31) < GATE_METRES
    assert own.sum() == 50
    for name, true in ("range", 11.31), ("velocity", 2.6):
        misses = (out[f"detections/{name}"][own] - true) / out[f"detections/{name}_error"][own]
        assert 0.5 < np.sqrt(np.mean(misses**2)) < 1.6, name


@pytest.mark.parametrize("velocity", [0.0, 1.9])
def test_a_strong_near_reflector_leaves_no_ghosts(gpuproc, rng, velocity):
    echo = beat(0.63, velocity, 90) + beat(15.2, -3, 25) + noise(rng, 64, SAMPLES)
    assert sorted(points(gpuproc, echo)["detections/range"]) == pytest.approx(
        [0.63, 15.2], abs=0.03
    )


def test_an_extended_reflector_does_not_flood_the_table(gpuproc, rng):
    wall = sum(beat(distance, 0, 45) for distance in rng.uniform(8, 12, 200))
    ranges = points(gpuproc, wall + noise(rng, 64, SAMPLES))["detections/range"]
    assert 1 <= len(ranges) <= 4 / GATE_METRES / 3
    assert (abs(ranges - 10) < 2.2).all()


def test_transmitters_in_turn_do_not_bend_a_direction(gpuproc, rng):
    antennas = np.arange(8)[:, None] * [LIGHT / CARRIER / 2, 0, 0]
    # A nearer antenna has a shorter path.
    paths = 9.4 - 0.3 * antennas[:, 0] / 2
    echo = np.stack(
        [beat(path, 8, 40, late=c // 4 * PERIOD / RATE / 2) for c, path in enumerate(paths)], 1
    )
    job = ["--axes", "pulse,channel,sample", "--antennas", "at", "--transmitters", 2]
    out = points(gpuproc, echo + noise(rng, *echo.shape), *job, at=antennas)
    assert strongest(out, "direction_x") == pytest.approx(0.3, abs=0.003)


def test_apres_gives_the_publishers_profiles(gpuproc, samples):
    source = samples / "channels/apres_burst.h5"
    sweeps = [
        "--echo",
        "/chirp[:,:40000]",
        "--sweep-rate",
        2e8,
        "--ipp",
        40000,
        "--ranges",
        "0:9600",
    ]
    profiles = ["--range-window", "blackman", "--range-nfft", 80000, "--keep", "compressed"]
    out = gpuproc.process("pulse-doppler", source, *sweeps, *profiles)
    with h5py.File(source) as own:
        assert relative_error(out["compressed"] / 200, own["xapres_profile"][()]) < 1e-4
        assert out["range"] == pytest.approx(own["xapres_range"][()], rel=1e-3)


def test_the_mmwave_frame_has_its_two_targets(gpuproc, samples):
    radar = [
        "--sample-rate",
        2.5e6,
        "--sweep-rate",
        60e12,
        "--carrier",
        77.4201e9,
        "--prf",
        1 / 184e-6,
    ]
    frame = [
        samples / "channels/mmwave_frame.npy",
        "--axes",
        "pulse,channel,sample",
        "--transmitters",
        2,
    ]
    out = gpuproc.process("pulse-doppler", *frame, *radar, "--png", "map.png")
    two = out["detections/gate"] == 60
    assert len(two) < 12
    assert out["detections/range"][two] == pytest.approx([2.93, 2.93], abs=0.03)
    assert sorted(out["detections/velocity"][two]) == pytest.approx([-0.82, 0.58], abs=0.045)
    assert (gpuproc.folder / "map.png").read_bytes().startswith(b"\x89PNG")


def test_options_of_sweeps_need_sweeps(gpuproc, rng):
    source = gpuproc.file(FACTS, echo=noise(rng, 8, SAMPLES))
    assert "--sweep-rate" in gpuproc.refuses(2, "pulse-doppler", source, "--transmitters", 2)
    assert "too short" in gpuproc.refuses(2, "pulse-doppler", source, *RADAR, "--range-nfft", 100)
    assert "equal groups" in gpuproc.refuses(
        2, "pulse-doppler", source, *RADAR, "--transmitters", 2
    )
