import os
import re

import h5py
import numpy as np
import pytest
from reference import polsar, relative_error, wishart
from support import maps
from support.scenes import channels, varied_channels


@pytest.mark.parametrize("scale, iterations", [(1, 10), (1e12, 2)])
def test_labels_means_and_counts(gpuproc, rng, scale, iterations):
    data = {
        name: values * np.float32(scale) for name, values in varied_channels(rng, 70, 131).items()
    }
    data["HV"][3:5, 8:11] = np.nan
    out = gpuproc.process(
        "classify", gpuproc.file(**data), "--boxcar", 3, "--iterations", iterations
    )
    t3 = polsar.boxcar(polsar.matrices(data, "T3"), 3)
    valid = np.isfinite(polsar.span(t3))
    for count, expected in zip((8, 16), wishart.classes(t3[valid], iterations), strict=True):
        labels = out[f"class{count}"]
        assert labels.dtype == np.uint8 and (labels[~valid] == 0).all()
        assert (labels[valid] == expected).mean() > 0.999
        counts = np.bincount(labels[valid], minlength=count + 1)[1:]
        np.testing.assert_array_equal(out[f"class{count}_count"], counts)
        assert out.report[f"class{count}_counts"] == " ".join(map(str, counts))
        for label in np.flatnonzero(counts):
            assert (
                relative_error(out[f"class{count}_mean"][label], t3[labels == label + 1].mean(0))
                < 1e-6
            )


def test_chunks_threads_and_parts_change_nothing(gpuproc, rng):
    job = ["classify", gpuproc.file(**varied_channels(rng, 100, 130)), "--boxcar", 3]
    whole = gpuproc.process(*job)
    for split in "--chunk-rows 1 --threads 1", "--max-memory 600K", "--parts 3 --compress":
        out = gpuproc.process(*job, *split.split())
        for name in "class8", "class16", "class16_mean":
            assert out[name].tobytes() == whole[name].tobytes()


def test_merge_refuses_the_parts_and_loses_nothing(gpuproc, rng):
    source = gpuproc.file(**varied_channels(rng, 20, 30))
    out = gpuproc.process("classify", source, "--boxcar", 3, "--parts", 2)
    before = {path: path.read_bytes() for path in gpuproc.folder.iterdir()}
    assert "without --parts" in gpuproc.run("merge", out.path, "--copy", code=2).stderr
    assert {path: path.read_bytes() for path in gpuproc.folder.iterdir()} == before


def test_simulated_regions_get_classes_of_their_own_and_colours(gpuproc):
    image = pytest.importorskip("PIL.Image")
    gpuproc.run("simulate", "polsar", "scene.h5", "--shape", "60x90", "--no-sync")
    out = gpuproc.process("classify", "scene.h5", "--looks", "5x5", "--deorient", "--png", "c.png")
    surface, double, volume = (set(third.flat) for third in np.hsplit(out["class8"], 3))
    assert (surface, double) == ({3}, {1}) and not volume & {0, 1, 3}
    with image.open(gpuproc.folder / "c.png") as picture:
        red, _, blue = np.asarray(picture.convert("RGB"), int)[picture.height // 2].T
    left, middle = len(red) // 4, len(red) // 2
    assert blue[left] > red[left] + 100 and red[middle] > blue[middle] + 100


def test_a_geotiff_keeps_the_place_and_has_no_data(gpuproc, rng):
    maps.gdal()
    data = varied_channels(rng, 20, 30)
    data["HH"][:4] = np.nan
    source = maps.add_grid(gpuproc.folder / "gslc.h5", "GSLC", data)
    labels = gpuproc.process("classify", source, "--looks", "2x2")["class16"]
    gpuproc.run("classify", source, "c.tif", "--looks", "2x2", "--png", "c.png")
    maps.assert_placed(gpuproc.folder / "c.tif", (588980, 40, 0, 8930820, 0, -20))
    band = maps.read_raster(gpuproc.folder / "c.tif")["class16"]
    assert not labels[:2].any()
    np.testing.assert_array_equal(band, labels)


def test_a_geotiff_has_bytes_and_colours_also_in_its_overviews(gpuproc):
    gdal = maps.gdal()
    gpuproc.run("simulate", "polsar", "scene.h5", "--shape", "40x1100")
    gpuproc.run("classify", "scene.h5", "c.tif", "--iterations", 1)
    image = gdal.Open(str(gpuproc.folder / "c.tif"))
    first, second = (image.GetRasterBand(number) for number in (1, 2))
    assert first.DataType == gdal.GDT_Byte
    assert first.GetNoDataValue() == second.GetNoDataValue() == 0
    for band in (second, second.GetOverview(0)):
        assert band.GetColorInterpretation() != gdal.GCI_AlphaBand
    for band in (first, first.GetOverview(0)):
        assert band.GetColorTable().GetColorEntry(1) == (204, 26, 26, 255)
        assert band.GetColorTable().GetColorEntry(16) == (146, 184, 157, 255)
    assert set(np.unique(second.GetOverview(0).ReadAsArray())) <= set(
        np.unique(second.ReadAsArray())
    )


def test_refusals_and_the_scratch_file(gpuproc, rng):
    source = gpuproc.file(**channels(rng, 8, 8))
    assert "needs all rows" in gpuproc.refuses(2, "classify", source, "--shard", "0/2")
    assert "quad-pol" in gpuproc.refuses(
        2, "classify", gpuproc.file(**channels(rng, 8, 8, ("HH", "HV")))
    )
    assert "--scratch" in gpuproc.refuses(4, "classify", source, "--scratch", "absent")
    gpuproc.run("classify", source, "o.h5", env=os.environ | {"TMPDIR": "absent"}, code=4)
    (scratch := gpuproc.folder / "scratch").mkdir()
    out = gpuproc.process("classify", source, "--scratch", scratch, "--boxcar", 1)
    assert out["class16"].all() and not any(scratch.iterdir())


def test_alos_agrees_with_polsarpro(gpuproc, samples):
    out = gpuproc.process("classify", samples / "polsar/alos_rio_branco_rslc.h5", "--boxcar", 5)
    with h5py.File(samples / "polsar/peers_rio_branco.h5") as peers:
        assert (out["class8"] == peers["quad/class8"]).mean() >= 0.99
        assert (out["class16"] == peers["quad/class16"]).mean() >= 0.98


@pytest.mark.parametrize("shape", ["50x130", "9x9000"])
def test_the_memory_that_a_refusal_names_will_do(gpuproc, shape):
    gpuproc.run("simulate", "polsar", "scene.h5", "--shape", shape)
    words = ["classify", "scene.h5", "--looks", "3x2", "--max-memory"]
    named = re.search(r"--max-memory (\S+) would do", gpuproc.refuses(5, *words, "2K"))[1]
    assert gpuproc.process(*words, named)["class8"].any()
