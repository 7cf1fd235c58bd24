"""What the polarimetric commands give when they are told next to nothing."""

import h5py
import numpy as np
import pytest
from reference import polsar, relative_error
from support import speckle
from support.speckle import DUAL, FOREST, decibels

SHAPE = (230, 250)


@pytest.mark.parametrize("window", [5, 7, 11])
def test_refined_lee_keeps_the_mean_of_uniform_speckle(gpuproc, rng, window):
    for images in [
        speckle.intensities(rng, [1], 1, SHAPE),
        speckle.intensities(rng, (0.2, 0.03), 3.5, SHAPE),
        abs(speckle.focused(rng, DUAL, SHAPE)) ** 2,
        speckle.detected(rng, DUAL, SHAPE),
    ]:
        source = gpuproc.file(**dict(zip(("VV", "VH"), images, strict=False)))
        out = gpuproc.process("covariance", source, "--refined-lee", window)
        for i, image in enumerate(images, 1):
            assert abs(decibels(out[f"C{i}{i}"].mean() / image.mean())) < 0.15
        assert speckle.equivalent_looks(out["C11"]) > 3 * speckle.equivalent_looks(images[0])


@pytest.mark.parametrize("window", [5, 7, 11])
def test_refined_lee_keeps_an_edge_as_sharp_as_the_darker_side_does(gpuproc, rng, window):
    step = np.where(np.arange(40) < 21, 1, 4)
    image = speckle.intensities(rng, [step], 4, (900, 40))[0]
    for turn in np.asarray, np.transpose:
        job = ["covariance", gpuproc.file(VV=turn(image)), "--refined-lee", window, "--enl", 4]
        nearer, darker = (
            abs(decibels(turn(gpuproc.process(*job, *side)["C11"]).mean(0) / step)).max()
            for side in ([], ["--lee-side", "darker"])
        )
        assert nearer < min(darker, 1 if window == 5 else 0.4)


def test_refined_lee_keeps_the_mean_of_a_measured_forest(gpuproc, samples):
    job = ["covariance", samples / "polsar/alos_rio_branco_rslc.h5", "--format", "planes"]
    before, after = gpuproc.process(*job), gpuproc.process(*job, "--refined-lee", 7)
    for name in "C11", "C22", "C33":
        for forest in np.s_[:38], np.s_[62:]:
            assert abs(decibels(after[name][forest].mean() / before[name][forest].mean())) < 0.3


@pytest.mark.parametrize("band", [(1, 1), (0.45, 0.8)])
def test_single_looks_get_a_boxcar_where_a_product_needs_full_rank(gpuproc, rng, band):
    scene = speckle.focused(rng, FOREST, SHAPE, band, 0.3 * (band[0] < 1))
    source = gpuproc.file(**dict(zip(("HH", "HV", "VV"), scene, strict=True)))
    out = gpuproc.process("decompose", source)
    assert out["entropy"].mean() == pytest.approx(0.946, abs=0.04)
    boxcar = out.options["boxcar"]
    averaged = gpuproc.process("covariance", source, "--boxcar", boxcar)
    assert 30 < speckle.equivalent_looks(averaged["C"][9:-9, 9:-9, 0, 0].real) < 56
    single = gpuproc.process("covariance", source)
    assert "boxcar" not in single.options
    for same in averaged, single:
        again = gpuproc.process("decompose", same.path)
        assert relative_error(again["entropy"], out["entropy"]) < 1e-5
    assert gpuproc.process("classify", source, "--iterations", 1).options["boxcar"] == boxcar
    assert "boxcar" not in gpuproc.process("decompose", source, "--products", "pauli").options
    declined = gpuproc.process("decompose", source, "--boxcar", 1)
    assert declined["entropy"].max() < 1e-4 and declined.options["boxcar"] == 1
    foreign = gpuproc.file(C=polsar.looks(single["C"], 2, 2))
    assert "boxcar" not in gpuproc.process("decompose", foreign).options


@pytest.mark.parametrize(
    "names, products", [("VV VH", "span rvi dprvic"), ("HH VV", "span"), ("HH HV VV", "span")]
)
def test_intensities_give_what_they_can(gpuproc, rng, names, products):
    images = speckle.intensities(rng, (1, 0.2, 1), 4, (12, 15))
    source = gpuproc.file(**dict(zip(names.split(), images, strict=False)))
    out = gpuproc.process("decompose", source)
    with h5py.File(out.path) as file:
        assert set(file) == {"row", "column", *products.split()}
    if names == "VV VH":
        assert relative_error(out["rvi"], 4 * images[1] / (images[0] + images[1])) < 2e-7
    else:
        assert "cross-polar" in gpuproc.refuses(2, "decompose", source, "--products", "rvi")
