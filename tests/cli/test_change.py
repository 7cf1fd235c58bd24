import h5py
import numpy as np
import pytest
from reference import noise, series, wishart
from support import maps, speckle
from support.splits import assert_splits_agree

NAMES = "p_value", "changed", "first_change", "last_change", "change_count"
STEPS = "direction", "largest_step"


def files_of(gpuproc, stack, diagonal=False, attrs=None):
    if not diagonal:
        return [gpuproc.file(attrs, C=m.astype("c8")) for m in stack]
    return [
        gpuproc.file(
            attrs,
            **{f"C{i + 1}{i + 1}": m[..., i, i].real.astype("f4") for i in range(m.shape[-1])},
        )
        for m in stack
    ]


@pytest.mark.parametrize(
    "order, diagonal, scale", [(3, False, 1e20), (2, False, 1), (2, True, 1e-20), (1, True, 1)]
)
def test_every_pixel_of_a_series_with_several_changes(gpuproc, rng, order, diagonal, scale):
    shape = (2, 35)
    levels = np.cumprod(rng.choice([1, 3, 0.3], (10, *shape, 1, 1), p=[0.8, 0.1, 0.1]), 0) * scale
    stack = np.array([wishart.speckle(rng, 12, *shape, np.eye(order)) for _ in levels]) * levels
    stack = stack * np.eye(order) if diagonal else stack
    missing = rng.random((10, *shape)) < np.linspace(-0.5, 0.7, shape[1])
    missing[1:, 1, 5] = missing[:, 0, 7] = True
    stack[missing] = rng.choice([np.nan, 0], (missing.sum(), 1, 1))
    out = gpuproc.compare(files_of(gpuproc, stack, diagonal), "--enl", 12, "--significance", 0.02)
    p_value, changed, *summaries = (out[name] for name in NAMES)
    direction, largest_step = (out[name] for name in STEPS)
    assert changed.dtype == np.uint8 and np.nanmax(summaries[2]) >= 3
    assert {1, 2} <= set(direction.flat) and (3 in direction) == (order > 1)
    for r, c in np.ndindex(shape):
        found = [summary[r, c] for summary in summaries]
        present = np.flatnonzero(~missing[:, r, c])
        if len(present) < 2:
            assert np.isnan([p_value[r, c], *found]).all() and (changed[:, r, c] == 255).all()
            assert np.isnan(largest_step[r, c]) and (direction[:, r, c] == 255).all()
            continue
        flags = np.zeros(9, bool)
        p, flags[present[1:] - 1] = wishart.changes(stack[present, r, c], 12, 0.02, diagonal)
        assert p_value[r, c] == pytest.approx(p, rel=1e-3, abs=1e-9)
        np.testing.assert_array_equal(changed[:, r, c], flags)
        dates = np.flatnonzero(flags) + 1
        assert found == ([dates[0], dates[-1], len(dates)] if any(flags) else [0, 0, 0])
        ways = np.zeros(9)
        ways[present[1:] - 1], step = series.directions(
            stack[present, r, c], flags[present[1:] - 1]
        )
        np.testing.assert_array_equal(direction[:, r, c], ways)
        assert largest_step[r, c] == pytest.approx(step, abs=1e-4)


@pytest.mark.parametrize("options", ["", "--looks 2x1"])
def test_a_pixel_has_one_result_whether_its_neighbours_changed_or_not(gpuproc, rng, options):
    stack = rng.gamma(5, 1, (5, 2, 4, 4300)).astype("f4")
    stack[2:, ..., :700] *= 12
    stack[4, ..., :300] /= 50
    stack[rng.random(stack.shape) < 0.02] = np.nan
    order = rng.permutation(4300)
    together, scattered = (
        [gpuproc.file(VV=vv, VH=vh) for vv, vh in images] for images in (stack, stack[..., order])
    )
    options = "--enl", 5, "--equivalent-looks", 10 if options else 5, *options.split()
    expected = assert_splits_agree(gpuproc, "change", together, *options)
    assert (expected["first_change"][:, :700] == 2).mean() > 0.8
    found = gpuproc.compare(scattered, *options)
    for name in *NAMES, *STEPS, "changed_bits":
        np.testing.assert_array_equal(found[name], expected[name][..., order])


