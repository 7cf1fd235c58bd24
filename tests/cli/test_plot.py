import json
import os

import h5py
import numpy as np
import pytest
from reference import noise

Image = pytest.importorskip("PIL.Image")

NO_DATA = (153, 153, 153)
RED, GREEN, BLUE = range(3)


def plot(gpuproc, source, *options):
    gpuproc.run("plot", source, "picture.png", "--overwrite", *options)
    with Image.open(gpuproc.folder / "picture.png") as image:
        return np.asarray(image.convert("RGB")).astype(int)


def inside(picture):
    """The pixels within the axes: their top line is the first long stretch of ink."""
    ink = (picture < 30).all(axis=-1) & (np.ptp(picture, axis=-1) == 0)
    ink[:90] = False  # The title.
    top = np.flatnonzero(ink.sum(axis=1) > 250)[0]
    upright = np.flatnonzero(ink[top + 1 : top + 250].all(axis=0))
    left = upright[0]
    right = upright[upright <= left + 1 + ink[top, left + 1 :].argmin()][-1]
    bottom = top + 2 + np.flatnonzero(ink[top + 2 :, left:right].all(axis=1))[0]
    return picture[top + 1 : bottom, left + 1 : right]


def centre(mask):
    """Where the marked pixels lie: from 0 to 1, rightwards and upwards."""
    rows, columns = np.nonzero(mask)
    assert len(rows) > 0
    return (columns.mean() + 0.5) / mask.shape[1], 1 - (rows.mean() + 0.5) / mask.shape[0]


def brightest(area):
    return (area[..., RED] > 230) & (area[..., GREEN] > 220) & (area[..., BLUE] < 130)


def ringed(area):
    return (area[..., RED] > 220) & (area[..., GREEN] < 50) & (area[..., BLUE] < 50)


def near(x, y):
    return pytest.approx((x, y), abs=0.01)


def with_axes(path, **axes):
    with h5py.File(path, "r+") as file:
        for name, (values, units) in axes.items():
            file[name] = values
            file[name].attrs["units"] = units
    return path


def test_one_strong_cell_survives_shrinking_and_nan_is_grey(gpuproc, rng):
    power = rng.uniform(1, 2, (2, 1000, 3000)).astype(np.float32)
    power[1, 700, 600] = 1e4
    power[:, 100:200] = np.nan
    power[0, 500:600] = np.nan
    source = gpuproc.file(power=power)
    area = inside(plot(gpuproc, source))
    assert centre(brightest(area)) == near(0.2, 0.7)
    assert centre(ringed(area)) == near(0.2, 0.7)
    assert centre((area == NO_DATA).all(axis=-1)) == near(0.5, 0.15)
    first = inside(plot(gpuproc, source, "--period", 0, "--limits", "0:40"))
    assert not brightest(first).any()
    assert centre((first == NO_DATA).all(axis=-1)) == near(0.5, 0.35)


def curve_peak(area):
    """Where a curve on a white ground is highest, from 0 to 1."""
    assert (area == 255).all(axis=-1).mean() > 0.8
    rows, columns = np.nonzero(area[..., BLUE] - area[..., RED] > 40)
    return columns[rows < rows.min() + 3].mean() / area.shape[1]


def test_one_row_or_one_column_is_a_curve(gpuproc, rng):
    power = rng.uniform(1, 2, (3, 1, 200)).astype(np.float32)
    power[1, 0, 150] = 1e3
    for shaped in (power, power.reshape(3, 200, 1)):
        area = inside(plot(gpuproc, gpuproc.file(power=shaped)))
        assert curve_peak(area) == pytest.approx(0.75, abs=0.01)


def test_one_gate_is_a_curve(gpuproc, rng):
    echo, tx = noise(rng, 400, 60), np.exp(0.5j * np.pi * rng.integers(4, size=(400, 16)))
    echo[200:300, 20:36] += 3 * tx[200:300] * np.exp(0.5j * np.pi * np.arange(16))
    source = gpuproc.file({"sample_rate": 1e6, "carrier": 1e9}, echo=echo, tx=tx, ranges=[20], sr=1)
    profiles = gpuproc.process("lags", source, "--integrate", 100).path
    for path, options, place in (
        (profiles, [], 5 / 8),
        (profiles, ["--product", "ion-line", "--period", 2], 0.75),
        (gpuproc.process("search", source, "--pulses", "197:201").path, [], 7 / 8),
        (gpuproc.process("spectrum", source).path, [], 12.5 / 16),
    ):
        assert curve_peak(inside(plot(gpuproc, path, *options))) == pytest.approx(place, abs=0.02)


