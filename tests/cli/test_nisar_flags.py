"""What a NISAR product says about its own samples."""

import h5py
import numpy as np
import pytest
from support.maps import add_grid
from support.scenes import QUAD, add_swath

SHAPE = (16, 8)
LOOK = ["--looks", "16x8"]


def product(gpuproc, data=None, valid=(), **datasets):
    data = {name: np.ones(SHAPE, "c8") for name in QUAD} | (data or {})
    path = add_swath(gpuproc.folder / "rslc.h5", data, valid=valid)
    with h5py.File(path, "r+") as file:
        file["science/LSAR/RSLC/swaths/frequencyA"].update(datasets)
    return path


def last_power(gpuproc, path, *options):
    return gpuproc.process("covariance", path, *LOOK, *options)["C"][0, 0, -1, -1]


@pytest.mark.parametrize("bit, name", enumerate(QUAD, 8))
def test_samples_that_one_channel_lost_are_left_out(gpuproc, bit, name):
    lost, mask = np.ones(SHAPE, "c8"), np.full(SHAPE, 0x0F00, "u2")
    lost[4:8], mask[4:8] = 0, 0x0F00 - (1 << bit)
    lost[12], mask[12] = 13**0.5, 0x0F02  # The low byte is about the raw data, and drops nothing.
    path = product(gpuproc, {name: lost}, inputDataExceptionMask=mask)
    for options, power in ([], 2), (["--keep-all-samples"], 1.5):
        matrix = gpuproc.process("covariance", path, *LOOK, "--matrix", "C4", *options)["C"][0, 0]
        assert matrix[bit - 8, bit - 8] == pytest.approx(power)


def test_only_the_channels_in_use_count(gpuproc):
    cross, mask = np.ones(SHAPE, "c8"), np.full(SHAPE, 0x0F00, "u2")
    cross[:4], mask[:4] = 3, 0x0700
    path = product(gpuproc, {"HV": cross}, inputDataExceptionMask=mask)
    assert last_power(gpuproc, path, "--matrix", "C2", "--hh", "HH", "--hv", "HV") == 3


@pytest.mark.parametrize("kind", ["GCOV", "GSLC"])
@pytest.mark.parametrize("names, bit", [("HH HV", 9), ("LH LV", 13), ("RH RV", 15), ("RH RV", 14)])
def test_every_product_and_mode_has_channel_bits(gpuproc, kind, names, bit):
    lost, mask = np.ones(SHAPE, "f4"), np.full(SHAPE, 0xFF00, "u2")
    lost[3:9], mask[3:9] = 0.01, 0xFF00 - (1 << bit)
    first, second = names.split()
    images = {first * 2: lost * 4, second * 2: lost}
    if kind == "GSLC":
        images = {first: lost * np.complex64(2), second: lost * np.complex64(1)}
    path = add_grid(gpuproc.folder / "g.h5", kind, images | {"inputDataExceptionMask": mask})
    out = gpuproc.process("covariance", path, *LOOK, "--format", "planes")
    assert (out["C11"].item(), out["C22"].item()) == pytest.approx((4, 1))


@pytest.mark.parametrize("has_factor", [False, True])
def test_a_gcov_that_is_sigma0_already(gpuproc, has_factor):
    images = {"VVVV": np.full(SHAPE, 3, "f4")}
    images |= {"rtcGammaToSigmaFactor": np.full(SHAPE, 0.5, "f4")} if has_factor else {}
    path = add_grid(gpuproc.folder / "g.h5", "GCOV", images)
    with h5py.File(path, "a") as file:
        rtc = file.create_group("science/LSAR/GCOV/metadata/processingInformation/parameters/rtc")
        rtc["outputBackscatterNormalizationConvention"] = np.bytes_("sigma0")
    assert (gpuproc.process("covariance", path, "--calibrate", "sigma0")["C11"] == 3).all()
    assert "is in sigma0" in gpuproc.refuses(3, "covariance", path, "--calibrate", "gamma0")


def test_the_older_mask_has_no_channel_bits(gpuproc):
    assert last_power(gpuproc, product(gpuproc, inputDataExceptionMask=np.zeros(SHAPE, "u1"))) == 1


def test_a_mask_on_another_grid_is_refused(gpuproc):
    path = product(gpuproc, inputDataExceptionMask=np.zeros((16, 16), "u2"))
    assert "--keep-all-samples" in gpuproc.refuses(3, "covariance", path, *LOOK)


@pytest.mark.parametrize("count, power", [(1, 1), (2, 5), (3, 5)])
def test_only_so_many_sub_swaths_count(gpuproc, count, power):
    last = np.ones(SHAPE, "c8")
    last[:, 4:] = 3
    path = product(gpuproc, {"VV": last}, [(0, 4), (0, 8)], numberOfSubSwaths=np.uint8(count))
    out = gpuproc.process("covariance", path, *LOOK)
    assert out["C"][0, 0, 2, 2] == power
    assert ("only 2 have valid ranges" in out.log) == (count == 3)


@pytest.mark.parametrize("stored", [lambda flag: np.bytes_(str(flag)), bool], ids=["text", "bool"])
def test_a_receive_only_channel_is_used_only_if_it_is_named(gpuproc, stored):
    path = product(gpuproc)
    with h5py.File(path, "r+") as file:
        for name in QUAD:
            channel = file[f"science/LSAR/RSLC/swaths/frequencyA/{name}"]
            channel.attrs["isReceiveOnly"] = stored(name[0] == "V")
    out = gpuproc.process("covariance", path)
    assert out.report["matrix"] == "C2" and "VH, VV is receive-only" in out.log
    named = gpuproc.process("covariance", path, "--vv", "VV")
    assert named.report["matrix"] == "C3" and "VV is receive-only" in named.log
    assert "vh" not in named.options


def test_a_receive_only_term_is_left_out(gpuproc):
    power = np.ones(SHAPE, "f4")
    path = add_grid(gpuproc.folder / "gcov.h5", "GCOV", dict(HHHH=power, HVHV=power))
    for term, code in ("HVHV", 0), ("HHHH", 3):
        with h5py.File(path, "r+") as file:
            attributes = file[f"science/LSAR/GCOV/grids/frequencyA/{term}"].attrs
            attributes["isReceiveOnlyChannel1"] = np.bytes_("True")
        if code:
            assert "--hh HH" in gpuproc.refuses(code, "covariance", path)
        else:
            assert gpuproc.process("covariance", path).report["matrix"] == "C1 diagonal"


def test_a_lone_channel_keeps_its_valid_ranges(gpuproc):
    values = np.ones(SHAPE, "c8")
    values[:, 5:] = 7
    path = add_swath(gpuproc.folder / "lone.h5", {"VV": values}, valid=[(0, 5)])
    assert gpuproc.process("covariance", path, *LOOK)["C11"] == 1