def test_dates_that_are_read_alike_share_a_line_of_the_log(gpuproc, rng):
    stack = rng.gamma(5, 0.01, (5, 40, 60)).astype("f4")
    stack[2] = 10 * np.log10(stack[2])
    dates = [gpuproc.file(VV=image) for image in stack]
    log = gpuproc.compare(dates, "--enl", 5).log
    powers, decibels = (line for line in log.splitlines() if "reading VV" in line)
    assert powers.endswith(f"{dates[0].name}:/VV (powers); the same for 3 more dates")
    assert decibels.endswith(f"{dates[2].name}:/VV (decibels)")


@pytest.mark.parametrize(
    "order, looks, dates, options",
    [(1, 1, 5, ""), (3, 3, 4, ""), (2, 2, 3, "--looks 2x1"), (2, 1, 3, "--boxcar 3")],
)
def test_false_alarms_on_unchanged_speckle(gpuproc, rng, order, looks, dates, options):
    # With the boxcar, half of the pixels lie at an edge and have fewer looks.
    shape = (4, 12000) if "boxcar" in options else (200, 200)
    stack = [wishart.speckle(rng, looks, *shape, np.eye(order)) for _ in range(dates)]
    out = gpuproc.compare(files_of(gpuproc, stack, order == 1, {"looks": looks}), *options.split())
    for significance in 0.01, 0.1:
        assert (out["p_value"] <= significance).mean() == pytest.approx(significance, rel=0.2)


