"""What describing gives: blocks of rows."""

from dataclasses import dataclass, field

import numpy as np

from lbpcore._util.types import Array

# These arrays say where in its source each row lies. Each has its columns in a CSV or Parquet file.
PLACE_COLUMNS = {"pages": ["page"], "positions": ["row", "column"], "labels": ["label"]}
NO_PAGE = -1


@dataclass(slots=True)
class Rows:
    """The rows of consecutive sources, or one part of the rows of a large source.

    Attributes
    ----------
    features : (n_rows, n_features) ndarray
    numbers, lengths : (n_sources,) ndarray
        Each source's number, and how many of the rows it has.
    pages, positions, labels : ndarray or None
        Each row's index in its stack, or `NO_PAGE`; its window's top and left; and its label.
    names : list of str
        Each source's name.
    fingerprints : bytes
        Each source's fingerprint, end to end, if they were asked for.
    part : int
        The number of blocks that the source has given before this one.
    is_partial : bool
        Whether the source has more blocks to come, and may yet fail.
    """

    features: Array
    numbers: Array
    lengths: Array
    pages: Array | None = None
    positions: Array | None = None
    labels: Array | None = None
    names: list[str] = field(default_factory=list)
    fingerprints: bytes = b""
    part: int = 0
    is_partial: bool = False

    @property
    def first(self) -> int:
        """The first source's number."""
        return int(self.numbers[0])

    @property
    def n_features(self) -> int:
        """The length of a row."""
        return int(self.features.shape[1])

    @property
    def sources(self) -> Array:
        """The number of each row's source."""
        return self.numbers.repeat(self.lengths)


def rows_of_one_source(
    features: Array,
    page: int | None = None,
    positions: Array | None = None,
    labels: Array | None = None,
) -> Rows:
    """Wrap rows from one page of a source, whose number `join_as_source` will give them."""
    pages = None if page is None else np.full(len(features), page)
    return Rows(
        features, np.zeros(1, np.int64), np.array([len(features)]), pages, positions, labels
    )


def concatenate(blocks: list[Rows]) -> Rows:
    """Join blocks of rows, all of one width, that follow each other."""
    if len(blocks) == 1:
        return blocks[0]
    joined = Rows(
        np.concatenate([block.features for block in blocks]),
        np.concatenate([block.numbers for block in blocks]),
        np.concatenate([block.lengths for block in blocks]),
        names=[name for block in blocks for name in block.names],
    )
    for place in PLACE_COLUMNS:
        arrays = [getattr(block, place) for block in blocks]
        if any(array is not None for array in arrays):
            filled = (
                np.full(len(block.features), NO_PAGE) if array is None else array
                for block, array in zip(blocks, arrays, strict=True)
            )
            setattr(joined, place, np.concatenate(list(filled)))
    return joined


def join_as_source(blocks: list[Rows], number: int) -> Rows:
    """Join blocks that all come from the source of this number."""
    joined = concatenate([block for block in blocks if len(block.features)] or blocks[:1])
    joined.numbers = np.array([number])
    joined.lengths = np.array([len(joined.features)])
    joined.names = joined.names[:1]
    return joined
