"""Grids and windows, as sums of the cells between edges."""

from typing import Any, NamedTuple

import numpy as np

from lbpcore._util import checks
from lbpcore._util.errors import BadInput
from lbpcore._util.types import Array


class Cells(NamedTuple):
    """The regions along one axis. Region k is the sum of the cells from `starts[k]` to `stops[k]`.

    `window` is the length of each region if they are windows, and 0 if they form a grid.
    """

    edges: Array
    starts: Array
    stops: Array
    window: int = 0

    @property
    def are_regions(self) -> bool:
        """Whether each region is simply one cell."""
        if len(self.edges) != len(self.starts) + 1:
            return False
        cells = np.arange(len(self.starts))
        return bool((self.starts == cells).all() and (self.stops == cells + 1).all())

    @property
    def first_pixels(self) -> Array:
        """The row or column at which each region starts."""
        return self.edges[self.starts]

    @property
    def stop_pixels(self) -> Array:
        """The row or column before which each region ends."""
        return self.edges[self.stops]

    @property
    def distinct(self) -> slice:
        """The regions that differ. Centred windows repeat at each end, where they are moved in."""
        first = int(self.starts.searchsorted(self.starts[0], "right")) - 1
        last = int(self.starts.searchsorted(self.starts[-1]))
        return slice(first, max(first, last) + 1)

    def part(self, regions: slice) -> "Cells":
        """Take some of the regions. Between them, such parts still cover the whole axis."""
        first = regions.start
        stop = regions.stop
        if stop - first == len(self.starts):
            return self
        low = self.starts[first]
        high = len(self.edges) - 1
        if stop < len(self.starts):
            high = max(self.stops[stop - 1], self.starts[stop])
        return self._replace(
            edges=self.edges[low : high + 1],
            starts=self.starts[first:stop] - low,
            stops=self.stops[first:stop] - low,
        )


class Division(NamedTuple):
    """An axis of `length` pixels, cut into `number` regions: even cells, or else windows."""

    length: int
    number: int
    window: int = 0
    step: int = 0
    centred: bool = False

    def window_starts(self) -> Array:
        """Find the row or column at which each window starts."""
        starts = np.arange(self.number, dtype=np.intp) * self.step
        if not self.centred:
            return starts
        # A window that was cut at an edge would look like a defect, so it is moved inward.
        return (starts + (self.step - self.window) // 2).clip(0, self.length - self.window)

    def cells(self, extra_edges: Array | None = None) -> Cells:
        """Find the fewest cells that cover the whole axis and make up the regions."""
        if self.window:
            starts = self.window_starts()
            stops = starts + self.window
            edges = np.unique(np.concatenate([starts, stops, [self.length]]))
        else:
            edges = even_edges(self.length, self.number)
            if extra_edges is None:  # A grid may have empty cells, whose edges repeat.
                indices = np.arange(self.number + 1, dtype=np.intp)
                return Cells(edges, indices[:-1], indices[1:])
            starts = edges[:-1]
            stops = edges[1:]
        if extra_edges is not None:
            edges = np.union1d(edges, extra_edges)
        return Cells(edges, edges.searchsorted(starts), edges.searchsorted(stops), self.window)


def even_edges(length: int, number: int) -> Array:
    return np.arange(number + 1, dtype=np.intp) * length // number


def sum_ranges(values: Array, starts: Array, stops: Array, axis: int, dtype: Any) -> Array:
    """Sum an array from each start to its stop, along an axis. The ranges may overlap."""
    values = np.moveaxis(values, axis, 0)
    so_far = np.zeros((len(values) + 1, *values.shape[1:]), dtype)
    np.cumsum(values, axis=0, dtype=dtype, out=so_far[1:])
    return np.ascontiguousarray(np.moveaxis(so_far[stops] - so_far[starts], 0, axis))


def divide(
    shape: tuple[int, ...], grid: Any, window: Any, step: Any, labels: Any, centred: Any = False
) -> tuple[tuple[int, ...], list[Division]]:
    """Check the arguments of `histogram` that choose regions, for a stack of this shape.

    Returns
    -------
    region_shape : tuple of int
        The axes that a grid or windows add to the result.
    divisions : list of Division
        One is for the rows, and one for the columns.
    """
    choices = {"grid": grid, "window": window, "labels": labels}
    given = [name for name, value in choices.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"give one of grid, window and labels, not {' and '.join(given)}")
    centred = checks.boolean("centred", centred)
    lengths = shape[-2:]
    if window is not None:
        divisions = _divide_into_windows(lengths, window, step, centred)
        return tuple(division.number for division in divisions), divisions
    if step is not None or centred:
        raise ValueError(f"{'centred' if centred else 'step'} needs a window")
    if grid is None:
        return (), [Division(length, 1) for length in lengths]
    numbers = checks.sizes("grid", grid)
    return numbers, list(map(Division, lengths, numbers))


def _divide_into_windows(
    lengths: tuple[int, ...], window: Any, step: Any, centred: bool
) -> list[Division]:
    sizes = checks.sizes("window", window)
    steps = sizes if step is None else checks.sizes("step", step)
    if sizes[0] > lengths[0] or sizes[1] > lengths[1]:
        raise BadInput(f"window {sizes} is larger than the image {lengths}")
    if centred and (steps[0] > sizes[0] or steps[1] > sizes[1]):
        raise ValueError(
            f"step {steps} is larger than the window {sizes}, so the windows would leave gaps"
        )
    divisions = []
    for length, size, stride in zip(lengths, sizes, steps, strict=True):
        number = -(-length // stride) if centred else (length - size) // stride + 1
        divisions.append(Division(length, number, size, min(stride, length), centred))
    return divisions


def check_regions(
    grid: Any, window: Any, step: Any, labels: Any, n_axes: int, centred: Any = False
) -> None:
    """Raise the errors that do not depend on an image's size, apart from a grid's own."""
    if window is not None and n_axes == 3:
        raise ValueError("a volume has no windows: use grid or labels")
    divide((1 << 62,) * 2, None if grid is None else 1, window, step, labels, centred)
