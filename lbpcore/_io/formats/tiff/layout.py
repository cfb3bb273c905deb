"""Which pages of a TIFF file are the image, which are its pyramid, and which are previews."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import tifffile

from lbpcore._execution import inputs
from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.formats.tiff.series import Series, series_of_page, unlike_error
from lbpcore._io.formats.tiff.tags import are_alike, check_tags

# In these dialects, metadata that tifffile reads says how the pages belong together.
_DIALECTS = (
    *("ome", "imagej", "micromanager", "lsm", "stk", "fluoview", "sis", "scanimage", "nih"),
    *("mdgel", "flimage", "eer", "svs", "scn", "qpi", "ndpi", "bif", "avs", "philips", "huron"),
    *("motic", "mikroscan", "trestle"),
)
_STACK_TAGS = frozenset([33445, 33628, 34412])  # MD Gel, MetaMorph and LSM describe whole stacks.
_PREVIEW_NAME = re.compile(
    r"(label|macro|thumbnail|overview|preview|map|probability)( image)?", re.I
)


def find_levels(tiff: Any) -> tuple[list[list[Series]], list[Any]]:
    """Return the series of each level, the largest level first; and the pages that are masks."""
    if is_lone_page(tiff):  # Asking about dialects would take longer than decoding it.
        page = tiff.pages.first
        return [[Series([page], page, page.shape, page.axes)]], []

    every = _series_of_plain_pages(tiff) or _series_from_tifffile(tiff)
    masks = [page for series in every if series.keyframe.is_mask for page in series.pages]
    images = [series for series in every if not series.keyframe.is_mask]
    images = [series for series in images if not _PREVIEW_NAME.fullmatch(series.name)] or images
    full = [series for series in images if not series.keyframe.is_reduced]
    if not full:
        raise BadSource("it holds no full-size picture")
    _check_complete(tiff, full)
    return _group_by_level(images, max(full, key=lambda series: math.prod(series.size))), masks


def _points_past_last_page(tiff: Any) -> bool:
    """Tell whether the last page that can be read points at another."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    return any(pointer) or (len(pointer) < tiff.tiff.offsetsize and len(tiff.pages) > 1)


def is_lone_page(tiff: Any) -> bool:
    """Tell whether a whole file is one page, of which no metadata says more."""
    page = tiff.pages.first
    return (
        len(tiff.pages) == 1
        and not page.subifds
        and page.description in ("", f'{{"shape": {list(page.shape)}}}')
        and _STACK_TAGS.isdisjoint(page.tags.keys())
        and not _points_past_last_page(tiff)
    )


def _series_of_plain_pages(tiff: Any) -> list[Series]:
    """Make one series of alike pages, or else one of each; but none if metadata relates them.

    tifffile would judge such pages by a few of them, in a time that grows with their square.
    """
    if any(getattr(tiff, f"is_{dialect}", False) for dialect in _DIALECTS):
        return []
    if stack := _stack_of_alike_pages(tiff):
        return [stack]
    every = []
    for page in tiff.pages:
        for each in (page, *(page.pages or ())):
            metadata = _shape_metadata(each)
            is_own_shape = metadata.get("shape", list(each.shape)) == list(each.shape)
            if not is_own_shape or metadata.get("axes", each.axes) != each.axes:
                return []
            if each.shape:
                every.append(series_of_page(each, str(metadata.get("name", ""))))
    return every


def _stack_of_alike_pages(tiff: Any) -> Series | None:
    """Return all the pages as one series, if the first one's tags hold for them all."""
    first = tiff.pages.first
    if first.shaped_description or first.subifds or len(tiff.pages) == 1:
        return None
    tiff.pages.useframes = True
    try:
        frames = list(tiff.pages)
    except RuntimeError:  # A page has another width, or another number of strips.
        return None
    finally:
        tiff.pages.useframes = False
    if not are_alike(frames, first):
        return None
    shape = (len(frames), *first.shape)
    axes = "I" + first.axes
    pages = tifffile.TiffPageSeries(frames, shape, first.dtype, axes)
    return Series(pages, first, shape, axes, "uniform")


