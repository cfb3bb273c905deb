"""Putting class labels of different dtypes into one array, without changing any."""

from typing import Any

import numpy as np

from lbpcore._util.types import Array


def common_dtype(first: Array, second: Array) -> Any:
    """Find a dtype that holds both arrays' labels exactly. It is `object` if no other does.

    NumPy's own choice would turn numbers into text, and 64-bit integers into rounded floats.
    """
    kinds = {first.dtype.kind, second.dtype.kind}
    if len(kinds) == 1:
        return np.result_type(first, second)
    if not kinds <= set("iuf"):
        return np.dtype(object)
    candidates = [np.result_type(first, second)]
    if "f" not in kinds and candidates[0].kind == "f":
        candidates = [np.dtype(np.int64), np.dtype(np.uint64)]
    for dtype in candidates:
        if all(
            labels.dtype.kind == "f" or labels.astype(dtype).tolist() == labels.tolist()
            for labels in (first, second)
        ):
            return dtype
    return np.dtype(object)


def are_text(labels: Array) -> bool:
    return isinstance(labels[0], str | bytes)
