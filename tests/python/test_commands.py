"""Each function gives what the program writes, and takes each of its options."""

import inspect
import lzma
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from reference import noise, relative_error
from support.program import DEVICE, ROOT

import gpuproc

ECHO, SCENE = ROOT / "data" / "echo.h5", ROOT / "data" / "scene.h5"
CASES = {
    "correlate": (ECHO, {"conj": True, "pulses": slice(2, None)}, "--conj --pulses 2:"),
    "spectrum": (
        ECHO,
        {"integrate": 3, "window": "hann", "band": (-1e5, None), "snr": True},
        "--integrate 3 --window hann --band -1e5: --snr",
    ),
    "search": (
        ECHO,
        {"coherent": 2, "accelerations": range(-10, 11, 10), "pfa": 1e-7},
        "--coherent 2 --accelerations -10:11:10 --pfa 1e-7",
    ),
    "pulse-doppler": (
        ECHO,
        {"guard": (1, 1), "train": [6, 1], "keep": ["map", "compressed"]},
        "--guard 1x1 --train 6x1 --keep map,compressed",
    ),
    "lags": (
        ECHO,
        {"lags": range(1, 9), "method": "decode", "rx_window": [(0, 500), range(520, 1300)]},
        "--lags 1:9 --method decode --rx-window 0:500,520:1300",
    ),
    "covariance": (
        SCENE,
        {"looks": (4, 3), "gain": ["HH=2@0", "VV=1@90"]},
        "--looks 4x3 --gain HH=2@0 --gain VV=1@90",
    ),
    "decompose": (
        SCENE,
        {"boxcar": np.int16(5), "products": ["haalpha", "freeman"]},
        "--boxcar 5 --products haalpha,freeman",
    ),
    "classify": (SCENE, {"boxcar": 3, "iterations": 2}, "--boxcar 3 --iterations 2"),
    "matmul": ("matrices.h5", {"precision": "double"}, "--precision double"),
    "scale": ("matrices.h5", {"dataset": "B", "factor": 2 - 3j}, "--dataset B --factor 2-3j"),
    "change": ([SCENE, "later.h5"], {"looks": (3, 3)}, "--looks 3x3"),
    "despeckle": ([SCENE, "later.h5"], {"window": 5}, "--window 5"),
    "coherence": ([SCENE, "later.h5"], {"looks": (2, 4), "pairs": 2}, "--looks 2x4 --pairs 2"),
    "phase-link": (
        [SCENE, "later.h5"],
        {"window": (5, 7), "strides": (2, 3)},
        "--window 5x7 --strides 2x3",
    ),
    "simulate echo": (
        None,
        {"ranges": (40, 60), "code_length": 100, "target": [(45, 300.0), (55, -20, 0, 9)]},
        "--ranges 40:60 --code-length 100 --target 45,300 --target 55,-20,0,9",
    ),
    "simulate polsar": (None, {"shape": (31, 17), "seed": 4}, "--shape 31x17 --seed 4"),
}


def function_for(command):
    return getattr(gpuproc, re.sub("[- ]", "_", command))


def opened(path):
    """The file as xarray opens it, with its table beside the rest."""
    whole = xr.load_dataset(path, engine="h5netcdf")
    with h5py.File(path) as file:
        if "detections" not in file:
            return whole
    table = xr.load_dataset(path, engine="h5netcdf", group="detections")
    names = {name: f"detection_{name}" for name in table.data_vars}
    return whole.merge(table.rename(names | {axis: "detection" for axis in table.dims}))


def assert_same(actual, expected, ignoring=()):
    assert set(actual.data_vars) == set(expected.data_vars)
    assert set(actual.coords) == set(expected.coords)
    for name, variable in expected.variables.items():
        ours = actual.variables[name]
        assert (ours.dims, ours.shape, ours.attrs) == (
            variable.dims,
            variable.shape,
            variable.attrs,
        )
        assert ours.dtype == variable.dtype, name
        if DEVICE == "cpu" or ours.dtype.kind not in "fc":
            np.testing.assert_array_equal(ours.values, variable.values, name)
        elif np.nan_to_num(variable.values).any():  # A GPU adds its sums in any order.
            assert relative_error(*(np.nan_to_num(v.values) for v in (ours, variable))) < 1e-5
    for name in {*actual.attrs, *expected.attrs} - set(ignoring):
        assert actual.attrs[name] == expected.attrs[name]


