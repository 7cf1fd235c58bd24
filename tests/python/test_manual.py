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
    assert xr.load_dataset("s.h5", engine="h5netcdf").S.shape == (8, 700, 256)
    Path("c3.h5").unlink()  # The README's script wrote it, and the Python page does so again.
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


def test_a_folder_of_dates(rng):
    rasterio = pytest.importorskip("rasterio")
    Path("opera").mkdir()
    place = {"crs": "EPSG:32615", "transform": rasterio.Affine(30, 0, 6e5, 0, -30, 33e5)}
    for day in range(1, 30, 6):
        for channel, level in ("VV", 0.2), ("VH", 0.03):
            image = rng.gamma(8, level / 8, (1, 80, 100)).astype("f4")
            image[:, :20] /= 30 if day >= 19 else 1
            image[:, 40:] *= 30 if day >= 7 else 1
            name = f"OPERA_L2_RTC-S1_T034-071815-IW2_202405{day:02}T002611Z_S1A_30_v1.0_{channel}"
            with rasterio.open(
                f"opera/{name}.tif", "w", "GTiff", 100, 80, 1, **place, dtype="float32"
            ) as file:
                file.write(image)
    variables = follow("docs/walk-throughs.md", "A folder of dates to a map of change")
    assert str(variables["day"]) == "2024-05-19"
    assert variables["flooded"][:20].all() and variables["flooded"][20:].mean() < 0.001
    with rasterio.open("changes.tif") as image:
        assert (image.crs.to_epsg(), image.transform) == (32615, place["transform"])
        step = image.read(1 + image.descriptions.index("largest_step"))
    np.testing.assert_allclose(
        [np.median(step[:20]), np.median(step[40:])], [-14.8, 14.8], atol=0.3
    )
    assert is_picture("when.png")
    assert is_picture("how_much.png")


def test_interferometry():
    follow("docs/interferometry.md", "`phase-link`")
    truth = xr.load_dataset("stack.h5", engine="h5netcdf").true_phase[:, 1::3, 1:399:3]
    linked = xr.load_dataset("linked.h5", engine="h5netcdf")
    assert np.median(abs(np.angle(np.exp(1j * (linked.phase.values - truth.values))))) < 0.08
    assert is_picture("linked.png")


def detections(name):
    return xr.load_dataset(name, group="detections", engine="h5netcdf")


def test_several_receivers():
    follow("docs/receivers.md")
    found = detections("targets.h5")
    assert list(found.gate) == [120, 220]
    assert found.direction_x.values == pytest.approx([0.3, -0.5], abs=0.01)


def test_fmcw():
    follow("docs/fmcw-and-passive.md", "FMCW")
    found = detections("points.h5")
    assert found.velocity.values == pytest.approx([3, -6], abs=0.02)
    assert found.direction_x.values == pytest.approx([0.4, -0.2], abs=0.01)
    assert is_picture("points.png")


def test_passive_radar():
    follow("docs/fmcw-and-passive.md", "Passive radar")
    found = detections("aircraft.h5")
    assert list(found.gate) == [40, 40]
    assert found.velocity.values == pytest.approx(150, abs=1)
