"""Configuration files and lists of names, as people write them."""

import json

import h5py
import pytest
from support.jobs import pulses, scene
from support.program import DEVICE, write_file


def configure(gpuproc, text):
    (gpuproc.folder / "job.toml").write_text(text)
    return "--config", "job.toml"


def recorded(path):
    with h5py.File(path) as file:
        return json.loads(file.attrs["options"])


@pytest.fixture
def echo(gpuproc, rng):
    return gpuproc.file(**pulses(rng))


@pytest.mark.parametrize(
    "text, name, value",
    [
        ("sample-rate = 2_500_000 # Hz", "sample-rate", 2.5e6),
        ('"sample-rate"=2.5e6#Hz', "sample-rate", 2.5e6),
        ("# A comment\nranges = 3:9", "ranges", "3:9"),
        ("conj = true", "conj", True),
        ("conj = false\noverwrite = true\nskip-existing = false", "conj", False),
    ],
)
def test_values_in_toml_and_in_bare_words(gpuproc, echo, text, name, value):
    assert (
        recorded(gpuproc.process("correlate", echo, *configure(gpuproc, text)).path)[name] == value
    )


@pytest.mark.parametrize(
    "text",
    [
        'products = ["pauli", "span"]\ngain = ["HH=2@0", "VV=3@0"]',
        "products = [\n  'pauli', # Three planes\n  span,\n]\ngain = [HH=2, VV=3]",
        "products = pauli,span\ngain = ['HH=2', 'VV=3']",
    ],
)
def test_lists_of_values(gpuproc, rng, text):
    out = gpuproc.process("decompose", gpuproc.file(**scene(rng)), *configure(gpuproc, text))
    assert recorded(out.path)["products"] == ["pauli", "span"]
    assert recorded(out.path)["gain"] == ["HH=2@0", "VV=3@0"]


@pytest.mark.parametrize("value", ["VV,VH", '["VV", "VH"]'])
def test_a_list_between_commas_may_be_an_array(gpuproc, rng, value):
    data = scene(rng)
    stored = gpuproc.process("covariance", gpuproc.file(VV=data["VV"], VH=data["HV"])).path
    out = gpuproc.process("decompose", stored, *configure(gpuproc, f"channels = {value}"))
    assert recorded(out.path)["channels"] == "VV,VH"


def test_the_numbers_of_a_bare_target_stay_together(gpuproc):
    text = "samples = 300\ncode-length = 20\nranges = 0:99\nsr = 1\ntarget = 50,20"
    gpuproc.run("simulate", "echo", "echo.h5", *configure(gpuproc, text))
    assert recorded(gpuproc.folder / "echo.h5")["target"] == ["50,20,0,30"]


@pytest.mark.parametrize(
    "text, name",
    [
        ('"run#3.png" # The third', "run#3.png"),
        (r"'a\b, c.png'", r"a\b, c.png"),
        (r'"\"\u00e9\".png"', '"é".png'),
        ("night one, 2.png", "night one, 2.png"),
        ("1_000", "1_000"),
    ],
)
def test_a_name_stays_as_it_was_written(gpuproc, echo, text, name):
    gpuproc.process("correlate", echo, *configure(gpuproc, f"png = {text}\n"))
    assert (gpuproc.folder / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "line, words",
    [
        ("sample-rate = 2,5e6", "'2,5e6' is not"),
        ("sample-rate = 2 500 000", "'2 500 000' is not"),
        ("sample-rate = [1, 2]", "one value"),
        ("sample-rate =", "missing"),
        ("ranges = '3:9x'", "--ranges"),
        ("ranges = '1:2km,3:4'", "km goes at the end"),
        ("sr = 5", "another value at job.toml:1"),
        ("png = run#3.png", "quotes"),
        ('png = "run.png', "closing"),
        ('png = "a" "b"', "not expected"),
        (r'png = "C:\data"', "single quotes"),
        ("ranges = [\n1", "closing ]"),
        ("conj = maybe", "true or false"),
        ("[correlate]", "section"),
        ("[default]", "section"),
        ("; A comment", "starts with #"),
        ("conj", "= true"),
        *((f"conj = {word}", "true or false") for word in ("enable", "yes", "on", "1", "True")),
        ("ranges = ['3:9']", "not an array"),
        ("sr = 4", "another value at job.toml:1"),
        ("q = true", "long name"),
        ("OUT = other.h5", "long name"),
    ],
)
def test_what_is_unclear_is_refused_with_its_place(gpuproc, echo, line, words):
    message = gpuproc.refuses(2, "correlate", echo, *configure(gpuproc, f"sr = 4\n{line}\n"))
    assert message.startswith("job.toml:2: ")
    assert words in message


@pytest.mark.parametrize("text", ["gain = HH=2,VV=3", "gain = HH=2 VV=3", "gain=HH=2\ngain=VV=3"])
def test_a_repeated_option_needs_an_array(gpuproc, rng, text):
    source = gpuproc.file(**scene(rng))
    message = gpuproc.refuses(2, "covariance", source, *configure(gpuproc, text))
    assert message.startswith("job.toml:")
    assert "gain" in message


def test_the_command_line_overrides_a_rival_in_the_file(gpuproc, echo):
    config = configure(gpuproc, "skip-existing = true\nchunks = 2\n")
    (gpuproc.folder / "out.h5").write_text("earlier")
    job = ["correlate", echo, "out.h5", "--device", DEVICE, "--json", *config]
    assert json.loads(gpuproc.run(*job).stdout)["status"] == "skipped"
    report = json.loads(gpuproc.run(*job, "--overwrite", "--chunk-rows", 5).stdout)
    assert (report["status"], report["chunk_rows"]) == ("ok", 5)


@pytest.mark.parametrize("file_first", [False, True])
def test_a_batch_overrides_the_file_from_the_other_side(gpuproc, echo, file_first):
    config = configure(gpuproc, "skip-existing = true\nchunk-rows = 2\ncompress = 1\n")
    typed = ["--overwrite", "--chunk-rows=5"]
    before, after = (config, typed) if file_first else (typed, config)
    (gpuproc.folder / "out").mkdir()
    out = gpuproc.folder / "out" / echo.name
    out.write_text("earlier")
    batch = ["batch", "--out-dir", "out", "--device", DEVICE, "--json", echo]
    report = json.loads(gpuproc.run(*batch, *before, "--", "correlate", *after).stdout)
    assert (report["status"], report["chunk_rows"]) == ("ok", 5)
    with h5py.File(out) as file:
        assert file["S"].compression_opts == 1


def test_a_list_as_windows_saves_it(gpuproc, rng):
    names = ["a.h5", " b .h5"]
    for name in names:
        write_file(gpuproc.folder / name, **scene(rng))
    text = "\r\n \t\r\n".join([names[0] + "  ", names[1], ""])
    job = ["batch", "--out-dir", "out", "--list", "names.txt", "--json", "--device", DEVICE]
    (gpuproc.folder / "names.txt").write_bytes(text.encode("utf-8-sig"))
    reports = gpuproc.run(*job, "--", "covariance").stdout.splitlines()
    assert [json.loads(report)["input"] for report in reports] == names
    (gpuproc.folder / "names.txt").write_bytes(text.encode("utf-16"))
    assert "names.txt: it is UTF-16" in gpuproc.run(*job, "--", "covariance", code=3).stderr
