import h5py
import numpy as np
import pytest
from reference import noise, relative_error

FACTOR = -1.7961233


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(1859, 900), (900, 1859), (70001,), (7, 11, 13), (1, 1)])
def test_equals_numpy_bit_for_bit(gpuproc, rng, shape, dtype):
    x = rng.standard_normal(shape).astype(dtype)
    out = gpuproc.process("scale", gpuproc.file(x=x), "--factor", FACTOR)
    assert_same_bits(out["x"], x * dtype(FACTOR))


@pytest.mark.parametrize(
    "options, chunks, rows",
    [(["--chunks", 3], 3, 334), (["--chunk-rows", 7], 143, 7), (["--chunk-rows", 5000], 1, 1000)],
)
def test_chunks_are_rows_of_the_first_dimension(gpuproc, rng, options, chunks, rows):
    x = rng.standard_normal((1000, 3, 5), np.float32)
    out = gpuproc.process("scale", gpuproc.file(x=x), "--factor", FACTOR, *options)
    assert (out.report["chunk_count"], out.report["chunk_rows"]) == (chunks, rows)
    assert_same_bits(out["x"], x * np.float32(FACTOR))


@pytest.mark.parametrize("shape", [(700001,), (1, 700001), (3, 5, 50021)])
@pytest.mark.parametrize("options", [[], ["--chunks", 1]])
def test_arrays_and_rows_larger_than_the_budget(gpuproc, rng, shape, options):
    x = rng.standard_normal(shape)
    source = gpuproc.file(x=x)
    out = gpuproc.process("scale", source, "--factor", FACTOR, "--max-memory", "1M", *options)
    assert out.report["working_bytes"] <= 1 << 20
    assert_same_bits(out["x"], x * FACTOR)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_special_values_pass_through(gpuproc, dtype):
    limits = np.finfo(dtype)
    x = np.array([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, limits.tiny / 8, limits.max], dtype)
    with np.errstate(over="ignore"):
        expected = x * dtype(FACTOR)
    assert_same_bits(gpuproc.process("scale", gpuproc.file(x=x), "--factor", FACTOR)["x"], expected)


def test_a_real_factor_keeps_the_finite_part_of_a_complex_value(gpuproc):
    out = gpuproc.process("scale", gpuproc.file(x=[complex(np.inf, 1)]), "--factor", 2)
    assert out["x"][0] == complex(np.inf, 2)


@pytest.mark.parametrize("text", ["2+3j", "-2-3j", "1e-3j", "1e+2-2.5e-1J", "(1+0j)", "j", "+4"])
def test_factors(gpuproc, rng, text):
    x = noise(rng, 5, 7)
    out = gpuproc.process("scale", gpuproc.file(x=x), "--factor", text)
    assert out["x"].dtype == np.complex64
    assert relative_error(out["x"], x.astype(complex) * complex(text)) < 2e-7


@pytest.mark.parametrize(
    "dtype, factor, result",
    [("i2", 0.1, "f8"), ("u8", 0.1, "f8"), (">f4", 0.5, "f4"), ("f4", 2j, "c8"), ("i4", 2j, "c16")],
)
def test_types(gpuproc, dtype, factor, result):
    x = np.arange(1, 13).reshape(3, 4).astype(dtype)
    out = gpuproc.process("scale", gpuproc.file(x=x), "--factor", factor)
    assert_same_bits(out["x"], (x * factor).astype(result))


@pytest.mark.parametrize("path", ["x", "dim_0", "a/b/dim_1", "höhe über %s"])
@pytest.mark.parametrize("shape", [(), (4,), (3, 3, 2)])
def test_any_name_and_rank_opens_in_xarray(gpuproc, rng, path, shape):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("h5netcdf")
    x = rng.standard_normal(shape)
    out = gpuproc.process("scale", gpuproc.file(**{path: x}), "--factor", 2)
    group, _, name = path.rpartition("/")
    with xarray.open_dataset(out.path, engine="h5netcdf", group=group or None) as dataset:
        assert len(set(dataset[name].dims)) == len(shape)
        np.testing.assert_array_equal(dataset[name], x * 2)


def test_complex_pairs(gpuproc):
    source = gpuproc.file(x=np.array([[1, 2], [3, -4]], np.int16))
    out = gpuproc.process("scale", source, "--factor", 2, "--complex-pairs")
    assert_same_bits(out["x"], np.array([2 + 4j, 6 - 8j]))


@pytest.mark.parametrize("shape", [(0,), (3, 0)])
def test_an_empty_array_is_refused(gpuproc, shape):
    assert "empty" in gpuproc.refuses(3, "scale", gpuproc.file(x=np.ones(shape)), "--factor", 2)


def test_the_default_is_the_only_array(gpuproc):
    source = gpuproc.file(x=np.ones((2, 3)), gain=2.0, note="text")
    once = gpuproc.process("scale", source, "--factor", 2)
    twice = gpuproc.process("scale", once.path, "--factor", 3)
    np.testing.assert_array_equal(twice["x"], np.full((2, 3), 6))


def test_several_arrays_need_a_choice(gpuproc):
    source = gpuproc.file(**{"x": np.ones(3), "g/Y": np.ones(2)})
    message = gpuproc.refuses(3, "scale", source, "--factor", 2)
    assert all(word in message for word in ("/x", "/g/Y", "--dataset"))
    out = gpuproc.process("scale", source, "--factor", 2, "--dataset", "y")
    with h5py.File(out.path) as file:
        assert "x" not in file
        assert list(file["g/Y"]) == [2, 2]


@pytest.mark.parametrize("text", [None, "", "two", "nan", "inf", "1+", "2+3", "1+-2j", "2j+1"])
def test_bad_factors(gpuproc, text):
    options = [] if text is None else ["--factor", text]
    assert "--factor" in gpuproc.refuses(2, "scale", gpuproc.file(x=np.ones(3)), *options)
