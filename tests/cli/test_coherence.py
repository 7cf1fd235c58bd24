import h5py
import numpy as np
import pytest
from reference import noise, relative_error, series
from support import maps, speckle
from support.scenes import add_swath
from support.splits import assert_splits_agree


def complex_coherence(out):
    return out["coherence"] * np.exp(1j * out["phase"])


@pytest.mark.parametrize(
    "options, looks, window",
    [
        ("--looks 2x8", (2, 8), (1, 1)),
        ("--looks 3x5", (3, 5), (1, 1)),
        ("--looks 4x1", (4, 1), (1, 1)),
        ("--boxcar 5x3", (1, 1), (5, 3)),
        ("--looks 3x2 --boxcar 3", (3, 2), (3, 3)),
    ],
)
def test_every_pixel_with_gaps_however_the_job_is_split(gpuproc, rng, options, looks, window):
    stack = series.decorrelating(rng, np.array([0, 2, -3, 1]), (23, 50)) * 1e6
    stack[0, :, :17] = stack[2, 5, 30] = 0
    stack[3, 10:, 40:] = np.nan
    dates = [gpuproc.file(VV=stack)]
    out = assert_splits_agree(gpuproc, "coherence", dates, *options.split(), "--pairs", "all")
    pairs = zip(out["first"], out["second"], strict=True)
    expected = [series.coherence(stack[a], stack[b], looks, window) for a, b in pairs]
    assert len(expected) == 6 and relative_error(complex_coherence(out), expected) < 2e-6


@pytest.mark.parametrize("looks", [(2, 6), (1, 530)])
def test_a_crop_of_wide_images_whether_they_are_compressed_or_not(gpuproc, rng, looks):
    stack = series.decorrelating(rng, np.array([0, 2, -3]), (9, 1200))
    stack[1, 3, 600:700] = 0
    stack[2, 4, 50] = np.inf
    with h5py.File(compressed := gpuproc.folder / "compressed.h5", "w") as file:
        file.create_dataset("VV", data=stack, compression="gzip")
    options = "--looks", "{}x{}".format(*looks), "--rows", "1:8", "--columns", "3:1190"
    plain, inflated = (
        complex_coherence(gpuproc.series("coherence", [path], *options))
        for path in (gpuproc.file(VV=stack), compressed)
    )
    np.testing.assert_array_equal(plain, inflated)
    stack[2, 4, 50] = 0
    expected = [series.coherence(*stack[i : i + 2, 1:8, 3:1190], looks) for i in (0, 1)]
    assert relative_error(plain, expected) < 2e-6


@pytest.mark.parametrize(
    "rule, pairs", [("next", "01 12 23"), ("first", "01 02 03"), ("2", "01 02 12 13 23")]
)
def test_pairs(gpuproc, rng, rule, pairs):
    out = gpuproc.series("coherence", [gpuproc.file(VV=noise(rng, 4, 9, 9))], "--pairs", rule)
    assert [f"{a}{b}" for a, b in zip(out["first"], out["second"], strict=True)] == pairs.split()


@pytest.mark.parametrize("options", ["", "--looks 2x8"])
def test_the_log_gives_what_noise_shows_in_oversampled_images(gpuproc, rng, options):
    stack = speckle.focused(rng, np.eye(2), (300, 400))
    out = gpuproc.series("coherence", [gpuproc.file(VV=stack)], *options.split())
    level = out.report["noise_coherence"]
    assert out["coherence"].mean() == pytest.approx(level, rel=0.03)
    assert f"coherence of {level:.2f}" in out.log
    assert out.options["equivalent-looks"] == out.report["equivalent_looks"]
    assert options or (level < 0.17 and "boxcar" in out.options)


