"""Features from many images, in memory or in files."""

import copy
import math
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from contextlib import closing, suppress
from functools import partial
from itertools import chain, product, repeat
from typing import Any, Self, TypeVar

import numpy as np

from lbpcore._descriptors import var as _var
from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._execution import histograms as _histograms
from lbpcore._execution import inputs as _images
from lbpcore._io.reading import MAX_PIXELS, read_image
from lbpcore._util import checks as _checks
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array, ArrayLike, FilePath, Pair

Result = TypeVar("Result")

# What one bad source can raise.
FAILURES = (OSError, TypeError, ValueError, MemoryError)


def extract(
    descriptor: Descriptor,
    sources: ArrayLike | Iterable[ArrayLike | FilePath],
    *,
    grid: Pair | None = None,
    norm: str | None = "l1",
    channel_axis: int | None = None,
    errors: str = "raise",
    progress: bool = False,
    workers: int | None = -1,
) -> Array:
    """An ``(n, features)`` matrix whose rows are ``histogram(...).ravel()``, in input order.

    Images are decoded and described on threads, a few at a time.

    Parameters
    ----------
    descriptor : Descriptor
    sources : iterable of array_like or path
        Images of any sizes. A generator will do.
    grid, norm
        As for `Descriptor.histogram`.
    channel_axis : {None, -1, -3}
        Describe each channel. Without it, a colour file becomes grey.
    errors : {"raise", "nan"}
        ``"nan"`` gives a source that cannot be read or described a row of NaN, and a warning.
    progress : bool
        Show a progress bar.
    workers : int, optional
        Threads. -1 is all, and None is one.

    Examples
    --------
    >>> from lbpcore import LBP
    >>> extract(LBP(), [np.zeros((20, 30)), np.ones((50, 40))], grid=2).shape
    (2, 40)
    """
    extractor = Extractor(descriptor, grid=grid, norm=norm, channel_axis=channel_axis)
    tolerant = _checks.choice("errors", errors, ("raise", "nan")) == "nan"
    items, threads = as_sources(sources), _workers.resolve(workers)
    dtype = np.float64 if tolerant and norm is None else _histograms.result_dtype(norm)

    if isinstance(items, np.ndarray) and items.ndim == extractor.ndim + 1 and not progress:
        with suppress(TypeError, ValueError):  # one by one, the error will name its source
            stacked = descriptor.histogram(items, workers=threads, **extractor.arguments)
            return stacked.reshape(len(items), -1).astype(dtype, copy=False)

    def rows(results: Iterator[Array | Exception]) -> Iterator[Array | float]:
        for result in results:
            if not isinstance(result, Exception):
                yield result.ravel()
            elif tolerant:
                warnings.warn(f"{result}; its row is NaN", stacklevel=3)
                yield np.nan
            else:
                raise result

    with closing(extractor.histograms(items, threads, progress)) as results:
        # Only a good row shows how many channels there are.
        found, failed, first = rows(results), 0, []
        for row in found:
            if isinstance(row, np.ndarray):
                first = [row]
                break
            failed += 1
        width = len(first[0]) if first else extractor.n_features(1 if channel_axis is None else 3)
        count = len(items) if isinstance(items, Sized) else -1
        _checks.check_fits((count, width), dtype, "use fewer cells or bins, or fewer sources")
        every_row = chain(repeat(np.nan, failed), first, found)
        features = np.fromiter(every_row, np.dtype((dtype, (width,))), count)
        next(found, None)  # lets the progress bar finish
        return features


def as_sources(sources: Any) -> Any:
    if isinstance(sources, str | os.PathLike) or not isinstance(sources, Iterable):
        raise TypeError(f"sources must be a list of images or paths, not {sources!r}")
    if hasattr(sources, "columns"):  # iterating over a data frame gives its column names
        sources = np.asarray(sources)
    is_text = isinstance(sources, np.ndarray) and sources.dtype.kind in "OU"
    return sources[:, 0] if is_text and sources.shape[1:] == (1,) else sources


