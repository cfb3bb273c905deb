"""Code images, and the other results that a walk stores for each pixel."""

import numpy as np

from lbpcore._regions import sharing
from lbpcore._regions.blocks import ArrayBlocks
from lbpcore._regions.counter import Counter, check_takes
from lbpcore._util import inputs, machine, threads
from lbpcore._util.types import Area, Array, DType
from lbpcore._walk import Plan, Walker


def store(
    plan: Plan, pixels: Array, dtype: DType, out: Array | None, workers: int, what: str = "results"
) -> Array:
    """Give the code or value images of a stack in memory. `what` is one of `walker.STORED`."""
    shape = check_takes(plan, pixels.shape, pixels.dtype)
    if out is None:
        if pixels.size > 1 << 20:
            machine.check_fits(shape, dtype, "take a histogram, or part of the image at a time")
        out = np.empty(shape, dtype)
    else:
        inputs.check_out(out, shape, dtype, pixels)
    if workers == 1 and type(pixels) is np.ndarray:  # Small images leave no time for more.
        walker = Walker(plan, pixels)
        walker.store(out, 0, walker.count, (0, walker.height, 0, walker.width), plan.margins, what)
        return out

    workers = threads.worthwhile(workers, plan.cost * pixels.size)
    counter = Counter(plan, ArrayBlocks(inputs.split_no_data(pixels)), workers)
    return store_area(counter, counter.blocks.whole, out, plan.margins, workers, what)


def store_area(
    counter: Counter,
    whole: Area,
    out: Array,
    origin: tuple[int, int],
    workers: int,
    what: str = "results",
) -> Array:
    """Write the results in an area to `out`, whose first item is for the centre at `origin`.

    If any pixel is no-data, return a masked array that hides the results which read one.
    """
    beside_no_data = []

    def store_images(images: slice, workers: int) -> None:
        areas = counter.blocks.areas(whole, workers, None)
        means = counter.means_for(areas)

        def store_one(area: Area) -> None:
            walker, block = counter.walker(area, means)
            own_origin = origin[0] + block.rows.shift, origin[1] + block.cols.shift
            place = images.start, images.stop, block.own(area), own_origin
            walker.store(out, *place, what)
            if block.stack.nodata is not None:
                beside_no_data.append((walker, place))

        threads.run(store_one, areas, workers)

    groups = sharing.groups_of_images(counter.count, counter.count, workers)
    threads.share_out(store_images, groups, workers)
    if not beside_no_data:
        return out
    is_valid = np.ones(out.shape, np.uint8)
    threads.run(lambda task: task[0].store(is_valid, *task[1], "validity"), beside_no_data, workers)
    return np.ma.masked_array(np.asarray(out), is_valid == 0)
