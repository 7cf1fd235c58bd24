"""The ways in which the dates of a series are delivered, through `change`."""

import json
import shutil
from datetime import datetime, timedelta

import h5py
import numpy as np
import pytest
from support import maps, speckle

SHAPE = (24, 30)
DAYS = [datetime(2021, 12, 14, 17, 5, 41) + timedelta(6 * i, i) for i in range(5)]
SHUFFLED = [3, 0, 4, 2, 1]
LOOKS = ["--enl", 30]


@pytest.fixture
def stack(rng):
    """(date, VV and VH, row, column); the top rows are ten times as bright from date 3 on."""
    images = np.array([speckle.intensities(rng, (0.2, 0.03), 30, SHAPE) for _ in DAYS])
    images[3:, :, :8] *= 10
    return images


@pytest.fixture
def expected(gpuproc, stack):
    files = [gpuproc.file(VV=vv, VH=vh) for vv, vh in stack]
    out = gpuproc.compare(files, *LOOKS, out="expected.h5")
    assert out["changed"][2, :8].all() and "acquisitions" not in out.report
    return out


def assert_in_order(out, expected, days=DAYS):
    for name in "p_value", "changed":
        np.testing.assert_array_equal(out[name], expected[name])
    with h5py.File(out.path) as file:
        assert file["date"].attrs["units"] in ("seconds since 1970-01-01 00:00:00",)
        assert [datetime(1970, 1, 1) + timedelta(0, int(s)) for s in file["date"]] == days


def midnights():
    return [datetime(day.year, day.month, day.day) for day in DAYS]


def opera(day, burst="T042-088913-IW2", made="20250301T173913Z"):
    return f"OPERA_L2_RTC-S1_{burst}_{day:%Y%m%dT%H%M%S}Z_{made}_S1A_30_v1.0"


def write_channels(folder, pattern, images):
    folder.mkdir(parents=True, exist_ok=True)
    return [
        maps.write_raster(folder / pattern.format(name), [image])
        for name, image in zip(("VV", "VH"), images, strict=True)
    ]


def test_a_folder_or_list_of_opera_products(gpuproc, stack, expected):
    folder = gpuproc.folder / "Houston, TX"
    for day, images in zip(DAYS, stack, strict=True):
        write_channels(folder, opera(day) + "_{}.tif", images)
        maps.write_raster(folder / f"{opera(day)}_mask.tif", [np.zeros(SHAPE, "u1")])
        shutil.copy(gpuproc.file(orbit=np.arange(3)), folder / f"{opera(day)}.h5")
    listed = sorted(folder.glob("*.tif"), reverse=True)
    maps.write_raster(folder / "dem.tif", [np.ones(SHAPE, "f4")])
    for dates in [folder], listed:
        assert_in_order(gpuproc.compare(dates, *LOOKS), expected)

    out = gpuproc.compare([folder], *LOOKS, out="o.tif")
    maps.assert_placed(out.path, maps.TRANSFORM)
    bands = maps.read_raster(out.path)
    assert list(bands)[4:] == [
        *(f"changed_{day:%Y%m%d}" for day in DAYS[1:]),
        "largest_step",
        *(f"direction_{day:%Y%m%d}" for day in DAYS[1:]),
    ]
    assert bands["changed_20220101"][:8].all()

    for shard in "0/2", "1/2":
        gpuproc.compare([folder], *LOOKS, "--shard", shard, out="merged.h5")
    gpuproc.run("merge", "merged.h5")
    out.path = gpuproc.folder / "merged.h5"
    assert_in_order(out, expected)

    told = json.loads(gpuproc.run("info", folder, "--json").stdout)
    assert told["dates"] == [day.isoformat() for day in DAYS]
    lines = [one["command_line"] for one in told["recognised"]]
    assert [line.split()[1] for line in lines] == ["change", "despeckle"]
    assert all(line.endswith(" --out out.h5") for line in lines)


