"""From a source to pixels, with its mask and labels."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from lbpcore._batch.sources import NotOneRow, Source, is_path
from lbpcore._engine.plan import Plan
from lbpcore._execution import inputs, walks
from lbpcore._execution.blocks import StreamedCounter
from lbpcore._execution.inputs import MaskedStack
from lbpcore._io.picture import Picture, Request, of_array
from lbpcore._io.reading import ImageFile

_LARGE = 1 << 22  # pixels; smaller tiled images are quicker to decode whole
_BLOCK = 256, 4096


class Image(NamedTuple):
    """One 2-D image, with any channels first. Each of the three is an array, or has tiles."""

    pixels: Any
    mask: Any
    labels: Any
    tile: tuple[int, int] | None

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

    def __init__(self, source: Source, request: Request, n_axes: int = 2) -> None:
        self.request, self.mask, self.labels = request, None, None
        self.image = _image(source.image, request, n_axes)
        try:
            self.mask = self._beside("mask", source.mask)
            self.labels = self._beside("labels", source.labels)
        except BaseException:
            self.close()
            raise

    def _beside(self, role: str, given: Any) -> Picture | None:
        if given is None:
            return None
        if isinstance(given, Exception):  # what looking for its file came to
            raise given
        stack, size = self.image.stack, self.image.size
        if is_path(given):
            picture: Picture = ImageFile(given, Request(None, 0, self.request.max_pixels, role))
        else:
            array = np.asanyarray(inputs.computed(given))
            inputs.spread(role, array, (*stack, *size))
            if array.shape[-2:] != size:
                array = np.broadcast_to(
                    array.filled(0) if inputs.is_masked(array) else array,
                    (*array.shape[:-2], *size),
                )
            picture = of_array(array, False)
        if picture.size != size or picture.stack not in ((), stack):
            picture.close()
            what = f"{role} file {given}" if is_path(given) else role
            raise ValueError(
                f"its {what} has shape {picture.stack + picture.size}, but the image has "
                f"{stack + size}"
            )
        return picture

    @property
    def is_large(self) -> bool:
        """Whether it is a slide: tiled, and not to be decoded whole."""
        limit = min(_LARGE, self.request.max_pixels)
        return bool(self.image.tile) and math.prod(self.image.size) > limit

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
        is_streamed = self.is_large or (has_regions and bool(self.image.tile))

        def of(picture: Picture | None) -> Any:
            if picture is None:
                return None
            if not (picture.stack or is_streamed):
                return picture.whole()
            page = picture.page(index if picture.stack else 0)
            return page if is_streamed else page[..., :, :]

        pixels = of(self.image)
        if 0 in pixels.shape:
            raise ValueError(f"image is empty: its shape is {pixels.shape}")
        return Image(
            pixels, of(self.mask), of(self.labels), self.image.tile if is_streamed else None
        )

    def close(self) -> None:
        for picture in (self.image, self.mask, self.labels):
            if picture is not None:
                picture.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _image(given: Any, request: Request, n_axes: int) -> Picture:
    has_channels = request.channel_axis is not None
    if is_path(given):
        picture: Picture = ImageFile(given, request)
        shape = picture.stack + picture.size
        if picture.stack and n_axes == 2 and inputs.ends_with_bands(shape) and not has_channels:
            picture.close()
            raise ValueError(
                f"it has shape {shape}, like an image of {shape[-1]} bands: pass channel_axis=-1, "
                "or --channels, to describe each"
            )
        return picture
    if request.level:
        raise ValueError(f"an array has no level {request.level}")
    pixels = inputs.as_image(given, request.channel_axis)
    axis = inputs.check_shape(pixels.shape, request.channel_axis, n_axes)
    return of_array(pixels if axis is None else np.moveaxis(pixels, axis, -3), has_channels)
