"""Lazy images, codes, histograms and features, equal to the in-memory ones for any chunking."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from lbpcore._util.extras import needing

with needing("dask"):
    import dask.array as da

from lbpcore._dask import GraphBuilder, lazy, lazy_features, lazy_image, lazy_regions
from lbpcore._descriptors import Descriptor, check_can_count, check_descriptor, plan_of
from lbpcore._extraction import Settings
from lbpcore._regions import check_takes, divide, result_dtype
from lbpcore._util import inputs, threads
from lbpcore._util.types import FilePath, Pair

__all__ = ["codes", "extract", "histogram", "read_image"]


def codes(
    descriptor: Descriptor | str,
    array: Any,
    *,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> da.Array:
    """Give `Descriptor.codes` lazily.

    Parameters
    ----------
    descriptor : Descriptor or str
        Any of 2-D images with a single code image. One that needs means reads the array twice.
    array : dask.array.Array or array_like
        A memory map is not copied.
    channel_axis : int, optional
        As for `Descriptor.codes`.
    workers : int, optional
        The threads for each chunk.

    Returns
    -------
    dask.array.Array

    Raises
    ------
    ValueError
        At once, for all that the shape and the dtype show.

    Examples
    --------
    >>> lc.dask.codes(lc.LBP(), np.zeros((100, 200))).compute().shape
    (98, 198)
    """
    descriptor = check_descriptor("descriptor", descriptor)
    pixels = _stack(descriptor, array, channel_axis)
    return GraphBuilder(descriptor, pixels, None, threads.resolve(workers)).codes()


def histogram(
    descriptor: Descriptor | str,
    array: Any,
    *,
    grid: Pair | None = None,
    window: Pair | None = None,
    step: Pair | None = None,
    centred: bool = False,
    labels: Any = None,
    mask: Any = None,
    norm: str | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> da.Array:
    """Give `Descriptor.histogram` lazily.

    Parameters
    ----------
    descriptor, array : optional
        As for `codes`.
    grid, window, step, centred : optional
        As for `Descriptor.histogram`.
    labels, mask : array_like, optional
        They may be Dask arrays too. The highest label is computed at once, since it sets the shape.
    norm, channel_axis : optional
        As for `Descriptor.histogram`.
    workers : int, optional
        The threads for each chunk.

    Returns
    -------
    dask.array.Array

    Raises
    ------
    ValueError
        At once, for all that the shapes and the dtypes show.

    Examples
    --------
    >>> lc.dask.histogram(lc.LBP(), np.zeros((100, 200)), window=50).compute().shape
    (2, 4, 10)
    """
    descriptor = check_descriptor("descriptor", descriptor)
    pixels = _stack(descriptor, array, channel_axis)
    dtype = result_dtype(norm)
    check_can_count(descriptor)
    _, (down, across) = divide(pixels.shape, grid, window, step, labels, centred)

    def beside_pixels(name: str, plane: da.Array) -> da.Array:
        spread = inputs.spread(name, plane, pixels.shape, channel_axis is not None)
        return spread.rechunk(pixels.chunks)

    if mask is not None:
        mask = beside_pixels("mask", lazy(mask, partial(inputs.as_mask, "mask")))
    builder = GraphBuilder(descriptor, pixels, mask, threads.resolve(workers))
    if labels is not None:
        plane = lazy(labels, inputs.as_labels)
        labels = beside_pixels("labels", plane)
        n_labels = max(int(plane.max().compute()) + 1, 0)
        if not n_labels:
            return da.zeros((*pixels.shape[:-2], 0, descriptor.n_bins), dtype=dtype)
        return builder.label_histograms(norm, labels, n_labels)
    if grid is None and window is None:
        return builder.whole_histograms(norm)
    return lazy_regions(builder, down, across, norm)


def read_image(path: FilePath, *, channel_axis: int | None = None, level: int = 0) -> da.Array:
    """Give `lbpcore.read_image` lazily. A tiled TIFF is decoded tile by tile, at any size.

    Parameters
    ----------
    path : path
        The workers must see the file under the same absolute path.
    channel_axis, level : int, optional
        As for `lbpcore.read_image`.

    Returns
    -------
    dask.array.Array

    Raises
    ------
    ValueError, OSError
        As `lbpcore.read_image` does.

    Examples
    --------
    >>> import tifffile
    >>> tifffile.imwrite("slide.tif", np.zeros((512, 768), np.uint8), tile=(256, 256))
    >>> lc.dask.read_image("slide.tif").numblocks
    (2, 3)
    """
    return lazy_image(os.path.abspath(path), channel_axis, level)


def extract(
    descriptor: Descriptor | str,
    paths: Iterable[FilePath],
    *,
    masks: Iterable[Any] | None = None,
    grid: int | tuple[int, ...] | None = None,
    norm: str | None = "l1",
    channel_axis: int | None = None,
    level: int = 0,
    errors: str = "raise",
    workers: int | None = None,
) -> da.Array:
    """Give `lbpcore.extract` lazily. The files are read on the workers.

    Parameters
    ----------
    descriptor : Descriptor or str
        It must need no fitting.
    paths : iterable of path
        The workers must see the files under the same absolute paths.
    masks, grid, norm, level, errors : optional
        As for `lbpcore.extract`. With ``errors="nan"``, a bad file loses only its own row.
    channel_axis : {None, -1, -3}
        With it, a worker reads the first good file at once, since its channels set the shape.
    workers : int, optional
        The threads for each chunk.

    Returns
    -------
    (n, features) dask.array.Array

    Raises
    ------
    ValueError, TypeError
        At once, for bad settings. A bad file's error comes when the array is computed.

    Examples
    --------
    >>> np.save("image.npy", np.zeros((20, 20)))
    >>> lc.dask.extract(lc.LBP(), ["image.npy"] * 3).compute().shape
    (3, 10)
    """
    settings = Settings(grid, None, None, norm, channel_axis, level)
    descriptor = check_descriptor("descriptor", descriptor)
    return lazy_features(descriptor, settings, paths, masks, errors, threads.resolve(workers))


def _stack(descriptor: Descriptor, array: Any, channel_axis: int | None) -> da.Array:
    """Check all that the shape and the dtype show, and put the rows and columns last."""
    plan = plan_of(descriptor)
    pixels = lazy(array)
    dtype = inputs.numbers("image", np.empty(0, pixels.dtype)).dtype
    axis = inputs.check_shape(pixels.shape, channel_axis)
    pixels = pixels if axis is None else da.moveaxis(pixels, axis, -3)
    check_takes(plan, pixels.shape, dtype)
    return pixels
