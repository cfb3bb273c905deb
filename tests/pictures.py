"""Images that are hard on the kernels, and strategies that draw them."""

import numpy as np
from hypothesis import strategies as st

DTYPES = [
    "?",
    "u1",
    "i1",
    "u2",
    "i2",
    "u4",
    "i4",
    "u8",
    "i8",
    "f2",
    "f4",
    "f8",
    ">u2",
    ">f4",
    ">f8",
]
BORDERS = ["valid", "constant", "nearest", "reflect", "mirror", "wrap"]
KINDS = ["noise", "smooth", "two-level", "flat", "ramp", "extremes"]
LAYOUTS = ["plain", "fortran", "reversed", "channel", "every other", "unaligned"]

# Both sides of a span, a block, a run and a tile.
WIDTHS = [
    1,
    2,
    15,
    16,
    17,
    31,
    32,
    33,
    63,
    64,
    65,
    127,
    129,
    1021,
    1022,
    1023,
    1024,
    1025,
    1027,
    2051,
]


def picture(kind, shape, dtype="u1", seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    y, x = np.indices(shape[-2:])
    levels = {
        "noise": lambda: rng.integers(0, 128, shape),
        "smooth": lambda: 60 + rng.integers(0, 3, shape),
        "two-level": lambda: 100 * ((x // 3 + y // 4) % 2 ^ (rng.random(shape) < 0.05)),
        "flat": lambda: np.full(shape, rng.integers(0, 128)),
        "ramp": lambda: np.broadcast_to((x + y) % 128, shape),
        "extremes": lambda: rng.integers(0, 4, shape),
    }[kind]()
    if dtype.kind == "b":
        return levels % 3 == 1
    if dtype.kind == "f":
        return (levels / (255 if seed % 3 else 1) - seed % 2).astype(dtype)
    if kind == "extremes":
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -(2**53)), min(limits.max, 2**53)
        return np.array([low, low + 1, high - 1, high], dtype)[levels]
    if dtype.itemsize > 1 and seed % 2:
        levels = levels * 255 + (rng.integers(0, 9, shape) if kind == "noise" else 0)
    return (levels - 64 * (dtype.kind == "i")).astype(dtype)


def laid_out(image, layout):
    """The same values, stored another way and read-only."""
    if layout == "fortran":
        copy = np.asfortranarray(image)
    elif layout == "reversed":
        copy = image[..., ::-1, ::-1].copy()[..., ::-1, ::-1]
    elif layout == "channel":
        copy = np.stack([image] * 3, axis=-1, dtype=image.dtype)[..., 1]
    elif layout == "every other":
        copy = image.repeat(2, -1).repeat(2, -2)[..., ::2, ::2]
    elif layout == "unaligned":
        copy = np.frombuffer(b"x" + image.tobytes(), image.dtype, offset=1).reshape(image.shape)
    else:
        copy = image.copy()
    copy = copy.view()
    copy.flags.writeable = False
    return copy


@st.composite
def images(draw, least=1, dtypes=DTYPES, kinds=KINDS, wide=True):
    width = draw(st.integers(1, 70) | st.sampled_from(WIDTHS) if wide else st.integers(1, 70))
    shape = [draw(st.integers(1, 40)) + least - 1, width + least - 1]
    if draw(st.integers(0, 4)) == 4:
        shape.reverse()
    kind, dtype = draw(st.sampled_from(kinds)), draw(st.sampled_from(dtypes))
    image = picture(kind, tuple(shape), dtype, draw(st.integers(0, 99)))
    return laid_out(image, draw(st.sampled_from(LAYOUTS)))


borders = st.sampled_from(BORDERS) | st.tuples(st.sampled_from(BORDERS), st.sampled_from(BORDERS))
radii = st.sampled_from([1, 2, 3, 0.3, 0.5, 1.5, 2.5, 12]) | st.floats(0.01, 4)
workers = st.sampled_from([None, 2, 3])


def grain(seed, size=64, blur=1.0):
    """Make blurred noise, whose coarseness can stand for a class."""
    from scipy import ndimage

    shape = np.broadcast_to(size, 2)
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), blur)
    return (120 + 35 * noise / noise.std()).clip(1, 255).astype(np.uint8)
