"""Rasters with masks, world files and headers; SNAP's GeoTIFF; and VRTs."""

import json
import re
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import maps
from support.maps import TRANSFORM, assert_placed, write_raster

gdal = maps.gdal()
ROTATED = (588980.0, 16.0, 12.0, 8930820.0, 12.0, -16.0)


@pytest.fixture
def pair(rng):
    return {
        "VV": rng.uniform(1, 2, (19, 34)).astype("f4"),
        "VH": rng.uniform(0.1, 0.2, (19, 34)).astype("f4"),
    }


def assert_read(gpuproc, source, pair, *options):
    out = gpuproc.process("covariance", source, "--format", "planes", *options)
    assert_array_equal([out["C11"], out["C22"]], [pair["VV"], pair["VH"]])
    return out


def test_a_mask_in_a_file_of_its_own(gpuproc, rng, pair):
    source = write_raster(gpuproc.folder / "a.tif", pair)
    valid = rng.random((19, 34)) > 0.2
    mask = write_raster(gpuproc.folder / "m.tif", [valid.astype("u1") * 255])
    flags = {f"INTERNAL_MASK_FLAGS_{band}": "2" for band in (1, 2)}
    gdal.Open(str(mask), gdal.GA_Update).SetMetadata(flags)
    mask = mask.rename(gpuproc.folder / "a.tif.msk")
    assert_read(gpuproc, source, {n: np.where(valid, v, np.nan) for n, v in pair.items()})
    gpuproc.run("covariance", source, mask, "--overwrite", code=4)
    mask.write_text("<VRTDataset/>")
    assert "no TIFF" in gpuproc.refuses(3, "covariance", source)


@pytest.mark.parametrize("name", ["a.tfw", "a.TFW", "a.tifw", "a.wld", "a.WLD"])
def test_every_spelling_of_a_world_file(gpuproc, pair, name):
    source = write_raster(gpuproc.folder / "a.tif", pair, transform=None)
    (gpuproc.folder / name).write_text("20\n0\n0\n-10\n588990\n8930815\n")
    found = json.loads(gpuproc.run("info", source, "--json").stdout)
    assert found["georeference"]["geotransform"] == "588980 20 0 8930820 0 -10"


def test_tiles_that_were_never_written_are_missing(gpuproc, pair):
    for image in pair.values():
        image[:16, 16:32] = 0
    tiles = ["TILED=YES", "BLOCKXSIZE=16", "BLOCKYSIZE=16", "SPARSE_OK=YES"]
    source = write_raster(gpuproc.folder / "a.tif", pair, *tiles)
    assert_read(gpuproc, source, {n: np.where(v == 0, np.nan, v) for n, v in pair.items()})
    kept = gpuproc.process("scale", source, "--dataset", "VV", "--factor", 1, "--allow-sparse")
    assert_array_equal(kept["VV"], pair["VV"])


def test_a_system_that_wkt_1_cannot_express_stays_in_the_geotiff(gpuproc, pair):
    source = write_raster(gpuproc.folder / "a.tif", pair, code=8857)
    gpuproc.run("covariance", source, "o.tif", "--device", "cpu")
    assert [path.name for path in gpuproc.folder.glob("o.*")] == ["o.tif"]
    assert_placed(gpuproc.folder / "o.tif", TRANSFORM, 8857)


def test_envi_headers_take_a_rotated_grid_only_if_they_can_place_it(gpuproc, pair):
    source = write_raster(gpuproc.folder / "a.tif", pair, transform=ROTATED)
    words = ["--format", "polsarpro", "--looks"]
    assert "rotated" in gpuproc.refuses(2, "covariance", source, *words, "3x1")
    gpuproc.run("covariance", source, "o", *words, "2x2", "--device", "cpu")
    found = gdal.Open(str(gpuproc.folder / "o" / "C11.bin")).GetGeoTransform()
    assert found == pytest.approx((588980, 32, 24, 8930820, 24, -32))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (r"samples *= 34", "samples = 33", "header describes"),
        (r"data type = 4", "data type = 12", "header describes"),
        (r"bands *= 2", "bands = 1", "header describes"),
        (r"byte order = 0", "  byte order = 1", "indents its line 'byte order'"),
    ],
)
def test_an_envi_header_must_describe_its_whole_image(gpuproc, pair, old, new, words):
    source = write_raster(gpuproc.folder / "a.img", pair)
    header = gpuproc.folder / "a.hdr"
    header.write_text(re.sub(old, new, header.read_text()))
    assert words in gpuproc.refuses(3, "covariance", source)


