"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wrap the imports that an extra provides, so that a missing one says how to get it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs {error.name}, an extra: run `pip install "lbpcore[{extra}]"`',
            name=error.name,
        ) from None
