"""What a real image holds, and which images are channels."""

import h5py
import numpy as np
import pytest
from reference import noise, relative_error
from support import maps, speckle
from support.speckle import decibels

SHAPE = (40, 52)
HYP3 = "S1B_IW_20210704T051231_DVP_RTC20_G_{}_9C4F_{}.tif"


@pytest.fixture
def powers(rng):
    vv, vh = speckle.intensities(rng, (0.15, 0.03), 5, SHAPE)
    vv[10:14, 20:26] *= 300  # A building, which is above 0 dB.
    return vv, vh


def raster(gpuproc, bands, name="s.tif", units=None):
    path = maps.write_raster(gpuproc.folder / name, bands)
    if units:
        opened = maps.gdal().Open(str(path), 1)
        for number in range(opened.RasterCount):
            opened.GetRasterBand(number + 1).SetUnitType(units)
        opened.FlushCache()
    return path


def assert_read_as(gpuproc, source, powers, *options):
    out = gpuproc.process("covariance", source, *options)
    assert out.report["matrix"] == f"C{len(powers)} diagonal"
    for i, expected in enumerate(powers, 1):
        np.testing.assert_allclose(out[f"C{i}{i}"], expected, rtol=3e-6)
    return out


def test_decibels_are_known_by_their_values_names_or_units(gpuproc, powers):
    vv, vh = decibels(powers)
    source = raster(gpuproc, dict(VV=vv, VH=vh, angle=0 * vv + 41))
    out = assert_read_as(gpuproc, source, powers)
    assert out.options["input-scale"] == "db" and "/VH (decibels)" in out.log
    loud = np.array(powers) * np.float32(1e4)  # None of their decibels is negative.
    vv, vh = decibels(loud)
    assert_read_as(gpuproc, raster(gpuproc, dict(Sigma0_VV_db=vv, Sigma0_VH_db=vh)), loud)
    for units in "dB", "decibel":
        assert_read_as(gpuproc, raster(gpuproc, dict(VV=vv, VH=vh), units=units), loud)
    assert_read_as(gpuproc, gpuproc.file(VV=vv, VH=vh), loud, "--input-scale", "db")


@pytest.mark.parametrize("fill", [0, -9999, np.nan])
def test_an_undeclared_fill_is_no_value(gpuproc, powers, fill):
    for images in np.array(powers), decibels(powers):
        images[:, :, :35] = fill
        source = gpuproc.file(VV=images[0], VH=images[1])
        found = gpuproc.process("covariance", source, "--looks", "2x1")["C11"]
        assert np.isnan(found[:, :35]).all()
        assert relative_error(found[:, 35:], (powers[0][::2] + powers[0][1::2])[:, 35:] / 2) < 1e-6


def test_subtracted_noise_does_not_make_powers_decibels(gpuproc, powers):
    vv, vh = powers[0], powers[1] - np.float32(0.03)
    assert (vh < 0).mean() > 0.5
    assert_read_as(gpuproc, gpuproc.file(VV=vv, VH=vh), [vv, vh])


def test_flags_change_no_scale(gpuproc, powers):
    source = gpuproc.file(a=powers[0], b=powers[1])
    assert_read_as(gpuproc, source, powers, "--vv", "a", "--vh", "b")
    assert_read_as(gpuproc, source, powers, "--planes", "VV,VH")
    vv, vh = np.sqrt(powers)
    source = raster(gpuproc, dict(Amplitude_VV=vv, Amplitude_VH=vh))
    for options in "", "--vv Amplitude_VV --vh Amplitude_VH", "--planes VV,VH":
        assert_read_as(gpuproc, source, powers, *options.split())
        job = ["decompose", source, "--products", "dprvi", "--boxcar", 3, *options.split()]
        assert "cross term" in gpuproc.refuses(2, *job)


def test_unchanged_amplitudes_have_not_changed(gpuproc, rng):
    dates = [np.sqrt(speckle.intensities(rng, (0.1, 0.02), 3, (160, 160))) for _ in range(3)]
    dates = [gpuproc.file(Amplitude_VV=vv, Amplitude_VH=vh) for vv, vh in dates]
    out = gpuproc.compare(dates, "--vv", "Amplitude_VV", "--vh", "Amplitude_VH", "--looks", "2x1")
    assert (out["p_value"] < 0.01).mean() == pytest.approx(0.01, rel=0.3)


def test_amplitudes_that_a_unit_or_a_product_declares(gpuproc, powers):
    vv, vh = np.sqrt(powers)
    assert_read_as(gpuproc, raster(gpuproc, dict(VV=vv, VH=vh), units="amplitude"), powers)
    for letters, images in ("gauned", (vv, vh)), ("spunem", powers), ("gdufem", decibels(powers)):
        files = [
            raster(gpuproc, [image], HYP3.format(letters, name))
            for name, image in zip(("VV", "VH"), images, strict=True)
        ]
        assert_read_as(gpuproc, f"{files[0]},{files[1]}", powers)


