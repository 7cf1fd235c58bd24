"""bundle_libraries.py PACKAGE copies every library that an unpacked wheel needs into it.

auditwheel would miss those that are loaded on first use, and would leave Cairo's X11 libraries to
the machine. Each copy gets a name of its own, so h5py, NumPy and rasterio never share one with us.
"""

import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

# Every Linux has these, and a process must have only one of each.
OF_THE_MACHINE = re.compile(r"lib(c|m|mvec|dl|rt|pthread|resolv|stdc\+\+|gcc_s)\.so|ld-linux")
FONTS = [Path(f"/usr/share/fonts/truetype/dejavu/DejaVuSans{face}.ttf") for face in ("", "-Bold")]
# One header of each library that is compiled into the binaries, which leads to its licence.
HEADERS = [
    Path("/usr/include/CLI/CLI.hpp"),
    Path("/usr/include/nlohmann/json.hpp"),
    Path("/usr/include/boost/math/special_functions.hpp"),
    Path("/usr/include/eigen3/Eigen/Core"),
    Path("/usr/include/date/date.h"),
]
NOTICE = """\
gpuproc is under the MIT licence. The libraries beside it keep their own terms, which are in this
folder. Some are under the GNU LGPL; each is a file of its own, which you may replace.

The libraries are unchanged but for their names and search paths. `apt-get source NAME=VERSION` gets
the source of those from {system}; the others are from PyPI.

"""


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_by(binary: Path) -> dict[str, Path]:
    """By soname, with all that those need in turn."""
    found = re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", binary))
    return {name: Path(path) for name, path in found if not OF_THE_MACHINE.match(name)}


def file_of(distribution: str, name: str) -> Path:
    [file] = [file for file in metadata.files(distribution) or [] if file.match(name)]
    return Path(file.locate())


def use_private_names(binary: Path, sonames: set[str], folder: str) -> None:
    for name in sonames.intersection(output_of("patchelf", "--print-needed", binary).split()):
        output_of("patchelf", "--replace-needed", name, f"gpuproc-{name}", binary)
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
    output_of("patchelf", "--force-rpath", "--set-rpath", folder, binary)


def debian_package_of(file: Path) -> str:
    """dpkg may know a file under /lib, which is a link to /usr/lib."""
    pattern = f"*{str(file.resolve()).removeprefix('/usr')}"
    return output_of("dpkg-query", "--search", pattern).partition(": ")[0]


def write_licences(folder: Path, debian_files: list[Path], has_cuda: bool) -> None:
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    sources = set()
    for package in set(map(debian_package_of, debian_files)):
        name = package.partition(":")[0]
        shutil.copy(f"/usr/share/doc/{name}/copyright", folder / f"{name}.txt")
        sources.add(output_of("dpkg-query", "-Wf", "${source:Package}=${source:Version}", package))
    for name in ("nanobind", "scipy-openblas32"):
        shutil.copy(file_of(name, "*.dist-info/licenses/LICENSE*"), folder / f"{name}.txt")
        sources.add(f"{name}=={metadata.version(name)}")
    system = re.findall('PRETTY_NAME="(.*)"', Path("/etc/os-release").read_text())[0]
    notice = NOTICE.format(system=system) + "".join(f"{line}\n" for line in sorted(sources))
    if has_cuda:
        notice += (
            "\nThe binaries hold NVIDIA's CUDA runtime, under https://docs.nvidia.com/cuda/eula/.\n"
        )
    (folder / "NOTICE.txt").write_text(notice)


def main(package: Path) -> None:
    binaries = [package / "gpuproc", *package.glob("_native*.so")]
    loaded_later = [
        Path(output_of("pkg-config", "--variable=libdir", package_name).strip(), soname)
        for package_name, soname in [("cairo", "libcairo.so.2"), ("sndfile", "libsndfile.so.1")]
    ]
    from_debian = {library.name: library for library in loaded_later}
    for binary in [*binaries, *loaded_later]:
        from_debian |= needed_by(binary)
    # Debian's OpenBLAS takes recent CPUs for very old ones, and is slow on them.
    blas = file_of("scipy-openblas32", "libscipy_openblas*.so")
    libraries = from_debian | {"libopenblas.so.0": blas} | needed_by(blas)

    bundled = package / "bundled"
    bundled.mkdir()
    for name, original in libraries.items():
        copy = Path(shutil.copyfile(original, bundled / f"gpuproc-{name}"))
        output_of("patchelf", "--set-soname", copy.name, copy)
        use_private_names(copy, set(libraries), "$ORIGIN")
    for binary in binaries:
        use_private_names(binary, set(libraries), "$ORIGIN/bundled")
    for font in FONTS:
        shutil.copy(font, bundled)
    has_cuda = ".nv_fatbin" in output_of("readelf", "--sections", "--wide", binaries[0])
    write_licences(bundled / "licences", [*from_debian.values(), *FONTS, *HEADERS], has_cuda)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
