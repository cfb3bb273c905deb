"""GeoTIFF files that GDAL writes, read beside GDAL."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from skimage import data

import lbpcore as lc
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.opening import companion_files, open_image

rasterio = pytest.importorskip("rasterio")
RGB = np.moveaxis(data.astronaut()[:96, 100:260], -1, 0) | 1
HAS_DATA = np.add.outer(np.arange(96), np.arange(160)) > 70
TILED = {"tiled": True, "blockxsize": 32, "blockysize": 32}
LAYOUTS = [{}, TILED, {**TILED, "interleave": "band"}]


def create(bands, **options):
    count, height, width = bands.shape
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    return rasterio.open(
        "a.tif", "w", "GTiff", width, height, count, dtype=bands.dtype.name, **place, **options
    )


def write(bands, **options):
    with create(bands, **options) as file:
        file.write(bands)


def check(expected, level=0):
    """Compare the bands, read whole and a piece at a time."""
    expected = np.ma.asarray(expected)
    with open_image("a.tif", ReadOptions(-3, level)) as image:
        pieces = [image.page(0)[..., :, columns] for columns in (slice(41), slice(41, None))]
    for found in (lc.read_image("a.tif", channel_axis=0, level=level), np.ma.dstack(pieces)):
        found = found[: len(expected)] if len(expected) == 1 else found
        assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
        assert_array_equal(np.ma.filled(found, 0), expected.filled(0), strict=True)


def check_beside_gdal(indexes=None, level=0):
    with rasterio.open("a.tif", **({"overview_level": level - 1} if level else {})) as file:
        expected = file.read(indexes, masked=True)
    assert 0 < expected.mask.mean() < 1
    check(expected, level)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("uint8", {"compress": "lzw", "predictor": 2}),
        ("int16", {"compress": "deflate", "predictor": 2, "endianness": "big"}),
        ("float32", {"compress": "zstd", "predictor": 3}),
        ("float64", {"compress": "packbits"}),
        ("uint16", {"compress": "lerc"}),
        ("uint16", {"nbits": 12}),
    ],
)
def test_codecs(dtype, options, layout):
    write((RGB * HAS_DATA).astype(dtype), nodata=0, **options, **layout)
    check_beside_gdal()


@pytest.mark.parametrize("options", [{}, {"photometric": "ycbcr"}, {"interleave": "band"}])
def test_jpeg(options):
    write(RGB, compress="jpeg", **TILED, **options)
    with rasterio.open("a.tif") as file:
        assert np.abs(lc.read_image("a.tif", channel_axis=0) - file.read().astype(int)).mean() < 1


@pytest.mark.parametrize("layout", [TILED, {"blockysize": 8}])
@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("float32", -3.4028234663852886e38), ("float32", np.nan), ("int16", -9999), ("uint8", None)],
)
def test_what_a_sparse_file_leaves_out_is_no_data(dtype, nodata, layout):
    bands = RGB.astype(dtype)
    with create(bands, nodata=nodata, sparse_ok=True, **layout) as file:
        file.write(bands[:, 32:64], window=((32, 64), (0, 160)))
    expected = np.ma.masked_all(bands.shape, dtype)
    expected[:, 32:64] = bands[:, 32:64]
    check(expected)
    if nodata is not None:
        check_beside_gdal()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("codec", ["lerc", "lerc_deflate", "lerc_zstd"])
@pytest.mark.parametrize("n_bands", [1, 3])
def test_lerc_keeps_nan(n_bands, codec, layout):
    bands = np.where(HAS_DATA, RGB[:n_bands], np.nan).astype("f4")
    bands[0, 50:60] = np.nan
    write(bands, nodata=np.nan, compress=codec, **layout)
    check_beside_gdal()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("options", [{}, {"compress": "lerc"}, {"alpha": "premultiplied"}])
def test_a_transparent_collar_is_no_data(options, layout):
    bands = np.concatenate([RGB, [HAS_DATA * np.uint8(255)]])
    write(bands, **{"photometric": "rgb", "alpha": "yes"} | options | layout)
    check_beside_gdal([1, 2, 3])
    assert_array_equal(lc.read_image("a.tif").mask, ~HAS_DATA)


def test_alpha_is_judged_once_for_the_file():
    alpha = HAS_DATA * np.uint8(255)
    alpha[64:, :64] = 99
    write(np.concatenate([RGB, [alpha]]), photometric="rgb", alpha="yes", **TILED)
    check_beside_gdal([1, 2, 3])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_infrared_that_is_tagged_as_alpha(layout):
    bands = np.concatenate([RGB, RGB[:1] * HAS_DATA])
    write(bands, photometric="rgb", alpha="yes", **layout)
    with pytest.raises(ValueError, match="holds a band, such as infrared"):
        lc.read_image("a.tif", channel_axis=0)
    assert not np.ma.is_masked(lc.read_image("a.tif"))
    write(bands, photometric="rgb", alpha="unspecified", **layout)
    check(bands)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_internal", [True, False])
def test_a_mask_inside_the_file_or_beside_it(is_internal, layout):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal), create(RGB, **layout) as file:
        file.write(RGB)
        file.write_mask(HAS_DATA)
        file.build_overviews([2])
    assert companion_files("a.tif") == ([] if is_internal else ["a.tif.msk"])
    check_beside_gdal()
    check_beside_gdal(level=1)


def declare_beside(values):
    """Write an .aux.xml with the rest of each band's NoDataValue element."""
    bands = "".join(
        f'<PAMRasterBand band="{band}"><NoDataValue{rest}</NoDataValue></PAMRasterBand>'
        for band, rest in values.items()
    )
    Path("a.tif.aux.xml").write_text(f"<PAMDataset>{bands}</PAMDataset>")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("nodata", [None, 3])
