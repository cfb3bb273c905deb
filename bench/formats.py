"""`read_image` beside the reader that each format's own field uses. Arguments pick tables by name.

Each cell is the other's time over ours, then our time for a file or a page. Both give the same
pixels, on one thread, from files in the system's cache. The last table times `load_features`.
"""

import tempfile
from collections.abc import Callable
from functools import partial

import nibabel
import nrrd
import numpy as np
import openslide
import pandas as pd
import pydicom
import rasterio
import tifffile
from numpy.testing import assert_allclose

import lbpcore as lc
from common import Ratio, Rows, cut, four_photographs, megapixel, race, run_tables


def compare(path: str, peer: Callable[[str], np.ndarray], units: int = 1, **options: int) -> Ratio:
    """Time both readers on a file, after checking that they agree."""
    ours = partial(lc.read_image, path, **options)
    assert_allclose(ours(), peer(path), atol=1)
    return race(ours, partial(peer, path), units)


def by_rasterio(path: str) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read(masked=True)


def by_openslide(path: str) -> np.ndarray:
    with openslide.OpenSlide(path) as slide:
        return np.asarray(slide.read_region((0, 0), 0, slide.dimensions))[..., :3]


def formats() -> Rows:
    yield "File", ["Against", "Speed"]
    colour = four_photographs()
    volume = cut(megapixel(), 256).astype(np.int16) * 7
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(path := f"{folder}/a.tif", colour, tile=(256, 256), compression="jpeg")
        yield "slide, JPEG tiles", ["OpenSlide", compare(path, by_openslide, channel_axis=-1)]

        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 0, 0, -10, 0)}
        layout = {"width": 1003, "height": 1021, "count": 3, "dtype": "uint16", "nodata": 0}
        with rasterio.open(path, "w", compress="deflate", **place, **layout) as file:
            file.write(np.moveaxis(colour, -1, 0) * np.uint16(40))
        yield "GeoTIFF, deflated strips", ["rasterio", compare(path, by_rasterio, channel_axis=0)]

        tifffile.imwrite(path, volume, ome=True, compression="zlib", metadata={"axes": "ZYX"})
        peer = partial(tifffile.imread, maxworkers=1)
        yield "OME-TIFF stack, deflated", ["tifffile", compare(path, peer)]

        nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), path := f"{folder}/a.nii.gz")
        yield "NIfTI, gzip", ["nibabel", compare(path, lambda p: nibabel.load(p).dataobj[:].T)]

        nrrd.write(path := f"{folder}/a.nrrd", volume, index_order="C", compression_level=1)
        yield "NRRD, gzip", ["pynrrd", compare(path, lambda p: nrrd.read(p, index_order="C")[0])]

        write_ct(path := f"{folder}/a.dcm", megapixel()[:512, :512] * np.uint16(7))
        yield "DICOM slice, rescaled", ["pydicom", compare(path, by_pydicom)]


def write_ct(path: str, pixels: np.ndarray) -> None:
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.CTImageStorage
    dataset.RescaleSlope = 1
    dataset.RescaleIntercept = -1024
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
    dataset.save_as(path, enforce_file_format=True)


def by_pydicom(path: str) -> np.ndarray:
    dataset = pydicom.dcmread(path)
    return pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset)


def pages() -> Rows:
    yield "TIFF written a page at a time", ["Against tifffile, for each page"]
    page = megapixel()[:64, :64]
    for count in (300, 3000):
        with tempfile.TemporaryDirectory() as folder:
            with tifffile.TiffWriter(path := f"{folder}/a.tif") as file:
                for _ in range(count):
                    file.write(page)
            yield f"{count:,} pages of 64x64", [compare(path, by_tifffile_pages, count)]


def by_tifffile_pages(path: str) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        return np.stack([page.asarray() for page in file.pages])


def features() -> Rows:
    yield "CSV feature file", ["`load_features` against pandas"]
    cases = {
        "10 shares": (lc.LBP(), {}),
        "10 shares, by window": (lc.LBP(), {"window": 32, "step": 4}),
        "944 shares": (lc.LBP(mapping="u2"), {"grid": 4}),
        "944 counts": (lc.LBP(mapping="u2"), {"grid": 4, "norm": None}),
    }
    for name, (descriptor, settings) in cases.items():
        sources = [megapixel()] if "window" in settings else cut(megapixel(), 32)
        with tempfile.TemporaryDirectory() as folder:
            lc.extract_to(path := f"{folder}/a.csv", descriptor, sources, **settings)
            ratio = race(partial(load_matrix, path), partial(pd.read_csv, path), 1)
            yield f"rows of {name}", [ratio]


def load_matrix(path: str) -> np.ndarray:
    return lc.load_features(path).features


if __name__ == "__main__":
    run_tables(formats, pages, features)
