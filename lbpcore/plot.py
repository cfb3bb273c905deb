"""Pictures of codes, filter banks, confusions and maps. Each is a Matplotlib figure."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lbpcore._util.extras import needing

with needing("plot"):
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

from lbpcore._descriptors import (
    LBP,
    LBPTOP,
    BankDescriptor,
    Descriptor,
    LTPHalf,
    Prefiltered,
    check_descriptor,
    example_patterns,
    histograms_of,
    n_axes_of,
)
from lbpcore._maps import LONGEST_SIDE, class_colours, read_backdrop
from lbpcore._readers import ReadOptions
from lbpcore._util import inputs
from lbpcore._util.types import Array, ArrayLike
from lbpcore._walk import circle_offsets

__all__ = ["class_map", "confusion", "distance_map", "filters", "overview"]

_MOST_PATTERNS = 26  # more would be too small to read
_MOST_BARS = 4096
_MOST_LEGEND_ENTRIES = 24
_MAP_OPACITY = 0.55


def overview(descriptor: Descriptor | str, image: ArrayLike) -> Figure:
    """Draw the image, its codes, and its histogram with the patterns or filters under the bins.

    Each part of a `Concat` gets a row. Of many patterns, the commonest are shown. A dark dot is a
    neighbour below the centre (for LTP, one that is not beyond the threshold).

    Parameters
    ----------
    descriptor : Descriptor or str
        For an `LBPTOP`, the codes are those of the middle slice's own plane.
    image : array_like
        One grey image, or one volume. No-data is left blank.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If the image has other axes, or the descriptor cannot take it.

    Examples
    --------
    >>> len(lc.plot.overview(lc.LTP(), np.eye(20, dtype=np.uint8)).subfigs)
    2
    """
    descriptor = check_descriptor("descriptor", descriptor)
    parts = histograms_of(descriptor)
    pixels = inputs.as_image(image)
    if pixels.ndim != n_axes_of(descriptor):
        raise ValueError(
            f"image must be {n_axes_of(descriptor)}-D, but its shape is {pixels.shape}"
        )
    shown = pixels if pixels.ndim == 2 else pixels[len(pixels) // 2]
    results = [(_codes(part, shown), part.histogram(pixels, norm="l1")) for part in parts]
    figure = plt.figure(figsize=(13, 3.4 * len(parts)), layout="constrained")
    rows = figure.subfigures(len(parts), squeeze=False)[:, 0]
    for row, part, (codes, shares) in zip(rows, parts, results, strict=True):
        grid = row.add_gridspec(2, 3, width_ratios=(1, 1, 2.3), height_ratios=(2.2, 1))
        original = row.add_subplot(grid[:, 0])
        coded = row.add_subplot(grid[:, 1])
        inner = part
        while isinstance(inner, Prefiltered):
            inner = inner.descriptor
        bars = row.add_subplot(grid[0, 2] if isinstance(inner, BankDescriptor) else grid[:, 2])
        if isinstance(inner, BankDescriptor):
            places = grid[1, 2].subgridspec(1, len(inner.filters))
            _draw_filters([row.add_subplot(places[i]) for i in range(places.ncols)], inner)
        highest = part.n_bins // (3 if isinstance(part, LBPTOP) else 1) - 1
        row.suptitle(repr(part), fontsize=10, wrap=True)
        original.imshow(shown, cmap="gray")
        coded.imshow(codes, vmin=0, vmax=highest, interpolation="nearest")
        original.set(title="image", xticks=[], yticks=[])
        coded.set(title="codes", xticks=[], yticks=[])
        _draw_histogram(bars, inner, 100 * shares)
    return figure


def _codes(part: Descriptor, image: Array) -> Array:
    """Give the codes of a 2-D image. Those of an `LBPTOP` are of the slice's own plane."""
    if isinstance(part, LBPTOP):
        part = LBP(part.P, (part.radii[1], part.radii[2]), part.mapping)
    return part.codes(image)


