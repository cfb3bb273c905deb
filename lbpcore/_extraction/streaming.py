"""The one loop from sources to rows, which every function and command that takes a batch uses."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from lbpcore._extraction.describing import Describer
from lbpcore._extraction.rows import Rows, concatenate, join_as_source
from lbpcore._readers import SOURCE_ERRORS, BadSource
from lbpcore._scheduling import Budget, Deferred, Reuse, Schedule, ordered_map
from lbpcore._sources import (
    NO_FINGERPRINT,
    Batch,
    Failure,
    OpenSource,
    Source,
    Sources,
    blamed,
    fingerprint,
)
from lbpcore._util.types import Array

_HELD_PIXELS = 1 << 19  # This many may wait, decoded, to be counted together.
_PART_BYTES_A_SECOND = 1 << 30  # It is about the pace of the quickest descriptors.
_STACKED_PIXELS = 1 << 15  # A larger array takes longer to copy than to open.
_ONE_ROW = np.ones(1, np.int64)
_N_AXES = attrgetter("ndim")


class LargeSource(NamedTuple):
    """A notice that the next source's rows will take at least this many bytes."""

    n_bytes: int


@dataclass(frozen=True)
class DescribeBatch:
    """The work of describing a batch, wherever it runs.

    Attributes
    ----------
    describer : Describer
    takes_stacks : bool
        Whether a stack gives rows for each page. Otherwise it is a bad source.
    takes_names, takes_fingerprints : bool
        Whether the rows come with their sources' names, and with their fingerprints.
    store : callable or None
        It takes each block of rows in the worker, and returns what the caller gets in its place.
    """

    describer: Describer
    takes_stacks: bool = False
    takes_names: bool = False
    takes_fingerprints: bool = False
    store: Callable[[Rows], Any] | None = None

    def __call__(self, batch: Batch, budget: Budget) -> Generator[Any, None, None]:
        describing = _Describing(self, batch, budget)
        for result in _merged(describing.results()):
            if isinstance(result, Rows):
                describing.identify(result)
                yield self.store(result) if self.store else result
            else:
                yield result


def describe(
    work: DescribeBatch,
    sources: Sources,
    schedule: Schedule,
    n_channels: int | None = None,
    reuse: Reuse | None = None,
) -> Generator[Any, None, None]:
    """Yield, in order, blocks of `Rows`, each `Failure`, and a notice of each `LargeSource`.

    A source fails unless it has `n_channels`, which by default is what the first good one has.
    """
    describer = work.describer
    describer.check_ready()
    width = describer.width
    if not describer.has_channels:
        n_channels = 1
    with closing(ordered_map(work, sources, schedule, reuse)) as results:
        for batch, result in results:
            if isinstance(result, Failure | LargeSource):
                yield result
            elif n_channels is None or result.n_features == n_channels * width:
                if not result.is_partial:
                    n_channels = result.n_features // width
                yield result
            elif not result.is_partial:
                error = BadSource(
                    f"it has {result.n_features // width} channels, but earlier ones have "
                    f"{n_channels}"
                )
                for number in map(int, result.numbers):
                    name = batch.name(number - batch.first)
                    yield Failure(number, name, blamed(name, error))