@pytest.mark.parametrize("options", ["", "--boxcar 3", "--looks 2x3"])
def test_a_pixel_that_some_dates_lack_uses_the_rest(gpuproc, rng, options):
    stack = np.array([speckle.detected(rng, speckle.DUAL, (150, 240)) for _ in range(8)])
    stack[5:, :, :30] /= 30
    stack[0] = stack[2, ..., :120] = stack[4, ..., 120:] = np.nan
    stack[5, :, :, 60:180] = 0
    out = gpuproc.compare([gpuproc.file(VV=vv, VH=vh) for vv, vh in stack], *options.split())
    p_value, (rows, columns) = out["p_value"], out["p_value"].shape
    assert np.isfinite(p_value).all() and 0.003 < (p_value[rows // 4 :] < 0.01).mean() < 0.02
    drop = np.where(abs(np.arange(columns) + 0.5 - columns / 2) < columns / 4, 6, 5)
    assert (out["first_change"][: rows // 6] == drop).mean() > 0.9


def test_two_hundred_dates_of_few_looks_in_little_memory(gpuproc, rng):
    stack = [wishart.speckle(rng, 3, 40, 50, np.eye(3)) for _ in range(200)]
    for m in stack[150:]:
        m[0] *= 1e3
    out = gpuproc.compare(files_of(gpuproc, stack), "--enl", 3, "--max-memory", "4M")
    assert (out["p_value"][1:] <= 0.2).mean() == pytest.approx(0.2, rel=0.2)
    assert out["changed"][149, 0].mean() > 0.9 and out["changed"].shape == (199, 40, 50)


def test_a_simulated_clearing_is_found_however_the_job_is_split(gpuproc):
    dates = [f"{date}.h5" for date in range(4)]
    for date, name in enumerate(dates):
        gpuproc.run(
            "simulate", "polsar", name, "--shape", "60x90", "--date", date, "--change-date", 2
        )
    with h5py.File(gpuproc.folder / "2.h5") as file:
        assert (file.attrs["cleared_rows"], file.attrs["volume_columns"]) == ("20:40", "60:90")
    options = ["--looks", "2x2", "--boxcar", "3x1"]
    out = gpuproc.compare(dates, *options)
    whole = {name: out[name] for name in NAMES + STEPS}
    assert out.report["looks"] == 12 and whole["changed"][1, 11:19, 30:].all()
    assert (whole["change_count"][:, :30] > 0).mean() < 0.03
    for shard in "0/2", "1/2":
        gpuproc.compare(dates, *options, "--shard", shard, out="merged.h5")
    gpuproc.run("merge", "merged.h5")
    for split in "--chunk-rows 1", "--parts 3 --compress", None:
        path = gpuproc.compare(dates, *options, *split.split()).path if split else "merged.h5"
        with h5py.File(gpuproc.folder / path) as file:
            assert all(file[name][()].tobytes() == whole[name].tobytes() for name in whole)


def test_refusals(gpuproc, rng):
    power = rng.gamma(4, size=(6, 7)).astype("f4")
    one, quad = (
        gpuproc.file(VV=power),
        gpuproc.file(**{n: noise(rng, 6, 7) for n in ("HH", "HV", "VV")}),
    )
    for code, dates, options, words in [
        (2, [one], "--enl 4", "two or more"),
        (2, [one, one], "", "--enl"),
        (2, [quad, quad], "", "full rank"),
        (2, [one, one], "--enl 4 --refined-lee 5", "--refined-lee"),
        (3, [one, gpuproc.file(VV=power[1:])], "--enl 4", "one grid"),
        (3, [one, gpuproc.file(VH=power)], "--enl 4", "same channels"),
    ]:
        assert words in gpuproc.compare(dates, *options.split(), code=code).report["message"]


def test_geotiffs_in_and_out(gpuproc, rng):
    powers = rng.gamma(20, size=(3, 6, 7)).astype("f4")
    powers[1:, 2] *= 10
    powers[2, 0, 0] = np.nan
    names = "t10_VH.tif", "t11_VH.tif", "t12_VH.tif"  # These are no elements of T3.
    dates = [maps.write_raster(gpuproc.folder / n, [p]) for n, p in zip(names, powers, strict=True)]
    expected = gpuproc.compare(dates, "--enl", 20)
    out = gpuproc.compare(dates, "--enl", 20, "--png", "o.png", out="o.tif")
    maps.assert_placed(out.path, maps.TRANSFORM)
    bands = maps.read_raster(out.path)
    np.testing.assert_array_equal(bands["first_change"], expected["first_change"])
    flags = np.where(expected["changed"] == 255, np.nan, expected["changed"])
    np.testing.assert_array_equal([bands["changed_1"], bands["changed_2"]], flags)
    assert bands["changed_1"][2].all() and (bands["direction_1"][2] == 1).all()
    np.testing.assert_array_equal(bands["largest_step"], expected["largest_step"])
    maps.write_raster(dates[1], [powers[1]], transform=(0, 20, 0, 0, 0, -10))
    assert "one grid" in gpuproc.compare(dates, "--enl", 20, code=3).report["message"]


def test_a_geotiff_of_many_dates_has_small_tiles(gpuproc):
    maps.gdal()
    low, high = (gpuproc.file(VV=np.full((140, 150), level, "f4")) for level in (1, 100))
    out = gpuproc.compare([low] * 69 + [high], "--enl", 4, out="o.tif")
    raster = maps.gdal().Open(str(out.path))
    before, last = (raster.GetRasterBand(4 + date) for date in (68, 69))
    assert last.GetDescription() == "changed_69" and last.GetBlockSize() == [128, 128]
    assert last.GetOverview(0).ReadAsArray().all() and not before.GetOverview(0).ReadAsArray().any()


def test_ten_real_dates(gpuproc, samples):
    maps.gdal()
    dates = sorted((samples / "geocoded/opera_vh").iterdir())
    out = gpuproc.compare(dates, "--enl", 8)
    stack = np.array([[*maps.read_raster(date).values()][0] for date in dates], float)
    valid = (stack > 0).sum(0) > 1
    np.testing.assert_array_equal(np.isfinite(out["p_value"]), valid)
    for powers, found in zip(stack[:, valid].T[::500], out["p_value"][valid][::500], strict=True):
        expected = wishart.p_of_equal_means(
            powers[powers > 0, None, None], [8] * (powers > 0).sum(), True
        )
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-9)
