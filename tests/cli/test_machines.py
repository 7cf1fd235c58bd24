"""The machines that unattended jobs meet: Slurm, control groups, limits and odd file systems."""

import glob
import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.digital_rf import START, Channel
from support.faults import faults, mock_files, skip_if_sanitized
from support.jobs import assert_same_output, noise, scene
from support.program import BINARY, DEVICE, ROOT

CPU = ["--device", "cpu", "--no-sync"]
SCRIPT = "PROCID=0 LOCALID=0 NODEID=0 GTIDS=0 NTASKS=4 JOB_NUM_NODES=1 "
ARRAY = "ARRAY_TASK_ID=2 ARRAY_TASK_MIN=1 ARRAY_TASK_MAX=3 ARRAY_TASK_COUNT=3 "
ON_ONE_NODE = "STEP_NUM_TASKS=4 STEP_NUM_NODES=1 STEP_TASKS_PER_NODE=4 "
ON_FOUR_NODES = "STEP_NUM_TASKS=4 STEP_NUM_NODES=4 STEP_TASKS_PER_NODE=1(x4) "


@pytest.mark.parametrize(
    ("variables", "daemon", "shard"),
    [
        (SCRIPT, None, "0/1"),
        (SCRIPT + ON_ONE_NODE, None, "0/1"),
        (SCRIPT + ON_ONE_NODE + "GTIDS=0,1,2,3", None, "0/4"),
        (SCRIPT + ARRAY + ON_ONE_NODE, None, "1/3"),
        (SCRIPT + ARRAY + ON_ONE_NODE + "GTIDS=0,1,2,3", None, "4/12"),
        (SCRIPT + ARRAY + ON_FOUR_NODES, None, "1/3"),
        (SCRIPT + ARRAY + ON_FOUR_NODES + "JOB_NUM_NODES=4", "7.batch", "1/3"),
        (SCRIPT + ARRAY + ON_FOUR_NODES + "JOB_NUM_NODES=4", "7.0", "4/12"),
    ],
)
def test_a_slurm_script_is_no_rank_of_a_step(gpuproc, variables, daemon, shard):
    proc = {"/proc/12/status": "PPid:\t11\n", "/proc/11/cmdline": f"slurmstepd: [{daemon}]\0"}
    env = faults(root=mock_files(gpuproc.folder, proc))
    env = {name: env[name] for name in env if not name.startswith(("SLURM_", "OMPI_", "PMI_"))}
    env |= dict(f"SLURM_{pair}".split("=") for pair in variables.split())
    if daemon:
        env["SLURM_TASK_PID"] = "12"
    names = [f"{k}.h5" for k in range(12)]
    words = ["--out-dir", "o", *CPU, "--json", "--shard", "auto", *names, "--", "covariance"]
    finished = gpuproc.run("batch", *words, env=env, code=6)
    index, count = map(int, shard.split("/"))
    assert [json.loads(line)["input"] for line in finished.stdout.splitlines()] == names[
        index::count
    ]
    assert f"shard {shard}, by " in finished.stderr
    assert ("does all the work" in finished.stderr) == (shard == "0/1")


def control_groups(folder, version, memory):
    """A job's group with no limit of its own, below one with `memory` bytes and half a CPU."""
    if version == 2:
        files = {
            "/proc/self/cgroup": "0::/jobs/7\n",
            "/proc/self/mountinfo": "30 20 0:26 / /mock rw shared:4 - cgroup2 cgroup2 rw\n",
            "/mock/jobs/memory.max": f"{memory}\n",
            "/mock/jobs/memory.stat": "anon 1048576\nfile 99999999\n",
            "/mock/jobs/cpu.max": "50000 100000\n",
            "/mock/jobs/7/memory.max": "max\n",
            "/mock/jobs/7/cpu.max": "max 100000\n",
        }
    else:  # As a container sees them.
        files = {
            "/proc/self/cgroup": "4:memory:/docker/a/7\n2:cpu,cpuacct:/docker/a/7\n0::/\n",
            "/proc/self/mountinfo": "30 20 0:26 /docker/a /mock/m rw - cgroup cgroup rw,memory\n"
            "31 20 0:27 /docker/a /mock/c rw - cgroup cgroup rw,cpu,cpuacct\n",
            "/mock/m/memory.limit_in_bytes": f"{memory}\n",
            "/mock/m/memory.stat": "rss 0\ntotal_rss_huge 0\ntotal_rss 1048576\n",
            "/mock/m/7/memory.limit_in_bytes": "9223372036854771712\n",
            "/mock/c/cpu.cfs_quota_us": "50000\n",
            "/mock/c/cpu.cfs_period_us": "100000\n",
            "/mock/c/7/cpu.cfs_quota_us": "-1\n",
            "/mock/c/7/cpu.cfs_period_us": "100000\n",
        }
    return mock_files(folder / "root", files)


