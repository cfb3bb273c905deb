"""Random combinations of descriptors, pixels, regions and routes equal their parts, taken alone.

Each call starts with no workspace kept, since one left by an earlier call could hide a fault.
`LBPCORE_EXAMPLES=20000 pytest tests/engine/test_combinations.py` runs it for long.
"""

import os
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest

import lbpcore as lc
import pictures
from lbpcore._regions import Counter, StreamedBlocks, count_present, region_histograms
from lbpcore._regions.divisions import divide
from lbpcore._util import inputs
from lbpcore._walk.workspace import discard_idle_workspaces

N_CASES = int(os.environ.get("LBPCORE_EXAMPLES", "150"))
N_GROUPS = 5
WIDTHS = [*pictures.WIDTHS, 231, 233, 500, 1920, 4100]


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw_single(rng):
    border = pick(rng, [pick(rng, pictures.BORDERS), tuple(rng.choice(pictures.BORDERS, 2))])
    means = pick(rng, ["region", "region", "mask", "image"])
    P = pick(rng, [2, 8, 8, 16])
    R = pick(rng, [1, 1, 2, 3.5, (1, 6), (7, 1), 20])
    single = pick(
        rng,
        [
            lambda: lc.LBP(P, R, border=border),
            lambda: lc.VAR(P, R, bins=4, border=border),
            lambda: lc.Intensity(5),
            lambda: lc.CLBP(min(P, 8), R, border=border, means=means),
            lambda: lc.LTP(P, R, threshold=2, border=border).parts[rng.integers(2)],
            lambda: lc.LPQ(pick(rng, [3, 7, 15]), border=border),
            lambda: lc.BSIF(pick(rng, [3, 11]), 5, border=border),
            lambda: lc.LETRIST(border=border, means=means).parts[rng.integers(3)],
            lambda: lc.MRELBP(border=border, means=means).parts[rng.integers(4)],
        ],
    )()
    for prefilter in (lc.Median(3), lc.TanTriggs(), lc.Median(9)):
        if rng.random() < 0.1:
            single = lc.Prefiltered(single, prefilter)
    return single


def draw_part(rng):
    kind = rng.random()
    if kind < 0.15:
        return pick(rng, [lc.LETRIST(), lc.MRELBP(), lc.LTP(threshold=3)])
    if kind < 0.3:
        return lc.Joint(draw_single(rng), pick(rng, [lc.VAR(bins=3), lc.CLBP(1, 2)]))
    return draw_single(rng)


def draw_image(rng, least):
    shape = [rng.integers(1, 90) + least, pick(rng, WIDTHS) + least]
    if rng.random() < 0.2:
        shape.reverse()
    dtype = pick(rng, ["u1", "u1", "u2", "u2", "f4", "f8", "i8", ">u2"])
    image = pictures.picture(pick(rng, pictures.KINDS[:3]), tuple(shape), dtype, rng.integers(99))
    image = abs(image).astype(image.dtype)  # TanTriggs takes no negative pixel.
    return pictures.laid_out(image, pick(rng, pictures.LAYOUTS))


