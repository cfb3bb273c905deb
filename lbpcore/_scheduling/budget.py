"""How much work one batch may do, and how much it did."""

import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from lbpcore._readers import SOURCE_ERRORS
from lbpcore._sources import Batch, Failure, OpenSource, Source


@dataclass
class Budget:
    """The limits of one batch, and what it has used of them. They never change its results.

    Attributes
    ----------
    max_seconds, max_bytes : float
        Work stops between two sources once it has taken longer, or its results are larger.
    threads : int
        How many threads one source may use.
    max_slide_pixels : float or None
        A larger slide is deferred to the caller, which gives it all the threads. So is a source
        whose results pass `max_bytes`. It is None in the caller itself, which defers nothing.
    n_sources, n_bytes : int
        The sources that were done, and the size of their results.
    n_opened : int
        The images, masks and pages that were opened. Each holds the GIL for a while.
    seconds : float
        How long the batch took.
    """

    max_seconds: float = math.inf
    max_bytes: float = math.inf
    threads: int = 1
    max_slide_pixels: float | None = None
    n_sources: int = 0
    n_bytes: int = 0
    n_opened: int = 0
    seconds: float = 0

    def spend(self, work: "Work", batch: Batch) -> Generator[Any, None, None]:
        """Yield the results of some work on a batch, and time it."""
        self._start = perf_counter()
        yield from work(batch, self)
        self.seconds = perf_counter() - self._start

    @property
    def is_spent(self) -> bool:
        return self.n_bytes > self.max_bytes or perf_counter() - self._start > self.max_seconds

    def each_source(
        self,
        batch: Batch,
        open_source: Callable[[Source], OpenSource],
        work: Callable[[OpenSource, int], Iterable[Any]],
    ) -> Generator[Any, None, None]:
        """Open each source that the limits allow, and yield what `work` makes of it and its number.

        A bad source gives a `Failure`. The first source is always allowed.
        """
        n_columns = len(batch.columns())
        for number, source in enumerate(batch.sources(), batch.first):
            self.n_sources += 1
            try:
                with open_source(source) as opened:
                    self.n_opened += n_columns * opened.n_pages
                    for result in work(opened, number):
                        opened.check_unchanged()
                        yield result
            except SOURCE_ERRORS as error:
                yield Failure(number, source.name, error)
            if self.is_spent:
                return

    def defers(self, opened: OpenSource) -> bool:
        """Tell whether a source is a slide that should be left to the caller."""
        limit = self.max_slide_pixels
        return limit is not None and opened.is_large and math.prod(opened.image.size) > limit


# Work yields the results for a batch in the order of its sources, as far as the budget goes.
Work = Callable[[Batch, Budget], Generator[Any, None, None]]
