"""Every kind of job, killed before each of its changes to the file system, and then resumed."""

import itertools
import os
import shutil
import signal
import subprocess

import pytest
from support.faults import faults
from support.jobs import assert_same_output, pulses, scene
from support.program import BINARY, write_file

NEW, OLD = "covariance ../new.h5 o.h5", "covariance ../old.h5 o.h5"
SHARDS = [f"{NEW} --shard {k}/2 --overwrite" for k in range(2)]
OLD_VIEW = f"{OLD} --parts 2"
TABLE = "search ../pulses.h5 o.h5 --csv o.csv"
BATCH = "batch --out-dir . ../new.h5 ../old.h5 --skip-existing -- covariance"

# name: (the jobs before, the one that is killed, those that follow; by default the same again)
KINDS = {
    "whole": ([], f"{NEW} --skip-existing", None),
    "over a view": ([OLD_VIEW], f"{NEW} --overwrite --compress", None),
    "table": ([], f"{TABLE} --skip-existing", None),
    "directory": (
        ["decompose ../old.h5 o --format polsarpro --products span"],
        "decompose ../new.h5 o --format polsarpro --products span --overwrite",
        None,
    ),
    "parts": ([], f"{NEW} --parts 2 --skip-existing", None),
    "parts, then other options": ([], OLD_VIEW, [f"{NEW} --overwrite"]),
    "shard": (
        SHARDS[:1],
        f"{NEW} --shard 1/2 --skip-existing",
        [f"{NEW} --shard 1/2 --skip-existing", "merge o.h5"],
    ),
    "merge over a view": ([OLD_VIEW, *SHARDS], "merge o.h5 --overwrite", None),
    "copy": ([*SHARDS, "merge o.h5"], "merge o.h5 --copy --skip-existing", None),
    "copy over a view": ([OLD_VIEW, *SHARDS], "merge o.h5 --copy --overwrite", None),
    "copy, then another job": (
        [f"{OLD} --shard 0/1"],
        "merge o.h5 --copy",
        ["merge o.h5 --copy --skip-existing", *SHARDS, "merge o.h5 --overwrite"],
    ),
    "batch": ([], BATCH, None),
}


def run(folder, line, env=None):
    words = [BINARY, *line.split(), "--device", "cpu", "--threads", "1"]
    return subprocess.run(
        words, cwd=folder, env=env, capture_output=True, start_new_session=True, check=False
    )


def run_all(folder, lines):
    for line in lines:
        finished = run(folder, line)
        assert finished.returncode == 0, (line, finished.stderr)


def assert_same_folder(folder, expected):
    names = sorted(path.relative_to(expected) for path in expected.rglob("*"))
    assert sorted(path.relative_to(folder) for path in folder.rglob("*")) == names
    for name in names:
        if name.suffix == ".h5" and "-of-" not in name.name:
            assert_same_output(folder / name, expected / name)
        elif name.suffix not in ("", ".h5"):
            assert (folder / name).read_bytes() == (expected / name).read_bytes()


@pytest.mark.large
@pytest.mark.parametrize("kind", KINDS)
def test_a_job_killed_at_any_call_resumes_and_leaves_nothing(gpuproc, rng, kind):
    before, killed, following = KINDS[kind]
    for name, make in [("old", scene), ("new", scene), ("pulses", pulses)]:
        write_file(gpuproc.folder / f"{name}.h5", **make(rng))
    start, expected, work = (gpuproc.folder / name for name in ("start", "expected", "work"))
    start.mkdir()
    run_all(start, before)
    shutil.copytree(start, expected)
    run_all(expected, [killed, *(following or [])])
    assert not [name for name in os.listdir(expected) if name.startswith(".")]

    for call in itertools.count(1):
        shutil.copytree(start, work)
        code = run(work, killed, faults(kill_at=call)).returncode
        if code == 0:
            break
        assert code == -signal.SIGKILL
        run_all(work, following or [killed])
        assert_same_folder(work, expected)
        shutil.rmtree(work)
    assert call > 5


def kill_once(gpuproc, line, happened):
    """Kills the job at its first call after which `happened()` holds."""
    for call in itertools.count(1):
        assert run(gpuproc.folder, line, faults(kill_at=call)).returncode == -signal.SIGKILL
        if happened():
            return


def test_a_merge_killed_after_its_rename_never_restores_the_old_result(gpuproc, rng):
    old, new = gpuproc.file(**scene(rng)).name, gpuproc.file(**scene(rng)).name
    out = gpuproc.folder / "o.h5"
    run_all(gpuproc.folder, [f"covariance {old} o.h5 --parts 2"])
    run_all(gpuproc.folder, [f"covariance {new} o.h5 --shard 0/1 --overwrite"])
    first = out.stat().st_ino
    kill_once(gpuproc, "merge o.h5 --overwrite", lambda: out.stat().st_ino != first)
    (lock,) = gpuproc.folder.glob(".gpuproc-*")
    hidden = lock.rename(gpuproc.folder / "hidden")
    for part in gpuproc.folder.glob("o.h5.*-of-2.h5"):
        assert part.stat().st_mtime_ns < out.stat().st_mtime_ns
    assert "foreign" in gpuproc.run("merge", out, "--overwrite", code=3).stderr
    hidden.rename(lock)
    gpuproc.run("merge", out, "--overwrite")
    assert len(list(gpuproc.folder.glob("o.h5.*"))) == 1
    run_all(gpuproc.folder, [f"covariance {new} whole.h5"])
    assert_same_output(out, gpuproc.folder / "whole.h5")


def test_the_next_job_clears_up_after_a_killed_shard(gpuproc, rng):
    source = gpuproc.file(**scene(rng)).name
    line = f"covariance {source} o.h5"
    kill_once(gpuproc, f"{line} --shard 0/2", lambda: list(gpuproc.folder.glob(".*.tmp")))
    run_all(gpuproc.folder, [f"{line} --boxcar 3"])
    assert sorted(os.listdir(gpuproc.folder)) == [source, "o.h5"]
