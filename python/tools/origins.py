"""The packages, of conda-forge and of PyPI, that a wheel's contents come from."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

# These are packaged apart from their licences.
TEXTS_IN = {"libfreetype6": "freetype", "libstdcxx-devel_linux-64": "libstdcxx"}


@dataclass(frozen=True)
class Origin:
    name: str
    version: str
    source: str
    licence: str  # As the package states it.
    texts: tuple[Path, ...]


class Toolchain:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        records = (json.loads(path.read_text()) for path in folder.glob("conda-meta/*.json"))
        self.records = {record["name"]: record for record in records}

    def library(self, soname: str) -> tuple[Path, str]:
        """The file and its package. The installed copy would name this build's folders."""
        file = (self.folder / "lib" / soname).resolve(strict=True).relative_to(self.folder)
        [name] = [name for name, record in self.records.items() if str(file) in record["files"]]
        return Path(self.records[name]["extracted_package_dir"], file), name

    def origin(self, name: str) -> Origin:
        record = self.records[name]
        with_texts = self.records[TEXTS_IN.get(name, name)]
        files = Path(with_texts["extracted_package_dir"]).glob("*/licenses/**/*")
        texts = tuple(file for file in files if file.is_file())
        source = f"conda-forge, build {record['build']}"
        return Origin(name, record["version"], source, record["license"], texts)


def pypi_file(distribution: str, pattern: str) -> Path:
    [file] = [file for file in metadata.files(distribution) or [] if file.match(pattern)]
    return Path(file.locate())


def pypi_origin(name: str, licence: str, text: str = "*.dist-info/licenses/L*") -> Origin:
    return Origin(name, metadata.version(name), "PyPI", licence, (pypi_file(name, text),))


def cuda_origin() -> Origin:
    """The runtime and the headers of NVTX. Not every toolkit has the text of its licence."""
    about = subprocess.check_output([os.environ.get("CUDACXX", "nvcc"), "--version"], text=True)
    [release] = re.findall(r"release ([\d.]+)", about)
    licence = "LicenseRef-NVIDIA-CUDA-EULA AND Apache-2.0 WITH LLVM-exception"
    texts = pypi_origin("nvidia-cuda-runtime", licence).texts
    return Origin("cuda-toolkit", release, "NVIDIA; its runtime and NVTX", licence, texts)
