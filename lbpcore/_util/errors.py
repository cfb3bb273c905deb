"""Errors that one image, mask or label array is to blame for.

A batch can leave such a source out and go on. Any other exception is a wrong argument or a bug.
"""


class BadInput(ValueError):
    """An image, or what goes with it, cannot be described as it is."""


class BadInputType(BadInput, TypeError):
    """An image, or what goes with it, does not hold the right kind of value."""