def commands_of(program):
    overview = program.run("--help").stdout.split("Commands:")[1].split("Options:")[0]
    tools = {"batch", "devices", "info", "plot", "selftest"}
    return set(re.findall(r"^  ([\w-]+(?: \w+)?)  ", overview, re.MULTILINE)) - tools


def test_there_is_a_function_and_a_case_for_each_command(program):
    assert commands_of(program) == {*CASES, "merge"}
    for command in commands_of(program):
        flags = re.findall(r"^  --([\w-]+)", program.run(*command.split(), "--help").stdout, re.M)
        wanted = {flag.replace("-", "_") + "_" * (flag == "nonlocal") for flag in flags}
        wanted -= {"config", "json"}
        function = function_for(command)
        assert wanted <= set(inspect.signature(function).parameters)
        assert all(f"\n{keyword}" in function.__doc__ for keyword in wanted)


@pytest.mark.parametrize("command", CASES)
def test_a_function_gives_what_the_program_writes(program, rng, command):
    source, keywords, words = CASES[command]
    program.file(A=noise(rng, 37, 11), B=rng.normal(size=(11, 5))).rename("matrices.h5")
    with h5py.File(SCENE) as file:
        gpuproc.simulate_polsar("later.h5", shape=file["HH"].shape, date=1)
    inputs = [] if source is None else [source]
    paths = [*source, "--out"] if isinstance(source, list) else inputs
    if source is not None:
        keywords, words = keywords | {"device": DEVICE}, f"{words} --device {DEVICE}"
    program.run(*command.split(), *paths, "file.h5", *words.split())
    expected = opened("file.h5")

    function = function_for(command)
    result = function(*inputs, **keywords)
    assert_same(result, expected)
    assert result.encoding["report"]["device"].startswith(keywords.get("device", ""))
    report = function(*inputs, Path("ours.h5"), **keywords)
    assert (report["status"], report["output"]) == ("ok", "ours.h5")
    assert_same(opened("ours.h5"), expected)

    if source is not None:
        is_series = isinstance(source, list)
        held = [held_in_memory(path) for path in (source if is_series else inputs)]
        result = function(held if is_series else held[0], **keywords)
        assert_same(result, expected, ignoring=["input"])


def held_in_memory(path):
    with h5py.File(path) as file:
        arrays = {name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)}
        return arrays | {k: v for k, v in file.attrs.items() if not isinstance(v, str)}


def test_shards_merge(program):
    for shard in range(3):
        gpuproc.covariance(SCENE, "c3.h5", shard=(shard, 3))
    assert gpuproc.merge("c3.h5", copy=True)["status"] == "ok"
    assert_same(opened("c3.h5"), gpuproc.covariance(SCENE))


def test_a_table_may_be_empty_and_companions_need_no_file(rng):
    arrays = {"echo": noise(rng, 4, 90), "tx": noise(rng, 4, 32)}
    quiet = gpuproc.search(**arrays, ranges=range(50), sample_rate=1e6, carrier=1e9, pfa=1e-12)
    assert quiet.detection_velocity.shape == (0,)
    hits = gpuproc.search(ECHO, csv="hits.csv", png="hits.png")
    assert list(hits.detection_gate) == [200] * 8
    assert hits.detection_velocity.units == "m s-1"
    assert len(Path("hits.csv").read_text().splitlines()) == 9
    assert Path("hits.png").read_bytes().startswith(b"\x89PNG")


def test_times_are_dates_where_the_recording_has_a_clock(program, samples):
    [channel] = {path.parent for path in (samples / "pulsed/digital_rf").rglob("drf_properties.h5")}
    words = "--ipp 100 --tx-window 0:16 --ranges 20:30 --integrate 5 --pulses 1:21"
    keywords = {"ipp": 100, "tx_window": (0, 16), "ranges": range(20, 30), "integrate": 5}
    result = gpuproc.spectrum(channel, pulses=range(1, 21), device=DEVICE, **keywords)
    assert_same(result, opened(program.process("spectrum", channel, *words.split()).path))
    second = result.time[1].dt.round("us").values
    for start in (second, second.astype("M8[us]").item().replace(tzinfo=UTC)):
        assert isinstance(start, np.datetime64 | datetime)
        assert gpuproc.spectrum(channel, start=start, **keywords).time[0] == result.time[1]


