"""From loaded sources to rows of features."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lbpcore._batch.loading import Image, Loaded
from lbpcore._batch.sources import FAILURES, Batch, NotOneRow, Source, is_path
from lbpcore._descriptors.base import Descriptor, check_can_count, check_descriptor
from lbpcore._engine.walker import count_listed
from lbpcore._execution import histograms, inputs, objects
from lbpcore._execution.regions import check_regions, divide
from lbpcore._io.images import MAX_PIXELS, ReadOptions
from lbpcore._io.opening import open_image
from lbpcore._util import checks, machine, threads
from lbpcore._util.types import Array

_PIECE_BYTES = 1 << 24
_HELD_PIXELS = 1 << 19  # decoded, and waiting to be counted together


class Settings(NamedTuple):
    """All that decides the rows, but for the descriptor and the sources."""

    grid: Any = None
    window: Any = None
    step: Any = None
    norm: str | None = "l1"
    channel_axis: int | None = None
    level: int = 0


class Rows(NamedTuple):
    """Some of a source's rows, with where each comes from."""

    features: Array
    page: int | None = None
    positions: Array | None = None
    labels: Array | None = None


class Described(NamedTuple):
    """A row for each source of a batch, except those in `failures`."""

    rows: Any
    failures: dict[int, Exception]


