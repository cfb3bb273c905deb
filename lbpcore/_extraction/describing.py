"""From an open source to its rows of features."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lbpcore._descriptors import (
    Descriptor,
    check_can_count,
    check_descriptor,
    counting_plan_of,
    n_axes_of,
)
from lbpcore._extraction.rows import Rows, rows_of_one_source
from lbpcore._readers import MAX_PIXELS, SOURCE_ERRORS, BadSource, ReadOptions
from lbpcore._regions import (
    ADVICE,
    Counter,
    Division,
    Windows,
    by_region,
    check_regions,
    count_present,
    divide,
    histogram,
    normalised,
    region_histograms,
    renumbered,
    result_dtype,
)
from lbpcore._scheduling import map_pages
from lbpcore._sources import OpenSource, Page, Source
from lbpcore._util import checks, inputs, machine
from lbpcore._util.types import Array
from lbpcore._walk import Plan, count_listed

_PAGE_BYTES = 1 << 22


class Settings(NamedTuple):
    """All that decides the rows, apart from the descriptor and the sources."""

    grid: Any = None
    window: Any = None
    step: Any = None
    norm: str | None = "l1"
    channel_axis: int | None = None
    level: int = 0
    min_coverage: float = 0


class Describer:
    """A descriptor with checked settings.

    Attributes
    ----------
    dtype : numpy.dtype
        The features' type.
    width : int
        The number of features for one channel.
    has_labels : bool
        Whether every source must have labels, and gets a row for each.
    """

    def __init__(
        self,
        descriptor: Descriptor | str,
        settings: Settings,
        max_pixels: float = MAX_PIXELS,
        has_labels: bool = False,
    ) -> None:
        self.descriptor = descriptor = check_descriptor("descriptor", descriptor)
        self.dtype = np.dtype(result_dtype(settings.norm))
        self.has_labels = has_labels
        n_axes = n_axes_of(descriptor)
        self.settings = _checked(settings, has_labels, n_axes)
        self.options = ReadOptions(settings.channel_axis, self.settings.level, max_pixels, n_axes)
        self.width = math.prod(self.settings.grid or ()) * descriptor.n_bins

    @property
    def plan(self) -> Plan:
        """The plan of a descriptor that takes 2-D images."""
        return counting_plan_of(self.descriptor)

    @property
    def has_channels(self) -> bool:
        """Whether each channel is described, and not the grey image."""
        return self.settings.channel_axis is not None

    @property
    def takes_volumes(self) -> bool:
        """Whether the descriptor reads a stack as one volume."""
        return self.options.n_axes == 3

    def check_ready(self) -> None:
        """Raise what is wrong with the descriptor, so that no source is blamed for it."""
        check_can_count(self.descriptor)
        machine.check_fits((1, self.width), np.int64, ADVICE)

    def with_descriptor(self, descriptor: Descriptor) -> "Describer":
        """Make a copy with another descriptor."""
        return Describer(descriptor, self.settings, self.options.max_pixels, self.has_labels)

    def names(self, n_channels: int) -> Array:
        """Name each feature, by its channel, its cell and its bin."""
        grid = self.settings.grid
        machine.check_fits((n_channels * self.width, 64), np.int64, ADVICE)
        channels = [f"ch{c}_" for c in range(n_channels)] if self.has_channels else [""]
        cell = "t{}r{}c{}_" if self.takes_volumes else "r{}c{}_"
        cells = [cell.format(*index) for index in np.ndindex(grid)] if grid else [""]
        return np.array(list(map("".join, product(channels, cells, self.descriptor.bin_names()))))

    def open(self, source: Source) -> OpenSource:
        """Read a source's headers."""
        return OpenSource(source, self.options)

    def n_channels(self, source: Source) -> int:
        """Count the channels that a source's rows would have."""
        if not self.has_channels:
            return 1
        with self.open(source) as opened:
            return int(opened.page(0).pixels.shape[0])

    def n_bytes(self, opened: OpenSource) -> int:
        """Estimate the size of a source's rows. Its channels and labels are not known yet."""
        settings = self.settings
        stack = opened.image.stack
        shape = stack[:-1] if self.takes_volumes else stack
        if settings.window:
            shape += self._divide(opened.image.size)[0]
        return math.prod(shape) * self.width * self.dtype.itemsize

    def rows_of_small_images(
        self, images: Any, masks: Array | None, workers: int
    ) -> tuple[Array, list[int]]:
        """Describe plain images in one call, which for small ones is several times as quick.

        `images` is a stack, with its axes as the user gave them and perhaps a stack of masks; or a
        list of arrays, with any channels first.

        Return a row for each, and the indices of those that are left for `rows_of`, because they
        are too large or have something wrong.
        """
        grid = self.settings.grid
        norm = self.settings.norm
        if isinstance(images, np.ndarray):
            try:
                found = self.descriptor.histogram(
                    images,
                    grid=grid,
                    mask=masks,
                    norm=norm,
                    channel_axis=self.settings.channel_axis,
                    workers=workers,
                )
            except SOURCE_ERRORS:
                return np.empty(0), list(range(len(images)))
            return found.reshape(len(images), -1), []
        planes = [plane for image in images for plane in image] if self.has_channels else images
        counts = machine.allocate((len(planes), self.width), np.int64, ADVICE)
        left = count_listed(self.plan, planes, grid or (1, 1), counts)
        features = normalised(self.plan, counts, norm).reshape(len(images), -1)
        return features, sorted({index * len(images) // len(planes) for index in left})

    def rows_of(self, opened: OpenSource, workers: int) -> Iterator[Rows]:
        """Yield a row for each page, window or label, in at least one block of bounded size."""
        if self.has_labels and opened.labels is None:
            raise BadSource("it has no labels")
        if opened.labels is not None and not self.has_labels:
            raise BadSource("it has labels, which need extract_to, and labels for every source")
        if self.takes_volumes:
            yield from self._rows_of_volumes(opened, workers)
            return
        rows_of_page = partial(self._rows_of_page, opened)
        # A thread holds all of its page's rows. A larger page keeps every thread busy by itself.
        if opened.is_large or self.n_bytes(opened) > opened.n_pages * _PAGE_BYTES:
            for index in range(opened.n_pages):
                yield from rows_of_page(index, workers)
        else:
            yield from map_pages(rows_of_page, opened.n_pages, workers)

    def _rows_of_page(self, opened: OpenSource, index: int, workers: int) -> Iterable[Rows]:
        page = opened.page(index)
        number = index if opened.image.stack else None
        if self.has_labels:
            return self._rows_of_labels(page, number, workers)
        if self.settings.window:
            return self._rows_of_windows(page, number, workers)
        return [rows_of_one_source(self.row_of(page, workers), number)]

    def row_of(self, page: Page, workers: int) -> Array:
        """Describe a page that has no windows or labels, as a matrix of one row."""
        grid = self.settings.grid
        norm = self.settings.norm
        if not page.chunks:
            stack = page.masked_stack()
            found = histogram(self.plan, stack, grid=grid, norm=norm, workers=workers)
        else:
            rows, cols = (each.cells() for each in divide(page.size, grid, None, None, None)[1])
            found = region_histograms(self.counter(page, workers), rows, cols, norm, workers)
        return found.reshape(1, -1)

    def counter(self, page: Page, workers: int) -> Counter:
        """Prepare to count a page's channels."""
        return Counter(self.plan, page.blocks(), workers)

    def windows(self, page: Page, workers: int) -> Windows:
        """Lay the windows out over a page."""
        settings = self.settings
        rows, cols = (each.cells() for each in self._divide(page.size)[1])
        counter = self.counter(page, workers)
        return Windows(counter, rows, cols, settings.norm, settings.min_coverage)

    def _divide(self, size: tuple[int, ...]) -> tuple[tuple[int, ...], list[Division]]:
        return divide(size, None, self.settings.window, self.settings.step, None)

    def _rows_of_labels(self, page: Page, number: int | None, workers: int) -> Iterator[Rows]:
        counter = self.counter(page, workers)
        no_rows = np.empty((0, counter.count * self.width), self.dtype)  # There may be no label.
        yield rows_of_one_source(no_rows, number, labels=np.empty(0, np.int64))
        for labels, counts in count_present(counter, page.labels, workers):
            features = by_region(normalised(self.plan, counts, self.settings.norm))
            yield rows_of_one_source(features, number, labels=labels.astype(np.int64))

    def _rows_of_windows(self, page: Page, number: int | None, workers: int) -> Iterator[Rows]:
        for (rows, cols), is_covered, features in self.windows(page, workers).bands(workers):
            indices = np.argwhere(is_covered) + np.array([rows.start, cols.start])
            yield rows_of_one_source(features, number, indices * self.settings.step)

    def _rows_of_volumes(self, opened: OpenSource, workers: int) -> Iterator[Rows]:
        stack = opened.image.stack
        if not stack:
            raise BadSource("it is one 2-D image, and the descriptor takes volumes")
        shape = stack + opened.image.size
        voxels = opened.image.read()
        mask = labels = None
        if opened.mask is not None:
            mask = np.broadcast_to(inputs.as_mask("mask", opened.mask.read()), shape)
        if opened.labels is not None:
            labels = np.broadcast_to(inputs.as_labels(opened.labels.read()), shape)
        for number, index in enumerate(np.ndindex(stack[:-1])):
            present, dense = (None, None) if labels is None else renumbered(labels[index])
            found = self.descriptor.histogram(
                voxels[index],
                grid=self.settings.grid,
                labels=dense,
                mask=None if mask is None else mask[index],
                norm=self.settings.norm,
                channel_axis=-3 if self.has_channels else None,
                workers=workers,
            )
            if present is None:
                features = found.reshape(1, -1)
            else:
                features = by_region(found if self.has_channels else found[None])
                present = present.astype(np.int64)
            yield rows_of_one_source(features, number if len(stack) > 1 else None, None, present)


def _checked(settings: Settings, has_labels: bool, n_axes: int) -> Settings:
    """Refuse settings that suit no image, and give each size for every axis."""
    grid = settings.grid
    window = settings.window
    step = settings.step
    inputs.check_batch_axis(settings.channel_axis)
    check_regions(grid, window, step, has_labels or None, n_axes)
    min_coverage = checks.real("min_coverage", settings.min_coverage, 0, 1)
    if min_coverage and window is None:
        raise ValueError("min_coverage needs a window")
    if window is not None:
        step = checks.sizes("step", window if step is None else step)
        window = checks.sizes("window", window)
    return settings._replace(
        grid=None if grid is None else checks.sizes("grid", grid, n_axes),
        window=window,
        step=step,
        level=checks.integer("level", settings.level, 0),
        min_coverage=min_coverage,
    )
