"""Matching code images bit by bit, as iris recognition does."""

from typing import Any

import numpy as np

from lbpcore._engine import pairs
from lbpcore._execution import inputs
from lbpcore._util import checks, machine, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike

_CACHED_BYTES = 1 << 18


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
        Stacks of code images of one size.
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
    bits, n_threads = checks.integer("bits", bits, 1, 16), threads.resolve(workers)
    a, b = _code_images("A", A, bits), _code_images("B", B, bits)
    if a.shape[1:] != b.shape[1:]:
        raise ValueError(f"A's images have shape {a.shape[1:]}, but B's have {b.shape[1:]}")
    masks = [
        inputs.spread(name, inputs.as_mask(name, np.ones(a.shape[2], bool) if m is None else m), s)
        for name, m, s in (("mask_a", mask_a, a.shape), ("mask_b", mask_b, b.shape))
    ]
    height, width = a.shape[1:]
    shift = min(checks.integer("max_shift", max_shift, 0), width // 2)
    # The slight allowance keeps 0.1 of 30 pixels from rounding to more than 3.
    least_overlap = checks.real("min_overlap", min_overlap, 0, 1) * height * width * (1 - 1e-12)
    out = machine.allocate((len(a), len(b)), np.float64, "compare fewer images at a time")

    shifts = np.zeros(out.shape, np.int64) if return_shift else None

    # A's rows are continued cyclically and B's are masked off beyond their end, with one pitch:
    # a shift is then an offset into A's bytes.
    pitch = width + 2 * shift
    length = -(-height // 8) * pitch
    length += -length % 64
    plane_size = length + 2 * shift + -2 * shift % 64

    def packed(codes: Array, mask: Array, wrap: int) -> Array:
        planes = np.zeros((len(codes), bits + 1, plane_size), np.uint8)

        def pack(block: tuple[int, int]) -> None:
            part = slice(*block)
            pairs.pack(mask[part], 1, wrap, pitch, planes[part, :1])
            pairs.pack(codes[part], bits, wrap, pitch, planes[part, 1:])

        threads.run(pack, threads.blocks(len(codes), (1 << 22) // (height * width)), n_threads)
        return planes

    planes_a, planes_b = packed(a, masks[0], shift), packed(b, masks[1], 0)
    cached = max(1, _CACHED_BYTES // ((bits + 1) * plane_size))
    tasks = [
        (slice(*down), slice(*across))
        for down in threads.blocks(len(a), cached)
        for across in threads.blocks(len(b), 256 // (2 * shift + 1))
    ]

    def match(task: tuple[slice, slice]) -> None:
        some_a, some_b = planes_a[task[0]], planes_b[task[1]]
        best = np.empty(out[task].shape, np.int64) if shifts is None else shifts[task]
        pairs.best_shifts(some_a, some_b, length, 2 * shift + 1, least_overlap, out[task], best)

    threads.run(match, tasks, n_threads)
    return out if shifts is None else (out, shifts)


def _code_images(name: str, value: Any, bits: int) -> Array:
    value = inputs.computed(value)
    codes = inputs.numbers(name, value)
    if inputs.is_masked(value):
        raise ValueError(f"{name} is a masked array: pass its valid pixels as mask_{name.lower()}")
    if codes.ndim != 3 or codes.size == 0 or codes.dtype.kind == "f":
        raise ValueError(
            f"{name} must be integer code images of shape (n, rows, columns), not {codes.dtype} of "
            f"shape {codes.shape}"
        )
    unsigned = codes.dtype.kind != "i"
    if not (unsigned and 8 * codes.itemsize <= bits) and (
        int(codes.max()) >> bits or (not unsigned and codes.min() < 0)
    ):
        raise ValueError(f"{name} holds codes that do not fit in {bits} bits")
    return codes.astype(np.uint8 if bits <= 8 else np.uint16, copy=False)
