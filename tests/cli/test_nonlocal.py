import json

import h5py
import numpy as np
import pytest
from reference import polsar, relative_error, wishart
from support.scenes import channels, varied_channels


def stored(gpuproc, m, diagonal=False, looks=4):
    if not diagonal:
        return gpuproc.file({"looks": looks}, C=m.astype("c8"))
    planes = {f"C{i + 1}{i + 1}": m[..., i, i].real.astype("f4") for i in range(m.shape[-1])}
    return gpuproc.file({"looks": looks}, **planes)


@pytest.mark.parametrize(
    "order, diagonal, patch",
    [(3, False, 3), (2, False, 5), (2, True, 3), (4, True, 1), (1, True, 9)],
)
def test_every_pixel_beside_gaps_and_edges(gpuproc, rng, order, diagonal, patch):
    m = (
        wishart.speckle(rng, 5, 17, 67, np.eye(order))
        * np.where(np.arange(67) < 40, 1, 3)[:, None, None]
    )
    m = m * np.eye(order) if diagonal else m
    m[3:5, 10:13] = m[-1, 61] = np.nan
    limit = patch**2 * (order if diagonal else order**2) / 6
    options = ["--nonlocal", 7, "--patch", patch, "--nonlocal-limit", limit, "--format", "planes"]
    out = gpuproc.process("covariance", stored(gpuproc, m, diagonal), *options)
    expected, clear = wishart.nonlocal_means(m, 7, patch, limit)
    assert clear.mean() > 0.8 and relative_error(expected, m) > 0.1
    for i, j in (0, 0), (order - 1 if diagonal else 0, order - 1):
        assert relative_error(out[f"C{i + 1}{j + 1}"][clear], expected[..., i, j][clear]) < 5e-6


@pytest.mark.parametrize("order, diagonal", [(3, False), (2, False), (2, True), (3, True)])
def test_large_areas_without_gaps_and_without_data(gpuproc, rng, order, diagonal):
    """A GPU takes a short cut through each, but in chunks of one row not through the first."""
    m = wishart.speckle(rng, 5, 190, 70, np.eye(order))
    m = m * np.eye(order) if diagonal else m
    m[60, 40, 0, 0] *= 1e9
    m[100:] = np.nan
    limit = 1.5 * (order if diagonal else order**2)
    job = ["covariance", stored(gpuproc, m, diagonal), "--nonlocal", 5, "--nonlocal-limit", limit]
    found = gpuproc.process(*job, "--format", "planes")["C22"]
    expected, clear = wishart.nonlocal_means(m[:100], 5, 3, limit)
    assert clear.mean() > 0.9 and np.isnan(found[100:]).all()
    assert relative_error(found[:100][clear], expected[..., 1, 1][clear]) < 5e-6
    by_rows = gpuproc.process(*job, "--format", "planes", "--chunk-rows", 1)["C22"]
    assert by_rows.tobytes() == found.tobytes()


@pytest.mark.parametrize("order, diagonal", [(3, False), (2, False), (1, True)])
def test_the_default_smooths_speckle_and_keeps_edges_and_targets(gpuproc, rng, order, diagonal):
    m = wishart.speckle(rng, 4, 130, 150, np.eye(order))
    m[:, 125:] *= 4
    targets = ([10, 10, 10], [20, 60, 100])
    m[(*targets, 0, 0)] += [50, 1e3, 1e8]
    out = gpuproc.process(
        "covariance", stored(gpuproc, m, diagonal), "--nonlocal", 21, "--format", "planes"
    )
    before, after = m[..., 0, 0].real, out["C11"]
    uniform = np.s_[25:, :110]
    assert after[uniform].mean() ** 2 / after[uniform].var() > 100
    assert abs(10 * np.log10(after[uniform].mean() / before[uniform].mean())) < 0.1
    profile = after.mean(0)
    assert profile[123] < 1.3 and profile[126] > 3.7
    np.testing.assert_allclose(after[targets], before[targets], rtol=1e-6)
    assert (after[:22, :110] > 3).sum() == 3


