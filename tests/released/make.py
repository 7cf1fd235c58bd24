"""Writes the fixtures of one release:  python3 tests/released/make.py PROGRAM VERSION.tar.xz"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.jobs import JOBS, noise, pulses, scene
from support.program import write_file


def masked_pulses(rng):
    """With a DC offset, one pulse that is far too strong, and a mask that shuts a few samples."""
    data = pulses(rng)
    data["echo"][:, 92:] *= 3  # The calibration source.
    data["echo"] += 2
    data["echo"][3] *= 30
    return data | {"mask": (rng.random(data["echo"].shape) > 0.02).astype(np.uint8)}


def moving_target(rng):
    data = pulses(rng)
    data["echo"] *= np.exp(2j * np.pi * 0.25 * np.arange(7)).astype(np.complex64)[:, None]
    return data | {"ipp": 96}


def stream(rng):
    return {"echo": noise(rng, 7 * 96 + 5), "sample_rate": 1e6}


def dual_pol(rng):
    return {name: noise(rng, 23, 11) for name in ("VV", "VH")}


def dates(rng):
    """Three scenes, of which the last is brighter in its first rows."""
    series = [scene(rng) for _ in range(3)]
    for channel in series[-1].values():
        channel[:9] *= 5
    return series


CLEANING = "--remove-dc --rx-window 4:96 --rx-mask mask --noise-window 88:92"
CLEANING += " --cal-window 92:96 --cal-kelvin 100"
# These join JOBS. A maker gives one input's datasets, or a list of those; a simulator has none.
MORE_JOBS = {
    "stream": ("correlate", stream, "--ipp 96 --first 5 --tx-window 0:16 --ranges 20:33 --conj"),
    "clean-spectrum": ("spectrum", masked_pulses, f"{CLEANING} --outliers 4 --integrate 4 --snr"),
    "clean-lags": ("lags", masked_pulses, f"{CLEANING} --outliers 4 --clutter 18:23 --lags 1:4"),
    "clean-search": ("search", moving_target, "--coherent 4 --remove-dc --clutter 30:34"),
    "walk": ("search", moving_target, "--coherent 3 --accelerations -1e5:2e5:1e5 --range-walk"),
    "mti": ("pulse-doppler", moving_target, "--mti mean --guard 1x1 --train 4x1 --pfa 0.01"),
    "nonlocal": ("covariance", scene, "--matrix T3 --looks 2x2 --nonlocal 5 --deorient"),
    "dual-pol": ("decompose", dual_pol, "--refined-lee 5 --products haalpha,dprvi"),
    "classify": ("classify", scene, "--boxcar 3 --iterations 2"),
    "change": ("change", dates, "--boxcar 3 --enl 1"),
    "simulate-echo": (
        "simulate echo",
        None,
        "--pulses 4 --samples 96 --code-length 32 --sr 1 --ranges 10:40 --target 20,0,0,25",
    ),
    "simulate-polsar": ("simulate polsar", None, "--shape 23x11"),
}


def outputs_of(job, command):
    """The name and the options of each way to write a job's output."""
    outputs = [["whole.h5"], ["compressed.h5", "--compress"]]
    if command.startswith("simulate"):
        return outputs
    outputs.append(["parts.h5", "--parts", 2])
    if command != "classify":  # It refuses shards, since each of its rounds needs all rows.
        outputs += [["shards.h5", "--shard", f"{k}/3"] for k in range(3)]
    if job in ("covariance", "decompose"):
        outputs.append(["polsarpro", "--format", "polsarpro"])
    if job in ("covariance", "decompose", "classify", "change"):
        outputs.append(["whole.tif"])
    return outputs


def input_words(folder, make):
    """Writes a job's inputs, and returns the words that go before the name of its output."""
    if make is None:
        return []
    made = make(np.random.default_rng(1))
    if isinstance(made, dict):
        return ["--device", "cpu", write_file(folder / "in.h5", **made).name]
    names = [write_file(folder / f"in{k}.h5", **one).name for k, one in enumerate(made)]
    return ["--device", "cpu", *names, "--out"]


def main(program, archive):
    more = {job: (command, make, text.split()) for job, (command, make, text) in MORE_JOBS.items()}
    with tempfile.TemporaryDirectory() as name, tarfile.open(archive, "w:xz") as tar:
        for job, (command, make, options) in sorted((JOBS | more).items()):
            folder = Path(name, job)
            folder.mkdir()
            inputs = input_words(folder, make)
            for output in outputs_of(job, command):
                words = [program, *command.split(), *inputs, *output, *options, "-q"]
                subprocess.run([*map(str, words)], cwd=folder, check=True)
            tar.add(folder, job)


main(str(Path(sys.argv[1]).resolve()), sys.argv[2])
