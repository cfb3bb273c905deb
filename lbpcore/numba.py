"""The native interface for numba: usable in ``@njit(nogil=True)`` functions and ``prange`` loops.

Make a plan or load a model in Python, and use it in your compiled function. The functions that do
the work return a status, since numba cannot raise from a parallel loop: 0 is success, and `check`
raises on others.
"""

import weakref
from typing import Any

import numpy as np

from lbpcore._util.extras import needing

with needing("numba"):
    import numba

from lbpcore import _storage
from lbpcore._descriptors import Descriptor, check_descriptor, to_json
from lbpcore._native import NativePlan, of_descriptor, of_dropin, of_model_content
from lbpcore._numba import (
    BAD_SIZE,
    BAD_STRIDE,
    MODEL_TAG,
    WORD,
    Word,
    as_channels,
    as_class_map,
    as_counts,
    as_distance_map,
    as_distances,
    as_mask,
    as_plane,
    check_writable,
    fits,
    lbp_class_distances,
    lbp_codes,
    lbp_histogram_grid,
    lbp_histogram_labels,
    lbp_max_distance,
    lbp_n_classes,
    lbp_predict_map,
    message,
    names_of_classes,
    prepare,
    release,
    return_slot,
    slot_map_shape,
    slot_window,
    take_slot,
    word,
)
from lbpcore._util import checks
from lbpcore._util.types import Array, FilePath

__all__ = [
    "add_histogram",
    "add_labels",
    "check",
    "class_distances",
    "class_names",
    "codes",
    "dropin_plan",
    "halo",
    "load_model",
    "map_shape",
    "max_distance",
    "n_bins",
    "n_classes",
    "output_shape",
    "plan",
    "predict_map",
    "window",
]


def plan(descriptor: Descriptor | str, threads: int | None = None) -> Array:
    """Make a plan for a descriptor.

    Parameters
    ----------
    descriptor : Descriptor or str
        Any of 2-D images. A `VAR` without cuts gives its values.
    threads : int, optional
        How many threads' memory to make now: by default, all of numba's. More is made as needed.

    Returns
    -------
    ndarray
        It holds the whole description, so it can be copied, pickled, or frozen into cached code.

    Raises
    ------
    ValueError
        If the descriptor needs fitting.

    Examples
    --------
    >>> lc.numba.n_bins(lc.numba.plan(lc.LBP(8, 1)))
    10
    """
    descriptor = check_descriptor("descriptor", descriptor)
    made = of_descriptor(descriptor)
    return _as_words(made, to_json(descriptor).encode(), threads)


def dropin_plan(P: int, R: float, method: str = "default", threads: int | None = None) -> Array:
    """Make a plan for `local_binary_pattern`.

    Parameters
    ----------
    P, R, method : optional
        As for `local_binary_pattern`, with R up to 512.
    threads : int, optional
        As for `plan`.

    Returns
    -------
    ndarray

    Raises
    ------
    ValueError
        If a parameter is out of range.

    Examples
    --------
    >>> lc.numba.halo(lc.numba.dropin_plan(8, 2))
    2
    """
    made = of_dropin(P, R, method)
    return _as_words(made, to_json([int(P), float(R), method]).encode(), threads)


def load_model(path: FilePath, threads: int | None = None) -> Array:
    """Load a model file, for `class_distances` and `predict_map`.

    Parameters
    ----------
    path : path
        A file that `lbpcore.save_model` or ``lbpcore train`` wrote.
    threads : int, optional
        As for `plan`.

    Returns
    -------
    ndarray
        It holds the whole file, so it can be copied or pickled. It also serves as a plan.

    Raises
    ------
    ValueError
        If the file is damaged, of another kind, or from a later release.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier("chi2"))
    >>> lc.save_model("model.npz", pipeline.fit([np.ones((9, 9)), np.eye(9)], ["flat", "line"]))
    >>> lc.numba.n_bins(lc.numba.load_model("model.npz"))
    10
    """
    with _storage.reading(path, "a model") as file:
        content = file.read()
        model = of_model_content(content)
    return _as_words(model, MODEL_TAG + content, threads)


