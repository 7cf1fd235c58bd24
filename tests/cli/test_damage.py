"""A file that crashes or hangs HDF5 costs only itself, and a damaged result can be made again."""

import json
import os
import signal
import subprocess

import h5py
import pytest
from support.faults import faults
from support.jobs import assert_same_output, scene
from support.program import BINARY, DEVICE, write_file

BATCH = ["batch", "--out-dir", "out", "--device", DEVICE, "--no-sync", "--json"]


def among_good_files(gpuproc, rng, bad, *options, env=None):
    """Runs a batch, and checks that just `bad` fails; returns those reports."""
    good = [f"good{k}.h5" for k in range(6)]
    for name in good:
        if not (gpuproc.folder / name).exists():
            write_file(gpuproc.folder / name, **scene(rng))
    inputs = [*good[:3], *map(str, bad), *good[3:]]
    finished = gpuproc.run(*BATCH, *options, *inputs, "--", "covariance", code=6, env=env)
    reports = [json.loads(line) for line in finished.stdout.splitlines()]
    assert [report["input"] for report in reports] == inputs
    failed = [report for report in reports if report["status"] == "error"]
    assert [report["input"] for report in failed] == list(map(str, bad))
    errors = [line for line in finished.stderr.splitlines() if "error: " in line]
    assert len(errors) == len(bad) + 1 and not any("good" in line for line in errors)
    assert sorted(os.listdir(gpuproc.folder / "out")) == good
    single = gpuproc.process("covariance", good[3])
    assert_same_output(gpuproc.folder / "out" / good[3], single.path)
    return failed


def test_the_damaged_samples(gpuproc, rng, samples):
    bad = sorted((samples / "damaged").glob("*.h5"))
    assert [report["exit_code"] for report in among_good_files(gpuproc, rng, bad)] == [3] * 3
    for path in bad:
        assert "damaged" in gpuproc.refuses(3, "covariance", path)


@pytest.mark.parametrize(
    ("fault", "code", "options"),
    [
        ("abort", 3, ["--jobs", 3]),
        ("die", 5, ["--jobs", 1]),
        pytest.param("hang", 3, [], marks=pytest.mark.large),
    ],
)
def test_a_batch_outlives_its_worker(gpuproc, rng, fault, code, options):
    write_file(gpuproc.folder / "bad.h5", **scene(rng))
    env = faults(**{fault: "bad.h5"})
    (report,) = among_good_files(gpuproc, rng, ["bad.h5"], *options, env=env)
    assert report["exit_code"] == code
    for again in ("--skip-existing", "--overwrite") if fault != "hang" else ():
        among_good_files(gpuproc, rng, ["bad.h5"], again, env=env)


@pytest.mark.parametrize(
    ("fault", "word"), [("abort", "crashed"), pytest.param("hang", "hung", marks=pytest.mark.large)]
)
def test_a_single_job_blames_its_input(gpuproc, rng, fault, word):
    source = gpuproc.file(**scene(rng))
    words = ["covariance", source, "o.h5", "--device", "cpu", "--json"]
    finished = gpuproc.run(*words, code=3, env=faults(**{fault: source.name}))
    assert f"{word} after opening {source}" in json.loads(finished.stdout)["message"]
    assert os.listdir(gpuproc.folder) == [source.name]


def test_a_signal_reaches_the_worker(gpuproc, rng):
    sources = [gpuproc.file(**scene(rng)).name for _ in range(2)]
    with subprocess.Popen(
        [BINARY, *BATCH, "--jobs", "1", *sources, "--", "covariance"],
        cwd=gpuproc.folder,
        env=faults(hang=sources[1]),
        stdout=subprocess.PIPE,
    ) as batch:
        assert json.loads(batch.stdout.readline())["status"] == "ok"
        batch.terminate()
        assert json.loads(batch.stdout.read())["exit_code"] == 128 + signal.SIGTERM
    assert batch.returncode == 128 + signal.SIGTERM
    assert os.listdir(gpuproc.folder / "out") == sources[:1]


