import h5py
import numpy as np
import pytest
from reference import polsar, relative_error
from support.scenes import channels, read_planes, varied_channels


@pytest.mark.parametrize("shape", [(1, 1), (17, 1025), (70001, 3), (3, 70001)])
def test_sizes_that_no_block_divides(gpuproc, rng, shape):
    data = channels(rng, *shape, ("HH", "HV", "VV"))
    c = gpuproc.process("covariance", gpuproc.file(**data), "--chunks", 1)["C"]
    assert c.dtype == np.complex64
    np.testing.assert_allclose(c, polsar.matrices(data), rtol=1e-6)


def test_c3_has_its_factors_and_is_exactly_hermitian(gpuproc, rng):
    data = channels(rng, 9, 70, ("HH", "HV", "VV"))
    source = gpuproc.file(**data)
    c = gpuproc.process("covariance", source)["C"]
    np.testing.assert_allclose(c[..., 0, 1], 2**0.5 * data["HH"] * data["HV"].conj(), rtol=1e-6)
    np.testing.assert_allclose(c[..., 1, 1], 2 * abs(data["HV"]) ** 2, rtol=1e-6)
    for m in c, gpuproc.process("covariance", source, "--looks", "2x3", "--boxcar", 3)["C"]:
        np.testing.assert_array_equal(m, m.conj().swapaxes(2, 3))
        assert not np.einsum("...ii->...i", m).imag.any()


@pytest.mark.parametrize("kind", ["C3", "T3", "C4"])
def test_matrices_of_four_channels(gpuproc, rng, kind):
    data = channels(rng, 13, 67)
    source, expected = gpuproc.file(**data), polsar.matrices(data, kind)
    out = gpuproc.process("covariance", source, "--matrix", kind)
    assert relative_error(out[kind[0]], expected) < 2e-7
    out = gpuproc.process("covariance", source, "--matrix", kind, "--looks", "3x2", "--boxcar", 3)
    assert relative_error(out[kind[0]], polsar.boxcar(polsar.looks(expected, 3, 2), 3)) < 3e-7


def test_vh_stands_in_for_hv(gpuproc, rng):
    data = channels(rng, 4, 5, ("HH", "VH", "VV"))
    out = gpuproc.process("covariance", gpuproc.file(**data))
    assert relative_error(out["C"], polsar.matrices(data)) < 2e-7


@pytest.mark.parametrize("pair", ["HH HV", "VV VH", "VV HV", "HH VV", "RH RV", "LH LV"])
def test_two_channels_give_c2_in_their_order(gpuproc, rng, pair):
    data = channels(rng, 5, 9, pair.split())
    out = gpuproc.process("covariance", gpuproc.file(**data))
    assert relative_error(out["C"], polsar.outer(*data.values())) < 2e-7


def test_flags_name_channels(gpuproc, rng):
    data = channels(rng, 5, 9)
    source = gpuproc.file(**data)
    out = gpuproc.process("covariance", source, "--matrix", "C2", "--vv", "VV", "--vh", "/VH")
    assert relative_error(out["C"], polsar.outer(data["VV"], data["VH"])) < 2e-7
    assert "name two" in gpuproc.refuses(2, "covariance", source, "--matrix", "C2")
    other = gpuproc.file(a=data["VV"])
    source = gpuproc.file(**{"x/first": data["HH"], "x/hv": data["HV"], "x/vh": data["VH"]})
    out = gpuproc.process("covariance", source, "--hh", "/x/first", "--vv", f"{other}:/a")
    assert relative_error(out["C"], polsar.matrices(data)) < 2e-7


def test_float16_and_complex128_give_the_same_bits(gpuproc, rng):
    pairs = {n: v.view("f4").astype("f2") for n, v in channels(rng, 7, 33).items()}
    single = {n: v.astype("f4").view("c8") for n, v in pairs.items()}
    expected = gpuproc.process("covariance", gpuproc.file(**single))["C"]
    half = {n: v.view([("r", "f2"), ("i", "f2")]) for n, v in pairs.items()}
    for data in half, {n: v.astype("c16") for n, v in single.items()}:
        out = gpuproc.process("covariance", gpuproc.file(**data))
        np.testing.assert_array_equal(out["C"], expected)