def test_integers_need_a_scale(gpuproc, powers):
    counts = (np.sqrt(powers) * 900).astype("u2")
    source = gpuproc.file(VV=counts[0], VH=counts[1])
    for options in "", "--vv VV --vh VH":
        assert "--input-scale" in gpuproc.refuses(2, "covariance", source, *options.split())
    assert_read_as(gpuproc, source, counts.astype(float) ** 2, "--input-scale", "amplitude")
    assert_read_as(gpuproc, source, counts, "--input-scale", "power")
    source = gpuproc.file(Amplitude_VV=counts[0], Amplitude_VH=counts[1])
    assert_read_as(gpuproc, source, counts.astype(float) ** 2)


@pytest.mark.parametrize("extra", ["VV/VH", "VH-VV", "coh_IW2_VV_01Jan2021", "ratio_VH", "VVVH"])
def test_a_derived_band_is_never_a_channel(gpuproc, powers, extra):
    vv, vh = decibels(powers)
    source = raster(gpuproc, {extra: vv - vh, "VV_db": vv, "VH_db": vh})
    log = assert_read_as(gpuproc, source, powers).log
    assert "/VV_db" in log and "/VH_db" in log


def test_each_channel_has_its_own_scale_and_its_best_band(gpuproc, powers):
    vv, vh = powers
    bands = dict(Sigma0_VV=vv, Sigma0_VV_db=0 * vv, Amplitude_VH=vv, Sigma0_VH_db=decibels(vh))
    assert "input-scale" not in assert_read_as(gpuproc, raster(gpuproc, bands), powers).options
    assert_read_as(gpuproc, gpuproc.file(VV=np.sqrt(vv) * np.complex64(1j), VH=vh), powers)


def test_a_lone_complex_channel_gives_its_power(gpuproc, rng):
    values = noise(rng, *SHAPE)
    source = gpuproc.file(HV=values)
    assert_read_as(gpuproc, source, [abs(values) ** 2])
    assert_read_as(gpuproc, source, [abs(3 * values) ** 2], "--gain", "HV=3@20")
    assert gpuproc.process("covariance", source, "--refined-lee", 5).options["enl"] == 1
    assert "complex" in gpuproc.refuses(2, "covariance", source, "--input-scale", "db")


def test_values_that_fit_no_scale_name_the_option(gpuproc, powers):
    vv, vh = decibels(powers)
    for code, images, options, words in [
        (2, dict(VV=vv, VH=vh), "--input-scale power", "--input-scale db"),
        (2, dict(VV=vv, VH=vh), "--input-scale amplitude", "--input-scale db"),
        (3, dict(Intensity_VV=vv), "", "--input-scale db"),
        (2, dict(VV=powers[0] * 1e6), "--input-scale db", "power or amplitude"),
        (2, dict(VV=vv + 9), "", "too little for decibels"),
    ]:
        source = gpuproc.file(**images)
        assert words in gpuproc.refuses(code, "decompose", source, *options.split())


def test_a_map_of_nothing_but_nan_is_an_error_that_names_its_cause(gpuproc, rng, powers):
    vv, vh = powers
    assert "/VH is empty" in gpuproc.refuses(3, "decompose", gpuproc.file(VV=vv, VH=vh * np.nan))
    huge = gpuproc.file(VV=noise(rng, *SHAPE) * np.float32(1e25), VH=noise(rng, *SHAPE))
    assert "too large" in gpuproc.refuses(3, "decompose", huge)
    terms = dict(HHHH=vv, HVHV=vh, mask=np.zeros(SHAPE, "u1"))
    masked = maps.add_grid(gpuproc.folder / "gcov.h5", "GCOV", terms)
    assert "--keep-all-samples" in gpuproc.refuses(3, "decompose", masked)
    left = np.where(np.arange(SHAPE[1]) < 26, 1, np.nan).astype("f4")
    for dates, words in [
        ([dict(VV=vv * left), dict(VV=vh * left[::-1])], "same ground"),
        ([dict(VV=vv), dict(VV=vv * np.nan)], "leave that date out"),
        ([dict(VV=vv, VH=0 * vh)] * 2, "full rank"),
    ]:
        out = gpuproc.compare([gpuproc.file(**date) for date in dates], "--enl", 5, code=3)
        assert words in out.report["message"]
    empty = gpuproc.file(VV=vv * np.nan)
    assert np.isnan(gpuproc.process("decompose", empty)["span"]).all()


def test_a_pair_without_names_has_the_stronger_channel_first(gpuproc, rng):
    c = np.einsum("irc,jrc->rcij", *[speckle.independent(rng, speckle.DUAL, SHAPE)] * 2)
    c = np.abs(c) * np.exp(1j * np.array([[0, 1], [-1, 0]])).astype("c8")
    usual, swapped = (
        gpuproc.process("decompose", gpuproc.file(C=m), "--products", "haalpha,rvi", "--boxcar", 5)
        for m in (c, c[..., ::-1, ::-1])
    )
    for name in "alpha", "rvi":
        assert relative_error(swapped[name], usual[name]) < 1e-6
    assert swapped.options["channels"] == "cross,co" and "channels" not in usual.options
    source = gpuproc.file(C=c[..., ::-1, ::-1])
    kept = gpuproc.process("decompose", source, "--products", "rvi", "--channels", "co,cross")
    assert np.median(kept["rvi"]) > 3
    with h5py.File(kept.path) as file:
        assert file.attrs["channels"] == "co, cross"