def test_a_folder_for_each_date(gpuproc, stack, expected):
    for i, (day, images) in enumerate(zip(DAYS, stack, strict=True)):
        product = f"S1{'AB'[i % 2]}_IW_{day:%Y%m%dT%H%M%S}_DVP_RTC30_G_gpuned_1A2{i}"
        write_channels(gpuproc.folder / "hyp3" / product, product + "_{}.tif", images)
        write_channels(gpuproc.folder / "plain" / f"{day:%Y-%m-%d}", "{}.tif", images)
    assert_in_order(gpuproc.compare(["hyp3"], *LOOKS), expected)
    assert len(json.loads(gpuproc.run("info", "hyp3", "--json").stdout)["dates"]) == 5
    for dates in sorted(gpuproc.folder.glob("hyp3/*")), sorted(gpuproc.folder.glob("hyp3/*/*")):
        assert_in_order(gpuproc.compare(dates, *LOOKS), expected)
    files = sorted(gpuproc.folder.glob("plain/*/*"), reverse=True)
    assert_in_order(gpuproc.compare(files, *LOOKS), expected, midnights())


def test_dates_in_a_products_metadata(gpuproc, stack, expected):
    (gpuproc.folder / "frames").mkdir()
    for name, i in zip("abcde", SHUFFLED, strict=True):
        terms = dict(VVVV=stack[i, 0], VHVH=stack[i, 1])
        with h5py.File(
            maps.add_grid(gpuproc.folder / f"frames/{name}.h5", "GCOV", terms), "a"
        ) as f:
            start = np.bytes_(f"{DAYS[i].isoformat()}.250000000")
            f["science/LSAR/identification/zeroDopplerStartTime"] = start
    for dates in ["frames"], sorted(gpuproc.folder.glob("frames/*")):
        assert_in_order(gpuproc.compare(dates, *LOOKS), expected)


def test_isce_folders_and_their_stack(gpuproc, rng):
    slcs = [speckle.independent(rng, np.eye(1), SHAPE)[0] for _ in DAYS]
    expected = gpuproc.compare([gpuproc.file(VV=slc) for slc in slcs], "--looks", "3x3", out="e.h5")
    described = []
    for day, slc in zip(DAYS, slcs, strict=True):
        (folder := gpuproc.folder / "SLC" / f"{day:%Y%m%d}").mkdir(parents=True)
        slc.tofile(folder / f"{day:%Y%m%d}.slc.full")
        described.append(folder / f"{day:%Y%m%d}.slc.full.vrt")
        described[-1].write_text(
            f'<VRTDataset rasterXSize="{SHAPE[1]}" rasterYSize="{SHAPE[0]}">'
            '<VRTRasterBand dataType="CFloat32" band="1" subClass="VRTRawRasterBand">'
            f'<SourceFilename relativeToVRT="1">{day:%Y%m%d}.slc.full</SourceFilename>'
            "</VRTRasterBand></VRTDataset>"
        )
    sources = [str(described[i]) for i in SHUFFLED]
    maps.gdal().BuildVRT(str(gpuproc.folder / "slcs.vrt"), sources, separate=True).FlushCache()
    for given in "SLC", "slcs.vrt":
        out = gpuproc.compare([given], "--looks", "3x3", "--planes", "VV")
        assert_in_order(out, expected, midnights())


@pytest.mark.parametrize("name", ["Sigma0_{0}_slv1_{1:%d%b%Y}", "{1:%Y_%m_%d}_{0}"])
def test_bands_that_are_named_by_their_dates(gpuproc, stack, expected, name):
    bands = {
        name.format(channel, DAYS[i]): stack[i, c]
        for i in SHUFFLED
        for c, channel in enumerate(("VV", "VH"))
    }
    out = gpuproc.compare([maps.write_raster(gpuproc.folder / "stack.tif", bands)], *LOOKS)
    assert_in_order(out, expected, midnights())


