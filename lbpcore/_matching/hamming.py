"""Matching code images bit by bit, as iris recognition does."""

import math
from typing import Any

import numpy as np

from lbpcore._util import checks, inputs, machine, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike
from lbpcore._walk import match_templates

# A task compares about this many bits, in some 10 ms, and packs at most this many of A.
_TASK_BITS = 1 << 32
_PACKED_BITS = 1 << 25


@public
def hamming_distances(
    A: ArrayLike,
    B: ArrayLike,
    bits: int,
    *,
    mask_a: ArrayLike | None = None,
    mask_b: ArrayLike | None = None,
    max_shift: int = 0,
    min_overlap: float = 0.1,
    return_shift: bool = False,
    workers: int | None = None,
) -> Any:
    """Give the share of bits that differ between each code image of A and each of B.

    Parameters
    ----------
    A, B : (n, rows, columns) array_like of int
        Stacks of code images of one size. The masked pixels of `numpy.ma` arrays are not valid.
    bits : int
        The bits in a code, up to 16.
    mask_a, mask_b : array_like of bool, optional
        The valid pixels. They broadcast against their stack, and move with the shift.
    max_shift : int
        The best cyclic shift of the columns within plus or minus this is taken.
    min_overlap : float
        A shift that leaves less than this share of the pixels valid in both is skipped, since a
        few pixels can match by chance. With no shift left, the distance is NaN.
    return_shift : bool
        Also give the best shifts.
    workers : int, optional
        Threads. None is one, and -1 is all.

    Returns
    -------
    distances : (len(A), len(B)) ndarray of float64
        The share at the best shift.
    shifts : (len(A), len(B)) ndarray of int64
        With `return_shift`: ``np.roll(B[j], shifts[i, j], axis=-1)`` lines up with ``A[i]``. Of
        equally good shifts it is the smallest, and it is 0 where the distance is NaN.

    Raises
    ------
    ValueError
        If the stacks' images differ in size, or hold codes that do not fit in `bits`.

    Examples
    --------
    >>> lc.hamming_distances([[[0, 1, 3]]], [[[3, 0, 0]]], 2, max_shift=1)
    array([[0.16666667]])
    """
    bits = checks.integer("bits", bits, 1, 16)
    n_threads = threads.resolve(workers)
    a, hidden_a = _as_templates("A", A, bits)
    b, hidden_b = _as_templates("B", B, bits)
    if a.shape[1:] != b.shape[1:]:
        raise ValueError(f"A's images have shape {a.shape[1:]}, but B's have {b.shape[1:]}")
    valid_a = _as_valid_pixels("mask_a", mask_a, a.shape, hidden_a)
    valid_b = _as_valid_pixels("mask_b", mask_b, b.shape, hidden_b)
    height, width = a.shape[1:]
    max_shift = min(checks.integer("max_shift", max_shift, 0), width // 2)
    # The slight allowance keeps 0.1 of 30 pixels from rounding to more than 3.
    least_overlap = checks.real("min_overlap", min_overlap, 0, 1) * height * width * (1 - 1e-12)
    distances = machine.allocate((len(a), len(b)), np.float64, "compare fewer images at a time")
    shifts = np.zeros(distances.shape, np.int64) if return_shift else None

    def match(block: tuple[slice, slice]) -> None:
        rows, columns = block
        match_templates(
            a[rows],
            valid_a[rows],
            b[columns],
            valid_b[columns],
            bits,
            max_shift,
            least_overlap,
            distances[block],
            None if shifts is None else shifts[block],
        )

    # Packing pads a template to whole bytes down its columns, and each plane by two vectors.
    packed_bits = (bits + 1) * ((height + 7) * (width + 2 * max_shift) + 1024)
    blocks = _blocks(len(a), len(b), packed_bits, 2 * max_shift + 1, n_threads)
    threads.run(match, blocks, n_threads)
    return distances if shifts is None else (distances, shifts)


def _blocks(
    n_a: int, n_b: int, packed_bits: int, n_shifts: int, n_threads: int
) -> list[tuple[slice, slice]]:
    """Cut the matrix of pairs into blocks. Each packs its own templates, so squares are best."""
    n_pairs = _TASK_BITS // (packed_bits * n_shifts)
    if n_threads > 1:
        n_pairs = min(n_pairs, n_a * n_b // (4 * n_threads))
    n_rows = max(math.isqrt(n_pairs), n_pairs // n_b)
    n_rows = max(min(n_rows, n_a, _PACKED_BITS // packed_bits), 1)
    return [
        (slice(*rows), slice(*columns))
        for rows in threads.blocks(n_a, n_rows)
        for columns in threads.blocks(n_b, n_pairs // n_rows)
    ]


def _in_memory(stack: Any) -> Any:
    """Compute a lazy stack, or join a list of masked images, without losing any mask."""
    if isinstance(stack, list | tuple):
        stack = [inputs.computed(image) for image in stack]
        return np.ma.stack(stack) if any(map(inputs.is_masked, stack)) else stack
    return inputs.computed(stack)


def _as_valid_pixels(name: str, mask: Any, shape: tuple[int, ...], hidden: Array | None) -> Array:
    """Broadcast a mask to its stack's shape, less any `hidden` pixels. None takes all of them."""
    valid = np.ones(shape[-1], bool) if mask is None else inputs.as_mask(name, _in_memory(mask))
    valid = inputs.spread(name, valid, shape)
    return valid if hidden is None else np.logical_and(valid, ~hidden)


def _as_templates(name: str, value: Any, bits: int) -> tuple[Array, Array | None]:
    """Check a stack of code images, and return its codes and its masked pixels, if it has any.

    The codes are uint8 or, for over 8 bits, uint16.
    """
    value = _in_memory(value)
    hidden = value.mask if inputs.is_masked(value) else None
    codes = inputs.numbers(name, value if hidden is None else value.filled(0))
    if codes.ndim != 3 or codes.size == 0 or codes.dtype.kind == "f":
        raise ValueError(
            f"{name} must be integer code images of shape (n, rows, columns), not {codes.dtype} of "
            f"shape {codes.shape}"
        )
    dtype = np.dtype(np.uint8 if bits <= 8 else np.uint16)
    if codes.dtype == dtype:  # packing checks its codes, which saves reading them twice
        return codes, hidden
    if int(codes.max()) >> bits or codes.min() < 0:
        raise ValueError(f"{name} holds codes that do not fit in {bits} bits")
    return codes.astype(dtype), hidden
