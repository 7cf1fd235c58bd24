"""Writes the fixtures of one release:  python3 tests/released/make.py PROGRAM VERSION.tar.xz"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))


def main(program, archive):
    from support.jobs import JOBS
    from support.program import write_file

    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for job, (command, make, options) in JOBS.items():
            folder = root / job
            folder.mkdir()
            write_file(folder / "in.h5", **make(np.random.default_rng(1)))
            outputs = [["whole.h5"], ["compressed.h5", "--compress"], ["parts.h5", "--parts", 2]]
            outputs += [["shards.h5", "--shard", f"{k}/3"] for k in range(3)]
            if job in ("covariance", "decompose"):
                outputs.append(["polsarpro", "--format", "polsarpro"])
            for output in outputs:
                words = [program, command, "in.h5", *output, *options, "--device", "cpu", "-q"]
                subprocess.run([*map(str, words)], cwd=folder, check=True)
        with tarfile.open(archive, "w:xz") as tar:
            for path in sorted(root.iterdir()):
                tar.add(path, path.name)


main(str(Path(sys.argv[1]).resolve()), sys.argv[2])