def write_cube(path, stack, axes, units="hours since 2021-12-1 3:00:00 +03:00", **storage):
    """The dates are out of order. With a band axis, the cube is as stackstac makes it."""
    netcdf = pytest.importorskip("netCDF4")
    hours = [(DAYS[i] - datetime(2021, 12, 1)) / timedelta(hours=1) for i in SHUFFLED]
    y, x = maps.centres(maps.TRANSFORM, *stack.shape[2:])
    with netcdf.Dataset(path, "w") as file:
        file.crs = f"EPSG:{maps.EPSG}"
        for name, values in dict(time=hours, y=y, x=x).items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
        file["time"].units = units
        file.createVariable("sat:relative_orbit", "i4", "time")[:] = 42
        stored, arrays = ["time", "y", "x"], dict(vv=stack[SHUFFLED, 0], vh=stack[SHUFFLED, 1])
        if "band" in axes:
            file.createDimension("band", 2)
            file.createVariable("band", str, "band")[:] = np.array(["vv", "vh"], object)
            stored, arrays = ["time", "band", "y", "x"], dict(data=stack[SHUFFLED])
        for name, values in arrays.items():
            turned = values.transpose([stored.index(axis) for axis in axes])
            file.createVariable(name, "f4", axes, **storage)[:] = turned
    return path


@pytest.mark.parametrize("axes", ["time y x", "y x time", "time band y x", "band time y x"])
def test_a_cube_with_a_time_axis(gpuproc, stack, expected, axes):
    cube = write_cube(gpuproc.folder / "cube.nc", stack, axes.split(), zlib=True)
    out = gpuproc.compare([cube], *LOOKS)
    assert_in_order(out, expected)
    np.testing.assert_array_equal(out["column"], maps.centres(maps.TRANSFORM, *SHAPE)[1])
    assert json.loads(gpuproc.run("info", cube, "--json").stdout)["dates"][0] == DAYS[0].isoformat()
    assert gpuproc.compare([cube], *LOOKS, "--as-given")["changed"][:, :8].mean() > 0.7
    with h5py.File(cube, "a") as file:
        file["sat:relative_orbit"][1] = 115
    assert "orbit 115" in gpuproc.compare([cube], code=3).report["message"]


@pytest.mark.parametrize("dates_in_chunk", [1, 5])
def test_a_cubes_chunks_are_inflated_once(gpuproc, rng, dates_in_chunk):
    stack = rng.random((5, 2, 640, 1024), "f4") + 1
    storage = dict(zlib=True, complevel=1, chunksizes=(dates_in_chunk, 64, 512))
    cube = write_cube(gpuproc.folder / "cube.nc", stack, ["time", "y", "x"], **storage)
    log = gpuproc.compare([cube], *LOOKS, "--max-memory", "16M", "--chunk-rows", 8, "-v").log
    loaded = int(log.split(" input chunks")[0].split()[-1])
    assert loaded < 1.3 * 2 * 20 * 5 / dates_in_chunk and "warning" not in log


def test_dates_that_make_no_series(gpuproc, stack):
    def refusal(*names):
        files = [
            maps.write_raster(gpuproc.folder / f"{n}.tif", dict(VV=stack[0, 0])) for n in names
        ]
        message = gpuproc.compare(files, *LOOKS, code=3).report["message"]
        assert names[0] in message and names[1] in message
        assert gpuproc.compare(files, *LOOKS, "--as-given").options["as-given"]
        return message

    first, second, *_ = DAYS
    assert "twice" in refusal(opera(first) + "_VV", opera(first, made="20250607T000000Z") + "_VV")
    assert "twice" in refusal("a_20220301T101500", "b_20220301T101525", "c_20220313T101500")
    assert "twice" in refusal("a_2022-03-01", "b_20220301T101525")
    assert "088914" in refusal(opera(first), opera(second, "T042-088914-IW2"))
    assert "track" in refusal("S1A_IW_20220301T051500", "S1A_IW_20220306T052310")
    nisar = "NISAR_L2_PR_GCOV_001_{}_A_010_4005_DHDH_A_202601{}T120000"
    assert "track 031" in refusal(nisar.format("030", 10), nisar.format("031", 22))
    assert "cannot be sorted" in refusal("b_20220313", "a_20220301", "reference")


