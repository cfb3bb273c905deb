"""Reading feature files, of every format version."""

import os
import re
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from lbpcore import _storage
from lbpcore._descriptors import Descriptor, descriptor_from_json, from_json, histograms_of
from lbpcore._extraction import PLACE_COLUMNS
from lbpcore._feature_files import formats
from lbpcore._util.public import Public, public
from lbpcore._util.types import Array, FilePath


class FeatureFile(metaclass=Public):
    """A table of features on disk, as `load_features` gives it. Its arrays are read on first use.

    Parameters
    ----------
    path : path
        As for `load_features`.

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
        ``grid``, ``window``, ``step``, ``norm``, ``channel_axis``, ``level`` and ``min_coverage``.
        A file of an earlier release has only those that it stored, or that its content shows.
    skipped : list of (str, str)
        Each source that was left out, and the reason.

    Raises
    ------
    ValueError
        As `load_features` does.

    Examples
    --------
    >>> with lc.extract_to("features.npz", lc.LBP(), [np.zeros((9, 9))]) as table:
    ...     isinstance(table, lc.FeatureFile), table.paths.tolist()
    (True, ['source 0'])
    """

    def __init__(self, path: FilePath) -> None:
        self.path = os.path.abspath(path)
        self._stamp = _stamp(os.stat(path))
        self._arrays: dict[str, Any] = {}
        with _storage.reading(_storage.archive_of(path), "a feature file") as file:
            arrays = _storage.read(file, "features")
            self.descriptor: Descriptor = descriptor_from_json(arrays["descriptor"])
            self._settings = from_json(arrays["settings"]) if "settings" in arrays else None
            skipped = from_json(arrays["skipped"]) if "skipped" in arrays else []
            self.skipped = [(name, reason) for name, reason in skipped]

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            with _storage.reading(self.path, "a feature file") as file:
                if _stamp(os.fstat(file.fileno())) != self._stamp:
                    raise ValueError("it has been replaced since it was loaded: load it again")
                file_format = formats.of(self.path, default=formats.npz)
                self._arrays |= file_format.read(file, name, self._settings)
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
        for name, columns in PLACE_COLUMNS.items():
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
        An ``.npz`` or ``.parquet`` file, or a ``.csv`` file with its ``.csv.npz`` beside it.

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
    """Return what shows that a file has been replaced."""
    return status.st_size, status.st_mtime_ns


def _version_1_settings(table: FeatureFile) -> dict[str, Any]:
    """Infer the settings from a table. Nothing tells "l2" from "hellinger", or a window's size."""
    last = re.match(r"(ch\d+_)?(?:r(\d+)c(\d+)_)?", table.names[-1])
    assert last
    settings = {
        "grid": last[2] and (int(last[2]) + 1, int(last[3]) + 1),
        "channel_axis": -1 if last[1] else None,
        "level": 0,
    }
    if table.positions is None:
        settings |= {"window": None, "step": None}
    first = table.features[:1000, : histograms_of(table.descriptor)[0].n_bins]
    if table.features.dtype.kind != "f":
        settings["norm"] = None
    elif first.sum(axis=1).max(initial=0) < 1.001:
        settings["norm"] = "l1"
    return settings