def _shape_metadata(page: Any) -> dict[str, Any]:
    """Return what tifffile wrote about the array that starts at a page."""
    if not page.shaped_description:
        return {}
    try:
        return dict(json.loads(page.shaped_description))
    except (ValueError, TypeError):
        return {"shape": None}  # It is an older notation, which tifffile understands.


def _series_from_tifffile(tiff: Any) -> list[Series]:
    if tiff.is_ome and _is_part_of_ome_set(tiff):
        tiff.is_ome = False  # tifffile would follow the metadata into the other files.
    found = list(tiff.series)
    if tiff.is_scn:
        found = _without_leica_overviews(found, tiff.scn_metadata) or found
    every = []
    for series in found:
        if series.kind in ("generic", "uniform", "geotiff"):  # The metadata was of no use.
            pages = (page for level in series.levels for page in level)
            every += [series_of_page(page if page.is_virtual else page.aspage()) for page in pages]
        else:
            every.append(_convert_series(series, series.levels[1:]))
    if all(series.kind == "generic" for series in every):
        every.sort(key=lambda series: series.keyframe.treeindex)
    return every


def _convert_series(series: Any, sublevels: Sequence[Any] = ()) -> Series:
    check_tags(series.keyframe)
    axes = series.axes
    own_axes = series.keyframe.axes
    if "Y" not in axes or "X" not in axes:
        axes = "Q" * (len(series.shape) - len(own_axes)) + own_axes
    if len(axes) != len(series.shape) or 0 in series.shape or "Y" not in axes:
        raise BadSource(f"an image has rows and columns, but its shape is {series.shape}")
    if axes.endswith("QYX") and inputs.ends_with_bands(series.shape):
        axes = axes[:-3] + "YXS"  # An array of (rows, columns, bands) was saved a row to a page.
    smaller = [_convert_series(level) for level in sublevels]
    name = str(series.name or "")
    return Series(series, series.keyframe, series.shape, axes, series.kind, name, smaller)


def _is_part_of_ome_set(tiff: Any) -> bool:
    """Tell whether the OME metadata places planes in other files."""
    try:
        root = ElementTree.fromstring(tiff.ome_metadata)
    except ElementTree.ParseError:
        return False
    references = list(root.iterfind(".//{*}TiffData/{*}UUID"))
    if "UUID" in root.attrib:
        return any(reference.text != root.get("UUID") for reference in references)
    return any(reference.get("FileName", "").lower() != tiff.filename for reference in references)


def _without_leica_overviews(every: list[Any], metadata: str) -> list[Any]:
    """Leave out the images whose view is the whole glass slide, as OpenSlide does."""
    is_overview = [
        all(view.get(key) == collection.get(key) for key in ("sizeX", "sizeY"))
        for collection in ElementTree.fromstring(metadata).iterfind("{*}collection")
        for view in collection.iterfind("{*}image/{*}view")
    ]
    if len(is_overview) != len(every):
        return every
    return [series for number, series in enumerate(every) if not is_overview[number]]


def _check_complete(tiff: Any, full: list[Series]) -> None:
    """Refuse a file that lacks pages. tifffile would make do, and put zeros for the rest."""
    # ScanImage does not end its chain of pages.
    is_cut = full[0].kind != "scanimage" and _points_past_last_page(tiff)
    if tiff.is_imagej and not tiff.is_ome:
        n_promised = call_blaming_source(int, tiff.imagej_metadata.get("images", 1))
        n_found = sum(math.prod(each.shape) // each.keyframe.size for each in full)
        is_cut |= n_promised > max(n_found, len(tiff.pages))
    if is_cut or any(each.kind == "ome" and None in list(each.pages) for each in full):
        raise BadSource("it is cut short, or lacks some of its planes")


def _group_by_level(images: list[Series], largest: Series) -> list[list[Series]]:
    """Sort the series into levels, leave out previews, and refuse any other picture."""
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


def check_alike(level: list[Series]) -> None:
    """Refuse the series of a level unless they can be stacked."""
    layouts = [(each.stack, each.n_samples, each.keyframe.dtype) for each in level]
    for series, layout in zip(level, layouts, strict=True):
        if layout != layouts[0]:
            raise unlike_error(level[0], series)
