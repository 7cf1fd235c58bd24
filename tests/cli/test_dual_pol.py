"""Dual-pol and compact-pol products, intensities, and the options that shape any matrix."""

import json

import h5py
import numpy as np
import pytest
from reference import polsar, relative_error
from support.scenes import varied_channels

DUAL = "haalpha,dop,dprvi,rvi,dprvic"


def pair(rng, names=("HH", "HV"), shape=(13, 131), scale=1):
    data = list(varied_channels(rng, *shape).values())
    return {name: values * np.float32(scale) for name, values in zip(names, data, strict=False)}


def assert_products(out, expected):
    for name, values in expected.items():
        tolerance = 1e-3 if name == "alpha" else 5e-6
        np.testing.assert_allclose(out[name], values, atol=tolerance, rtol=0, err_msg=name)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_dual_pol_products_at_every_pixel(gpuproc, rng, scale):
    data = pair(rng, ("VV", "VH"), scale=scale)
    out = gpuproc.process("decompose", gpuproc.file(**data), "--boxcar", 3, "--products", DUAL)
    assert_products(out, polsar.dual_products(polsar.boxcar(polsar.outer(*data.values()), 3)))


def test_pure_and_unpolarised_waves_and_invalid_pixels(gpuproc):
    c2 = np.array([np.diag([2, 0]), np.diag([0, 2]), np.eye(2), np.zeros((2, 2))], "c8")
    out = gpuproc.process("decompose", gpuproc.file(C=c2[None]), "--products", DUAL)
    nan = np.nan
    expected = dict(entropy=[0, 0, 1, nan], alpha=[0, 90, 45, nan], dop=[1, 1, 0, nan])
    expected |= dict(dprvi=[0, 0, 1, nan], rvi=[0, 4, 2, nan], dprvic=[0, 1, 1, nan])
    assert_products(out, {name: [values] for name, values in expected.items()})


@pytest.mark.parametrize(
    "names, options, sign",
    [("RH RV", [], 1), ("LH LV", [], -1), ("RH RV", ["--trihedral-sign", "-1"], -1)],
)
def test_m_chi(gpuproc, rng, names, options, sign):
    data = pair(rng, names.split())
    job = ["decompose", gpuproc.file(**data), "--looks", "2x2", "--products", "mchi", *options]
    out = gpuproc.process(*job)
    for name, values in polsar.m_chi(
        polsar.looks(polsar.outer(*data.values()), 2, 2), sign
    ).items():
        assert relative_error(out[name], values) < 1e-6


def test_channels_say_what_a_stored_matrix_was_made_of(gpuproc, rng):
    c2 = polsar.looks(polsar.outer(*pair(rng).values()), 2, 2)
    source = gpuproc.file(C=c2.astype("c8"))
    assert "--channels" in gpuproc.refuses(2, "decompose", source, "--products", "mchi")
    out = gpuproc.process("decompose", source, "--products", "mchi", "--channels", "lh,lv")
    assert relative_error(out["mchi_double"], polsar.m_chi(c2, -1)["mchi_double"]) < 1e-6
    reversed_pair = gpuproc.process("covariance", source, "--channels", "VH,VV")
    assert relative_error(reversed_pair["C"], c2) < 1e-7
    out = gpuproc.process("decompose", reversed_pair.path, "--products", DUAL, "--gain", "VV=2")
    assert_products(out, polsar.dual_products((c2 * [[1, 2], [2, 4]])[..., ::-1, ::-1]))
    for wrong in "RH,VV", "HH,HV,VV", "HH,XX":
        assert "--channels" in gpuproc.refuses(2, "covariance", source, "--channels", wrong)
    assert "mchi" in gpuproc.refuses(2, "decompose", source, "--trihedral-sign", "+1")


def test_a_product_that_the_data_cannot_give_names_those_that_it_can(gpuproc, rng):
    data = varied_channels(rng, 5, 6)
    for arrays, product, possible in [
        (data, "dprvi", "haalpha, freeman, yamaguchi, pauli, span, rvi"),
        (pair(rng), "mchi", "haalpha, span, dop, dprvi, rvi, dprvic"),
        ({n: abs(v) for n, v in pair(rng).items()}, "haalpha", "span, rvi, dprvic"),
        ({"VH": abs(data["VH"])}, "rvi", "span"),
    ]:
        message = gpuproc.refuses(2, "decompose", gpuproc.file(**arrays), "--products", product)
        assert message.endswith("which gives: " + possible)


