"""--parts: part files written side by side, and OUT as a view of them."""

import json
import re
import resource
import shutil

import h5py
import numpy as np
import pytest
from support.jobs import EXACT, JOBS, assert_same_output, noise, pulses, scene
from support.program import DEVICE, write_file


def names(gpuproc):
    return {path.name for path in gpuproc.folder.iterdir()}


def parts_of(out):
    return sorted(path for path in out.parent.iterdir() if path.name.startswith(out.name + "."))


def covariance(gpuproc, source, *options, out="c.h5", code=0):
    common = ["--device", DEVICE, "--json", "--no-sync"]
    return json.loads(gpuproc.run("covariance", source, out, *common, *options, code=code).stdout)


@pytest.mark.parametrize("job", JOBS)
def test_parts_equal_the_single_file(gpuproc, rng, job):
    command, make, options = JOBS[job]
    source = gpuproc.file(**make(rng))
    single = gpuproc.process(command, source, *options)
    for split in (["--parts", 4, "--chunk-rows", 2], ["--parts", 3, "--compress"]):
        parted = gpuproc.process(command, source, *options, *split)
        assert len(parts_of(parted.path)) == parted.report["part_count"] == split[1]
        assert parted.report["output_bytes"] == single.report["output_bytes"]
        assert_same_output(parted.path, single.path, job in EXACT)


def test_more_parts_than_rows(gpuproc, rng):
    source = gpuproc.file(**scene(rng, 3))
    parted = gpuproc.process("covariance", source, "--parts", 7)
    assert len(parts_of(parted.path)) == 7
    assert parted.report["chunk_count"] == 3
    assert_same_output(parted.path, gpuproc.process("covariance", source).path)


def test_output_survives_a_move_and_any_name(gpuproc, rng):
    source = gpuproc.file(**scene(rng))
    (gpuproc.folder / "a%b").mkdir()
    name = "100%b é:%%.h5"
    report = covariance(gpuproc, source, "--parts", 2, out=f"a%b/{name}")
    moved = (gpuproc.folder / "a%b").rename(gpuproc.folder / "moved")
    assert re.fullmatch("[0-9a-f]{16}", report["job_hash"])
    expected = {name} | {f"{name}.{report['job_hash']}.{k}-of-2.h5" for k in range(2)}
    assert {path.name for path in moved.iterdir()} == expected
    assert_same_output(moved / name, gpuproc.process("covariance", source).path)


def test_xarray_opens_the_output(gpuproc, rng):
    pytest.importorskip("h5netcdf")
    xarray = pytest.importorskip("xarray")
    parted = gpuproc.process("covariance", gpuproc.file(**scene(rng)), "--parts", 3)
    with xarray.open_dataset(parted.path, engine="h5netcdf") as dataset:
        assert dataset["C"].dims == ("row", "column", "i", "j")
        np.testing.assert_array_equal(dataset["C"].values, parted["C"])


def test_lost_parts_are_nan_reported_and_redone(gpuproc, rng):
    source = gpuproc.file(**scene(rng, 12))
    covariance(gpuproc, source, "--parts", 4)
    out = gpuproc.folder / "c.h5"
    parts = parts_of(out)
    assert json.loads(gpuproc.run("info", out, "--json").stdout)["parts"]["complete"]
    assert json.loads(gpuproc.run("info", parts[2], "--json").stdout)["part"]["index"] == 2
    assert covariance(gpuproc, source, "--parts", 4, "--skip-existing")["status"] == "skipped"

    parts[1].unlink()
    with h5py.File(out) as file:
        lost = np.isnan(file["C"][()].view(np.float32)).reshape(12, -1)
    assert lost[3:6].all()
    assert not lost[:3].any() and not lost[6:].any()
    assert parts[1].name in gpuproc.run("info", out).stdout
    assert not json.loads(gpuproc.run("info", out, "--json").stdout)["parts"]["complete"]
    assert (
        "--overwrite"
        in covariance(gpuproc, source, "--parts", 3, "--skip-existing", code=4)["message"]
    )

    parts[3].write_bytes(parts[3].read_bytes()[:1000])
    kept = [parts[k].stat().st_ino for k in (0, 2)]
    assert covariance(gpuproc, source, "--parts", 4, "--skip-existing")["parts_computed"] == 2
    assert [parts[k].stat().st_ino for k in (0, 2)] == kept
    out.unlink()
    assert covariance(gpuproc, source, "--parts", 4, "--skip-existing")["parts_computed"] == 0
    assert_same_output(out, gpuproc.process("covariance", source).path)


def test_overwriting_removes_the_earlier_parts_only(gpuproc, rng):
    first, second = gpuproc.file(**scene(rng)), gpuproc.file(**scene(rng))
    out = gpuproc.folder / "c.h5"
    covariance(gpuproc, first, "--parts", 3)
    covariance(gpuproc, first, "--parts", 3, code=4)
    covariance(gpuproc, first, "--parts", 3, "--overwrite")
    assert len(parts_of(out)) == 3
    job = covariance(gpuproc, second, "--parts", 2, "--overwrite")["job_hash"]
    assert [path.name for path in parts_of(out)] == [f"c.h5.{job}.{k}-of-2.h5" for k in range(2)]
    shutil.copy(out, gpuproc.folder / "copy.h5")
    covariance(gpuproc, first, "--overwrite", out="copy.h5")
    assert len(parts_of(out)) == 2
    (gpuproc.folder / "c.h5.notes").write_text("mine")
    covariance(gpuproc, first, "--overwrite")
    assert [path.name for path in parts_of(out)] == ["c.h5.notes"]