def test_each_band_may_have_its_no_data_beside_the_file(nodata, layout):
    write((RGB % 9).astype("i2"), nodata=nodata, **layout)
    declare_beside({1: ">1.00000000000000E+00", 3: ">7"})
    assert companion_files("a.tif") == ["a.tif.aux.xml"]
    check_beside_gdal()


@pytest.mark.parametrize("value", [0.1 + 0.2, np.finfo("f8").min, np.finfo("f4").min, np.nan])
def test_no_data_beside_the_file_has_all_its_bits(value):
    write(np.where(HAS_DATA, RGB[:1], value).astype(type(value)))
    declare_beside({1: f' le_hex_equiv="{np.float64(value).tobytes().hex()}">{value:.14E}'})
    check_beside_gdal()


def test_no_data_beside_a_file_without_georeferencing():
    tifffile.imwrite("a.tif", RGB[0] * HAS_DATA)
    declare_beside({1: ">0"})
    assert_array_equal(lc.read_image("a.tif").mask, ~HAS_DATA)


def test_metadata_beside_the_file_matters_only_for_its_no_data():
    write(RGB)
    Path("a.tif.aux.xml").write_bytes(b"<PAMDataset><Metadata>caf\xe9")
    check(RGB)
    Path("a.tif.aux.xml").write_bytes(b'<PAMDataset><PAMRasterBand band="1"><NoDataValue>1')
    with pytest.raises(ValueError, match=r"its \.aux\.xml file is damaged"):
        lc.read_image("a.tif")


@pytest.mark.parametrize("layout", [{}, {"bigtiff": "yes"}, {"endianness": "big", **TILED}])
@pytest.mark.parametrize("nodata", [np.finfo("f4").min, np.int16(32767)])
def test_the_usual_no_data_is_not_logged_as_an_error(nodata, layout, caplog):
    with create(bands := np.where(HAS_DATA, RGB, nodata), nodata=float(nodata), **layout) as file:
        file.write(bands)
        file.build_overviews([2])
    check_beside_gdal()
    check_beside_gdal(level=1)
    assert [record for record in caplog.records if record.name == "tifffile"] == []
