"""Writing a map's classes and distances as image files."""

from contextlib import suppress
from typing import IO, Any, NamedTuple

import numpy as np

from lbpcore._maps.colours import class_colours
from lbpcore._util import threads
from lbpcore._util.types import Array

TIFF_SUFFIXES = (".tif", ".tiff")
CLASS_SUFFIXES = (".png", *TIFF_SUFFIXES)
SOFTWARE = "lbpcore"  # Each output says that it was written by this.
_GDAL_NODATA = 42113
_TILE = (256, 256)
_ENTRIES_AT_ONCE = 1 << 20


class Legend(NamedTuple):
    """The numbers that stand for a model's classes in a file. 0 is masked, and unknown is last."""

    numbers: Array
    has_unknown: bool

    @property
    def unknown(self) -> int:
        return int(self.numbers.max()) + 1

    @property
    def dtype(self) -> type:
        highest = self.unknown - (not self.has_unknown)
        if highest >= 65536:
            raise ValueError(
                f"no palette holds the number {highest:,}: use predict_map from Python"
            )
        return np.uint8 if highest < 256 else np.uint16

    @property
    def fits_png(self) -> bool:
        return self.dtype is np.uint8

    def numbered(self, classes: Any) -> Array:
        """Turn a map's classes into the numbers for a file."""
        table: Array = np.append(self.numbers, self.unknown * self.has_unknown).astype(self.dtype)
        numbers: Array = np.empty(classes.shape, self.dtype)
        for rows in threads.slices(len(classes), _ENTRIES_AT_ONCE // classes.shape[1]):
            band = classes[rows]
            numbers[rows] = np.where(np.ma.getmaskarray(band), 0, table[band.filled(0)])
        return numbers


def write_classes(file: IO[bytes], path: str, numbers: Array, legend: Legend, place: Any) -> None:
    """Write a legend's numbers with a palette, in the format that the path names.

    `place` holds any tags that say where a TIFF lies on the earth.
    """
    palette = np.zeros((np.iinfo(numbers.dtype).max + 1, 3), np.uint8)
    colours = class_colours(len(legend.numbers))
    palette[legend.numbers] = colours[:-1]
    palette[legend.unknown : legend.unknown + 1] = colours[-1]
    if path.lower().endswith(TIFF_SUFFIXES):
        colormap = palette.T.astype(np.uint16) * 257
        _write_tiff(file, numbers, "0", place, photometric="palette", colormap=colormap)
        return
    from PIL import Image, PngImagePlugin

    image = Image.fromarray(numbers)
    image.putpalette(palette.tobytes())
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", SOFTWARE)
    image.save(file, "PNG", pnginfo=text)


def is_ours(path: str) -> bool:
    """Tell whether a file is a map, its distances or its figure, which may be made again."""
    import tifffile
    from PIL import Image

    with suppress(OSError, ValueError, IndexError):
        if path.lower().endswith(TIFF_SUFFIXES):
            with tifffile.TiffFile(path) as tiff:
                return tiff.pages.first.software == SOFTWARE
        with Image.open(path, formats=["PNG"]) as image:
            return bool(image.info.get("Software") == SOFTWARE)
    return False


def write_distances(file: IO[bytes], distances: Any, place: Any) -> None:
    """Write a map's distances, which are NaN under their mask, as a float TIFF."""
    _write_tiff(file, distances.data, "nan", place, photometric="minisblack")


def _write_tiff(file: IO[bytes], pixels: Array, no_data: str, place: Any, **options: Any) -> None:
    import tifffile

    tifffile.imwrite(
        file,
        pixels,
        compression="zlib",
        tile=_TILE if min(pixels.shape) > 4 * _TILE[0] else None,
        bigtiff=pixels.nbytes >= 1 << 31,
        metadata=None,
        software=SOFTWARE,
        extratags=[(_GDAL_NODATA, "s", 0, no_data, True), *place],
        **options,
    )
