"""Learning a filter bank with independent component analysis."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from lbpcore._descriptors.filtered import largest_positive
from lbpcore._execution import inputs
from lbpcore._util import machine
from lbpcore._util.types import Array

_PATCHES_PER_BIT = 20  # the fewest that we accept
_MOST_ITERATIONS = 1000


def learn(images: Any, size: int, bits: int, n_patches: int, seed: int) -> Array:
    """``(bits, size, size)`` zero-sum filters whose responses are white and nearly independent."""
    rng = np.random.default_rng(seed)
    patches = draw_patches(images, size, n_patches, rng)
    if len(patches) < _PATCHES_PER_BIT * bits:
        raise ValueError(
            f"too few patches: {bits} bits need at least {_PATCHES_PER_BIT * bits}, and images "
            f"and n_patches give {len(patches)} of {size}x{size}"
        )
    patches -= patches[:, :1].copy()  # so that a flat patch is exactly 0
    patches -= patches.mean(axis=1, keepdims=True)
    patches -= patches.mean(axis=0)
    whitening = _whitening(patches, bits)
    filters = _unmixing(patches @ whitening.T, rng) @ whitening
    filters -= filters.mean(axis=1, keepdims=True)
    filters = filters[np.argsort(np.linalg.norm(filters, axis=1))]
    return largest_positive(filters).reshape(bits, size, size)


def draw_patches(images: Any, size: int, count: int, rng: "np.random.Generator") -> Array:
    """A uniform sample of all the images' patches, flattened, from one pass in bounded memory."""
    patches = machine.allocate((count, size * size), np.float64, "lower n_patches")
    seen = 0
    for image in _planes(images):
        pixels = np.asarray(check_training_image(image, size))
        windows = np.lib.stride_tricks.sliding_window_view(pixels, (size, size))
        here = windows.shape[0] * windows.shape[1]
        held, wanted = min(seen, count), min(seen + here, count)
        # Take the share that a draw from every patch so far would. They fill, then replace.
        new = int(np.clip(rng.binomial(wanted, here / (seen + here)), wanted - held, here))
        replaced = rng.choice(held, new - (wanted - held), replace=False)
        slots = np.concatenate([np.arange(held, wanted), replaced])
        rows, cols = np.divmod(rng.choice(here, new, replace=False), windows.shape[1])
        patches[slots] = windows[rows, cols].reshape(new, size * size)
        seen += here
    return patches[:seen]


def check_training_image(image: Array, size: int) -> Array:
    """An image, or a stack."""
    if min(image.shape[-2:]) < size:
        raise ValueError(f"an image of shape {image.shape} is smaller than a {size}x{size} patch")
    if inputs.is_masked(image):
        raise ValueError("an image has masked pixels: cut it down to a part without")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise ValueError("an image holds NaN or infinity")
    if (
        image.dtype.kind != "f"
        and image.itemsize == 8
        and max(image.max(), -int(image.min())) > 2**53
    ):
        raise ValueError("an image holds an integer beyond 2^53, which would be rounded")
    return image


def _planes(images: Any) -> Iterator[Array]:
    kind = None
    for given in inputs.training_set(images):
        pixels = inputs.as_image(given)
        if pixels.ndim > 2 and pixels.shape[-1] <= 4:
            raise ValueError(f"images must be grey, but one has shape {pixels.shape}")
        inputs.check_shape(pixels.shape, None)
        kind = inputs.same_kind(kind, pixels.dtype)
        yield from (pixels[index] for index in np.ndindex(pixels.shape[:-2]))


def _whitening(patches: Array, bits: int) -> Array:
    variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
    variances, axes = variances[::-1][:bits], axes.T[::-1][:bits]
    varied = int((variances > 1e-12 * variances[0]).sum())
    if varied < bits:
        raise ValueError(
            f"the patches are too flat or regular: they vary in {varied} ways, and {bits} bits "
            "need as many"
        )
    return largest_positive(axes) / np.sqrt(variances)[:, None]


def _unmixing(white: Array, rng: "np.random.Generator") -> Array:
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