@pytest.mark.parametrize("version", [1, 2])
def test_control_groups_limit_the_defaults(gpuproc, version):
    env = faults(root=control_groups(gpuproc.folder, version, 200 << 20))
    cpu = json.loads(gpuproc.run("devices", "--json", env=env).stdout)["cpu"]
    assert (cpu["threads"], cpu["free_bytes"]) == (1, 199 << 20)


def peak(gpuproc, *words, code=0, **switches):
    """In MiB."""
    skip_if_sanitized()
    env = faults(peak=1, **switches)
    log = gpuproc.run(*words, *CPU, "--overwrite", code=code, env=env).stderr
    return int(log.split("VmHWM:")[1].split()[0]) / 1024


def allowance(threads):
    """What docs/memory.md allows beside --max-memory, in MiB."""
    return 40 + 2 * threads


def least_memory(gpuproc, too_little, *words):
    """The --max-memory that a refusal asks for, in whole MiB."""
    log = gpuproc.run(*words, *CPU, "--max-memory", too_little, code=5).stderr
    return int(float(log.split("and --max-memory ")[1].split("MiB")[0])) + 1


@pytest.mark.large
def test_the_chunk_cache_fits_a_control_group(gpuproc):
    with h5py.File(gpuproc.folder / "wide.h5", "w") as file:
        wide = file.create_dataset("x", (512, 1 << 16), "f4", chunks=(512, 512), compression=1)
        wide[:, :512] = 1
        _, chunk = wide.id.read_direct_chunk((0, 0))
        for column in range(512, wide.shape[1], 512):
            wide.id.write_direct_chunk((0, column), chunk)
    words = ["scale", "wide.h5", "o.h5", "--factor", 2]
    assert peak(gpuproc, *words, root=control_groups(gpuproc.folder, 1, 120 << 20)) < 120


@pytest.mark.large
def test_a_compressed_recording_keeps_to_the_cap(gpuproc):
    length = 1 << 21  # 16 MiB a file.
    channel = Channel(gpuproc.folder / "ch", rate=(length, 1), cadence=1000)
    channel.write({START * length: np.ones(10 * length, "c8")}, chunks=(length, 1), compression=1)
    words = ["spectrum", "ch", "o.h5", "--ipp", 1 << 17, "--tx-window", "0:32", "--ranges", "40:60"]
    words += ["--sr", 1, "--threads", 8, "--max-memory", "48M"]
    assert peak(gpuproc, *words) < 48 + allowance(8)


@pytest.mark.large
@pytest.mark.parametrize(
    ("gates", "options"), [(2, ["--nfft", 1_000_003]), (800_000, ["--band", "0:0.1"])]
)
def test_a_prime_length_and_many_gates_are_counted(gpuproc, rng, gates, options):
    ranges = rng.permutation(gates) * 5
    source = gpuproc.file(echo=noise(rng, 5 * gates + 4), tx=noise(rng, 4), ranges=ranges, sr=1)
    words = ["spectrum", source, "o.h5", "--threads", 2, *options]
    cap = least_memory(gpuproc, "16M", *words) + 8  # Room for more than a row at a time.
    assert peak(gpuproc, *words, "--max-memory", f"{cap}M") < cap + allowance(2)


