"""Finding the pixels of a TIFF page that hold no data, as GDAL does."""

from typing import Any

import numpy as np

from lbpcore._readers.errors import call_blaming_source
from lbpcore._readers.formats.tiff import colours, segments, tags
from lbpcore._util.types import Array

_N_JUDGED_SEGMENTS = 32


def read_tag(page: Any) -> str:
    """Return the text of GDAL's no-data tag, which is empty if the page has none."""
    text = page.tags.valueof(tags.RENUMBERED_NO_DATA) or page.tags.valueof(tags.NO_DATA)
    return str(text or "").strip()


def find_declared_by_band(stored: Array, texts: dict[str, str], default: str) -> Array:
    """Return where each band has its own no-data value. `texts` go by its number from 1."""
    declared = np.zeros(stored.shape, bool)
    for band in range(stored.shape[-1]):
        if text := texts.get(str(band + 1), default):
            declared[..., band] = find_declared(stored[..., band], text)
    return declared


def find_declared(stored: Array, text: str) -> Array:
    """Return where the samples have the no-data value, which GDAL gives as text."""
    value = call_blaming_source(float, text.replace(",", "."))
    if np.isnan(value):
        return np.isnan(stored)
    if stored.dtype.kind != "f":
        return stored == (int(text) if text.removeprefix("-").isdecimal() else value)
    largest = float(np.finfo(stored.dtype).max)
    if largest * 0.99999 < abs(value) < np.inf:  # It is the end of the range, in too few digits.
        return stored * np.sign(value) > largest * 0.99999
    return stored == stored.dtype.type(value)


def alpha_holds_band(page: Any) -> bool:
    """Tell whether alpha is mostly partial where it is not 0, as a band such as infrared is."""
    n_partial = 0
    n_full = 0
    for area in _spread_areas(page):
        _, alpha = colours.split_alpha(np.asarray(segments.read_area(page, *area)), page)
        if alpha is None:
            return False
        # GDAL has written 255 for opaque in every dtype.
        is_full = (alpha == colours.white_of(page)) | (alpha == 255)
        n_full += int(is_full.sum())
        n_partial += int(((alpha != 0) & ~is_full).sum())
    return n_partial > n_full


def _spread_areas(page: Any) -> list[tuple[slice, slice]]:
    """Pick some strips or tiles, always the same ones, from all over a page."""
    areas = segments.segment_areas(page)
    if len(areas) <= _N_JUDGED_SEGMENTS:
        return areas
    # Unlike even steps, those of the golden ratio do not fall into one column of tiles.
    shares = (np.arange(_N_JUDGED_SEGMENTS) + 0.5) * 0.6180339887 % 1
    return [areas[int(share * len(areas))] for share in shares]


def mark(pixels: Array, causes: list[Array]) -> Array:
    """Mask the pixels that any cause marks. A cause has a last axis for the stored samples."""
    missing = np.zeros(pixels.shape, bool)
    for cause in causes:
        is_per_sample = cause.shape[-1] in (1, pixels.shape[-1])
        missing |= cause if is_per_sample else cause.all(axis=-1, keepdims=True)
    return np.ma.masked_array(pixels, missing)
