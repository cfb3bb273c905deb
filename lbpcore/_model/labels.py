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


def merged_classes(old: Array, new: Array) -> tuple[Array, Array]:
    """Merge two sorted arrays of labels without sorting them again.

    Returns the merged labels, and the index into them of each old label.
    """
    if are_text(old) != are_text(new):
        raise ValueError(
            f"y mixes text and numbers: it has {new[0]!r}, and the classes so far have {old[0]!r}"
        )
    dtype = common_dtype(old, new)
    if dtype.kind == "O" and "O" not in (old.dtype.kind, new.dtype.kind):
        if "b" not in (old.dtype.kind, new.dtype.kind):
            raise ValueError(f"y's {new.dtype} and the classes' {old.dtype} fit no one dtype")
        dtype = np.result_type(old, new)
    old = old.astype(dtype)
    new = new.astype(dtype)
    places = old.searchsorted(new)
    is_unseen = old[places.clip(max=len(old) - 1)] != new
    new_numbers = np.arange(len(old))
    new_numbers += places[is_unseen].searchsorted(new_numbers, "right")
    return np.insert(old, places[is_unseen], new[is_unseen]), new_numbers


def kept_classes(classes: Array, index: Array) -> Array:
    """Take some of the classes. A dtype of text would tell the length of a dropped name."""
    return np.array(classes[index].tolist()) if classes.dtype.kind == "U" else classes[index]


def with_unknown(classes: Array, unknown: Any) -> Array:
    """Append the label for no class, so that the index -1 finds it."""
    last = np.array([unknown])
    dtype = common_dtype(classes, last)
    return np.concatenate([classes.astype(dtype), last.astype(dtype)])


def check_labels(labels: Array) -> Array:
    """Refuse labels that are no classes, such as fractions, and give them in a plain dtype."""
    if labels.dtype.kind in "OT":
        items = labels.tolist()
        if len({isinstance(item, str) for item in items}) > 1:
            raise ValueError("the classes mix text with other things")
        labels = np.array(items)
    is_whole = labels.dtype.kind == "f" and np.isfinite(labels).all() and not (labels % 1).any()
    if labels.ndim != 1 or not (labels.dtype.kind in "Uiub" or is_whole):
        raise ValueError("the classes must be a list of names or of whole numbers")
    return labels
