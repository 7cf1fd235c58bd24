import h5py
import numpy as np
import pytest
from reference import noise, relative_error, series
from support import maps, speckle
from support.splits import assert_splits_agree


@pytest.mark.parametrize(
    "options, looks, window", [("", (1, 1), (7, 7)), ("--looks 2x3 --window 3x5", (2, 3), (3, 5))]
)
def test_every_pixel_with_gaps_however_the_job_is_split(gpuproc, rng, options, looks, window):
    stack = np.array([speckle.intensities(rng, (0.2, 0.03), 4, (21, 50)) for _ in range(5)])
    stack[3:, :, :8] *= 10
    stack[0, ..., :20] = stack[2, :, 5, 5] = stack[:, :, 12:14, 42:45] = np.nan
    dates = [gpuproc.file(VV=vv, VH=vh) for vv, vh in stack]
    out = assert_splits_agree(gpuproc, "despeckle", dates, *options.split())
    for channel, name in enumerate(["C11", "C22"]):
        looked = np.array([series.block_mean(image, looks) for image in stack[:, channel]])
        assert relative_error(out[name], series.despeckled(looked, window)) < 1e-6


def test_complex_channels_give_their_powers(gpuproc, rng):
    stack = noise(rng, 3, 3, 9, 12)
    out = gpuproc.series("despeckle", [gpuproc.file(HH=a, HV=b, VV=c) for a, b, c in stack])
    for channel, name in enumerate(["C11", "C22", "C33"]):
        powers = abs(stack[:, channel]) ** 2 * (2 if name == "C22" else 1)
        assert relative_error(out[name], series.despeckled(powers, (7, 7))) < 1e-6


def test_measured_land_keeps_its_means_and_gains_looks(gpuproc, samples):
    maps.gdal()
    folder = samples / "series/opera_land"
    out = gpuproc.series("despeckle", [folder], "--png", "o.png", out="o.tif")
    bands = maps.read_raster(out.path)
    assert list(bands)[:2] == ["C11_20211119", "C11_20211125"]

    def spread(stack):
        """The variance of the log ratio of successive dates goes as one over the looks."""
        ratios = np.diff(np.log(stack), axis=0).reshape(len(stack) - 1, -1)
        return np.median(np.median(abs(ratios - np.median(ratios, 1, keepdims=True)), 1)) ** 2

    for name, channel in ("C11", "VV"), ("C22", "VH"):
        files = sorted(folder.glob(f"*_{channel}.tif"))
        before = np.array([[*maps.read_raster(file).values()][0] for file in files])
        after = np.array([image for band, image in bands.items() if band.startswith(name)])
        assert abs(speckle.decibels(after.mean((1, 2)) / before.mean((1, 2)))).max() < 0.1
        assert spread(before) > 4 * spread(after)
    first, ours = (maps.gdal().Open(str(path)) for path in (files[0], out.path))
    assert ours.GetGeoTransform() == first.GetGeoTransform()


def test_its_output_is_a_series_again(gpuproc):
    gpuproc.run("simulate", "polsar", "stack.h5", "--stack", 4, "--shape", "20x30")
    out = gpuproc.series("despeckle", ["stack.h5"], out="smooth.h5")
    again = gpuproc.series("despeckle", [out.path])
    with h5py.File(again.path) as file:
        assert file["C11"].shape == (4, 20, 30) and file["C11"].dims[0][0].name == "/date"
    assert again.report["acquisitions"] == "2024-01-01,2024-01-13,2024-01-25,2024-02-06"


def test_refusals(gpuproc, rng):
    one = gpuproc.file(VV=rng.gamma(4, size=(6, 7)).astype("f4"))
    for options in "--window 4", "--window 1", "--window 999", "--boxcar 3":
        out = gpuproc.series("despeckle", [one, one], *options.split(), code=2)
        assert options.split()[0] in out.report["message"]


def test_dates_that_are_stored_as_t3_give_the_channels_powers(gpuproc, rng):
    stack = noise(rng, 2, 3, 9, 12)
    scenes = [gpuproc.file(HH=a, HV=b, VV=c) for a, b, c in stack]
    for i, scene in enumerate(scenes):
        gpuproc.run("covariance", scene, f"t{i}.h5", "--matrix", "T3")
    out = gpuproc.series("despeckle", ["t0.h5", "t1.h5"])
    assert relative_error(out["C11"], series.despeckled(abs(stack[:, 0]) ** 2, (7, 7))) < 1e-5
    assert (
        "C3" in gpuproc.run("despeckle", *scenes, "--out", "x.h5", "--matrix", "T3", code=2).stderr
    )
