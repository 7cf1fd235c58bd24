"""batch: many files in one process."""

import json
import os
import subprocess

import pytest
from support.jobs import EXACT, JOBS, assert_same_output, pulses, scene
from support.program import BINARY, DEVICE, write_file

COMMON = ["batch", "--out-dir", "out", "--device", DEVICE, "--no-sync", "--json"]


def batch(gpuproc, *words, code=0, **popen):
    """Returns the JSON lines."""
    printed = gpuproc.run(*COMMON, *words, code=code, **popen).stdout
    return [json.loads(line) for line in printed.split("\n") if line]


def outputs(gpuproc):
    return sorted(os.listdir(gpuproc.folder / "out"))


def scenes(gpuproc, rng, count):
    """Their sizes go up and down, so that buffers are both reused and outgrown."""
    return [gpuproc.file(**scene(rng, 3 + 7 * k % 11, 4 + k % 3)).name for k in range(count)]


@pytest.mark.parametrize("job", JOBS)
def test_a_batch_equals_single_runs(gpuproc, rng, job):
    command, make, options = JOBS[job]
    sources = [gpuproc.file(**make(rng)) for _ in range(4)]
    lines = batch(gpuproc, *sources, "--", command, *options)
    assert [line["input"] for line in lines] == [str(source) for source in sources]
    single = gpuproc.process(command, sources[-1], *options)
    assert_same_output(gpuproc.folder / lines[-1]["output"], single.path, job in EXACT)


@pytest.mark.parametrize("jobs", [1, 3])
def test_bad_files_cost_only_themselves(gpuproc, rng, jobs):
    sources = scenes(gpuproc, rng, 7)
    (gpuproc.folder / sources[1]).write_text("not HDF5")
    (gpuproc.folder / sources[4]).unlink()
    lines = batch(gpuproc, *sources, "--jobs", jobs, "--", "covariance", code=6)
    assert [line["input"] for line in lines] == sources
    assert [line.get("exit_code", 0) for line in lines] == [0, 3, 0, 0, 3, 0, 0]
    good = [line["input"] for line in lines if line["status"] == "ok"]
    assert outputs(gpuproc) == good
    for name in good[-2:]:
        assert_same_output(gpuproc.folder / "out" / name, gpuproc.process("covariance", name).path)
    again = batch(gpuproc, *good, "--", "covariance", code=6)
    assert {line["exit_code"] for line in again} == {4}
    again = batch(gpuproc, *good, "--", "covariance", "--overwrite")
    assert {line["status"] for line in again} == {"ok"}


