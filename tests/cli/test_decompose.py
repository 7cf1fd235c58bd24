import itertools

import h5py
import numpy as np
import pytest
from reference import noise, polsar, relative_error
from support.scenes import channels, varied_channels

EVERYTHING = ("--products", "haalpha,freeman,yamaguchi,pauli,span")
PARTS = ("surface", "double", "volume", "helix")
LIMITS = {"entropy": 1, "anisotropy": 1, "alpha": 90}
MAPS = [*LIMITS, "span", *(f"yamaguchi_{part}" for part in PARTS)]
MAPS += [f"{model}_{part}" for model in ("freeman", "pauli") for part in PARTS[:3]]


def powers(out, model):
    return np.stack([out[f"{model}_{part}"] for part in PARTS[: 3 + (model == "yamaguchi")]], -1)


def of_t3(gpuproc, t3):
    """Decomposes a list of matrices, as one row."""
    source = gpuproc.file(T=np.asarray(t3, np.complex64)[None])
    return gpuproc.process("decompose", source, *EVERYTHING)


def assert_sane(out):
    for name, most in LIMITS.items():
        assert ((out[name] >= 0) & (out[name] <= most)).all(), name
    for model in "freeman", "yamaguchi", "pauli":
        assert (powers(out, model) >= 0).all(), model
        np.testing.assert_allclose(powers(out, model).sum(-1), out["span"], rtol=1e-6)


@pytest.mark.parametrize("scale, matrix", [(1, "T3"), (1, "C3"), (1e-6, "T3"), (1e6, "C3")])
def test_every_product_at_every_pixel(gpuproc, rng, scale, matrix):
    data = {n: v * np.float32(scale) for n, v in varied_channels(rng, 15, 131).items()}
    options = ["--boxcar", 3, "--matrix", matrix, *EVERYTHING]
    out = gpuproc.process("decompose", gpuproc.file(**data), *options)
    c3 = polsar.boxcar(polsar.matrices(data), 3)
    t3, span = polsar.t3_of(c3), polsar.span(c3)
    for name, expected in polsar.h_a_alpha(t3).items():
        assert out[name].dtype == np.float32
        np.testing.assert_allclose(out[name], expected, atol=5e-5 * LIMITS[name])
    for model, expected in {
        "freeman": [[polsar.freeman(m) for m in row] for row in c3],
        "yamaguchi": [[polsar.yamaguchi(m) for m in row] for row in t3],
        "pauli": np.einsum("...ii->...i", t3).real,
    }.items():
        assert (abs(powers(out, model) - expected).max(-1) < 2e-5 * span).all(), model
    np.testing.assert_allclose(out["span"], span, rtol=1e-6)
    assert_sane(out)


def test_canonical_scatterers(gpuproc):
    helix = polsar.outer(0, 1, 1j) / 2
    out = of_t3(gpuproc, [np.diag([2, 0, 0]), np.diag([0, 2, 0]), np.diag([2, 1, 1]), helix])
    np.testing.assert_allclose(out["alpha"][0], [0, 90, 45, 90], atol=1e-4)
    np.testing.assert_allclose(out["entropy"][0], [0, 0, 0.946395, 0], atol=1e-5)
    np.testing.assert_allclose(powers(out, "freeman")[0, :3], np.diag([2, 2, 4]), atol=1e-6)
    np.testing.assert_allclose(powers(out, "yamaguchi")[0], np.diag([2, 2, 4, 1]), atol=1e-6)


