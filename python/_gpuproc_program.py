"""Starts the gpuproc program. This is outside the package, which takes long to import."""

import os
import sys
from pathlib import Path

PROGRAM = Path(__file__).absolute().parent / "gpuproc" / "gpuproc"
VARIABLE = "GPUPROC_LIBRARY_PATH"


def library_folders() -> list[Path]:
    """Where GDAL and NVIDIA's libraries usually are, if the loader does not know."""
    folders = [Path(folder) for folder in os.environ.get(VARIABLE, "").split(":") if folder]
    for packages in filter(None, sys.path):
        folders += [*sorted(Path(packages).glob("nvidia/*/lib")), Path(packages, "rasterio.libs")]
    toolkits = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    prefixes = [sys.prefix, os.environ.get("CONDA_PREFIX"), *toolkits, "/usr/local", "/usr"]
    names = ["lib64", "lib", f"lib/{os.uname().machine}-linux-gnu"]
    folders += [Path(prefix, name) for prefix in prefixes if prefix for name in names]
    return [folder for folder in folders if os.path.isdir(folder)]


def main() -> None:
    folders = ":".join(map(str, library_folders()))
    os.execve(PROGRAM, ["gpuproc", *sys.argv[1:]], {**os.environ, VARIABLE: folders})
