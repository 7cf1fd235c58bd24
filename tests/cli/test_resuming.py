"""A job replaces only what is its own and was asked for, and says what it leaves out."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess

import h5py
import pytest
from support.digital_rf import START, Channel
from support.faults import faults
from support.jobs import assert_same_output, noise, pulses, scene
from support.program import BINARY, ROOT, write_file
from support.running import start_writing

CPU = ["--device", "cpu", "--no-sync"]
PULSES = ["--ipp", 500, "--tx-window", "0:32", "--ranges", "40:60", "--sr", 1]


def job_hash(gpuproc, command, source, *options):
    words = [command, source, "o.h5", *CPU, "--json", "--dry-run", "--parts", 2, *options]
    return json.loads(gpuproc.run(*words).stdout)["job_hash"]


@pytest.mark.parametrize("flag", ["--csv", "--png"])
def test_skip_existing_replaces_no_table_or_picture(gpuproc, rng, flag):
    first, second = gpuproc.file(**pulses(rng)), gpuproc.file(**pulses(rng))
    mine = gpuproc.folder / "mine"
    mine.write_text("mine")
    assert "not from this job" in gpuproc.refuses(4, "search", first, flag, mine, "--skip-existing")
    assert mine.read_text() == "mine"
    gpuproc.run("search", first, "first.h5", *CPU, flag, mine, "--overwrite")
    theirs = mine.read_bytes()
    words = ["search", second, "second.h5", *CPU, flag, mine, "--skip-existing"]
    assert "second.h5 itself is complete" in gpuproc.run(*words, code=4).stderr
    assert mine.read_bytes() == theirs
    assert h5py.is_hdf5(gpuproc.folder / "second.h5")


def test_only_our_own_directory_is_replaced(gpuproc, rng):
    out = gpuproc.folder / "out"
    words = ["covariance", gpuproc.file(**scene(rng)), out, *CPU, "--format", "polsarpro"]
    out.mkdir()
    for ours_too in (False, True):
        for name in ["flight1.bin", "notes.hdr"] + ["config.txt"] * (not ours_too):
            (out / name).write_text("mine")
            assert name in gpuproc.run(*words, "--overwrite", code=4).stderr
            assert (out / name).read_text() == "mine"
            (out / name).unlink()
        if ours_too:
            (out / "C11.bin.aux.xml").write_text("<PAMDataset/>")
        gpuproc.run(*words, "--overwrite")
    assert not (out / "C11.bin.aux.xml").exists()


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_parts_leave_the_shards_of_another_job(gpuproc, rng, options):
    theirs, ours = gpuproc.file(**scene(rng)), gpuproc.file(**scene(rng))
    gpuproc.run("covariance", theirs, "o.h5", *CPU, "--shard", "0/3")
    (shard,) = gpuproc.folder.glob("o.h5.*")
    os.utime(shard, (0, 0))
    log = gpuproc.run("covariance", ours, "o.h5", *CPU, "--parts", 2, *options).stderr
    assert "parts of another job" in log
    gpuproc.run("merge", "o.h5", "--copy")
    assert list(gpuproc.folder.glob("o.h5.*")) == [shard]


def test_the_parts_of_a_renamed_output_go_only_with_overwrite(gpuproc, rng):
    words = ["covariance", gpuproc.file(**scene(rng)), "o.h5", *CPU]
    gpuproc.run(*words, "--parts", 2)
    (gpuproc.folder / "o.h5").rename(gpuproc.folder / "kept.h5")
    gpuproc.run(*words, "--parts", 3)
    assert len(list(gpuproc.folder.glob("o.h5.*"))) == 5
    gpuproc.run(*words, "--overwrite")
    assert not list(gpuproc.folder.glob("o.h5.*"))


@pytest.mark.parametrize("shard", ["0/1", "0/2"])
def test_a_batch_replaces_no_file_that_an_input_links_to(gpuproc, rng, shard):
    (gpuproc.folder / "out").mkdir()
    write_file(gpuproc.folder / "a.h5", **scene(rng))
    linked = write_file(gpuproc.folder / "out" / "a.h5", **scene(rng))
    links = {name: h5py.ExternalLink("out/a.h5", name) for name in ("HH", "HV", "VH", "VV")}
    write_file(gpuproc.folder / "b.h5", **links)
    before = linked.read_bytes()
    words = ["--out-dir", "out", *CPU, "--overwrite", "--shard", shard, "a.h5", "b.h5"]
    assert "is an input" in gpuproc.run("batch", *words, "--", "covariance", code=6).stderr
    assert linked.read_bytes() == before


def test_no_output_replaces_a_header_a_config_file_or_a_list(gpuproc, rng):
    source = gpuproc.file(**scene(rng))
    gpuproc.run("covariance", source, "c3", *CPU, "--format", "polsarpro")
    (gpuproc.folder / "job.toml").write_text("threads = 2\n")
    words = [*CPU, "--overwrite", "--config", "job.toml"]
    for outputs in (["c3/C11.bin.hdr"], ["job.toml"], ["o.h5", "--png", "job.toml"]):
        assert "is an input" in gpuproc.run("decompose", "c3", *outputs, *words, code=4).stderr
    (gpuproc.folder / "c3.png").write_text("c3\n")
    words = ["batch", "--out-dir", ".", "--list", "c3.png", "--png", *words, "--", "decompose"]
    assert "is an input" in gpuproc.run(*words, code=6).stderr


def test_the_hash_covers_planes_and_headers_that_are_read(gpuproc, rng):
    gpuproc.run("covariance", gpuproc.file(**scene(rng)), "c3", *CPU, "--format", "polsarpro")
    c3 = gpuproc.folder / "c3"
    hashes = [job_hash(gpuproc, "decompose", c3)]
    shutil.copy(c3 / "C11.bin", c3 / "unread.bin")
    shutil.copytree(c3, gpuproc.folder / "staged")
    assert job_hash(gpuproc, "decompose", "staged") == hashes[0]
    header = c3 / "C22.bin.hdr"
    header.write_text(header.read_text().replace("byte order = 0", "byte order = 1"))
    hashes.append(job_hash(gpuproc, "decompose", c3))
    for old, new in [("C11", "x"), ("C33", "C11"), ("x", "C33")]:
        (c3 / f"{old}.bin").rename(c3 / f"{new}.bin")
    hashes.append(job_hash(gpuproc, "decompose", c3))
    assert len(set(hashes)) == 3


def test_the_hash_covers_a_linked_channel_within_the_interval(gpuproc, rng):
    channel = Channel(gpuproc.folder / "elsewhere").write({START * 10_000: noise(rng, 5000)})
    (gpuproc.folder / "drf").mkdir()
    (gpuproc.folder / "drf" / "ch").symlink_to(channel.path)
    job = ["spectrum", "drf", *PULSES, "--pulses", "2:6"]  # In files 1 and 2.
    first = job_hash(gpuproc, *job)
    channel.write({START * 10_000 + 5000: noise(rng, 2000)})
    for outside in (0, 3):
        os.utime(channel.files[outside], (1, 1))
    assert job_hash(gpuproc, *job) == first
    hashes = {first}
    for inside in (1, 2):
        os.utime(channel.files[inside], (1, 1))
        hashes.add(job_hash(gpuproc, *job))
    assert len(hashes) == 3


@pytest.mark.parametrize("kind", ["virtual", "recording"])
def test_an_input_that_is_replaced_during_the_run(gpuproc, rng, kind):
    if kind == "virtual":
        victim, source = gpuproc.file(x=noise(rng, 20_000)), gpuproc.folder / "view.h5"
        layout = h5py.VirtualLayout((40_000,), "c8")
        layout[:20_000] = layout[20_000:] = h5py.VirtualSource(victim, "x", (20_000,))
        with h5py.File(source, "w") as file:
            file.create_virtual_dataset("x", layout)
        words = ["scale", source, "o.h5", "--factor", 2, "--chunk-rows", 16]
    else:
        channel = Channel(gpuproc.folder / "ch").write({START * 10_000: noise(rng, 20_000)})
        victim, words = channel.files[-2], ["correlate", "ch", "o.h5", *PULSES, "--chunk-rows", 1]
    job = start_writing(gpuproc, *words)
    os.replace(shutil.copy2(victim, gpuproc.folder / "copy"), victim)
    job.send_signal(signal.SIGCONT)
    assert f"{victim.name} " in job.communicate()[1]
    assert job.returncode == 3
    assert not (gpuproc.folder / "o.h5").exists()


def test_a_batch_keeps_dates_and_brackets_in_names(gpuproc, rng):
    source = gpuproc.file(**scene(rng))
    days, files = ["2019.08.29", "2019.08.30", "day.c3"], ["[a]", "[b,c]", "raw.001", "raw.002"]
    for day in days:
        gpuproc.run("covariance", source, day, *CPU, "--format", "polsarpro")
    for name in files:
        shutil.copy(source, gpuproc.folder / name)
    gpuproc.run("batch", "--out-dir", "[o]", *CPU, *days, *files, "--", "decompose")
    assert set(os.listdir(gpuproc.folder / "[o]")) == {f"{name}.h5" for name in days + files}


@pytest.mark.parametrize("form", ["planes", "polsarpro"])
def test_skip_existing_warns_of_another_job(gpuproc, rng, form):
    source, other = gpuproc.file(**scene(rng)), gpuproc.file(**scene(rng))

    def warning(command, source, *options):
        words = [command, source, "o", *CPU, "--format", form, "--skip-existing", "-q", *options]
        return gpuproc.run(*words).stderr

    assert warning("covariance", source, "--boxcar", 3) == ""
    assert warning("covariance", f"./{source.name}", "--boxcar", 3, "--looks", "1x1") == ""
    assert "--boxcar" in warning("covariance", source)
    assert "from the command covariance" in warning("decompose", source, "--boxcar", 3)
    assert f"from the input {source}" in warning("covariance", other, "--boxcar", 3)
    os.utime(gpuproc.folder / "o", (0, 0))
    assert "is older than" in warning("covariance", source, "--boxcar", 3)
    source.unlink()
    assert warning("covariance", source, "--boxcar", 3) == ""


def test_merge_skip_existing_completes_or_complains(gpuproc, rng):
    words = ["search", gpuproc.file(**pulses(rng)), "o.h5", *CPU]
    merge = ["merge", "o.h5", "--skip-existing", "--csv", "o.csv", "--png", "o.png"]
    gpuproc.run(*words, "--parts", 2)
    assert "warning" not in gpuproc.run(*merge).stderr
    assert (gpuproc.folder / "o.csv").read_text().startswith("period,")
    assert (gpuproc.folder / "o.png").read_bytes().startswith(b"\x89PNG")
    gpuproc.run(*words, "--coherent", 2, "--shard", "0/1", "--overwrite")
    assert "newer parts" in gpuproc.run(*merge).stderr
    for pattern in ("*-of-1.h5", "*.1-of-2.h5"):
        next(gpuproc.folder.glob(pattern)).unlink()
    assert "1-of-2.h5 is missing" in gpuproc.run(*merge, code=3).stderr


def test_the_manuals_slurm_script_can_be_submitted_again(gpuproc, rng):
    write_file(gpuproc.folder / "scene.h5", **scene(rng))
    script = re.search(r"#!/bin/sh\n.*?(?=```)", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)
    srun = """srun() {
      shift; for k in 0 1; do SLURM_PROCID=$k SLURM_STEP_NUM_TASKS=2 "$@" || return; done
    }\n"""
    env = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    env["PATH"] = f"{os.path.dirname(BINARY)}:{env['PATH']}"
    for _ in range(2):
        subprocess.run(["sh", "-c", srun + script[0]], cwd=gpuproc.folder, env=env, check=True)
        (gpuproc.folder / "h.png").unlink()


def test_parts_resume_under_a_name_that_is_not_utf8(gpuproc, rng):
    source, out = gpuproc.file(**scene(rng)), os.fsdecode(b"\xe9t\xe9.h5")
    words = ["covariance", source, out, *CPU, "--json"]
    gpuproc.run(*words, "--parts", 3)
    next(gpuproc.folder.glob("*.1-of-3.h5")).unlink()
    resumed = gpuproc.run(*words, "--parts", 3, "--skip-existing")
    assert json.loads(resumed.stdout)["parts_computed"] == 1
    gpuproc.run("merge", out, "--copy")
    assert set(os.listdir(gpuproc.folder)) == {source.name, out}
    gpuproc.run("covariance", source, "whole.h5", *CPU)
    assert_same_output(gpuproc.folder / out, gpuproc.folder / "whole.h5")


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_refusals_come_before_the_work_and_in_a_dry_run(gpuproc, rng, dry):
    source = gpuproc.file(**scene(rng, 128, 128))
    words = ["covariance", source, "o.h5", *CPU, "-v", *dry]

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))

    log = gpuproc.run(*words, "--png", "o.png", code=5, env=faults(without="cairo")).stderr
    assert "Cairo" in log and "plan:" not in log
    gpuproc.run(*words, "--format", "polsarpro", "--compress", code=2)
    gpuproc.run(*words, "--png", "missing/o.png", code=4)
    assert "ulimit -f" in gpuproc.run(*words, code=4, preexec_fn=limit).stderr
    gpuproc.run(*words, "--format", "geotiff", code=5, env=faults(without="gdal"))
    gpuproc.run("classify", *words[1:], "--scratch", "missing", code=4)
    gpuproc.run("classify", *words[1:], code=4, preexec_fn=limit)
    gpuproc.run("batch", "--out-dir", source / "out", *CPU, *dry, source, "--", "decompose", code=4)
    assert os.listdir(gpuproc.folder) == [source.name]


def test_a_picture_that_fails_late_does_not_cost_the_output(gpuproc, rng):
    source = gpuproc.file(x=noise(rng, 5, 5))
    words = ["scale", source, "o.h5", *CPU, "--factor", 2, "--png", "o.png"]
    gpuproc.run(*words)
    out, png = gpuproc.folder / "o.h5", gpuproc.folder / "o.png"
    room = (out.stat().st_size + png.stat().st_size) // 2  # Enough for the output alone.
    out.unlink()
    png.unlink()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "o.h5 itself is complete" in gpuproc.run(*words, code=4, preexec_fn=limit).stderr
    assert sorted(os.listdir(gpuproc.folder)) == [source.name, "o.h5"]


@pytest.mark.parametrize(("line", "code"), [("", 3), ("looks = 0", 2), ("nonsense = 1", 2)])
def test_json_in_a_config_file_reports_failures(gpuproc, line, code):
    (gpuproc.folder / "job.toml").write_text(f"{line}\njson = true\n")
    finished = gpuproc.run("covariance", "no.h5", "o.h5", *CPU, "--config", "job.toml", code=code)
    assert json.loads(finished.stdout)["exit_code"] == code


def test_a_dry_run_says_what_the_disk_lacks(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 1 << 21), tx=noise(rng, 1 << 20))
    words = ["correlate", source, "--ranges", "0:1e6", "--ipp", 1]
    out = gpuproc.process(*words, "--dry-run", "--pulses", "0:1000")
    lacking = out.report["output_bytes"] - shutil.disk_usage(gpuproc.folder).free
    assert out.report["missing_disk_bytes"] == pytest.approx(lacking, rel=1e-4)
    assert "would be refused" in out.log
    assert "no space" in gpuproc.refuses(4, *words, "--pulses", "0:1000")
    small = gpuproc.process("correlate", source, "--ranges", "0:1", "--dry-run")
    assert small.report["missing_disk_bytes"] == 0


def test_a_want_of_memory_is_found_before_the_axes_are_written(gpuproc, rng):
    source = gpuproc.file(echo=noise(rng, 9), tx=noise(rng, 4))
    words = ["spectrum", source, "o.h5", *CPU, "--ranges", "0:1", "--nfft", 1 << 28]

    def limit():  # Creating the output would be refused, with exit 4.
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))

    assert "would do" in gpuproc.run(*words, "--max-memory", "1G", code=5, preexec_fn=limit).stderr
