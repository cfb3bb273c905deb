"""What descriptors made of a filter bank share."""

import numpy as np

from lbpcore._descriptors.base import Descriptor, per_axis
from lbpcore._descriptors.value import library_class
from lbpcore._util.types import Array, Border
from lbpcore._walk import FilterBank, Operator


class BankDescriptor(Descriptor):
    """A descriptor with a bit for each filter whose response is above 0.

    Attributes
    ----------
    filters : (bits, size, size) ndarray
        They are correlated with the image, and the first gives the highest bit.
    """

    filters: Array
    size: int
    border: Border

    def _outputs(self) -> list[list[Operator]]:
        return [[FilterBank(self.filters, per_axis(self.border))]]

    def _names(self) -> list[str]:
        family = library_class(type(self)).__name__.lower()
        bits = len(self.filters)
        return [f"{family}_{self.size}_{code:0{bits}b}" for code in range(self.n_bins)]


def largest_positive(rows: Array) -> Array:
    """Give each row the sign that makes its largest entry positive."""
    largest = rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)]
    return rows * np.sign(largest)[:, None]