@pytest.mark.large
@pytest.mark.parametrize(
    ("command", "options", "cap"),
    [
        ("correlate", [], 16),
        ("correlate", ["--ranges", "0:2000000"], 16),
        ("correlate", ["--ranges", "0:1", "--pulse-starts", "starts"], 1),
        ("search", ["--sample-rate", 1e6, "--carrier", 1e9], 176),
    ],
)
def test_a_list_that_cannot_fit_is_refused_before_it_takes_the_memory(
    gpuproc, rng, command, options, cap
):
    source = gpuproc.file(
        echo=np.ones(4_000_004, "i1"),
        tx=np.ones(4),
        ranges=rng.permutation(2_000_000).astype("i4"),
        starts=np.arange(4_000_000, dtype="i4"),
        sr=1,
    )
    words = [command, source, "o.h5", "--threads", 2, "--max-memory", f"{cap}M", *options]
    assert peak(gpuproc, *words, code=5) < cap + allowance(2)


@pytest.mark.large
def test_openblas_compression_and_pictures_keep_to_their_allowances(gpuproc, rng):
    # OpenBLAS would pack a part of every row of a tall matrix at once.
    source = gpuproc.file(A=np.ones((30_000, 384)), B=np.ones((384, 8)), **scene(rng, 1200, 1200))
    words = ["matmul", source, "o.h5", "--threads", 1, "--chunks", 1, "--max-memory", "92M"]
    assert peak(gpuproc, *words) < 92 + allowance(1) + 4
    words = ["covariance", source, "o.h5", "--threads", 4, "--max-memory", "4M"]
    assert peak(gpuproc, *words, "--compress=1") < 4 + allowance(4) + 10
    assert peak(gpuproc, *words, "--png", "o.png") < 4 + allowance(4) + 50


def test_scattered_gates_are_read_in_groups_without_mixing_them_up(gpuproc, rng):
    echo, tx = noise(rng, 60_000), noise(rng, 3)
    ranges = rng.permutation(np.r_[rng.choice(30_000, 900), 40_000, 50_000, 50_200])
    source = gpuproc.file(echo=echo, tx=tx, ranges=ranges, sr=1)
    out = gpuproc.process("correlate", source, "--chunks", 3)
    np.testing.assert_allclose(out["S"], echo[ranges[:, None] + np.arange(3)] * tx, atol=1e-5)


def test_a_boxcar_has_a_limit_on_narrow_images_too(gpuproc, rng):
    source = gpuproc.file(**scene(rng, 600, 4))
    assert np.isfinite(gpuproc.process("covariance", source, "--boxcar", 1023)["C"]).all()
    assert "limit of 1023" in gpuproc.refuses(2, "covariance", source, "--boxcar", 1025)


@pytest.mark.parametrize("kibibytes", [2_000_000, 1_200_000])
def test_matmul_under_a_limit_on_address_space(gpuproc, rng, kibibytes):
    skip_if_sanitized()
    a = rng.integers(-9, 9, (700, 700)).astype("f8")
    words = ["matmul", gpuproc.file(A=a, B=a), "o.h5", *CPU, "--threads", 16]

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (kibibytes << 10, kibibytes << 10))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    gpuproc.run(*words, preexec_fn=limit)
    with h5py.File(gpuproc.folder / "o.h5") as file:
        np.testing.assert_array_equal(file["C"], a @ a)


@pytest.mark.parametrize("threads", range(5))
def test_a_thread_that_cannot_start(gpuproc, rng, threads):
    source = gpuproc.file(**scene(rng))
    # A job of one step would need no reader and no writer.
    words = ["covariance", source, "o.h5", *CPU, "--threads", 2, "--chunks", 2]
    assert "--threads" in gpuproc.run(*words, code=5, env=faults(threads=threads)).stderr
    assert os.listdir(gpuproc.folder) == [source.name]


