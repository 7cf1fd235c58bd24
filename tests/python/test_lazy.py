"""lazy=True gives Dask arrays whose values are the eager call's, wherever they are computed."""

import itertools
import logging
import os
import pickle
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from reference import noise, relative_error, series
from support.program import DEVICE, ROOT
from support.sliceables import Noting

import gpuproc

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

ECHO, SCENE = ROOT / "data" / "echo.h5", ROOT / "data" / "scene.h5"
TIMES = np.datetime64("2023-05-02", "ns") + np.arange(10) * np.timedelta64(12, "D")
CASES = [
    ("covariance", SCENE, {"looks": (3, 2), "rows": (5, 41), "gain": ["HH=2@0", "VV=1@90"]}),
    ("covariance", SCENE, {"refined_lee": 7, "format": "planes"}),
    ("decompose", SCENE, {}),
    ("decompose", SCENE, {"boxcar": 3, "nonlocal_": 7, "rows": (0, 40)}),
    ("change", "powers", {}),
    ("change", "decibels", {"looks": (2, 2)}),
    ("despeckle", "powers", {}),
    ("coherence", "complex", {}),
    ("coherence", "pair", {"looks": (2, 4)}),
    ("phase_link", "complex", {"window": (5, 7), "strides": (2, 3), "ministack": 4}),
    ("scale", "complex", {"factor": 2 - 3j}),
    ("correlate", ECHO, {"ranges": range(300, 320)}),
    ("spectrum", ECHO, {"integrate": 2, "snr": True}),
    ("spectrum", ECHO, {}),
    ("lags", ECHO, {"integrate": 2, "lags": range(1, 9), "method": "decode"}),
    ("matmul", "matrices", {}),
]


def input_named(rng, name):
    if name == "matrices":
        return {"A": noise(rng, 37, 11), "B": rng.normal(size=(11, 5))}
    stack = series.decorrelating(rng, np.arange(10), (45, 52)).astype("c8")
    powers = rng.gamma(5, 0.02, stack.shape).astype("f4")
    made = {
        "complex": stack,
        "pair": stack[:2],
        "powers": powers,
        "decibels": 10 * np.log10(powers),
    }
    if name not in made:
        return name
    coords = {"time": TIMES[: len(made[name])], "y": 4e6 - 10 * np.arange(45), "x": np.arange(52.0)}
    return xr.DataArray(made[name], coords, name="vv", attrs={"crs": "EPSG:32633"})


def assert_identical(found, expected):
    """Only an eager result can say which device made it."""
    if DEVICE != "cpu" and expected.command in ("spectrum", "lags"):
        # A GPU adds these sums in any order, so two eager calls differ too.
        for name, variable in expected.data_vars.items():
            ours, theirs = (np.nan_to_num(v.values) for v in (found[name], variable))
            assert np.array_equal(ours, theirs) or relative_error(ours, theirs) < 1e-5
        found = found.copy(data={name: expected[name].data for name in found.data_vars})
    xr.testing.assert_identical(found.assign_attrs(device=expected.device), expected)
    for name, variable in expected.data_vars.items():
        assert found[name].dtype == variable.dtype


@pytest.mark.parametrize(("command", "source", "options"), CASES)
def test_the_values_are_those_of_the_eager_call(rng, command, source, options):
    call, given = getattr(gpuproc, command), input_named(rng, source)
    expected = call(given, device=DEVICE, **options)
    result = call(given, lazy=True, parts=4, device=DEVICE, **options)
    for name, variable in result.data_vars.items():
        assert isinstance(variable.data, da.Array) or name in ("first", "second")
    most = max(variable.data.npartitions for variable in result.values() if variable.chunks)
    assert most == (4 if options or command not in ("spectrum", "matmul") else 1)
    assert_identical(result.compute(), expected)
    # A copy opens the job again, as a worker does.
    assert_identical(pickle.loads(pickle.dumps(result)).compute(), expected)


@pytest.mark.parametrize("piece_bytes", [100, 5000])
def test_chunks_that_are_joined_in_pieces_keep_their_places(rng, monkeypatch, piece_bytes):
    monkeypatch.setattr("gpuproc.lazy.JOINED_PIECE_BYTES", piece_bytes)
    dates = input_named(rng, "powers")
    result = gpuproc.despeckle(dates, lazy=True, parts=4, device=DEVICE)
    assert_identical(result.compute(), gpuproc.despeckle(dates, device=DEVICE))


@pytest.mark.parametrize("command", ["change", "despeckle", "coherence", "phase_link"])
def test_the_scene_is_surveyed_once_and_each_chunk_is_read_once(rng, command, caplog):
    given = input_named(rng, "powers" if command in ("change", "despeckle") else "complex")
    stored = Noting(given.values, (1, 15, 52))
    chunked = given.copy(data=da.from_array(stored, stored.chunks, name=False))
    with caplog.at_level(logging.INFO, "gpuproc"):
        result = getattr(gpuproc, command)(chunked, lazy=True, device=DEVICE)
        said = len(caplog.records)
        assert result.chunksizes["y"] == (15, 15, 15)
        stored.keys.clear()
        gpuproc.release()
        found = result.compute()
    assert all(record.message.startswith("using ") for record in caplog.records[said:])
    assert stored.reads() == dict.fromkeys(itertools.product(range(10), range(3), [0]), 1)
    assert_identical(found, getattr(gpuproc, command)(given, device=DEVICE))


