"""Polarimetric inputs for the tests and the benchmark."""

import h5py
import numpy as np
from reference import noise

QUAD = ("HH", "HV", "VH", "VV")
EPOCH = "seconds since 2025-08-01 00:00:00"


def channels(rng, rows, columns, names=QUAD):
    return {name: noise(rng, rows, columns) for name in names}


def varied_channels(rng, rows, columns):
    """Correlated channels whose mixture changes from one 4 x 4 patch to the next."""
    patches = (-(-rows // 4), -(-columns // 4))
    mixing = noise(rng, *patches, 4, 4) * 10 ** rng.uniform(-0.7, 0, (*patches, 4, 1))
    mixing = mixing.repeat(4, 0).repeat(4, 1)[:rows, :columns]
    mixed = np.einsum("rcij,rcj->irc", mixing, noise(rng, rows, columns, 4))
    return dict(zip(QUAD, mixed.astype(np.complex64), strict=True))


def add_swath(path, data, band="L", frequency="A", valid=(), **storage):
    """Adds a sub-band in NISAR's RSLC layout to the file at `path`."""
    rows, columns = next(iter(data.values())).shape
    with h5py.File(path, "a") as file:
        swaths = file.require_group(f"science/{band}SAR/RSLC/swaths")
        if "zeroDopplerTime" not in swaths:
            swaths["zeroDopplerTime"] = 40000 + np.arange(rows) / 1520
            swaths["zeroDopplerTime"].attrs["units"] = np.bytes_(EPOCH)
        group = swaths.create_group(f"frequency{frequency}")
        group["slantRange"] = 8e5 + 6.25 * np.arange(columns)
        group["listOfPolarizations"] = np.array(QUAD, "S2")
        for name, values in data.items():
            group.create_dataset(name, data=values, **storage)
        for number, ranges in enumerate(valid, 1):
            group[f"validSamplesSubSwath{number}"] = np.broadcast_to(ranges, (rows, 2))
    return path


def write_directory(folder, planes, polar_type="full"):
    """A PolSARpro directory."""
    folder.mkdir()
    rows, columns = next(iter(planes.values())).shape
    fields = dict(Nrow=rows, Ncol=columns, PolarCase="monostatic", PolarType=polar_type)
    (folder / "config.txt").write_text("---------\n".join(f"{k}\n{v}\n" for k, v in fields.items()))
    for name, values in planes.items():
        values.tofile(folder / f"{name}.bin")
    return folder


def read_directory(folder, letter="C", order=3):
    """The matrices in a PolSARpro directory."""
    words = (folder / "config.txt").read_text().split()
    shape = [int(words[words.index(key) + 1]) for key in ("Nrow", "Ncol")]
    return read_planes(folder, shape, letter, order)


def read_planes(folder, shape, letter="C", order=3):
    def plane(name):
        return np.fromfile(folder / f"{name}.bin", "<f4").reshape(shape)

    m = np.zeros((*shape, order, order), np.complex64)
    for i, j in zip(*np.triu_indices(order), strict=True):
        name = f"{letter}{i + 1}{j + 1}"
        m[..., i, j] = plane(name) if i == j else plane(name + "_real") + 1j * plane(name + "_imag")
        m[..., j, i] = m[..., i, j].conj()
    return m
