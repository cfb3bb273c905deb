"""Which pages of a TIFF file are the image, which are its pyramid, and which are previews."""

import json
import math
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

import numpy as np

from lbpcore._execution import inputs
from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.samples import ORIENTATION_TAG, is_sideways
from lbpcore._util.types import Array

# In these dialects, metadata that tifffile reads says how the pages belong together.
_DIALECTS = (
    *("ome", "imagej", "micromanager", "lsm", "stk", "fluoview", "sis", "scanimage", "nih"),
    *("mdgel", "flimage", "eer", "svs", "scn", "qpi", "ndpi", "bif", "avs", "philips", "huron"),
    *("motic", "mikroscan", "trestle"),
)
GEO_TAGS = frozenset([33550, 33922, 34264, 34735])  # The scale, tie points, transform and keys.
_STACK_TAGS = frozenset([33445, 33628, 34412])  # MD Gel, MetaMorph and LSM describe whole stacks.
NO_DATA_TAG = 42113
# The first ones hold the depth, description, palette, levels, extra samples and type of number.
_MEANINGFUL_TAGS = frozenset([258, 270, 320, 330, 338, 339, NO_DATA_TAG, *GEO_TAGS])
_XMP_TAG = 700
_PREVIEW_NAME = re.compile(
    r"(label|macro|thumbnail|overview|preview|map|probability)( image)?", re.I
)


@dataclass
class Series:
    """Pages that are read as one array, with tifffile's letters for its axes.

    `pages` is one of tifffile's series, or a list of one page. `keyframe` has their tags.
    `sublevels` are the smaller versions that the file's metadata declares.
    """

    pages: Any
    keyframe: Any
    shape: tuple[int, ...]
    axes: str
    kind: str = "generic"
    name: str = ""
    sublevels: Sequence["Series"] = ()
    size: tuple[int, ...] = field(init=False)
    stack: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        lengths = zip(self.axes, self.shape, strict=True)
        self.stack = tuple([n for axis, n in lengths if axis not in "CYXS" and n > 1])
        self.size = self.shape[self.axes.index("Y")], self.shape[self.axes.index("X")]
        if is_sideways(self.keyframe.tags.valueof(ORIENTATION_TAG)):
            self.size = self.size[::-1]

    @property
    def n_samples(self) -> int:
        """The number of values in a pixel, over all channels."""
        return math.prod(self.shape) // math.prod(self.stack + self.size)

    @cached_property
    def page_numbers(self) -> Array | None:
        """The page for each image and channel, or None if pages do not hold one of each."""
        own_axes = self.keyframe.axes
        outer = self.shape[: len(self.shape) - len(own_axes)]
        is_regular = "Z" not in own_axes and self.axes.endswith(own_axes)
        if not is_regular or math.prod(outer) != len(self.pages):
            return None
        if getattr(self.pages, "transform", None):
            return None
        numbers = np.arange(len(self.pages)).reshape(outer)
        if "C" not in self.axes:
            return numbers.reshape(-1, 1)
        numbers = np.moveaxis(numbers, self.axes.index("C"), -1)
        return numbers.reshape(-1, numbers.shape[-1])

    def page(self, number: int) -> Any:
        """Return a page with its own tags, where those may differ from the keyframe's."""
        page = self.pages[number]
        if page is None:
            raise BadSource("it is cut short, or lacks some of its planes")
        if page is not self.keyframe and self.kind in ("ome", "imagej", "shaped"):
            page = page if page.is_virtual else page.aspage()
            if (page.shape, page.dtype) != (self.keyframe.shape, self.keyframe.dtype):
                raise _unlike_error(self, series_of_page(page))
        _check_tags(page)
        return page


def series_of_page(page: Any, name: str = "") -> Series:
    """Make a series of one page."""
    _check_tags(page)
    return Series([page], page.keyframe, page.shape, page.axes, name=name)


