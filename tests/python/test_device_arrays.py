"""Arrays on a GPU are read there, in order with their streams, and results can stay there."""

import pickle

import numpy as np
import pytest
import xarray as xr
from reference import noise
from support.target import CODE, ROW_FACTS, target_echo

import gpuproc


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("no GPU")
    return module


def jobs(rng):
    pulses = {"echo": target_echo(rng), "tx": CODE}
    radar = ROW_FACTS | {"ranges": range(40)}
    scene = {name: noise(rng, 40, 30) for name in ("HH", "HV", "VV")}
    return [
        (gpuproc.correlate, pulses, {"ranges": range(5)}),
        (gpuproc.spectrum, pulses, radar | {"snr": True}),
        (gpuproc.search, pulses, radar),
        (gpuproc.pulse_doppler, pulses, radar),
        (gpuproc.lags, pulses, radar | {"lags": range(1, 5)}),
        (gpuproc.covariance, scene, {"looks": (2, 2)}),
        (gpuproc.decompose, scene, {"boxcar": 5}),
        (gpuproc.classify, scene, {"boxcar": 5}),
        (gpuproc.matmul, {"A": scene["HH"], "B": scene["HV"].T}, {}),
        (gpuproc.scale, {"x": np.arange(9.0)}, {"factor": 2}),
    ]


def test_every_command_reads_and_leaves_arrays_on_the_gpu(rng, cupy):
    for command, arrays, keywords in jobs(rng):
        expected = command(arrays, device="cuda", **keywords)
        there = {name: cupy.asarray(array) for name, array in arrays.items()}
        xr.testing.assert_equal(command(there, **keywords), expected)
        for given in arrays, there:
            kept = command(given, on_device=True, **keywords)
            assert kept.encoding["report"]["device"] == "cuda:0"
            for name, variable in kept.data_vars.items():
                stays = variable.ndim > 1 or command is gpuproc.scale
                assert hasattr(variable.data, "__cuda_array_interface__") == stays
                np.testing.assert_array_equal(variable.values, expected[name])


@pytest.mark.parametrize("kind", ["?", "i1", "u2", "i4", "u4", "i8", "f2", "f4", "f8", "c16"])
def test_any_type_and_strides(cupy, kind):
    values = (np.arange(120) % 7).astype(kind).reshape(4, 5, 6)
    for view in lambda a: a, lambda a: a.T, lambda a: a[::-1, 1:, ::2]:
        found = gpuproc.scale(view(cupy.asarray(values)), factor=3)
        np.testing.assert_array_equal(found["data"], 3.0 * view(values))


def test_results_are_shared_and_outlive_all_else(cupy, torch):
    values = np.arange(60, dtype="f4").reshape(6, 10)
    kept = gpuproc.scale(values, factor=2, on_device=True)["data"]
    in_cupy, in_torch = cupy.asarray(kept.data), torch.from_dlpack(kept[1:, 3].data)
    assert in_cupy.data.ptr == torch.as_tensor(kept.data, device="cuda").data_ptr()
    assert in_torch.data_ptr() == cupy.from_dlpack(kept.data)[1:, 3].data.ptr
    assert float(kept.mean()) == float(kept[2, 9] + 1) == 59
    assert "cuda:0" in repr(kept.to_dataset())
    np.testing.assert_array_equal(kept.T[::-1], 2 * values.T[::-1])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(kept)), 2 * values)
    np.testing.assert_array_equal(gpuproc.scale(kept[:, 2:], factor=2)["data"], 4 * values[:, 2:])
    del kept
    gpuproc.release()
    gpuproc.scale(values, factor=5, on_device=True)
    np.testing.assert_array_equal(in_cupy.get(), 2 * values)
    np.testing.assert_array_equal(in_torch.cpu(), 2 * values[1:, 3])


def test_a_job_waits_for_the_stream_that_fills_its_array(cupy, torch):
    gpuproc.scale(cupy.zeros(1000), factor=2)  # Starting would take as long as the wait.
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros(1000, device="cuda").fill_(0)
        torch.cuda._sleep(200_000_000)
        assert (gpuproc.scale(late.fill_(1), factor=2)["data"] == 2).all()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        late = cupy.zeros(1000)
        late.fill(3)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(200_000_000)
        late.fill(1)
        assert (gpuproc.scale(late, factor=2)["data"] == 2).all()


def test_the_cpu_takes_a_copy(cupy):
    found = gpuproc.scale(cupy.ones(3), factor=2, device="cpu")
    assert found.attrs["device"] == "cpu"
    assert (found["data"] == 2).all()


@pytest.mark.parametrize("keywords", [{"device": "cpu"}, {"out": "out.h5"}])
def test_a_result_stays_only_on_a_gpu_and_in_memory(keywords):
    with pytest.raises(gpuproc.UsageError, match="on_device"):
        gpuproc.scale(np.ones(3), factor=2, on_device=True, **keywords)