def test_a_part_of_the_result_reads_only_its_part_of_the_input(rng):
    stored = {name: Noting(noise(rng, 400, 30), (50, 30)) for name in ("HH", "HV", "VV")}
    given = {name: da.from_array(one, one.chunks, name=False) for name, one in stored.items()}
    result = gpuproc.decompose(given, boxcar=5, lazy=True, device=DEVICE)
    assert len(stored["HH"].keys) < 8
    stored["HH"].keys.clear()
    gpuproc.release()
    assert result.alpha[300:350].notnull().all()
    assert stored["HH"].reads() == {(5, 0): 1, (6, 0): 1, (7, 0): 1}


@pytest.mark.parametrize("lazy", [False, True])
def test_a_lazy_result_is_an_input(lazy):
    job = {"format": "planes", "looks": (2, 2), "device": DEVICE}
    expected = gpuproc.decompose(gpuproc.covariance(SCENE, **job), boxcar=3, device=DEVICE)
    matrices = gpuproc.covariance(SCENE, lazy=True, parts=3, **job)
    found = gpuproc.decompose(matrices, boxcar=3, lazy=lazy, device=DEVICE)
    assert_identical(found.compute(), expected)
    twice = gpuproc.scale(gpuproc.scale(found.alpha, factor=2, lazy=True), factor=2, lazy=True)
    np.testing.assert_array_equal(twice.alpha, 4 * expected.alpha)


def test_the_dictionary_of_a_lazy_call_may_be_used_again():
    given = {"x": np.ones(4)}
    result = gpuproc.scale(given, factor=2, lazy=True)
    given["x"] = np.zeros(4)
    gpuproc.release()
    assert result.x.sum() == 8


def test_what_cannot_be_lazy_is_refused_at_the_call():
    for call, words in [
        (lambda: gpuproc.classify(SCENE, lazy=True), "depends on all"),
        (lambda: gpuproc.search(ECHO, lazy=True), "its table"),
        (lambda: gpuproc.covariance(SCENE, "c3.h5", lazy=True), "no `out`"),
        (lambda: gpuproc.covariance(SCENE, lazy=True, parts=0), "`parts`"),
        (lambda: gpuproc.covariance(SCENE, lazy=True, boxcar=2), "odd"),
    ]:
        with pytest.raises(gpuproc.UsageError, match=words):
            call()


def test_a_failed_share_may_be_tried_again_but_not_on_another_input():
    failures = [OSError("not now")]

    def fail_once(key):
        if failures:
            raise failures.pop()

    result = gpuproc.scale(Noting(np.ones((4, 5)), (2, 5), fail_once), factor=2, lazy=True, parts=2)
    with pytest.raises(gpuproc.InputError, match="not now"):
        result.compute()
    assert result.data.sum() == 40
    gpuproc.simulate_polsar("scene.h5", shape=(20, 20))
    result = gpuproc.covariance("scene.h5", lazy=True)
    gpuproc.release()
    gpuproc.simulate_polsar("scene.h5", shape=(30, 20), overwrite=True)
    with pytest.raises(gpuproc.InputError, match="has changed"):
        result.compute()


def test_a_cluster_that_loses_a_worker_and_keeps_its_sessions(rng, tmp_path):
    distributed = pytest.importorskip("distributed")

    def die_once(chunk, block_id=None):
        if block_id[1] == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    def sessions():
        import gpuproc

        lent = [one for idle in gpuproc.jobs.idle_sessions.values() for one in idle.values()]
        return sorted(map(id, [*gpuproc.jobs.sessions.values(), *lent]))

    given = input_named(rng, "powers")
    expected = gpuproc.despeckle(given, device=DEVICE)
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = set(client.nthreads())
        chunked = given.chunk({"y": 5}).persist()
        result = gpuproc.despeckle(chunked, lazy=True, device=DEVICE)
        dying = result.C11.data.map_blocks(die_once, meta=result.C11.data._meta)
        np.testing.assert_array_equal(dying.compute(), expected.C11)
        assert (tmp_path / "died").exists()

        [survivor] = workers & set(client.nthreads())
        assert_identical(gpuproc.despeckle(chunked, device=DEVICE), expected)
        Path("scene.h5").write_bytes(SCENE.read_bytes())
        whole, held = gpuproc.decompose("scene.h5", device=DEVICE), []
        for _ in range(2):
            lazy = gpuproc.decompose("scene.h5", lazy=True, parts=6, device=DEVICE)
            assert_identical(client.compute(lazy, workers=[survivor]).result(), whole)
            held.append(client.run(sessions, workers=[survivor])[survivor])
        # One session has served all shares of the Dask input, and one all those of the file.
        assert held[0] == held[1] and 1 <= len(held[0]) <= 2
