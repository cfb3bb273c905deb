"""Grids and windows, as sums of the cells between edges."""

from typing import Any, NamedTuple

import numpy as np

from lbpcore._util import checks
from lbpcore._util.types import Array


class Cells(NamedTuple):
    """Along one axis: region k is the sum of cells `starts[k]` to `stops[k]`."""

    edges: Array
    starts: Array
    stops: Array

    @property
    def are_regions(self) -> bool:
        """Whether each region is simply one cell."""
        return len(self.edges) == len(self.starts) + 1 and self.stops[0] == 1

    def part(self, first: int, stop: int) -> "Cells":
        """Some of the regions. Between them, such parts still cover the whole axis."""
        if stop - first == len(self.starts):
            return self
        low, high = self.starts[first], len(self.edges) - 1
        if stop < len(self.starts):
            high = max(self.stops[stop - 1], self.starts[stop])
        starts, stops = self.starts[first:stop] - low, self.stops[first:stop] - low
        return Cells(self.edges[low : high + 1], starts, stops)


class Division(NamedTuple):
    """An axis of `length` pixels, cut into `number` regions: even cells, or else windows."""

    length: int
    number: int
    window: int = 0
    step: int = 0

    def cells(self, extra_edges: Array | None = None) -> Cells:
        """The fewest cells that cover the whole axis and make up the regions."""
        index = np.arange(self.number + 1, dtype=np.intp)
        if self.window:
            starts = index[:-1] * self.step
            stops = starts + self.window
            edges = np.unique(np.concatenate([starts, stops, [self.length]]))
        else:
            edges = even_edges(self.length, self.number)
            if extra_edges is None:
                return Cells(edges, index[:-1], index[1:])
            starts, stops = edges[:-1], edges[1:]
        if extra_edges is not None:
            edges = np.union1d(edges, extra_edges)
        return Cells(edges, np.searchsorted(edges, starts), np.searchsorted(edges, stops))


def even_edges(length: int, number: int) -> Array:
    return np.arange(number + 1, dtype=np.intp) * length // number


def divide(
    shape: tuple[int, ...], grid: Any, window: Any, step: Any, labels: Any
) -> tuple[tuple[int, ...], list[Division]]:
    """The axes that the regions add to a result, and the division of the rows and the columns."""
    forms = {"grid": grid, "window": window, "labels": labels}
    given = [name for name, value in forms.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"give one of grid, window and labels, not {' and '.join(given)}")
    if step is not None and window is None:
        raise ValueError("step needs a window")

    lengths = shape[-2:]
    if window is None:
        numbers = (1, 1) if grid is None else checks.sizes("grid", grid)
        return () if grid is None else numbers, list(map(Division, lengths, numbers))

    windows = checks.sizes("window", window)
    steps = windows if step is None else checks.sizes("step", step)
    if windows[0] > lengths[0] or windows[1] > lengths[1]:
        raise ValueError(f"window {windows} is larger than the image {lengths}")
    divisions = [
        Division(length, (length - size) // stride + 1, size, min(stride, length))
        for length, size, stride in zip(lengths, windows, steps, strict=True)
    ]
    return tuple(division.number for division in divisions), divisions


def check_regions(grid: Any, window: Any, step: Any, labels: Any, n_axes: int) -> None:
    """All that is wrong whatever the image's size, but for the grid's own numbers."""
    if window is not None and n_axes == 3:
        raise ValueError("a volume has no windows: use grid or labels")
    divide((1 << 62,) * 2, None if grid is None else 1, window, step, labels)