class _Describing:
    """One batch on its way to rows. Each source is opened once, and its header picks its route."""

    def __init__(self, work: DescribeBatch, batch: Batch, budget: Budget) -> None:
        self.work = work
        self.describer = describer = work.describer
        self.batch = batch
        self.budget = budget
        self.fingerprints = [NO_FINGERPRINT] * len(batch)
        has_regions = describer.has_labels or describer.settings.window
        self.has_no_regions = not (has_regions or describer.takes_volumes)
        usual_channels = 3 if describer.has_channels else 1
        self.row_bytes = usual_channels * describer.width * describer.dtype.itemsize

    def results(self) -> Iterator[Any]:
        """Yield the results for as many sources as the budget allows."""
        budget = self.budget
        for batch in self._parts():
            images, masks = self._plain_arrays(batch)
            if images is None:
                results = budget.each_source(batch, self._open, self._route)
                yield from self._count_small_images_together(results)
            else:
                budget.n_sources += len(batch)
                budget.n_bytes += len(batch) * self.row_bytes
                yield from self._count_together(images, batch.first, masks)
            if budget.is_spent:
                return

    def _parts(self) -> Iterator[Batch]:
        """Cut a batch of arrays into parts that are quick, since counting one cannot be stopped."""
        batch = self.batch
        if not isinstance(batch.images[0], np.ndarray):
            yield batch
            return
        longest = max(1, int(min(self.budget.max_bytes / self.row_bytes, len(batch))))
        part_bytes = self.budget.max_seconds * _PART_BYTES_A_SECOND
        ends = batch.sizes().cumsum()
        start = 0
        while start < len(batch):
            stop = int(ends.searchsorted(ends[start] + part_bytes))
            stop = min(stop, start + longest)
            yield batch.part(start, stop)
            start = stop

    def identify(self, rows: Rows) -> None:
        """Fill in the names of the sources, and their fingerprints, if those are wanted."""
        if self.work.takes_names:
            rows.names = list(map(self.batch.name, (rows.numbers - self.batch.first).tolist()))
        if self.work.takes_fingerprints:
            found = self.fingerprints[rows.first - self.batch.first :][: len(rows.numbers)]
            rows.fingerprints = b"".join(found)

    def _plain_arrays(self, batch: Batch) -> tuple[Any, Array | None]:
        """Return a batch's images and masks if they are arrays that need no opening.

        The images are a stack or, without masks, perhaps a list. Otherwise they are None.
        """
        if not self.has_no_regions or batch.labels is not None or self.describer.settings.level:
            return None, None
        images = batch.images
        has_channels = self.describer.has_channels
        if batch.masks is None and not has_channels and _is_list_of_arrays(images, 2):
            return list(images), None
        masks = None if batch.masks is None else _as_stack(batch.masks, 2)
        if masks is None and batch.masks is not None:
            return None, None
        return _as_stack(images, 2 + has_channels), masks

    def _open(self, source: Source) -> OpenSource:
        if self.work.takes_fingerprints:
            self.fingerprints[self.budget.n_sources - 1] = fingerprint(source)
        return self.describer.open(source)

    def _route(self, opened: OpenSource, number: int) -> Iterable[Any]:
        """Return a source's results. A small plain image is only decoded, to be counted later."""
        image = opened.image
        is_one_row = self.has_no_regions and not image.stack and opened.labels is None
        if not is_one_row or (image.chunks and opened.is_large):
            return self._rows_of(opened, number)
        self.budget.n_bytes += self.row_bytes
        if opened.mask is None and image.size[0] * image.size[1] < _HELD_PIXELS:
            return (_Decoded(number, image.read()),)
        return (self._one_row(opened, number),)

    def _one_row(self, opened: OpenSource, number: int) -> Rows:
        features = self.describer.row_of(opened.page(0), self.budget.threads)
        return Rows(features, np.array([number]), _ONE_ROW)

    def _count_small_images_together(self, results: Iterable[Any]) -> Iterator[Any]:
        """Replace each run of decoded images among the results by their rows."""
        held: list[Array] = []
        first = n_pixels = 0
        has_channels = self.describer.has_channels
        for result in results:
            is_decoded = type(result) is _Decoded
            joins_held = is_decoded and (
                not has_channels or (held and len(result.pixels) == len(held[0]))
            )
            if held and (not joins_held or n_pixels > _HELD_PIXELS):
                yield from self._count_together(held, first)
                held = []
            if not is_decoded:
                yield result
                continue
            if not held:
                first = result.number
                n_pixels = 0
            held.append(result.pixels)
            n_pixels += result.pixels.size
        if held:
            yield from self._count_together(held, first)

    def _count_together(self, images: Any, first: int, masks: Array | None = None) -> Iterator[Any]:
        """Describe images, of which the first has this number, in one call as far as may be."""
        features, left = self.describer.rows_of_small_images(images, masks, self.budget.threads)
        channel_axis = self.describer.settings.channel_axis
        start = 0
        for stop in [*left, len(images)]:
            if start < stop:
                numbers = np.arange(first + start, first + stop)
                yield Rows(features[start:stop], numbers, np.ones(stop - start, np.int64))
            if stop < len(images):
                pixels = images[stop]
                if channel_axis is not None and isinstance(images, list):
                    pixels = np.moveaxis(pixels, 0, channel_axis)
                mask = None if masks is None else masks[stop]
                yield self._result_of_array(pixels, mask, first + stop)
            start = stop + 1

    def _result_of_array(self, pixels: Array, mask: Any, number: int) -> Rows | Failure:
        """Describe alone an image that could not be counted with others."""
        source = Source(pixels, name=self.batch.name(number - self.batch.first), mask=mask)
        try:
            with OpenSource(source, self.describer.options._replace(level=0)) as opened:
                return self._one_row(opened, number)
        except SOURCE_ERRORS as error:
            return Failure(number, source.name, error)

    def _rows_of(self, opened: OpenSource, number: int) -> Iterator[Any]:
        """Yield a source's rows in one block. If they are too many, defer it, or stream them."""
        budget = self.budget
        if len(opened.image.stack) > self.describer.takes_volumes and not self.work.takes_stacks:
            opened.refuse_stack()
        is_caller = budget.max_slide_pixels is None
        expected = self.describer.n_bytes(opened)
        is_too_much = expected > budget.max_bytes
        if budget.defers(opened) or (is_too_much and not is_caller):
            yield Deferred(number)
            return
        if is_too_much and not self.describer.settings.min_coverage:
            yield LargeSource(expected)

        blocks = self.describer.rows_of(opened, budget.threads)
        groups = _groups(blocks, budget.max_bytes if self.work.takes_stacks else math.inf)
        for part, (group, is_partial) in enumerate(groups):
            if is_partial and not is_caller:
                yield Deferred(number)
                return
            rows = join_as_source(group, number)
            rows.part = part
            rows.is_partial = is_partial
            budget.n_bytes += rows.features.nbytes
            yield rows


