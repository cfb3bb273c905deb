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

from lbpcore import _storage
from lbpcore._cli.folders import Search
from lbpcore._cli.messages import say
from lbpcore._maps import SOFTWARE
from lbpcore._model import Evidence, Model, empty_error
from lbpcore._readers import ReadOptions
from lbpcore._scheduling import Budget, Schedule, ordered_map
from lbpcore._sources import Batch, Failure, OpenSource, Sources
from lbpcore._training import Run
from lbpcore._util.types import Array

_FIGURE_SUFFIXES = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".eps"


class FileRun(Run):
    """A command's pass over the files of a search, or over some `sources` that were among them."""

    skips_bad = True

    def __init__(
        self, search: Search, arguments: Namespace, sources: Sources | None = None
    ) -> None:
        schedule = Schedule.checked(arguments.workers, progress=sys.stderr.isatty())
        super().__init__(sources or search.sources(), schedule, arguments.max_pixels)
        self.search = search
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

    def leave_out_empty(self, error: ValueError) -> None:
        self.leave_out(error)

    def lose_classes(self, names: list[str]) -> None:
        say(f"error: no usable image in class {', '.join(names)}")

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

    def evidence(self, model: Model) -> Iterator[Evidence]:
        """Meet the good files as a model does. An empty one is bad, unless it can be unknown."""
        has_unknown = model.classifier.parameters.unknown is not None
        has_windows = model.classifier.windowing is not None
        with closing(model.evidence(self.sources, self.schedule, self.max_pixels)) as results:
            for result in results:
                if isinstance(result, Failure):
                    self.leave_out(result.error)
                    continue
                is_left_out = result.is_empty & (not has_unknown)
                for index in np.flatnonzero(is_left_out):
                    self.leave_out(empty_error(result.names[index], has_windows))
                if not is_left_out.all():
                    yield result.subset(~is_left_out)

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
    _storage.check_replaceable(path, kind)
    return _storage.replacing(path)


@contextmanager
def _drawing(path: str | None, inputs: Iterable[str | None]) -> Iterator[Callable[..., None]]:
    if path is None:
        yield lambda *_: None
        return
    import lbpcore.plot  # It says what to install, if Matplotlib is missing.

    def save(name: str, *arguments: Any) -> None:
        from matplotlib import pyplot

        figure = getattr(lbpcore.plot, name)(*arguments)
        kind = path.rpartition(".")[2].lower()
        signature = {"metadata": {"Software": SOFTWARE}} if kind == "png" else {}
        figure.savefig(file, format=kind, **signature)
        pyplot.close(figure)

    with _output(path, _FIGURE_SUFFIXES, None, inputs) as file:
        yield save