@pytest.mark.parametrize("fault", ["no_locks", "no_size"])
def test_odd_file_systems(gpuproc, rng, fault):
    source, env = gpuproc.file(**scene(rng)), faults(**{fault: 1})
    gpuproc.run("covariance", source, "o.h5", *CPU, "--parts", 2, env=env)
    gpuproc.run("merge", "o.h5", "--copy", env=env)
    gpuproc.run("covariance", source, "c3", *CPU, "--format", "polsarpro", env=env)
    gpuproc.run("covariance", source, "whole.h5", *CPU)
    assert_same_output(gpuproc.folder / "o.h5", gpuproc.folder / "whole.h5")


@pytest.mark.parametrize(
    ("release", "gpus", "flag", "notice"),
    [
        ("13.0", "9.0", "-DCMAKE_CUDA_ARCHITECTURES=90", ""),
        ("13.0", "", "-DCMAKE_CUDA_ARCHITECTURES=75", ""),
        ("13.0", "7.0", "-DGPUPROC_CUDA=OFF", "sm_70"),
        ("13.0", "7.0 8.0", "-DCMAKE_CUDA_ARCHITECTURES=80", "sm_70"),
        ("12.0", "12.0", "-DCMAKE_CUDA_ARCHITECTURES=90", "PTX"),
        ("11.8", "8.0", "-DGPUPROC_CUDA=OFF", "12 or later"),
    ],
)
def test_quickstart_builds_for_what_nvcc_can_serve(tmp_path, release, gpus, flag, notice):
    tools = {
        "/nvcc": f"[ $1 = --version ] && echo release {release} || echo sm_75 sm_80 sm_90",
        "/nvidia-smi": f"printf '%s\\n' {gpus}",
        "/dpkg-query": "echo install ok installed",
        "/cmake": 'echo "$@"; exit 42',
    }
    mock_files(tmp_path / "bin", {name: f"#!/bin/sh\n{body}\n" for name, body in tools.items()})
    for tool in (tmp_path / "bin").iterdir():
        tool.chmod(0o755)
    finished = subprocess.run(
        [shutil.copy(ROOT / "quickstart", tmp_path), "demo"],
        env={"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 42 and flag in finished.stdout.split()
    assert notice in finished.stderr and bool(notice) == bool(finished.stderr)


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
def test_cufft_and_cublas_are_found_in_the_toolkit_that_built_the_program(gpuproc, rng):
    # The loader is told of the program's own libraries and the driver's, and of nothing else.
    known = gpuproc.folder / "known"
    known.mkdir()
    listed = subprocess.check_output(["ldd", BINARY], text=True)
    cached = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    driver = re.findall(r"=> (\S+/lib(?:cuda|nvidia-[\w-]+)\.so\S*)", cached)
    for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        driver += glob.glob(f"{folder}/libcuda.so*") + glob.glob(f"{folder}/libnvidia-*")
    for name, path in {Path(p).name: p for p in re.findall(r"=> (/\S+)", listed) + driver}.items():
        (known / name).symlink_to(path)
    loader = [re.search(r"/\S+/ld-linux\S+", listed)[0], "--inhibit-cache", "--library-path", known]

    a = noise(rng, 40, 40)
    source = gpuproc.file(A=a, B=a, echo=a[0], tx=a[1, :7], ranges=[0, 9], sr=1)
    for command, dataset, library in [("matmul", "C", "cublas"), ("spectrum", "power", "cufft")]:
        out = gpuproc.folder / f"{command}.h5"
        options = ["--no-fused"] * (command == "spectrum")
        words = [*loader, BINARY, command, source, out, "--device", "cuda", *options]
        env = os.environ | {"LD_DEBUG": "files"}
        log = subprocess.run(words, env=env, capture_output=True, text=True, check=True).stderr
        assert re.search(rf"file=/\S+/lib{library}\.so\S* .*dynamically loaded", log)
        with h5py.File(out) as file:
            expected = gpuproc.process(command, source, *options)[dataset]
            np.testing.assert_array_equal(file[dataset], expected)
