"""Pictures of codes, filter banks and confusions. Each function returns a Matplotlib figure."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lbpcore._descriptors import circular as _circle
from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._descriptors.filtered import Filtered
from lbpcore._descriptors.lbp import LBP
from lbpcore._descriptors.ltp import LTPHalf
from lbpcore._execution import mappings as _mappings
from lbpcore._util.types import ArrayLike

__all__ = ["confusion", "filters", "overview"]

_MOST_PATTERNS = 26  # more would be too small to read
_MOST_BARS = 4096


def overview(descriptor: Descriptor, image: ArrayLike) -> Figure:
    """The image, its codes, and its histogram with the patterns, or filters, drawn under the bins.

    Each part of a `Concat` gets a row. Of many patterns, the commonest are shown. A dark dot is a
    neighbour below the centre (for LTP, one that is not beyond the threshold).
    """
    parts = check_descriptor("descriptor", descriptor)._side_by_side()
    if np.ndim(image) != 2:
        raise ValueError(f"image must be 2-D, but its shape is {np.shape(image)}")
    results = [(part.codes(image), part.histogram(image, norm="l1")) for part in parts]
    figure = plt.figure(figsize=(13, 3.4 * len(parts)), layout="constrained")
    rows = figure.subfigures(len(parts), squeeze=False)[:, 0]
    for row, part, (codes, shares) in zip(rows, parts, results, strict=True):
        grid = row.add_gridspec(2, 3, width_ratios=(1, 1, 2.3), height_ratios=(2.2, 1))
        original, coded = row.add_subplot(grid[:, 0]), row.add_subplot(grid[:, 1])
        bars = row.add_subplot(grid[0, 2] if isinstance(part, Filtered) else grid[:, 2])
        if isinstance(part, Filtered):
            places = grid[1, 2].subgridspec(1, len(part.filters))
            _draw_filters([row.add_subplot(places[i]) for i in range(places.ncols)], part)
        row.suptitle(repr(part), fontsize=10, wrap=True)
        original.imshow(image, cmap="gray")
        coded.imshow(codes, vmin=0, vmax=part.n_bins - 1, interpolation="nearest")
        original.set(title="image", xticks=[], yticks=[])
        coded.set(title="codes", xticks=[], yticks=[])
        _histogram(bars, part, 100 * shares)
    return figure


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
        axes.set_title(f"histogram: the {len(shown)} commonest of {n_bins} labels")
    places = np.arange(len(shown))
    axes.bar(places, percentages[shown], color=plt.get_cmap()(shown / max(n_bins - 1, 1)))
    axes.set_xticks(places, map(str, shown), fontsize=8, rotation=90 if n_bins > 999 else 0)
    axes.set_xlim(-0.5, max(len(shown), 10) - 0.5)

    strip = axes.inset_axes((0, -0.72, 1, 0.6), xlim=axes.get_xlim(), ylim=(-0.5, 0.5))
    strip.set(aspect="equal", anchor="N")
    strip.set_axis_off()
    P, examples = descriptor.P, _mappings.examples(descriptor.P, descriptor.mapping)
    down, across = _circle.offsets(P, 0.32, 0.32).T
    dot_area = ((70 if P <= 8 else 50) / max(len(shown), 10)) ** 2
    for place, pattern in enumerate(examples[label] for label in shown):
        if pattern is None:
            strip.text(place, 0, "other", ha="center", va="center", fontsize=7)
        else:
            colours = ["0.8" if pattern >> p & 1 else "black" for p in range(P)]
            strip.scatter(place + across, -down, dot_area, colours, linewidths=0)


def filters(descriptor: Filtered) -> Figure:
    """The filters of a `BSIF` or an `LPQ`, highest bit first. Red is positive, blue negative."""
    if not isinstance(descriptor, Filtered):
        raise TypeError(f"descriptor must be a BSIF or an LPQ, not {descriptor!r}")
    bits = len(descriptor.filters)
    figure, axes = plt.subplots(
        1, bits, figsize=(1.3 * bits, 1.8), layout="constrained", squeeze=False
    )
    _draw_filters(axes[0], descriptor)
    return figure


def _draw_filters(panels: Sequence[Axes], descriptor: Filtered) -> None:
    for index, (panel, weights) in enumerate(zip(panels, descriptor.filters, strict=True)):
        limit = np.abs(weights).max()
        panel.imshow(weights, cmap="RdBu_r", vmin=-limit, vmax=limit)
        panel.set_title(f"bit {len(panels) - 1 - index}", fontsize=9)
        panel.set(xticks=[], yticks=[])


def confusion(y_true: ArrayLike, y_pred: ArrayLike) -> Figure:
    """How often each true class was taken for each other."""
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