def class_names(model: Array) -> list[str]:
    """In Python, name a model's classes.

    Parameters
    ----------
    model : ndarray
        From `load_model`.

    Returns
    -------
    list of str
        In the order of the distances.

    Raises
    ------
    ValueError
        If the array is no model.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier("chi2"))
    >>> lc.save_model("model.npz", pipeline.fit([np.ones((9, 9)), np.eye(9)], ["flat", "line"]))
    >>> lc.numba.class_names(lc.numba.load_model("model.npz"))
    ['flat', 'line']
    """
    return names_of_classes(np.asarray(model).tobytes())


def _as_words(made: NativePlan, description: bytes, threads: int | None) -> Array:
    """Make the array that stands for a plan. The workspaces are freed when the array is."""
    n_threads = numba.config.NUMBA_NUM_THREADS if threads is None else threads
    words = prepare(made, description, checks.integer("threads", n_threads, 1, 4096))
    array = np.frombuffer(words, WORD)
    weakref.finalize(array, release, words).atexit = False
    return array


@numba.njit(nogil=True)
def codes(plan: Array, image: Array, out: Array, first_row: int = 0, stop_row: int = -1) -> int:
    """Write the codes of an image.

    Parameters
    ----------
    plan : ndarray
        From `plan` or `dropin_plan`.
    image : ndarray
        2-D, with any strides.
    out : ndarray
        Of the shape that `output_shape` gives, and the dtype of the Python call's result.
    first_row, stop_row : int
        The image's rows to visit, so that threads can share it. -1 is the end.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> out = np.empty((1, 1), np.uint8)
    >>> lc.numba.codes(lc.numba.plan(lc.LBP()), np.zeros((3, 3)), out), out.item()
    (0, 8)
    """
    check_writable(out)
    slot = take_slot(plan)
    status = lbp_codes(slot, as_plane(image), first_row, stop_row, as_plane(out))
    return_slot(slot)
    return status


@numba.njit(nogil=True)
def add_histogram(
    plan: Array,
    image: Array,
    counts: Array,
    first_row: int = 0,
    stop_row: int = -1,
    mask: Array | None = None,
) -> int:
    """Add the codes of an image to counts, over all of it or in a grid.

    Parameters
    ----------
    plan, image : ndarray
        As for `codes`.
    counts : ndarray of int64
        Contiguous: ``(bins,)``, or ``(rows, columns, bins)`` for a grid.
    first_row, stop_row : int
        As for `codes`.
    mask : ndarray of bool, optional
        The centres to count, in the image's shape.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> counts = np.zeros((2, 2, 10), np.int64)
    >>> lc.numba.add_histogram(lc.numba.plan(lc.LBP()), np.zeros((8, 8)), counts), counts[0, :, 8]
    (0, array([9, 9]))
    """
    pixels = as_plane(image)
    chosen = as_mask(mask)
    result = as_counts(counts)
    if counts.ndim == 2 or not fits(chosen, pixels):
        return BAD_SIZE
    if not result.is_contiguous:
        return BAD_STRIDE
    slot = take_slot(plan)
    status = lbp_histogram_grid(slot, pixels, first_row, stop_row, chosen, result)
    return_slot(slot)
    return status


@numba.njit(nogil=True)
def add_labels(
    plan: Array,
    image: Array,
    labels: Array,
    counts: Array,
    first_row: int = 0,
    stop_row: int = -1,
    mask: Array | None = None,
) -> int:
    """Add the codes of an image to the counts of each label.

    Parameters
    ----------
    plan, image : ndarray
        As for `codes`.
    labels : ndarray of int
        In the image's shape. Those that have no row of `counts` are left out.
    counts : (n_labels, bins) ndarray of int64
        Contiguous.
    first_row, stop_row, mask : optional
        As for `add_histogram`.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> plan, counts = lc.numba.plan(lc.LBP()), np.zeros((2, 10), np.int64)
    >>> lc.numba.add_labels(plan, np.zeros((4, 4)), np.eye(4, dtype=int), counts), counts[:, 8]
    (0, array([2, 2]))
    """
    pixels = as_plane(image)
    regions = as_plane(labels)
    chosen = as_mask(mask)
    result = as_counts(counts)
    if counts.ndim != 2 or not fits(regions, pixels) or not fits(chosen, pixels):
        return BAD_SIZE
    if not result.is_contiguous:
        return BAD_STRIDE
    slot = take_slot(plan)
    status = lbp_histogram_labels(slot, pixels, first_row, stop_row, chosen, regions, result)
    return_slot(slot)
    return status


