"""make_toolchain.py FOLDER installs from conda-forge all that make-wheel builds with."""

import asyncio
import os
import sys

import rattler

PACKAGES = [
    "sysroot_linux-64 2.28.*",  # The oldest glibc that the wheel runs on.
    "gxx_impl_linux-64 14.*",  # The newest compiler that CUDA 12.8 takes.
    f"python {sys.version_info.major}.{sys.version_info.minor}.*",
    "hdf5 2.* nompi*",
    *("pip", "cmake", "ninja", "pkg-config", "patchelf"),
    *("libdeflate", "libpng", "cairo", "libsndfile"),
    # Only the headers of these are used.
    *("cli11", "spdlog", "nlohmann_json", "libboost-devel", "eigen", "howardhinnant_date"),
    "libgdal-core",
    # Cairo's pkg-config file asks for these.
    *("expat", "freetype", "glib", "xorg-xorgproto", "zlib"),
]


async def install(folder: str) -> None:
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=machine)
    await rattler.install(packages, folder, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
    # Rattler's threads may still call into Python, which aborts if it is shutting down by then.
    os._exit(0)
