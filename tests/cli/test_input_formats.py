"""The same numbers give the same result, however they are stored."""

import json
import os
import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.pulsed import correlate
from support.formats import (
    add_octave,
    column_major,
    compound,
    pairs,
    read_back,
    whole_noise,
    write_array,
    write_matlab,
    write_virtual,
)
from support.program import write_file

COMPONENTS = [order + kind for order in "<>" for kind in ("i1", "i2", "i4", "f2", "f4", "f8")]
NAMES = [("r", "i"), ("real", "imag"), ("Re", "Im"), ("I", "Q"), ("REAL", "IMAG")]


@pytest.fixture
def job(rng):
    return dict(echo=whole_noise(rng, 3, 50), tx=whole_noise(rng, 7), ranges=np.arange(5), sr=4)


def assert_correlates(gpuproc, job, path, *options):
    expected = correlate(job["echo"], job["tx"], job["ranges"] * job["sr"])
    assert_array_equal(gpuproc.process("correlate", path, *options)["S"], expected)


def random_storage(rng, shape):
    if rng.random() < 0.2:
        return {}
    storage = dict(chunks=tuple(int(rng.integers(1, size + 1)) for size in shape))
    storage |= dict(shuffle=rng.random() < 0.6, fletcher32=rng.random() < 0.3)
    if rng.random() < 0.3:
        storage["maxshape"] = tuple(None if rng.random() < 0.5 else size for size in shape)
    return storage | ({"compression": "gzip"} if rng.random() < 0.7 else {})


@pytest.mark.parametrize("seed", range(8))
def test_random_shapes_encodings_storage_and_budgets(gpuproc, seed):
    rng = np.random.default_rng(seed)
    for _ in range(10):
        rank = rng.integers(1, 4)
        values = whole_noise(rng, *rng.integers(1, (3000, 90, 20)[rank - 1], rank))
        component, transpose = rng.choice(COMPONENTS), rng.random() < 0.4
        options = ["--threads", rng.integers(1, 6)] + ["--transpose"] * transpose
        if rng.random() < 0.3:
            stored = pairs(values, component)
            options += ["--complex-pairs"]
        else:
            names = NAMES[rng.integers(len(NAMES))]
            stored = compound(values, component, names, rng.random() < 0.3, rng.choice([0, 0, 3]))
        stored = stored.T if transpose else stored
        storage = random_storage(rng, stored.shape)
        path = write_array(gpuproc.folder / "x.h5", stored, **storage)
        options += ["--chunk-rows", rng.integers(1 + values.size // 50, 2 + values.size)]
        options += ["--max-memory", rng.choice(["16K", "64K", "1G"])] * (rng.random() < 0.6)
        options += ["--compress=1"] * (rng.random() < 0.3)
        assert_array_equal(read_back(gpuproc, path, *options)[0], values, str((storage, options)))


@pytest.mark.parametrize(
    "file_options", [{}, {"userblock_size": 512}, {"libver": ("v110", "v110")}]
)
@pytest.mark.parametrize("maxshape", [None, (300, None)])
def test_large_chunks_under_each_kind_of_index(gpuproc, rng, file_options, maxshape):
    values = whole_noise(rng, 300, 400)
    storage = dict(chunks=(128, 128), maxshape=maxshape)
    with h5py.File(gpuproc.folder / "x.h5", "w", **file_options) as file:
        file.create_dataset("x", data=values, compression=1, shuffle=True, **storage)
        file.create_dataset("plain", data=values, **storage)
    for name in ("x", "plain"):
        assert_array_equal(read_back(gpuproc, "x.h5", name=name)[0], values)


def test_every_float16_is_read_exactly(gpuproc):
    values = np.arange(1 << 16, dtype="u2").view("f2")
    assert_array_equal(read_back(gpuproc, gpuproc.file(x=values))[0], values)


def test_a_last_dimension_or_array_type_of_two_is_i_and_q(gpuproc, job):
    path = gpuproc.file(**job | {"tx": pairs(job["tx"], "i2")})
    with h5py.File(path, "r+") as file:
        del file["echo"]
        file.create_dataset("echo", job["echo"].shape, ("i2", (2,)))[...] = pairs(job["echo"], "i2")
    assert_correlates(gpuproc, job, path)
    for name in ("echo", "tx"):
        assert_array_equal(read_back(gpuproc, path, "--chunks", 7, name=name)[0], pairs(job[name]))
        assert_array_equal(read_back(gpuproc, path, "--complex-pairs", name=name)[0], job[name])


def test_i_and_q_in_two_datasets(gpuproc, job):
    echo = job["echo"]
    path = gpuproc.file(**job | {"echo": 0}, s_i=echo.real.astype("i2"), s_q=echo.imag)
    write_file(gpuproc.folder / "a,b.h5", i=echo.real, q=echo.imag, **{"x,y": echo})
    for where in ("/s_i,/s_q", "S_I,s_q", "a,b.h5:/i,/q", "/s_i,a,b.h5:/q", "a,b.h5:/x,y"):
        assert_correlates(gpuproc, job, path, "--echo", where)
    assert "one shape" in gpuproc.refuses(3, "correlate", path, "--echo", "/s_i,/ranges")
    assert "'/nope'" in gpuproc.refuses(3, "correlate", path, "--echo", "/s_i,/nope")


def test_real_data_has_a_zero_imaginary_part(gpuproc, job):
    job["tx"] = job["tx"].real
    assert_correlates(gpuproc, job, gpuproc.file(**job))


@pytest.mark.parametrize("holder", [None, "/", "/Run 1", "/Run 1/ECHO"])
def test_names_in_any_case_inside_a_group(gpuproc, job, holder):
    path = gpuproc.file(**{f"Run 1/{name.upper()}": job[name] for name in ("echo", "tx", "ranges")})
    with h5py.File(path, "r+") as file:
        file["alias/echo"] = h5py.SoftLink("/Run 1/ECHO")
        if holder:
            file[holder].attrs["SR"] = [job["sr"]]
        else:
            file["Run 1/Sr"] = [[job["sr"]]]
    assert_correlates(gpuproc, job, path)


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}])
def test_matlab_matrices_have_the_dimensions_that_it_shows(gpuproc, rng, job, storage):
    assert_correlates(gpuproc, job, write_matlab(gpuproc.folder / "job.mat", storage, **job))
    a, b = whole_noise(rng, 300, 70).astype("c16"), whole_noise(rng, 70, 290).astype("c16")
    path = write_matlab(gpuproc.folder / "ab.mat", storage, A=a, B=b)
    for options in ([], ["--transpose"], ["--max-memory", "512K"]):
        assert_array_equal(gpuproc.process("matmul", path, *options)["C"], a @ b)