def named(error: Exception, index: int, source: object) -> Exception:
    """The error, with a message that says which source it is about."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"source {index}"
    if isinstance(error, OSError) or f"{name} as " in str(error):
        return error
    renamed = next(kind for kind in FAILURES if isinstance(error, kind))(f"{name}: {error}")
    renamed.__cause__ = error
    return renamed


def _threads_for_each(sources: Iterable[Any], workers: int) -> int:
    """Fewer images than threads share them out."""
    return max(1, workers // max(len(sources), 1)) if isinstance(sources, Sized) else 1


def _is_light(source: Any, cost: float) -> bool:
    """Whether describing it is quicker than handing it to another thread."""
    return isinstance(source, np.ndarray) and 3 * cost * source.size < _workers.LEAST_WORK


class Extractor:
    """A descriptor with checked settings, applied to one source after another."""

    def __init__(
        self,
        descriptor: Descriptor,
        *,
        grid: Pair | None = None,
        window: Pair | None = None,
        step: Pair | None = None,
        norm: str | None = "l1",
        channel_axis: int | None = None,
        max_pixels: float = MAX_PIXELS,
    ) -> None:
        _images.check_batch_axis(channel_axis)
        _histograms.result_dtype(norm)
        self.descriptor = check_descriptor("descriptor", descriptor)
        self.grid = None if grid is None else _checks.sizes("grid", grid)
        self.channel_axis, self.max_pixels = channel_axis, max_pixels
        self.ndim = 2 if channel_axis is None else 3
        self.arguments: dict[str, Any] = {
            "grid": self.grid,
            "window": window,
            "step": step,
            "norm": norm,
            "channel_axis": channel_axis,
        }

    def load(self, source: Any) -> Any:
        if isinstance(source, str | os.PathLike):
            return read_image(source, self.channel_axis, self.max_pixels)
        if np.ndim(source) != self.ndim:
            raise ValueError(
                "each source must be one image, 2-D or else 3-D with channel_axis, but its shape "
                f"is {np.shape(source)}"
            )
        return source

    def n_channels(self, source: Any) -> int:
        return len(_images.as_stack(self.load(source), self.channel_axis)[0])

    def n_features(self, n_channels: int) -> int:
        return n_channels * math.prod(self.grid or ()) * self.descriptor.n_bins

    def names(self, n_channels: int) -> Array:
        channels = [""] if self.channel_axis is None else [f"ch{c}_" for c in range(n_channels)]
        cells = [""] if self.grid is None else [f"r{i}c{j}_" for i, j in np.ndindex(self.grid)]
        return np.array(list(map("".join, product(channels, cells, self.descriptor.bin_names()))))

    def each(
        self,
        work: Callable[[Any], Result],
        sources: Iterable[Any],
        workers: int,
        progress: bool = False,
        is_light: Callable[[Any], bool] = lambda source: False,
    ) -> Generator[tuple[int, Any, Result | Exception], None, None]:
        """Each source's index, itself, and what `work` made of its image, or else the error."""

        def attempt(task: tuple[int, Any]) -> tuple[int, Any, Result | Exception]:
            try:
                return *task, work(self.load(task[1]))
            except FAILURES as error:
                return *task, named(error, *task)

        # A generator may fill one buffer again and again, while a thread still reads it.
        may_change = workers > 1 and not isinstance(sources, Sequence | np.ndarray)
        tasks = enumerate(
            source.copy()
            if may_change and isinstance(source, np.ndarray) and not isinstance(source, np.memmap)
            else source
            for source in sources
        )
        with closing(_workers.imap(attempt, tasks, workers, lambda t: is_light(t[1]))) as results:
            if progress:
                from tqdm.auto import tqdm

                total = len(sources) if isinstance(sources, Sized) else None
                yield from tqdm(results, total=total, unit="image")
            else:
                yield from results

    def histograms(
        self, sources: Iterable[Any], workers: int, progress: bool = False
    ) -> Generator[Array | Exception, None, None]:
        cost = self.descriptor._counting_plan.cost  # an unfitted VAR fails here, not per source
        share = _threads_for_each(sources, workers)
        describe = partial(self.descriptor.histogram, workers=share, **self.arguments)
        is_light = partial(_is_light, cost=cost)
        channels = None
        with closing(self.each(describe, sources, workers, progress, is_light)) as results:
            for index, source, result in results:
                if self.channel_axis is not None and not isinstance(result, Exception):
                    channels = channels or len(result)
                    if len(result) != channels:
                        problem = f"it has {len(result)} channels, but earlier ones have {channels}"
                        result = named(ValueError(problem), index, source)
                yield result

    def fitted(
        self, sources: Iterable[Any], workers: int, progress: bool = False, skip_bad: bool = False
    ) -> Self:
        """With a fitted descriptor. The sources are read only if it has something to learn."""
        learning = _var.Learning(self.descriptor)
        if not learning.is_needed:
            return self
        share = _threads_for_each(sources, workers)

        def is_light(source: Any) -> bool:  # the first good image sets the kind of pixel
            return learning.kind is None or _is_light(source, learning.plan.cost)

        add = partial(learning.add, channel_axis=self.channel_axis, workers=share)
        with closing(self.each(add, sources, workers, progress, is_light)) as results:
            for _, _, error in results:
                if error and not skip_bad:
                    raise error
        fitted = copy.copy(self)
        fitted.descriptor = learning.result()
        return fitted