@numba.njit(nogil=True)
def class_distances(model: Array, image: Array, out: Array, mask: Array | None = None) -> int:
    """Write an image's distance to each class, as `TextureModel.class_distances` gives it.

    Parameters
    ----------
    model : ndarray
        From `load_model`.
    image : ndarray
        2-D, or 3-D with the model's channels last. It may have any strides.
    out : (n_classes,) ndarray of float64
        Contiguous. If no pixel counts, every distance is infinite.
    mask : ndarray of bool, optional
        The centres to count, in the image's height and width.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier("chi2"))
    >>> lc.save_model("model.npz", pipeline.fit([np.ones((9, 9)), np.eye(9)], ["flat", "line"]))
    >>> out = np.empty(2)
    >>> lc.numba.class_distances(lc.numba.load_model("model.npz"), np.eye(12), out), out.argsort()
    (0, array([1, 0]))
    """
    pixels = as_channels(image)
    chosen = as_mask(mask)
    result = as_distances(out)
    if not fits(chosen, pixels.first):
        return BAD_SIZE
    if not out.flags.c_contiguous:
        return BAD_STRIDE
    slot = take_slot(model)
    status = lbp_class_distances(slot, pixels, chosen, result)
    return_slot(slot)
    return status


@numba.njit(nogil=True)
def predict_map(
    model: Array, image: Array, classes: Array, distances: Array, mask: Array | None = None
) -> int:
    """Write an image's map, as `lbpcore.predict_map` gives it at the model's step and coverage.

    Parameters
    ----------
    model : ndarray
        From `load_model`. It must have a window, and ``n_neighbors=1``.
    image : ndarray
        As for `class_distances`.
    classes : ndarray of int32
        Contiguous, of the shape that `map_shape` gives. It gets the classes' indices, with -1 for
        unknown and -2 for masked.
    distances : ndarray of float32
        Likewise. It gets the distances to the nearest class, with NaN for masked.
    mask : ndarray of bool, optional
        As for `class_distances`.

    Returns
    -------
    int
        A status.

    Examples
    --------
    >>> flat, striped = np.zeros((16, 16)), np.tile([0, 1], (16, 8))
    >>> lc.save_model("model.npz", lc.train([flat, striped], [0, 1], descriptor="lbp", window=16))
    >>> model, image = lc.numba.load_model("model.npz"), np.hstack([flat, striped, flat])
    >>> classes, distances = np.empty((1, 3), np.int32), np.empty((1, 3), np.float32)
    >>> lc.numba.predict_map(model, image, classes, distances), classes.tolist()
    (0, [[0, 1, 0]])
    """
    pixels = as_channels(image)
    chosen = as_mask(mask)
    class_map = as_class_map(classes)
    distance_map = as_distance_map(distances)
    if class_map.shape != distance_map.shape or not fits(chosen, pixels.first):
        return BAD_SIZE
    if not (class_map.flags.c_contiguous and distance_map.flags.c_contiguous):
        return BAD_STRIDE
    slot = take_slot(model)
    status = lbp_predict_map(slot, pixels, chosen, class_map, distance_map)
    return_slot(slot)
    return status


@numba.njit(nogil=True)
def window(model: Array) -> tuple[int, int]:
    """Give the height and the width of a model's window.

    Parameters
    ----------
    model : ndarray
        From `load_model`.

    Returns
    -------
    (int, int)
        (0, 0) if it has none, or if the array is no model.

    Examples
    --------
    >>> parts = np.random.default_rng(0).integers(0, 256, (5, 64, 64), np.uint8)
    >>> lc.save_model("model.npz", lc.train_inspector(parts))
    >>> lc.numba.window(lc.numba.load_model("model.npz"))
    (32, 32)
    """
    slot = take_slot(model)
    size = slot_window(slot, 0), slot_window(slot, 1)
    return_slot(slot)
    return size