def test_a_failed_job_leaves_the_earlier_one(gpuproc, rng):
    good, bad = gpuproc.file(**scene(rng)), gpuproc.folder / "bad.h5"
    with h5py.File(bad, "w") as file:
        for name, values in scene(rng, 40).items():
            file.create_dataset(name, data=values, chunks=(2, 11), compression="gzip")
        file["VV"].id.write_direct_chunk((38, 0), b"not gzip")
    covariance(gpuproc, good, "--parts", 2)
    before = names(gpuproc)
    covariance(gpuproc, bad, "--parts", 10, "--overwrite", code=3)
    assert names(gpuproc) == before
    assert_same_output(gpuproc.folder / "c.h5", gpuproc.process("covariance", good).path)


def test_parts_pass_a_limit_on_the_size_of_one_file(gpuproc, rng):
    source = gpuproc.file(**scene(rng, 128, 128))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))

    words = ["covariance", source, "c.h5", "--device", "cpu"]
    gpuproc.run(*words, code=4, preexec_fn=limit)
    gpuproc.run(*words, "--parts", 8, preexec_fn=limit)
    assert len(parts_of(gpuproc.folder / "c.h5")) == 8


def test_the_hash_follows_the_results(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 50), tx=noise(rng, 8), ranges=np.arange(5), sr=2)
    other = gpuproc.file(tx=noise(rng, 8))
    (gpuproc.folder / "conj.toml").write_text("conj = true\n")

    def job(*options, split=("--parts", 2)):
        return gpuproc.process("correlate", source, "--dry-run", *split, *options).report[
            "job_hash"
        ]

    plain = job()
    assert job("--threads", 1, "--chunks", 3, "--max-memory", "1M", "--compress") == plain
    assert job("--device", "cpu", split=("--shard", "1/3")) == plain
    assert job("--conj", "--sr", 3) == job("--sr", 3, "--config", "conj.toml")
    hashes = [plain, job("--conj"), job("--sr", 3), job("--tx", f"{other}:/tx")]
    write_file(other, tx=noise(rng, 8))
    hashes.append(job("--tx", f"{other}:/tx"))
    with h5py.File(source, "r+") as file:
        file["echo"][7] = 0
    hashes.append(job())
    assert len(set(hashes)) == len(hashes)
    assert names(gpuproc) == {source.name, other.name, "conj.toml"}


def test_parts_share_the_memory_and_the_chunks(gpuproc, rng):
    source = gpuproc.file(**scene(rng, 64, 64))
    single = gpuproc.process("covariance", source)
    for cap in (24 << 10, 256 << 10):
        parted = gpuproc.process("covariance", source, "--parts", 8, "--max-memory", cap)
        assert 0 < parted.report["working_bytes"] <= cap
        assert_same_output(parted.path, single.path)
    assert (
        gpuproc.process("covariance", source, "--parts", 3, "--chunks", 7).report["chunk_count"]
        == 7
    )
    gpuproc.refuses(5, "covariance", source, "--parts", 8, "--max-memory", 100)


@pytest.mark.parametrize(
    "options",
    [
        ["--parts", 0],
        ["--parts", 4097],
        ["--parts", 2, "--format", "polsarpro"],
        ["--parts", 2, "--shard", "0/3"],
        ["--device", "cuda:all"],
    ],
)
def test_bad_options(gpuproc, rng, options):
    assert "--" in gpuproc.refuses(2, "covariance", gpuproc.file(**scene(rng)), *options)


@pytest.mark.parametrize("split", [[], ["--parts", 4]])
def test_the_memory_that_is_asked_for_is_enough(gpuproc, rng, split):
    source = gpuproc.folder / "chunked.h5"
    with h5py.File(source, "w") as file:
        for name, values in scene(rng, 16, 64).items():
            file.create_dataset(name, data=values, chunks=(8, 16), compression="gzip")
    message = gpuproc.refuses(5, "covariance", source, *split, "--max-memory", 100)
    enough = re.search(r"--max-memory (\S+) would do", message)[1]
    tight = gpuproc.process("covariance", source, *split, "--max-memory", enough)
    assert_same_output(tight.path, gpuproc.process("covariance", source).path)


def test_a_final_pass_reads_parts_that_have_another_reader(gpuproc, rng):
    source = gpuproc.file(**pulses(rng))
    first = gpuproc.process("spectrum", source, "--snr", "--parts", 3)
    snr = first["snr"]
    with h5py.File(parts_of(first.path)[1]):
        gpuproc.run("merge", first.path, "--overwrite")
    assert np.isfinite(snr).all()
    np.testing.assert_array_equal(first["snr"], snr)
