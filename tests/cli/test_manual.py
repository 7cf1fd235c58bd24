"""The manual's examples run as they are written."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from reference import relative_error
from support.program import BINARY, ROOT

SHELL_BLOCK = re.compile(r"```sh\n(.*?)```", re.DOTALL)


def run_script(script, folder):
    path = f"{Path(BINARY).parent}:{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, check=True)


def run_examples(page, folder):
    run_script("".join(SHELL_BLOCK.findall(page.read_text())), folder)


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def sections_of(page):
    """A page's text from each heading on, by the heading's anchor; and all of it, by ""."""
    text = page.read_text()
    headings = re.finditer(r"^#+ (.*)", text, re.MULTILINE)
    return {"": text} | {anchor_of(found[1]): text[found.end() :] for found in headings}


def run_opener(gpuproc, place):
    """Runs the first example at "page#anchor", which must come before any table or heading.

    Returns its script, and the picture that the manual shows under it, if there is one.
    """
    page, _, anchor = place.partition("#")
    text = sections_of(ROOT / "docs" / f"{page}.md")[anchor]
    block = SHELL_BLOCK.search(text)
    assert not re.search(r"\n[|#]", text[: block.start()])
    shutil.copytree(ROOT / "data", gpuproc.folder / "data")
    run_script(block[1], gpuproc.folder)
    picture = re.match(r'\s*<img src="(.*?)"', text[block.end() :])
    return block[1], picture and picture[1]


def test_the_examples_of_the_commands_make_their_files(gpuproc):
    shutil.copytree(ROOT / "data", gpuproc.folder / "data")
    run_examples(ROOT / "docs" / "commands.md", gpuproc.folder)
    for name in ("s.h5", "map.h5", "c3.h5", "maps.h5", "night/scene.h5"):
        assert h5py.is_hdf5(gpuproc.folder / name)
    assert (gpuproc.folder / "map.png").read_bytes().startswith(b"\x89PNG")
    with h5py.File(gpuproc.folder / "targets.h5") as file:
        assert list(file["detections/gate"]) == [200] * 8
        assert abs(file["detections/velocity"][()] - 4000).max() < 170


def test_the_example_inputs_are_what_their_page_says(gpuproc):
    (gpuproc.folder / "data").mkdir()
    run_examples(ROOT / "data" / "README.md", gpuproc.folder)
    for name, dataset in [("data/echo.h5", "echo"), ("data/scene.h5", "HV")]:
        with h5py.File(gpuproc.folder / name) as made, h5py.File(ROOT / name) as kept:
            assert relative_error(made[dataset][()], kept[dataset][()]) < 1e-6


def finds(column, truth, tolerance):
    return lambda file: file["detections"][column][()] == pytest.approx(truth, abs=tolerance)


def peaks_at(dataset, axis, truth, tolerance):
    def check(file):
        power = abs(file[dataset][0]).max(axis=-1)
        return file[axis][np.nanargmax(power)] == pytest.approx(truth, abs=tolerance)

    return check


def thirds(image):
    return np.array([np.nanmedian(part) for part in np.array_split(image[()], 3, axis=1)])


def has_thirds(dataset, truth, tolerance):
    return lambda file: thirds(file[dataset]) == pytest.approx(truth, abs=tolerance)


def has_shape(dataset, shape):
    return lambda file: file[dataset].shape == shape


def flags_the_clearing(file):
    changed = file["changed"][0]
    return changed[105:195, 270:].mean() > 0.99 and changed[:, :260].mean() < 0.02


def has_little_speckle(file):
    surface = file["C22"][-1, :, :45]
    return surface.mean() ** 2 / surface.var() > 6


# Each command, where it is introduced, the output of that example, and what the manual says of it.
OPENERS = [
    ("correlate", "pulsed#correlate", "s.h5", has_shape("S", (8, 700, 256))),
    ("simulate echo", "pulsed#simulate-echo", "found.h5", finds("velocity", [4000], 10)),
    ("spectrum", "doppler", "map.h5", peaks_at("power", "range", 382e3, 23e3)),
    ("search", "search", "targets.h5", finds("velocity", [2000, -1200], 0.5)),
    ("pulse-doppler", "pulse-doppler", "moving.h5", finds("velocity", [12, -8, 5, -15, 20], 0.2)),
    ("pulse-doppler", "receivers", "targets.h5", finds("direction_x", [0.3, -0.5], 0.01)),
    ("lags", "lags", "acf.h5", peaks_at("acf", "range", 320e3, 40e3)),
    ("covariance", "polarimetry#covariance", "c3.h5", has_shape("C", (150, 200, 3, 3))),
    ("decompose", "polarimetry#decompose", "maps.h5", has_thirds("alpha", [3, 87, 46], 3)),
    (
        "simulate polsar",
        "polarimetry#simulate-polsar",
        "powers.h5",
        has_thirds("freeman_double", [0, 1.5, 0], 0.15),
    ),
    ("change", "statistics#change", "changes.h5", flags_the_clearing),
    ("classify", "statistics#classify", "classes.h5", lambda f: len({*thirds(f["class8"])}) == 3),
    ("covariance", "statistics#--nonlocal-w", "smooth.h5", has_shape("C", (150, 200, 3, 3))),
    ("despeckle", "series#despeckle", "smooth.h5", has_little_speckle),
    ("coherence", "interferometry#coherence", "coherence.h5", has_shape("phase", (5, 75, 100))),
    ("phase-link", "interferometry#phase-link", "linked.h5", has_shape("phase", (15, 100, 133))),
    ("matmul", "arrays#matmul", "product.h5", has_shape("C", (48, 64))),
    ("scale", "arrays#scale", "scaled.h5", has_shape("HV", (48, 64))),
    ("plot", "pictures", "maps.h5", has_thirds("alpha", [3, 87, 46], 4)),
]
# These examples have no picture.
OTHER_EXAMPLES = [
    ("batch", "clusters#batch", "maps/scene3.h5", has_shape("C", (75, 100, 3, 3))),
    ("merge", "clusters#shards-and-merge", "c3.h5", lambda f: np.isfinite(f["C"][()]).all()),
    ("covariance", "clusters#parts", "c3.h5", lambda f: f["C"].is_virtual),
    ("correlate", "pulsed#streams", "s.h5", has_shape("S", (5, 60, 200))),
    ("spectrum", "cleaning", "map.h5", lambda f: json.loads(f.attrs["options"])["remove-dc"]),
    ("change", "looks", "changes.h5", flags_the_clearing),
    ("selftest", "arrays#index-map", "map.h5", lambda f: [*f["M"][()].flat] == [*range(64)]),
]


@pytest.mark.parametrize("opener", OPENERS + OTHER_EXAMPLES, ids=lambda opener: opener[1])
def test_a_page_opens_with_an_example_that_works(gpuproc, opener):
    command, place, output, holds = opener
    script, picture = run_opener(gpuproc, place)
    assert f"gpuproc {command} " in script
    with h5py.File(gpuproc.folder / output) as file:
        assert holds(file)
    if opener in OPENERS:
        assert (gpuproc.folder / picture).read_bytes().startswith(b"\x89PNG")


def test_the_readme_leads_to_every_command_and_each_has_an_opener(gpuproc):
    overview = gpuproc.run("--help").stdout.split("Commands:")[1].split("Options:")[0]
    names = set(re.findall(r"^  ([\w-]+(?: \w+)?)  ", overview, re.MULTILINE))
    assert names <= set(re.findall(r"\[`(.*?)`\]\(docs/", (ROOT / "README.md").read_text()))
    # The examples of docs/commands.md run these two.
    assert names == {opener[0] for opener in OPENERS + OTHER_EXAMPLES} | {"info", "devices"}


def test_every_link_and_picture_of_the_manual_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
        for link in re.findall(r'(?:\]\(|src=")([^):"]+)[)"]', prose):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in sections_of(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
