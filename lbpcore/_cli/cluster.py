"""Sending batches to the workers of a Dask scheduler."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from lbpcore._batch.scheduling import Cluster
from lbpcore._batch.sources import Batch
from lbpcore._util.extras import needing


@contextmanager
def connected(address: str | None) -> Iterator[Cluster | None]:
    if address is None:
        yield None
        return
    with needing("dask"):
        from distributed import Client, KilledWorker

    def submit(work: Callable[[Batch], Any], batch: Batch) -> Any:
        return client.submit(partial(work, batch.with_absolute_paths()), pure=False)

    def collect(future: Any, work: Callable[[Batch], Any], batch: Batch) -> tuple[list[Any], float]:
        """Dask does a lost worker's batches again. One that keeps killing them is cut in two."""
        try:
            return future.result()
        except KilledWorker:
            n = len(batch.images)
            if n == 1:
                return [OSError("it killed every worker that tried it")], 1
            halves = batch.only(list(range(n // 2))), batch.only(list(range(n // 2, n)))
            first, second = (collect(submit(work, half), work, half)[0] for half in halves)
            return first + second, 1
        except CancelledError:
            raise OSError(f"lost the scheduler at {address}: the same command goes on") from None

    with Client(address, set_as_default=False) as client:
        yield Cluster(submit, collect, max(sum(client.nthreads().values()), 8))