def test_a_killed_batch_resumes(gpuproc, rng):
    first = gpuproc.file(**scene(rng))
    sources = [f"{k:03}.h5" for k in range(200)]
    for name in sources:
        (gpuproc.folder / name).symlink_to(first)
    words = [*sources, "--skip-existing", "-q", "--", "covariance"]
    with subprocess.Popen(
        [BINARY, *COMMON, *words], cwd=gpuproc.folder, stdout=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        run.kill()
    done = {name for name in outputs(gpuproc) if not name.startswith(".")}
    lines = batch(gpuproc, *words)
    assert {line["input"] for line in lines if line["status"] == "skipped"} == done != set()
    assert outputs(gpuproc) == sources


def test_lists_and_odd_names(gpuproc, rng):
    names = ['say "hi".h5', "-dash.h5", "a,b\\c $(x) {}%s.h5", "two\nlines\x1b.h5", "é.v2.hdf5"]
    for name in names:
        write_file(gpuproc.folder / name, **scene(rng))
    (gpuproc.folder / "list").write_text(f"{names[1]}\r\n\n{names[2]}\n")
    piped = "".join(name + "\0" for name in names[3:])
    words = [names[0], "--list", "list", "--list", "-", "--", "covariance"]
    finished = gpuproc.run(*COMMON, *words, input=piped)
    assert [json.loads(line)["input"] for line in finished.stdout.splitlines()] == names
    assert all(line.startswith("gpuproc: ") for line in finished.stderr.splitlines())
    assert "\x1b" not in finished.stderr
    assert outputs(gpuproc) == sorted([*names[:4], "é.v2.h5"])


def test_shards_take_each_file_once(gpuproc, rng):
    sources = scenes(gpuproc, rng, 5)
    taken = batch(gpuproc, *sources, "--shard", "0/3", "--", "covariance")
    taken += batch(gpuproc, *sources, "--shard", "1/3", "--", "covariance")
    taken += batch(gpuproc, *sources, "--", "covariance", "--shard", "2/3")
    assert sorted(line["input"] for line in taken) == outputs(gpuproc) == sources
    assert batch(gpuproc, *sources, "--shard", "7/8", "--", "covariance") == []


def test_jobs_share_the_cap_on_memory(gpuproc, rng):
    sources = [gpuproc.file(**scene(rng, 64, 64)) for _ in range(4)]
    lines = batch(
        gpuproc, *sources, "--jobs", 4, "--max-memory", "256K", "--", "covariance", "--parts", 2
    )
    assert all(0 < line["working_bytes"] <= 64 << 10 for line in lines)
    assert len(outputs(gpuproc)) == 4 * 3
    assert_same_output(
        gpuproc.folder / lines[3]["output"], gpuproc.process("covariance", sources[3]).path
    )


def test_tables_and_pictures(gpuproc, rng):
    sources = [gpuproc.file(**pulses(rng)) for _ in range(2)]
    batch(gpuproc, *sources, "--csv", "--", "search")
    assert outputs(gpuproc) == ["in0.csv", "in0.h5", "in1.csv", "in1.h5"]
    assert (gpuproc.folder / "out/in1.csv").read_text().startswith("period,gate,")
    (gpuproc.folder / "out/in0.h5").unlink()
    lines = batch(gpuproc, *sources, "--csv", "--png", "--skip-existing", "--", "search")
    assert [line["status"] for line in lines] == ["ok", "skipped"]
    for name in ("in0.png", "in1.png"):
        assert (gpuproc.folder / "out" / name).read_bytes().startswith(b"\x89PNG")


def test_polsarpro_directories(gpuproc, rng):
    words = [
        *scenes(gpuproc, rng, 2),
        "--skip-existing",
        "--",
        "covariance",
        "--format",
        "polsarpro",
    ]
    batch(gpuproc, *words)
    assert outputs(gpuproc) == ["in0", "in1"]
    assert [line["status"] for line in batch(gpuproc, *words)] == ["skipped"] * 2
    batch(gpuproc, "out/in0/", "out/in1", "--", "decompose")
    assert outputs(gpuproc) == ["in0", "in0.h5", "in1", "in1.h5"]


def test_no_job_replaces_the_input_of_another(gpuproc, rng):
    (gpuproc.folder / "out").mkdir()
    source = gpuproc.file(**scene(rng))
    victim = write_file(gpuproc.folder / "out" / source.name, **scene(rng))
    (gpuproc.folder / "link.h5").symlink_to(victim)
    before = victim.read_bytes()
    lines = batch(gpuproc, source, "link.h5", "--overwrite", "--", "covariance", code=6)
    assert [line["status"] for line in lines] == ["error", "ok"]
    assert victim.read_bytes() == before


def test_a_dry_run_makes_nothing(gpuproc, rng):
    lines = batch(gpuproc, *scenes(gpuproc, rng, 2), "--dry-run", "--", "covariance")
    assert [line["status"] for line in lines] == ["dry-run"] * 2
    assert not (gpuproc.folder / "out").exists()


def test_every_gpu(gpuproc, rng):
    gpus = {gpu["device"] for gpu in json.loads(gpuproc.run("devices", "--json").stdout)["gpus"]}
    words = [*scenes(gpuproc, rng, 3), "--device", "cuda:all", "--", "covariance"]
    lines = batch(gpuproc, *words, code=0 if gpus else 5)
    assert {line["device"] for line in lines} <= gpus if gpus else len(lines) == 1


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("a/x.h5 b/x.mat -- covariance", 2, "same stem"),
        ("...h5 -- covariance", 2, "named after"),
        ("x.h5", 2, "no command"),
        ("-- covariance", 2, "no inputs"),
        ("x.h5 -- info", 2, "not a processing command"),
        ("x.h5 -- covariance --nonsense", 2, "--nonsense"),
        ("x.h5 -- covariance --png x.png", 2, "before the --"),
        ("x.h5 --csv -- covariance", 2, "no table"),
        ("x.h5 --jobs 0 -- covariance", 2, "--jobs"),
        ("x.h5 --overwrite -- covariance --skip-existing", 2, "excludes"),
        ("--list nowhere -- covariance", 3, "nowhere"),
        ("x.h5 --out-dir /dev/null/out -- covariance", 4, "cannot make"),
        ("x.h5 --device cuda:99 -- covariance", 5, "--device cpu"),
    ],
)
def test_refused_up_front(gpuproc, words, code, cause):
    (line,) = batch(gpuproc, *words.split(), code=code)
    assert cause in line["message"]
    assert not list(gpuproc.folder.iterdir())
