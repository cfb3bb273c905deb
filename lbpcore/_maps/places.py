"""Where on the earth the map of a GeoTIFF lies."""

from typing import Any

import numpy as np

from lbpcore._maps.result import TextureMap
from lbpcore._readers import TIFF

_PIXEL_SCALE = 33550
_TIE_POINTS = 33922
_TRANSFORMATION = 34264
_GEO_KEYS = 34735
_KEYS_AND_THEIR_VALUES = {_GEO_KEYS: "H", 34736: "d", 34737: "s"}
_PIXEL_IS_POINT = (1025, 0, 1, 2)  # the key that puts a pixel's coordinates at its centre


def place_of_map(path: str, result: TextureMap) -> list[tuple[Any, ...]]:
    """Give the tags that put a map where its image lies, as tifffile writes them, or none."""
    if not path.lower().endswith(TIFF.suffixes):
        return []
    import tifffile

    try:
        file = tifffile.TiffFile(path)
    except tifffile.TiffFileError:  # It has been mapped, so it is another format under this name.
        return []
    with file:
        page = file.pages.first
        codes = _PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, *_KEYS_AND_THEIR_VALUES
        tags = {code: page.tags.valueof(code) for code in codes if code in page.tags}
        full_size = np.array([page.imagelength, page.imagewidth])

    # An entry spans so many of the full image's pixels, across and then down.
    span = (full_size / result.image_size * result.step)[::-1]
    keys = np.reshape(tags.get(_GEO_KEYS, ()), (-1, 4))
    has_centres = (keys == _PIXEL_IS_POINT).all(axis=1).any()
    shift = (span - 1) / 2 * has_centres  # A map's point p is the image's p * span + shift.

    moved = {}
    if _PIXEL_SCALE in tags:
        moved[_PIXEL_SCALE] = np.array(tags[_PIXEL_SCALE], float)
        moved[_PIXEL_SCALE][:2] *= span
    if _TIE_POINTS in tags:
        moved[_TIE_POINTS] = points = np.array(tags[_TIE_POINTS], float).reshape(-1, 6)
        points[:, :2] = (points[:, :2] - shift) / span
    if _TRANSFORMATION in tags:
        to_image = np.diag([*span, 1, 1])
        to_image[:2, 3] = shift
        moved[_TRANSFORMATION] = np.reshape(tags[_TRANSFORMATION], (4, 4)) @ to_image
    place = [(code, "d", each.size, each.ravel().tolist(), True) for code, each in moved.items()]
    for code, kind in _KEYS_AND_THEIR_VALUES.items():
        if code in tags:
            value = tags[code].encode() if isinstance(tags[code], str) else tags[code]
            place.append((code, kind, 0 if kind == "s" else np.size(value), value, True))
    return place