@pytest.mark.parametrize("rows", [1, 2, 9, 10, 11])
def test_thirds_equal_the_unsplit_result(gpuproc, rng, rows):
    source = gpuproc.file(**channels(rng, rows, 37))
    thirds = gpuproc.process("covariance", source, "--chunks", 3)
    assert thirds.report["chunk_count"] == min(rows, 3)
    whole = gpuproc.process("covariance", source, "--chunks", 1)
    assert thirds["C"].tobytes() == whole["C"].tobytes()


@pytest.mark.parametrize(
    "averaging", ["", "--looks 3x2", "--boxcar 7", "--refined-lee 7", "--looks 2x3 --boxcar 5"]
)
def test_any_chunking_gives_the_same_bits(gpuproc, rng, averaging):
    data = channels(rng, 41, 75)
    data["HV"][7, 3] = np.nan
    job = ["covariance", gpuproc.file(**data), *averaging.split()]
    whole = gpuproc.process(*job, "--chunks", 1, "--threads", 1)["C"]
    for split in "--chunk-rows 1", "--chunk-rows 4", "--chunks 3", "--max-memory 160K", "--parts 3":
        out = gpuproc.process(*job, *split.split())
        np.testing.assert_array_equal(out["C"], whole)


def test_crop_gain_looks_and_filter_come_in_that_order(gpuproc, rng):
    data = channels(rng, 40, 50)
    options = "--rows 3:38 --columns 5: --gain HV=2@90 --gain vv=0.5@-33 --looks 4x2 --boxcar 3"
    out = gpuproc.process("covariance", gpuproc.file(**data), *options.split())
    data["HV"] = data["HV"] * 2j
    data["VV"] = data["VV"] * 0.5 * np.exp(-1j * np.radians(33))
    expected = polsar.boxcar(polsar.looks(polsar.matrices(data)[3:38, 5:], 4, 2), 3)
    assert relative_error(out["C"], expected) < 3e-7
    np.testing.assert_array_equal(out["row"], 4.5 + 4 * np.arange(8))
    np.testing.assert_array_equal(out["column"], 5.5 + 2 * np.arange(22))


def test_random_averaging_is_right_at_every_pixel(gpuproc, rng):
    for _ in range(15):
        down, across, window = rng.integers(1, 6), rng.integers(1, 6), 2 * rng.integers(1, 6) + 1
        data = channels(rng, rng.integers(down, 30), rng.integers(across, 600))
        data["VH"][rng.random(data["VH"].shape) < 0.2] = np.inf
        options = ["--looks", f"{down}x{across}", "--boxcar", window]
        options += ["--chunk-rows", rng.integers(1, 9)]
        out = gpuproc.process("covariance", gpuproc.file(**data), *options)
        expected = polsar.boxcar(polsar.looks(polsar.matrices(data), down, across), window)
        np.testing.assert_allclose(out["C"], expected, atol=5e-6, err_msg=str(options))


def test_a_window_larger_than_the_image_gives_its_mean(gpuproc, rng):
    data = channels(rng, 6, 9)
    out = gpuproc.process("covariance", gpuproc.file(**data), "--boxcar", 10**12 + 1)
    mean = polsar.matrices(data).mean((0, 1))
    np.testing.assert_allclose(out["C"], np.broadcast_to(mean, (6, 9, 3, 3)), atol=1e-6)


def test_invalid_pixels_are_left_out_and_never_filled_in(gpuproc, rng):
    data = channels(rng, 20, 21)
    data["HH"][:3] = data["VV"][:, -2:] = np.nan
    for values in data.values():
        values[:, 7:12] = 0
    source, single = gpuproc.file(**data), polsar.matrices(data)
    plain = gpuproc.process("covariance", source)["C"]
    assert not plain[:, 7:12].any() and np.isfinite(plain[:3, :7, 1:, 1:]).all()
    looked = gpuproc.process("covariance", source, "--looks", "2x2")["C"]
    assert np.isnan(looked[0]).all() and np.isnan(looked[:, 4:6]).all()
    assert np.isfinite(looked[1:, :4]).all()
    assert relative_error(looked, polsar.looks(single, 2, 2)) < 2e-7
    smoothed = gpuproc.process("covariance", source, "--boxcar", 5)["C"]
    assert relative_error(smoothed, polsar.boxcar(single, 5)) < 2e-7


def test_a_point_target_leaves_its_neighbours_exact(gpuproc, rng):
    data = channels(rng, 30, 40)
    data["HH"][9, 11] = data["VV"][9, 11] = 1e4
    out = gpuproc.process("covariance", gpuproc.file(**data), "--boxcar", 5)
    expected = polsar.boxcar(polsar.matrices(data), 5)
    assert (abs(out["C"] - expected).max((2, 3)) < 1e-6 * polsar.span(expected)).all()


