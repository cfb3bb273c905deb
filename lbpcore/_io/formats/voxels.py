"""What the medical formats share: their voxels' compression, scale and components."""

import bz2
import gzip
import io
import zlib
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from lbpcore._io.errors import BadSource
from lbpcore._io.images import Geometry, LazyImage, ReadOptions, without_ones
from lbpcore._io.samples import Samples, convert_samples
from lbpcore._util.types import Array

_PIECE_BYTES = 1 << 20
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
        voxels = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
        if options.role == "labels" and voxels.dtype.kind == "f":
            voxels = _round_near_wholes(voxels, _LABEL_TOLERANCE)
        if shape[-1] == 1:
            return convert_samples(voxels[..., 0], Samples.GREY, options)
        has_colours = shape[-1] == 3 and (is_colour or voxels.itemsize == 1)
        return convert_samples(voxels, Samples.COLOURS if has_colours else Samples.BANDS, options)

    image = LazyImage(stack, shape[-3:-1], convert)
    image.geometry = geometry
    return image


def decode(stream: IO[bytes], encoding: str, n_bytes: int) -> bytes:
    """Decode the rest of a stream, verify any checksum, and refuse it unless it has `n_bytes`."""
    if encoding == "raw":
        check_length(stream, stream.tell() + n_bytes)
        return stream.read()
    if encoding not in _DECODERS:
        raise BadSource(f"its encoding, {encoding}, is not supported")
    limit = 2 * n_bytes + _PIECE_BYTES
    try:
        content = _DECODERS[encoding](stream, limit)
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise BadSource(f"it is cut short or damaged: {error}") from error
    if len(content) < n_bytes:
        raise BadSource("it is cut short")
    if len(content) >= limit:
        raise BadSource("it is damaged: it holds far more voxels than its header says")
    return content


def check_length(stream: IO[bytes], n_bytes: int) -> None:
    """Refuse a file that has fewer than `n_bytes` in all, without reading it."""
    position = stream.tell()
    if stream.seek(0, io.SEEK_END) < n_bytes:
        raise BadSource("it is cut short")
    stream.seek(position)


def _read_pieces(stream: Any, limit: int) -> bytes:
    """Read a compressed file a piece at a time, so that memory is used only as data are found."""
    content = io.BytesIO()
    try:
        while content.tell() < limit and (piece := stream.read1(_PIECE_BYTES)):
            content.write(piece)
    except gzip.BadGzipFile as error:
        # A text editor that saves a header adds a line break after the last checksum.
        if not str(error).startswith("Not a gzipped file"):
            raise
    return content.getvalue()


def _inflate(stream: IO[bytes], limit: int) -> bytes:
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # This takes zlib's wrapper, or gzip's.
    content = inflater.decompress(stream.read(), limit)
    if len(content) < limit and not inflater.eof:
        raise EOFError("its compressed data have no end")
    return content


# A decoder takes a stream, and a limit on the bytes that it may give.
_DECODERS: dict[str, Callable[[IO[bytes], int], bytes]] = {
    "gzip": lambda stream, limit: _read_pieces(gzip.GzipFile(fileobj=stream, mode="rb"), limit),
    "bzip2": lambda stream, limit: _read_pieces(bz2.BZ2File(stream), limit),
    "zlib": _inflate,
    "hex": lambda stream, _: bytes.fromhex(stream.read().decode()),
}
_DECODERS["gz"] = _DECODERS["gzip"]
_DECODERS["bz2"] = _DECODERS["bzip2"]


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