def check_first_page(tiff: Any) -> None:
    """Refuse a file whose first page is garbled, or has lost a tag that gives the pixels meaning.

    tifffile drops a tag whose value lies past the end of a file that was cut short.
    """
    if not tiff.pages:
        raise BadSource("it is cut short, or holds no picture")
    page = tiff.pages.first
    _check_tags(page)
    sizes = tiff.tiff
    tiff.filehandle.seek(page.offset)
    (n_listed,) = struct.unpack(sizes.tagnoformat, tiff.filehandle.read(sizes.tagnosize))
    if n_listed > len(page.tags):
        entries = tiff.filehandle.read(n_listed * sizes.tagsize)
        listed = np.frombuffer(entries, tiff.byteorder + "u2", len(entries) // 2)
        lost = set(listed[:: sizes.tagsize // 2].tolist()).difference(page.tags.keys())
        if lost & _MEANINGFUL_TAGS:
            raise BadSource(f"it is cut short, or has lost tag {min(lost & _MEANINGFUL_TAGS)}")


def _check_tags(page: Any) -> None:
    """Refuse a page whose layout makes no sense. tifffile passes on whatever a tag holds."""
    tags = page.keyframe
    lengths = (*tags.shaped, tags.samplesperpixel)
    codes = (tags.compression, tags.photometric, tags.predictor, tags.fillorder, tags.planarconfig)
    segment = (tags.tilelength, tags.tilewidth, tags.rowsperstrip)
    orientation = tags.tags.valueof(ORIENTATION_TAG, 1)
    lists = (page.dataoffsets, page.databytecounts, tags.extrasamples)
    is_sound = all(isinstance(values, tuple | list) for values in lists)
    if is_sound:
        starts = (*page.dataoffsets[:1], *page.databytecounts[:1])
        numbers = (*lengths, *codes, *segment, orientation, *starts, *tags.extrasamples)
        is_sound = all(isinstance(n, int | np.integer) and n >= 0 for n in numbers)
    if not (is_sound and all(lengths) and page.dataoffsets):
        raise BadSource("it is empty, or its tags are damaged")
    if tags.dtype is None or tags.dtype.kind not in "buif":
        raise BadSource("its pixels are not real numbers of a supported type")


def find_levels(tiff: Any) -> tuple[list[list[Series]], list[Any]]:
    """Return the series of each level, the largest level first; and the pages that are masks."""
    if is_lone_page(tiff):  # Asking about dialects would take longer than decoding it.
        return [[series_of_page(tiff.pages.first)]], []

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
    """Make a series of each page, unless metadata relates the pages. Then return none.

    tifffile would judge such pages by a few of them, in a time that grows with their square.
    """
    if any(getattr(tiff, f"is_{dialect}", False) for dialect in _DIALECTS):
        return []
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
    _check_tags(series.keyframe)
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
            raise _unlike_error(largest, series)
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


def check_tiles_abut(tiff: Any, page: Any, level: int) -> None:
    """Refuse a level of a Ventana or Trestle slide whose tiles overlap. Its seams would repeat."""
    if not page.is_tiled:
        return
    overlaps = re.findall(
        r"TileJointInfo[^>]*Overlap[XY]=.-?[1-9]", str(page.tags.valueof(_XMP_TAG))
    )
    if listed := re.search(r"OverlapsXY=([ \d]+)", tiff.pages.first.description):
        overlaps += [n for n in listed[1].split()[2 * level : 2 * level + 2] if int(n)]
    if overlaps:
        raise BadSource(
            f"the tiles of its level {level} overlap, and stitching is not supported: pick a "
            "smaller level, or convert it with OpenSlide"
        )


def check_alike(level: list[Series]) -> None:
    """Refuse the series of a level unless they can be stacked."""
    layouts = [(each.stack, each.n_samples, each.keyframe.dtype) for each in level]
    for series, layout in zip(level, layouts, strict=True):
        if layout != layouts[0]:
            raise _unlike_error(level[0], series)


def _unlike_error(*pair: Series) -> BadSource:
    first, second = (f"{'x'.join(map(str, each.shape))} {each.keyframe.dtype}" for each in pair)
    return BadSource(
        f"it holds series of different shapes or types, {first} and {second}: save each in a file "
        "of its own"
    )
