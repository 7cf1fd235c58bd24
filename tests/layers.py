"""Checks that every #include follows the layers of docs/architecture.md; exits 1 if not."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# What each layer may include directly; it may also include all that those may.
BELOW = {
    "core": [],
    "plan": ["core"],
    "device": ["core"],
    "options": ["core"],
    "io": ["core"],
    "kernels": ["core"],
    "pipeline": ["plan", "device"],
    "plot": ["io"],
    "ops": ["options", "pipeline", "kernels", "plot"],
    "job": ["ops"],
    "selftest": ["ops"],
    "api": ["job"],
    "apps": ["job", "selftest"],
    "python": ["job"],
}
# Exceptions, as patterns of the including file and of the header.
FORBIDDEN = [
    ("only operations know a field", r"(apps|python|lib/job|lib/api)/", r"(ops/\w+/|kernels/)"),
    ("operations only give hints for pictures", r"lib/ops/", r"plot/(?!hints\.hpp)"),
    ("no field knows another", r"lib/ops/pulsed/", r"ops/(polsar|arrays)/"),
    ("no field knows another", r"lib/ops/polsar/", r"ops/(pulsed|arrays)/"),
    ("no field knows another", r"lib/ops/arrays/", r"ops/(pulsed|polsar)/"),
    ("the public header stands alone", r"lib/api/gpuproc\.hpp", r"\w+/"),
    ("HDF5 stays inside lib/io", r"(?!lib/io/)", r"(io/hdf5/|H5|hdf5)"),
    ("the program alone parses and prints", r"(?!apps/)", r"(CLI|spdlog)/"),
]
# The folders of lib/ops/pulsed, each of which includes only itself and those in earlier rows. The
# files beside the folders come first.
PULSED = [
    [""],
    ["inputs"],
    ["reader"],
    ["cleaning"],
    ["periods"],
    ["detection"],
    ["correlate", "lags", "pulse_doppler", "search", "simulate", "spectrum"],
]


def pulsed_folder(path):
    """The folder within the pulsed operations; None for a file that is not among them."""
    found = re.match(r"(?:lib/)?ops/pulsed/(?:(\w+)/)?", path)
    return found and (found[1] or "")


def pulsed_fault(path, header):
    own, used = pulsed_folder(path), pulsed_folder(header)
    if own is None or used is None or own == used:
        return None
    rows = {folder: number for number, row in enumerate(PULSED) for folder in row}
    if own not in rows:
        return f"{own} is not a known folder"
    return None if rows.get(used, len(PULSED)) < rows[own] else f"{used} is not below {own}"


def reachable(layer):
    return {layer}.union(*map(reachable, BELOW[layer]))


def fault(path, header):
    """Why `path`, relative to the root, may not include `header`; None if it may."""
    layer, used = path.removeprefix("lib/").split("/")[0], header.split("/")[0]
    if layer not in BELOW:
        return f"{layer} is not a known layer"
    if used in [*BELOW, "tests"] and "/" in header and used not in reachable(layer):
        return f"{used} is not below {layer}"
    if ".." in header:
        return "headers are named from the root"
    broken = (why for why, who, what in FORBIDDEN if re.match(who, path) and re.match(what, header))
    return next(broken, None) or pulsed_fault(path, header)


def faults():
    for folder in ("apps", "python", "lib", "kernels"):
        for file in sorted((ROOT / folder).rglob("*")):
            if file.suffix not in (".cpp", ".hpp", ".cu", ".cuh"):
                continue
            path = file.relative_to(ROOT).as_posix()
            for header in re.findall(r'^#include ["<](.+)[">]', file.read_text(), re.MULTILINE):
                if why := fault(path, header):
                    yield f"{path} includes {header}: {why}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