def test_gates_are_drawn_in_order_of_range(gpuproc):
    power = np.ones((1, 5, 5))
    power[0, 0, 2] = 100
    source = with_axes(gpuproc.file(power=power), range=([4e3, 1e3, 9e3, 2e3, 3e3], "m"))
    assert centre(brightest(inside(plot(gpuproc, source)))) == near(0.5, 0.7)


def test_lightness_rises_evenly_along_the_colour_map(gpuproc):
    area = inside(plot(gpuproc, gpuproc.file(x=np.tile(np.arange(32.0), (8, 1)))))
    srgb = area[50, ((np.arange(32) + 0.5) / 32 * area.shape[1]).astype(int)] / 255
    linear = np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    steps = np.diff(116 * np.cbrt(linear @ [0.2126, 0.7152, 0.0722]))  # CIE L*
    assert 0.6 * steps.mean() < steps.min() <= steps.max() < 1.4 * steps.mean()


def test_signs_get_their_own_colours(gpuproc):
    area = inside(plot(gpuproc, gpuproc.file(x=[[-1.0, 0, 1]] * 2)))
    low, zero, high = area[100, [100, 520, 900]]
    assert (low.argmax(), high.argmax()) == (BLUE, RED)
    assert zero.min() > 235


def test_scale_chooses_between_decibels_and_linear(gpuproc):
    source = gpuproc.file(x=[[1.0, 10, 100]])
    in_decibels = inside(plot(gpuproc, source, "--scale", "db", "--limits", "0:20"))
    linear = inside(plot(gpuproc, source, "--scale", "linear", "--limits", "0:20"))
    np.testing.assert_array_equal(in_decibels[100, 520], linear[100, 520])


def scattering_vectors(kind):
    """Three stripes: a dihedral, cross-polar scattering and a surface, over a weak floor."""
    hh, x, vv = np.array([[1, 0, -1], [0, 1, 0], [1, 0, 1]], complex).T + 0.02
    root = np.sqrt(2)
    vectors = {
        "C3": [hh, root * x, vv],
        "T3": [(hh + vv) / root, (hh - vv) / root, root * x],
        "C4": [hh, x, x, vv],
    }[kind]
    return np.tile(np.stack(vectors, -1).repeat(4, axis=0), (6, 1, 1))


def assert_red_green_blue(picture):
    area = inside(picture)
    stripes = area[100, [100, 520, 900]]
    np.testing.assert_array_equal(stripes > 200, np.eye(3, dtype=bool))
    np.testing.assert_array_equal(stripes < 60, ~np.eye(3, dtype=bool))


@pytest.mark.parametrize("kind", ["C3", "T3", "C4"])
@pytest.mark.parametrize("form", ["full", "planes", "polsarpro"])
def test_pauli_colours(gpuproc, kind, form):
    k = scattering_vectors(kind)
    matrix = (k[..., :, None] * k[..., None, :].conj()).astype(np.complex64)
    upper = zip(*np.triu_indices(k.shape[-1]), strict=True)
    planes = {f"{kind[0]}{i + 1}{j + 1}": matrix[..., i, j] for i, j in upper}
    planes = {name: z.real if name[1] == name[2] else z for name, z in planes.items()}
    if form == "polsarpro":
        source = gpuproc.folder / kind
        source.mkdir()
        (source / "config.txt").write_text("Nrow\n6\n---------\nNcol\n12\n")
        for name, z in planes.items():
            parts = {"": z} if z.dtype == np.float32 else {"_real": z.real, "_imag": z.imag}
            for suffix, part in parts.items():
                part.tofile(source / f"{name}{suffix}.bin")
    else:
        source = gpuproc.file(**(planes if form == "planes" else {kind[0]: matrix}))
    assert_red_green_blue(plot(gpuproc, source))


