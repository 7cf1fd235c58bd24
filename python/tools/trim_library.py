"""Frees one of conda-forge's libraries of what a cluster lacks and gpuproc does not use."""

import re
from pathlib import Path

import lief

# The libraries that serve only features which gpuproc never calls, by the library that needs them.
UNUSED = {
    "libhdf5.so": r"libaws-",  # Reading from S3, which would bring OpenSSL along.
    "libcairo.so": r"libX|libxcb",  # Drawing in windows.
    "libsndfile.so": r"libFLAC|libvorbis|libopus|libogg|libmp3lame",  # Other files than WAV.
}
# GCC 14 calls the first where earlier ones call the second, which every libstdc++ has.
NEW_TERMINATE, OLD_TERMINATE = "__cxa_call_terminate", "_ZSt9terminatev"


def parsed(path: Path) -> lief.ELF.Binary:
    binary = lief.ELF.parse(path)
    if binary is None:
        raise SystemExit(f"{path} is no ELF file")
    return binary


def needed_by(path: Path) -> list[str]:
    return [str(name) for name in parsed(path).libraries]


def drop_library(binary: lief.ELF.Binary, dropped: Path) -> None:
    """The loader leaves a weak symbol null if no library has it."""
    library = parsed(dropped)  # Its symbols are valid only as long as it is.
    offered = {symbol.name for symbol in library.exported_symbols}
    for symbol in binary.imported_symbols:
        if symbol.name in offered:
            symbol.binding = lief.ELF.Symbol.BINDING.WEAK
    binary.remove_library(dropped.name)


def use_old_terminate(binary: lief.ELF.Binary) -> None:
    symbol = binary.get_dynamic_symbol(NEW_TERMINATE)
    runtime = binary.find_version_requirement("libstdc++.so.6")
    if symbol is None or runtime is None:
        return
    symbol.name = OLD_TERMINATE
    if symbol.symbol_version is not None:
        symbol.symbol_version.as_global()
    runtime.remove_aux_requirement("CXXABI_1.3.15")


def trim(library: Path, soname: str, folder: Path) -> str:
    """Changes the file, if need be, and says how. The libraries that it needs are in `folder`."""
    binary = parsed(library)
    pattern = UNUSED.get(soname.partition(".so")[0] + ".so")
    unused = [name for name in needed_by(library) if pattern and re.match(pattern, name)]
    changes = [f"does not load {', '.join(unused)}"] if unused else []
    for name in unused:
        drop_library(binary, folder / name)
    if binary.has_dynamic_symbol(NEW_TERMINATE):
        use_old_terminate(binary)
        changes.append(f"calls std::terminate in place of {NEW_TERMINATE}")
    if changes:
        binary.write(library)
    return "; ".join(changes)
