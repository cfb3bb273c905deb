"""From any number of sources to a feature file, in bounded memory, with nothing lost."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

from lbpcore import _storage
from lbpcore._descriptors import Descriptor, descriptor_from_json, to_json
from lbpcore._extraction import (
    DescribeBatch,
    Describer,
    LargeSource,
    Rows,
    Settings,
    describe,
    fit_on_sources,
)
from lbpcore._feature_files import formats
from lbpcore._feature_files.formats.table import Table
from lbpcore._feature_files.journal import Journal
from lbpcore._feature_files.reading import FeatureFile, load_features
from lbpcore._readers import SOURCE_ERRORS, ReadOptions, open_image
from lbpcore._scheduling import Schedule
from lbpcore._sources import Failure, Sources, fingerprint
from lbpcore._util import checks
from lbpcore._util.public import public
from lbpcore._util.types import ArrayLike, FilePath, Pair
from lbpcore._util.version import __version__

FEATURE_SUFFIXES = formats.SUFFIXES
_ALWAYS_FITS = 1 << 24  # It is in bytes.


@public
def extract_to(
    path: FilePath,
    descriptor: Descriptor | str,
    sources: ArrayLike | Iterable[Any],
    *,
    grid: int | tuple[int, ...] | None = None,
    window: Pair | None = None,
    step: Pair | None = None,
    min_coverage: float = 0,
    masks: ArrayLike | Iterable[Any] | None = None,
    labels: ArrayLike | Iterable[Any] | None = None,
    norm: str | None = "l1",
    channel_axis: int | None = None,
    level: int = 0,
    errors: str = "raise",
    progress: bool = False,
    workers: int | None = -1,
    executor: Executor | None = None,
) -> FeatureFile:
    """Write the features of any number of images, of any size, to a file.

    There is a row for each source, window or label, and a stack has those for each page. A tiled
    TIFF or a lazy array is never whole in memory.

    Finished work lies in ``PATH.partial``, and any older output stays whole, until the new one is.
    The same call again goes on from there, and redoes the files and bytes that have changed.

    Parameters
    ----------
    path : path
        An ``.npz``, ``.csv`` or ``.parquet`` file. The last needs the ``parquet`` extra.
    descriptor, sources, grid : optional
        As for `extract`.
    window, step : int or (int, int), optional
        As for `Descriptor.histogram`.
    min_coverage : float
        Leave out a window unless this share of its pixels is under the mask and has data.
    masks : iterable of source, optional
        As for `extract`.
    labels : iterable of source, optional
        One for each source. Each label above 0 that occurs in it gets a row.
    norm, channel_axis, level : optional
        As for `extract`.
    errors : {"raise", "skip"}
        ``"skip"`` leaves a bad source out, and records it with the reason.
    progress, workers, executor : optional
        As for `extract`.

    Returns
    -------
    FeatureFile
        What `load_features` gives for the path.

    Raises
    ------
    ValueError, TypeError, OSError
        For a bad source, which the message names, or if every source was skipped.
    OSError
        If the disk has no room, another run is writing the same path, or the path holds a model or
        an image.

    Examples
    --------
    >>> table = lc.extract_to("features.npz", lc.LBP(), [np.zeros((20, 30))], window=10)
    >>> table.features.shape, table.positions[-1].tolist()
    ((6, 10), [10, 20])
    >>> table.close()
    """
    skips = checks.choice("errors", errors, ("raise", "skip")) == "skip"
    given = Sources(sources, masks, labels, channel_axis)
    settings = Settings(grid, window, step, norm, channel_axis, level, min_coverage)
    describer = Describer(descriptor, settings, has_labels=given.have_labels())

    n_failed = 0

    def on_failure(error: Exception) -> None:
        nonlocal n_failed
        n_failed += 1
        if not skips:
            raise error

    def check_failures() -> None:
        if n_failed == given.n_drawn > 0:
            raise ValueError("no source could be used: pass errors='raise' to see why")

    schedule = Schedule.checked(workers, progress, executor)
    write_features(path, describer, given, schedule, on_failure, check_failures)
    return load_features(path)


def write_features(
    path: FilePath,
    describer: Describer,
    sources: Sources,
    schedule: Schedule,
    on_failure: Callable[[Exception], None],
    check_failures: Callable[[], None],
    fits: bool = False,
) -> tuple[int, int]:
    """Describe sources into a journal, write the output from that, and return the table's shape.

    `on_failure` gets each bad source's error, and may raise it. At the end,
    `check_failures` raises a ValueError if there should be no output. With `fits`, the descriptor
    is first fitted on the sources, which must not be an iterator.
    """
    output_format = formats.of(path)
    output_format.check_output(path)
    _refuse_to_replace_an_image(path)
    if not fits:
        describer.check_ready()
    # What could not be saved should show before the work.
    formats.check_width(path, describer.width)
    describer.names(1)
    to_json(describer.descriptor)
    with Journal(path) as journal:
        if fits:
            describer = _fitted(journal, describer, sources, schedule)
        journal.begin(_identity(describer))
        skipped = _describe_into(journal, describer, sources, schedule, on_failure)
        check_failures()
        table = Table(journal, describer, skipped)
        output_format.write(path, table, schedule.workers)
        journal.is_spent = True
    return table.n_rows, len(table.names)


def _refuse_to_replace_an_image(path: FilePath) -> None:
    """Refuse an output that is an image under another extension, and so may be a source."""
    if not os.path.exists(path) or _storage.kind_of(_storage.archive_of(path)):
        return
    try:
        open_image(path, ReadOptions(channel_axis=-1)).close()
    except (*SOURCE_ERRORS, ModuleNotFoundError):
        return
    raise FileExistsError(f"cannot write {os.fspath(path)}: it holds an image")


def _identity(describer: Describer) -> str:
    """Write out all that the rows depend on, apart from the sources."""
    facts = __version__, describer.descriptor, describer.settings, describer.has_labels
    return to_json(facts)


def _fitted(
    journal: Journal, describer: Describer, sources: Sources, schedule: Schedule
) -> Describer:
    """Fit the descriptor, unless a stopped run did so on the same sources."""
    digest = hashlib.sha256(_identity(describer).encode())
    for batch in sources.batches(1024):
        for source in batch.sources():
            digest.update(fingerprint(source))
    sources.rewind()
    if text := journal.read_note(digest.hexdigest()):
        return describer.with_descriptor(descriptor_from_json(text))
    describer = describer.with_descriptor(
        fit_on_sources(describer, sources, schedule, skips_bad=True)
    )
    sources.rewind()
    describer.check_ready()
    journal.write_note(digest.hexdigest(), to_json(describer.descriptor))
    return describer


def _describe_into(
    journal: Journal,
    describer: Describer,
    sources: Sources,
    schedule: Schedule,
    on_failure: Callable[[Exception], None],
) -> list[tuple[str, str]]:
    """Put every good source's rows in the journal. Return each bad one's name and reason."""
    if not (journal.resumes or describer.has_labels or describer.settings.min_coverage):
        _check_room(journal, (sources.count or 1) * describer.width * describer.dtype.itemsize)
    # Our own workers write their rows themselves. An executor's may be on other machines.
    store = journal.log.append if schedule.executor is None else None
    work = DescribeBatch(
        describer, takes_stacks=True, takes_names=True, takes_fingerprints=True, store=store
    )
    reuse = journal.split_off_finished if journal.resumes else None
    skipped = []
    with closing(describe(work, sources, schedule, reuse=reuse)) as results:
        for result in results:
            if isinstance(result, LargeSource):
                _check_room(journal, result.n_bytes)
            elif isinstance(result, Failure):
                journal.drop(result.number)
                skipped.append((result.name, str(result.error)))
                on_failure(result.error)
            else:
                formats.check_width(journal.path, result.n_features)  # Now its channels are known.
                journal.add(journal.log.append(result) if isinstance(result, Rows) else result)
    return skipped


def _check_room(journal: Journal, n_bytes: int) -> None:
    """Refuse rows of this size unless the disk can hold them in the journal and in the output."""
    if n_bytes > _ALWAYS_FITS and 2 * n_bytes > (free := shutil.disk_usage(journal.folder).free):
        raise OSError(
            f"cannot write {journal.path}: the result is too large. It needs "
            f"{2 * n_bytes / 1e9:,.1f} GB while it is made, and the disk has {free / 1e9:,.1f} "
            "GB free: use fewer windows, cells or bins"
        )
