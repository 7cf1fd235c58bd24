import h5py
import numpy as np
import pytest
from reference import noise, relative_error
from support.program import DEVICE

TYPES = [np.float32, np.float64, np.complex64, np.complex128]


def matrix(rng, rows, columns, dtype=np.complex64):
    values = rng.standard_normal((rows, columns))
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.standard_normal((rows, columns))
    return values.astype(dtype)


def assert_product(c, a, b):
    tolerance = 1e-5 if c.dtype in (np.float32, np.complex64) else 1e-12
    assert relative_error(c, a.astype(np.complex128) @ b.astype(np.complex128)) < tolerance


@pytest.mark.parametrize("a_type", [np.complex64, np.complex128])
@pytest.mark.parametrize("b_type", [np.complex64, np.complex128])
def test_four_by_four_is_exact(gpuproc, a_type, b_type):
    source = gpuproc.file(A=np.ones((4, 4), a_type), B=np.full((4, 4), 1 + 2j, b_type))
    c = gpuproc.process("matmul", source)["C"]
    assert c.dtype == np.result_type(a_type, b_type)
    np.testing.assert_array_equal(c, np.full((4, 4), 4 + 8j))


@pytest.mark.parametrize(
    "a_type, b_type, options, c_type",
    [
        *[(dtype, dtype, [], dtype) for dtype in TYPES],
        (np.float64, np.complex64, [], np.complex128),
        (np.complex64, np.float32, [], np.complex64),
        (np.int16, np.float32, [], np.float64),
        (np.float16, np.float16, [], np.float32),
        (np.complex128, np.float64, ["--precision", "single"], np.complex64),
        (np.float32, np.float32, ["--precision", "double"], np.float64),
    ],
)
def test_types(gpuproc, rng, a_type, b_type, options, c_type):
    a, b = matrix(rng, 37, 131, a_type), matrix(rng, 131, 67, b_type)
    c = gpuproc.process("matmul", gpuproc.file(A=a, B=b), *options)["C"]
    assert c.dtype == c_type
    assert_product(c, a, b)


@pytest.mark.parametrize(
    "rows, inner, columns",
    [
        (1, 1, 1),
        (1, 70001, 1),
        (20011, 1, 3),
        (2, 1, 70001),
        (211, 307, 1),
        (257, 311, 263),
        (3, 100003, 11),
    ],
)
@pytest.mark.parametrize("budget", [48 << 10, 1 << 20, 1 << 30])
def test_any_shape_under_any_budget(gpuproc, rng, rows, inner, columns, budget):
    a, b = matrix(rng, rows, inner), matrix(rng, inner, columns)
    out = gpuproc.process("matmul", gpuproc.file(A=a, B=b), "--max-memory", budget)
    assert out.report["working_bytes"] <= budget
    assert_product(out["C"], a, b)


@pytest.mark.parametrize(
    "options",
    [
        ["--chunk-rows", 1, "--threads", 1],
        ["--chunks", 3, "--threads", 7],
        ["--chunks", 1, "--max-memory", "100K"],
        ["--max-memory", "200K", "--compress"],
    ],
)
def test_chunking_and_threads_do_not_matter(gpuproc, rng, options):
    a, b = matrix(rng, 101, 150, np.complex128), matrix(rng, 150, 170, np.complex128)
    assert_product(gpuproc.process("matmul", gpuproc.file(A=a, B=b), *options)["C"], a, b)


def test_nan_spoils_only_its_row(gpuproc, rng):
    a, b = matrix(rng, 90, 80), matrix(rng, 80, 70)
    a[3, 5] = np.nan
    assert_product(gpuproc.process("matmul", gpuproc.file(A=a, B=b), "--chunks", 9)["C"], a, b)


def test_flags_name_the_matrices(gpuproc, rng):
    a, b = matrix(rng, 5, 6), matrix(rng, 6, 7)
    source, other = gpuproc.file(**{"in/left": a}), gpuproc.file(right=b)
    out = gpuproc.process("matmul", source, "--a", "/in/left", "--b", f"{other}:/right")
    assert_product(out["C"], a, b)
    with h5py.File(out.path) as file:
        assert [axis[0].name for axis in file["C"].dims] == ["/row", "/column"]


def test_complex_pairs(gpuproc, rng):
    a, b = matrix(rng, 5, 6), matrix(rng, 6, 7)
    source = gpuproc.file(A=np.stack([a.real, a.imag], -1), B=np.stack([b.real, b.imag], -1))
    assert_product(gpuproc.process("matmul", source, "--complex-pairs")["C"], a, b)


def test_matlab_matrices_keep_their_orientation(gpuproc, samples):
    source = samples / "formats" / "matlab_array.mat"
    out = gpuproc.process("matmul", source, "--a", "/a2x2", "--b", "/a2x2")
    np.testing.assert_array_equal(out["C"], [[13, 9], [12, 16]])


def test_tf32_is_only_used_when_asked_for(gpuproc, rng):
    a, b = matrix(rng, 256, 256, np.float32), matrix(rng, 256, 256, np.float32)
    source = gpuproc.file(A=a, B=b)
    assert_product(gpuproc.process("matmul", source)["C"], a, b)
    rough = gpuproc.process("matmul", source, "--tf32")["C"]
    assert relative_error(rough, a.astype(float) @ b) < (1e-3 if DEVICE == "cuda" else 1e-5)
    assert "single" in gpuproc.refuses(2, "matmul", source, "--tf32", "--precision", "double")


@pytest.mark.parametrize("a, b", [((3, 4), (5, 6)), ((3, 4), (4,)), ((2, 3, 4), (4, 5))])
def test_shapes_that_do_not_fit_are_both_named(gpuproc, a, b):
    message = gpuproc.refuses(3, "matmul", gpuproc.file(A=np.ones(a), B=np.ones(b)))
    assert str(a).replace(",)", "") in message
    assert str(b).replace(",)", "") in message


def test_other_refusals(gpuproc):
    assert "--b" in gpuproc.refuses(3, "matmul", gpuproc.file(A=np.ones((2, 2))))
    gpuproc.refuses(3, "matmul", gpuproc.file(A=np.ones((2, 0)), B=np.ones((0, 2))))
    source = gpuproc.file(A=np.ones((2, 2)), B=np.ones((2, 2)))
    gpuproc.refuses(2, "matmul", source, "--precision", "half")
    assert "--max-memory" in gpuproc.refuses(5, "matmul", source, "--max-memory", 16)


@pytest.mark.large
@pytest.mark.parametrize("options", [[], ["--max-memory", "145M"]])
def test_5040_cubed(gpuproc, rng, options):
    a, b = noise(rng, 5040, 5040), noise(rng, 5040, 5040)
    c = gpuproc.process("matmul", gpuproc.file(A=a, B=b), *options)["C"]
    probes = noise(rng, 5040, 4, dtype=np.complex128)  # Every element of C counts in C @ probes.
    assert relative_error(c @ probes, a @ (b @ probes)) < 1e-5


@pytest.mark.large
@pytest.mark.skipif(DEVICE != "cuda", reason="writes 8.6 GB; left to the runs on a GPU host")
def test_a_product_of_more_than_2_to_the_31_elements(gpuproc, rng):
    a, b = matrix(rng, 46349, 2, np.float32), matrix(rng, 2, 46351, np.float32)
    out = gpuproc.process("matmul", gpuproc.file(A=a, B=b), "--chunks", 1)
    with h5py.File(out.path) as file:
        for rows in (slice(0, 9), slice(23160, 23170), slice(46320, None)):
            assert_product(file["C"][rows], a[rows], b)
