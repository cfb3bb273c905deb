"""A series of TIFF pages that make up one array, and reading one whole."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats.tiff import segments
from lbpcore._readers.formats.tiff.header import are_alike, check_tags, orientation_of
from lbpcore._readers.formats.tiff.segments import check_within_file, whole_area
from lbpcore._readers.images import paste
from lbpcore._readers.samples import is_sideways
from lbpcore._util.types import Array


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
    sublevels: Sequence["Series"] = ()
    size: tuple[int, ...] = field(init=False)
    stack: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        lengths = zip(self.axes, self.shape, strict=True)
        self.stack = tuple([n for axis, n in lengths if axis not in "CYXS" and n > 1])
        self.size = self.shape[self.axes.index("Y")], self.shape[self.axes.index("X")]
        if is_sideways(orientation_of(self.keyframe)):
            self.size = self.size[::-1]

    @property
    def n_samples(self) -> int:
        """The number of values in a pixel, over all channels."""
        return math.prod(self.shape) // math.prod(self.stack + self.size)

    @property
    def is_paged(self) -> bool:
        """Whether each channel of each image is one page, and so can be read without the rest."""
        if self.kind == "generic":
            return bool(self.keyframe.imagedepth == 1)
        return self._page_numbers is not None

    def pages_of(self, index: int) -> list[Any]:
        """Return the page of each channel, for one image of a paged series' flattened stack."""
        if self.kind == "generic":
            return list(self.pages)
        assert self._page_numbers is not None
        return [self.page(number) for number in self._page_numbers[index].tolist()]

    @cached_property
    def _page_numbers(self) -> Array | None:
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

    @cached_property
    def _listed_pages(self) -> list[Any]:
        """The pages. tifffile would read an uncompressed stack's tags again at each visit."""
        with self.keyframe.parent.filehandle.lock:
            return list(self.pages)

    @cached_property
    def has_alike_pages(self) -> bool:
        """Whether the keyframe's tags hold for every page."""
        return self.kind == "uniform" or are_alike(self._listed_pages, self.keyframe)

    def page(self, number: int) -> Any:
        """Return a page with its own tags, where those may differ from the keyframe's."""
        with self.keyframe.parent.filehandle.lock:
            page = self._listed_pages[number]
            if page is None:
                raise BadSource("it is cut short, or lacks some of its planes")
            if self.kind in ("ome", "imagej", "shaped") and not self.has_alike_pages:
                page = page if page.is_virtual else page.aspage()
                if (page.shape, page.dtype) != (self.keyframe.shape, self.keyframe.dtype):
                    raise unlike_error(self, series_of_page(page))
        check_tags(page)
        return page


def series_of_page(page: Any) -> Series:
    """Make a series of one page."""
    check_tags(page)
    return Series([page], page.keyframe, page.shape, page.axes)


def unlike_error(*pair: Series) -> BadSource:
    """Make the error for two series that cannot be stacked."""
    first, second = (f"{'x'.join(map(str, each.shape))} {each.keyframe.dtype}" for each in pair)
    return BadSource(
        f"it holds series of different shapes or types, {first} and {second}: save each in a file "
        "of its own"
    )


def check_stackable(level: list[Series]) -> None:
    """Refuse the series of a level unless they can be stacked."""
    layouts = [(each.stack, each.n_samples, each.keyframe.dtype) for each in level]
    for series, layout in zip(level, layouts, strict=True):
        if layout != layouts[0]:
            raise unlike_error(level[0], series)


def read_channels(series: Series) -> list[Array]:
    """Decode a whole series. Each channel has the stack's axes, rows, columns and samples."""
    keyframe = series.keyframe
    is_in_its_pages = len(series.pages) * keyframe.size == math.prod(series.shape)
    is_special = keyframe.imagedepth > 1 or getattr(series.pages, "transform", None)
    is_one_array = series.has_alike_pages and getattr(series.pages, "dataoffset", None)
    if is_special or is_one_array or not is_in_its_pages:
        stored = _read_with_tifffile(series)
    else:
        pages = map(series.page, range(len(series.pages)))
        read = (segments.read_area(page, *whole_area(keyframe)) for page in pages)
        stored = gather(read, (len(series.pages),))
        if keyframe.shaped[0] > 1:
            stored = np.moveaxis(stored, -1, 1)
    axes = series.axes + "".join(axis for axis in "CS" if axis not in series.axes)
    stored = stored.reshape(series.shape + (1,) * (len(axes) - len(series.axes)))
    stored = np.moveaxis(stored, [axes.index(axis) for axis in "CYXS"], [0, -3, -2, -1])
    return [channel.reshape(series.stack + channel.shape[-3:]) for channel in stored]


def _read_with_tifffile(series: Series) -> Array:
    """Read a series that lies in the file as one array, or has a depth or a transform."""
    keyframe = series.keyframe
    if offset := getattr(series.pages, "dataoffset", None):
        check_within_file(keyframe, offset, math.prod(series.shape) * keyframe.dtype.itemsize)
    else:
        for page in map(series.page, range(len(series.pages))):
            for place in zip(page.dataoffsets, page.databytecounts, strict=False):
                check_within_file(page, *place)
    with keyframe.parent.filehandle.lock:
        stored = (keyframe if series.kind == "generic" else series.pages).asarray(maxworkers=1)
    if stored.size != math.prod(series.shape):
        raise BadSource("it is cut short, or lacks some of its planes")
    return stored


def gather(pieces: Iterator[Array], stack: tuple[int, ...]) -> Array:
    """Stack arrays as they come, so that they are never all in memory twice."""
    for index, piece in zip(np.ndindex(stack), pieces, strict=True):
        if not any(index):
            gathered = np.empty(stack + piece.shape, piece.dtype)
        if (stack + piece.shape, piece.dtype) != (gathered.shape, gathered.dtype):
            raise BadSource("its pages differ in shape or type: save each in a file of its own")
        gathered = paste(piece, gathered, index)
    return gathered
