"""How fast Digital RF is read, beside the same samples in one file and beside h5py."""

import h5py
import numpy as np
from bench.harness import require_close, wall_seconds
from reference import relative_error
from reference.streams import spectrum
from support.digital_rf import START, Channel, pairs, whole_noise

RATE, IPP, PULSES_A_FILE, FILES = 25_000_000, 250_000, 10, 40
# Gates side by side need every sample once, and decimation leaves little to compute.
OPTIONS = f"--ipp {IPP} --tx-window 0:25000 --ranges 1:10 --sr 25000 --decimate 25000".split()


def read_with_h5py(paths):
    for path in paths:
        with h5py.File(path) as file:
            stored = file["rf_data"][()].view(np.int16)
        samples = stored.astype(np.float32).view(np.complex64)
        samples[samples == -32768 - 32768j] = np.nan


def run(bench):
    values = whole_noise(np.random.default_rng(1), IPP)
    block = np.tile(pairs(values, "i2"), PULSES_A_FILE)
    channel = Channel(bench.folder / "recording/ch0", (RATE, 1), cadence=100)
    channel.write({START * RATE + i * len(block): block for i in range(FILES)})
    with h5py.File(bench.folder / "one.h5", "w") as file:
        file["echo"] = np.tile(block, FILES)
    expected = spectrum(values, [0], (0, 25000), np.arange(1, 10) * 25000)[0][:, 12500]

    seconds = {}
    for name in ("one.h5", "recording"):
        seconds[name], _ = bench.command("spectrum", bench.folder / name, "cpu", *OPTIONS)
        with h5py.File(bench.out) as file:
            require_close(relative_error(file["power"][0, :, 0], expected), 1e-4, name)
    peer = wall_seconds(lambda: read_with_h5py(channel.files), 1)
    samples = FILES * len(block)
    bench.row(
        f"`spectrum` of Digital RF, {samples // 10**6} M int16 samples in {FILES} files, CPU",
        seconds["recording"],
        {"the same in one file": seconds["one.h5"], "h5py, only reading": peer},
        f"{samples / seconds['recording'] / 1e6:.0f} M samples/s",
    )
