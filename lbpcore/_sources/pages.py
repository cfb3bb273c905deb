"""An open source, and its 2-D pages with their masks and labels."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from lbpcore._readers.errors import SOURCE_ERRORS, BadSource, BadSourceType
from lbpcore._readers.images import LazyImage, ReadOptions, Role
from lbpcore._readers.opening import open_image, open_mask
from lbpcore._regions import walks
from lbpcore._regions.blocks import StreamedCounter
from lbpcore._regions.divisions import Cells
from lbpcore._sources.batch import Source, blamed
from lbpcore._util import inputs, threads
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.types import Array
from lbpcore._walk.plan import Plan

_STREAMED_PIXELS = 1 << 22  # A tiled image with fewer is quicker to decode whole.
_BLOCK_SHAPE = 256, 4096


class Page(NamedTuple):
    """One 2-D image, with any channels first.

    With `chunks`, the pixels, the mask and the labels may be lazy, and are read a block at a time.
    Without, they are arrays.
    """

    pixels: Any
    mask: Any = None
    labels: Any = None
    chunks: tuple[int, ...] | None = None

    @property
    def size(self) -> tuple[int, ...]:
        """The numbers of rows and columns."""
        return tuple(self.pixels.shape[-2:])

    def masked_stack(self) -> MaskedStack:
        """Check a page that has no chunks, for the engine."""
        mask = self.mask
        if mask is not None:
            mask = inputs.spread("mask", inputs.as_mask("mask", mask), self.pixels.shape)
        return inputs.split_no_data(self.pixels, mask)

    def streamed_counter(self, plan: Plan, workers: int) -> StreamedCounter:
        """Prepare to count a block at a time."""
        return StreamedCounter(plan, self.pixels, self.chunks or _BLOCK_SHAPE, self.mask, workers)

    def counter(self, plan: Plan, workers: int) -> walks.Counter:
        """Prepare to count, a block at a time if the page has chunks."""
        if self.chunks:
            return self.streamed_counter(plan, workers)
        walks.check(plan, self.pixels.shape, self.pixels.dtype)
        return walks.ArrayCounter(plan, self.masked_stack(), workers)

    def coverage(self, rows: Cells, cols: Cells) -> Array:
        """Measure the share of each window that is under the mask, and has data in some channel."""
        has_no_data = inputs.is_masked(self.pixels) or getattr(self.pixels, "is_masked", False)
        if self.mask is None and not has_no_data:
            return np.ones((len(rows.starts), len(cols.starts)))
        tops = rows.first_pixels
        bottoms = rows.edges[rows.stops]
        lefts = cols.first_pixels
        rights = cols.edges[cols.stops]
        counts = np.zeros((len(tops), len(lefts)), np.int64)
        bands = _spans(tops[0], bottoms[-1], _BLOCK_SHAPE[0])
        strips = _spans(lefts[0], rights[-1], _BLOCK_SHAPE[1])
        for (top, bottom), (left, right) in product(bands, strips):
            usable = self._usable(np.s_[..., top:bottom, left:right], has_no_data)
            if usable.any():
                down, in_rows = _sum_between(usable, tops - top, bottoms - top)
                across, in_windows = _sum_between(in_rows.T, lefts - left, rights - left)
                counts[down, across] += in_windows.T
        return counts / np.outer(bottoms - tops, rights - lefts)

    def _usable(self, area: Any, has_no_data: bool) -> Array:
        """Mark the pixels of an area that are under the mask and have data."""
        usable: Any = True
        if self.mask is not None:
            usable = inputs.as_mask("mask", self.mask[area]) != 0
        if has_no_data and np.any(usable):
            missing = np.ma.getmaskarray(self.pixels[area])
            usable = usable & ~(missing.all(axis=0) if missing.ndim == 3 else missing)
        return usable


def _spans(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    return [(start + low, start + high) for low, high in threads.blocks(stop - start, size)]


def _sum_between(values: Array, starts: Array, stops: Array) -> tuple[slice, Array]:
    """Sum ranges of an array's rows. The ranges are sorted, and may overlap or overhang.

    Return which of the ranges touch the array, and their sums.
    """
    touching = slice(stops.searchsorted(0, "right"), starts.searchsorted(len(values)))
    totals = np.zeros((len(values) + 1, values.shape[1]), np.int32)
    np.cumsum(values, axis=0, dtype=np.int32, out=totals[1:])
    ends = stops[touching].clip(max=len(values))
    return touching, totals[ends] - totals[starts[touching].clip(min=0)]


class OpenSource:
    """A source whose headers have been read. As a context manager, it names itself in errors."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.name: str = source.name
        self.options = options
        self.mask: LazyImage | None = None
        self.labels: LazyImage | None = None
        self.image: LazyImage = _NOT_OPEN
        try:
            if isinstance(source.image, Exception):
                raise source.image
            if source.image is None or type(source.image) is dict:
                what = "None" if source.image is None else "a dict"
                raise BadSourceType(f"it is {what}, and not a path, an array or a file's bytes")
            self.image = open_image(source.image, options, self.name)
            if source.mask is not None:
                self.mask = self._open_beside(source.mask, "mask")
            if source.labels is not None:
                self.labels = self._open_beside(source.labels, "labels")
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        self.n_pages = math.prod(self.image.stack)
        self.n_pixels = self.n_pages * math.prod(self.image.size)

    def _open_beside(self, given: Any, role: Role) -> LazyImage:
        if isinstance(given, Exception):
            raise given
        return open_mask(given, self.image, self.options, role)

    @property
    def is_large(self) -> bool:
        """Whether the image has chunks, and is too large to decode whole."""
        if not self.image.chunks:
            return False
        return math.prod(self.image.size) > min(_STREAMED_PIXELS, self.options.max_pixels)

    def refuse_stack(self) -> None:
        """Raise the error for a stack, where one image is wanted."""
        raise BadSource(
            f"it holds {self.n_pages} pages or frames, and each source must be "
            "one image here: extract_to gives a row for each, and LBPTOP describes a volume"
        )

    def only_page(self) -> Page:
        """Return the one page of a source that must not be a stack."""
        if self.image.stack:
            self.refuse_stack()
        return self.page(0)

    def pages(self) -> Iterator[Page]:
        """Yield each page of the flattened stack."""
        return map(self.page, range(self.n_pages))

    def page(self, index: int) -> Page:
        """Return a page. With a mask or labels, a tiled file decodes only the tiles under them."""
        has_regions = self.mask is not None or self.labels is not None
        is_streamed = self.is_large or (has_regions and self.image.is_tiled_file)

        def page_of(image: LazyImage | None) -> Any:
            if image is None:
                return None
            if not (image.stack or is_streamed):
                return image.read()
            page = image.page(index if image.stack else 0)
            return page if is_streamed else page[..., :, :]

        chunks = self.image.chunks if is_streamed else None
        return Page(page_of(self.image), page_of(self.mask), page_of(self.labels), chunks)

    def close(self) -> None:
        """Close any files that are still open."""
        self.image.close()
        if self.mask is not None:
            self.mask.close()
        if self.labels is not None:
            self.labels.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if isinstance(error, SOURCE_ERRORS) and (named := blamed(self.name, error)) is not error:
            raise named


_NOT_OPEN = LazyImage((), (0, 0), None)