def test_the_measured_pair(gpuproc, samples):
    path = samples / "series/sentinel1_pair.h5"
    out = gpuproc.series("coherence", [path], "--looks", "2x8")
    assert out["coherence"].mean() == pytest.approx(0.7554, abs=5e-5)
    with h5py.File(path) as file:
        first, second = file["VV"]
    unrelated = abs(series.coherence(first, np.roll(second, 120, 1), (2, 8)))
    assert out.report["noise_coherence"] == pytest.approx(np.nanmean(unrelated), rel=0.05)


def test_a_known_phase_is_removed_before_the_averaging(gpuproc, rng):
    still = series.decorrelating(rng, np.zeros(3), (12, 40))
    fringes = 1e6 + np.arange(3)[:, None, None] * np.arange(40.0) * np.ones((12, 1))
    for phase in fringes, np.array([0.5, 2, -1]):
        turns = np.exp(1j * phase).reshape(phase.shape + (1, 1) * (phase.ndim == 1))
        path = gpuproc.file(VV=(still * turns).astype("c8"), known=phase)
        out = gpuproc.series("coherence", [path], "--looks", "4x8", "--remove-phase", "known")
        expected = [series.coherence(*still[i : i + 2], (4, 8)) for i in (0, 1)]
        assert relative_error(complex_coherence(out), expected) < 2e-6


def test_dated_images_without_a_channel_give_a_geotiff(gpuproc, rng):
    stack = series.decorrelating(rng, np.arange(3), (8, 12))
    (folder := gpuproc.folder / "slc").mkdir()
    for day, image in zip(("20240301", "20240313", "20240325"), stack, strict=True):
        maps.write_raster(folder / f"{day}.slc.tif", [image])
    out = gpuproc.series("coherence", [folder], "--looks", "2x4", "--png", "o.png", out="o.tif")
    x, width, _, y, _, height = maps.TRANSFORM
    maps.assert_placed(out.path, (x, 4 * width, 0, y, 0, 2 * height))
    bands = maps.read_raster(out.path)
    found = bands["coherence_20240313_20240325"] * np.exp(1j * bands["phase_20240313_20240325"])
    assert relative_error(found, series.coherence(*stack[1:], (2, 4))) < 2e-6


def test_one_channel_of_nisar_products_within_their_valid_ranges(gpuproc, rng):
    stack = noise(rng, 2, 2, 8, 20)
    dates = [
        add_swath(gpuproc.folder / f"{i}.h5", {"HH": hh, "HV": hv}, valid=[(3 + i, 18)])
        for i, (hh, hv) in enumerate(stack)
    ]
    stack[..., :4] = stack[..., 18:] = 0
    for channel, options in enumerate([[], ["--polarisation", "hv"]]):
        out = gpuproc.series("coherence", dates, "--boxcar", 3, *options)
        expected = series.coherence(*stack[:, channel], window=(3, 3))
        assert relative_error(complex_coherence(out)[0], expected) < 2e-6
        assert out.options["polarisation"] == ["HH", "HV"][channel]


def test_refusals(gpuproc, rng):
    stack = noise(rng, 3, 8, 9)
    good = gpuproc.file(VV=stack, short=[1.0, 2], gap=[0, np.nan, 1])
    for code, path, options, words in [
        (3, gpuproc.file(VV=abs(stack)), "", "no phase"),
        (3, gpuproc.file(VV=stack.transpose(1, 2, 0)), "", "which axis"),
        (3, gpuproc.file(echo=noise(rng, 50, 4, 60)), "", "which axis"),
        (3, gpuproc.file(VV=stack, VH=stack[1:]), "", "same dates"),
        (3, good, "--remove-phase short", "(3, 8, 9)"),
        (3, good, "--remove-phase gap", "date 1"),
        (2, good, "--polarisation HH", "VV"),
        (2, good, "--pairs last", "--pairs"),
        (2, good, "--pairs 0", "--pairs"),
    ]:
        out = gpuproc.series("coherence", [path], *options.split(), code=code)
        assert words in out.report["message"] and not out.path.exists()
