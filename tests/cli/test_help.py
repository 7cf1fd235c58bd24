"""Each command's --help leads with its main options, and lists none that it has no use for."""

import re

import h5py
import pytest
from support.program import ROOT

BARE_SAMPLES = {"raw", "raw-offset", "raw-channels"}
REAL_MAPS = BARE_SAMPLES | {"complex-names"}


def sections_of(gpuproc, *command):
    """The names of the options under each heading of a command's help, in order."""
    text = gpuproc.run(*command, "--help").stdout
    sections = {
        heading: re.findall(r"^  (?:-\w, )?--([\w-]+)", body, re.MULTILINE)
        for heading, body in re.findall(r"^(\S.*):\n((?: .*\n)+)", text, re.MULTILINE)
    }
    return {heading: names for heading, names in sections.items() if names}


def listed_by(gpuproc, *command):
    return [name for names in sections_of(gpuproc, *command).values() for name in names]


def test_every_help_has_an_example_before_its_options_and_fits_a_terminal(gpuproc):
    overview = gpuproc.run("--help").stdout.split("Commands:")[1].split("Options:")[0]
    names = re.findall(r"^  ([\w-]+(?: \w+)?)  ", overview, re.MULTILINE)
    assert {"pulse-doppler", "simulate polsar", "merge"} <= set(names)
    for name in names:
        text = gpuproc.run(*name.split(), "--help").stdout
        assert 0 < text.find(f"Example:\n  gpuproc {name}") < text.find("\n  -")
        assert max(map(len, text.splitlines())) <= 100
        options = listed_by(gpuproc, *name.split())
        assert len(options) == len(set(options))


@pytest.mark.parametrize(
    ("command", "first"),
    [
        ("correlate", "ranges tx conj pulses png"),
        ("spectrum", "ranges integrate window band bin snr png"),
        ("search", "ranges coherent velocities accelerations decimate pfa csv png"),
        ("pulse-doppler", "ranges coherent mti pfa keep csv png"),
        ("lags", "ranges lags integrate method outliers png"),
        ("covariance", "matrix looks boxcar refined-lee nonlocal format png"),
        ("decompose", "products looks boxcar refined-lee format png"),
        ("classify", "looks boxcar refined-lee iterations format png"),
        ("change", "out significance looks boxcar png"),
        ("despeckle", "out window looks png"),
        ("coherence", "out pairs looks boxcar polarisation png"),
        ("phase-link", "out window strides polarisation png"),
        ("matmul", "a b precision tf32 complex-pairs"),
        ("scale", "factor dataset complex-pairs"),
        ("simulate echo", "target pulses ranges code-length sr sample-rate carrier"),
    ],
)
def test_the_main_options_come_first_and_the_common_ones_last(gpuproc, command, first):
    sections = sections_of(gpuproc, *command.split())
    assert next(iter(sections.values())) == first.split()
    assert set(list(sections)[-2:]) == {"Running", "Output"}


@pytest.mark.parametrize(
    ("command", "unlisted"),
    [
        ("covariance", BARE_SAMPLES),
        ("matmul", BARE_SAMPLES),
        ("classify", BARE_SAMPLES | {"rh", "rv", "lh", "lv", "input-scale", "shard"}),
        *((name, REAL_MAPS) for name in ("decompose", "change", "despeckle")),
        *((name, REAL_MAPS) for name in ("coherence", "phase-link")),
        ("batch -- search", {"csv", "png"}),
    ],
)
def test_options_that_cannot_apply_are_not_listed(gpuproc, command, unlisted):
    assert unlisted <= {*listed_by(gpuproc, "search"), *listed_by(gpuproc, "covariance")}
    assert not unlisted & set(listed_by(gpuproc, *command.split()))


def test_an_unlisted_option_is_still_accepted(gpuproc):
    scene = ROOT / "data" / "scene.h5"
    (gpuproc.folder / "names.toml").write_text('complex-names = "real,imag"\n')
    for options in ("--complex-names", "real,imag"), ("--config", "names.toml"):
        with h5py.File(gpuproc.process("decompose", scene, *options).path) as file:
            assert file.attrs["complex_names"] == "real,imag"
