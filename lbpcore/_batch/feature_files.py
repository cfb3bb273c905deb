"""Reading feature files, of every format version."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, Self

import numpy as np

from lbpcore._batch import tables
from lbpcore._descriptors import stored
from lbpcore._descriptors.base import Descriptor
from lbpcore._io import archives
from lbpcore._util.public import public
from lbpcore._util.types import Array, FilePath


class FeatureFile:
    """A table of features on disk. Its arrays are opened on first use.

    Attributes
    ----------
    features : (n_rows, n_features) ndarray
        Memory-mapped, from an ``.npz`` file.
    names : (n_features,) ndarray of str
    paths : (n_rows,) ndarray of object
        Each row's file, or a name such as ``"source 3"`` for an array.
    positions, labels, pages : ndarray or None
        Each row's window (its top row and left column), label, and index in its stack.
    descriptor : Descriptor
    settings : dict
        ``grid``, ``window``, ``step``, ``norm``, ``channel_axis`` and ``level``. A file of format
        version 1 has only those that its content shows.
    skipped : list of (str, str)
        Each source that was left out, and the reason.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = os.path.abspath(path)
        self._stamp, self._arrays = _stamp(os.stat(path)), dict[str, Any]()
        with archives.reading(archives.archive_of(path), "a feature file") as file:
            arrays = archives.read(file, "features")
            self.descriptor: Descriptor = stored.descriptor_from_json(arrays["descriptor"])
            self._settings = stored.from_json(arrays["settings"]) if "settings" in arrays else None
            skipped = stored.from_json(arrays["skipped"]) if "skipped" in arrays else []
            self.skipped = [(name, reason) for name, reason in skipped]

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with archives.reading(self.path, "a feature file") as file:
            if _stamp(os.fstat(file.fileno())) != self._stamp:
                raise ValueError("it has been replaced since it was loaded: load it again")
            yield file

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            with self._open() as file:
                if archives.is_csv(self.path):
                    self._arrays = _read_csv(file, self._settings)
                else:
                    self._arrays[name] = _read_member(file, name)
        return self._arrays[name]

    @property
    def features(self) -> Array:
        return self._array("features")

    @property
    def names(self) -> Array:
        return self._array("names")

    @property
    def paths(self) -> Array:
        return self._array("paths")

    @property
    def positions(self) -> Array | None:
        return self._array("positions")

    @property
    def labels(self) -> Array | None:
        return self._array("labels")

    @property
    def pages(self) -> Array | None:
        return self._array("pages")

    @property
    def settings(self) -> dict[str, Any]:
        found = self._settings or _version_1_settings(self)
        return {name: tuple(v) if isinstance(v, list) else v for name, v in found.items()}

    def to_frame(self) -> Any:
        """Make a table in memory.

        Returns
        -------
        pandas.DataFrame
            With the columns of a CSV feature file.

        Raises
        ------
        ModuleNotFoundError
            If pandas is not installed.
        """
        try:
            import pandas as pd
        except ModuleNotFoundError:
            raise ModuleNotFoundError("to_frame needs pandas: run `pip install pandas`") from None

        places = {"path": self.paths}
        for name, columns in tables.PLACE_COLUMNS.items():
            if (array := self._array(name)) is not None:
                places |= zip(columns, np.array(array).reshape(-1, len(columns)).T, strict=True)
        features = pd.DataFrame(np.array(self.features), columns=self.names.tolist(), copy=False)
        return pd.concat([pd.DataFrame(places), features], axis=1)

    def close(self) -> None:
        """Let go of the file, so that Windows can replace it. Arrays that you hold keep it open."""
        self._arrays = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[str]]:
        return load_features, (self.path,)

    def __repr__(self) -> str:
        return f"load_features({self.path!r})"


@public
def load_features(path: FilePath) -> FeatureFile:
    """Open a file that `extract_to` or ``lbpcore extract`` wrote. No code in it is run.

    Parameters
    ----------
    path : path
        An ``.npz`` file, or a ``.csv`` file with its ``.csv.npz`` beside it.

    Returns
    -------
    FeatureFile
        It has ``features``, ``names``, ``descriptor``, ``settings`` and ``skipped``; for each row,
        ``paths``, ``positions``, ``labels`` and ``pages``; and ``to_frame()`` and ``close()``.

    Raises
    ------
    ValueError
        If the file is damaged, of another kind, or from a later release.

    Examples
    --------
    >>> lc.extract_to("features.npz", lc.LBP(), [np.zeros((9, 9))], grid=2).close()
    >>> with lc.load_features("features.npz") as table:
    ...     table.features.shape, table.settings["grid"]
    ((1, 40), (2, 2))
    """
    return FeatureFile(path)


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _read_member(file: IO[bytes], name: str) -> Array | None:
    arrays = archives.read(file, "features")
    if name == "paths" and "run_paths" in arrays:
        return arrays["run_paths"].astype(object).repeat(arrays["run_lengths"])
    if name in tables.PLACE_COLUMNS and name not in arrays:
        return None
    if name == "paths":
        return arrays[name].astype(object)
    return arrays[name] if name == "names" else archives.mapped(file, arrays, name)


def _read_csv(file: IO[bytes], settings: dict[str, Any] | None) -> dict[str, Any]:
    lines = csv.reader(io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline=""))
    header = next(lines, [""])
    if header[0] != "path":
        raise ValueError("its first column is not 'path': it must be separated by commas")
    spans, end = {}, 1
    for name, columns in tables.PLACE_COLUMNS.items():
        if header[end : end + len(columns)] == columns:
            spans[name], end = slice(end - 1, end - 1 + len(columns)), end + len(columns)

    paths, known, places, values = [], dict[str, str](), bytearray(), bytearray()
    has_fractions = False
    for line in filter(any, lines):
        if len(line) != len(header):
            raise ValueError(f"line {lines.line_num} has {len(line)} fields, not {len(header)}")
        path = (
            line[0][2:] if line[0][:2] == "./" and tables.starts_a_formula(line[0][2:]) else line[0]
        )
        paths.append(known.setdefault(path, path))
        places += np.array(line[1:end], np.int64).tobytes()
        values += np.array(line[end:], np.float64).tobytes()
        has_fractions = has_fractions or "." in line[-1]
    are_counts = settings["norm"] is None if settings else not has_fractions
    features = np.frombuffer(values).reshape(len(paths), len(header) - end)
    numbers = np.frombuffer(places, np.int64).reshape(len(paths), end - 1)
    arrays = dict.fromkeys(tables.PLACE_COLUMNS) | {
        name: numbers[:, span] if name == "positions" else numbers[:, span.start]
        for name, span in spans.items()
    }
    return arrays | {
        "features": features.astype(np.int64 if are_counts else np.float32),
        "names": np.array(header[end:]),
        "paths": np.array(paths, object),
    }


def _version_1_settings(table: FeatureFile) -> dict[str, Any]:
    """Nothing tells "l2" from "hellinger", or gives a window's size."""
    last = re.match(r"(ch\d+_)?(?:r(\d+)c(\d+)_)?", table.names[-1])
    assert last
    settings = {
        "grid": last[2] and (int(last[2]) + 1, int(last[3]) + 1),
        "channel_axis": -1 if last[1] else None,
        "level": 0,
    }
    if table.positions is None:
        settings |= {"window": None, "step": None}
    first = table.features[:1000, : table.descriptor._side_by_side()[0].n_bins]
    if table.features.dtype.kind != "f":
        settings["norm"] = None
    elif first.sum(axis=1).max(initial=0) < 1.001:
        settings["norm"] = "l1"
    return settings