def draw_regions(rng, shape):
    """Draw the arguments of `histogram`, and some of its regions: each index, with its mask."""
    y, x = np.indices(shape)
    blob = np.hypot(y / shape[0] - 0.4, x / shape[1] - 0.7) < 0.3
    mask = pick(rng, [None, None, blob, rng.random(shape) < 0.7])
    kind = pick(rng, ["whole", "grid", "window", "centred", "labels"])
    if kind == "whole":
        return {"mask": mask}, {(): True}
    if kind == "grid":  # The cells share their means, so only their sum is a region's histogram.
        return {"mask": mask, "grid": tuple(rng.integers(1, 5, 2).tolist())}, {"sum": True}
    if kind == "labels":
        labels = pick(rng, [(y // 9 + x // 150) % 4 - 1, rng.integers(-1, 3, shape), 2 * blob])
        labels[shape[0] // 2, shape[1] // 2] = 2
        labels = labels.astype(pick(rng, ["i1", "i8", ">i2"]))
        return {"mask": mask, "labels": labels}, {1: labels == 1, 2: labels == 2}
    window = tuple(int(rng.integers(n // 8 + 1, n + 1)) for n in shape)
    step = tuple(int(rng.integers(w // 3 + 1, w + 1)) for w in window)
    is_centred = kind == "centred"
    regions = {}
    for _ in range(3):
        index, inside = [], True
        for place, n, w, s in zip((y, x), shape, window, step, strict=True):
            i = rng.integers(-(-n // s) if is_centred else (n - w) // s + 1)
            start = np.clip(i * s + (s - w) // 2, 0, n - w) if is_centred else i * s
            inside = inside & (place >= start) & (place < start + w)
            index.append(i)
        regions[tuple(index)] = inside
    return {"mask": mask, "window": window, "step": step, "centred": is_centred}, regions


def in_memory(rng, descriptor, image, arguments):
    return descriptor.histogram(image, workers=pick(rng, [1, 2, 3]), **arguments)


def through_dask(rng, descriptor, image, arguments):
    chunks = tuple(int(rng.integers(n // 4 + 1, n + 1)) for n in image.shape)
    lazy = da.from_array(image, chunks, asarray=False, name=False)
    return lc.dask.histogram(descriptor, lazy, **arguments).compute(scheduler="synchronous")


def streamed(rng, descriptor, image, arguments):
    plan = descriptor._counting_plan
    workers = pick(rng, [1, 2])
    chunk = tuple(int(rng.integers(n // 4 + 1, n + 1)) for n in image.shape)
    counter = Counter(plan, StreamedBlocks(image, arguments["mask"], chunk), workers)
    if "labels" in arguments:
        found = np.zeros((3, plan.n_bins), np.int64)
        for labels, counts in count_present(counter, arguments["labels"], workers):
            found[labels] = counts[0]
        return found
    given = [arguments.get(name) for name in ("grid", "window", "step", "labels")]
    shape, divisions = divide(image.shape, *given, arguments.get("centred", False))
    found = region_histograms(counter, *(each.cells() for each in divisions), None, workers)
    return found.reshape(*shape, plan.n_bins)


def in_a_batch(rng, descriptor, image, arguments):
    if arguments.keys() - {"mask", "grid"}:
        return descriptor.histogram([image, image], workers=2, **arguments)[1]
    masks = None if arguments["mask"] is None else [arguments["mask"]] * 2
    grid = arguments.get("grid")
    rows = lc.extract(descriptor, [image, image], masks=masks, grid=grid, norm=None)
    return rows[1].reshape(*grid or (), -1)


def check_case(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    descriptor = lc.Concat(*(draw_part(rng) for _ in range(rng.integers(1, 4))))
    image = draw_image(rng, 2 * descriptor.halo)
    discard_idle_workspaces()
    descriptor = descriptor.fitted(image)
    if rng.random() < 0.25:
        image = np.ma.masked_array(image, rng.random(image.shape) < 1e-4)
    arguments, regions = draw_regions(rng, image.shape)
    monkeypatch.setattr("lbpcore._regions.streamed.BLOCK_SHAPE", pick(rng, [(1, 1), (256, 4096)]))
    monkeypatch.setattr("lbpcore._regions.present_labels.PRESENT_BYTES", 1)
    monkeypatch.setattr(StreamedBlocks, "most_window_pixels", pick(rng, [2000, 1 << 22, 1 << 22]))
    route = pick(rng, [in_memory, in_memory, through_dask, streamed, in_a_batch])
    case = f"seed {seed}: {descriptor} on {image.dtype} {image.shape}, {route.__name__}"

    discard_idle_workspaces()
    found = route(rng, descriptor, image, arguments)
    mask = True if arguments["mask"] is None else inputs.as_mask("mask", arguments["mask"])
    for index, region in regions.items():
        expected = []
        for part in descriptor._side_by_side():
            discard_idle_workspaces()
            if "means='mask'" in repr(part):  # Its means cover more than the region.
                labels = np.broadcast_to(region, image.shape).astype(int)
                expected.append(part.histogram(image, mask=mask, labels=labels)[1:].sum(axis=0))
            else:
                expected.append(part.histogram(image, mask=mask & region))
        own = found.sum(axis=(0, 1)) if index == "sum" else found[index]
        np.testing.assert_array_equal(own, np.concatenate(expected), case)


@pytest.mark.parametrize("group", range(N_GROUPS))
def test_a_combination_equals_its_parts(group, monkeypatch):
    for seed in range(group, N_CASES, N_GROUPS):
        check_case(seed, monkeypatch)


def test_plans_whose_reductions_want_other_tiles_work_in_a_new_process():
    code = """if True:
        import numpy as np, lbpcore as lc
        wide = np.random.default_rng(0).integers(0, 4096, (70, 2500)).astype("u2")
        far = lc.Prefiltered(lc.Prefiltered(lc.LBP(), lc.Median(9)), lc.TanTriggs())
        for descriptor, image in [
            (lc.Joint(lc.LBP(16, 2), lc.VAR(16, 2)), wide),
            (lc.Concat(lc.CLBP(), lc.LPQ(7)), wide.astype("u1")),
            (lc.LTP(16, 2, threshold=9), wide),
            (lc.Concat(lc.LBP(8, 20), far), wide / 7),
        ]:
            fitted = descriptor.fitted([image[:50, :50]])
            print(fitted.histogram(image).sum(), lc.extract(fitted, [image[:50, :50]] * 2).shape[0])
    """
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    totals = [66 * 2496, 68 * 2498 + 64 * 2494, 2 * 66 * 2496, 30 * 2460 + 68 * 2498]
    assert printed.split() == [word for total in totals for word in (str(total), "2")]
