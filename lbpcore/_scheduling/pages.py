"""Sharing the pages of one stack between threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from time import perf_counter
from typing import TypeVar

from lbpcore._scheduling.pace import SLOW_IMAGE_SECONDS
from lbpcore._scheduling.workers import Threads

Result = TypeVar("Result")


def map_pages(
    work: Callable[[int, int], Iterable[Result]], n_pages: int, workers: int
) -> Iterator[Result]:
    """Yield in order all that `work(index, n_threads)` gives for each page.

    Once two pages running have been slow, the rest get a thread each, if there are enough.
    """
    n_done = n_slow = 0
    while n_done < n_pages and (workers == 1 or n_slow < 2 or n_pages - n_done < 2 * workers):
        start = perf_counter()
        yield from work(n_done, workers)
        n_slow = n_slow + 1 if perf_counter() - start > SLOW_IMAGE_SECONDS else 0
        n_done += 1
    if n_done == n_pages:
        return

    def whole_page(index: int) -> list[Result]:
        return list(work(index, 1))

    with Threads(workers) as pool:
        waiting = deque[Future[list[Result]]]()
        for index in range(n_done, n_pages):
            waiting.append(pool.submit(whole_page, index))
            if len(waiting) > 2 * workers:
                yield from waiting.popleft().result()
        for future in waiting:
            yield from future.result()