@pytest.mark.parametrize("names", ["VH", "VV VH", "HH HV VV", "HH HV VH VV"])
def test_intensities_are_filtered_as_a_diagonal_matrix(gpuproc, rng, names):
    powers = {n: abs(v) ** 2 for n, v in pair(rng, names.split(), (21, 45)).items()}
    for values in powers.values():
        values[4:6, 7] = np.nan
    weights = [1, 2, 1] if len(powers) == 3 else [1] * 4
    single = polsar.diagonal(*(w * v for w, v in zip(weights, powers.values(), strict=False)))
    lee, clear = polsar.refined_lee(single, 5)
    for options, expected, where in [
        ("--looks 2x3 --boxcar 3", polsar.boxcar(polsar.looks(single, 2, 3), 3), ...),
        ("--refined-lee 5 --enl 1 --chunk-rows 2", lee, clear),
    ]:
        out = gpuproc.process("covariance", gpuproc.file(**powers), *options.split())
        for i in range(len(powers)):
            assert relative_error(out[f"C{i + 1}{i + 1}"][where], expected[..., i, i][where]) < 1e-6
    assert out.report["matrix"] == f"C{len(powers)} diagonal"
    for layout in "planes", "polsarpro":
        stored = gpuproc.process("covariance", out.path, "--format", layout)
        span = gpuproc.process("decompose", stored.path, "--products", "span")["span"]
        assert relative_error(span[clear], polsar.span(lee)[clear]) < 1e-6


def test_a_rectangular_boxcar(gpuproc, rng):
    data = pair(rng, shape=(12, 40))
    single = polsar.outer(*data.values())
    out = gpuproc.process("covariance", gpuproc.file(**data), "--boxcar", "3x7", "--chunk-rows", 1)
    for r, c in (0, 0), (5, 20), (11, 38):
        window = single[max(r - 1, 0) : r + 2, max(c - 3, 0) : c + 4]
        assert relative_error(out["C"][r, c], window.mean((0, 1))) < 3e-7
    with h5py.File(out.path) as file:
        assert json.loads(file.attrs["options"])["boxcar"] == "3x7"
    assert "odd" in gpuproc.refuses(2, "covariance", out.path, "--boxcar", "3x4")


@pytest.mark.parametrize("matrix", ["C3", "T3"])
def test_deorient(gpuproc, rng, matrix):
    data = varied_channels(rng, 14, 131)
    t3 = polsar.boxcar(polsar.matrices(data, "T3"), 3)
    angle, turned = polsar.deorient(t3)
    job = [gpuproc.file(**data), "--boxcar", 3, "--matrix", matrix]
    stored = gpuproc.process("covariance", *job).path
    for source in job, [stored]:
        out = gpuproc.process("decompose", *source, "--deorient", "--products", "yamaguchi,rvi")
        np.testing.assert_allclose(out["orientation"], angle, atol=2e-3)
        volume = [[polsar.yamaguchi(m)[2] for m in row] for row in turned]
        assert relative_error(out["yamaguchi_volume"], volume) < 2e-6
        least = np.linalg.eigvalsh(t3)[..., 0]
        np.testing.assert_allclose(out["rvi"], 4 * least / polsar.span(t3), atol=2e-6)
    out = gpuproc.process("covariance", stored, "--deorient")
    assert relative_error(out["T"] if matrix == "T3" else polsar.t3_of(out["C"]), turned) < 2e-6
    assert "quad-pol" in gpuproc.refuses(2, "decompose", gpuproc.file(**pair(rng)), "--deorient")


def test_db_converts_powers_alone_and_is_read_back(gpuproc, rng):
    data = pair(rng, scale=1e-3)
    data["HV"][2, 3] = 0
    source = gpuproc.file(**data)
    for job, powers, others in [
        (["covariance", source, "--format", "planes"], ["C11", "C22"], ["C12"]),
        (["decompose", source, "--products", "span,rvi"], ["span"], ["rvi"]),
    ]:
        linear, out = gpuproc.process(*job), gpuproc.process(*job, "--db")
        with np.errstate(divide="ignore"):
            for name in powers:
                np.testing.assert_allclose(out[name], 10 * np.log10(linear[name]), atol=2e-5)
        for name in others:
            np.testing.assert_array_equal(out[name], linear[name])
    stored = gpuproc.process("covariance", source, "--format", "planes", "--db").path
    again, direct = (gpuproc.process("decompose", s, "--boxcar", 3) for s in (stored, source))
    assert relative_error(again["entropy"], direct["entropy"]) < 1e-5
    assert "--format planes" in gpuproc.refuses(2, "covariance", source, "--db")
    assert "has none" in gpuproc.refuses(2, "decompose", source, "--db")


