"""What the commands that read many files share: bad ones are named and left out."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import IO, Any

import numpy as np

from lbpcore._batch.describing import Channels, Describer
from lbpcore._batch.extract import described
from lbpcore._batch.scheduling import Schedule
from lbpcore._batch.sources import Sources
from lbpcore._cli.folders import Search
from lbpcore._cli.messages import say
from lbpcore._io import archives
from lbpcore._util import threads
from lbpcore._util.types import Array


class Run:
    def __init__(self, search: Search, arguments: Namespace) -> None:
        self.paths, self.n_failed = search.images, 0
        masks = search.companions(getattr(arguments, "masks", None), "mask")
        labels = search.companions(getattr(arguments, "labels", None), "label")
        self.sources = Sources(self.paths, masks, labels)
        self.schedule = Schedule(threads.resolve(arguments.workers), sys.stderr.isatty())

    def leave_out(self, error: Exception) -> None:
        say(f"error: {error}")
        self.n_failed += 1

    def check_most_are_good(self) -> None:
        """A result made of the few that happened to work must not replace a good one."""
        if self.n_failed == len(self.paths):
            raise ValueError("no image could be used")
        if 2 * self.n_failed > len(self.paths):
            raise ValueError(
                f"{self.n_failed} of {len(self.paths)} files failed, which is more than half, so "
                "there is no result. If they differ from the first file, it may be the odd one"
            )

    def rows(self, describer: Describer, channels: Channels) -> Iterator[tuple[list[int], Array]]:
        """A few good sources at a time: their numbers, and their rows."""
        describer.check_ready()
        with closing(described(describer, self.sources, self.schedule, channels)) as batches:
            for batch, (rows, failures) in batches:
                for index in sorted(failures):
                    self.leave_out(failures[index])
                if good := [index for index in range(len(rows)) if index not in failures]:
                    yield [batch.numbers[i] for i in good], np.array([rows[i] for i in good])

    def status(self) -> int:
        if self.n_failed:
            say(f"{self.n_failed} of {len(self.paths)} files failed and were left out")
        return int(self.n_failed > 0)


def check_output(path: str, suffixes: tuple[str, ...], *inputs: str | None) -> None:
    if not path.lower().endswith(suffixes):
        raise ValueError(f"the output's name must end in {' or '.join(suffixes)}: {path}")
    existing = (given for given in inputs if given and os.path.exists(given))
    if os.path.exists(path) and any(os.path.samefile(given, path) for given in existing):
        raise ValueError(f"{path} is both an input and the output")


def output(
    path: str, suffixes: tuple[str, ...], *inputs: str | None
) -> AbstractContextManager[IO[bytes]]:
    """Opened before the work, so that a path that cannot be written costs nothing."""
    check_output(path, suffixes, *inputs)
    return archives.replacing(path)


@contextmanager
def drawing(path: str | None, *inputs: str) -> Iterator[Callable[..., None]]:
    """A function that saves at the path, if there is one, what a function of `plot` draws."""
    if path is None:
        yield lambda *_: None
        return
    import lbpcore.plot

    def save(name: str, *arguments: Any) -> None:
        figure = getattr(lbpcore.plot, name)(*arguments)
        figure.savefig(file, format=path.rpartition(".")[2].lower())

    suffixes = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".eps")
    with output(path, suffixes, *inputs) as file:
        yield save
