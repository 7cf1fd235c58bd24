import h5py
import numpy as np
import pytest
from reference import noise, series
from reference.series import phase_error
from support import maps
from support.splits import assert_splits_agree


def link(gpuproc, stack, *options, **keywords):
    return gpuproc.series("phase-link", [gpuproc.file(VV=stack)], *options, **keywords)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def compare(out, stack, strides=(1, 1), **settings):
    """For each cell: the worst error of a phase, that of the fit, and whether EMI gave way."""
    phase, fit, neighbours = (out[n] for n in ("phase", "temporal_coherence", "neighbours"))
    found = []
    for cell in np.ndindex(fit.shape):
        centre = (i * stride + stride // 2 for i, stride in zip(cell, strides, strict=True))
        if neighbours[cell] < len(stack):
            continue
        phases, expected, count, falls_back = series.linked(stack, *centre, **settings)
        assert neighbours[cell] == count
        worst = phase_error(phase[:, cell[0], cell[1]], np.angle(phases)).max()
        found.append((worst, abs(fit[cell] - expected), falls_back))
    return np.array(found).T


@pytest.mark.parametrize(
    "dates, method, scale", [(2, "emi", 1), (9, "evd", 1e-12), (16, "emi", 1e12), (30, "emi", 1)]
)
def test_cells_up_to_the_edges_are_those_of_the_definition(gpuproc, rng, dates, method, scale):
    stack = series.decorrelating(rng, rng.uniform(-3, 3, dates), (25, 47)) * np.float32(scale)
    stack[..., 30:] *= 3
    stack[1] /= 100  # A date's gain does not matter.
    out = link(gpuproc, stack, "--strides", "3x4", "--method", method)
    phase, fit, _ = compare(out, stack, (3, 4), evd=method == "evd")
    assert len(phase) > 70 and np.quantile(phase, 0.95) < 1e-3 and fit.max() < 1e-3
    amplitude = abs(stack[:, 1:24:3, 2:44:4].astype(complex))
    expected = amplitude.std(0) / amplitude.mean(0)
    np.testing.assert_allclose(out["amplitude_dispersion"], expected, atol=1e-3)


def test_emi_gives_way_where_the_magnitudes_are_not_positive_definite(gpuproc, rng):
    stack = series.decorrelating(rng, np.arange(20), (16, 16), 0.95, 0, 4)
    out = link(gpuproc, stack, "--window", "5x5", "--significance", 1e-9)
    phase, _, falls_back = compare(out, stack, window=(5, 5), significance=1e-9)
    assert falls_back.sum() > 20 and np.quantile(phase[falls_back == 1], 0.9) < 1e-3


def test_noise_alone_still_gives_the_eigenvector(gpuproc, rng):
    stack = noise(rng, 12, 20, 40)
    phase, _, _ = compare(link(gpuproc, stack, "--strides", "2x3"), stack, (2, 3))
    assert np.median(phase) < 2e-3 and np.quantile(phase, 0.9) < 2e-2


def test_the_sample_agrees_with_dolphin(gpuproc, samples):
    path, inner = samples / "series/dolphin_simulated.h5", np.s_[..., 7:-7, 14:-14]
    out = gpuproc.series("phase-link", [path])
    with h5py.File(path) as file:
        peer = {name: item[inner] for name, item in file["dolphin"].items()}
    assert np.quantile(phase_error(out["phase"][inner], peer["phase"]).max(0), 0.99) < 1e-3
    assert abs(out["temporal_coherence"][inner] - peer["temporal_coherence"]).max() < 1e-3
    np.testing.assert_array_equal(out["neighbours"][inner], peer["neighbours"])


@pytest.mark.parametrize("options", ["", "--ministack 7"])
def test_a_bright_point_keeps_its_own_phase(gpuproc, rng, options):
    stack = series.decorrelating(rng, np.zeros(20), (15, 30))
    own = rng.uniform(-3, 3, 20)
    stack[:, 7, 15] += 100 * np.exp(1j * own)
    out = link(gpuproc, stack, *options.split())
    assert (
        phase_error(out["phase"][:, 7, 15], np.angle(stack[:, 7, 15] / stack[0, 7, 15])).max()
        < 1e-5
    )
    assert out["neighbours"][7, 15] == 0 and out["temporal_coherence"][7, 15] > 0.99
    assert out["amplitude_dispersion"][7, 15] < 0.02 and rms(out["phase"][:, 7, 16]) < 0.2


@pytest.mark.parametrize("options", ["", "--ministack 4", "--ministack 5 --strides 2x3"])
def test_a_pixel_that_some_dates_lack_uses_the_rest(gpuproc, rng, options):
    truth = rng.uniform(-3, 3, 14)
    stack = series.decorrelating(rng, truth, (24, 120), 0.9, 0.6)
    stack[0, :, :60] = stack[6, 12:] = np.nan
    stack[9] = stack[:, :2, 90:93] = stack[0, 5, 100] = 0
    stack[:5, :, :18] = 0
    out = link(gpuproc, stack, *options.split())
    step = np.s_[..., 1::2, 1::3] if "strides" in options else np.s_[...]
    missing, phase = ~(abs(stack[step]) > 0), out["phase"]
    np.testing.assert_array_equal(np.isnan(phase), missing)
    np.testing.assert_array_equal(np.isnan(out["temporal_coherence"]), missing.all(0))
    residual = phase - truth[:, None, None]
    assert np.nanmax(phase_error(residual, residual[-1])) < 0.6
    has_first = ~missing[0]
    assert (phase[0][has_first] == 0).all()
    assert np.nanmax(phase_error(residual[:, has_first], -truth[0])) < 0.4


@pytest.mark.parametrize("strides", ["1x1", "2x3", "9x2"])
def test_results_do_not_depend_on_how_the_job_is_split(gpuproc, rng, strides):
    stack = series.decorrelating(rng, np.arange(11), (29, 20))
    stack[0, :9] = np.nan
    options = ["--window", "5x7", "--ministack", 4, "--strides", strides]
    assert_splits_agree(gpuproc, "phase-link", [gpuproc.file(VV=stack)], *options)


@pytest.mark.parametrize("lasting, limit", [(0.2, 0.081), (0, 0.18)])
def test_two_hundred_dates_in_little_memory(gpuproc, rng, lasting, limit):
    """The limits are the errors of dolphin 0.42.9 on these stacks, with its ministacks of 15."""
    truth = np.cumsum(rng.normal(size=200))
    stack = series.decorrelating(rng, truth, (60, 120), 0.85, lasting, 6)
    out = link(gpuproc, stack, "--strides", "3x6", "--max-memory", "8M", "--as-given")
    errors = phase_error(out["phase"], (truth - truth[0])[:, None, None])
    assert out.report["ministacks"] == 7 and rms(errors[:, 3:-3, 3:-3]) < limit


def test_a_simulated_subsidence_is_found(gpuproc):
    gpuproc.run(
        "simulate", "polsar", "stack.h5", "--stack", 12, "--shape", "120x200", "--subsidence", 0.01
    )
    out = gpuproc.series("phase-link", ["stack.h5"], "--strides", "5x5")
    with h5py.File(gpuproc.folder / "stack.h5") as file:
        truth, wavelength = file["true_phase"][:, 2::5, 2::5], file.attrs["wavelength"]
        np.testing.assert_array_equal(out["date"], file["date"])
        assert file["true_phase"][-1, 60, 100] * wavelength / (4 * np.pi) == pytest.approx(-0.01)
    assert rms(phase_error(out["phase"], truth)) < 0.12


def test_a_geotiff_has_the_dates_and_the_map(gpuproc, rng):
    stack = series.decorrelating(rng, np.arange(3), (8, 12))
    days = "20240325", "20240301", "20240313"
    dates = [
        maps.write_raster(gpuproc.folder / f"{day}_VV.tif", [stack[i]])
        for i, day in zip((2, 0, 1), days, strict=True)
    ]
    out = gpuproc.series("phase-link", dates, "--strides", "2x3", "--png", "o.png", out="o.tif")
    x, width, _, y, _, height = maps.TRANSFORM
    maps.assert_placed(out.path, (x, 3 * width, 0, y, 0, 2 * height))
    bands, expected = maps.read_raster(out.path), link(gpuproc, stack, "--strides", "2x3")
    np.testing.assert_array_equal([bands[f"phase_{d}"] for d in sorted(days)], expected["phase"])
    np.testing.assert_array_equal(bands["neighbours"], expected["neighbours"])


def test_refusals(gpuproc, rng):
    stack = noise(rng, 3, 8, 9)
    for options in "--window 4x5", "--window 1x1", "--strides 9x1", "--ministack 1", "--looks 2x2":
        out = link(gpuproc, stack, *options.split(), code=2)
        assert options.split()[0] in out.report["message"] and not out.path.exists()
    assert "no phase" in link(gpuproc, abs(stack), code=3).report["message"]
