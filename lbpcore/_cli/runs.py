"""What the commands that read many files share: a bad file is named and left out."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any

import numpy as np

from lbpcore._cli.folders import Search
from lbpcore._cli.messages import say
from lbpcore._extraction import (
    DescribeBatch,
    Describer,
    LargeSource,
    Rows,
    concatenate,
    describe,
    join_as_source,
)
from lbpcore._readers.images import ReadOptions
from lbpcore._scheduling import Budget, Schedule, ordered_map
from lbpcore._sources import Batch, Failure, OpenSource
from lbpcore._storage import outputs
from lbpcore._util import machine
from lbpcore._util.types import Array

_FIGURE_SUFFIXES = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".eps"
_TABLE_COPIES = 3  # Cross-validation holds the rows this many times.


class FileRun:
    """A command's pass over the files of a search."""

    def __init__(self, search: Search, arguments: Namespace) -> None:
        self.search = search
        self.sources = search.sources()
        self.schedule = Schedule.checked(arguments.workers, progress=sys.stderr.isatty())
        self.max_pixels: float = arguments.max_pixels
        self.n_failed = 0

    @property
    def n_threads(self) -> int:
        """The number of cores that the command may use."""
        return self.schedule.workers

    @property
    def n_sources(self) -> int:
        """The number of files. With archives, it is known only once they have been read."""
        return self.sources.count or self.sources.n_drawn

    def leave_out(self, error: Exception) -> None:
        """Report a file that cannot be used."""
        say(f"error: {error}")
        self.n_failed += 1

    def check_most_are_good(self) -> None:
        """Refuse to go on, so that a result from a few files does not replace a good one."""
        if self.n_failed == self.n_sources:
            raise ValueError("no image could be used")
        if 2 * self.n_failed > self.n_sources:
            raise ValueError(
                f"{self.n_failed} of {self.n_sources} files failed, which is more than half, so "
                "there is no result. If they differ from the first file, it may be the odd one"
            )

    def status(self) -> int:
        """Say how many files failed, if any did, and return the exit status."""
        if self.n_failed:
            say(f"{self.n_failed} of {self.n_sources} files failed and were left out")
        return int(self.n_failed > 0)

    def fit(self, features: Any) -> None:
        """Fit a `TextureFeatures` on the good files. Bad ones are reported by the next pass."""
        from lbpcore._estimators.features import fit_features

        fit_features(features, self.sources, self.schedule, self.max_pixels, skips_bad=True)
        self.sources.rewind()

    def rows(self, describer: Describer, n_channels: int) -> Iterator[Rows]:
        """Yield the good files' rows: one for each file, or for each window of each page."""
        has_windows = describer.settings.window is not None
        work = DescribeBatch(describer, takes_stacks=has_windows, takes_names=True)
        parts: list[Rows] = []
        with closing(describe(work, self.sources, self.schedule, n_channels)) as results:
            for result in results:
                if isinstance(result, LargeSource):
                    _check_table_fits(result.n_bytes)
                elif isinstance(result, Failure):
                    self.leave_out(result.error)
                    parts = []
                elif result.is_partial:
                    parts.append(result)
                else:
                    yield join_as_source([*parts, result], result.first) if parts else result
                    parts = []

    def table(self, describer: Describer, n_channels: int) -> Rows:
        """Collect all the rows in memory."""
        width = n_channels * describer.width
        _check_table_fits(self.n_sources * width * describer.dtype.itemsize)
        no_sources = np.empty(0, np.int64)
        blocks = []
        n_bytes = n_checked = 0
        for rows in self.rows(describer, n_channels):
            blocks.append(rows)
            n_bytes += rows.features.nbytes
            if n_bytes > 1.1 * n_checked:
                _check_table_fits(n_checked := n_bytes)
        nothing = Rows(np.empty((0, width), describer.dtype), no_sources, no_sources)
        return concatenate(blocks or [nothing])

    def images(self, convert: Callable[[Array], Array]) -> Iterator[tuple[str, Array]]:
        """Yield each good file's name, and what `convert` makes of its grey pixels."""
        open_source = partial(OpenSource, options=ReadOptions(max_pixels=self.max_pixels))

        def read(batch: Batch, budget: Budget) -> Generator[Any, None, None]:
            def converted(opened: OpenSource, number: int) -> Iterator[tuple[str, Array]]:
                pixels = convert(opened.image.read())
                budget.n_bytes += pixels.nbytes
                yield opened.name, pixels

            return budget.each_source(batch, open_source, converted)

        on_threads = self.schedule._replace(may_use_processes=False)
        with closing(ordered_map(read, self.sources, on_threads)) as results:
            for _, result in results:
                if isinstance(result, Failure):
                    self.leave_out(result.error)
                else:
                    yield result

    def output(
        self, path: str, suffixes: tuple[str, ...], kind: str | None, *inputs: str | None
    ) -> AbstractContextManager[IO[bytes]]:
        """Open an output as `output` does, and refuse the run's own files too."""
        return _output(path, suffixes, kind, chain(inputs, self.search.files()))

    def drawing(
        self, path: str | None, *inputs: str | None
    ) -> AbstractContextManager[Callable[..., None]]:
        """Open a figure as `drawing` does, and refuse the run's own files too."""
        return _drawing(path, chain(inputs, self.search.files()))


def _check_table_fits(n_bytes: int) -> None:
    machine.check_fits((_TABLE_COPIES, n_bytes), np.uint8, "use fewer windows, cells or bins")


def check_output(path: str, suffixes: tuple[str, ...], inputs: Iterable[str | None]) -> None:
    """Refuse an output with the wrong extension, or one that is among the inputs."""
    if not path.lower().endswith(suffixes):
        raise ValueError(f"the output's name must end in {' or '.join(suffixes)}: {path}")
    if not os.path.exists(path):
        return
    if any(given and os.path.exists(given) and os.path.samefile(given, path) for given in inputs):
        raise ValueError(f"{path} is both an input and the output")


def output(
    path: str, suffixes: tuple[str, ...], kind: str | None, *inputs: str | None
) -> AbstractContextManager[IO[bytes]]:
    """Open a file that takes the path's place once it is whole. Do so before the work.

    It refuses to replace any of the inputs, or one of our files of another kind than `kind`.
    """
    return _output(path, suffixes, kind, inputs)


def drawing(path: str | None, *inputs: str | None) -> AbstractContextManager[Callable[..., None]]:
    """Open a figure's file as `output` does, if there is a path.

    It gives a function that takes the name and the arguments of a function of `plot`, and saves
    what that draws.
    """
    return _drawing(path, inputs)


def _output(
    path: str, suffixes: tuple[str, ...], kind: str | None, inputs: Iterable[str | None]
) -> AbstractContextManager[IO[bytes]]:
    check_output(path, suffixes, inputs)
    outputs.check_replaceable(path, kind)
    return outputs.replacing(path)


@contextmanager
def _drawing(path: str | None, inputs: Iterable[str | None]) -> Iterator[Callable[..., None]]:
    if path is None:
        yield lambda *_: None
        return
    import lbpcore.plot

    def save(name: str, *arguments: Any) -> None:
        figure = getattr(lbpcore.plot, name)(*arguments)
        figure.savefig(file, format=path.rpartition(".")[2].lower())

    with _output(path, _FIGURE_SUFFIXES, None, inputs) as file:
        yield save
