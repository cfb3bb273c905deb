"""Sending batches to the workers of a Dask scheduler."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from lbpcore._scheduling import Schedule
from lbpcore._util.extras import needing


@contextmanager
def connected(address: str | None, schedule: Schedule) -> Iterator[Schedule]:
    """Yield a schedule that uses the scheduler at this address, if there is one."""
    if address is None:
        yield schedule
        return
    with needing("dask"):
        from distributed import Client

    with Client(address, set_as_default=False) as client:
        executor = client.get_executor(pure=False)
        try:
            yield schedule._replace(executor=executor, n_remote=sum(client.nthreads().values()))
        except CancelledError:
            raise OSError(f"lost the scheduler at {address}: the same command goes on") from None
