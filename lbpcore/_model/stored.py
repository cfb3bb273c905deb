"""What a classifier has learnt, as the plain arrays that model files and pickles hold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lbpcore import _storage
from lbpcore._model.gallery import Gallery, Origins
from lbpcore._model.summary import ClassSummary, Summary
from lbpcore._util import threads
from lbpcore._util.types import Array

_BINS_AT_ONCE = 1 << 20


def learnt_to_arrays(learnt: Gallery | Summary, may_stream: bool = False) -> dict[str, Any]:
    """Give all but the classes. If it `may_stream`, rows are not joined, for `_storage.write`."""
    if isinstance(learnt, Summary):
        return {
            "histograms": np.empty((0, learnt.n_features), learnt.dtype),
            "class_counts": learnt.counts,
            "class_means": np.array([part.mean for part in learnt.parts]),
            "class_scatters": np.array([part.half_scatter for part in learnt.parts]),
        }
    gallery = learnt.compacted()
    arrays: dict[str, Any] = {"model_classes": gallery.row_classes}
    if may_stream:
        blocks = (block for _, block in threads.row_blocks(gallery.matrices, _BINS_AT_ONCE))
        shape = gallery.n_rows, gallery.n_features
        arrays["histograms"] = _storage.Streamed(gallery.dtype, shape, blocks)
    else:
        arrays["histograms"] = gallery.histograms()
    if gallery.origins:
        arrays |= zip(("groups", "specimens", "is_copy"), gallery.origins, strict=True)
    return arrays


def learnt_from_arrays(
    arrays: Mapping[str, Array], classes: Array, is_pooled: bool
) -> Gallery | Summary:
    """Check the arrays of any release, and make what they stand for."""
    histograms = arrays["histograms"]
    if histograms.ndim != 2 or histograms.dtype.kind not in "biuf" or not histograms.shape[1]:
        raise ValueError("its histograms are no rows of numbers")
    if "class_counts" in arrays:
        return _summary(arrays, classes, histograms)
    labels = classes[arrays["model_classes"]]
    if not len(histograms) or labels.shape != histograms.shape[:1]:
        raise ValueError("it does not have one class for each histogram")
    origins = None
    if "groups" in arrays:  # Before format 4, these told only which rows were of one image.
        origins = Origins.of_images(_checked(arrays, "groups", labels.shape, np.intp))
    if origins and "specimens" in arrays:
        origins = origins._replace(
            specimens=_checked(arrays, "specimens", labels.shape, np.intp),
            is_copy=_checked(arrays, "is_copy", labels.shape, bool),
        )
    return replace(Gallery.of(histograms, labels, origins), is_pooled=is_pooled)


def _summary(arrays: Mapping[str, Array], classes: Array, no_rows: Array) -> Summary:
    n_features = no_rows.shape[1]
    half = n_features * (n_features + 1) // 2
    counts = _checked(arrays, "class_counts", classes.shape, np.int64)
    means = _checked(arrays, "class_means", (len(classes), n_features), np.float64)
    scatters = _checked(arrays, "class_scatters", (len(classes), half), np.float64)
    if counts.min() < 0:
        raise ValueError("it has a class with a negative count")
    parts = list(map(ClassSummary, counts.tolist(), means, scatters))
    return Summary(classes, n_features, no_rows.dtype, parts)


def _checked(arrays: Mapping[str, Array], name: str, shape: tuple[int, ...], dtype: type) -> Array:
    array: Array = arrays[name].astype(dtype, casting="same_kind", copy=False)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"its {name} do not fit its histograms")
    return array
