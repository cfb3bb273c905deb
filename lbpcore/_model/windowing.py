"""The windows through which a model meets an image."""

import math
from typing import Any, NamedTuple

from lbpcore._extraction import Describer
from lbpcore._regions import Division, Windows, divide
from lbpcore._util import checks, threads

_TILE_BINS = 1 << 21  # in all the windows of a tile
_TILE_SIDE = 2048  # pixels
_STRIP_TILES = 4  # Tiles go down strips this wide, so that a file's cache holds what they share.

# The rows and the columns of a rectangle of a map's entries.
Place = tuple[slice, slice]


class Windowing(NamedTuple):
    """How a model's training images were cut into samples.

    Attributes
    ----------
    size, step : (int, int)
    min_coverage : float
    samples : {"tiles", "parts", "labels"}
        The windows that fit into images of one class each; the entries of the maps of parts to
        inspect; or the entries that a label image marks.
    defect_offset : float or None
        For an inspector with outlines, what is added to the squared distance to a defect.
    """

    size: tuple[int, ...]
    step: tuple[int, ...]
    min_coverage: float = 0.5
    samples: str = "tiles"
    defect_offset: float | None = None

    def checked(self) -> "Windowing":
        offset = self.defect_offset
        return Windowing(
            checks.sizes("window", self.size),
            checks.sizes("step", self.step),
            checks.real("min_coverage", self.min_coverage, 0, 1),
            checks.choice("samples", self.samples, ("tiles", "parts", "labels")),
            None if offset is None else checks.real("defect_offset", offset, 0),
        )

    @property
    def map_step(self) -> tuple[int, ...]:
        """The step of the model's own map. Samples may leave gaps, but a map may not."""
        return tuple(map(min, self.size, self.step))

    def map_settings(self) -> dict[str, Any]:
        """Give the settings of a `MapDescriber` for the model's own map."""
        return {"window": self.size, "step": self.map_step, "min_coverage": self.min_coverage}


class MapDescriber(Describer):
    """A describer whose windows are a map's: one is centred on each `step` by `step` pixels."""

    def map_shape(self, size: tuple[int, ...]) -> tuple[int, ...]:
        """Count the entries of the map of an image of this size."""
        return self._divide(size)[0]

    def _divide(self, size: tuple[int, ...]) -> tuple[tuple[int, ...], list[Division]]:
        return divide(size, None, self.settings.window, self.settings.step, None, centred=True)


def tiles_of(windows: Windows, step: tuple[int, ...]) -> list[Place]:
    """Cut a map into tiles whose windows take little memory, and little time."""
    n_rows, n_cols = windows.shape
    n_windows = max(_TILE_BINS // windows.n_features, 1)
    width = min(math.isqrt(n_windows), max(_TILE_SIDE // step[1], 1), n_cols)
    height = min(n_windows // width, max(_TILE_SIDE // step[0], 1))
    columns = threads.slices(n_cols, width)
    return [
        (rows, cols)
        for strip in threads.slices(len(columns), _STRIP_TILES)
        for rows in threads.slices(n_rows, height)
        for cols in columns[strip]
    ]