def test_transpose_reads_unmarked_column_major_files(gpuproc, job):
    for echo in (job["echo"].T, pairs(job["echo"]).T, pairs(job["echo"].T)):
        assert_correlates(gpuproc, job, gpuproc.file(**job | {"echo": echo}), "--transpose")


def test_octave_groups_structures_and_ranges(gpuproc, job):
    path = gpuproc.folder / "octave.h5"
    fields = [("base", "f8"), ("limit", "f8"), ("increment", "f8")]
    with h5py.File(path, "w") as file:
        run = add_octave(file, "run", "scalar struct")
        add_octave(run, "echo", "complex matrix", column_major(job["echo"]))
        add_octave(file, "tx", "complex matrix", column_major(job["tx"]))
        add_octave(file, "ranges", "range", np.array((0, 4.5, 1), fields))
        add_octave(file, "tenths", "double_range", np.array((0, 0.3, 0.1), fields))
        add_octave(file, "sr", "scalar", 4.0)
    assert_correlates(gpuproc, job, path)
    assert_correlates(gpuproc, job, path, "--echo", "/run/value/echo/value")
    assert_array_equal(read_back(gpuproc, path, name="tenths")[0], [[0, 0.1, 0.2, 0.3]])


def test_packed_netcdf_values_are_unpacked(gpuproc):
    path = gpuproc.file(x=np.array([0, 3, -9], "i2"))
    with h5py.File(path, "r+") as file:
        file["x"].attrs.update(scale_factor=[0.5], add_offset=[10.0], _FillValue=np.int16(-9))
    assert_array_equal(read_back(gpuproc, path)[0], [10, 11.5, np.nan])


def test_files_that_other_programs_wrote(gpuproc, samples):
    def read(file, name):
        return read_back(gpuproc, samples / "formats" / file, name=name)[0]

    assert_array_equal(read("matlab_array.mat", "a2x2"), [[1, 3], [4, 2]])
    assert_array_equal(read("matlab_array.mat", "a2x2x2")[:, :, 1], [[1, 2], [3, 4]])
    units = [[1, -1, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j, 1j]]
    assert_array_equal(read("matlab_complex.mat", "imaginary"), units)
    assert_array_equal(read("octave.h5", "HH"), np.array([[1, 2, 3], [4, 5, 6]]) * (1 + 2j))
    assert_array_equal(read("octave.h5", "ranges"), [[0, 1, 2, 3]])
    assert_array_equal(read("netcdf4_complex.nc", "echo")[:2], [1 - 1j, 8 - 4j])
    with h5py.File(samples / "formats/h5py_complex_le_be.h5") as file:
        for name in file:
            assert_array_equal(read("h5py_complex_le_be.h5", name), file[name])
    for name, cause in (("empty", "is empty"), ("string", "MATLAB char")):
        matlab = samples / "formats/matlab_array.mat"
        assert cause in gpuproc.refuses(3, "scale", matlab, "--factor", 1, "--dataset", name)


