"""Types that the HDF5 library converts for us, against h5py."""

import os

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.formats import compound, read_back, write_array, write_virtual


def integer_type(base, bits, offset=0, size=None):
    kind = base.copy()
    kind.set_precision(bits)
    kind.set_offset(offset)
    if size:
        kind.set_size(size)
    return kind


def write_typed(path, kind, values, nbit=False):
    storage = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if nbit:
        storage.set_chunk((3, 4))
        storage.set_filter(h5py.h5z.FILTER_NBIT)
    with h5py.File(path, "w") as file:
        dataset = h5py.h5d.create(
            file.id, b"x", kind, h5py.h5s.create_simple(values.shape), storage
        )
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return path


@pytest.mark.parametrize("nbit", [False, True])
@pytest.mark.parametrize(
    "kind, least",
    [
        (integer_type(h5py.h5t.STD_I16LE, 12), -2048),
        (integer_type(h5py.h5t.STD_I16BE, 12, offset=4), -2048),
        (integer_type(h5py.h5t.STD_U16LE, 12, offset=2), 0),
        (integer_type(h5py.h5t.STD_I32LE, 24, size=3), -(2**23)),
    ],
)
def test_integers_with_spare_bits(gpuproc, rng, kind, least, nbit):
    values = rng.integers(least, least + 4096, (7, 9), "i4")
    path = write_typed(gpuproc.folder / "x.h5", kind, values, nbit)
    assert_array_equal(read_back(gpuproc, path, "--chunks", 3)[0], values)


def test_complex_samples_of_12_bits(gpuproc, rng):
    kind = h5py.h5t.create(h5py.h5t.COMPOUND, 4)
    for offset, name in (0, b"Q"), (2, b"I"):
        kind.insert(name, offset, integer_type(h5py.h5t.STD_I16LE, 12))
    values = rng.integers(-2048, 2048, (7, 9)) + 1j * rng.integers(-2048, 2048, (7, 9))
    path = write_typed(gpuproc.folder / "x.h5", kind, compound(values, "i2", ("I", "Q")))
    assert_array_equal(read_back(gpuproc, path)[0], values)


@pytest.mark.parametrize("storage", [{}, dict(chunks=(4,), compression=1)])
@pytest.mark.parametrize(
    "source, virtual",
    [("f8", "i2"), ("i4", "i1"), ("i2", "u2"), ("u2", "i2"), ("f4", "f2"), ("c16", "c8")],
)
def test_a_virtual_dataset_narrower_than_its_source(gpuproc, source, virtual, storage):
    values = np.array([-40000.1, -300.7, -1.5, 0.1, 2.9, 4097, 40000.3])
    values = (values.astype("i8") if source[0] in "iu" else values).astype(source)
    write_array(gpuproc.folder / "source.h5", values, **storage)
    path = write_virtual(gpuproc.folder / "x.h5", (7,), virtual, [(slice(7), "source.h5", "x", 7)])
    with h5py.File(path) as file:
        expected = file["x"][()]
    assert (expected != values).any()
    assert_array_equal(read_back(gpuproc, path)[0], expected)


def test_the_advice_for_lzf_names_what_has_it(gpuproc):
    path = write_array(gpuproc.folder / "x.h5", np.zeros(99), compression="lzf")
    nowhere = os.environ | {"HDF5_PLUGIN_PATH": str(gpuproc.folder)}
    message = gpuproc.run("scale", path, "out.h5", "--factor", 1, code=3, env=nowhere).stderr
    assert "bitshuffle" in message
    assert "h5py" in message
    assert "hdf5plugin" not in message