def test_weak_green_is_raised_and_nan_is_hatched(gpuproc):
    matrix = np.array([[np.diag([2, 1, 1]), np.full((3, 3), np.nan)]], np.complex64)
    area = inside(plot(gpuproc, gpuproc.file(T=matrix), "--limits", "-10:10"))
    assert area[100, 100, GREEN] > area[100, 100, RED] + 30
    assert {tuple(pixel) for pixel in area[100, 600:700]} == {NO_DATA, (255, 255, 255)}


def test_two_channels_are_magenta_and_green(gpuproc):
    matrix = np.array([[np.diag([1, 1e-3]), np.diag([1e-3, 1])]], np.complex64)
    area = inside(plot(gpuproc, gpuproc.file(C=matrix)))
    np.testing.assert_array_equal(area[100, [100, 900]], [[255, 0, 255], [0, 255, 0]])


@pytest.mark.parametrize("product", ["pauli", "freeman", "yamaguchi"])
def test_products_and_the_h_alpha_plane(gpuproc, product):
    parts = zip(("double", "volume", "surface"), np.eye(3) + 1e-3, strict=True)
    planes = {f"{product}_{name}": np.tile(row.repeat(4), (6, 1)) for name, row in parts}
    assert_red_green_blue(plot(gpuproc, gpuproc.file(**planes)))
    source = gpuproc.file(**planes, entropy=np.full((6, 12), 0.304), alpha=np.full((6, 12), 72.5))
    assert_red_green_blue(plot(gpuproc, source, "--product", product))
    assert centre(brightest(inside(plot(gpuproc, source)))) == near(0.304, 72.5 / 90)
    one_plane = inside(plot(gpuproc, source, "--dataset", f"{product}_VOLUME"))
    assert centre(brightest(one_plane)) == near(0.5, 0.5)


@pytest.mark.parametrize("options, x, y", [([], 0.35, 0.755), (["--period", 3], 0.755, 0.9)])
def test_detections_are_ringed(gpuproc, rng, options, x, y):
    peaks = rng.uniform(1, 2, (10, 100))
    peaks[3, 75] = 50
    row = dict(period=3, gate=75, velocity=-120.0, snr=32.0)
    table = {f"detections/{name}": [value] for name, value in row.items()}
    found = centre(ringed(inside(plot(gpuproc, gpuproc.file(peak_power=peaks, **table), *options))))
    assert found == near(x, y)


def test_outputs_of_the_program(gpuproc, rng):
    echo = noise(rng, 2, 60) / 100
    echo[1, 49] = 10
    source = gpuproc.file(echo=echo, tx=np.ones(10), ranges=np.arange(0, 50, 10), sr=1)
    area = inside(plot(gpuproc, gpuproc.process("correlate", source).path))
    assert centre(brightest(area)) == near(0.95, 0.9)
    product = gpuproc.process("matmul", gpuproc.file(A=[[0.0], [1]], B=[[1j, 0.01]]))
    assert centre(brightest(inside(plot(gpuproc, product.path)))) == near(0.25, 0.25)
    vector = np.zeros(300000)
    vector[100000] = 1
    scaled = gpuproc.process("scale", gpuproc.file(**{"g/power": vector}), "--factor", 2)
    upper_half = inside(plot(gpuproc, scaled.path))[:300]
    assert centre(upper_half[..., RED] < 150)[0] == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, 1e308, -5e-324, 1j])
@pytest.mark.parametrize("shape", [(1,), (3, 1, 1)])
def test_flat_arrays_are_drawn(gpuproc, shape, value):
    area = inside(plot(gpuproc, gpuproc.file(x=np.full(shape, value))))
    assert (area[100, 100] == NO_DATA).all() == np.isnan(value)


def test_any_bytes_make_a_title(gpuproc):
    source = gpuproc.file(x=np.eye(3))
    plain = plot(gpuproc, source)
    titled = plot(gpuproc, source, "--title", os.fsdecode(b"caf\xe9 %s\n" * 30))
    assert (titled[:60] != plain[:60]).any()
    np.testing.assert_array_equal(titled[60:], plain[60:])


def test_nothing_is_replaced_unasked(gpuproc):
    source = gpuproc.file(x=np.eye(3))
    assert json.loads(gpuproc.run("plot", source, "a.png", "--json").stdout)["status"] == "ok"
    gpuproc.run("plot", source, "a.png", code=4)
    gpuproc.run("plot", source, source, "--overwrite", code=4)
    gpuproc.run("plot", source, "missing/a.png", code=4)
    assert h5py.is_hdf5(source)