def test_numbers_that_are_no_dates_leave_the_order_alone(gpuproc, stack, expected):
    names = "99990101", "20221301", "120220101", "20220230", "00000004"
    (folder := gpuproc.folder / "20240315").mkdir()
    files = [
        shutil.copy(gpuproc.file(VV=vv, VH=vh), folder / f"{name}.h5")
        for name, (vv, vh) in zip(names, stack, strict=True)
    ]
    np.testing.assert_array_equal(gpuproc.compare(files, *LOOKS)["changed"], expected["changed"])


def test_aligned_grids_are_joined_on_their_overlap(gpuproc, stack, expected):
    def write(i, rows, columns, shift=0):
        x, dx, _, y, _, dy = maps.TRANSFORM
        corner = (x + dx * (columns.start + shift), dx, 0, y + dy * rows.start, 0, dy)
        bands = dict(zip(("VV", "VH"), stack[i][:, rows, columns], strict=True))
        return maps.write_raster(gpuproc.folder / f"d{i}.tif", bands, transform=corner)

    parts = [np.s_[2:24, 0:27], np.s_[0:22, 3:30], np.s_[1:23, 1:28]] + 2 * [np.s_[0:24, 0:30]]
    files = [write(i, *part) for i, part in enumerate(parts)]
    out = gpuproc.compare(files, *LOOKS, "--rows", "1:", out="o.tif")
    x, dx, _, y, _, dy = maps.TRANSFORM
    maps.assert_placed(out.path, (x + 3 * dx, dx, 0, y + 3 * dy, 0, dy))
    found = maps.read_raster(out.path)["p_value"]
    np.testing.assert_array_equal(found, expected["p_value"][3:22, 3:27])
    for shift, words in (0.5, "one grid"), (40, "overlap"):
        write(1, *parts[1], shift)
        message = gpuproc.compare(files, *LOOKS, code=3).report["message"]
        assert words in message and "d1.tif" in message


def test_gcov_layers_follow_the_overlap(gpuproc, rng):
    looks = rng.uniform(20, 40, SHAPE).astype("f4")
    layers = dict(numberOfLooks=looks, mask=(rng.random(SHAPE) > 0.1).astype("u1"))
    dates = [
        dict(layers, HHHH=speckle.intensities(rng, [1], looks, SHAPE)[0])
        | dict(rtcGammaToSigmaFactor=rng.uniform(0.8, 1.2, SHAPE).astype("f4"))
        for _ in range(2)
    ]
    for date in dates:  # Any part of the frame then has the same median.
        date["numberOfLooks"] = np.where(looks > 24, 30, looks).astype("f4")
    files = [maps.add_grid(gpuproc.folder / f"{i}.h5", "GCOV", d) for i, d in enumerate(dates)]
    options = [*LOOKS, "--calibrate", "sigma0"]
    whole = gpuproc.compare(files, *options)["p_value"]
    files[1].unlink()
    maps.add_grid(files[1], "GCOV", {name: image[4:, 7:] for name, image in dates[1].items()})
    with h5py.File(files[1], "a") as file:
        grid = file["science/LSAR/GCOV/grids/frequencyA"]
        grid["yCoordinates"][:] += 4 * maps.TRANSFORM[5]
        grid["xCoordinates"][:] += 7 * maps.TRANSFORM[1]
    np.testing.assert_array_equal(gpuproc.compare(files, *options)["p_value"], whole[4:, 7:])


def test_the_measured_land_series_as_it_is_delivered(gpuproc, samples):
    folder = samples / "series/opera_land"
    out = gpuproc.compare([folder])
    by_date = sorted(folder.glob("*_VV.tif"), key=lambda file: file.name.split("_")[4])
    pairs = [f"{file},{str(file).replace('_VV.', '_VH.')}" for file in by_date]
    by_hand = gpuproc.compare(pairs, "--as-given", out="by_hand.h5")
    np.testing.assert_array_equal(out["changed"], by_hand["changed"])
    assert out.report["acquisitions"].startswith("2021-11-19T01:59:03,2021-11-25T01:58:21,")
