"""A small job for every processing command, and a comparison of two whole outputs."""

import json

import h5py
import numpy as np


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


def scene(rng, rows=23, columns=11):
    return {name: noise(rng, rows, columns) for name in ("HH", "HV", "VH", "VV")}


def pulses(rng):
    """Seven pulses and 13 gates, so that parts end inside pulses and periods; with a target."""
    echo, tx = noise(rng, 7, 96), noise(rng, 32)
    echo[:, 20:52] += 3 * tx
    return {
        "echo": echo,
        "tx": tx,
        "ranges": np.arange(2, 15),
        "sr": 4,
        "ipp": 96,
        "sample_rate": 1e6,
        "carrier": 930e6,
    }


# name: (command, maker of its datasets, options)
JOBS = {
    "correlate": ("correlate", pulses, []),
    "covariance": ("covariance", scene, []),
    "planes": ("covariance", scene, ["--format", "planes", "--looks", "2x1", "--boxcar", 3]),
    "decompose": ("decompose", scene, ["--boxcar", 5, "--products", "haalpha,span"]),
    "spectrum": ("spectrum", pulses, ["--integrate", 3, "--snr"]),
    "search": ("search", pulses, ["--coherent", 2]),
    "pulse-doppler": (
        "pulse-doppler",
        pulses,
        ["--coherent", 4, "--keep", "map,compressed", "--pfa", 0.01],
    ),
    "lags": ("lags", pulses, ["--integrate", 3, "--lags", "0:4", "--remove-dc"]),
    "matmul": ("matmul", lambda rng: {"A": noise(rng, 19, 7), "B": noise(rng, 7, 10)}, []),
    "scale": ("scale", lambda rng: {"x%y": rng.standard_normal((3, 5, 7))}, ["--factor", 2.5]),
    "scalar": ("scale", lambda rng: {"x": 1.5}, ["--factor", 2, "--dataset", "/x"]),
}
EXACT = ("correlate", "covariance", "planes", "decompose", "scale", "scalar")


def _attributes(node):
    return {
        name: value
        for name, value in node.attrs.items()
        if not name.startswith("part_") and not name.endswith("_LIST")
    }


def _datasets(file):
    names = []
    file.visit(names.append)
    return {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}


def assert_same_output(path, expected_path, exact=True):
    """The same datasets, types, attributes, dimension scales and values."""
    with h5py.File(path) as file, h5py.File(expected_path) as expected_file:
        assert _attributes(file) == _attributes(expected_file)
        datasets, expected_datasets = _datasets(file), _datasets(expected_file)
        assert datasets.keys() == expected_datasets.keys()
        for name, expected in expected_datasets.items():
            dataset = datasets[name]
            assert (dataset.shape, dataset.dtype) == (expected.shape, expected.dtype), name
            scales = [
                [[s.name for s in dim.values()] for dim in d.dims] for d in (dataset, expected)
            ]
            assert scales[0] == scales[1], name
            assert _attributes(dataset) == _attributes(expected), name
            if exact:
                np.testing.assert_array_equal(dataset[()], expected[()], name)
            else:
                error = np.linalg.norm(dataset[()] - expected[()])
                assert error <= 1e-5 * np.linalg.norm(expected[()]), name


def assert_same_values(out, expected):
    """The same datasets, bit for bit, whatever inputs and options the two jobs recorded."""
    with h5py.File(out.path) as file, h5py.File(expected.path) as expected_file:
        datasets, expected_datasets = _datasets(file), _datasets(expected_file)
        assert datasets.keys() == expected_datasets.keys()
        for name, dataset in expected_datasets.items():
            assert datasets[name].shape == dataset.shape, name
            np.testing.assert_array_equal(datasets[name][()], dataset[()], name)


def as_words(options):
    """The arguments that set a record's options."""
    for name, value in options.items():
        for one in value if isinstance(value, list) else [value]:
            yield f"--{name}={one if isinstance(one, str) else json.dumps(one)}"
