"""From a source to pixels, with its mask and labels."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from lbpcore._batch.sources import NotOneRow, Source
from lbpcore._engine.plan import Plan
from lbpcore._execution import inputs, walks
from lbpcore._execution.blocks import StreamedCounter
from lbpcore._execution.inputs import MaskedStack
from lbpcore._io.images import LazyImage, ReadOptions, Role
from lbpcore._io.opening import open_image, open_mask

_LARGE = 1 << 22  # pixels; smaller tiled images are quicker to decode whole
_BLOCK = 256, 4096


class Image(NamedTuple):
    """One 2-D image, with any channels first. Each of the three is an array, or has tiles."""

    pixels: Any
    mask: Any
    labels: Any
    tile: tuple[int, ...] | None

    def masked_stack(self) -> MaskedStack:
        """For one without tiles."""
        mask = self.mask
        if mask is not None:
            mask = inputs.spread("mask", inputs.as_mask("mask", mask), self.pixels.shape)
        return inputs.split_no_data(self.pixels, mask)

    def streamed(self, plan: Plan, workers: int) -> StreamedCounter:
        return StreamedCounter(plan, self.pixels, self.tile or _BLOCK, self.mask, workers)

    def counter(self, plan: Plan, workers: int) -> walks.Counter:
        if self.tile:
            return self.streamed(plan, workers)
        walks.check(plan, self.pixels.shape, self.pixels.dtype)
        return walks.ArrayCounter(plan, self.masked_stack(), workers)


class Loaded:
    """An open source. Files are decoded only as their pixels are asked for."""

    def __init__(self, source: Source, request: ReadOptions) -> None:
        self.request, self.mask, self.labels = request, None, None
        self.image = open_image(source.image, request, source.name)
        try:
            self.mask = self._beside("mask", source.mask)
            self.labels = self._beside("labels", source.labels)
        except BaseException:
            self.close()
            raise

    def _beside(self, role: Role, given: Any) -> LazyImage | None:
        if given is None:
            return None
        if isinstance(given, Exception):  # what looking for its file came to
            raise given
        return open_mask(given, self.image, self.request, role)

    @property
    def is_large(self) -> bool:
        """Whether it is a slide: tiled, and not to be decoded whole."""
        limit = min(_LARGE, self.request.max_pixels)
        return bool(self.image.chunks) and math.prod(self.image.size) > limit

    def only_image(self) -> Image:
        if self.image.stack:
            raise NotOneRow(
                f"it holds {math.prod(self.image.stack)} pages or frames, and each source must be "
                "one image here: extract_to gives a row for each, and LBPTOP describes a volume"
            )
        return self.page(0)

    def pages(self) -> Iterator[Image]:
        return map(self.page, range(math.prod(self.image.stack)))

    def page(self, index: int) -> Image:
        has_regions = self.mask is not None or self.labels is not None
        is_streamed = self.is_large or (has_regions and bool(self.image.chunks))

        def of(picture: LazyImage | None) -> Any:
            if picture is None:
                return None
            if not (picture.stack or is_streamed):
                return picture.read()
            page = picture.page(index if picture.stack else 0)
            return page if is_streamed else page[..., :, :]

        pixels = of(self.image)
        if 0 in pixels.shape:
            raise ValueError(f"image is empty: its shape is {pixels.shape}")
        return Image(
            pixels, of(self.mask), of(self.labels), self.image.chunks if is_streamed else None
        )

    def close(self) -> None:
        for picture in (self.image, self.mask, self.labels):
            if picture is not None:
                picture.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
