"""A row of features for each source, in memory."""

import warnings
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

import numpy as np

from lbpcore._descriptors import Descriptor
from lbpcore._extraction.describing import Describer, Settings
from lbpcore._extraction.rows import Rows
from lbpcore._extraction.streaming import DescribeBatch, describe
from lbpcore._scheduling import Schedule
from lbpcore._sources import Failure, Sources
from lbpcore._util import checks, machine
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike, DType

_ADVICE = "use fewer cells or bins or fewer sources, or write them to a file with extract_to"


@public
def extract(
    descriptor: Descriptor | str,
    sources: ArrayLike | Iterable[Any],
    *,
    grid: int | tuple[int, ...] | None = None,
    masks: ArrayLike | Iterable[Any] | None = None,
    norm: str | None = "l1",
    channel_axis: int | None = None,
    level: int = 0,
    errors: str = "raise",
    progress: bool = False,
    workers: int | None = -1,
    executor: Executor | None = None,
) -> Array:
    """Describe many images, in memory or in files, a few at a time.

    Parameters
    ----------
    descriptor : Descriptor or str
        It must need no fitting. A string is as for ``-d``, such as ``"lbp:8,1,u2"``.
    sources : iterable of source
        Images of any sizes. Each is a path, an array of any kind, a Pillow image, a file's bytes,
        a binary file object, a tuple with a file for each channel, or a `Source`. A generator will
        do, and so will a stack in NumPy, Zarr, HDF5, Dask or xarray.
    grid : int or tuple of int, optional
        As for `Descriptor.histogram`.
    masks : iterable of source, optional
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
        The cores to use. -1 is all, and None is one. A long batch of files or bytes goes to worker
        processes, and anything else to threads.
    executor : concurrent.futures.Executor, optional
        It does the work in place of those. Set `workers` to its size, if that is over 8.

    Returns
    -------
    (n, features) ndarray
        Each row is ``histogram(...).ravel()``, in the order of the sources.

    Raises
    ------
    ValueError, TypeError, OSError
        For a bad source, which the message names. A stack of several pages is bad here:
        `extract_to` takes those.
    MemoryError
        Before the work, if the result could never fit in memory.

    Examples
    --------
    >>> lc.extract(lc.LBP(), [np.zeros((20, 30)), np.ones((50, 40))], grid=2).shape
    (2, 40)
    """
    settings = Settings(grid=grid, norm=norm, channel_axis=channel_axis, level=level)
    describer = Describer(descriptor, settings)
    schedule = Schedule.checked(workers, progress, executor)
    return feature_matrix(describer, Sources(sources, masks, None, channel_axis), schedule, errors)


def matrix_dtype(describer: Describer, errors: str) -> DType:
    """Check `errors`, and choose a type that can show a bad source as it asks."""
    needs_nan = checks.choice("errors", errors, ("raise", "nan")) == "nan"
    return np.dtype(np.float64) if needs_nan and describer.dtype.kind != "f" else describer.dtype


def feature_matrix(
    describer: Describer,
    sources: Sources,
    schedule: Schedule,
    errors: str = "raise",
    n_channels: int | None = None,
) -> Array:
    """Collect one row for each source. `errors` is as for `extract`."""
    dtype = matrix_dtype(describer, errors)
    describer.check_ready()
    machine.check_fits((sources.count or 1, describer.width * (n_channels or 1)), dtype, _ADVICE)
    matrix = None
    failed = []
    with closing(describe(DescribeBatch(describer), sources, schedule, n_channels)) as results:
        for result in results:
            if isinstance(result, Rows):
                stop = result.first + len(result.features)
                n_rows = max(sources.count or 0, stop)
                matrix = _with_room(matrix, (n_rows, result.n_features), dtype)
                matrix[result.first : stop] = result.features
            elif isinstance(result, Failure):
                if errors == "raise":
                    raise result.error
                warnings.warn(f"{result.error}; its row is NaN", stacklevel=3)
                failed.append(result.number)
    if matrix is None:  # Without a good source, nothing shows how many channels there are.
        n_features = describer.width * ((n_channels or 3) if describer.has_channels else 1)
        matrix = machine.allocate((sources.n_drawn, n_features), dtype, _ADVICE)
    if len(matrix) != sources.n_drawn:
        matrix.resize((sources.n_drawn, matrix.shape[1]), refcheck=False)
    if failed:
        matrix[failed] = np.nan
    return matrix


def _with_room(matrix: Array | None, shape: tuple[int, int], dtype: DType) -> Array:
    """Make a matrix of at least this shape, or grow one in place where the system can."""
    if matrix is None:
        return machine.allocate(shape, dtype, _ADVICE)
    if len(matrix) < shape[0]:
        machine.check_fits(shape, dtype, _ADVICE)
        matrix.resize((shape[0] + shape[0] // 4, shape[1]), refcheck=False)
    return matrix
