"""A row of features for each source, in memory."""

import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from lbpcore._batch import scheduling
from lbpcore._batch.describing import Channels, Described, Describer, Settings
from lbpcore._batch.scheduling import Schedule
from lbpcore._batch.sources import FAILURES, Batch, Sources
from lbpcore._descriptors.base import Descriptor
from lbpcore._util import checks, machine, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike, FilePath

_ADVICE = "use fewer cells or bins or fewer sources, or write them to a file with extract_to"


@public
def extract(
    descriptor: Descriptor,
    sources: ArrayLike | Iterable[ArrayLike | FilePath],
    *,
    grid: int | tuple[int, ...] | None = None,
    masks: ArrayLike | Iterable[ArrayLike | FilePath | None] | None = None,
    norm: str | None = "l1",
    channel_axis: int | None = None,
    level: int = 0,
    errors: str = "raise",
    progress: bool = False,
    workers: int | None = -1,
) -> Array:
    """Describe many images, in memory or in files, a few at a time.

    Parameters
    ----------
    descriptor : Descriptor
        It must need no fitting.
    sources : iterable of array_like or path
        Images of any sizes. A generator will do.
    grid : int or tuple of int, optional
        As for `Descriptor.histogram`.
    masks : iterable of array_like or path, optional
        One for each source, or None. Its nonzero pixels count.
    norm : {"l1", "l2", "hellinger", None}
        As for `Descriptor.histogram`.
    channel_axis : {None, -1, -3}
        Describe each channel. Without it, a colour file becomes grey.
    level : int
        As for `read_image`.
    errors : {"raise", "nan"}
        ``"nan"`` gives a source that cannot be read or described a row of NaN, and a warning.
    progress : bool
        Show a progress bar.
    workers : int, optional
        Threads. -1 is all, and None is one.

    Returns
    -------
    (n, features) ndarray
        Each row is ``histogram(...).ravel()``, in the order of the sources.

    Raises
    ------
    ValueError, TypeError, OSError
        For a bad source, which the message names. A stack is one: `extract_to` takes those.
    MemoryError
        Before the work, if the result could never fit in memory.

    Examples
    --------
    >>> lc.extract(lc.LBP(), [np.zeros((20, 30)), np.ones((50, 40))], grid=2).shape
    (2, 40)
    """
    describer = Describer(descriptor, Settings(grid, None, None, norm, channel_axis, level))
    on_failure, dtype = tolerance(errors, describer)
    given = Sources(sources, masks, None, channel_axis)
    return matrix(describer, given, Schedule(threads.resolve(workers), progress), on_failure, dtype)


def refuse(number: int, error: Exception) -> None:
    raise error


def _warn(number: int, error: Exception) -> None:
    warnings.warn(f"{error}; its row is NaN", stacklevel=4)


def tolerance(errors: str, describer: Describer) -> tuple[Callable[[int, Exception], None], Any]:
    """What to do about a bad source, and a dtype that can show it."""
    if checks.choice("errors", errors, ("raise", "nan")) == "raise":
        return refuse, describer.dtype
    return _warn, np.float64 if describer.settings.norm is None else describer.dtype


def matrix(
    describer: Describer,
    sources: Sources,
    schedule: Schedule,
    on_failure: Callable[[int, Exception], None],
    dtype: Any,
    n_channels: int | None = None,
) -> Array:
    """The rows of the sources that fail are NaN, or 0 among integers."""
    describer.check_ready()
    if (whole := _of_stack(describer, sources, schedule)) is not None:
        return whole.astype(dtype, copy=False)
    channels = Channels(describer, n_channels)
    machine.check_fits(
        (sources.count or 1, describer.width * (channels.count or 1)), dtype, _ADVICE
    )
    out, n_rows, failed = None, 0, []
    with closing(described(describer, sources, schedule, channels)) as batches:
        for batch, (rows, failures) in batches:
            for index in sorted(failures):
                on_failure(batch.numbers[index], failures[index])
                failed.append(n_rows + index)
            first, n_rows = n_rows, n_rows + len(batch.images)
            if channels.count:  # only a good row shows how many there are
                out = _with_room(
                    out, sources.count or n_rows, channels.count * channels.width, dtype
                )
                if isinstance(rows, np.ndarray):
                    out[first:n_rows] = rows
                else:
                    for index in set(range(len(rows))) - failures.keys():
                        out[first + index] = rows[index]
    out = _with_room(out, n_rows, (channels.count or 3) * channels.width, dtype)
    if len(out) != n_rows:
        out.resize((n_rows, out.shape[1]), refcheck=False)
    out[failed] = np.nan if out.dtype.kind == "f" else 0
    return out


def _with_room(out: Array | None, n_rows: int, width: int, dtype: Any) -> Array:
    if out is None:
        return machine.allocate((n_rows, width), dtype, _ADVICE)
    if len(out) < n_rows:  # in place, where the system can
        machine.check_fits((n_rows, width), dtype, _ADVICE)
        out.resize((n_rows + n_rows // 4, width), refcheck=False)
    return out


def _of_stack(describer: Describer, sources: Sources, schedule: Schedule) -> Array | None:
    """One array of images is described in one call."""
    images, (grid, _, _, norm, channel_axis, level) = sources.images, describer.settings
    is_stack = isinstance(images, np.ndarray) and images.ndim == 3 + (channel_axis is not None)
    is_plain = len(sources.columns) == 1 and not level and not schedule.progress
    if is_stack and is_plain and describer.descriptor._n_axes == 2:
        with suppress(TypeError, ValueError):  # one by one, the error will name its source
            return describer.descriptor.histogram(
                images, grid=grid, norm=norm, channel_axis=channel_axis, workers=schedule.workers
            ).reshape(len(images), -1)
    return None


def described(
    describer: Describer, sources: Sources, schedule: Schedule, channels: Channels
) -> Generator[tuple[Batch, Described], None, None]:
    """Batches in order, with their rows. A source with other channels than the rest has failed."""
    work = partial(describer.rows, workers=schedule.threads_for_each(sources))
    row_bytes = 8 * describer.width
    with closing(scheduling.run(work, sources, schedule, row_bytes)) as batches:
        for batch, _, (rows, failures) in batches:
            for index, row in enumerate(() if isinstance(rows, np.ndarray) else rows):
                try:
                    if index not in failures:
                        channels.check(len(row))
                except FAILURES as error:
                    failures[index] = batch.source(index).blame(error)
            yield batch, Described(rows, failures)
