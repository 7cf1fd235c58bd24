"""Writes into a wheel's notice and metadata what it holds of other projects, and on what terms."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from origins import Origin

# None of these forbids passing its part on beside NVIDIA's runtime. Any other stops the build.
PERMITTED = {
    *("MIT", "BSD-2-Clause", "BSD-3-Clause", "BSD-3-Clause-Open-MPI", "BSL-1.0", "Zlib", "FTL"),
    *("libpng-2.0", "Bitstream-Vera", "Apache-2.0 WITH LLVM-exception", "MPL-2.0"),
    *("LGPL-2.1-only", "LGPL-2.1-or-later", "GPL-3.0-or-later WITH GCC-exception-3.1"),
    "LicenseRef-NVIDIA-CUDA-EULA",
}
# Where a package offers a choice, or gives its licence another name than the project does.
TAKEN_AS = {
    "GPL-2.0-only OR FTL": "FTL",
    "LGPL-2.1-only or MPL-1.1": "LGPL-2.1-only",
    "GPL-3.0-only WITH GCC-exception-3.1": "GPL-3.0-or-later WITH GCC-exception-3.1",
    "zlib-acknowledgement": "libpng-2.0",
}
PREFACE = """\
gpuproc is under the MIT licence. The parts below keep their own terms, which are in the folders
beside this file. Those in gpuproc/bundled/ are files of their own, which you may replace; the
others are compiled into gpuproc's binaries.

The libraries have new names and search paths, and no other change but what is said below. Each
package of conda-forge names its source in info/recipe. Portions of this software are copyright
The FreeType Project (www.freetype.org). All rights reserved.
"""


@dataclass(frozen=True)
class Part:
    file: str
    origin: Origin
    change: str = ""


def licences_of(origin: Origin) -> list[str]:
    licences = TAKEN_AS.get(origin.licence, origin.licence).split(" AND ")
    if not PERMITTED.issuperset(licences) or not origin.texts:
        raise SystemExit(f"{origin.name} has no licence that is known to fit: {origin.licence}")
    return licences


def entry_of(part: Part) -> str:
    origin = part.origin
    lines = [
        f"{part.file}: {origin.name} {origin.version} ({origin.source})",
        f"  Licence: {' AND '.join(licences_of(origin))}",
        *([f"  Changed: {part.change}"] if part.change else []),
    ]
    return "".join(f"{line}\n" for line in lines)


def write_notices(wheel: Path, parts: list[Part]) -> None:
    [information] = wheel.glob("*.dist-info")
    folder = information / "licenses"
    for origin in {part.origin for part in parts}:
        (folder / origin.name).mkdir(exist_ok=True)
        for text in origin.texts:
            shutil.copyfile(text, folder / origin.name / text.name)
    (folder / "NOTICE.txt").write_text("\n".join([PREFACE, *sorted(map(entry_of, parts))]))

    licences = {"MIT"}.union(*(licences_of(part.origin) for part in parts))
    files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    fields = f"License-Expression: {' AND '.join(sorted(licences))}\n"
    fields += "".join(f"License-File: {file}\n" for file in files)
    metadata = information / "METADATA"
    pattern = r"(?m)(^License-(Expression|File): .*\n)+"
    metadata.write_text(re.sub(pattern, fields, metadata.read_text("utf-8"), count=1), "utf-8")
