"""Writing a map's classes and distances as image files."""

from typing import IO, Any

import numpy as np

from lbpcore._maps.colours import class_colours
from lbpcore._util.types import Array

TIFF_SUFFIXES = (".tif", ".tiff")
CLASS_SUFFIXES = (".png", *TIFF_SUFFIXES)
_GDAL_NODATA = 42113
_TILE = (256, 256)


def numbers_dtype(path: str, n_classes: int, has_unknown: bool) -> type:
    """Give the dtype that holds a file's numbers, or refuse a format whose palette is too short."""
    n_numbers = 1 + n_classes + has_unknown
    if n_numbers <= 256:
        return np.uint8
    if n_numbers > 65536:
        raise ValueError(f"no palette holds {n_classes:,} classes: use predict_map from Python")
    if not path.lower().endswith(TIFF_SUFFIXES):
        raise ValueError(f"a PNG's palette cannot hold {n_classes} classes: name a .tif instead")
    return np.uint16


def class_numbers(classes: Any, n_classes: int, dtype: type) -> Array:
    """Number a map's classes for a file: 0 is masked, class i is i + 1, and unknown comes last."""
    numbers: Array = np.add(classes.data, 1, out=np.empty(classes.shape, dtype), casting="unsafe")
    if classes.data.min() < 0:
        numbers[classes.data < 0] = min(n_classes + 1, np.iinfo(dtype).max)
    numbers[np.ma.getmaskarray(classes)] = 0
    return numbers


def write_classes(file: IO[bytes], path: str, numbers: Array, n_classes: int) -> None:
    """Write the result of `class_numbers` with a palette, in the format that the path names."""
    palette = np.zeros((np.iinfo(numbers.dtype).max + 1, 3), np.uint8)
    colours = class_colours(n_classes)[: len(palette) - 1]
    palette[1 : 1 + len(colours)] = colours
    if path.lower().endswith(TIFF_SUFFIXES):
        colormap = palette.T.astype(np.uint16) * 257
        _write_tiff(file, numbers, "0", photometric="palette", colormap=colormap)
        return
    from PIL import Image

    image = Image.fromarray(numbers)
    image.putpalette(palette.tobytes())
    image.save(file, "PNG")


def write_distances(file: IO[bytes], distances: Any) -> None:
    """Write a map's distances, which are NaN under their mask, as a float TIFF."""
    _write_tiff(file, distances.data, "nan", photometric="minisblack")


def _write_tiff(file: IO[bytes], pixels: Array, no_data: str, **options: Any) -> None:
    import tifffile

    tifffile.imwrite(
        file,
        pixels,
        compression="zlib",
        tile=_TILE if min(pixels.shape) > 4 * _TILE[0] else None,
        bigtiff=pixels.nbytes >= 1 << 31,
        metadata=None,
        extratags=[(_GDAL_NODATA, "s", 0, no_data, True)],
        **options,
    )