@numba.njit(nogil=True)
def map_shape(model: Array, height: int, width: int) -> tuple[int, int]:
    """Give the shape of an image's map.

    Parameters
    ----------
    model : ndarray
        From `load_model`.
    height, width : int
        The image's.

    Returns
    -------
    (int, int)
        (0, 0) if the model has no window, or if the image is smaller than that.

    Examples
    --------
    >>> parts = np.random.default_rng(0).integers(0, 256, (5, 64, 64), np.uint8)
    >>> lc.save_model("model.npz", lc.train_inspector(parts, step=16))
    >>> lc.numba.map_shape(lc.numba.load_model("model.npz"), 64, 100)
    (4, 7)
    """
    slot = take_slot(model)
    shape = slot_map_shape(slot, height, width, 0), slot_map_shape(slot, height, width, 1)
    return_slot(slot)
    return shape


@numba.njit(nogil=True)
def n_classes(model: Array) -> int:
    """Count a model's classes.

    Parameters
    ----------
    model : ndarray
        From `load_model`.

    Returns
    -------
    int
        -1 if the array is no model.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier("chi2"))
    >>> lc.save_model("model.npz", pipeline.fit([np.ones((9, 9)), np.eye(9)], ["flat", "line"]))
    >>> lc.numba.n_classes(lc.numba.load_model("model.npz"))
    2
    """
    slot = take_slot(model)
    count = lbp_n_classes(slot)
    return_slot(slot)
    return count


@numba.njit(nogil=True)
def max_distance(model: Array) -> float:
    """Give the distance beyond which a model gives no class.

    Parameters
    ----------
    model : ndarray
        From `load_model`.

    Returns
    -------
    float
        Infinite if the model has no limit, and -1 if the array is no model. For an inspector
        without a threshold it is minus infinity, so that no part passes.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier("chi2"))
    >>> lc.save_model("model.npz", pipeline.fit([np.ones((9, 9)), np.eye(9)], ["flat", "line"]))
    >>> lc.numba.max_distance(lc.numba.load_model("model.npz"))
    inf
    """
    slot = take_slot(model)
    limit = lbp_max_distance(slot)
    return_slot(slot)
    return limit


@numba.njit(nogil=True)
def n_bins(plan: Array) -> int:
    """Give the length of a plan's histogram.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.

    Returns
    -------
    int

    Examples
    --------
    >>> lc.numba.n_bins(lc.numba.plan(lc.LETRIST()))
    413
    """
    return word(plan, Word.N_BINS.value)


@numba.njit(nogil=True)
def halo(plan: Array) -> int:
    """Give the furthest that a code reads from its centre.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.

    Returns
    -------
    int

    Examples
    --------
    >>> lc.numba.halo(lc.numba.plan(lc.BSIF(7, 8)))
    3
    """
    return word(plan, Word.HALO.value)


@numba.njit(nogil=True)
def output_shape(plan: Array, height: int, width: int) -> tuple[int, int]:
    """Give the shape of an image's codes.

    Parameters
    ----------
    plan : ndarray
        As for `codes`.
    height, width : int
        The image's.

    Returns
    -------
    (int, int)
        (0, 0) if the image is too small to have any.

    Examples
    --------
    >>> lc.numba.output_shape(lc.numba.plan(lc.LBP()), 10, 20)
    (8, 18)
    """
    rows = height - 2 * word(plan, Word.MARGIN_ROWS.value)
    cols = width - 2 * word(plan, Word.MARGIN_COLS.value)
    return (rows, cols) if min(rows, cols) > 0 else (0, 0)


def check(statuses: Any) -> None:
    """In Python, raise if any call failed.

    Parameters
    ----------
    statuses : int or array_like of int
        What the calls returned.

    Raises
    ------
    ValueError
        With the message of the first status that is not 0.

    Examples
    --------
    >>> lc.numba.check([0, 0])
    """
    failures = np.asarray(statuses)[np.asarray(statuses) != 0]
    if failures.size:
        raise ValueError(message(int(failures[0])))