@dataclass(slots=True)
class _Decoded:
    """A small image that waits to be counted, and its source's number."""

    number: int
    pixels: Array


def _is_list_of_arrays(column: Any, n_axes: int) -> bool:
    is_list = not isinstance(column, np.ndarray) and set(map(type, column)) == {np.ndarray}
    return is_list and set(map(_N_AXES, column)) == {n_axes}


def _as_stack(column: Any, n_axes: int) -> Array | None:
    """Return a column as one array, if it is one, or holds small ones of one shape and type."""
    if isinstance(column, np.ndarray):
        return column if column.ndim == 1 + n_axes else None
    if not _is_list_of_arrays(column, n_axes) or column[0].size > _STACKED_PIXELS:
        return None
    return np.array(column) if len({(each.shape, each.dtype) for each in column}) == 1 else None


def _groups(blocks: Iterable[Rows], max_bytes: float) -> Iterator[tuple[list[Rows], bool]]:
    """Gather blocks into groups of about this size, each with whether another follows."""
    group: list[Rows] = []
    n_bytes = 0
    for block in blocks:
        if n_bytes and n_bytes + block.features.nbytes > max_bytes:
            yield group, True
            group = []
            n_bytes = 0
        group.append(block)
        n_bytes += block.features.nbytes
    yield group, False


def _merged(results: Iterable[Any]) -> Iterator[Any]:
    """Join each run of whole sources' rows of one width, so that the caller has less to do."""
    run: list[Rows] = []
    for result in results:
        is_whole = isinstance(result, Rows) and not (result.part or result.is_partial)
        if run and not (is_whole and result.n_features == run[0].n_features):
            yield concatenate(run)
            run = []
        if is_whole:
            run.append(result)
        else:
            yield result
    if run:
        yield concatenate(run)