@pytest.mark.parametrize(
    "matrix, layout", [("C3", "full"), ("T3", "planes"), ("C4", "polsarpro"), ("C2", "full")]
)
def test_gains_on_stored_matrices_equal_those_on_channels(gpuproc, rng, matrix, layout):
    data = pair(rng, ("VV", "VH")) if matrix == "C2" else varied_channels(rng, 9, 300)
    job = ["covariance", gpuproc.file(**data), "--matrix", matrix]
    gains = ["--gain", "VV=1.2@59", "--gain", "VH=0.7@-20"]
    gains += ["--gain", "HV=0.7@-20"] if matrix in ("C3", "T3") else []
    stored = gpuproc.process(*job, "--format", layout).path
    out = gpuproc.process("covariance", stored, *gains)
    assert relative_error(out[matrix[0]], gpuproc.process(*job, *gains)[matrix[0]]) < 3e-7
    assert "matrices of" in gpuproc.refuses(2, "covariance", stored, "--gain", "RH=2")


def test_alos_agrees_with_other_programs(gpuproc, samples):
    scene = samples / "polsar/alos_rio_branco_rslc.h5"
    with h5py.File(scene) as file:
        swath = file["science/LSAR/RSLC/swaths/frequencyA"]
        hh, hv, vh, vv = images = np.empty((4, 100, 50), "c8")
        for name, image in zip(("HH", "HV", "VH", "VV"), images, strict=True):
            swath[name].id.read(h5py.h5s.ALL, h5py.h5s.ALL, image)  # NumPy has no complex float16.
    cross = (hv + vh) / 2
    compact = gpuproc.file(RH=(hh - 1j * cross) / 2**0.5, RV=(cross - 1j * vv) / 2**0.5)
    options = ["--boxcar", 5, "--products"]
    two = ["--matrix", "C2", "--hh", "HH", "--hv", "HV"]
    dual = gpuproc.process("decompose", scene, *two, *options, DUAL)
    mchi = gpuproc.process("decompose", compact, *options, "mchi,span")
    quad = gpuproc.process("decompose", scene, *options, "pauli", "--deorient")
    plain = gpuproc.process("decompose", scene, *options, "pauli")
    inside = np.s_[2:-3, 2:-3]  # One of them pads the edges with zeros.
    with h5py.File(samples / "polsar/peers_rio_branco.h5") as peers:
        for name, theirs in peers["dual"].items():
            assert abs(dual[name] - theirs)[inside].max() < (0.01 if name == "alpha" else 1e-4)
        for name, theirs in peers["compact"].items():
            assert (abs(mchi[name] - theirs) / mchi["span"])[inside].max() < 1e-4
        comparable = plain["pauli_double"] > plain["pauli_volume"]
        assert abs(quad["orientation"] - peers["quad/orientation"])[comparable].max() < 0.01
    assert mchi["mchi_surface"][50, 25] > 0.9 * mchi["span"][50, 25]


def test_each_product_has_a_picture_and_db_does_not_change_it(gpuproc, rng):
    image = pytest.importorskip("PIL.Image")
    c2 = polsar.outer(*pair(rng, ("RH", "RV"), (40, 50)).values()).astype("c8")
    job = ["decompose", gpuproc.file(C=c2), "--boxcar", 3, "--products", DUAL + ",mchi"]
    job += ["--trihedral-sign", 1]

    def picture(path, *options):
        gpuproc.run("plot", path, "p.png", "--overwrite", *options)
        with image.open(gpuproc.folder / "p.png") as opened:
            return np.asarray(opened.convert("RGB")).astype(int)

    out = gpuproc.process(*job).path
    pictures = [picture(out, "--product", name) for name in [*DUAL.split(","), "mchi"]]
    assert len({drawn.tobytes() for drawn in pictures}) == 6
    in_db = picture(gpuproc.process(*job, "--db").path, "--product", "mchi")
    assert abs(in_db - pictures[-1]).max() <= 1
