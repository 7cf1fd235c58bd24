"""Writes the same numbers the way different programs store them."""

import h5py
import numpy as np


def whole_noise(rng, *shape):
    """Complex values that every component type, down to int8, holds exactly."""
    return (rng.integers(-100, 100, shape) + 1j * rng.integers(-100, 100, shape)).astype("c8")


def compound(values, component="f4", names=("r", "i"), reverse=False, padding=0):
    size = np.dtype(component).itemsize
    offsets = [padding, 2 * padding + size]
    fields = dict(names=names, offsets=offsets, itemsize=2 * size + 3 * padding)
    if reverse:
        fields["names"] = names[::-1]
    stored = np.zeros(values.shape, np.dtype(fields | {"formats": [component] * 2}))
    stored[names[0]], stored[names[1]] = values.real, values.imag
    return stored


def pairs(values, component="f4"):
    return np.stack([values.real, values.imag], -1).astype(component)


def column_major(values):
    values = np.atleast_2d(values)
    if np.iscomplexobj(values):
        values = compound(values, values.real.dtype, ("real", "imag"))
    return values.T


def write_matlab(path, storage=None, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            dataset = file.create_dataset(name, data=column_major(values), **storage or {})
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path


def add_octave(parent, name, kind, value=None):
    """Returns the variable's `value`: a dataset, or a group if none is given."""
    group = parent.create_group(name)
    group.attrs["OCTAVE_NEW_FORMAT"] = np.uint8(1)
    group["type"] = np.bytes_(kind)
    return (
        group.create_group("value") if value is None else group.create_dataset("value", data=value)
    )


def write_virtual(path, shape, dtype, mappings, fill=None):
    """`mappings` holds (where, file, dataset, the source's shape)."""
    layout = h5py.VirtualLayout(shape, dtype)
    for where, file, dataset, source_shape in mappings:
        layout[where] = h5py.VirtualSource(file, dataset, source_shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=fill)
    return path


def write_array(path, values=None, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, **storage)
    return path


def read_back(gpuproc, path, *options, name="x"):
    """A dataset as the program reads it, and the program's log."""
    out = gpuproc.process("scale", path, "--factor", 1, "--dataset", name, *options)
    return out[name], out.log


def refusal(gpuproc, path, *options, name="x", code=3):
    return gpuproc.refuses(code, "scale", path, "--factor", 1, "--dataset", name, *options)
