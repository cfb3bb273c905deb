"""From any number of sources to a feature file, in bounded memory, with nothing lost."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from lbpcore._batch import fitting, scheduling, tables
from lbpcore._batch.describing import Channels, Describer, Rows, Settings
from lbpcore._batch.feature_files import FeatureFile, load_features
from lbpcore._batch.journal import Journal, encoded, key_of
from lbpcore._batch.scheduling import Schedule
from lbpcore._batch.sources import FAILURES, Batch, NotOneRow, Source, Sources
from lbpcore._descriptors import stored
from lbpcore._descriptors.base import Descriptor
from lbpcore._io import archives
from lbpcore._util import checks, threads
from lbpcore._util.public import public
from lbpcore._util.types import ArrayLike, FilePath, Pair
from lbpcore._util.version import __version__

_BYTES_IN_FLIGHT = 1 << 26

# What comes back for a source: its rows, its error, or None if it is too large to come at once.
Outcome = list[Rows] | Exception | None


@public
def extract_to(
    path: FilePath,
    descriptor: Descriptor,
    sources: ArrayLike | Iterable[ArrayLike | FilePath],
    *,
    grid: int | tuple[int, ...] | None = None,
    window: Pair | None = None,
    step: Pair | None = None,
    masks: ArrayLike | Iterable[ArrayLike | FilePath | None] | None = None,
    labels: ArrayLike | Iterable[ArrayLike | FilePath] | None = None,
    norm: str | None = "l1",
    channel_axis: int | None = None,
    level: int = 0,
    errors: str = "raise",
    progress: bool = False,
    workers: int | None = -1,
) -> FeatureFile:
    """Write the features of any number of images, of any size, to a file.

    There is a row for each source, window or label, and a stack has those for each page. A tiled
    TIFF is never whole in memory.

    Finished work lies in ``PATH.partial``, and any older output stays whole, until the new one is.
    The same call again goes on from there, and redoes the files that have changed.

    Parameters
    ----------
    path : path
        An ``.npz`` or ``.csv`` file.
    descriptor, sources, grid : optional
        As for `extract`.
    window, step : int or (int, int), optional
        As for `Descriptor.histogram`.
    masks : iterable of array_like or path, optional
        As for `extract`.
    labels : iterable of array_like or path, optional
        One for each source. Each label above 0 that occurs in it gets a row.
    norm, channel_axis, level : optional
        As for `extract`.
    errors : {"raise", "skip"}
        ``"skip"`` leaves a bad source out, and records it with the reason.
    progress, workers : optional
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
        If the disk has no room, or another run is writing the same path.

    Examples
    --------
    >>> table = lc.extract_to("features.npz", lc.LBP(), [np.zeros((20, 30))], window=10)
    >>> table.features.shape, table.positions[-1].tolist()
    ((6, 10), [10, 20])
    >>> table.close()
    """
    settings = Settings(grid, window, step, norm, channel_axis, level)
    describer = Describer(descriptor, settings, has_labels=labels is not None)
    skips = checks.choice("errors", errors, ("raise", "skip")) == "skip"

    def on_failure(error: Exception) -> None:
        if not skips:
            raise error

    given = Sources(sources, masks, labels, channel_axis)
    write(path, describer, given, Schedule(threads.resolve(workers), progress), on_failure)
    return load_features(path)


def _check_some_are_good(n_failed: int, n_sources: int) -> None:
    if n_failed == n_sources > 0:
        raise ValueError("no source could be used: pass errors='raise' to see why")


def write(
    path: FilePath,
    describer: Describer,
    sources: Sources,
    schedule: Schedule,
    on_failure: Callable[[Exception], None],
    check_failures: Callable[[int, int], None] = _check_some_are_good,
    fits: bool = False,
) -> tuple[int, int]:
    """Returns the table's shape."""
    if not os.fspath(path).lower().endswith((".npz", ".csv")):
        raise ValueError(f"the output's name must end in .npz or .csv: {os.fspath(path)}")
    if archives.is_csv(path):
        archives.writable_target(archives.sidecar(path))
    if not fits:
        describer.check_ready()
    describer.names(1)  # before the work, since these too may be too many
    with Journal(path) as journal:
        if fits:
            describer = _fitted(journal, describer, sources, schedule)
        run = _Run(journal, describer, sources, schedule, on_failure)
        run.describe()
        try:
            check_failures(run.n_failed, run.n_sources)
        except ValueError:
            journal.is_spent = True
            raise
        journal.commit()
        has_labels = "labels" in sources.columns
        shape = tables.write(path, journal, describer, run.channels.count or 3, has_labels)
        journal.is_spent = True
    return shape


def _fitted(
    journal: Journal, describer: Describer, sources: Sources, schedule: Schedule
) -> Describer:
    """A finished fit on the same files is not done again."""
    digest = hashlib.sha256(_identity(describer, sources).encode())
    for batch in sources.batches(repeat(1024)):
        for source in batch.sources():
            digest.update(key_of(source))
    if text := journal.fact(digest.hexdigest()):
        return describer.with_descriptor(stored.descriptor_from_json(text))
    describer = fitting.fitted(describer, sources, schedule, skips_bad=True)
    describer.check_ready()
    journal.note(digest.hexdigest(), stored.to_json(describer.descriptor))
    return describer


