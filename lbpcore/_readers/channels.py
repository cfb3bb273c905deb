"""An image with a file for each channel."""

import numpy as np

from lbpcore._readers import geometry
from lbpcore._readers.errors import BadSource
from lbpcore._readers.images import LazyImage, LazyPage, stack_arrays
from lbpcore._util.types import Array


class ChannelFiles(LazyImage):
    """Open images of one shape, each of which is a channel. Closing it closes them."""

    def __init__(self, channels: list[LazyImage]) -> None:
        first = channels[0]
        for number, other in enumerate(channels):
            if (other.stack, other.size) != (first.stack, first.size):
                raise BadSource(
                    f"channel {number} has shape {other.stack + other.size}, but channel 0 has "
                    f"{first.stack + first.size}"
                )
            if not geometry.is_same_grid(first, other):
                raise BadSource(f"channel {number} lies on another grid than channel 0")
        super().__init__(first.stack, first.size, None)
        self._channels = channels
        self.geometry = first.geometry
        self.is_tiled_file = all(channel.is_tiled_file for channel in channels)
        self.has_separate_pages = all(channel.has_separate_pages for channel in channels)
        if all(channel.chunks for channel in channels):
            self.chunks = first.chunks

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def _decode(self) -> Array:
        return stack_arrays([channel.read() for channel in self._channels], axis=-3)

    def _open_page(self, index: int) -> LazyPage:
        pages = [channel.page(index) for channel in self._channels]

        def read_area(rows: slice, columns: slice) -> Array:
            return stack_arrays([page[..., rows, columns] for page in pages])

        dtype = np.result_type(*[page.dtype for page in pages])
        return LazyPage((len(pages), *self.size), dtype, read_area)