@pytest.mark.parametrize("named", ["scene/a.mli", "scene/a.hdr", "scene"])
def test_envi_images_with_any_extension(gpuproc, pair, named):
    (gpuproc.folder / "scene").mkdir()
    write_raster(gpuproc.folder / "scene" / "a.mli", pair)
    (gpuproc.folder / "scene" / "a.par").write_text("notes")
    assert_read(gpuproc, named, pair)


def write_snap_tiff(path, images, description):
    """As SNAP does: big-endian, with each band in one strip, and its own XML in a private tag."""
    rows, columns = images[0].shape
    text, size, count = description.encode() + b"\0", images[0].nbytes, len(images)
    lists = [8 + i * size for i in range(count)] + [size] * count
    body = b"".join(image.astype(">f4").tobytes() for image in images)
    lists_at = 8 + len(body)
    body += struct.pack(f">{2 * count}I", *lists) + text + b"\0" * (len(text) % 2)
    single = {256: columns, 257: rows, 258: 32, 259: 1, 262: 1, 277: count, 278: rows}
    tags = {tag: (4, 1, value) for tag, value in (single | {284: 2, 339: 3}).items()}
    tags |= {273: (4, count, lists_at), 279: (4, count, lists_at + 4 * count)}
    tags[65000] = (2, len(text), lists_at + 8 * count)
    entries = b"".join(struct.pack(">HHII", tag, *tags[tag]) for tag in sorted(tags))
    start = b"MM\0*" + struct.pack(">I", 8 + len(body))
    path.write_bytes(start + body + struct.pack(">H", len(tags)) + entries + bytes(4))
    return path


def test_snaps_geotiff_is_named_by_its_tag_and_read_in_pieces(gpuproc, rng):
    pair = {"VH": rng.uniform(0.1, 0.2, (900, 700)), "VV": rng.uniform(1, 2, (900, 700))}
    pair = {name: image.astype("f4") for name, image in pair.items()}
    bands = [f"<BAND_NAME>Gamma0_{name}</BAND_NAME>" for name in pair]
    bands.insert(1, "<BAND_NAME>Sigma0_HH</BAND_NAME><VIRTUAL_BAND>true</VIRTUAL_BAND>")
    listed = "".join(f"<Spectral_Band_Info>{band}</Spectral_Band_Info>" for band in bands)
    xml = f"<Dimap_Document><Image_Interpretation>{listed}</Image_Interpretation></Dimap_Document>"
    source = write_snap_tiff(gpuproc.folder / "a.tif", list(pair.values()), xml)
    assert (
        "inflated more than once"
        not in assert_read(gpuproc, source, pair, "--max-memory", "4M").log
    )


@pytest.mark.parametrize("interleave", ["PIXEL", "BAND"])
def test_tall_strips(gpuproc, rng, interleave):
    pair = {"VV": rng.uniform(1, 2, (1300, 500)), "VH": rng.uniform(0.1, 0.2, (1300, 500))}
    pair = {name: image.astype("f4") for name, image in pair.items()}
    strips = [f"INTERLEAVE={interleave}", "BLOCKYSIZE=600"]
    assert_read(gpuproc, write_raster(gpuproc.folder / "a.tif", pair, *strips), pair)