def _draw_histogram(axes: Axes, descriptor: Descriptor, percentages: Any) -> None:
    """Draw the bins as bars. Those of patterns get the pattern underneath."""
    n_bins = descriptor.n_bins
    axes.set(title="histogram", ylabel="% of pixels")
    axes.spines[["top", "right"]].set_visible(False)
    if not isinstance(descriptor, LBP | LTPHalf):
        edges = np.arange(0, n_bins, math.ceil(n_bins / _MOST_BARS))
        axes.stairs(np.add.reduceat(percentages, edges), np.append(edges, n_bins) - 0.5, fill=True)
        axes.set_xlim(-0.5, n_bins - 0.5)
        return

    shown = np.sort(np.argsort(-percentages, kind="stable")[:_MOST_PATTERNS])
    if len(shown) < n_bins:
        axes.set_title(f"histogram: the {len(shown)} commonest of {n_bins} codes")
    places = np.arange(len(shown))
    axes.bar(places, percentages[shown], color=plt.get_cmap()(shown / max(n_bins - 1, 1)))
    axes.set_xticks(places, map(str, shown), fontsize=8, rotation=90 if n_bins > 999 else 0)
    axes.set_xlim(-0.5, max(len(shown), 10) - 0.5)
    _draw_patterns(axes, descriptor, shown)


def _draw_patterns(axes: Axes, descriptor: LBP | LTPHalf, codes: Array) -> None:
    """Draw a pattern of each code as a ring of dots, under the bars at 0, 1 and so on."""
    strip = axes.inset_axes((0, -0.72, 1, 0.6), xlim=axes.get_xlim(), ylim=(-0.5, 0.5))
    strip.set(aspect="equal", anchor="N")
    strip.set_axis_off()
    P = descriptor.P
    examples = example_patterns(P, descriptor.mapping)
    down, across = circle_offsets(P, (0.32, 0.32)).T
    dot_area = ((70 if P <= 8 else 50) / max(len(codes), 10)) ** 2
    for place, pattern in enumerate(examples[code] for code in codes):
        if pattern is None:
            strip.text(place, 0, "other", ha="center", va="center", fontsize=7)
        else:
            colours = ["0.8" if pattern >> p & 1 else "black" for p in range(P)]
            strip.scatter(place + across, -down, dot_area, colours, linewidths=0)


def filters(descriptor: Descriptor | str) -> Figure:
    """Draw a bank's filters, highest bit first. Red is positive, and blue negative.

    Parameters
    ----------
    descriptor : BSIF, LPQ or str
        The bank.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    TypeError
        For any other descriptor.

    Examples
    --------
    >>> len(lc.plot.filters(lc.BSIF(5, 6)).axes)
    6
    """
    descriptor = check_descriptor("descriptor", descriptor)
    if not isinstance(descriptor, BankDescriptor):
        raise TypeError(f"descriptor must be a BSIF or an LPQ, not {descriptor!r}")
    bits = len(descriptor.filters)
    figure, axes = plt.subplots(
        1, bits, figsize=(1.3 * bits, 1.8), layout="constrained", squeeze=False
    )
    _draw_filters(axes[0], descriptor)
    return figure


def _draw_filters(panels: Sequence[Axes], descriptor: BankDescriptor) -> None:
    for index, (panel, weights) in enumerate(zip(panels, descriptor.filters, strict=True)):
        limit = np.abs(weights).max()
        panel.imshow(weights, cmap="RdBu_r", vmin=-limit, vmax=limit)
        panel.set_title(f"bit {len(panels) - 1 - index}", fontsize=9)
        panel.set(xticks=[], yticks=[])


def confusion(y_true: ArrayLike, y_pred: ArrayLike) -> Figure:
    """Draw how often each true class was taken for each other.

    Parameters
    ----------
    y_true, y_pred : array_like
        The true and the predicted classes.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If their lengths differ.

    Examples
    --------
    >>> lc.plot.confusion(["a", "b", "b"], ["a", "a", "b"]).axes[0].get_ylabel()
    'True label'
    """
    from sklearn.metrics import ConfusionMatrixDisplay

    n_classes = len(np.union1d(y_true, y_pred))
    side = min(3 + 0.3 * n_classes, 20)
    figure, axes = plt.subplots(figsize=(side, side), layout="constrained")
    ConfusionMatrixDisplay.from_predictions(
        y_true,
        y_pred,
        ax=axes,
        cmap="Blues",
        colorbar=False,
        xticks_rotation=90,
        include_values=n_classes <= 50,
    )
    for label in axes.get_xticklabels() + axes.get_yticklabels():
        label.set_parse_math(False)  # a class name with dollars in it is text
    return figure


