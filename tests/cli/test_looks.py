"""The looks that filters and tests find for themselves, on speckle as radars make it."""

import h5py
import numpy as np
import pytest
from reference import polsar
from support import maps, speckle
from support.speckle import DUAL, FOREST

SHAPE = (200, 220)
PAIR, QUAD = ("VV", "VH"), ("HH", "HV", "VV")


def files_of(gpuproc, stack, names=PAIR, attrs=None):
    return [gpuproc.file(attrs, **dict(zip(names, date, strict=False))) for date in stack]


def flagged(out, where=...):
    p_value = out["p_value"][where]
    return (p_value[np.isfinite(p_value)] < 0.01).mean()


SERIES = {
    "complex": (PAIR, lambda rng: speckle.focused(rng, DUAL, SHAPE)),
    "quad": (QUAD, lambda rng: speckle.focused(rng, FOREST, SHAPE, (0.55, 0.65), 0.35)),
    "lone": (PAIR, lambda rng: speckle.focused(rng, DUAL[:1, :1], SHAPE, (0.8, 0.45))),
    "detected": (PAIR, lambda rng: speckle.detected(rng, DUAL, SHAPE)),
}


@pytest.mark.parametrize(
    "kind, jobs",
    [
        ("complex", ["--looks 2x2", "--looks 3x6", "--boxcar 5", "--looks 2x1 --boxcar 3x7"]),
        ("quad", ["--looks 2x2", "--boxcar 3"]),
        ("lone", ["", "--looks 2x5"]),
        ("detected", ["", "--looks 2x2", "--boxcar 3", "--enl 3.6 --boxcar 5"]),
    ],
)
def test_unchanged_ground_is_flagged_once_in_a_hundred(gpuproc, rng, kind, jobs):
    names, make = SERIES[kind]
    dates = files_of(gpuproc, [make(rng) for _ in range(21)], names)
    for options in jobs:
        for count in 2, 5, 21:
            out = gpuproc.compare(dates[:count], *options.split())
            assert 0.003 < flagged(out) < 0.02, (options, count, out.report["equivalent_looks"])


