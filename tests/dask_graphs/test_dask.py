import pickle
import tracemalloc
from concurrent.futures import Future

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lbpcore as lc
import lbpcore.dask as lcd
import pictures

radii = st.sampled_from([1, 2.5, (5, 1)])
circles = st.builds(lc.LBP, st.just(6), radii, border=pictures.borders) | st.builds(
    lc.CLBP, st.just(2), radii, border=pictures.borders
)
singles = circles | st.builds(
    lc.Prefiltered, circles, st.sampled_from([lc.Median(), lc.TanTriggs()])
)
joints = st.builds(lc.Joint, singles, singles)
shapes = st.tuples(st.integers(11, 30), st.integers(11, 30))


@pytest.fixture(autouse=True)
def on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@st.composite
def chunked(draw, array):
    cuts = [draw(st.lists(st.integers(0, n), max_size=4)) for n in array.shape]
    chunks = tuple(
        tuple(np.diff(np.unique([0, *c, n])).tolist())
        for c, n in zip(cuts, array.shape, strict=True)
    )
    return da.from_array(array, chunks, asarray=False)


def check(lazy, expected):
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(lazy.compute(), expected, strict=True)


@settings(max_examples=80)
@given(singles | joints, shapes, st.data())
def test_codes_for_any_chunking_and_border(descriptor, shape, data):
    image = pictures.picture("noise", shape)
    check(lcd.codes(descriptor, data.draw(chunked(image))), descriptor.codes(image))


@settings(max_examples=80)
@given(singles | joints | st.builds(lc.Concat, singles, singles), shapes, st.data())
def test_histograms_for_any_chunking_border_and_regions(descriptor, shape, data):
    rng = np.random.default_rng(shape)
    image, mask, labels = rng.random(shape), rng.random(shape) < 0.8, rng.integers(-1, 4, shape)
    image[~mask & (rng.random(shape) < 0.02)] = np.nan
    image = np.ma.masked_array(image, rng.random(shape) < 0.003)
    pairs = st.tuples(st.integers(1, 11), st.integers(1, 11))
    regions = data.draw(
        st.sampled_from([{}, {"labels": labels}, {"grid": (40, 1)}])
        | st.fixed_dictionaries({"grid": pairs})
        | st.fixed_dictionaries({"window": pairs, "step": pairs})
    ) | {"mask": mask, "norm": data.draw(st.sampled_from([None, "l1"]))}
    lazy_regions = regions | {
        name: data.draw(chunked(regions[name])) for name in ("mask", "labels") if name in regions
    }
    lazy = lcd.histogram(descriptor, data.draw(chunked(image)), **lazy_regions)
    check(lazy, descriptor.histogram(image, **regions))


def test_stacks_channels_and_a_halo_wider_than_the_image(rng):
    images = rng.integers(0, 99, (3, 6, 20, 2), np.uint8)
    lazy, lbp = da.from_array(images, (2, 2, 3, 1)), lc.LBP(8, 9, border=("mirror", "wrap"))
    check(lcd.codes(lbp, lazy, channel_axis=-1), lbp.codes(images, channel_axis=-1))
    for regions in (
        {"grid": 2},
        {"labels": np.arange(20) % 3},
        {"labels": -1},
        {"mask": images[..., 0] > 9},
    ):
        arguments = regions | {"channel_axis": -1, "workers": 2}
        check(lcd.histogram(lbp, lazy, **arguments), lbp.histogram(images, **arguments))


def test_nothing_is_read_until_it_is_asked_for():
    def refuse(block):
        raise RuntimeError("read")

    image = da.zeros((10**5, 10**5), chunks=10**4).map_blocks(refuse, meta=np.empty((0, 0), "u1"))
    assert lcd.codes(lc.BSIF(), image).shape == image.shape
    with pytest.raises(RuntimeError, match="read"):
        lcd.histogram(lc.LBP(), image, window=500)[0, 0].compute()


def test_mistakes_are_found_at_once():
    image = da.zeros((20, 20), chunks=7)
    for descriptor, array, arguments, message in [
        (lc.LBPTOP(), image, {}, "LBPTOP"),
        (lc.VAR(), image, {}, "fitted"),
        (lc.LTP(), image, {}, "threshold"),
        (lc.LBP(8, 10), image, {}, "too small"),
        (lc.LBP(), da.zeros((20, 20, 3)), {}, "channel_axis"),
        (lc.LBP(), image[image[:, 0] > 0], {}, "unknown chunk sizes"),
        (lc.LBP(), image, {"mask": np.ones(3)}, "mask has shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            lcd.histogram(descriptor, array, **arguments)


@pytest.mark.parametrize(
    "descriptor", [lc.LETRIST(), lc.MRELBP(border="wrap"), lc.CLBP()], ids=repr
)
def test_means_are_the_whole_images_in_large_chunks_too(photo, descriptor):
    image = np.tile(photo, (2, 3)) / 255
    lazy = lcd.histogram(descriptor, da.from_array(image, (600, 700)), grid=3, workers=2)
    check(lazy, descriptor.histogram(image, grid=3))


def over_a_socket(value):
    """Copy a value as a cluster may deliver it: its arrays are read-only and not aligned."""
    buffers = []
    header = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(header, buffers=[memoryview(b"x" + b.raw())[1:] for b in buffers])


def remote_scheduler(graph, keys, **_):
    def submit(function, *arguments):
        future = Future()
        future.set_result(function(*over_a_socket(arguments)))
        return future

    return dask.local.get_async(submit, 1, graph, keys)


@pytest.mark.parametrize("descriptor", [lc.CLBP(), lc.BSIF(), lc.LETRIST()], ids=repr)
def test_arrays_that_reach_a_worker_need_not_be_aligned(photo, descriptor):
    image = photo[:70, :90] / 255
    lazy = da.from_array(image, 40)
    labels = np.arange(90) // 20
    with dask.config.set(scheduler=remote_scheduler):
        check(lcd.codes(lc.CLBP(), lazy), lc.CLBP().codes(image))
        for regions in {}, {"grid": 3}, {"window": 20, "step": 9}, {"labels": labels}:
            found = lcd.histogram(descriptor, lazy, norm="l1", **regions)
            check(found, descriptor.histogram(image, norm="l1", **regions))


def test_a_memory_map_is_not_copied(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (8000, 8000))
    lcd.histogram(lc.LBP(), mapped[:9, :9]).compute()
    tracemalloc.start()
    found = lcd.histogram(lc.LBP(), mapped, mask=mapped[::-1]).compute()
    assert lcd.histogram(lc.LBP(), mapped).compute()[8] == 7998**2
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not found.any()
    assert peak < mapped.nbytes / 8
