"""Look for cliffs: every feature and interface, on images that the kernels were not tuned on.

Each time is given for a pixel, and as a multiple of the first in its table. Arguments pick tables.
"""

import contextlib
import io
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import dask.array as da
import numba
import numpy as np
from PIL import Image
from skimage import color

import lbpcore as lc
import lbpcore.dask as lcd
import lbpcore.numba as lbn
from common import LBP_SETS, best_times, cut, describe_machine, four_photographs, print_table
from lbpcore._cli import main as command_line

COLOUR = four_photographs()
GREY = np.array(Image.fromarray(COLOUR).convert("L"))
Y, X = np.indices(GREY.shape)

# A name, and a call on GREY.size pixels, or a call and its number of pixels.
Cases = dict[str, Callable | tuple[Callable, int]]


def inputs(P: int, R: int) -> Cases:
    lbp = lc.LBP(P, R)
    holes = (X % 200 < 9) & (Y % 200 < 9)
    arrays = {
        "uint8": GREY,
        **{name: GREY.astype(name) for name in ("uint16", ">u2", "int64", "float32")},
        "bool": GREY > 99,
        "uint16, full range": GREY.astype("u2") * 257,
        "int32, 24 bits": GREY.astype("i4") * 65793,
        **{
            f"{name}, 0 to 1": (GREY / 255).astype(name)
            for name in ("float16", "float32", "float64")
        },
        "float64 from colour": color.rgb2gray(COLOUR),
        "noise": np.random.default_rng(0).integers(0, 256, GREY.shape, np.uint8),
        "a diagonal ramp": (X + Y).astype(np.uint8),
        "two levels": (GREY > 99) * np.uint8(255),
        "Fortran order": np.asfortranarray(GREY),
        "reversed": GREY[::-1, ::-1],
        "one interleaved channel": COLOUR[..., 1],
        "masked array": np.ma.masked_array(GREY, holes),
        "tall, 17 wide": GREY.reshape(-1, 17),
        "wide, 17 tall": GREY.reshape(17, -1),
        "stack of 16x16": cut(GREY, 16),
    }
    cases: Cases = {
        name: (partial(lbp.histogram, array), array.size) for name, array in arrays.items()
    }
    cases["three interleaved channels"] = (
        partial(lbp.histogram, COLOUR, channel_axis=-1),
        COLOUR.size,
    )
    cases["float32 with NaN"] = partial(
        lbp.histogram, np.where(holes, np.nan, GREY / np.float32(255)), mask=~holes
    )
    cases["border wrap"] = partial(lc.LBP(P, R, border="wrap").histogram, GREY)
    return cases


def regions(P: int, R: int) -> Cases:
    options = {
        "whole image": {},
        "grid 8x8": {"grid": 8},
        "grid 64x64": {"grid": 64},
        "mask, scattered": {"mask": GREY % 3 > 0},
        "mask, a disc": {"mask": np.hypot(Y - 500, X - 500) < 250},
        "labels, 2,500": {"labels": Y // 21 * 50 + X // 21},
        "window 64": {"window": 64},
        "window 64, step 8": {"window": 64, "step": 8},
        "window 64, step 1": {"window": 64, "step": 1, "norm": "l1"},
    }
    return {
        name: partial(lc.LBP(P, R).histogram, GREY, **option) for name, option in options.items()
    }


def descriptors(P: int, R: int) -> Cases:
    each = {
        "LBP riu2": lc.LBP(P, R),
        **{f"LBP {mapping}": lc.LBP(P, R, mapping) for mapping in ("u2", "ri")},
        "LBP, nearest": lc.LBP(P, R, sampling="nearest"),
        "LBP, P - 1 and R + 0.3": lc.LBP(P - 1, R + 0.3),
        "LBP, R = 100": lc.LBP(P, 100, border="reflect"),
        "LBP, an ellipse": lc.LBP(P, (R, 2 * R)),
        "LBP after Median(3)": lc.Prefiltered(lc.LBP(P, R), lc.Median(3)),
        "LBP after TanTriggs": lc.Prefiltered(lc.LBP(P, R), lc.TanTriggs()),
        "LTP": lc.LTP(P, R),
        "CLBP": lc.CLBP(P, R),
        "VAR, 16 bins": lc.VAR(P, R).fitted(GREY),
        "VAR, 128 bins": lc.VAR(P, R, bins=128).fitted(GREY),
        "LPQ, size 2R + 1": lc.LPQ(2 * R + 1),
        "BSIF, size 2R + 1": lc.BSIF(2 * R + 1),
    }
    cases: Cases = {name: partial(descriptor.histogram, GREY) for name, descriptor in each.items()}
    cases["BSIF on float64"] = partial(lc.BSIF(2 * R + 1).histogram, GREY / 255)
    cases["VAR.fitted"] = partial(lc.VAR(P, R).fitted, GREY)
    video = np.array([GREY[t : t + 128, 2 * t : 2 * t + 128] for t in range(64)])
    cases["lbp_top, riu2"] = partial(lc.lbp_top, video, P, R, "riu2"), video.size
    return cases


@numba.njit(nogil=True)
def native_histograms(plan: np.ndarray, images: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(images), lbn.n_bins(plan)), np.int64)
    for i in range(len(images)):
        lbn.add_histogram(plan, images[i], counts[i])
    return counts


