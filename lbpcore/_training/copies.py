"""Zoomed and cropped copies of images, from which a model learns to discount scale and framing."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from lbpcore._extraction import Describer
from lbpcore._scheduling import Budget, ordered_map
from lbpcore._sources import Batch, Failure, OpenSource, Page, Sources
from lbpcore._training.samples import Block, Run
from lbpcore._util import inputs
from lbpcore._util.errors import BadInput
from lbpcore._util.types import Array

_MOST_COPIED = 2000  # images
_SHRINKING = 0.7
_ENLARGING = 1.4


def choose_copied(labels: Array) -> Array:
    """Pick the images that get copies, evenly over their classes, and give their indices."""
    rng = np.random.default_rng(0)
    classes = np.unique(labels, return_inverse=True)[1]
    order = np.lexsort((rng.permutation(len(classes)), classes))
    ranks = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    return np.sort(order[np.argsort(ranks, kind="stable")[:_MOST_COPIED]])


def describe_copies(run: Run, describer: Describer, numbers: Array) -> list[Block]:
    """Give the rows of the copies of the sources that have these sorted numbers."""
    wanted = set(numbers.tolist())
    run.sources.rewind()
    chosen = [
        source
        for batch in run.sources.batches(256)
        for number, source in enumerate(batch.sources(), batch.first)
        if number in wanted
    ]
    blocks = []
    with closing(ordered_map(_CopyBatch(describer), Sources(chosen), run.schedule)) as results:
        for _, result in results:
            if isinstance(result, Failure):
                raise result.error
            if result is not None:
                blocks.append(result._replace(sources=numbers[result.sources]))
    return blocks


@dataclass(frozen=True)
class _CopyBatch:
    """The work of describing the copies of a batch."""

    describer: Describer

    def __call__(self, batch: Batch, budget: Budget) -> Generator[Any, None, None]:
        return budget.each_source(batch, self.describer.open, self._describe)

    def _describe(self, opened: OpenSource, number: int) -> Iterator[Block | None]:
        rows = []
        if not (opened.is_large or self.describer.takes_volumes):
            for copy in copies_of(opened.page(0)):
                with suppress(BadInput):  # It is too small for the descriptor.
                    rows.append(self.describer.row_of(copy, workers=1))
        rows = [row for row in rows if row.any()]
        numbers = np.full(len(rows), number)
        yield Block(np.concatenate(rows), numbers, np.zeros_like(numbers)) if rows else None


def copies_of(page: Page) -> Iterator[Page]:
    """Yield a page shrunk, its centre enlarged, and its top-left and bottom-right quarters."""
    pixels = page.pixels[..., :, :]
    mask = None if page.mask is None else inputs.as_mask("mask", page.mask[..., :, :]) != 0
    size = np.array(page.size)
    whole = 0 * size, size
    centre_size = np.rint(size / _ENLARGING).astype(int)
    centre = (size - centre_size) // 2, (size - centre_size) // 2 + centre_size
    half = size // 2
    views = [
        (whole, np.rint(size * _SHRINKING).astype(int)),
        (centre, size),
        ((0 * size, half), half),
        ((half, size), size - half),
    ]
    for (start, stop), new_size in views:
        if min(new_size) > 0:
            area = np.s_[..., start[0] : stop[0], start[1] : stop[1]]
            shape = int(new_size[0]), int(new_size[1])
            new_mask = None if mask is None else _nearest(mask[area], shape)
            yield Page(
                _bicubic(pixels[area], shape, None if mask is None else mask[area]), new_mask
            )


def _nearest(mask: Array, size: tuple[int, int]) -> Array:
    for axis, length in zip((-2, -1), size, strict=True):
        centres = (np.arange(length) + 0.5) * mask.shape[axis] / length
        mask = mask.take(centres.astype(np.intp), axis)
    return mask


def _bicubic(pixels: Array, size: tuple[int, int], mask: Array | None) -> Array:
    """Resize an image of any pixel type. A new pixel that would read no-data has none itself."""
    if pixels.shape[-2:] == size:
        return pixels
    if pixels.dtype == np.uint8 and not inputs.is_masked(pixels):
        return _resized(np.asarray(pixels), size)
    values = np.ma.masked_invalid(np.ma.asarray(pixels).astype(np.float64))
    counted = values if mask is None else values[np.broadcast_to(mask, values.shape)]
    if not counted.count():
        return np.ma.masked_all(pixels.shape[:-2] + size, pixels.dtype)

    # Pillow resizes in float32, whose precision an offset would waste. NaN spreads by itself.
    middle = float(np.ma.median(counted / 2))  # Everything is halved, so that nothing overflows.
    scale = float(abs(counted / 2 - middle).max()) or 1
    low = float(values.min())
    high = float(values.max())
    with np.errstate(over="ignore"):  # What lies outside the mask may be of any size.
        scaled = ((values / 2 - middle).filled(np.nan) / scale).clip(-1e30, 1e30)
        resized = _resized(scaled.astype(np.float32), size).astype(np.float64)
        result = (2 * (np.nan_to_num(resized) * scale + middle)).clip(low, high)
    has_no_data = np.isnan(resized)
    if not (values % 1).any():  # A descriptor that was fitted on whole numbers refuses fractions.
        # The largest 64-bit integers would round to a float beyond their type.
        result = np.rint(result.clip(max=np.nextafter(high, low)))
    result = result.astype(pixels.dtype)
    return np.ma.masked_array(result, has_no_data) if has_no_data.any() else result


def _resized(pixels: Array, size: tuple[int, int]) -> Array:
    from PIL import Image

    planes = pixels.reshape(-1, *pixels.shape[-2:])
    resized = [
        Image.fromarray(each).resize(size[::-1], Image.Resampling.BICUBIC) for each in planes
    ]
    return np.array([np.asarray(each) for each in resized]).reshape(pixels.shape[:-2] + size)
