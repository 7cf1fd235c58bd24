"""Writes Digital RF channels, with Python's exact integers."""

from time import gmtime, strftime

import h5py
import numpy as np

START = 1_700_000_000  # 2023-11-14 22:13:20 UTC


def pairs(values, scalar):
    """Complex values as the {r, i} compound of `scalar`."""
    stored = np.empty(values.shape, [("r", scalar), ("i", scalar)])
    stored["r"], stored["i"] = values.real, values.imag
    return stored


def whole_noise(rng, *shape):
    """Complex samples that every signed type stores exactly."""
    return rng.integers(-100, 100, shape) + 1j * rng.integers(-100, 100, shape)


class Channel:
    """A channel's folder. Samples count from 1970, at `rate[0] / rate[1]` Hz."""

    def __init__(self, path, rate=(10_000, 1), cadence=100, subchannels=1, older=False):
        self.path, self.rate, self.cadence, self.subchannels = path, rate, cadence, subchannels
        self.files = []
        path.mkdir(parents=True)
        properties = dict(
            subdir_cadence_secs=2, file_cadence_millisecs=cadence, num_subchannels=subchannels
        )
        if older:
            properties["samples_per_second"] = rate[0]
        else:
            properties |= dict(sample_rate_numerator=rate[0], sample_rate_denominator=rate[1])
        with h5py.File(path / ("metadata.h5" if older else "drf_properties.h5"), "w") as file:
            file.attrs.update({name: np.uint64(value) for name, value in properties.items()})
            file.attrs.update(is_complex=np.int32(1), is_continuous=np.int32(0))

    def slot(self, millisecond):
        """The first sample at or after a time."""
        return -(-millisecond * self.rate[0] // (1000 * self.rate[1]))

    def write(self, blocks, **storage):
        """Writes {first sample: stored values}, cut into files."""
        files = {}
        for sample, values in sorted(blocks.items()):
            while len(values):
                time = sample * self.rate[1] * 1000 // self.rate[0] // self.cadence * self.cadence
                room = self.slot(time + self.cadence) - sample
                files.setdefault(time, []).append((sample, values[:room]))
                sample, values = sample + room, values[room:]
        for time, parts in files.items():
            folder = self.path / strftime("%Y-%m-%dT%H-%M-%S", gmtime(time // 2000 * 2))
            folder.mkdir(exist_ok=True)
            self.files.append(folder / f"rf@{time // 1000}.{time % 1000:03}.h5")
            data = np.concatenate([values for _, values in parts], dtype=parts[0][1].dtype)
            rows = np.cumsum([0] + [len(values) for _, values in parts]).tolist()
            with h5py.File(self.files[-1], "w") as file:
                file.create_dataset("rf_data", data=data.reshape(-1, self.subchannels), **storage)
                index = [(sample, rows[i]) for i, (sample, _) in enumerate(parts)]
                file["rf_data_index"] = np.array(index, np.uint64)
        return self