@pytest.mark.parametrize(
    "window, enl, scale", [(5, 1, 1e-6), (7, 1, 1), (9, 2.5, 1e12), (11, 4, 1)]
)
@pytest.mark.parametrize("side", ["nearer", "darker"])
def test_refined_lee(gpuproc, rng, window, enl, scale, side):
    data = {n: v * np.float32(scale) for n, v in varied_channels(rng, 29, 70).items()}
    data["HH"][10:16, 20:27] = np.nan
    options = ["--refined-lee", window, "--enl", enl, "--lee-side", side]
    c = gpuproc.process("covariance", gpuproc.file(**data), *options)["C"]
    expected, clear = polsar.refined_lee(polsar.matrices(data), window, enl, side == "darker")
    assert clear.mean() > 0.98
    assert relative_error(c[clear], expected[clear]) < 1e-6
    np.testing.assert_array_equal(np.isnan(c), np.isnan(expected))


def test_refined_lee_counts_the_looks_here_and_in_the_input(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 60, 60))
    looked = gpuproc.process("covariance", source, "--looks", "3x1").path
    job = ["covariance", looked, "--looks", "1x2", "--refined-lee", 5]
    default = gpuproc.process(*job)["C"]
    for same in ["--enl", 3], ["--equivalent-looks", 6]:
        np.testing.assert_array_equal(default, gpuproc.process(*job, *same)["C"])
    assert relative_error(default, gpuproc.process(*job, "--enl", 20)["C"]) > 0.01


@pytest.mark.parametrize("kind", ["T3", "C4"])
def test_planes_are_the_upper_triangle(gpuproc, rng, kind):
    job = ["covariance", gpuproc.file(**channels(rng, 11, 35)), "--matrix", kind]
    full = gpuproc.process(*job)[kind[0]]
    planes = gpuproc.process(*job, "--format", "planes", "--chunk-rows", 4)
    assert planes.report["output_bytes"] == full.nbytes / 2
    for i, j in zip(*np.triu_indices(int(kind[1])), strict=True):
        plane = planes[f"{kind[0]}{i + 1}{j + 1}"]
        assert plane.dtype == (np.float32 if i == j else np.complex64)
        np.testing.assert_array_equal(plane, full[..., i, j])


def test_stored_matrices_change_basis(gpuproc, rng):
    data = channels(rng, 6, 35)
    source = gpuproc.file(**data)
    for stored, wanted in ("C3", "T3"), ("T3", "C3"), ("C4", "C3"), ("C4", "T3"):
        first = gpuproc.process("covariance", source, "--matrix", stored)
        out = gpuproc.process("covariance", first.path, "--matrix", wanted)
        assert relative_error(out[wanted[0]], polsar.matrices(data, wanted)) < 3e-7


def test_the_output_says_how_it_was_made(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 8, 8))
    with h5py.File(
        gpuproc.process("covariance", source, "--looks", "2x4", "--boxcar", 3).path
    ) as f:
        assert [axis[0].name for axis in f["C"].dims] == ["/row", "/column", "/i", "/j"]
        assert (f.attrs["matrix"], f.attrs["looks"], f.attrs["filter"]) == ("C3", 8, "boxcar 3")
        assert "sqrt(2)" in f["C"].attrs["formula"]


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--boxcar 4", "odd"),
        ("--boxcar 257", "limit of 255"),
        ("--refined-lee 6", "odd"),
        ("--refined-lee 13", "5, 7, 9 or 11"),
        ("--boxcar 3 --refined-lee 5", "--boxcar"),
        ("--enl 2", "--refined-lee"),
        ("--looks 7x1", "only 6"),
        ("--looks 2x4 --columns 0:3", "only 3"),
        ("--looks 0x1", "--looks"),
        ("--rows 2:7", "0:6"),
        ("--columns 300:", "0:300"),
        ("--gain VH=1@0", "HH, HV, VV"),
        ("--gain HH", "CHANNEL=AMPLITUDE@DEGREES"),
        ("--matrix C4", "HH, HV, VV"),
        ("--format tiff", "polsarpro"),
        ("--format polsarpro --compress", "--compress"),
        ("--nisar-band S", "no NISAR product"),
        ("--hh HH --rv VV", "one mode"),
    ],
)
def test_options_that_do_not_fit(gpuproc, rng, options, cause):
    source = gpuproc.file(**channels(rng, 6, 300, ("HH", "HV", "VV")))
    assert cause in gpuproc.refuses(2, "covariance", source, *options.split())


