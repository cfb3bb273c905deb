"""The one loop from sources to rows, which every function and command that takes a batch uses."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lbpcore._batch import fingerprints
from lbpcore._batch.budgets import Budget
from lbpcore._batch.describing import Describer
from lbpcore._batch.drawing import Sources
from lbpcore._batch.pages import OpenSource
from lbpcore._batch.rows import Failure, Rows, concatenate, join_as_source
from lbpcore._batch.scheduling import Deferred, Reuse, Schedule, ordered_map
from lbpcore._batch.sources import Batch, Source, blamed, one_of_each_type
from lbpcore._io.errors import SOURCE_ERRORS, BadSource
from lbpcore._util.types import Array

_HELD_PIXELS = 1 << 19  # This many may wait, decoded, to be counted together.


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
    takes_fingerprints : bool
        Whether the rows come with their sources' fingerprints.
    store : callable or None
        It takes each block of rows in the worker, and returns what the caller gets in its place.
    """

    describer: Describer
    takes_stacks: bool = False
    takes_fingerprints: bool = False
    store: Callable[[Rows], Any] | None = None

    def __call__(self, batch: Batch, budget: Budget) -> Iterator[Any]:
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
    row_bytes = width * describer.dtype.itemsize * (n_channels or 3)
    results = ordered_map(work, sources, schedule, describer.pixel_cost, row_bytes, reuse)
    with closing(results):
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
        self.fingerprints: dict[int, bytes] = {}
        has_regions = describer.has_labels or describer.settings.window
        self.counts_together = not (has_regions or describer.takes_volumes)

    def results(self) -> Iterator[Any]:
        """Yield the results for as many sources as the budget allows."""
        images = self._plain_arrays()
        if images is None:
            yield from self._count_small_images_together(self._open_each())
            return
        n_pixels = images.size if isinstance(images, np.ndarray) else sum(a.size for a in images)
        self.budget.spend_on_arrays(len(images), n_pixels // (1 + 2 * self.describer.has_channels))
        self.budget.n_bytes += len(images) * self._row_bytes()
        yield from self._count_together(images, 0)

    def identify(self, rows: Rows) -> None:
        """Fill in the names of the sources, and their fingerprints if those are wanted."""
        indices = (rows.numbers - self.batch.first).tolist()
        rows.names = list(map(self.batch.name, indices))
        if self.work.takes_fingerprints:
            found = (self.fingerprints.get(index, fingerprints.NONE) for index in indices)
            rows.fingerprints = b"".join(found)

    def _row_bytes(self) -> int:
        n_channels = 3 if self.describer.has_channels else 1
        return n_channels * self.describer.width * self.describer.dtype.itemsize

    def _plain_arrays(self) -> Any:
        """Return the batch's images if they are all arrays that need no opening, and else None."""
        images = self.batch.images
        has_channels = self.describer.has_channels
        is_plain = len(self.batch.columns()) == 1 and not self.describer.settings.level
        if not (is_plain and self.counts_together):
            return None
        images = images[: max(1, int(min(self.budget.max_bytes / self._row_bytes(), len(images))))]
        if isinstance(images, np.ndarray):
            return images if images.ndim == 3 + has_channels else None
        if has_channels or any(type(each) is not np.ndarray for each in one_of_each_type(images)):
            return None
        return list(images) if {image.ndim for image in images} == {2} else None

    def _open_each(self) -> Iterator[Any]:
        """Yield the results of each source, but for a small plain one its index and its pixels."""
        for index in self.budget.indices(len(self.batch)):
            source = self.batch.source(index)
            if self.work.takes_fingerprints:
                self.fingerprints[index] = fingerprints.fingerprint(source)
            yield from self._results_of(source, index, self.counts_together)

    def _results_of(self, source: Source, index: int, may_hold: bool) -> Iterator[Any]:
        number = self.batch.first + index
        image = None
        try:
            with self.describer.open(source) as opened:
                image = opened.image
                is_small = not image.stack and math.prod(image.size) < _HELD_PIXELS
                if may_hold and is_small and opened.mask is opened.labels is None:
                    self.budget.n_bytes += self._row_bytes()
                    yield _Decoded(index, image.read())
                else:
                    yield from self._rows_of(opened, number)
        except SOURCE_ERRORS as error:
            yield Failure(number, source.name, error)
        self.budget.spend_on_source(source.image, image)

    def _count_small_images_together(self, results: Iterable[Any]) -> Iterator[Any]:
        """Replace each run of decoded images among the results by their rows."""
        held: list[Array] = []
        first = n_pixels = 0
        for result in results:
            is_decoded = type(result) is _Decoded
            joins_held = is_decoded and held and result.pixels.shape[:-2] == held[0].shape[:-2]
            if held and (not joins_held or n_pixels > _HELD_PIXELS):
                yield from self._count_together(held, first)
                held = []
            if not is_decoded:
                yield result
                continue
            if not held:
                first = result.position
                n_pixels = 0
            held.append(result.pixels)
            n_pixels += result.pixels.size
        if held:
            yield from self._count_together(held, first)

    def _count_together(self, images: Any, first: int) -> Iterator[Any]:
        """Describe images that start at this index in the batch, in one call as far as may be."""
        features, left = self.describer.rows_of_small_images(images, self.budget.threads)
        channel_axis = self.describer.settings.channel_axis
        start = 0
        for stop in [*left, len(images)]:
            if start < stop:
                numbers = self.batch.first + first + np.arange(start, stop)
                yield Rows(features[start:stop], numbers, np.ones(stop - start, np.int64))
            if stop < len(images):
                pixels = images[stop]
                if channel_axis is not None and isinstance(images, list):
                    pixels = np.moveaxis(pixels, 0, channel_axis)
                yield from self._rows_of_array(pixels, first + stop)
            start = stop + 1

    def _rows_of_array(self, pixels: Array, index: int) -> Iterator[Any]:
        source = Source(pixels, name=self.batch.name(index))
        number = self.batch.first + index
        try:
            with OpenSource(source, self.describer.options._replace(level=0)) as opened:
                (rows,) = self.describer.rows_of(opened, self.budget.threads)
        except SOURCE_ERRORS as error:
            yield Failure(number, source.name, error)
        else:
            yield join_as_source([rows], number)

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


class _Decoded(NamedTuple):
    """A small image that waits to be counted, and its index in the batch."""

    position: int
    pixels: Array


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