@pytest.mark.parametrize("scale", [1e-30, 1e-12, 1, 1e12, 1e30])
def test_the_solver_on_hard_matrices(gpuproc, rng, scale):
    levels = [0, 1e-8, 1e-3, 0.5, 0.999, 1]
    values = np.array([v for v in itertools.product(levels, repeat=3) if max(v) == 1] * 60)
    tilt = np.repeat([0, 1e-8, 1e-4, 1e-2, 1, 100], len(values) // 6)[:, None, None]
    vectors = np.linalg.qr(np.eye(3) + tilt * noise(rng, len(values), 3, 3, dtype=complex))[0]
    t3 = ((vectors * values[:, None]) @ vectors.conj().swapaxes(1, 2) * scale).astype("c8")
    out, expected = of_t3(gpuproc, t3), polsar.h_a_alpha(t3.astype(complex))
    assert_sane(out)
    low, middle, high = np.sort(values).T
    unique = {
        "entropy": high > 0,
        "anisotropy": middle >= 1e-3,
        "alpha": (middle < high) & ((middle - low > 1e-4) | (middle < 1e-7)),
    }
    for name, tolerance in {"entropy": 1e-5, "anisotropy": 1e-3, "alpha": 0.02}.items():
        assert abs(out[name][0] - expected[name])[unique[name]].max() < tolerance, name


def test_a_point_target_80_db_up_leaves_its_neighbours_right(gpuproc, rng):
    data = channels(rng, 25, 40)
    data["HH"][9, 11] = data["VV"][9, 11] = 1e4
    out = gpuproc.process("decompose", gpuproc.file(**data), "--boxcar", 5, *EVERYTHING)
    expected = polsar.h_a_alpha(polsar.boxcar(polsar.matrices(data, "T3"), 5))
    expected["anisotropy"][7:12, 9:14] = out["anisotropy"][7:12, 9:14]  # Rank one, to rounding.
    for name, most in LIMITS.items():
        np.testing.assert_allclose(out[name], expected[name], atol=5e-5 * most)
    assert_sane(out)


@pytest.mark.parametrize("averaging", ["--boxcar 7", "--looks 2x2 --refined-lee 5"])
def test_any_chunking_gives_the_same_bits(gpuproc, rng, averaging):
    job = ["decompose", gpuproc.file(**varied_channels(rng, 31, 77)), *EVERYTHING]
    whole = gpuproc.process(*job, *averaging.split(), "--chunks", 1)
    for split in "--chunk-rows 1", "--chunks 3":
        out = gpuproc.process(*job, *averaging.split(), *split.split())
        assert all(out[name].tobytes() == whole[name].tobytes() for name in MAPS)


def test_invalid_cells_are_nan_in_every_product(gpuproc, rng):
    data = channels(rng, 12, 14)
    data["HV"][:3] = np.nan
    for values in data.values():
        values[:, 5:8] = 0
    out = gpuproc.process("decompose", gpuproc.file(**data), "--looks", "2x2", *EVERYTHING)
    empty = np.isnan(polsar.looks(polsar.matrices(data), 2, 2)[..., 0, 0])
    assert empty.sum() == 12
    for name in MAPS:
        np.testing.assert_array_equal(np.isnan(out[name]), empty, name)


@pytest.mark.parametrize("matrix", ["C3", "T3", "C4"])
@pytest.mark.parametrize("layout", ["full", "planes", "polsarpro"])
def test_a_covariance_output_gives_what_one_pass_does(gpuproc, rng, matrix, layout):
    source = gpuproc.file(**varied_channels(rng, 20, 33))
    first, second = ["--looks", "2x3"], ["--boxcar", 3, "--products", "haalpha,pauli"]
    stored = gpuproc.process("covariance", source, *first, "--matrix", matrix, "--format", layout)
    out = gpuproc.process("decompose", stored.path, *second)
    direct = gpuproc.process("decompose", source, *first, *second)
    for name in *LIMITS, "pauli_double":
        assert relative_error(out[name], direct[name]) < 2e-6
    assert out.report["looks"] == 6
    if layout != "polsarpro":
        np.testing.assert_array_equal(out["column"], direct["column"])


def test_the_default_product(gpuproc, rng):
    out = gpuproc.process("decompose", gpuproc.file(**channels(rng, 8, 8)))
    with h5py.File(out.path) as file:
        assert set(file) == {"row", "column", *LIMITS}


def test_dual_pol_data_has_a_span_and_no_quad_pol_products(gpuproc, rng):
    data = channels(rng, 6, 7, ("HH", "HV"))
    source = gpuproc.file(**data)
    out = gpuproc.process("decompose", source, "--products", "span")
    assert relative_error(out["span"], abs(data["HH"]) ** 2 + abs(data["HV"]) ** 2) < 2e-7
    for product in "freeman", "yamaguchi", "pauli,span":
        assert "quad-pol" in gpuproc.refuses(2, "decompose", source, "--products", product)
    assert "quad-pol" in gpuproc.refuses(2, "covariance", source, "--matrix", "T3")


def test_refusals(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 6, 7))
    assert "yamaguchi" in gpuproc.refuses(2, "decompose", source, "--products", "cameron")
    assert "C4" in gpuproc.refuses(2, "decompose", source, "--matrix", "C4")
    planes = gpuproc.process("covariance", source, "--format", "planes").path
    assert "matrices" in gpuproc.refuses(2, "decompose", planes, "--gain", "HV=2@0")
    with h5py.File(planes, "a") as file:
        del file["C33"]
    assert "/C33" in gpuproc.refuses(3, "decompose", planes)


def test_alos_agrees_with_polsarpro_at_every_pixel(gpuproc, samples):
    out = gpuproc.process("decompose", samples / "polsar/alos_rio_branco_rslc.h5", "--boxcar", 5)
    for name, tolerance in {"entropy": 1e-3, "anisotropy": 1e-3, "alpha": 0.05}.items():
        theirs = np.fromfile(samples / f"polsar/polsarpro_rio_branco/haa_5x5/{name}.bin", "<f4")
        assert abs(out[name] - theirs.reshape(100, 50)).max() < tolerance


def test_a_simulated_scene_has_the_regions_that_it_states(gpuproc):
    for name, seed, threads in ("a.h5", 1, 1), ("b.h5", 1, 2), ("c.h5", 2, 2):
        options = ["--shape", "150x300", "--seed", seed, "--threads", threads, "--no-sync"]
        gpuproc.run("simulate", "polsar", name, *options)
    a, b, c = (h5py.File(gpuproc.folder / name) for name in ("a.h5", "b.h5", "c.h5"))
    assert np.array_equal(a["VV"], b["VV"]) and not np.array_equal(a["VV"], c["VV"])
    assert a.attrs["double_bounce_columns"] == "100:200"
    out = gpuproc.process("decompose", "a.h5", "--looks", "150x100", *EVERYTHING)
    truth = np.array([[1, 0.02, 0.005], [0.04, 1.5, 0.01], [0.5, 0.25, 0.25]])
    np.testing.assert_allclose(powers(out, "pauli")[0], truth, rtol=0.04)
    np.testing.assert_allclose(out["alpha"][0], 90 - 90 * truth[:, 0] / truth.sum(1), atol=1.5)
    np.testing.assert_array_equal(powers(out, "freeman")[0].argmax(-1), [0, 1, 2])