def test_chunks_threads_and_scale_change_no_bit(gpuproc, rng):
    data = varied_channels(rng, 102, 100)
    data["HH"][20:22, 30] = 100
    options = ["--looks", "2x1", "--boxcar", "3x1", "--nonlocal", 9, "--matrix", "T3"]
    source = gpuproc.file(**data)
    whole = gpuproc.process("covariance", source, *options)
    for split in "--chunk-rows 1", "--chunks 2 --threads 1", "--parts 3":
        assert (
            gpuproc.process("covariance", source, *options, *split.split())["T"].tobytes()
            == whole["T"].tobytes()
        )
    for scale in np.float32(2**40), np.float32(2**-40):
        out = gpuproc.process(
            "covariance", gpuproc.file(**{n: v * scale for n, v in data.items()}), *options
        )
        np.testing.assert_array_equal(out["T"], whole["T"] * scale**2)
    with h5py.File(whole.path) as file:
        recorded = json.loads(file.attrs["options"])
    settings = [
        f"--{name}={recorded[name]}" for name in ("nonlocal-limit", "point-targets", "patch")
    ]
    again = gpuproc.process("decompose", source, *options, *settings, "--products", "span")
    assert relative_error(again["span"], polsar.span(whole["T"])) < 1e-7


def test_refusals(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 9, 9))
    for options, words in [
        ("--nonlocal 5 --looks 2x1", "--looks 2x2 or --boxcar 3"),
        ("--nonlocal 5 --nonlocal-limit 9", "full rank"),
        ("--nonlocal 5 --boxcar 3 --matrix C4", "C4"),
        ("--nonlocal 4", "odd"),
        ("--nonlocal 5 --patch 11", "1 to 9"),
        ("--nonlocal 5 --refined-lee 5", "excludes"),
        ("--patch 3", "only to --nonlocal"),
    ]:
        assert words in gpuproc.refuses(2, "covariance", source, *options.split())


@pytest.mark.parametrize("looks, order", [(1, 1), (2, 2), (4, 3), (9, 1)])
def test_looks_that_are_not_recorded_come_from_the_speckle(gpuproc, rng, looks, order):
    m = wishart.speckle(rng, looks, 40, 600, np.eye(order))
    m[:, 333:] *= 100
    m[:, :50] = np.nan
    diagonal = order == 1
    foreign = gpuproc.file(**{"VV": m[..., 0, 0].real} if diagonal else {"C": m.astype("c8")})
    job = ["covariance", foreign, "--nonlocal", 5, "--format", "planes"]
    found = gpuproc.process(*job)
    assert f"speckle shows {looks} for one pixel" in found.log
    np.testing.assert_array_equal(found["C11"], gpuproc.process(*job, "--enl", looks)["C11"])
    recorded = gpuproc.process("covariance", stored(gpuproc, m, diagonal, looks), *job[2:])
    np.testing.assert_array_equal(found["C11"], recorded["C11"])


def test_the_speckle_shows_that_a_foreign_matrix_is_singular(gpuproc, rng):
    foreign = gpuproc.file(C=wishart.speckle(rng, 2, 40, 300, np.eye(3)).astype("c8"))
    assert "these have 2;" in gpuproc.refuses(2, "covariance", foreign, "--nonlocal", 5)


def test_alos_agrees_with_polsarpro(gpuproc, samples):
    options = ["--boxcar", 3, "--nonlocal", 11, "--nonlocal-limit", 9 * 5**0.5, "--matrix", "T3"]
    out = gpuproc.process("covariance", samples / "polsar/alos_rio_branco_rslc.h5", *options)
    with h5py.File(samples / "polsar/peers_rio_branco.h5") as peers:
        for i in range(3):
            theirs = peers[f"quad/nonlocal_T{i + 1}{i + 1}"][6:-6, 6:-6]
            np.testing.assert_allclose(out["T"][6:-6, 6:-6, i, i].real, theirs, rtol=1e-4)
