"""Binarised statistical image features."""

import os
from collections.abc import Iterable
from functools import cache
from typing import Any, Self

import numpy as np

from lbpcore._descriptors import ica
from lbpcore._descriptors.banks import BankDescriptor
from lbpcore._descriptors.base import check_border
from lbpcore._descriptors.value import Notation
from lbpcore._util import checks, inputs
from lbpcore._util.types import Array, ArrayLike, Border, FilePath
from lbpcore._walk import MAX_SIZE

MAX_BITS = 16
BUNDLED = [(size, bits) for size in range(3, 18, 2) for bits in range(5, 9 if size == 3 else 13)]
BUNDLED_FILE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "data", "banks.npz")


class BSIF(BankDescriptor):
    """Binarised statistical image features [1]_: the signs of learnt filters' responses.

    The bundled banks were learnt the authors' way from other photographs, so their codes differ
    from the authors'. `from_file` loads theirs.

    Parameters
    ----------
    size : int
        The filters' side: odd, from 3 to 17.
    bits : int
        The number of filters: from 5 to 12, or to 8 at size 3.
    border : str or (str, str)
        As for `LBP`.

    Raises
    ------
    ValueError
        If no bundled bank has this size and these bits.

    References
    ----------
    .. [1] J. Kannala and E. Rahtu, "BSIF: binarized statistical image features", ICPR 2012.

    Examples
    --------
    >>> lc.BSIF(7, 8).histogram(np.zeros((32, 32))).shape
    (256,)
    """

    _notation = Notation("bsif:7,8", ("size", "bits"), "learnt filters")

    bits: int

    def __init__(self, size: int = 7, bits: int = 8, *, border: Border = "wrap") -> None:
        size = checks.integer("size", size, 1)
        bits = checks.integer("bits", bits, 1)
        if (size, bits) not in BUNDLED:
            raise ValueError(
                f"no bundled bank has size {size} and {bits} bits: size is odd, from 3 to 17, and "
                "bits from 5 to 12 (to 8 at size 3). BSIF.learn makes others"
            )
        self._define_bank(_bundled(size, bits), border)

    def _define_bank(self, filters: Array, border: Border) -> None:
        bits, size = filters.shape[:2]
        settings = {"filters": filters, "border": check_border(border)}
        self._define(settings, n_bins=1 << bits, halo=size // 2, size=size, bits=bits)

    @classmethod
    def from_filters(cls, array: ArrayLike, *, border: Border = "wrap") -> Self:
        """Use a bank of your own.

        Parameters
        ----------
        array : (bits, size, size) array_like
            Up to 16 filters, of any odd size up to 255. The first gives the highest bit.
        border : str or (str, str)
            As for `LBP`.

        Returns
        -------
        BSIF

        Raises
        ------
        ValueError
            If the array has another shape, or weights that are not finite.

        Examples
        --------
        >>> rising = [[[0, 0, 0], [-1, 0, 1], [0, 0, 0]]]
        >>> lc.BSIF.from_filters(rising, border="valid").codes([[1, 2, 3]] * 3).item()
        1
        """
        filters = inputs.numbers("filters", array)
        if filters.ndim != 3 or filters.shape[1] != filters.shape[2]:
            raise ValueError(f"filters must have shape (bits, size, size), not {filters.shape}")
        checks.integer("the number of filters", len(filters), 1, MAX_BITS)
        checks.odd("the filters' size", filters.shape[1], 1, MAX_SIZE)
        filters = np.array(filters, np.float64, order="C")
        if not (np.abs(filters) < 1e150).all():
            raise ValueError("filters must be finite, and below 1e150")
        bank = cls.__new__(cls)
        bank._define_bank(filters, border)
        return bank

    @classmethod
    def from_file(cls, path: FilePath, *, border: Border = "wrap") -> Self:
        """Load a bank.

        Parameters
        ----------
        path : path
            A file that `save` wrote, or a ``.mat`` file in the layout of BSIF's authors.
        border : str or (str, str)
            As for `LBP`.

        Returns
        -------
        BSIF

        Raises
        ------
        ValueError
            If the file holds no such bank.

        Examples
        --------
        >>> lc.BSIF(5, 6).save("bank.npz")
        >>> lc.BSIF.from_file("bank.npz").bits
        6
        """
        border = check_border(border)
        from lbpcore import _storage  # It would double the time to import any descriptor.

        with _storage.reading(path, "a filter bank") as file:
            if os.fspath(path).lower().endswith(".mat"):
                filters = _storage.read_filters(file)
            else:
                filters = _storage.read(file, "bank")["filters"]
            return cls.from_filters(filters, border=border)

    @classmethod
    def learn(
        cls,
        images: ArrayLike | Iterable[ArrayLike],
        size: int,
        bits: int,
        *,
        n_patches: int = 50_000,
        seed: int = 0,
        border: Border = "wrap",
    ) -> Self:
        """Learn a bank from random patches: remove each one's mean, whiten with PCA, then run ICA.

        Filters are ordered from the weakest weights to the strongest, and each one's largest
        weight is positive.

        Parameters
        ----------
        images : ndarray or iterable of array_like
            Grey images of any sizes, on one scale. They are read once, and every patch of every
            image is equally likely to be drawn.
        size, bits : int
            The filters' side (odd, up to 63), and their number (up to 16, and below ``size ** 2``).
        n_patches : int
            How many patches to draw. If the images hold fewer, all are used.
        seed : int
            Fixes the patches and ICA's start.
        border : str or (str, str)
            As for `LBP`.

        Returns
        -------
        BSIF

        Raises
        ------
        ValueError
            If the patches are too few, or too flat, regular or noisy to give so many filters.

        Examples
        --------
        >>> from skimage import data
        >>> lc.BSIF.learn(data.camera(), 5, 4, n_patches=2000).filters.shape
        (4, 5, 5)
        """
        border = check_border(border)
        size = checks.odd("size", size, 3, 63)
        bits = checks.integer("bits", bits, 1, min(MAX_BITS, size * size - 1))
        n_patches = checks.integer("n_patches", n_patches, 1)
        seed = checks.integer("seed", seed, 0)
        return cls.from_filters(ica.learn(images, size, bits, n_patches, seed), border=border)

    def save(self, path: FilePath) -> None:
        """Write the filters, without the border, for `from_file`.

        Parameters
        ----------
        path : path
            An ``.npz`` file. Any older one stays whole until the new one is.

        Raises
        ------
        OSError
            If it cannot be written.

        Examples
        --------
        >>> lc.BSIF(5, 6).save("bank.npz")
        """
        if os.fspath(path).lower().endswith(".mat"):
            raise ValueError(f"path must not end in .mat, since banks are saved as .npz: {path}")
        from lbpcore import _storage

        with _storage.replacing(path) as file:
            _storage.write(file, "bank", filters=self.filters)

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls.from_filters(settings["filters"], border=settings["border"])

    def _is_bundled(self) -> bool:
        shape = self.size, self.bits
        return shape in BUNDLED and np.array_equal(self.filters, _bundled(*shape))

    def _replaceable(self) -> dict[str, Any]:
        return self._settings | {"size": self.size, "bits": self.bits}

    def _replaced(self, changes: dict[str, Any]) -> Self:
        shape = changes.get("size", self.size), changes.get("bits", self.bits)
        if shape == (self.size, self.bits):
            return super()._replaced(changes)
        if not self._is_bundled():
            raise ValueError("only a bundled bank can change its size or bits: learn a new one")
        return super()._replaced(changes | {"filters": BSIF(*shape).filters})

    def _arguments(self) -> Iterable[str]:
        arguments = [f"size={self.size}", f"bits={self.bits}", f"border={self.border!r}"]
        return arguments if self._is_bundled() else [*arguments, "filters=<not bundled>"]


@cache
def _bundled(size: int, bits: int) -> Array:
    from lbpcore import _storage

    with _storage.reading(BUNDLED_FILE, "the bundled banks") as file:
        return _storage.read(file, "banks")[f"{size}x{bits}"].astype(np.float64)
