"""The options, reports and tools that all processing commands share."""

import ctypes
import json
import os
import pty
import re
import subprocess

import h5py
import pytest
from reference import noise, relative_error
from reference.pulsed import correlate
from support.program import BINARY, DEVICE, ROOT


@pytest.fixture
def data(rng):
    return dict(echo=noise(rng, 2000), tx=noise(rng, 1000), ranges=range(100), sr=2)


@pytest.fixture
def source(gpuproc, data):
    return gpuproc.file(**data)


LONG_JOB = ["--nfft", 2**23, "--threads", 1, "--dry-run"]


def gpus(gpuproc):
    return json.loads(gpuproc.run("devices", "--json").stdout)["gpus"]


def test_the_report_and_the_root_attributes(gpuproc, source):
    out = gpuproc.process("correlate", source, "--chunk-rows", 30, "--max-memory", "1M")
    device = {"cpu": "cpu", "cuda": "cuda:0"}[DEVICE]
    expected = dict(status="ok", device=device, chunk_count=4, chunk_rows=30, output_bytes=800000)
    assert expected.items() <= out.report.items()
    assert 240000 < out.report["working_bytes"] <= 2**20
    assert out.report["seconds"] > 0
    with h5py.File(out.path) as file:
        assert gpuproc.run("--version").stdout == f"gpuproc {file.attrs['gpuproc_version']}\n"
        expected = dict(format_version=1, command="correlate", device=device, input=str(source))
        assert expected.items() <= dict(file.attrs).items()
        assert [axis[0].name for axis in file["S"].dims] == ["/ranges", "/sample"]


def test_chunks_that_do_not_fit_are_lowered_with_a_warning(gpuproc, source):
    for option in [("--chunk-rows", 50), ("--chunks", 2)]:
        out = gpuproc.process("correlate", source, *option, "--max-memory", "200K")
        assert out.report["chunk_rows"] < 50
        assert out.report["working_bytes"] <= 200 * 1024
        assert "warning" in out.log


def test_a_budget_below_one_row_names_one_that_works(gpuproc, source):
    message = gpuproc.refuses(5, "correlate", source, "--max-memory", "4K")
    enough = re.search(r"--max-memory (\S+)", message)[1]
    assert gpuproc.process("correlate", source, "--max-memory", enough).report["chunk_rows"] == 1


def test_a_dry_run_prints_the_plan_and_writes_nothing(gpuproc, source):
    words = ["correlate", source, "out.h5", "--device", DEVICE, "--dry-run", "--chunks", 3]
    assert "3 chunks of up to 34 rows" in gpuproc.run(*words).stdout
    assert json.loads(gpuproc.run(*words, "--json").stdout)["chunk_count"] == 3
    assert list(gpuproc.folder.iterdir()) == [source]
    gpuproc.refuses(3, "correlate", source, "--dry-run", "--sr", 99)


def test_an_existing_output_needs_a_flag(gpuproc, source):
    out = gpuproc.folder / "out.h5"
    out.write_bytes(b"earlier")
    words = ["correlate", source, out, "--device", DEVICE]
    assert "--overwrite" in gpuproc.run(*words, code=4).stderr
    report = json.loads(gpuproc.run(*words, "--skip-existing", "--json").stdout)
    assert report["status"] == "skipped"
    gpuproc.run(*words, "--overwrite", "--sr", 99, code=3)
    assert out.read_bytes() == b"earlier"
    gpuproc.run(*words, "--overwrite")
    assert h5py.is_hdf5(out)


@pytest.mark.parametrize(
    "options",
    [
        "--chunks 2 --chunk-rows 3",
        "--chunks 0",
        "--chunk-rows -1",
        "--chunk-rows 1.5",
        "--max-memory lots",
        "--device gpu",
        "--threads 0",
        "--compress=10",
        "--overwrite --skip-existing",
        "--ranges 5:5",
        "--config absent.toml",
        "--no-such-option",
    ],
)
def test_a_bad_command_line_exits_2(gpuproc, source, options):
    message = gpuproc.refuses(2, "correlate", source, *options.split())
    assert any(word.split("=")[0] in message for word in options.split())


