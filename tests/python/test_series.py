"""Stacks of dates as arrays."""

import numpy as np
import pytest
import xarray as xr
from reference import relative_error, series
from support.program import DEVICE

import gpuproc


def test_a_bare_array_is_a_stack_of_dates(rng):
    stack = series.decorrelating(rng, np.arange(6), (20, 40))
    for given in stack, list(stack), {"HH": stack}, np.asfortranarray(stack):
        linked = gpuproc.phase_link(given, device=DEVICE)
        assert linked.phase.dims == ("date", "row", "column")
        expected = np.angle(series.linked(stack, 10, 20)[0])
        assert series.phase_error(linked.phase[:, 10, 20].values, expected).max() < 1e-3
    assert "channels" not in gpuproc.phase_link(stack, device=DEVICE).attrs
    with pytest.raises(gpuproc.InputError, match="which axis"):
        gpuproc.phase_link(stack.transpose(1, 2, 0), device=DEVICE)


def test_a_cube_keeps_its_dates_and_a_known_phase_is_an_array(rng):
    times = np.datetime64("2023-05-02", "ns") + np.arange(3) * np.timedelta64(12, "D")
    stack = series.decorrelating(rng, np.zeros(3), (8, 12))
    fringes = rng.uniform(-9, 9, stack.shape)
    cube = xr.DataArray(stack * np.exp(1j * fringes), {"time": times}, ("time", "y", "x"), "vv")
    found = gpuproc.coherence(cube[[2, 0, 1]], looks=(2, 4), remove_phase=fringes, device=DEVICE)
    np.testing.assert_array_equal(found.time[found["second"]], times[1:])
    expected = [series.coherence(*stack[i : i + 2], (2, 4)) for i in (0, 1)]
    assert relative_error(found.coherence * np.exp(1j * found.phase), expected) < 2e-6
    smooth = gpuproc.despeckle(abs(cube) ** 2, window=3, device=DEVICE)
    assert (
        relative_error(smooth.C11.sel(time=times), series.despeckled(abs(stack) ** 2, (3, 3)))
        < 1e-6
    )


@pytest.mark.parametrize("command", ["change", "despeckle", "coherence", "phase_link"])
def test_a_stack_is_read_and_left_on_the_gpu(rng, command):
    cupy = pytest.importorskip("cupy")
    stack = series.decorrelating(rng, np.arange(35), (30, 40))
    call = getattr(gpuproc, command)
    expected = call({"VV": stack}, device="cuda")
    kept = call({"VV": cupy.asarray(stack)}, on_device=True, chunk_rows=7)
    for name, variable in kept.data_vars.items():
        assert hasattr(variable.data, "__cuda_array_interface__") == (variable.ndim > 1)
        np.testing.assert_array_equal(variable.values, expected[name])
