"""Learning a filter bank with independent component analysis."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from lbpcore._descriptors.banks import largest_positive
from lbpcore._util import inputs, machine
from lbpcore._util.errors import BadInput
from lbpcore._util.types import Array

_PATCHES_PER_BIT = 20  # This is the fewest that we accept.
_MOST_ITERATIONS = 1000


def learn(images: Any, size: int, bits: int, n_patches: int, seed: int) -> Array:
    """Learn `(bits, size, size)` zero-sum filters with white, nearly independent responses."""
    rng = np.random.default_rng(seed)
    patches = draw_patches(images, size, n_patches, rng)
    if len(patches) < _PATCHES_PER_BIT * bits:
        raise ValueError(
            f"too few patches: {bits} bits need at least {_PATCHES_PER_BIT * bits}, and images "
            f"and n_patches give {len(patches)} of {size}x{size}"
        )
    patches -= patches[:, :1].copy()  # Then a flat patch is exactly 0
    patches -= patches.mean(axis=1, keepdims=True)
    patches -= patches.mean(axis=0)
    whitening = _whitening(patches, bits)
    filters = _unmixing(patches @ whitening.T, rng) @ whitening
    filters -= filters.mean(axis=1, keepdims=True)
    filters = filters[np.argsort(np.linalg.norm(filters, axis=1))]
    return largest_positive(filters).reshape(bits, size, size)


def draw_patches(images: Any, size: int, count: int, rng: "np.random.Generator") -> Array:
    """Draw flattened patches uniformly from all the images, in one pass and in bounded memory."""
    patches = machine.allocate((count, size * size), np.float64, "lower n_patches")
    seen = 0
    for image in _planes(images):
        pixels = np.asarray(check_training_image(image, size))
        windows = np.lib.stride_tricks.sliding_window_view(pixels, (size, size))
        here = windows.shape[0] * windows.shape[1]
        held = min(seen, count)
        wanted = min(seen + here, count)
        # This image gets the share that it would in a draw from every patch so far. Its patches
        # fill the empty slots first, and then replace older ones.
        new = int(np.clip(rng.binomial(wanted, here / (seen + here)), wanted - held, here))
        replaced = rng.choice(held, new - (wanted - held), replace=False)
        slots = np.concatenate([np.arange(held, wanted), replaced])
        rows, cols = np.divmod(rng.choice(here, new, replace=False), windows.shape[1])
        patches[slots] = windows[rows, cols].reshape(new, size * size)
        seen += here
    return patches[:seen]


def check_training_image(image: Array, size: int) -> Array:
    """Check that patches of this size can be drawn from an image or a stack, and return it."""
    if min(image.shape[-2:]) < size:
        raise BadInput(f"an image of shape {image.shape} is smaller than a {size}x{size} patch")
    if inputs.is_masked(image):
        raise BadInput("an image has masked pixels: cut it down to a part without")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise BadInput("an image holds NaN or infinity")
    is_wide_integer = image.dtype.kind != "f" and image.itemsize == 8
    if is_wide_integer and max(image.max(), -int(image.min())) > 2**53:
        raise BadInput("an image holds an integer beyond 2^53, which would be rounded")
    return image


def _planes(images: Any) -> Iterator[Array]:
    """Yield each 2-D image of a training set."""
    kind = None
    for given in inputs.training_set(images):
        pixels = inputs.as_image(given)
        if pixels.ndim > 2 and pixels.shape[-1] <= 4:
            raise ValueError(f"images must be grey, but one has shape {pixels.shape}")
        inputs.check_shape(pixels.shape, None)
        kind = inputs.same_kind(kind, pixels.dtype)
        yield from (pixels[index] for index in np.ndindex(pixels.shape[:-2]))


def _whitening(patches: Array, bits: int) -> Array:
    """Find the matrix that takes a patch to its first principal components, with variance 1."""
    variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
    variances = variances[::-1][:bits]
    axes = axes.T[::-1][:bits]
    varied = int((variances > 1e-12 * variances[0]).sum())
    if varied < bits:
        raise ValueError(
            f"the patches are too flat or regular: they vary in {varied} ways, and {bits} bits "
            "need as many"
        )
    return largest_positive(axes) / np.sqrt(variances)[:, None]


def _unmixing(white: Array, rng: "np.random.Generator") -> Array:
    """Find the rotation that makes whitened patches as independent as FastICA can."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    # On regular textures the strict search can oscillate for ever, while a new start settles.
    for tolerance in (1e-6, 1e-4):
        start = rng.standard_normal((white.shape[1],) * 2)
        ica = FastICA(whiten=False, w_init=start, max_iter=_MOST_ITERATIONS, tol=tolerance)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            if ica.fit(white).n_iter_ < _MOST_ITERATIONS:
                return ica.components_
    raise ValueError(
        f"ICA did not converge in {_MOST_ITERATIONS} iterations: the patches may be too much like "
        "noise. Try more varied images, fewer bits, or another seed"
    )
