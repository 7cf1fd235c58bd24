"""Runs the real program, for the command-line tests."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import h5py

ROOT = Path(__file__).resolve().parents[2]
BINARY = str(Path(os.environ.get("GPUPROC", ROOT / "build" / "gpuproc")).resolve())
DEVICE = "cuda" if os.environ.get("GPUPROC_REQUIRE_GPU") == "1" else "cpu"


def write_file(path, attrs=None, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
        file.attrs.update(attrs or {})
    return path


class Output(dict):
    """A job's datasets by name, with its `path`, JSON `report` and `log`."""

    def __init__(self, path, finished):
        super().__init__()
        self.path, self.report, self.log = path, json.loads(finished.stdout), finished.stderr

    @property
    def options(self):
        with h5py.File(self.path, "r") as file:
            return json.loads(file.attrs["options"])

    def __missing__(self, name):
        with h5py.File(self.path, "r") as file:
            return file[name][()]


class Program:
    """gpuproc in a test's own folder. Processing commands run on the device under test."""

    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()

    def run(self, *words, code=0, **popen):
        finished = subprocess.run(
            [BINARY, *map(str, words)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
            check=False,
            **popen,
        )
        assert finished.returncode == code, finished.stderr
        return finished

    def file(self, attrs=None, **datasets):
        return write_file(self.folder / f"in{next(self.numbers)}.h5", attrs, **datasets)

    def process(self, command, source, *options):
        out = self.folder / f"out{next(self.numbers)}.h5"
        common = ["--device", DEVICE, "--json", "--no-sync"]
        return Output(out, self.run(command, source, out, *common, *options))

    def compare(self, dates, *options, out="o.h5", code=0):
        return self.series("change", dates, *options, out=out, code=code)

    def series(self, command, dates, *options, out="o.h5", code=0):
        common = ["--out", out, "--device", DEVICE, "--json", "--no-sync", "--overwrite"]
        return Output(self.folder / out, self.run(command, *dates, *common, *options, code=code))

    def refuses(self, code, command, source, *options):
        """Checks the exit code and that nothing is left behind; returns the message."""
        before = set(self.folder.iterdir())
        common = ["--device", DEVICE, "--json"]
        finished = self.run(command, source, "refused.h5", *common, *options, code=code)
        assert set(self.folder.iterdir()) == before
        report = json.loads(finished.stdout)
        assert report["status"] == "error"
        assert "error: " in finished.stderr
        return report["message"]
