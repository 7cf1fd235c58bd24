"""The root attribute `options`, and the job hash that is made from it."""

import json

import h5py
import pytest
from support.jobs import JOBS, as_words, assert_same_output, noise, pulses, scene
from support.program import write_file


def record(path):
    with h5py.File(path) as file:
        return json.loads(file.attrs["options"])


def job_hash(gpuproc, command, source, words):
    out = gpuproc.process(command, source, "--dry-run", "--parts", 2, *words.split())
    return out.report["job_hash"]


@pytest.mark.parametrize("job", JOBS)
def test_the_record_alone_repeats_the_job(gpuproc, rng, job):
    command, make, options = JOBS[job]
    source = gpuproc.file(**make(rng))
    first = gpuproc.process(command, source, *options)
    again = gpuproc.process(command, source, *as_words(record(first.path)))
    assert_same_output(again.path, first.path)


@pytest.mark.parametrize(
    "kind, options",
    [("echo", "--ranges 0:9 --code-length 8 --samples 300 --line 1e3"), ("polsar", "--shape 3x4")],
)
def test_simulations_are_recorded_too(gpuproc, kind, options):
    gpuproc.run("simulate", kind, "a.h5", *options.split(), "--seed", 5)
    gpuproc.run("simulate", kind, "b.h5", *as_words(record(gpuproc.folder / "a.h5")))
    assert_same_output(gpuproc.folder / "b.h5", gpuproc.folder / "a.h5")


def test_it_holds_what_affects_values_with_the_defaults_filled_in(gpuproc, rng):
    source = gpuproc.file(**scene(rng))
    words = ["--gain", "vv=1.10@340", "--looks", "2X1", "--chunks", 2, "--compress", "--threads", 1]
    assert record(gpuproc.process("covariance", source, *words).path) == {
        "format": "full",
        "hh": "/HH",
        "hv": "/HV",
        "vh": "/VH",
        "vv": "/VV",
        "keep-all-samples": False,
        "matrix": "C3",
        "rows": "0:23",
        "columns": "0:11",
        "gain": ["VV=1.1@-20"],
        "looks": "2x1",
        "transpose": False,
    }


def test_names_stay_text_in_hdf5_and_in_envi_headers(gpuproc, rng):
    name = 'a"}\\{\nb = 1'
    source = gpuproc.file(**{name: noise(rng, 4, 4), "HV": noise(rng, 4, 4)})
    assert record(gpuproc.process("covariance", source, "--hh", name).path)["hh"] == f"/{name}"
    out = gpuproc.process("covariance", source, "--hh", name, "--format", "polsarpro")
    line = (out.path / "C11.bin.hdr").read_text().splitlines()[-1]
    assert line.count("{") == line.count("}") == 1
    assert json.loads(line.removeprefix("options = "))["hh"] == f"/{name}"


@pytest.mark.parametrize(
    "command, one, other, different",
    [
        ("correlate", "", "--echo ECHO --tx /tx --sr 4.0 --pulses 0:99 --ipp 96", "--pulses 1:"),
        ("correlate", "--ranges 2:12:2", "--ranges 2.0:11:2e0", "--ranges 2:13:2"),
        ("spectrum", "", "--decimate 1 --nfft 32 --integrate 7 --window RECT --band :", "--bin 2"),
        ("spectrum", "--band -1e5:2e5", "--band=-100000:+200e3 --carrier 9.3e8", "--band :2e5"),
        ("search", "--accelerations 5", "--accelerations 5:6:3 --pfa 0.000001", "--pfa 1e-5"),
        ("covariance", "", "--boxcar 1 --looks 1x1 --matrix c3 --rows 0:23 --hh hh", "--rows 1:"),
        ("covariance", "--gain VV=2@90 --gain HH=3", "--gain hh=3@360 --gain vv=2@-270", ""),
        ("covariance", "--refined-lee 5", "--refined-lee 5 --enl 1", "--refined-lee 5 --enl 2"),
        ("decompose", "--products span,pauli", "--products PAULI --products span", ""),
        (
            "scale",
            "--dataset HH --factor 2+j",
            "--dataset /HH --factor (2+1i)",
            "--dataset HV --factor 2+j",
        ),
    ],
)
def test_two_spellings_give_one_hash(gpuproc, rng, command, one, other, different):
    source = gpuproc.file(**pulses(rng), **scene(rng))
    hashes = [job_hash(gpuproc, command, source, words) for words in (one, other, different)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_other_files_count_by_content_and_role_and_not_by_path(gpuproc, rng):
    for folder in ("a", "b"):
        (gpuproc.folder / folder).mkdir()
        write_file(gpuproc.folder / folder / "x.h5", d=noise(rng, 4, 4))
    source = gpuproc.file(x=1)
    plain, respelled, swapped = (
        job_hash(gpuproc, "covariance", source, f"--hh {hh}:/d --hv {hv}:/d")
        for hh, hv in [("a/x.h5", "b/x.h5"), ("./a/x.h5", "a/../b/x.h5"), ("b/x.h5", "a/x.h5")]
    )
    assert plain == respelled != swapped


@pytest.mark.parametrize("text", ["", "[1]", '{"bin": 0}'])
def test_merge_refuses_a_damaged_record(gpuproc, rng, text):
    out = gpuproc.process("spectrum", gpuproc.file(**pulses(rng)), "--snr", "--shard", "0/1")
    with h5py.File(out.report["part_file"], "r+") as file:
        file.attrs["options"] = text
    assert "options" in gpuproc.run("merge", out.path, code=3).stderr
    assert not out.path.exists()


def test_a_dry_run_of_merge_writes_nothing(gpuproc, rng):
    out = gpuproc.process("covariance", gpuproc.file(**scene(rng)), "--shard", "0/1")
    assert "/C (23, 11, 3, 3)" in gpuproc.run("merge", out.path, "--dry-run").stdout
    assert not out.path.exists()
