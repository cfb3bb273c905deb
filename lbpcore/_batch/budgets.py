"""How much work a batch may do, and how much it did.

Costs are rough nanoseconds, worked out from the images' sizes. They decide only how many sources
go in a batch and where it runs, and never the rows.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lbpcore._batch.pages import OpenSource
from lbpcore._batch.sources import bytes_held, is_file
from lbpcore._io.images import LazyImage
from lbpcore._io.opening import is_path

_FILE_COST = 50_000  # This is Python's part in opening a file.
_ARRAY_COST = 20_000
_LISTED_ARRAY_COST = 300  # This holds for an array that is counted together with others.
_DECODING_COST = 4  # This is for each pixel.
_PIXELS_PER_FILE_BYTE = 2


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

    def indices(self, count: int) -> Iterator[int]:
        """Yield the index of each source that the limits allow, and always the first."""
        for index in range(count):
            if self.python_cost + self.native_cost > self.max_cost or self.n_bytes > self.max_bytes:
                return
            self.n_sources += 1
            yield index

    def defers(self, opened: OpenSource) -> bool:
        """Tell whether a source is a slide that should be left to the caller."""
        limit = self.max_slide_pixels
        return limit is not None and opened.is_large and math.prod(opened.image.size) > limit

    def spend_on_source(self, given: Any, image: LazyImage | None = None) -> None:
        """Add the cost of a source, which was given like this and has been opened as `image`."""
        is_encoded = is_file(given)
        self.python_cost += _FILE_COST if is_encoded else _ARRAY_COST
        if image is not None:
            n_pixels = math.prod(image.stack + image.size)
            self.native_cost += n_pixels * (self.pixel_cost + _DECODING_COST * is_encoded)

    def spend_on_arrays(self, count: int, n_pixels: int) -> None:
        """Add the cost of arrays that were counted in one call."""
        self.n_sources += count
        self.python_cost += count * _LISTED_ARRAY_COST
        self.native_cost += n_pixels * self.pixel_cost


def guess_use(given: Any, pixel_cost: float, row_bytes: int) -> Budget:
    """Guess what one source will use, from its size in memory or on disk, without opening it."""
    use = Budget(pixel_cost, n_bytes=row_bytes)
    if not is_file(given):
        use.spend_on_arrays(1, math.prod(getattr(given, "shape", ())) or bytes_held(given))
        return use
    n_bytes = bytes_held(given)
    with suppress(OSError, ValueError):
        n_bytes = os.path.getsize(given) if is_path(given) else n_bytes
    use.n_sources = 1
    use.python_cost = _FILE_COST
    use.native_cost = n_bytes * _PIXELS_PER_FILE_BYTE * (pixel_cost + _DECODING_COST)
    return use