def interfaces(descriptor: lc.Descriptor) -> Cases:
    large = np.tile(GREY, (4, 4))
    small = cut(GREY, 64)
    plan = lbn.plan(descriptor, 1)
    folder = tempfile.TemporaryDirectory()
    chunked = da.from_array(large, 2048, name=False)
    np.save(f"{folder.name}/large.npy", large)
    lc.extract_to(f"{folder.name}/named.npz", descriptor, [GREY]).close()

    def from_command_line() -> None:
        paths = [f"{folder.name}/{name}" for name in ("large.npy", "out.npz", "named.npz")]
        with contextlib.redirect_stderr(io.StringIO()):
            command_line(["extract", paths[0], "-o", paths[1], "-d", paths[2], "--workers=1"])

    on_large = {
        "histogram, 16 megapixels": partial(descriptor.histogram, large),
        "numba, 16 megapixels": partial(native_histograms, plan, large[None]),
        "Dask, chunks of 2048": lambda: lcd.histogram(descriptor, chunked).compute(
            scheduler="sync"
        ),
        "command line, in process": from_command_line,
    }
    on_small = {
        "histogram, stack of 64x64": partial(descriptor.histogram, small),
        "histogram, a call for each": lambda: [descriptor.histogram(image) for image in small],
        "numba, a call for each": partial(native_histograms, plan, small),
        "extract, list of 64x64": partial(lc.extract, descriptor, list(small), workers=1),
        "TextureFeatures, the stack": partial(lc.TextureFeatures(descriptor).fit_transform, small),
    }
    sized = {name: (call, large.size) for name, call in on_large.items()}
    return sized | {name: (call, small.size) for name, call in on_small.items()}


def depths(image: np.ndarray) -> Cases:
    each = {
        "LBP(8, 1)": lc.LBP(),
        "after Median(3)": lc.Prefiltered(lc.LBP(), lc.Median(3)),
        "after Median(9)": lc.Prefiltered(lc.LBP(), lc.Median(9)),
        "CLBP(16, 2)": lc.CLBP(16, 2),
        "VAR(16, 2)": lc.VAR(16, 2).fitted(image),
        "BSIF(7, 8)": lc.BSIF(),
        "LETRIST": lc.LETRIST(),
        "MRELBP": lc.MRELBP(),
    }
    return {name: partial(descriptor.histogram, image) for name, descriptor in each.items()}


def column(cases: Cases) -> list[str]:
    """Time each case, for a pixel and as a multiple of the first."""
    sized = [case if isinstance(case, tuple) else (case, GREY.size) for case in cases.values()]
    calls, sizes = zip(*sized, strict=True)
    for call in calls:
        call()
    times = np.array(best_times(*calls, least=0.02)) / sizes * 1e9
    return [f"{time:.2f} ns ({time / times[0]:.2f})" for time in times]


def main() -> None:
    describe_machine()
    circles = {circle: circle for circle in LBP_SETS}
    deep = GREY.astype("u2") * 256 + GREY[::-1]
    tables = {
        inputs: circles,
        regions: circles,
        descriptors: circles,
        depths: {"uint8": [GREY], "uint16": [deep], "float32": [deep / np.float32(65535)]},
        interfaces: {"LBP(8, 1)": [lc.LBP()], "LETRIST": [lc.LETRIST()], "MRELBP": [lc.MRELBP()]},
    }
    for table, columns in tables.items():
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            cases = [table(*arguments) for arguments in columns.values()]
            print_table([table.__name__, *columns], zip(cases[0], *map(column, cases), strict=True))


if __name__ == "__main__":
    main()