@pytest.mark.parametrize(
    "code, options, word",
    [
        (3, [], "--dataset"),
        (3, ["--dataset", "z"], "/y"),
        (3, ["--product", "freeman"], "freeman_double"),
        (2, ["--dataset", "y", "--period", 2], "--period"),
        (2, ["--limits", "3:3"], "--limits"),
    ],
)
def test_refusals_leave_nothing(gpuproc, code, options, word):
    source = gpuproc.file(x=np.eye(3), y=np.ones((2, 3, 4)))
    assert word in gpuproc.run("plot", source, "a.png", *options, code=code).stderr
    assert list(gpuproc.folder.iterdir()) == [source]


@pytest.mark.parametrize("rows", [-30.0 * np.arange(20), -(np.arange(20.0) ** 2)])
def test_a_scene_keeps_its_order_when_its_coordinates_fall(gpuproc, rows):
    span = np.ones((20, 20), np.float32)
    span[:2, :4] = 100
    source = with_axes(gpuproc.file(span=span), row=(rows, "m"), column=(rows, "m"))
    assert centre(brightest(inside(plot(gpuproc, source)))) == near(0.1, 0.95)


def test_a_scenes_axes_are_labelled_by_what_they_measure(gpuproc):
    def picture(row_name, epoch, column_name, units):
        source = gpuproc.file(span=np.ones((9, 9)))
        with_axes(source, row=(range(9), f"seconds since {epoch}"), column=(range(9), units))
        with h5py.File(source, "r+") as file:
            file["row"].attrs["long_name"] = row_name
            file["column"].attrs["long_name"] = column_name
        return plot(gpuproc, source)

    nisar = picture("zeroDopplerTime", "2006-07-20 00:00:00", "slantRange", "meters")
    assert np.array_equal(nisar, picture("Time", "2006-07-20", "Slant range", "m"))
    assert not np.array_equal(nisar, picture("Time", "2006-07-20", "column", "m"))


def test_a_series_is_drawn_by_its_last_date_or_the_one_asked_for(gpuproc, rng):
    stack = rng.gamma(50, 1 / 50, (3, 40, 60)).astype("f4")
    stack[1, :10, :15] *= 30
    stack[2, 30:, 45:] *= 30
    out = gpuproc.series("despeckle", [gpuproc.file(VV=stack)], "--window", 3)
    for options, place in ([], (0.875, 0.125)), (["--period", 1], (0.125, 0.875)):
        area = inside(plot(gpuproc, out.path, "--limits", "0:14", *options))
        assert centre(brightest(area)) == pytest.approx(place, abs=0.02)
    gpuproc.run("plot", out.path, "none.png", "--period", 3, code=2)


def test_a_flood_and_growth_have_other_colours(gpuproc, rng):
    stack = rng.gamma(500, 1 / 500, (3, 40, 60)).astype("f4")
    stack[1:, :10, :15] /= 10
    stack[2, 30:, 45:] *= 10
    out = gpuproc.compare([gpuproc.file(VV=stack)], "--enl", 50)
    for dataset in "direction", "largest_step":
        area = inside(plot(gpuproc, out.path, "--dataset", dataset))
        assert centre(area[..., BLUE] > area[..., RED] + 60) == near(0.125, 0.875)
        assert centre(area[..., RED] > area[..., BLUE] + 60) == near(0.875, 0.125)


def test_phases_have_one_colour_at_both_ends_and_coherence_is_averaged(gpuproc):
    stack = np.ones((3, 40, 60), "c8")
    stack[2] = np.exp(1j * np.select([np.arange(60) < 20, np.arange(60) < 40], [3.13, -3.13]))
    stack[0, ::2, :30] = -1
    path = gpuproc.file(VV=stack)
    out = gpuproc.series("coherence", [path], "--looks", "2x2")
    left, middle, right = inside(plot(gpuproc, out.path, "--dataset", "phase"))[99, [99, 500, -99]]
    assert abs(left - middle).max() < 8 and abs(left - right).max() > 80
    mean, last = (inside(plot(gpuproc, out.path, *more)) for more in ([], ["--period", 1]))
    assert centre(brightest(mean)) == near(0.75, 0.5) and brightest(last).all()
