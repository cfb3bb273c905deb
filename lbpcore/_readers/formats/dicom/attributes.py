"""Reading numbers from a DICOM dataset, whose attributes may be absent, empty or garbled."""

from typing import Any

import numpy as np

from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._util.types import Array


def read_number(dataset: Any, keyword: str, default: float) -> float:
    """Return an attribute's first number, or the default if it has none."""
    value = dataset.get(keyword)
    if value is None or value == "":
        return default
    number = call_blaming_source(lambda: float(np.ravel(value)[0]))
    if not np.isfinite(number):
        raise BadSource(f"its {keyword} is {number}")
    return number


def read_vector(dataset: Any, keyword: str, length: int) -> Array | None:
    """Return an attribute of so many numbers, or None if it is absent or garbled."""
    try:
        values = call_blaming_source(lambda: np.array(dataset.get(keyword), float))
    except BadSource:
        return None
    return values if values.shape == (length,) and np.isfinite(values).all() else None


def find_frame_item(dataset: Any, frame: int, macro: str) -> Any:
    """Return the item of a functional group that holds for a frame, or else the dataset itself."""

    def find() -> Any:
        own = dataset.get("PerFrameFunctionalGroupsSequence")
        shared = dataset.get("SharedFunctionalGroupsSequence")
        for group in (own[frame] if own else {}, shared[0] if shared else {}):
            if group.get(macro):
                return group[macro][0]
        return dataset

    return call_blaming_source(find)


def count_bits_stored(stored: Array, dataset: Any) -> int:
    """Return how many bits of each stored value are used."""
    return int(np.clip(read_number(dataset, "BitsStored", 64), 1, 8 * stored.itemsize))