@pytest.mark.parametrize(
    "file, name", [("hdf5_tcomplex.h5", "DatasetFloatComplex"), ("h5py_libver_latest.h5", "echo")]
)
def test_newer_formats_are_read_or_named(gpuproc, samples, file, name):
    path = samples / "formats" / file
    listed = json.loads(gpuproc.run("info", path, "--json").stdout)["datasets"]
    entry = next(entry for entry in listed if entry["path"] == "/" + name)
    if "problem" not in entry:
        with h5py.File(path) as source:
            assert_array_equal(read_back(gpuproc, path, name=name)[0], source[name])
    else:
        message = gpuproc.refuses(3, "scale", path, "--factor", 1, "--dataset", name)
        assert "newer HDF5 than this build's 1." in message  # A wheel's is not that of h5py.
        assert "environment.yml" in message


def test_compact_szip_and_scale_offset_storage(gpuproc, rng):
    values = rng.integers(0, 100, (64, 64)).astype("i4")
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    cases = [dict(dcpl=compact), dict(scaleoffset=0, chunks=(7, 9)), dict(compression="szip")]
    for storage in cases if "szip" in h5py.filters.encode else cases[:2]:
        path = write_array(gpuproc.folder / "x.h5", values, **storage)
        assert_array_equal(read_back(gpuproc, path, "--chunks", 3)[0], values)


def test_a_plug_in_filter_is_used_or_named(gpuproc):
    values = np.arange(999.0) // 10
    path = gpuproc.file(tx=[1.0], ranges=[0], sr=1)
    with h5py.File(path, "r+") as file:
        file.create_dataset("echo", data=values, compression="lzf", chunks=(100,))
    job = ("correlate", path, "out.h5")
    without = gpuproc.run(*job, code=3, env=os.environ | {"HDF5_PLUGIN_PATH": str(gpuproc.folder)})
    assert "'lzf'" in without.stderr
    suggestions = gpuproc.run("info", path).stdout
    if "gpuproc correlate" not in suggestions:
        pytest.skip("no LZF plug-in")
    assert_array_equal(read_back(gpuproc, path, name="echo")[0], values)


def test_chunks_that_skipped_their_filters(gpuproc):
    values = np.arange(200.0)
    path = write_array(gpuproc.folder / "x.h5", values, chunks=(100,), compression=1, shuffle=True)
    with h5py.File(path, "r+") as file:
        file["x"].id.write_direct_chunk((100,), values[100:].tobytes(), filter_mask=3)
    assert_array_equal(read_back(gpuproc, path)[0], values)


def test_links_user_blocks_and_awkward_paths(gpuproc, job):
    folder = gpuproc.folder / "Tromsø data"
    folder.mkdir()
    with h5py.File(folder / "raw é.h5", "w", userblock_size=1024) as file:
        file["group/echo"] = job["echo"]
        file["group/back"] = h5py.ExternalLink("top.h5", "/")
    path = write_file(folder / "top.h5", code=job["tx"], ranges=job["ranges"], sr=job["sr"])
    with h5py.File(path, "r+") as file:
        file["tx"] = h5py.SoftLink("/code")
        file["raw"] = h5py.ExternalLink("raw é.h5", "/group")
        file["loop"] = h5py.SoftLink("/loop")
        file["gone"] = h5py.ExternalLink("gone.h5", "/x")
    folder.chmod(0o555)
    assert_correlates(gpuproc, job, path)
    assert "gone.h5" in gpuproc.refuses(3, "correlate", path, "--echo", "/gone")
    assert "is an input" in gpuproc.run("correlate", path, folder / "raw é.h5", code=4).stderr
    folder.chmod(0o755)


def test_external_storage(gpuproc):
    values = np.arange(30.0)
    (gpuproc.folder / "sub").mkdir()
    (gpuproc.folder / "sub/a.raw").write_bytes(b"head" + values.tobytes()[:100])
    (gpuproc.folder / "sub/b.raw").write_bytes(values.tobytes()[100:])
    external = [("a.raw", 4, 100), ("b.raw", 0, h5py.h5f.UNLIMITED)]
    path = write_array(gpuproc.folder / "sub/x.h5", shape=(30,), dtype="f8", external=external)
    assert_array_equal(read_back(gpuproc, path)[0], values)
    job = ("scale", path, "sub/b.raw", "--factor", 1, "--overwrite")
    assert "is an input" in gpuproc.run(*job, code=4).stderr


