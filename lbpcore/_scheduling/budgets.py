"""How much work a batch may do, and how much it did.

Costs are rough nanoseconds, worked out from the images' sizes. They decide only how many sources
go in a batch and where it runs, and never the rows.
"""

import math
import os
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from lbpcore._readers.errors import SOURCE_ERRORS
from lbpcore._readers.opening import is_path
from lbpcore._sources.batch import Batch, Failure, Source, bytes_held, is_file
from lbpcore._sources.drawing import Sources
from lbpcore._sources.pages import OpenSource

_FILE_COST = 40_000  # This is Python's part in opening a file.
_ARRAY_COST = 20_000
_LISTED_ARRAY_COST = 150  # This holds for an array that is counted together with others.
# These are for a pixel. Most formats cost about as much as JPEG.
_DECODING_COST = 4.0
_DECODING_COSTS = dict.fromkeys(("png", "webp", "jp2", "avif"), 12.0)
_DECODING_COSTS |= dict.fromkeys(("tif", "tiff", "bmp", "pgm", "ppm", "pnm", "npy", "dcm"), 1.0)


@dataclass
class Budget:
    """The limits of one batch, and what it has used of them.

    Work stops between two sources once a limit is passed, and the rest of the batch is handed out
    again. So a run of large images after small ones is shared between the workers at once.

    Attributes
    ----------
    pixel_cost : float
        The cost of the work on one decoded pixel.
    max_cost, max_bytes : float
        The limits on the cost, and on the size of the results.
    threads : int
        How many threads one source may use.
    max_slide_pixels : float or None
        A larger slide is deferred to the caller, which gives it all the threads. So is a source
        whose rows pass `max_bytes`. It is None in the caller itself, which defers nothing.
    n_sources, n_bytes : int
        The sources that were done, and the size of their results.
    python_cost, native_cost : float
        The cost of the work that held the GIL, and of the work that did not.
    """

    pixel_cost: float
    max_cost: float = math.inf
    max_bytes: float = math.inf
    threads: int = 1
    max_slide_pixels: float | None = None
    n_sources: int = 0
    n_bytes: int = 0
    python_cost: float = 0
    native_cost: float = 0

    @property
    def cost(self) -> float:
        """The whole cost so far."""
        return self.python_cost + self.native_cost

    def each_source(
        self,
        batch: Batch,
        open_source: Callable[[Source], OpenSource],
        work: Callable[[OpenSource, int], Iterable[Any]],
    ) -> Generator[Any, None, None]:
        """Open each source that the limits allow, and yield what `work` makes of it and its number.

        A bad source gives a `Failure`. The first source is always allowed.
        """
        are_files = batch.holds_files()
        source_cost = (_FILE_COST if are_files else _ARRAY_COST) * len(batch.columns())
        pixel_cost = self.pixel_cost + (_decoding_cost(batch.name(0)) if are_files else 0)
        with closing(_open_in_turn(batch, open_source)) as sources:
            for number, opened in enumerate(sources, batch.first):
                self.n_sources += 1
                self.python_cost += source_cost
                if isinstance(opened, Failure):
                    yield opened
                else:
                    self.python_cost += (opened.n_pages - 1) * source_cost
                    self.native_cost += opened.n_pixels * pixel_cost
                    try:
                        with opened:
                            yield from work(opened, number)
                    except SOURCE_ERRORS as error:
                        yield Failure(number, opened.name, error)
                if self.cost > self.max_cost or self.n_bytes > self.max_bytes:
                    return

    def defers(self, opened: OpenSource) -> bool:
        """Tell whether a source is a slide that should be left to the caller."""
        limit = self.max_slide_pixels
        return limit is not None and opened.is_large and math.prod(opened.image.size) > limit

    def spend_on_arrays(self, count: int, n_pixels: int) -> None:
        """Add the cost of arrays that were counted in one call."""
        self.n_sources += count
        self.python_cost += count * _LISTED_ARRAY_COST
        self.native_cost += n_pixels * self.pixel_cost


class Forecast:
    """What the sources to come will need, judged by the latest batch.

    Attributes
    ----------
    latest : Budget
        What the latest batch used. At first it is a guess.
    count : int or None
        The number of sources, which is None for an iterator.
    n_finished : int
        The number that are done.
    """

    def __init__(self, sources: Sources, pixel_cost: float, row_bytes: int) -> None:
        self.latest = _guess_use(sources.peek(), pixel_cost, row_bytes)
        self.count = sources.count
        self.n_finished = sources.n_drawn
        self._start = time.monotonic()

    @property
    def cost_left(self) -> float:
        """The cost of the sources that are not done. An iterator may have as many again to come."""
        n_left = self.n_finished + 1 if self.count is None else self.count - self.n_finished
        return n_left * self.latest.cost / self.latest.n_sources

    @property
    def suits_threads(self) -> bool:
        """Whether so little of the work holds the GIL that threads will not wait for each other."""
        return self.latest.native_cost > 3 * self.latest.python_cost

    @property
    def is_waiting(self) -> bool:
        """Whether the sources take far longer than their sizes explain, as over a network."""
        expected_seconds = 1e-9 * self.n_finished * self.latest.cost / self.latest.n_sources
        return time.monotonic() - self._start > 1 + 10 * expected_seconds

    def n_within(self, cost: float, n_bytes: float) -> float:
        """Return how many sources would stay within this cost and this size of results."""
        latest = self.latest
        return latest.n_sources * min(cost / latest.cost, n_bytes / max(latest.n_bytes, 1))


def _open_in_turn(
    batch: Batch, open_source: Callable[[Source], OpenSource]
) -> Generator[OpenSource | Failure, None, None]:
    """Yield each source open, or else its failure."""
    for number, source in enumerate(batch.sources(), batch.first):
        try:
            opened = open_source(source)
        except SOURCE_ERRORS as error:
            yield Failure(number, source.name, error)
        else:
            yield opened


def _decoding_cost(name: str) -> float:
    return _DECODING_COSTS.get(name.rpartition(".")[2].lower(), _DECODING_COST)


def _guess_use(batch: Batch | None, pixel_cost: float, row_bytes: int) -> Budget:
    """Guess what a batch's first source will use, from its size in memory or on disk."""
    use = Budget(pixel_cost, n_bytes=row_bytes)
    given: Any = batch.images[0] if batch else None
    if not (batch and is_file(given)):
        use.spend_on_arrays(1, math.prod(getattr(given, "shape", [bytes_held(given)])))
        return use
    n_bytes = bytes_held(given)
    with suppress(OSError, ValueError):
        n_bytes = os.path.getsize(given) if is_path(given) else n_bytes
    use.n_sources = 1
    use.python_cost = _FILE_COST
    use.native_cost = n_bytes * (pixel_cost + _decoding_cost(batch.name(0)))
    return use
