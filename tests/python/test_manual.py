"""The Python in the manual, and the walk-throughs, run as written and find the truth."""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from support.program import BINARY, ROOT


def follow(page, heading=None):
    """Runs the blocks of a page or a section in order, and returns Python's variables."""
    text = (ROOT / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    variables = {}
    environment = os.environ | {"PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}"}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, variables)
        elif block.startswith("gpuproc "):
            subprocess.run(["sh", "-ec", block], env=environment, check=True)
    return variables


def is_picture(name):
    return Path(name).read_bytes().startswith(b"\x89PNG")


def test_the_readme_and_the_python_page():
    shutil.copytree(ROOT / "data", "data")
    assert abs(follow("README.md")["hits"].detection_velocity - 4000).max() < 170
    variables = follow("docs/python.md")
    assert variables["maps"].power.shape == (2, 700, 256)
    assert set(variables["hits"].detection_gate.values) == {200}
    assert variables["report"]["status"] == "ok"


def test_the_ionosphere():
    variables = follow("docs/walk-throughs.md", "The ionosphere")
    assert abs(variables["drift"] - 100) < 3 * 5
    assert abs(variables["peak"] - 320e3) < 25e3
    assert is_picture("profile.png")
    assert is_picture("ion_line.png")


def test_debris():
    variables = follow("docs/walk-throughs.md", "Debris")
    table, hits = variables["table"], variables["hits"]
    np.testing.assert_allclose(table.detection_range, np.array([5000, 6000]) * 149.896, atol=150)
    np.testing.assert_allclose(table.detection_velocity, [2000, -1200], atol=0.5)
    assert (
        abs(hits.detection_acceleration - [20, 0]) < 3 * hits.detection_acceleration_error
    ).all()
    assert is_picture("two_targets.png")


@pytest.mark.parametrize("sample", ["gcov_dual_diag", "gcov_quad"])
def test_a_nisar_scene(samples, sample):
    rasterio = pytest.importorskip("rasterio")
    Path("gcov.h5").write_bytes(
        lzma.decompress((samples / f"geocoded/{sample}.h5.xz").read_bytes())
    )
    index = follow("docs/walk-throughs.md", "A NISAR scene to a map")["index"]
    with rasterio.open("vegetation.tif") as image:
        assert image.crs.to_epsg() == 32719
        np.testing.assert_allclose(image.xy(0, 0), [index.column[0], index.row[0]])
        xr.testing.assert_allclose(index.copy(data=image.read(1)), index)
    assert 0.3 < index.median() < 1  # It is rain forest and pasture.
    assert is_picture("vegetation.png")