@pytest.mark.parametrize("start, newline", [("", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
def test_a_config_file_gives_options_and_the_command_line_wins(gpuproc, source, start, newline):
    config = gpuproc.folder / "job.toml"
    text = '# A night\'s job\nchunk-rows = 7\nconj = true\nranges = "0:20"\ncompress = 6\n'
    config.write_bytes((start + text.replace("\n", newline)).encode())
    out = gpuproc.process("correlate", source, "--config", config, "--ranges", "0:30")
    assert (out.report["chunk_rows"], out["S"].shape) == (7, (30, 1000))
    with h5py.File(out.path) as file:
        assert (file["S"].attrs["conjugated"], file["S"].compression_opts) == (1, 6)


def test_an_unknown_key_in_a_config_file_is_refused(gpuproc, source):
    (gpuproc.folder / "job.toml").write_text("chunk_size = 7\n")
    assert "chunk_size" in gpuproc.refuses(2, "correlate", source, "--config", "job.toml")


def test_quiet_and_verbose(gpuproc, source):
    quiet, usual, verbose = (
        gpuproc.process("correlate", source, *flags).log for flags in (["-q"], [], ["-v"])
    )
    assert quiet == ""
    assert 0 < usual.count("\n") < verbose.count("\n")
    assert "%" not in usual


def test_a_terminal_gets_a_progress_bar(gpuproc, source):
    ours, theirs = pty.openpty()
    words = [BINARY, "correlate", source, "out.h5", "--device", DEVICE, "--chunks", "2"]
    subprocess.run(words, cwd=gpuproc.folder, stderr=theirs, check=True)
    os.set_blocking(ours, False)
    os.close(theirs)
    shown = b""
    while b"wrote" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    assert re.search(rb"\[#+ +\] +50%", shown)


def test_without_a_gpu_auto_says_why_and_cuda_refuses(gpuproc, source):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    listed = json.loads(gpuproc.run("devices", "--json", env=hidden).stdout)
    assert listed["gpus"] == []
    assert listed["cpu"]["threads"] == len(os.sched_getaffinity(0))
    assert listed["no_gpu_reason"] in gpuproc.run("devices", env=hidden).stdout
    gpuproc.run("correlate", source, "out.h5", "--device", "cuda", code=5, env=hidden)
    log = gpuproc.run("spectrum", source, "out.h5", *LONG_JOB, env=hidden).stderr
    assert f"using cpu ({listed['no_gpu_reason']})" in log
    gpuproc.refuses(5, "correlate", source, "--device", "cuda:99")


def test_auto_starts_a_gpu_only_for_a_job_that_gains_by_it(gpuproc, source):
    small = gpuproc.run("spectrum", source, "out.h5", env=os.environ | {"LD_DEBUG": "libs"}).stderr
    assert re.search(r"using cpu \(about \d+ ms of arithmetic", small)
    assert "libcuda" not in small
    if DEVICE == "cuda":
        large = gpuproc.run("spectrum", source, "large.h5", *LONG_JOB).stderr
        assert re.search(r"using cuda:0 \(the CPU would take about \d+ ms", large)


def test_shards_from_different_devices_merge(gpuproc, source):
    for shard, device in enumerate([DEVICE, "auto"]):
        gpuproc.run("spectrum", source, "both.h5", "--shard", f"{shard}/2", "--device", device)
    gpuproc.run("merge", "both.h5")
    whole = gpuproc.process("spectrum", source)
    with h5py.File(gpuproc.folder / "both.h5") as merged:
        assert relative_error(merged["power"][...], whole["power"]) < 1e-5


def test_the_cpu_device_loads_no_cuda_library(gpuproc, source):
    traced = os.environ | {"LD_DEBUG": "libs"}
    log = gpuproc.run("correlate", source, "out.h5", "--device", "cpu", env=traced).stderr
    assert "libhdf5" in log
    assert not re.search(r"find library=lib(cuda|cufft|cublas)", log)


def test_info_lists_datasets_and_suggests_a_command_that_works(gpuproc, source):
    source = source.rename(source.with_name("it's a $file.h5"))
    report = json.loads(gpuproc.run("info", source, "--json").stdout)
    assert dict(path="/echo", shape=[2000], type="complex64", filters=[]) in report["datasets"]
    line = next(r["command_line"] for r in report["recognised"] if r["command"] == "correlate")
    assert line in gpuproc.run("info", source).stdout
    subprocess.run(line.replace("gpuproc", BINARY, 1), shell=True, cwd=gpuproc.folder, check=True)
    assert h5py.is_hdf5(gpuproc.folder / "out.h5")


@pytest.mark.whole_gpu
@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="would starve the other workers")
@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
def test_runs_while_another_process_holds_nearly_all_device_memory(gpuproc, rng):
    data = dict(echo=noise(rng, 30000), tx=noise(rng, 25000), ranges=range(2000), sr=2)
    source = gpuproc.file(**data)
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    driver.cuCtxSetCurrent(context)
    left = 150 << 20  # After gpuproc's own start, which `devices` has paid for too.
    held = ctypes.c_size_t(gpus(gpuproc)[0]["free_bytes"] - left)
    assert driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), held) == 0
    try:
        out = gpuproc.process("correlate", source, "--chunks", 1)
    finally:
        driver.cuDevicePrimaryCtxRelease_v2(0)
    assert out.report["chunk_count"] > 1
    assert out.report["working_bytes"] < left
    assert relative_error(out["S"], correlate(data["echo"], data["tx"], range(0, 4000, 2))) < 2e-7


def test_a_placeholder_is_read_only_to_be_shown():
    """Rewording the help must not change what an option does."""
    shown = r'return label \+ .*|\{"placeholder", option\.placeholder\}'
    reads = [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for folder in ("apps", "lib", "python/native")
        for path in (ROOT / folder).rglob("*.[ch]pp")
        for line in path.read_text().splitlines()
        if re.search(r"(\.|->|::)placeholder\b(?! = )", re.sub(shown, "", line))
    ]
    assert reads == []


@pytest.mark.parametrize(
    "line, offered",
    [
        ("correlate --device c", "cpu cuda"),
        ("batch in.h5 -- covariance --matrix ", "C2 C3 T3 C4"),
        ("simulate echo --code-l", "--code-length"),
        ("plot --product ion", "ion-line"),  # Its help shows NAME, and not the choices.
        ("correlate --echo ", ""),
        ("correlate --conj ", ""),
    ],
)
def test_bash_completes_the_choices_of_an_option(line, offered):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _gpuproc "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    words = [ROOT / "apps/gpuproc/packaging/gpuproc.bash", BINARY, *line.split(" ")]
    assert subprocess.check_output(["bash", "-c", script, *words], text=True).strip() == offered