def test_a_map_keeps_its_georeference(program, samples):
    pytest.importorskip("rioxarray")
    Path("gcov.h5").write_bytes(
        lzma.decompress((samples / "geocoded/gcov_quad.h5.xz").read_bytes())
    )
    result = gpuproc.decompose("gcov.h5", looks=(2, 2), device=DEVICE)
    assert_same(result, opened(program.process("decompose", "gcov.h5", "--looks", "2x2").path))
    assert result.alpha.rio.crs.to_epsg() == 32719
    again = gpuproc.decompose(gpuproc.covariance("gcov.h5", looks=(2, 2)), device=DEVICE)
    assert again.alpha.rio.transform() == result.alpha.rio.transform()
    assert again.alpha.rio.crs == result.alpha.rio.crs
    np.testing.assert_allclose(again.entropy, result.entropy, atol=1e-4)


@pytest.mark.parametrize(
    "error, words, call",
    [
        ("UsageError", "try `integrate`", lambda: gpuproc.spectrum(ECHO, integrat=2)),
        ("UsageError", "`integrate`: ", lambda: gpuproc.spectrum(ECHO, integrate=2.5)),
        ("UsageError", "no list", lambda: gpuproc.search(ECHO, accelerations=[-10, 0, 10])),
        ("UsageError", "no ndarray", lambda: gpuproc.lags(ECHO, lags=np.arange(3))),
        ("UsageError", "one input", lambda: gpuproc.spectrum()),
        ("UsageError", "`out` is a path", lambda: gpuproc.matmul(np.eye(2), np.eye(2))),
        ("UsageError", "`device`", lambda: gpuproc.spectrum(ECHO, device="abacus")),
        ("InputError", "absent.h5", lambda: gpuproc.spectrum("absent.h5")),
        ("InputError", "pass `sr`", lambda: gpuproc.spectrum(echo=[1j] * 9, tx=[1], ranges=[2])),
        ("InputError", "type <U1", lambda: gpuproc.scale(["a"], factor=2)),
        ("InputError", "empty", lambda: gpuproc.scale([], factor=2)),
        ("OutputError", "missing", lambda: gpuproc.covariance(SCENE, "missing/c3.h5")),
        ("DeviceError", "GPU", lambda: gpuproc.spectrum(ECHO, device="cuda:99")),
    ],
)
def test_failures_have_kinds_and_name_keywords(error, words, call):
    with pytest.raises(getattr(gpuproc, error), match=re.escape(words)) as raised:
        call()
    assert isinstance(raised.value, gpuproc.Error)
    assert not list(Path().iterdir())


def test_a_name_that_is_not_utf8_is_kept_and_a_dry_run_reports():
    name = b"sc\xe8ne--looks.h5".decode(errors="surrogateescape")
    gpuproc.simulate_polsar(name, shape=(4, 4))
    assert gpuproc.covariance(name).input == "sc\ufffdne--looks.h5"
    assert gpuproc.covariance(name, dry_run=True)["status"] == "dry-run"
    with pytest.raises(gpuproc.OutputError, match="ne--looks.h5") as raised:
        gpuproc.simulate_polsar(name)
    assert "`overwrite`" in str(raised.value)


def test_the_stubs_catch_mistakes():
    pytest.importorskip("mypy")
    Path("script.py").write_text(
        "import gpuproc, numpy\n"
        "power = gpuproc.spectrum('a.h5', integrate=3, window='hann', band=(1, 2.0)).power\n"
        "seconds = gpuproc.covariance('a.h5', 'b.h5', looks=(4, 4)).get('seconds')\n"
        "gpuproc.search(echo=numpy.ones(9), ranges=range(4), progress=True)\n"
        "error: type[gpuproc.Error] = gpuproc.InputError\n"
        "gpuproc.spectrum('a.h5', window='triangle')\n"
        "gpuproc.spectrum('a.h5', integrat=3)\n"
        "gpuproc.covariance('a.h5', 'b.h5').power\n"
    )
    words = [sys.executable, "-m", "mypy", "--strict", "script.py"]
    said = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    assert set(re.findall(r"^(\S+): error", said, re.M)) == {f"script.py:{n}" for n in "678"}, said
