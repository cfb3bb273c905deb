"""Which series of a TIFF file are the image, and which are its pyramid.

A slide or a map holds its picture again at smaller sizes, which are the pyramid's levels. It may
also hold masks, thumbnails and other pictures, and few files say which of these a page is.
"""

import math
from typing import Any

from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats.tiff import layout
from lbpcore._readers.formats.tiff.series import Series, unlike_error


def find_levels(tiff: Any) -> tuple[list[list[Series]], list[Any]]:
    """Return the series of each level, the largest level first; and the pages that are masks."""
    if layout.is_lone_page(tiff):  # Asking about dialects would take longer than decoding it.
        page = tiff.pages.first
        return [[Series([page], page, page.shape, page.axes)]], []

    every = layout.find_series(tiff)
    masks = [page for series in every if series.keyframe.is_mask for page in series.pages]
    images = [series for series in every if not series.keyframe.is_mask]
    full = [series for series in images if not series.keyframe.is_reduced]
    if not full:
        raise BadSource("it holds no full-size picture")
    layout.check_complete(tiff, full)
    largest = max(full, key=lambda series: math.prod(series.size))
    return _group_by_level(images, largest), masks


def _group_by_level(images: list[Series], largest: Series) -> list[list[Series]]:
    """Sort the series into levels, leave out thumbnails, and refuse any other picture."""
    levels: dict[tuple[int, ...], list[Series]] = {largest.size: []}
    others = []
    for series in sorted(images, key=lambda series: -math.prod(series.size)):
        is_full = series.size == largest.size and not series.keyframe.is_reduced
        if is_full or _is_level(series, largest, list(levels)):
            for level in (series, *series.sublevels):
                levels.setdefault(level.size, []).append(level)
        else:
            others.append(series)
    for series in others:
        # A slide's thumbnail is often unmarked, but it is never tiled, nor an OME image.
        is_plain = not (series.keyframe.is_tiled or series.sublevels or series.stack)
        is_thumbnail = len(levels) > 1 and is_plain and series.kind != "ome"
        if not (series.keyframe.is_reduced or is_thumbnail):
            raise unlike_error(largest, series)
    return [levels[size] for size in sorted(levels, key=math.prod, reverse=True)]


def _is_level(series: Series, full: Series, larger_sizes: list[tuple[int, ...]]) -> bool:
    """Tell whether a series is the full one made smaller by a whole factor."""
    page = series.keyframe
    is_scene = series.kind in ("ome", "scn") or bool(series.sublevels or page.subifds)
    is_marked = page.is_reduced or page.is_subifd or (page.is_tiled and not is_scene)
    if not is_marked or (series.n_samples, page.dtype) != (full.n_samples, full.keyframe.dtype):
        return False
    for larger in larger_sizes:
        factor = round(max(larger) / max(series.size))
        errors = [abs(n - m / max(factor, 1)) for n, m in zip(series.size, larger, strict=True)]
        if factor > 1 and max(errors) <= 1:
            return True
    return False
