"""What the medical formats share: blocks of raw voxels, their scale and their components."""

import bz2
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import numpy as np

from lbpcore._io.errors import BadSource, call_blaming_source
from lbpcore._io.images import Geometry, LazyImage, ReadOptions, without_ones
from lbpcore._io.samples import Samples, convert_samples
from lbpcore._util.types import Array, DType

_PIECE_BYTES = 1 << 16
_LABEL_TOLERANCE = 1e-3  # Converting a scaled file to floats leaves its labels this far out.


def make_volume(
    shape: tuple[int, ...],
    decode: Callable[[], Array],
    geometry: Geometry | None,
    options: ReadOptions,
    is_colour: bool = False,
) -> LazyImage:
    """Present voxels as an image. `shape` ends with rows, columns and components.

    Three components are colours if they are bytes, or given `is_colour`.
    """
    if len(shape) < 3:
        raise BadSource(f"an image has rows and columns, but its shape is {shape[:-1]}")
    options.check_size(shape[:-1])
    stack = without_ones(shape[:-3])

    def convert() -> Array:
        voxels = decode().reshape(stack + shape[-3:])
        if options.role == "labels" and voxels.dtype.kind == "f":
            voxels = _round_near_wholes(voxels, _LABEL_TOLERANCE)
        if shape[-1] == 1:
            return convert_samples(voxels[..., 0], Samples.GREY, options)
        has_colours = shape[-1] == 3 and (is_colour or voxels.itemsize == 1)
        return convert_samples(voxels, Samples.COLOURS if has_colours else Samples.BANDS, options)

    image = LazyImage(stack, shape[-3:-1], convert)
    image.geometry = geometry
    return image


def read_voxels(stream: IO[bytes], encoding: str, dtype: DType, count: int, skip: int = 0) -> Array:
    """Read `count` numbers from a stream, into a flat array in the machine's byte order.

    The encoding is "raw", "gzip", "bzip2", "zlib", "hex" or "text". `skip` bytes come first, after
    any decompression. If it is -1, the numbers are the last in a raw stream. Memory is used only as
    numbers are found, and a compressed stream is read to its checksum.
    """
    if dtype.kind not in "uif" or dtype.itemsize > 8:
        raise BadSource("its pixels are not real numbers of a supported type")
    if count < 1:
        raise BadSource("it is empty")
    n_bytes = count * dtype.itemsize
    if encoding == "raw":
        start = stream.tell() + max(skip, 0)
        end = stream.seek(0, 2)
        if end - start < n_bytes:
            raise BadSource("it is cut short")
        stream.seek(end - n_bytes if skip == -1 else start)
        voxels = np.empty(count, dtype)
        stream.readinto(voxels.view(np.uint8))  # type: ignore[attr-defined]
    elif encoding == "text":
        words = stream.read()[max(skip, 0) :].replace(b",", b" ").split()[:count]
        voxels = call_blaming_source(lambda: np.array(words).astype(dtype).reshape(count))
    else:
        content = call_blaming_source(_decode, stream, encoding, max(skip, 0) + n_bytes)
        if len(content) < max(skip, 0) + n_bytes:
            raise BadSource("it is cut short")
        voxels = np.frombuffer(
            content, dtype, count, len(content) - n_bytes if skip == -1 else skip
        )
    return voxels if dtype.isnative else voxels.byteswap(inplace=True).view(dtype.newbyteorder())


def _decode(stream: IO[bytes], encoding: str, n_bytes: int) -> bytearray:
    """Decode at least `n_bytes`, and on to the next checksum, unless that is far beyond them."""
    if encoding == "hex":
        return bytearray.fromhex(stream.read().decode())
    # With 32 added, zlib takes either its own wrapper or gzip's.
    inflater = partial(zlib.decompressobj, 32 + zlib.MAX_WBITS)
    make_decoder: Any = bz2.BZ2Decompressor if encoding == "bzip2" else inflater
    decoder = make_decoder()
    limit = 2 * n_bytes + (1 << 20)
    content = bytearray()
    while len(content) < n_bytes or not decoder.eof:
        compressed = decoder.unused_data or stream.read(_PIECE_BYTES)
        if not compressed:
            raise BadSource("it is cut short")
        if decoder.eof:  # Parallel compressors write several streams in a row.
            decoder = make_decoder()
        content += decoder.decompress(compressed, limit - len(content))
        if len(content) >= limit:
            raise BadSource("it is damaged: it holds far more voxels than its header says")
    return content


def rescale(voxels: Array, slope: Any, intercept: Any, dtype: Any, options: ReadOptions) -> Array:
    """Apply a file's scale, which may have a value for each index of the first axis.

    A mask or label that the scale left within half its step of a whole number becomes that number.
    """
    slopes = np.broadcast_to(slope, len(voxels))
    intercepts = np.broadcast_to(intercept, len(voxels))
    scaled = np.empty(voxels.shape, dtype)
    for index, part in enumerate(voxels):
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.multiply(part, slopes[index], dtype=np.float64)
            values += intercepts[index]
            if options.role != "image" and voxels.dtype.kind != "f":
                # A little more than half allows for a slope that was itself rounded.
                values = _round_near_wholes(values, min(0.51 * abs(slopes[index]), 0.2))
            scaled[index] = values
    return scaled


def _round_near_wholes(values: Array, tolerance: float) -> Array:
    wholes = np.rint(values)
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(values - wholes) <= tolerance, wholes, values)
