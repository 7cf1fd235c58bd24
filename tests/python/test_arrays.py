"""Arrays of any kind, type and strides are read by value, and where they are."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray as xr
from reference import noise, relative_error
from reference.doppler import power_map
from support.program import DEVICE, ROOT
from support.target import CODE, FACTS, GATE, GATE_METRES, target_echo

import gpuproc

DELAYS = np.array([7, 0, 3])


def check_spectrum(echo, tx, given_echo, given_tx):
    given = {"echo": given_echo, "tx": given_tx, "keep_dc": True}  # Unsigned values have a mean.
    result = gpuproc.spectrum(**given, ranges=DELAYS, sr=1, device=DEVICE)
    assert relative_error(result.power[0].values, power_map(echo, tx, DELAYS, 1)) < 1e-5


def whole_numbers(rng, *shape):
    return rng.integers(1, 100, shape) + 1j * rng.integers(1, 100, shape)


def as_records(values, fields):
    records = np.empty(values.shape, fields)
    for name in records.dtype.names:
        records[name] = values.real if name in ("r", "I", "real") else values.imag
    return records


LAYOUTS = {
    "complex64": lambda z: z.astype("c8"),
    "big-endian complex128": lambda z: z.astype(">c16"),
    "column-major": np.asfortranarray,
    "reversed": lambda z: z[::-1, ::-1].copy()[::-1, ::-1],
    "every third": lambda z: np.repeat(z, 3, axis=1)[:, ::3],
    "unaligned": lambda z: np.frombuffer(b"x" + z.tobytes(), z.dtype, offset=1).reshape(z.shape),
    "int16 records": lambda z: as_records(z, [("r", "<i2"), ("i", "<i2")]),
    "Q before I": lambda z: as_records(z, [("Q", ">f2"), ("I", ">f2")]),
    "uint8 pairs": lambda z: np.stack([z.real, z.imag], -1).astype("u1"),
    "lists": lambda z: z.tolist(),
    "xarray": lambda z: xr.DataArray(z.T, dims=["b", "a"], coords={"a": list("uvwxy")}).T,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_type_and_strides(rng, layout):
    echo, tx = whole_numbers(rng, 5, 41), whole_numbers(rng, 5, 33)
    check_spectrum(echo, tx, LAYOUTS[layout](echo), LAYOUTS[layout](tx))


@pytest.mark.parametrize("kind", ["i1", ">u2", "i4", "u8", "f2", ">f4", "f8"])
def test_real_and_broadcast_arrays(rng, kind):
    values = np.broadcast_to(rng.integers(0, 100, (3, 1, 5)).astype(kind), (3, 4, 5))
    [scaled] = gpuproc.scale(values, factor=-2, device=DEVICE).data_vars.values()
    np.testing.assert_array_equal(scaled, values * -2.0)


def test_masked_and_packed_values_are_missing():
    stored = np.array([[4, -99], [6, 8]], "i2")
    packed = xr.DataArray(stored, attrs={"_FillValue": -99, "scale_factor": 0.5})
    for given in (packed, np.ma.masked_equal(stored, -99) // 2):
        [scaled] = gpuproc.scale(given, factor=3).data_vars.values()
        np.testing.assert_array_equal(scaled, [[6, np.nan], [9, 12]])


def test_a_scaled_array_keeps_its_name(rng):
    given = xr.DataArray(noise(rng, 3, 2), {"time": [5, 6, 8]}, ["time", "gate"], "voltage")
    np.testing.assert_array_equal(gpuproc.scale(given, factor=-1).voltage, -given)


def test_keywords_give_arrays_beside_a_file(program, rng):
    echo, tx = noise(rng, 5, 41), noise(rng, 5, 33)
    source = program.file({"sr": 1}, echo=echo, tx=noise(rng, 5, 33))
    result = gpuproc.spectrum(source, tx=tx, ranges=DELAYS, device=DEVICE)
    assert relative_error(result.power[0].values, power_map(echo, tx, DELAYS, 1)) < 1e-5
    with pytest.raises(gpuproc.UsageError, match="files"):
        gpuproc.spectrum(source, "map.h5", tx=tx, ranges=DELAYS, parts=2)


@pytest.mark.parametrize("named", [False, True])
def test_axes_come_from_a_keyword_or_from_dimensions(rng, named):
    echo, tx, axes = noise(rng, 41, 3, 5), noise(rng, 33), ("sample", "channel", "pulse")
    given = {"echo": xr.DataArray(echo, dims=axes)} if named else {"echo": echo, "axes": axes}
    job = {"tx": tx, "ranges": DELAYS, "sr": 1, "device": DEVICE}
    result = gpuproc.spectrum(**given, **job, channels=2, channel_gains=np.array([1, 1, 3j]))
    assert relative_error(result.power[0].values, 9 * power_map(echo[:, 2].T, tx, DELAYS, 1)) < 1e-5
    both = gpuproc.spectrum(**given, **job, channels=[2, 0], cross=True)
    assert both.cross.dims == ("time", "pair", "range", "frequency")
    assert relative_error(9 * both.power.sel(channel=2).values, result.power.values) < 1e-5


def test_a_compressed_echo_with_its_prf_and_first_range(rng):
    echo = np.array([np.correlate(row, CODE) for row in target_echo(rng)])
    result = gpuproc.pulse_doppler(
        echo=echo, tx="none", ranges=range(40), prf=3000, range_offset=500, **FACTS, device=DEVICE
    )
    peak = result.power[0].isel(result.power[0].argmax(...))
    assert float(peak["range"]) == pytest.approx(500 + GATE * GATE_METRES)
    assert float(peak.frequency) == pytest.approx(750)


def test_channels_bring_their_attributes_and_their_place(rng):
    grid = {"lat": 50 - 0.5 * np.arange(6), "lon": 10 + 0.25 * np.arange(8)}
    channels = {name: xr.DataArray(noise(rng, 6, 8), grid) for name in ("hh", "hv", "vv")}
    result = gpuproc.covariance(**channels, looks=(2, 2))
    np.testing.assert_allclose(result.lat, [49.75, 48.75, 47.75])
    assert "4326" in result.spatial_ref.crs_wkt
    channels["vv"] = channels["vv"].assign_coords(lon=grid["lon"] + 1)
    with pytest.raises(gpuproc.InputError, match="one grid"):
        gpuproc.covariance(**channels)
    echo = xr.DataArray(noise(rng, 40), attrs={"sample_rate": np.float32(2e6)})
    assert gpuproc.spectrum(echo=echo, tx=noise(rng, 8), ranges=range(3)).frequency[0] == -1e6


def test_how_a_real_image_is_named_changes_no_scale(rng):
    vv, vh = rng.gamma(5, 0.02, (20, 30)), rng.gamma(5, 0.004, (20, 30))
    amplitudes = [xr.DataArray(np.sqrt(x), attrs={"units": "amplitude"}) for x in (vv, vh)]
    for result in [
        gpuproc.decompose(vv=vv, vh=vh),
        gpuproc.decompose({"VV": vv, "VH": vh}),
        gpuproc.decompose(vv=10 * np.log10(vv), vh=10 * np.log10(vh)),
        gpuproc.decompose(vv=amplitudes[0], vh=amplitudes[1]),
        gpuproc.decompose(vv=np.sqrt(vv), vh=np.sqrt(vh), input_scale="amplitude"),
    ]:
        np.testing.assert_allclose(result.rvi, 4 * vh / (vv + vh), rtol=1e-5)


def test_a_result_is_an_input():
    matrices = gpuproc.covariance(ROOT / "data/scene.h5", looks=(3, 3), matrix="T3")
    direct = gpuproc.decompose(ROOT / "data/scene.h5", looks=(3, 3))
    np.testing.assert_allclose(gpuproc.decompose(matrices).alpha, direct.alpha, atol=0.01)


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("f4", {"valid_range": np.float32([1, 50])}),
        ("f4", {"valid_max": np.float32(50)}),
        ("i2", {"valid_range": np.int16([1, 50]), "scale_factor": 0.3, "add_offset": 7.0}),
        ("i2", {"valid_min": np.int16(3)}),
    ],
)
@pytest.mark.parametrize("decoded", [False, True])
def test_xarray_gives_what_the_files_path_does(dtype, attributes, decoded):
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.array([[0, 1, 2], [50, 51, 900]], dtype)
        file["x"].attrs.update(attributes)
        given = xr.Dataset({"x": (("a", "b"), file["x"][()], attributes)})
    expected = gpuproc.scale("a.h5", factor=1, device=DEVICE).x.values
    found = gpuproc.scale(xr.decode_cf(given) if decoded else given, factor=1, device=DEVICE)
    assert np.isnan(expected).any()
    np.testing.assert_allclose(found.x, expected, 1e-6)


@pytest.mark.parametrize("labelled", [False, True])
def test_bands_are_images(rng, labelled):
    powers = (rng.uniform(1, 2, (2, 5, 6)) * [[[0.1]], [[1]]]).astype("f4")
    bands = xr.DataArray(powers, {"band": [1, 2]}, ("band", "y", "x"))
    names = ("VH", "VV")
    named = (
        bands.assign_coords(band=list(names)) if labelled else bands.assign_attrs(long_name=names)
    )
    for given, planes in (named, None), (bands.transpose("y", "band", "x"), names):
        found = gpuproc.covariance(given, planes=planes, format="planes", device=DEVICE)
        np.testing.assert_array_equal([found.C22, found.C11], powers)


def test_a_series_with_a_time_axis(rng):
    times = np.datetime64("2023-05-02T05:11:09", "ns") + np.arange(4) * np.timedelta64(12, "D")
    powers = rng.gamma(20, size=(4, 2, 6, 9)).astype("f4")
    powers[2:, :, 0] *= 20
    expected = gpuproc.change([dict(VV=vv, VH=vh) for vv, vh in powers], enl=20, device=DEVICE)
    assert expected.changed[1, 0].all() and "date" not in expected.coords
    coords = dict(time=times, band=["vv", "vh"], y=4e6 - 10 * np.arange(6), x=10.0 * np.arange(9))
    stack = xr.DataArray(powers, coords, list(coords), attrs=dict(crs="EPSG:32633"))[[2, 0, 3, 1]]
    cube = stack.to_dataset("band")
    for given in stack, cube, cube.transpose("y", "x", "time"), dict(cube), list(stack):
        found = gpuproc.change(given, enl=20, device=DEVICE)
        np.testing.assert_array_equal(found.p_value, expected.p_value)
        np.testing.assert_array_equal(found.changed, expected.changed)
        np.testing.assert_array_equal(found.date if isinstance(given, list) else found.time, times)
        np.testing.assert_array_equal(found.y, stack.y)
    with pytest.raises(gpuproc.InputError, match="2023-05-26T05:11:09 is given twice"):
        gpuproc.change(stack[[0, 1, 0]], enl=20, device=DEVICE)
    with pytest.raises(gpuproc.InputError, match="same dates"):
        gpuproc.change(dict(vv=cube.vv, vh=cube.vh[::-1]), enl=20, device=DEVICE)


@pytest.mark.parametrize("device", sorted({"cpu", DEVICE}))
def test_pytorch_tensors(rng, device):
    torch = pytest.importorskip("torch")
    echo, tx = whole_numbers(rng, 5, 41), whole_numbers(rng, 5, 33)
    lazy = torch.tensor(echo.conj().T.copy(), device=device, requires_grad=True).T.conj()
    pairs = torch.view_as_real(torch.tensor(tx, device=device)).bfloat16()
    check_spectrum(echo, tx, lazy, pairs)


def test_cupy_arrays(rng):
    cupy = pytest.importorskip("cupy")
    echo, tx = noise(rng, 5, 41), noise(rng, 5, 33)
    spread = cupy.asarray(np.repeat(echo, 2, axis=1))[:, ::2]
    check_spectrum(echo, tx, spread, xr.DataArray(cupy.asfortranarray(cupy.asarray(tx))))


def test_a_large_array_is_not_copied():
    script = """
import resource, numpy, xarray, gpuproc
echo = numpy.ones((500, 100_000), "c8")
gpuproc.spectrum(echo=echo[:1], tx=echo[0, :64], ranges=range(0, 99_000, 500), device="cpu")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for given in echo, xarray.DataArray(echo):
    gpuproc.spectrum(echo=given, tx=echo[0, :64], ranges=range(0, 99_000, 500), device="cpu")
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / echo.nbytes)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 0.2
