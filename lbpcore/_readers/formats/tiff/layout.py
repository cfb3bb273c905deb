"""Which pages of a TIFF file belong together, by its metadata or else by their own tags."""

import json
import math
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import tifffile

from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._readers.formats.tiff import tags
from lbpcore._readers.formats.tiff.header import are_alike, check_tags
from lbpcore._readers.formats.tiff.series import Series, series_of_page
from lbpcore._util import inputs

# In these dialects, metadata that tifffile reads says how the pages belong together.
_DIALECTS = (
    *("ome", "imagej", "micromanager", "lsm", "stk", "fluoview", "sis", "scanimage", "nih"),
    *("mdgel", "flimage", "eer", "svs", "scn", "qpi", "ndpi", "bif", "avs", "philips", "huron"),
    *("motic", "mikroscan", "trestle"),
)
# tifffile finds these dialects' previews by their tags or their order, and gives them these names.
_SLIDE_DIALECTS = ("svs", "qpi", "ndpi", "bif", "avs", "philips")
_SLIDE_PREVIEWS = ("Label", "Macro", "Map", "Overview", "Probability", "Thumbnail")
# OME has no mark for a preview. Bio-Formats and tifffile's manual give a slide's these names.
_OME_PREVIEWS = ("label image", "macro image", "thumbnail image", "thumbnail")


def find_series(tiff: Any) -> list[Series]:
    """Group all of a file's pages into series."""
    return _series_of_plain_pages(tiff) or _series_from_tifffile(tiff)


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
        and tags.WHOLE_STACK.isdisjoint(page.tags.keys())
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
                every.append(series_of_page(each))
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
        if _is_preview(series, found[0]):
            continue
        if series.kind in ("generic", "uniform", "geotiff"):  # The metadata was of no use.
            pages = (page for level in series.levels for page in level)
            every += [series_of_page(page if page.is_virtual else page.aspage()) for page in pages]
        else:
            every.append(_convert_series(series, series.levels[1:]))
    if all(series.kind == "generic" for series in every):
        every.sort(key=lambda series: series.keyframe.treeindex)
    return every


def _is_preview(series: Any, first: Any) -> bool:
    """Tell whether a series is a slide's label, overview or thumbnail."""
    if series.is_pyramidal:
        return False
    if series.kind == "ome":  # A user may choose any name, so that alone never drops an image.
        is_smaller = series.keyframe.imagewidth < first.keyframe.imagewidth
        return first.is_pyramidal and is_smaller and series.name in _OME_PREVIEWS
    return series.kind in _SLIDE_DIALECTS and series.name in _SLIDE_PREVIEWS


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
    return Series(series, series.keyframe, series.shape, axes, series.kind, smaller)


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


def check_complete(tiff: Any, full: list[Series]) -> None:
    """Refuse a file that lacks pages. tifffile would make do, and put zeros for the rest."""
    # ScanImage does not end its chain of pages.
    is_cut = full[0].kind != "scanimage" and _points_past_last_page(tiff)
    if tiff.is_imagej and not tiff.is_ome:
        n_promised = call_blaming_source(int, tiff.imagej_metadata.get("images", 1))
        n_found = sum(math.prod(each.shape) // each.keyframe.size for each in full)
        is_cut |= n_promised > max(n_found, len(tiff.pages))
    if is_cut or any(each.kind == "ome" and None in list(each.pages) for each in full):
        raise BadSource("it is cut short, or lacks some of its planes")