def _identity(describer: Describer, sources: Sources) -> str:
    facts = __version__, describer.descriptor, describer.settings, list(sources.columns)
    return stored.to_json(facts)


@dataclass(frozen=True)
class Work:
    """What is done with a batch, on whichever thread or machine."""

    describer: Describer
    most_bytes: int
    workers: int
    takes_slides: bool

    def __call__(self, batch: Batch) -> list[Outcome]:
        outcomes: list[Any] = [None] * len(batch.images)
        left, room = list(range(len(outcomes))), self.most_bytes
        if outcomes and batch.labels is None and not self.describer.settings.window:
            rows, failures = self.describer.rows(batch, self.workers, self.takes_slides)
            outcomes = [failures.get(i) or [Rows(rows[i][None])] for i in left]
            left = [i for i in failures if isinstance(failures[i], NotOneRow)]
        for index in left:
            source = batch.source(index)
            try:
                outcomes[index] = pieces = self._rows_within(room, source)
                room -= sum(piece.features.nbytes for piece in pieces or ())
            except FAILURES as error:
                outcomes[index] = source.blame(error)
        return outcomes

    def _rows_within(self, room: int, source: Source) -> list[Rows] | None:
        describer, pieces = self.describer, []
        with describer.load(source) as loaded:
            if describer.n_bytes(loaded) > room or (loaded.is_large and not self.takes_slides):
                return None
            for piece in describer.all_rows(loaded, self.workers):
                pieces.append(piece)
                if (room := room - piece.features.nbytes) < 0:
                    return None
        return pieces


class _Run:
    """Takes each source's rows to the journal, in order."""

    def __init__(
        self,
        journal: Journal,
        describer: Describer,
        sources: Sources,
        schedule: Schedule,
        on_failure: Callable[[Exception], None],
    ) -> None:
        self.journal, self.describer, self.on_failure = journal, describer, on_failure
        self.sources, self.schedule, self.n_sources, self.n_failed = sources, schedule, 0, 0
        self.channels = Channels(describer)
        self.resumes = journal.begin(_identity(describer, sources), sources.can_repeat)
        self.keys: dict[int, bytes] = {}  # of the sources in flight

    def describe(self) -> None:
        schedule, describer = self.schedule, self.describer
        if not self.resumes and "labels" not in self.sources.columns:
            self._check_room((self.sources.count or 1) * describer.width * describer.dtype.itemsize)
        is_remote = schedule.cluster is not None
        room = _BYTES_IN_FLIGHT // (4 if is_remote else schedule.in_flight + 2)
        work = Work(describer, room, schedule.threads_for_each(self.sources), is_remote)
        batches = scheduling.run(work, self.sources, schedule, 8 * describer.width, self._undone)
        with closing(batches):
            for batch, picked, outcomes in batches:
                self._record(batch, dict(zip(picked.numbers, outcomes, strict=True)))

    def _undone(self, batch: Batch) -> Batch:
        """Keys are taken before the files are read, so one that changes meanwhile is redone."""
        keys = list(map(key_of, batch.sources()))
        self.keys.update(zip(batch.numbers, keys, strict=True))
        if not self.resumes:
            return batch
        return batch.only([i for i, key in enumerate(keys) if self.journal.width_of(key) is None])

    def _record(self, batch: Batch, outcomes: dict[int, Outcome]) -> None:
        sequence = []
        for source in batch.sources():
            key, reason = self.keys.pop(source.number), None
            try:
                if source.number in outcomes:
                    self._add(key, self._pieces(source, outcomes[source.number]))
                elif width := self.journal.width_of(key):  # from an earlier run
                    self.channels.check(width)
            except _NoRoom:
                raise
            except FAILURES as error:  # the journal's own errors are none of these
                self.n_failed, reason = self.n_failed + 1, source.blame(error)
            if reason:
                self.on_failure(reason)
            sequence.append(
                (source.number, key, encoded(source.name), reason and encoded(str(reason)))
            )
        self.n_sources += len(sequence)
        self.journal.add_sources(sequence)

    def _pieces(self, source: Source, outcome: Outcome) -> Iterator[Rows]:
        if isinstance(outcome, Exception):
            raise outcome
        if outcome is not None:
            yield from outcome
            return
        self.journal.commit()  # this one may take long
        with self.describer.load(source) as loaded:
            self._check_room(self.describer.n_bytes(loaded))
            yield from self.describer.all_rows(loaded, self.schedule.workers)

    def _add(self, key: bytes, pieces: Iterator[Rows]) -> None:
        number, waiting = 0, None
        for piece in pieces:  # only the next one shows which is the last
            self.channels.check(piece.features.shape[1])
            if waiting:
                self.journal.add_piece(key, number, False, waiting)
                number += 1
            waiting = piece
        self.journal.add_piece(key, number, True, waiting)

    def _check_room(self, n_bytes: int) -> None:
        """The journal and the output both hold the rows."""
        if n_bytes < 1 << 24:
            return
        if 2 * n_bytes > (free := shutil.disk_usage(self.journal.folder).free):
            raise _NoRoom(
                f"cannot write {self.journal.path}: the result is too large. It needs "
                f"{2 * n_bytes / 1e9:,.1f} GB while it is made, and the disk has {free / 1e9:,.1f} "
                "GB free: use fewer windows, cells or bins"
            )


class _NoRoom(OSError):
    """No source is to blame for it."""