@pytest.mark.parametrize("side, band", [(1, (1, 1)), (4, (0.75, 0.9))])
def test_heavy_texture_is_no_change(gpuproc, rng, side, band):
    texture = speckle.fields(rng.gamma(1.2, size=(SHAPE[0] // side, SHAPE[1] // side)), side)
    stack = [speckle.focused(rng, DUAL, SHAPE, band, 0, texture) for _ in range(18)]
    dates = files_of(gpuproc, stack)
    for options in "--looks 3x3", "--boxcar 3", "--boxcar 7":
        for count, most in (2, 0.02), (18, 0.03):
            assert 0.003 < flagged(gpuproc.compare(dates[:count], *options.split())) < most


@pytest.mark.parametrize("side, share, gain", [(100, 0.6, 8), (20, 0.5, 5), (200, 1, 1.4)])
def test_real_change_does_not_pass_for_speckle(gpuproc, rng, side, share, gain):
    stack = [speckle.focused(rng, DUAL, (200, 200)) for _ in range(4)]
    count = (200 // side) ** 2
    changed = speckle.fields(rng.permutation(count).reshape(-1, 200 // side) < share * count, side)
    factor = np.sqrt(np.where(changed, gain, 1)).astype("f4")
    quiet, busy = files_of(gpuproc, stack), files_of(gpuproc, [stack[0], *(stack[1:] * factor)])
    for count, options in (2, "--looks 2x4"), (4, "--boxcar 5"):
        expected, found = (
            gpuproc.compare(dates[:count], *options.split()).report["equivalent_looks"]
            for dates in (quiet, busy)
        )
        assert found == pytest.approx(expected, rel=0.1)


SMALL_CHANGES = [(1, 0.02, 8), (2, 0.06, 12), (3, 0.25, 0.2), (6, 0.5, 4)]
"""The side of each patch, the share of the scene that they cover, and their gain."""


def patches(rng, side, share, gain, size=252):
    changed = speckle.fields(rng.random((size // side, size // side)) < share, side)
    return np.where(changed, gain, 1).astype("f4")


def looks_of_change(gpuproc, stack, names=PAIR, options="--boxcar 5"):
    out = gpuproc.compare(files_of(gpuproc, stack, names), *options.split())
    return out.report["equivalent_looks"]


@pytest.mark.parametrize("is_textured", [False, True])
@pytest.mark.parametrize(
    "make, names",
    [
        (speckle.independent, PAIR),
        (speckle.focused, PAIR),
        (speckle.detected, PAIR),
        (speckle.detected, PAIR[:1]),
    ],
)
def test_changes_smaller_than_a_window_do_not_pass_for_speckle(
    gpuproc, rng, make, names, is_textured
):
    ground = speckle.fields(rng.gamma(2, size=(126, 126)), 2) if is_textured else 1
    before, after = (make(rng, DUAL, (252, 252), texture=ground) for _ in range(2))
    expected = looks_of_change(gpuproc, [before, after], names)
    tolerance = 0 if make is speckle.independent and not is_textured else 0.15
    for small in SMALL_CHANGES:
        changed = make(rng, DUAL, (252, 252), texture=ground * patches(rng, *small))
        for stack in [before, changed], [changed, after]:
            assert looks_of_change(gpuproc, stack, names) == pytest.approx(expected, rel=tolerance)


def test_small_changes_that_come_and_go(gpuproc, rng):
    """Every date has its own, as with ships or cars."""
    stack = np.array([speckle.detected(rng, DUAL, (252, 252)) for _ in range(6)])
    busy = stack * np.array([[patches(rng, 2, 0.05, 10)] for _ in stack])
    for count, options in (2, "--looks 4x4"), (6, "--boxcar 3"), (6, ""):
        expected, found = (
            looks_of_change(gpuproc, s[:count], PAIR, options) for s in (stack, busy)
        )
        assert found == pytest.approx(expected, rel=0.15)


def test_small_changes_in_one_of_two_channels(gpuproc, rng):
    before, after = (speckle.detected(rng, DUAL, (252, 252)) for _ in range(2))
    changed = after * np.array([patches(rng, 3, 0.15, 6), patches(rng, 3, 0.1, 0.3)])
    expected, found = (looks_of_change(gpuproc, [before, later]) for later in (after, changed))
    assert found == pytest.approx(expected, rel=0.1)


def test_intensities_that_share_their_speckle(gpuproc, rng):
    alike = np.array([[1, 0.95], [0.95, 1]])
    stack = [speckle.detected(rng, alike, SHAPE) for _ in range(8)]
    out = gpuproc.compare(files_of(gpuproc, stack, ("HH", "VV")), "--boxcar", 5)
    assert 0.003 < flagged(out) < 0.02


def test_single_looks_cannot_be_given_more(gpuproc, rng):
    dates = files_of(gpuproc, [speckle.focused(rng, DUAL, (40, 40)) for _ in range(2)])
    options = ["--looks", "2x2", "--enl", 4]
    assert "--equivalent-looks 4" in gpuproc.compare(dates, *options, code=2).report["message"]
    message = gpuproc.refuses(2, "covariance", dates[0], *options, "--refined-lee", 5)
    assert "--equivalent-looks 4" in message


def test_independent_pixels_keep_their_number(gpuproc, rng):
    dates = files_of(gpuproc, [speckle.independent(rng, DUAL, (90, 140)) for _ in range(3)])
    assert gpuproc.compare(dates, "--looks", "2x3").report["equivalent_looks"] == 6
    assert gpuproc.compare(dates, "--boxcar", "5x3").report["equivalent_looks"] == 15
    for options, looks in ("--looks 3x2 --refined-lee 5", 6), ("--boxcar 3 --nonlocal 5", 9):
        out = gpuproc.process("covariance", dates[0], *options.split())
        assert out.report["equivalent_looks"] == looks
    dates = files_of(gpuproc, [speckle.intensities(rng, (1, 0.2), 5, (90, 140)) for _ in range(3)])
    for given in [], ["--enl", 5]:
        assert gpuproc.compare(dates, "--looks", "2x2", *given).report["equivalent_looks"] == 20


def test_what_was_measured_is_recorded_and_depends_on_no_split(gpuproc, rng):
    dates = files_of(gpuproc, [speckle.detected(rng, DUAL, (300, 530)) for _ in range(3)])
    out = gpuproc.compare(dates, "--boxcar", 3)
    whole, recorded = out["p_value"], out.options
    assert recorded["enl"] == pytest.approx(3.6, rel=0.1) and recorded["input-scale"] == "power"
    assert recorded["equivalent-looks"] == out.report["equivalent_looks"] < 9 * 3.6 / 2
    assert out.log.count("equivalent looks") == 1
    for shard in "0/2", "1/2":
        gpuproc.compare(dates, "--boxcar", 3, "--shard", shard, out="merged.h5")
    gpuproc.run("merge", "merged.h5")
    out.path = gpuproc.folder / "merged.h5"
    assert out["p_value"].tobytes() == whole.tobytes()
    for more in "--chunk-rows 7", "--threads 1", "--enl {enl}", "--equivalent-looks {looks}":
        words = more.format(enl=recorded["enl"], looks=recorded["equivalent-looks"]).split()
        assert gpuproc.compare(dates, "--boxcar", 3, *words)["p_value"].tobytes() == whole.tobytes()


def test_a_record_that_counts_pixels_is_corrected(gpuproc, rng):
    """Of complex channels it is too high, and of intensities that recorded none too low."""
    for make in speckle.focused, speckle.detected:
        dates = files_of(gpuproc, [make(rng, DUAL, (300, 300)) for _ in range(3)])
        stored = [gpuproc.process("covariance", date, "--looks", "2x3") for date in dates]
        assert stored[0].report["looks"] == 6
        assert 0.003 < flagged(gpuproc.compare([out.path for out in stored])) < 0.02
        power = stored[0]["C11"] if make is speckle.detected else stored[0]["C"][..., 0, 0].real
        out = gpuproc.process("covariance", stored[0].path, "--refined-lee", 5)
        truth = speckle.equivalent_looks(power)
        assert out.report["equivalent_looks"] == pytest.approx(truth, rel=0.15)


@pytest.mark.parametrize("options, rows", [("", 70), ("--looks 2x1 --chunk-rows 9", 35)])
def test_each_pixel_of_a_gcov_has_its_own_looks(gpuproc, rng, options, rows):
    looks = np.repeat(np.float32([2.5, 7, 14]), 70)[:, None] * np.ones(400, "f4")
    dates = []
    for date in range(3):
        hh, hv = speckle.intensities(rng, (0.2, 0.04), looks, looks.shape)
        terms = dict(HHHH=hh, HVHV=hv, numberOfLooks=looks)
        dates.append(maps.add_grid(gpuproc.folder / f"{date}.h5", "GCOV", terms))
    out = gpuproc.compare(dates, *options.split())
    for part in range(3):
        assert flagged(out, slice(part * rows, (part + 1) * rows)) == pytest.approx(0.01, rel=0.3)


def test_the_measured_sea(gpuproc, samples):
    sea = sorted((samples / "series/opera_sea").glob("*_VH.tif"))
    images = [[*maps.read_raster(date).values()][0] for date in sea]
    dates = [gpuproc.file(VH=image / image.mean()) for image in images]
    for options, looks in ("", 2.7), ("--looks 2x2", 8.8), ("--boxcar 3", None):
        for count in 2, 8, 21:
            out = gpuproc.compare(dates[:count], *options.split())
            assert 0.003 < flagged(out) < 0.02
            assert not looks or out.report["equivalent_looks"] == pytest.approx(looks, rel=0.12)


def test_speckle_with_the_spectrum_of_alos(gpuproc, rng, samples):
    with h5py.File(samples / "polsar/alos_rio_branco_rslc.h5") as file:
        image = np.zeros((100, 50), "c8")
        file["science/LSAR/RSLC/swaths/frequencyA/VH"].id.read(h5py.h5s.ALL, h5py.h5s.ALL, image)
    spectrum = abs(np.fft.fft2(image[60:])) ** 2
    response = np.outer(spectrum.mean(1).repeat(5), spectrum.mean(0).repeat(4)) ** 0.5
    white = np.array([speckle.independent(rng, DUAL, (200, 200)) for _ in range(12)])
    dates = files_of(gpuproc, np.fft.ifft2(np.fft.fft2(white) * response).astype("c8"))
    for count, options in (2, "--boxcar 5"), (12, "--looks 4x2"):
        assert 0.003 < flagged(gpuproc.compare(dates[:count], *options.split())) < 0.02


def test_a_measured_complex_image_has_the_looks_of_its_sampling(gpuproc, samples):
    with h5py.File(samples / "series/sentinel1_pair.h5") as file:
        image = file["VV"][0]
    out = gpuproc.process(
        "covariance", gpuproc.file(VV=image), "--looks", "2x8", "--refined-lee", 5
    )

    def correlation(a, b):
        """Row by row, since the beam's steering turns the phase from one row to the next."""
        powers = (abs(a) ** 2).sum(1) * (abs(b) ** 2).sum(1)
        return np.median(abs((a * b.conj()).sum(1)) ** 2 / powers)

    down, across = correlation(image[1:], image[:-1]), correlation(image[:, 1:], image[:, :-1])
    expected = 2 / (1 + down) * 8 / (1 + 14 / 8 * across)
    assert out.report["equivalent_looks"] == pytest.approx(expected, rel=0.08)


def test_non_local_means_smooth_oversampled_speckle(gpuproc, rng):
    step = np.where(np.arange(560) < 440, 1, 4)
    (source,) = files_of(gpuproc, [speckle.focused(rng, FOREST, (220, 560), texture=step)], QUAD)
    job = ["covariance", source, "--looks", "2x4", "--format", "planes"]
    before, after = gpuproc.process(*job)["C11"], gpuproc.process(*job, "--nonlocal", 21)["C11"]
    assert speckle.equivalent_looks(before[:, :100]) < 5
    assert speckle.equivalent_looks(after[5:-5, 5:100]) > 100
    assert abs(speckle.decibels(after[:, :100].mean() / before[:, :100].mean())) < 0.15
    assert after[:, 108].mean() < 1.3 and after[:, 111].mean() > 3.5


@pytest.mark.parametrize("texture", [None, 1.5])
def test_refined_lee_measures_looks_that_are_not_recorded(gpuproc, rng, texture):
    ground = rng.gamma(texture, size=SHAPE).astype("f4") if texture else 1
    for images, looks in [
        (speckle.intensities(rng, (1, 0.2), 6.5, SHAPE) * ground, 6.5),
        (speckle.detected(rng, DUAL, SHAPE, ground), 3.6),
    ]:
        for names in [PAIR] if texture else [PAIR, PAIR[:1]]:
            out = gpuproc.process(
                "covariance", *files_of(gpuproc, [images], names), "--refined-lee", 7
            )
            assert out.report["equivalent_looks"] == pytest.approx(looks, rel=0.1)
            assert out.options["enl"] == out.report["equivalent_looks"]


def test_simulated_oversampling_and_texture(gpuproc):
    def volume(name, *options):
        gpuproc.run("simulate", "polsar", name, "--shape", "240x600", *options)
        job = ["covariance", name, "--columns", "420:580", "--rows", "0:70"]
        return gpuproc.process(*job)["C"].astype(complex)

    def correlation(a, b):
        return np.corrcoef(a.ravel(), b.ravel())[0, 1]

    c = volume("a.h5", "--oversample", "2x1")
    power = c[..., 0, 0].real
    assert polsar.span(c).mean() == pytest.approx(1, rel=0.05)
    assert (
        correlation(power[1:], power[:-1]) > 0.4 > 0.04 > correlation(power[:, 1:], power[:, :-1])
    )
    np.testing.assert_array_equal(volume("b.h5", "--oversample", "2x1", "--threads", 1), c)
    first, second = (volume(f"{date}.h5", "--texture", 2, "--date", date) for date in (0, 1))
    assert polsar.span(first).mean() == pytest.approx(1, rel=0.05)
    # For a shape of 2, a power's variance is twice its squared mean, and dates share a quarter.
    assert speckle.equivalent_looks(first[..., 0, 0].real) == pytest.approx(0.5, rel=0.15)
    assert correlation(first[..., 0, 0].real, second[..., 0, 0].real) == pytest.approx(
        0.25, abs=0.06
    )
    for wrong in "--oversample 0.5", "--oversample 2x", "--texture 0":
        gpuproc.run("simulate", "polsar", "c.h5", *wrong.split(), code=2)
