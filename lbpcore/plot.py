"""Pictures of codes, filter banks and confusions. Each function returns a Matplotlib figure."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lbpcore._util.extras import needing

with needing("plot"):
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

from lbpcore._descriptors.banks import BankDescriptor
from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._descriptors.lbp import LBP
from lbpcore._descriptors.lbptop import LBPTOP
from lbpcore._descriptors.ltp import LTPHalf
from lbpcore._descriptors.prefiltered import Prefiltered
from lbpcore._engine.taps import circle_offsets
from lbpcore._execution import inputs, mappings
from lbpcore._util.types import Array, ArrayLike

__all__ = ["confusion", "filters", "overview"]

_MOST_PATTERNS = 26  # more would be too small to read
_MOST_BARS = 4096


def overview(descriptor: Descriptor, image: ArrayLike) -> Figure:
    """Draw the image, its codes, and its histogram with the patterns or filters under the bins.

    Each part of a `Concat` gets a row. Of many patterns, the commonest are shown. A dark dot is a
    neighbour below the centre (for LTP, one that is not beyond the threshold).

    Parameters
    ----------
    descriptor : Descriptor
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
    parts = check_descriptor("descriptor", descriptor)._side_by_side()
    pixels = inputs.as_image(image)
    if pixels.ndim != descriptor._n_axes:
        raise ValueError(f"image must be {descriptor._n_axes}-D, but its shape is {pixels.shape}")
    shown = pixels if pixels.ndim == 2 else pixels[len(pixels) // 2]
    results = [(_codes(part, shown), part.histogram(pixels, norm="l1")) for part in parts]
    figure = plt.figure(figsize=(13, 3.4 * len(parts)), layout="constrained")
    rows = figure.subfigures(len(parts), squeeze=False)[:, 0]
    for row, part, (codes, shares) in zip(rows, parts, results, strict=True):
        grid = row.add_gridspec(2, 3, width_ratios=(1, 1, 2.3), height_ratios=(2.2, 1))
        original, coded = row.add_subplot(grid[:, 0]), row.add_subplot(grid[:, 1])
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
        _histogram(bars, inner, 100 * shares)
    return figure


def _codes(part: Descriptor, image: Array) -> Array:
    if isinstance(part, LBPTOP):
        part = LBP(part.P, (part.radii[1], part.radii[2]), part.mapping)
    if not inputs.is_masked(image):
        return part.codes(image)
    from scipy.ndimage import maximum_filter

    codes = part.codes(np.ma.filled(image, np.ma.median(image)))
    rows, cols = part._plan.margins
    near = maximum_filter(np.ma.getmaskarray(image), 2 * part.halo + 1)
    return np.ma.masked_array(codes, near[rows : len(near) - rows, cols : near.shape[1] - cols])


def _histogram(axes: Axes, descriptor: Descriptor, percentages: Any) -> None:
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

    strip = axes.inset_axes((0, -0.72, 1, 0.6), xlim=axes.get_xlim(), ylim=(-0.5, 0.5))
    strip.set(aspect="equal", anchor="N")
    strip.set_axis_off()
    P, examples = descriptor.P, mappings.examples(descriptor.P, descriptor.mapping)
    down, across = circle_offsets(P, (0.32, 0.32)).T
    dot_area = ((70 if P <= 8 else 50) / max(len(shown), 10)) ** 2
    for place, pattern in enumerate(examples[code] for code in shown):
        if pattern is None:
            strip.text(place, 0, "other", ha="center", va="center", fontsize=7)
        else:
            colours = ["0.8" if pattern >> p & 1 else "black" for p in range(P)]
            strip.scatter(place + across, -down, dot_area, colours, linewidths=0)


def filters(descriptor: BankDescriptor) -> Figure:
    """Draw a bank's filters, highest bit first. Red is positive, and blue negative.

    Parameters
    ----------
    descriptor : BSIF or LPQ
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