class Describer:
    """A descriptor with checked settings."""

    def __init__(
        self,
        descriptor: Descriptor,
        settings: Settings,
        max_pixels: float = MAX_PIXELS,
        has_labels: bool = False,
    ) -> None:
        self.descriptor = check_descriptor("descriptor", descriptor)
        grid, window, step, norm, channel_axis, level = settings
        n_axes, self.dtype = descriptor._n_axes, np.dtype(histograms.result_dtype(norm))
        inputs.check_batch_axis(channel_axis)
        check_regions(grid, window, step, has_labels or None, n_axes)
        self.settings = Settings(
            None if grid is None else checks.sizes("grid", grid, n_axes),
            None if window is None else checks.sizes("window", window),
            None if window is None else checks.sizes("step", window if step is None else step),
            norm,
            channel_axis,
            checks.integer("level", level, 0),
        )
        self.request = ReadOptions(channel_axis, self.settings.level, max_pixels, n_axes)
        self.width = math.prod(self.settings.grid or ()) * descriptor.n_bins  # for one channel

    def check_ready(self) -> None:
        """What is wrong with the descriptor is no source's fault."""
        check_can_count(self.descriptor)
        machine.check_fits((1, self.width), np.int64, histograms.ADVICE)

    def with_descriptor(self, descriptor: Descriptor) -> "Describer":
        return Describer(descriptor, self.settings, self.request.max_pixels)

    def names(self, n_channels: int) -> Array:
        grid = self.settings.grid
        machine.check_fits((n_channels * self.width, 64), np.int64, histograms.ADVICE)
        channels = [f"ch{c}_" for c in range(n_channels)] if self.request.channel_axis else [""]
        cell = "r{}c{}_" if len(grid or ()) == 2 else "t{}r{}c{}_"
        cells = [cell.format(*index) for index in np.ndindex(grid)] if grid else [""]
        return np.array(list(map("".join, product(channels, cells, self.descriptor.bin_names()))))

    def load(self, source: Source) -> Loaded:
        return Loaded(source, self.request)

    def n_channels(self, source: Source) -> int:
        try:
            with self.load(source) as loaded:
                return int(loaded.page(0).pixels.shape[0])
        except FAILURES as error:
            raise source.blame(error) from None

    def rows(self, batch: Batch, workers: int, takes_slides: bool = True) -> Described:
        """One for each source."""
        failures: dict[int, Exception] = {}
        is_plain = batch.masks is None and not self.request.channel_axis and not self.request.level
        if is_plain and self.descriptor._n_axes == 2:
            rows, left = self._small_rows(batch, failures)
        else:
            rows, left = [None] * len(batch.images), dict(enumerate(batch.images))
        for index, image in left.items():
            source = batch.source(index)
            try:
                with self.load(source._replace(image=image)) as loaded:
                    if loaded.is_large and not takes_slides:
                        raise NotOneRow("it is a slide")
                    rows[index] = self._row(loaded, workers)
            except FAILURES as error:
                failures[index] = source.blame(error)
        return Described(rows, failures)

    def _small_rows(
        self, batch: Batch, failures: dict[int, Exception]
    ) -> tuple[Any, dict[int, Any]]:
        """Plain images, counted together. Also gives those that are left, by index."""
        plan, grid = self.descriptor._counting_plan, self.settings.grid or (1, 1)
        counts = machine.allocate((len(batch.images), self.width), np.int64, histograms.ADVICE)
        left: dict[int, Any] = {}
        for first, images in self._decoded(batch, failures):
            for index in count_listed(plan, images, grid, counts[first:]):
                if first + index not in failures:
                    image = images[index]
                    is_decoded = isinstance(image, np.ndarray) and image.size < _HELD_PIXELS
                    left[first + index] = image if is_decoded else batch.images[first + index]
        return histograms.normalised(plan, counts, self.settings.norm), left

    def _decoded(
        self, batch: Batch, failures: dict[int, Exception]
    ) -> Iterator[tuple[int, list[Any]]]:
        """Runs of the images, with the small files among them decoded."""
        if not is_path(batch.images[0]):
            yield 0, batch.images
            return
        first, images, n_pixels = 0, [], 0
        for index, image in enumerate(batch.images):
            try:
                if is_path(image):
                    with open_image(image, self.request) as file:
                        size = file.size[0] * file.size[1]
                        if not file.stack and size < min(_HELD_PIXELS, self.request.max_pixels):
                            image, n_pixels = file.read(), n_pixels + size
            except FAILURES as error:
                failures[index] = batch.source(index).blame(error)
            images.append(image)
            if n_pixels > _HELD_PIXELS or index == len(batch.images) - 1:
                yield first, images
                first, images, n_pixels = index + 1, [], 0

    def _row(self, loaded: Loaded, workers: int) -> Array:
        if self.descriptor._n_axes == 3:
            if len(loaded.image.stack) > 1:
                loaded.only_image()
            return next(self._of_volumes(loaded, workers)).features[0]
        return self._of_image(loaded.only_image(), workers)

    def _of_image(self, image: Image, workers: int) -> Array:
        plan, grid, norm = self.descriptor._counting_plan, self.settings.grid, self.settings.norm
        if not image.tile:
            found = histograms.histogram(
                plan, image.masked_stack(), grid=grid, norm=norm, workers=workers
            )
            return found.ravel()
        rows, cols = (d.cells() for d in divide(image.pixels.shape, grid, None, None, None)[1])
        return self._filled(image.counter(plan, workers), rows, cols, workers).ravel()

    def _filled(self, counter: Any, rows: Any, cols: Any, workers: int) -> Array:
        shape = counter.count, len(rows.starts), len(cols.starts), self.descriptor.n_bins
        out = machine.allocate(shape, self.dtype, histograms.ADVICE)
        histograms.fill_regions(counter, rows, cols, self.settings.norm, out, workers)
        return out

    def n_bytes(self, loaded: Loaded) -> int:
        """Of a source's rows, at the least: its channels and labels are not known yet."""
        stack, (_, window, step, *_) = loaded.image.stack, self.settings
        regions = divide(loaded.image.size, None, window, step, None)[0]
        pages = stack[:-1] if self.descriptor._n_axes == 3 else stack
        return math.prod((*pages, *regions, self.width, self.dtype.itemsize))

    def all_rows(self, loaded: Loaded, workers: int) -> Iterator[Rows]:
        """For each page, window or label, a bounded piece at a time."""
        if self.descriptor._n_axes == 3:
            yield from self._of_volumes(loaded, workers)
            return
        plan, norm = self.descriptor._counting_plan, self.settings.norm
        for number, image in enumerate(loaded.pages()):
            page = number if loaded.image.stack else None
            if image.labels is not None:
                walk = image.streamed(plan, workers)
                for labels, counts in objects.count(walk, image.labels, _PIECE_BYTES, workers):
                    yield Rows(
                        _by_region(histograms.normalised(plan, counts, norm)), page, None, labels
                    )
            elif self.settings.window:
                yield from self._of_windows(image, page, workers)
            else:
                yield Rows(self._of_image(image, workers)[None], page)

    def _of_windows(self, image: Image, page: int | None, workers: int) -> Iterator[Rows]:
        _, window, step, *_ = self.settings
        (n_rows, n_cols), divisions = divide(image.pixels.shape, None, window, step, None)
        rows, cols = (division.cells() for division in divisions)
        counter = image.counter(self.descriptor._counting_plan, workers)
        at_once = _PIECE_BYTES // (self.dtype.itemsize * counter.count * self.width)
        for band, strip in product(
            threads.blocks(n_rows, at_once // n_cols), threads.blocks(n_cols, at_once)
        ):
            out = self._filled(counter, rows.part(*band), cols.part(*strip), workers)
            places = np.mgrid[slice(*band), slice(*strip)].reshape(2, -1).T * step
            yield Rows(_by_region(out.reshape(len(out), len(places), -1)), page, places)

    def _of_volumes(self, loaded: Loaded, workers: int) -> Iterator[Rows]:
        stack, has_channels = loaded.image.stack, self.request.channel_axis is not None
        if not stack:
            raise ValueError("it is one 2-D image, and the descriptor takes volumes")
        shape, voxels = stack + loaded.image.size, loaded.image.read()
        mask = labels = None
        if loaded.mask is not None:
            mask = np.broadcast_to(inputs.as_mask("mask", loaded.mask.read()), shape)
        if loaded.labels is not None:
            labels = np.broadcast_to(inputs.as_labels(loaded.labels.read()), shape)
        for number, index in enumerate(np.ndindex(stack[:-1])):
            present, dense = (None, None) if labels is None else objects.renumbered(labels[index])
            found = self.descriptor.histogram(
                voxels[index],
                grid=self.settings.grid,
                labels=dense,
                mask=None if mask is None else mask[index],
                norm=self.settings.norm,
                channel_axis=-3 if has_channels else None,
                workers=workers,
            )
            features = (
                found.reshape(1, -1)
                if dense is None
                else _by_region(found if has_channels else found[None])
            )
            yield Rows(features, number if len(stack) > 1 else None, None, present)


def _by_region(found: Array) -> Array:
    """From (channel, region, bin) to a row for each region."""
    return found.swapaxes(0, 1).reshape(found.shape[1], found.shape[0] * found.shape[2])


class Channels:
    """The first good source says how many channels they all have."""

    def __init__(self, describer: Describer, count: int | None = None) -> None:
        self.width, self.count = describer.width, count if describer.request.channel_axis else 1

    def check(self, n_features: int) -> None:
        self.count = self.count or n_features // self.width
        if n_features != self.count * self.width:
            raise ValueError(
                f"it has {n_features // self.width} channels, but earlier ones have {self.count}"
            )
