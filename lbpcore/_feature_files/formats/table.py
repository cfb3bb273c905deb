"""The finished rows of a journal, as the table that a format writes."""

from collections.abc import Iterator

import numpy as np

from lbpcore._descriptors import to_json
from lbpcore._extraction import NO_PAGE, PLACE_COLUMNS, Describer
from lbpcore._feature_files.journal import Journal
from lbpcore._feature_files.records import Record
from lbpcore._util.types import Array


class Table:
    """A table that is read a record at a time, as often as a format needs.

    Attributes
    ----------
    n_rows, n_runs : int
        The number of rows, and of runs of rows from one source.
    name_length : int
        The length of the longest name of a source.
    names : ndarray of str
        The features' names.
    places : list of str
        Those of `PLACE_COLUMNS` that the table has.
    facts : dict
        The descriptor, the settings and the skipped sources, each as JSON.
    folder : str
        The folder for temporary files.
    """

    def __init__(
        self, journal: Journal, describer: Describer, skipped: list[tuple[str, str]]
    ) -> None:
        self.records = journal.records
        self.folder = journal.folder
        self.dtype = describer.dtype
        self.n_rows = self.n_runs = 0
        self.name_length = 1
        n_channels = 3
        has_pages = False
        for record in journal.records():
            self.n_rows += len(record.rows)
            self.n_runs += len(record.sources)
            self.name_length = max(self.name_length, record.header.name_length)
            n_channels = record.header.n_features // describer.width
            if record.has("pages") and not has_pages:
                has_pages = bool((record.read("pages") != NO_PAGE).any())
        self.names = describer.names(n_channels)
        is_present = {
            "pages": has_pages,
            "positions": describer.settings.window is not None,
            "labels": describer.has_labels,
        }
        self.places = [place for place in PLACE_COLUMNS if is_present[place]]
        self.facts = {
            "descriptor": to_json(describer.descriptor),
            "settings": to_json(describer.settings._asdict()),
            "skipped": to_json(skipped),
        }

    @property
    def place_columns(self) -> list[str]:
        """The names of the columns between the path and the features."""
        return [column for place in self.places for column in PLACE_COLUMNS[place]]

    def column(self, name: str) -> Iterator[Array]:
        """Yield one of the records' arrays, a record at a time."""
        return (_read(record, name) for record in self.records())

    def places_of(self, record: Record) -> Array:
        """Return a record's values for `place_columns`, as a matrix of integers."""
        none = np.empty((len(record.rows), 0), np.int64)
        return np.column_stack([none, *(_read(record, place) for place in self.places)])


def _read(record: Record, name: str) -> Array:
    """Read one of a record's arrays. Among stacks, an image that is not one is page 0."""
    if name != "pages":
        return record.read(name)
    return record.read(name).clip(min=0) if record.has(name) else np.zeros(len(record.rows), "i8")


def split_places(header: list[str]) -> tuple[dict[str, slice], int]:
    """Find the places among a table's columns, and the first feature. The path is column 0."""
    spans = {}
    end = 1
    for place, columns in PLACE_COLUMNS.items():
        if header[end : end + len(columns)] == columns:
            spans[place] = slice(end - 1, end - 1 + len(columns))
            end += len(columns)
    return spans, end


def place_arrays(spans: dict[str, slice], numbers: Array) -> dict[str, Array | None]:
    """Cut the matrix of a table's place columns into arrays, with None for those that it lacks."""
    found = {
        place: numbers[:, span] if place == "positions" else numbers[:, span.start]
        for place, span in spans.items()
    }
    return dict.fromkeys(PLACE_COLUMNS) | found