def test_bad_input(gpuproc, rng):
    data = channels(rng, 6, 8, ("HH", "HV", "VV"))
    for changed, cause in [
        ({"VV": data["VV"][:, 1:]}, "(6, 7)"),
        ({"HH": data["HH"][0]}, "must be an image"),
        ({"HH": None, "VV": None, "VH": data["HV"]}, "only HV, VH"),
        ({"VV": None, "VH": data["HV"]}, "no VV"),
        ({"HH": None, "HV": None, "VV": None, "other": data["HH"]}, "/other"),
        ({"HV": np.zeros((6, 8), [("a", "f4"), ("b", "f4"), ("c", "f4")])}, "/HV"),
    ]:
        source = gpuproc.file(**{n: v for n, v in (data | changed).items() if v is not None})
        assert cause in gpuproc.refuses(3, "covariance", source)
    assert "/absent" in gpuproc.refuses(3, "covariance", gpuproc.file(**data), "--vh", "/absent")


def test_a_huge_unwritten_scene_is_refused_unless_it_is_cropped(gpuproc, rng):
    data, source = channels(rng, 64, 64, ("HH", "HV")), gpuproc.folder / "sparse.h5"
    with h5py.File(source, "w") as file:
        for name, values in data.items():
            file.create_dataset(name, (10**6, 10**6), "c8", chunks=(64, 64))[:64, :64] = values
    assert "--allow-sparse" in gpuproc.refuses(3, "covariance", source, "--looks", "100x100")
    out = gpuproc.process("covariance", source, "--rows", ":64", "--columns", ":64")
    assert relative_error(out["C"], polsar.outer(*data.values())) < 2e-7


def test_a_budget_below_one_row_names_one_that_does(gpuproc, rng):
    job = ["covariance", gpuproc.file(**channels(rng, 12, 500)), "--boxcar", 7]
    words = gpuproc.refuses(5, *job, "--max-memory", "8K").split()
    out = gpuproc.process(*job, "--max-memory", words[words.index("--max-memory") + 1])
    np.testing.assert_array_equal(out["C"], gpuproc.process(*job)["C"])


@pytest.mark.parametrize(
    "folder, shape, options",
    [
        ("C3_1x1", (100, 50), ""),
        ("C3_6x4", (16, 12), "--looks 6x4"),
        ("T3_6x4", (16, 12), "--looks 6x4 --matrix T3"),
    ],
)
def test_alos_agrees_with_polsarpro(gpuproc, samples, folder, shape, options):
    out = gpuproc.process(
        "covariance", samples / "polsar/alos_rio_branco_rslc.h5", *options.split()
    )
    expected = read_planes(samples / "polsar/polsarpro_rio_branco" / folder, shape, folder[0])
    assert relative_error(out[folder[0]], expected) < 1e-6


def test_refined_lee_agrees_with_polsarpro_away_from_the_edges(gpuproc, samples):
    scene = samples / "polsar/alos_rio_branco_rslc.h5"
    options = ["--refined-lee", 7, "--lee-side", "darker"]
    c = gpuproc.process("covariance", scene, *options)["C"][3:-3, 3:-3]
    theirs = read_planes(samples / "polsar/polsarpro_rio_branco/refined_lee_7", (100, 50))
    theirs = theirs[3:-3, 3:-3]
    assert (abs(c - theirs).max((2, 3)) < 1e-5 * polsar.span(theirs)).all()


@pytest.mark.large
def test_a_scene_larger_than_the_memory_and_an_output_past_4_gib(gpuproc, rng):
    block, repeats, columns = 61, 200, 5003  # 1.5 GB in and 4.4 GB out.
    data = channels(rng, block, columns, ("HH", "HV", "VV"))
    source = gpuproc.file(**{n: np.tile(v, (repeats, 1)) for n, v in data.items()})
    out = gpuproc.process("covariance", source, "--max-memory", "1G", "--chunks", 1)
    assert out.report["chunk_count"] > 1 and out.report["working_bytes"] <= 1 << 30
    with h5py.File(out.path) as file:
        first = file["C"][:block]
        assert relative_error(first, polsar.matrices(data)) < 2e-7
        for start in range(block, block * repeats, block):
            assert np.array_equal(file["C"][start : start + block].view("u8"), first.view("u8"))