def class_map(image: Any, result: Any, names: ArrayLike | None = None) -> Figure:
    """Draw a map's classes over its image, with a legend. Masked windows are left clear.

    Parameters
    ----------
    image : array_like, path or other source
        The image that was mapped, or a smaller copy. A slide is read in bounded memory.
    result : TextureMap
        From `predict_map`.
    names : array_like, optional
        A name for each class, such as the model's ``classes_``. Without them, the legend has the
        classes' indices.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If the image has other proportions than the one that was mapped, or a class has no name.

    Examples
    --------
    >>> result = lc.TextureMap(np.ma.array([[1, -1]]), np.ma.array([[0.2, 0.9]]))
    >>> figure = lc.plot.class_map(np.eye(8, 16), result, ["wood", "sand"])
    >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    ['sand', 'unknown']
    """
    stride = _stride(result[0])
    classes = np.ma.asarray(result[0])[::stride, ::stride]
    n_needed = int(np.max(np.ma.getdata(result[0]), initial=-1)) + 1
    labels = [*map(str, range(n_needed) if names is None else np.ravel(names)), "unknown"]
    if len(labels) <= n_needed:
        raise ValueError(
            f"names has {len(labels) - 1} entries, but the map has class {n_needed - 1}"
        )
    colours = class_colours(len(labels) - 1) / 255
    opacity = np.where(np.ma.getmaskarray(classes), 0, _MAP_OPACITY)
    figure, axes = _draw_over(image, result, np.dstack([colours[classes.filled(0)], opacity]))

    present, counts = np.unique(classes.compressed() % len(labels), return_counts=True)
    listed = np.sort(present[np.argsort(-counts, kind="stable")[:_MOST_LEGEND_ENTRIES]])
    legend = axes.legend(
        [Patch(color=tuple(colours[number])) for number in listed],
        ["class"] * len(listed),  # Matplotlib would drop a name that starts with an underscore
        title=f"the commonest of {len(present)}" if len(listed) < len(present) else None,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
    )
    for text, number in zip(legend.get_texts(), listed, strict=True):
        text.set(text=labels[number], parse_math=False)
    return figure


def distance_map(image: Any, result: Any) -> Figure:
    """Draw a map's distances over its image, with a colour bar. Masked windows are left clear.

    Parameters
    ----------
    image, result
        As for `class_map`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If the image has other proportions than the one that was mapped.

    Examples
    --------
    >>> result = lc.TextureMap(np.ma.array([[1, -1]]), np.ma.array([[0.2, 0.9]]))
    >>> lc.plot.distance_map(np.eye(8, 16), result).axes[0].images[1].colorbar.ax.get_ylabel()
    'distance to the nearest class'
    """
    distances = _largest_in_blocks(result[1])
    figure, axes = _draw_over(image, result, distances, cmap="inferno", alpha=_MAP_OPACITY)
    bar = axes.inset_axes((1.03, 0, 0.035, 1))
    figure.colorbar(axes.images[-1], cax=bar, label="distance to the nearest class")
    return figure


def _stride(layer: Array) -> int:
    """Give the number of a map's entries that one drawn pixel stands for, along each axis."""
    return -(-max(np.shape(layer)) // LONGEST_SIDE)


def _largest_in_blocks(distances: Array) -> Any:
    """Shrink distances to the size that is drawn. Taking maxima keeps a small defect in sight."""
    largest = np.ma.filled(distances, np.nan)
    for axis, length in enumerate(largest.shape):
        largest = np.fmax.reduceat(largest, range(0, length, _stride(distances)), axis)
    return np.ma.masked_invalid(largest)


def _draw_over(image: Any, result: Any, layer: Array, **style: Any) -> tuple[Figure, Axes]:
    """Draw an image in grey, and over it a layer of a map that has been shrunk by `_stride`."""
    backdrop = read_backdrop(image, ReadOptions())
    height, width = getattr(result, "image_size", backdrop.size)
    scale = max(backdrop.size) / max(height, width)
    if not np.allclose(backdrop.size, (height * scale, width * scale), 0.02, 1 + scale):
        raise ValueError(f"image has the size {backdrop.size}, but the map is of {(height, width)}")
    # A pair that was made by hand has no step. It is stretched over the image.
    step = getattr(result, "step", np.divide((height, width), np.shape(result[0])))
    bottom, right = np.multiply(layer.shape[:2], step) * _stride(result[0])

    size = 8.5, float(np.clip(6.5 * height / width + 0.6, 2.5, 9))
    figure, axes = plt.subplots(figsize=size, layout="constrained")
    axes.imshow(backdrop.pixels, cmap="gray", extent=(0, width, height, 0))
    axes.imshow(layer, extent=(0, right, bottom, 0), interpolation="nearest", **style)
    axes.set(xlim=(0, width), ylim=(height, 0))
    return figure, axes