def test_virtual_datasets(gpuproc, rng):
    values = whole_noise(rng, 6, 10)
    write_array(gpuproc.folder / "100%.h5", compound(values[:5, :4], "i2", ("real", "imag")))
    write_array(gpuproc.folder / "right.h5", values[:5, 4:], compression="gzip", chunks=(2, 4))
    write_array(gpuproc.folder / "row.h5", values[5])
    mappings = [
        (np.s_[:5, :4], "100%%.h5", "x", (5, 4)),
        (np.s_[:5, 4:], "right.h5", "x", (5, 6)),
        (np.s_[5], "row.h5", "x", (10,)),
    ]
    path = write_virtual(gpuproc.folder / "all.h5", (6, 10), "c8", mappings)
    assert_array_equal(read_back(gpuproc, path, "--chunks", 4)[0], values)
    job = ("scale", path, "row.h5", "--factor", 1, "--overwrite")
    assert "is an input" in gpuproc.run(*job, code=4).stderr


@pytest.mark.parametrize("where", [np.s_[2:7], np.s_[::2]])
def test_a_virtual_datasets_gaps_are_filled_with_a_warning(gpuproc, where):
    write_array(gpuproc.folder / "part.h5", np.arange(5.0))
    path = write_virtual(
        gpuproc.folder / "all.h5", (10,), "f8", [(where, "part.h5", "x", (5,))], -1
    )
    expected = np.full(10, -1.0)
    expected[where] = np.arange(5)
    values, log = read_back(gpuproc, path)
    assert_array_equal(values, expected)
    assert "5 of its 10 values" in log


def test_a_virtual_dataset_over_a_numbered_series(gpuproc):
    values = np.arange(12.0)
    for block in range(3):
        write_array(gpuproc.folder / f"part{block}.h5", values[4 * block :][:4])
    space = h5py.h5s.create_simple((12,), (h5py.h5s.UNLIMITED,))
    space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (4,), (4,))
    storage = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    storage.set_virtual(space, b"part%b.h5", b"x", h5py.h5s.create_simple((4,)))
    with h5py.File(gpuproc.folder / "all.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.NATIVE_DOUBLE, space, storage)
    assert_array_equal(read_back(gpuproc, "all.h5")[0], values)
    (gpuproc.folder / "part1.h5").unlink()
    assert "part1.h5" in gpuproc.refuses(3, "scale", "all.h5", "--factor", 1)


@pytest.mark.parametrize(
    "transpose, options",
    [
        (False, ["--chunk-rows", 1]),
        (False, ["--chunk-rows", 700]),
        (False, ["--chunk-rows", 7, "--boxcar", 3, "--max-memory", "4M"]),
        (True, ["--chunk-rows", 7, "--boxcar", 3, "--max-memory", "4M"]),
    ],
)
def test_each_gzip_chunk_is_inflated_once(gpuproc, rng, transpose, options):
    path = gpuproc.folder / "scene.h5"
    channel = np.tile(whole_noise(rng, 64, 500), (16, 1))
    with h5py.File(path, "w") as file:
        for name in ("HH", "HV"):
            stored = channel.T if transpose else channel
            file.create_dataset(name, data=stored, chunks=(64, 64), compression=1, shuffle=True)
    options = ["--looks", "4x4", "--threads", 4, "-v", *options] + ["--transpose"] * transpose
    out = gpuproc.process("covariance", path, *options)
    assert re.search(r"loaded (\d+) input chunks", out.log)[1] == str(2 * 16 * 8)
    assert "warning" not in out.log


def test_a_cache_too_small_for_a_band_warns_with_a_size_that_does(gpuproc, rng):
    values = whole_noise(rng, 300, 300)
    path = write_array(gpuproc.folder / "x.h5", values, chunks=(100, 30), compression=1)
    read, log = read_back(gpuproc, path, "--max-memory", "256K")
    assert_array_equal(read, values)
    enough = re.search(r"--max-memory (\S+) avoids", log)[1]
    assert "warning" not in read_back(gpuproc, path, "--max-memory", enough)[1]


@pytest.mark.parametrize("component, size", [("i1", 2), ("i2", 4), (">i2", 7), ("f2", 4)])
def test_long_narrow_arrays_are_widened_without_overwriting_themselves(
    gpuproc, rng, component, size
):
    offsets = [0, np.dtype(component).itemsize]
    pair = np.dtype(
        dict(names=["re", "im"], formats=[component] * 2, offsets=offsets, itemsize=size)
    )
    stored = np.zeros(100003, pair)
    stored["re"], stored["im"] = rng.integers(-127, 128, (2, len(stored)))
    out = gpuproc.process("scale", gpuproc.file(x=stored), "--factor", 1)
    assert_array_equal(out["x"], stored["re"].astype(float) + 1j * stored["im"].astype(float))


def test_a_file_that_needs_a_newer_hdf5_is_not_called_empty(gpuproc, samples):
    path = samples / "formats" / "hdf5_tcomplex.h5"
    assert "has 0 numeric" not in gpuproc.refuses(3, "scale", path, "--factor", 1)
