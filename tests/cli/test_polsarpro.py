"""PolSARpro directories as PolSARpro reads them, and their headers as GDAL does."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import polsar, relative_error
from support.formats import read_back
from support.scenes import channels, read_directory, write_directory

SHAPE = (4, 6)
S2 = ("s11", "s12", "s21", "s22")


def planes_of(letter, order, value=1):
    """An identity matrix times `value`, in every pixel."""
    planes = {}
    for i, j in zip(*np.triu_indices(order), strict=True):
        for part in [""] if i == j else ["_real", "_imag"]:
            planes[f"{letter}{i + 1}{j + 1}{part}"] = np.full(SHAPE, value * (i == j), "f4")
    return planes


def edit_config(folder, old, new):
    (folder / "config.txt").write_text((folder / "config.txt").read_text().replace(old, new))


def channels_in(out):
    with h5py.File(out.path) as file:
        return file.attrs.get("channels")


@pytest.fixture
def folder(gpuproc):
    return gpuproc.folder / "in"


@pytest.mark.parametrize(
    "polar_type, planes, names",
    [
        ("pp1", ("s11", "s21"), "HH, HV"),
        ("pp2", ("s12", "s22"), "VV, VH"),
        ("PP3", ("s11", "s22"), "HH, VV"),
        ("pp1", ("s11", "s12"), "HH, HV"),
        ("pp2", ("s22", "s21"), "VV, VH"),
    ],
)
def test_dual_pol_scattering_planes(gpuproc, rng, folder, polar_type, planes, names):
    data = channels(rng, *SHAPE, planes)
    out = gpuproc.process("covariance", write_directory(folder, data, polar_type))
    assert relative_error(out["C"], polsar.outer(*data.values())) < 2e-7
    assert channels_in(out) == names


@pytest.mark.parametrize("polar_type", ["dual", "pp1", ""])
def test_planes_that_the_type_does_not_explain_must_be_named(gpuproc, rng, folder, polar_type):
    data = channels(rng, *SHAPE, ("s22", "s12"))
    write_directory(folder, data, polar_type)
    assert "does not say which channels" in gpuproc.refuses(3, "covariance", folder)
    out = gpuproc.process("covariance", folder, "--vv", "s22", "--vh", "s12")
    assert relative_error(out["C"], polsar.outer(*data.values())) < 2e-7


@pytest.mark.parametrize(
    "polar_type, names", [("PP3", "HH, VV"), ("pp2", "VV, VH"), ("dual", None)]
)
def test_the_channels_of_a_matrix_are_never_invented(gpuproc, folder, polar_type, names):
    write_directory(folder, planes_of("C", 2), polar_type)
    copy = gpuproc.process("covariance", folder, "--format", "polsarpro").path
    assert (copy / "config.txt").read_text().split()[-1] == polar_type.lower()
    for source in folder, copy:
        assert channels_in(gpuproc.process("covariance", source)) == names


def test_a_type_that_contradicts_the_matrix_is_refused(gpuproc, rng, folder):
    write_directory(folder, planes_of("C", 3), "pp1")
    assert "those of C3" in gpuproc.refuses(3, "covariance", folder)
    source = gpuproc.file(**channels(rng, *SHAPE, ("VV", "VH")))
    ours = gpuproc.process("covariance", source, "--format", "polsarpro").path
    edit_config(ours, "pp2", "pp1")
    assert "headers say VV, VH" in gpuproc.refuses(3, "covariance", ours)


@pytest.mark.parametrize("order", [2, 4, 6])
def test_other_coherency_matrices_are_named(gpuproc, folder, order):
    write_directory(folder, planes_of("T", order))
    assert f"planes of T{order}, but" in gpuproc.refuses(3, "covariance", folder)


def test_a_config_as_windows_saves_it(gpuproc, folder):
    config = write_directory(folder, planes_of("C", 3, 2)) / "config.txt"
    text = config.read_text().replace("\n", "\r\n")
    config.write_bytes(text.encode("utf-8-sig"))
    assert_array_equal(gpuproc.process("covariance", folder)["C"][..., 0, 0], np.full(SHAPE, 2))
    config.write_bytes(text.encode("utf-16"))
    assert "UTF-16" in gpuproc.refuses(3, "covariance", folder)
    config.write_text(text + "Nrow\n5\n")
    assert "both 4 and 5" in gpuproc.refuses(3, "covariance", folder)


def test_bistatic_data_is_symmetrised_only_if_asked(gpuproc, rng, folder):
    data = channels(rng, *SHAPE)
    write_directory(folder, dict(zip(S2, data.values(), strict=True)))
    monostatic = gpuproc.process("covariance", folder, "--matrix", "C4", "--format", "polsarpro")
    gpuproc.process("decompose", monostatic.path)
    edit_config(folder, "monostatic", "bistatic")
    out = gpuproc.process("covariance", folder)
    assert relative_error(out["C"], polsar.matrices(data, "C4")) < 2e-7
    ours = gpuproc.process("covariance", folder, "--format", "polsarpro").path
    for header in monostatic.path.glob("*.hdr"):  # Now it is as PolSARpro's own C4.
        header.unlink()
    for source in folder, out.path, ours, monostatic.path:
        assert "bistatic" in gpuproc.refuses(2, "decompose", source)
        asked = gpuproc.process("covariance", source, "--matrix", "C3")
        assert relative_error(asked["C"], polsar.matrices(data)) < 2e-7


def test_the_mask_keeps_pixels_out(gpuproc, folder):
    planes = planes_of("C", 3) | {"mask_valid_pixels": np.ones(SHAPE, "f4")}
    planes["C11"][:, 2], planes["mask_valid_pixels"][:, 2] = 1000, 0
    write_directory(folder, planes)
    expected = np.where(planes["mask_valid_pixels"], 1, np.nan)
    for options in [], ["--boxcar", 3, "--chunk-rows", 1]:
        assert_array_equal(
            gpuproc.process("covariance", folder, *options)["C"][..., 0, 0], expected
        )
    assert_array_equal(read_back(gpuproc, folder, name="C11")[0], expected)
    cropped = gpuproc.process("covariance", folder, "--rows", "1:", "--columns", "1:4")
    assert_array_equal(cropped["C"][..., 0, 0], expected[1:, 1:4])
    everything = gpuproc.process("covariance", folder, "--boxcar", 3, "--keep-all-samples")
    assert everything["C"][1, 1, 0, 0] == pytest.approx(334)


@pytest.mark.parametrize("options", [[], ["--boxcar", 3]])
def test_invalid_matrices_are_written_as_zeros_with_a_mask(gpuproc, rng, options):
    data = channels(rng, *SHAPE)
    data["VV"][0, 1], data["HV"][3, 5] = np.nan, np.inf
    for values in data.values():
        values[2, 2] = 0
    valid = np.ones(SHAPE, bool)
    valid[[0, 3, 2], [1, 5, 2]] = False
    job = ["covariance", gpuproc.file(**data), *options]
    expected = gpuproc.process(*job)["C"]
    ours = gpuproc.process(*job, "--format", "polsarpro", "--chunk-rows", 3).path
    assert_array_equal(np.fromfile(ours / "mask_valid_pixels.bin", "<f4"), valid.ravel())
    expected[~valid] = 0
    assert_array_equal(read_directory(ours), expected)
    expected[~valid] = np.nan
    assert_array_equal(gpuproc.process("covariance", ours)["C"], expected)


HEADER = "ENVI\nsamples = 6\nlines = 4\nbands = 1\n"
# name: (the stored type, bytes before the values, the header's other lines)
HEADERS = {
    "capitals": (">f4", 0, "Data Type = 4\r\nByte Order = 1\r\n"),
    "underscores": (">f8", 0, "data_type=5\nbyte_order=1\n"),
    "offset": ("<i2", 10, "data type = 2\nheader offset = 10\n"),
    "same size": ("<u4", 0, "data type = 13\n"),
    "fields in braces": ("<f4", 0, "data type = 4\ndescription = {\nbyte order = 1\n}\n"),
    "comment": ("<f4", 0, "data type = 4\n; byte order = 1\n"),
    "no data": ("<f4", 0, "data type = 4\ndata ignore value = 7\n"),
    "gain": ("u1", 0, "data type = 1\ndata gain values = {0.5}\ndata offset values = { 3 }\n"),
}


@pytest.mark.skipif(not shutil.which("gdal_translate"), reason="GDAL is not installed")
@pytest.mark.parametrize("kind, offset, lines", HEADERS.values(), ids=HEADERS)
def test_headers_mean_what_they_mean_to_gdal(gpuproc, folder, kind, offset, lines):
    plane = write_directory(folder, planes_of("C", 2), "pp1") / "C11.bin"
    plane.write_bytes(bytes(offset) + np.arange(1, 25).astype(kind).tobytes())
    (folder / "C11.bin.hdr").write_bytes((HEADER + lines).encode())
    (folder / "C11.hdr").write_text(HEADER + "header offset = 4\n")  # GDAL prefers the other.
    copy = gpuproc.folder / "copy.bin"
    options = ["-q", "-of", "ENVI", "-ot", "Float32", "-unscale", "-b", "1", "-b", "mask"]
    subprocess.run(["gdal_translate", *options, "-co", "INTERLEAVE=BSQ", plane, copy], check=True)
    values, valid = np.fromfile(copy, "f4").reshape(2, *SHAPE)
    assert values.min() >= 1
    ours = gpuproc.process("covariance", folder, "--format", "planes")["C11"]
    assert_array_equal(ours, np.where(valid, values, np.nan))


@pytest.mark.parametrize(
    "header, words",
    [
        ("ENVI\nsamples = 4\nlines = 6\n", "(6, 4) in lines and samples"),
        ("ENVI\nbands = 2\n", "'bands' is 2"),
        (HEADER + "data type = 5\n", "as float64"),
        (HEADER + "data type = 7\n", "'data type' is 7"),
        (HEADER + "byte order = big\n", "'byte order' is big"),
        (HEADER + "byte order = 0\nByte Order = 1\n", "also 0"),
        (HEADER + "file compression = 1\n", "compressed"),
        (HEADER + "major frame offsets = {4, 0}\n", "between its rows"),
        (HEADER + "description = {\nbyte order = 1\n", "closing"),
        ("BYTEORDER M\nNROWS 4\n", "no ENVI header"),
    ],
)
def test_headers_that_cannot_be_followed_are_refused(gpuproc, folder, header, words):
    (write_directory(folder, planes_of("C", 3)) / "C22.hdr").write_text(header)
    message = gpuproc.refuses(3, "covariance", folder)
    assert words in message
    assert "C22" in message