def test_a_dimap_without_a_data_path(gpuproc):
    (gpuproc.folder / "a.dim").write_text(
        "<Dimap_Document><Data_Access><Data_File><BAND_INDEX>3</BAND_INDEX></Data_File>"
        "</Data_Access><Image_Interpretation><Spectral_Band_Info><BAND_INDEX>3</BAND_INDEX>"
        "<BAND_NAME>T22</BAND_NAME></Spectral_Band_Info></Image_Interpretation></Dimap_Document>"
    )
    assert "no DATA_FILE_PATH for its band T22" in gpuproc.refuses(3, "covariance", "a.dim")


def test_a_vrt_of_separate_files(gpuproc, pair):
    files = [write_raster(gpuproc.folder / f"s_{n}.tif", [image]) for n, image in pair.items()]
    gdal.BuildVRT(str(gpuproc.folder / "a.vrt"), list(map(str, files)), separate=True).FlushCache()
    out = assert_read(gpuproc, "a.vrt", pair)
    assert_placed(f"NETCDF:{out.path}:C11", TRANSFORM)
    gpuproc.run("covariance", "a.vrt", files[0], "--overwrite", code=4)
    files[1].unlink()
    assert "s_VH.tif" in gpuproc.refuses(3, "covariance", "a.vrt")


@pytest.mark.parametrize("tool", ["BuildVRT", "Warp"])
def test_what_no_source_of_a_vrt_covers_is_missing(gpuproc, pair, tool):
    source = write_raster(gpuproc.folder / "a.tif", pair)
    bounds = (588980, 8930820 - 190, 588980 + 40 * 20, 8930820)
    more = dict(format="VRT", xRes=20, yRes=10) if tool == "Warp" else {}
    made = getattr(gdal, tool)(
        str(gpuproc.folder / "a.vrt"), str(source), outputBounds=bounds, **more
    )
    del made
    wider = {n: np.pad(v, ((0, 0), (0, 6)), constant_values=np.nan) for n, v in pair.items()}
    assert_read(gpuproc, "a.vrt", wider, "--planes", "VV,VH")


def vrt_of(*bands):
    return f'<VRTDataset rasterXSize="34" rasterYSize="19">{"".join(bands)}</VRTDataset>'


def test_a_vrt_of_raw_files(gpuproc, pair):
    for name, image in pair.items():
        (gpuproc.folder / name).write_bytes(b"abcd" + image.astype(">f4").tobytes())
    band = (
        '<VRTRasterBand dataType="Float32" subClass="VRTRawRasterBand"><Description>{0}'
        '</Description><SourceFilename relativeToVRT="1">{0}</SourceFilename>'
        "<ImageOffset>4</ImageOffset><ByteOrder>MSB</ByteOrder></VRTRasterBand>"
    )
    (gpuproc.folder / "a.vrt").write_text(vrt_of(*map(band.format, pair)))
    assert_read(gpuproc, "a.vrt", pair)
    (gpuproc.folder / "VH").write_bytes(bytes(4 * 19 * 34))
    assert "describes 2588" in gpuproc.refuses(3, "covariance", "a.vrt")


@pytest.mark.parametrize(
    ("inside", "words"),
    [
        ("<PixelFunctionLanguage>Python</PixelFunctionLanguage>", "holds code"),
        ("<SimpleSource><SourceFilename>/vsimem/a.tif</SourceFilename></SimpleSource>", "no local"),
        ('<SimpleSource sourcefilename="GTIFF_DIR:1:a.tif"/>', "no local"),
        ("<SimpleSource><SourceFilename>notes.xml</SourceFilename></SimpleSource>", "no GeoTIFF"),
        ("<SimpleSource><SourceFilename>a.vrt</SourceFilename></SimpleSource>", "loop"),
    ],
)
def test_a_vrt_that_needs_more_than_local_rasters(gpuproc, pair, inside, words):
    write_raster(gpuproc.folder / "a.tif", pair)
    (gpuproc.folder / "notes.xml").write_text("<notes/>")
    (gpuproc.folder / "a.vrt").write_text(vrt_of(f"<VRTRasterBand>{inside}</VRTRasterBand>"))
    assert words in gpuproc.refuses(3, "covariance", "a.vrt")
