"""bundle_libraries.py WHEEL TOOLCHAIN copies the libraries that an unpacked wheel needs into it.

auditwheel would miss those that are loaded on first use. Each copy gets a name of its own, so h5py,
NumPy and rasterio never share one with us.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from notices import Part, write_notices
from origins import Toolchain, cuda_origin, pypi_file, pypi_origin
from trim_library import needed_by, parsed, trim

# Every Linux has these, and a process must have only one of each.
OF_THE_MACHINE = re.compile(r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so|ld-linux")
LOADED_LATER = ["libcairo.so.2", "libsndfile.so.1"]
CODE = "libgpuproc_code.so"
HEADERS = ["cli11", "spdlog", "nlohmann_json", "libboost-headers", "eigen", "howardhinnant_date"]


def patchelf(*words: str | Path) -> None:
    subprocess.run(["patchelf", *words], check=True)


def copy_with_needs(soname: str, toolchain: Toolchain, folder: Path) -> list[Part]:
    copy = folder / f"gpuproc-{soname}"
    if OF_THE_MACHINE.match(soname) or copy.exists():
        return []
    original, package = toolchain.library(soname)
    shutil.copyfile(original, copy)
    change = trim(copy, soname, toolchain.folder / "lib")
    parts = [Part(copy.name, toolchain.origin(package), change)]
    for name in needed_by(copy):
        parts += copy_with_needs(name, toolchain, folder)
    return parts


def copy_openblas(folder: Path) -> Part:
    """SciPy's build needs no other library, where conda-forge's needs Fortran's."""
    copy = folder / "gpuproc-libopenblas.so.0"
    shutil.copyfile(pypi_file("scipy-openblas32", "libscipy_openblas*.so"), copy)
    licence = "BSD-3-Clause AND BSD-3-Clause-Open-MPI AND GPL-3.0-or-later WITH GCC-exception-3.1"
    return Part(copy.name, pypi_origin("scipy-openblas32", licence))


def copy_fonts(folder: Path) -> list[Part]:
    """conda-forge's DejaVu has no bold face."""
    origin = pypi_origin("matplotlib", "Bitstream-Vera", "LICENSE_DEJAVU")
    names = ["DejaVuSans.ttf", "DejaVuSans-Bold.ttf"]
    for name in names:
        shutil.copy(pypi_file("matplotlib", name), folder)
    return [Part(name, origin) for name in names]


def use_private_names(binary: Path, bundled: Path, search_path: str) -> None:
    for name in needed_by(binary):
        if (bundled / f"gpuproc-{name}").exists():
            patchelf("--replace-needed", name, f"gpuproc-{name}", binary)
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
    patchelf("--force-rpath", "--set-rpath", search_path, binary)


def parts_compiled_in(package: Path, toolchain: Toolchain) -> list[Part]:
    parts = [Part(CODE, toolchain.origin(name)) for name in [*HEADERS, "libstdcxx-devel_linux-64"]]
    if parsed(package / CODE).has_section(".nv_fatbin"):
        parts.append(Part(CODE, cuda_origin()))
    return [
        *parts,
        Part("_native", pypi_origin("nanobind", "BSD-3-Clause")),
        Part("_native", pypi_origin("nanobind", "MIT", "robin_map.h")),
    ]


def main(wheel: Path, toolchain: Toolchain) -> None:
    package = wheel / "gpuproc"
    bundled = package / "bundled"
    bundled.mkdir()
    ours = [package / CODE, package / "gpuproc", *package.glob("_native*.so")]
    parts = [copy_openblas(bundled)]
    for soname in [*needed_by(package / CODE), *LOADED_LATER]:
        parts += copy_with_needs(soname, toolchain, bundled)
    for library in bundled.iterdir():
        patchelf("--set-soname", library.name, library)
        use_private_names(library, bundled, "$ORIGIN")
    for binary in ours:
        use_private_names(binary, bundled, "$ORIGIN:$ORIGIN/bundled")
    write_notices(wheel, [*parts, *copy_fonts(bundled), *parts_compiled_in(package, toolchain)])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Toolchain(Path(sys.argv[2])))