def damage(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 0x10
    path.write_bytes(content)


def sensitive_places(path):
    """In the superblock, two objects' headers, the sizes in the heap, and a text that matters."""
    content = path.read_bytes()
    heap = content.index(b"GCOL")
    headers = content.index(b"OHDR"), content.rindex(b"OHDR")
    return [30, *(at + 20 for at in headers), heap + 24, heap + 25, content.index(b'"matrix"') + 2]


def test_new_outputs_have_checksums_and_text_that_h5py_reads_as_str(gpuproc, rng):
    out = gpuproc.process("covariance", gpuproc.file(**scene(rng)), "--compress")
    with h5py.File(out.path) as file:
        assert file.attrs["command"] == "covariance"
    damage(out.path, out.path.read_bytes().index(b"OHDR") + 20)
    assert "checksum" in gpuproc.run("info", out.path, code=3).stderr


def test_new_outputs_record_no_times(gpuproc):
    out = gpuproc.process("scale", gpuproc.file(**{"a/b/x": [1.0]}), "--factor", 2)
    with h5py.File(out.path) as file:
        for name in ("/", "a", "a/b", "a/b/x"):
            assert h5py.h5g.get_objinfo(file[name].id).mtime == 0, name


def test_text_is_read_behind_a_user_block_and_from_many_heaps(gpuproc):
    texts = {"empty": "", "long": "é" * 9000} | {f"t{k}": str(k) * 70 for k in range(99)}
    with h5py.File(gpuproc.folder / "a.h5", "w", userblock_size=1024) as file:
        file["x"] = [1.0]
        file.attrs.update(texts)
        del file.attrs["t5"], texts["t5"]
    assert json.loads(gpuproc.run("info", "a.h5", "--json").stdout)["attributes"] == texts


def test_a_damaged_part_is_computed_again(gpuproc, rng):
    source = gpuproc.file(**scene(rng))
    first = gpuproc.process("covariance", source, "--parts", 2)
    part = next(gpuproc.folder.glob("*.0-of-2.h5"))
    words = ["covariance", source, first.path, "--device", DEVICE, "--parts", 2, "--json"]
    for position in sensitive_places(part):
        damage(part, position)
        finished = gpuproc.run(*words, "--skip-existing")
        assert json.loads(finished.stdout)["parts_computed"] == 1, position
    assert_same_output(first.path, gpuproc.process("covariance", source).path)


def test_a_damaged_view_is_replaced_with_its_parts(gpuproc, rng):
    source, out = gpuproc.file(**scene(rng)), gpuproc.folder / "o.h5"
    words = ["covariance", source, out, "--device", "cpu", "--no-sync", "--overwrite"]
    for place in range(6):
        gpuproc.run(*words, "--parts", 2 + place % 2)
        assert len(list(gpuproc.folder.glob("o.h5.*"))) == 2 + place % 2
        damage(out, sensitive_places(out)[place])


@pytest.mark.parametrize("options", [[], ["--parts", 2], ["--shard", "0/1"]])
def test_an_old_output_is_replaced_without_being_opened(gpuproc, rng, options):
    source = gpuproc.file(**scene(rng))
    write_file(gpuproc.folder / "old.x", x=[1])
    common = ["old.x", "--device", "cpu", "--overwrite"]
    env = faults(abort="old.x")
    gpuproc.run("covariance", source, *common, *options, env=env)
    if "--shard" in options:
        gpuproc.run("merge", *common, env=env)
    with h5py.File(gpuproc.folder / "old.x") as file:
        assert "C" in file


def check_that_a_damaged_output_is_passed_over(gpuproc, rng, content, env=None):
    out = gpuproc.folder / "old.h5"
    words = ["covariance", gpuproc.file(**scene(rng)), out, "--device", DEVICE, "--no-sync"]
    gpuproc.run(*words, "--parts", 3)
    out.write_bytes(content)
    assert "damaged" in gpuproc.run(*words, "--skip-existing", env=env).stderr
    assert out.read_bytes() == content
    gpuproc.run(*words, "--shard", "0/2", "--overwrite", env=env)
    gpuproc.run(*words, "--overwrite", env=env)
    with h5py.File(out) as file:
        assert "C" in file


def test_an_old_output_that_crashes_hdf5_does_not_stop_its_job(gpuproc, rng):
    content = gpuproc.file(x=[1]).read_bytes()
    check_that_a_damaged_output_is_passed_over(gpuproc, rng, content, faults(abort="old.h5"))


@pytest.mark.parametrize("name", ["abort", "hang", "segv"])
def test_the_damaged_samples_as_old_outputs(gpuproc, rng, samples, name):
    content = (samples / f"damaged/{name}.h5").read_bytes()
    check_that_a_damaged_output_is_passed_over(gpuproc, rng, content)
