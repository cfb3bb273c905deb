"""Regions that share the work on their area get the counts that each would get alone."""

import numpy as np
import pytest
from scipy import ndimage

import lbpcore as lc
import reference
from lbpcore._descriptors import counting_plan_of
from lbpcore._regions import Counter, StreamedBlocks, count_present

DEFAULT = lc.Concat(lc.LETRIST(), lc.CLBP(8, 1), lc.CLBP(8, 2))
MIXED_MEANS = lc.CLBP(), lc.LETRIST(means="mask"), lc.CLBP(8, 2, means="image")
DESCRIPTORS = {
    "default": DEFAULT,
    "table": lc.CLBP(4, 1.5, np.arange(16) % 5, border="wrap"),
    "three octets": lc.CLBP(20, 3),
    "wide codes": lc.CLBP(6, 1, "raw", sampling="nearest"),
    "two groups": lc.CLBP(36, 2),
    "medians": lc.MRELBP(),
    "filtered": lc.Prefiltered(lc.CLBP(), lc.Median()),
    "joint": lc.Joint(lc.LBP(4, 3), lc.CLBP(4)),
    "mixed means": lc.Concat(*MIXED_MEANS),
    "mixed borders": lc.Concat(lc.CLBP(border="wrap"), lc.CLBP(8, 2, border="reflect")),
}
each = pytest.mark.parametrize("descriptor", DESCRIPTORS.values(), ids=DESCRIPTORS)
SHAPE = 61, 70
Y, X = np.indices(SHAPE)


def in_windows(shape, window, step):
    """Yield a mask for each window, after its index."""
    (height, width), (down, across) = window, step
    for i, top in enumerate(range(0, shape[0] - height + 1, down)):
        for j, left in enumerate(range(0, shape[1] - width + 1, across)):
            inside = np.zeros(shape, bool)
            inside[top : top + height, left : left + width] = True
            yield (i, j), inside


def alone(descriptor, image, inside, mask):
    """Count one region, under a mask that leaves out the others."""
    chosen = inside if mask is None else inside & mask
    if descriptor is not DESCRIPTORS["mixed means"]:
        return descriptor.histogram(image, mask=chosen)
    # Means over the mask must not shrink to the region.
    own, shared, whole = MIXED_MEANS
    parts = [
        own.histogram(image, mask=chosen),
        shared.histogram(image, mask=mask, labels=inside)[1],
        whole.histogram(image, mask=chosen),
    ]
    return np.concatenate(parts)


def check_windows(descriptor, image, window=(20, 24), step=(6, 5), mask=None, workers=None):
    found = descriptor.histogram(image, window=window, step=step, mask=mask, workers=workers)
    for index, inside in in_windows(image.shape, window, step):
        np.testing.assert_array_equal(found[index], alone(descriptor, image, inside, mask))


def check_labels(descriptor, image, labels, mask=None, workers=None):
    found = descriptor.histogram(image, labels=labels, mask=mask, workers=workers)
    for label, counts in enumerate(found):
        inside = labels == label
        expected = alone(descriptor, image, inside, mask) if inside.any() else 0
        np.testing.assert_array_equal(counts, expected)


def blobs(rng, shape=SHAPE, number=30):
    """Make labels of every kind: compact ones in no order, a scattered one, gaps and absences."""
    seeds = np.zeros(shape, int)
    seeds.flat[rng.choice(seeds.size, number, replace=False)] = 2 * rng.permutation(number) + 1
    nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1]
    labels = seeds[tuple(nearest)]
    labels[labels == 5] = -1
    labels[rng.random(shape) < 0.02] = 8
    return labels


@pytest.fixture
def image(photo):
    return photo[200:261, 200:270]


@each
@pytest.mark.parametrize("is_masked", [False, True])
def test_descriptors(isa, rng, image, descriptor, is_masked):
    mask = (rng.random(SHAPE) < 0.8) & (X + Y > 50) if is_masked else None
    check_windows(descriptor, image, mask=mask)
    check_labels(descriptor, image, blobs(rng), mask)


PIXELS = {
    "bool": lambda image: image > 60,
    "int8": lambda image: image.view("i1"),
    "uint16": lambda image: image.astype(">u2") * np.uint16(251),
    "int64": lambda image: image.astype("i8") * 10**12 - 10**14,
    "float16": lambda image: (image / 7).astype("f2"),
    "float32": lambda image: (image / 255 - 0.3).astype("f4"),
    "float64": lambda image: np.exp(image / 9),
    "tiny": lambda image: image * 1e-320,
    "outlier": lambda image: np.where((Y == 30) & (X == 3), 1e15, image),
    "flat": lambda image: np.where(X < 40, 7, image),
    "ramp": lambda image: (X + Y).astype("u1"),
    "checks": lambda image: ((X + Y) % 2 * 255).astype("u1"),
}


@pytest.mark.parametrize("kind", PIXELS)
def test_pixels(isa, rng, image, kind):
    pixels = PIXELS[kind](image)
    check_windows(DEFAULT, pixels)
    check_labels(DEFAULT, pixels, blobs(rng))


def test_magnitudes_whose_sum_overflows(rng):
    pixels = rng.random(SHAPE) * 1.5e298
    check_windows(lc.CLBP(), pixels)
    check_labels(lc.CLBP(), pixels, blobs(rng))


@each
def test_no_data(rng, image, descriptor):
    holes = (X == 69) & (Y == 3) | (X == 20) & (Y == 44)
    for pixels, mask in (
        (np.ma.array(image, mask=holes), None),
        (np.where(holes, np.nan, image), ~holes),
    ):
        check_windows(descriptor, pixels, mask=mask)
        check_labels(descriptor, pixels, blobs(rng), mask)


@pytest.mark.parametrize(
    ("window", "step"),
    [
        ((58, 66), (1, 1)),
        ((1, 40), (7, 3)),
        ((40, 3), (2, 9)),
        ((5, 60), (8, 1)),
        ((33, 33), (9, 11)),
    ],
)
@pytest.mark.parametrize("workers", [1, 2])
def test_shapes_of_windows(image, window, step, workers):
    check_windows(DEFAULT, image, window, step, workers=workers)


def test_centred_windows_that_repeat(image):
    found = DEFAULT.histogram(image, window=32, step=4, centred=True)
    starts = [(np.arange(-(-n // 4)) * 4 - 14).clip(0, n - 32) for n in SHAPE]
    expected = DEFAULT.histogram(image, window=32, step=1)[np.ix_(*starts)]
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("descriptor", [DEFAULT, lc.CLBP()], ids=["default", "clbp"])
def test_several_areas(rng, photo, descriptor, workers):
    mask = np.add(*np.indices(photo.shape)) < 400
    for chosen in None, mask:
        check_windows(descriptor, photo, (90, 100), (37, 41), chosen, workers)
        check_labels(descriptor, photo, blobs(rng, photo.shape, 40), chosen, workers)


@pytest.mark.parametrize("workers", [1, 2])
def test_each_image_of_a_stack_has_labels_of_its_own(rng, image, workers):
    images = np.stack([image, image[::-1], image[:, ::-1]])
    labels = np.stack([blobs(rng), blobs(rng), rng.integers(0, 60, SHAPE)])
    found = DEFAULT.histogram(images, labels=labels, workers=workers)
    for counts, pixels, own in zip(found, images, labels, strict=True):
        np.testing.assert_array_equal(counts, DEFAULT.histogram(pixels, labels=own))


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("descriptor", [DEFAULT, lc.LBP(8, 1, "u2")], ids=["default", "lbp"])
def test_labels_that_are_extracted_in_batches(
    rng, image, tmp_path, monkeypatch, descriptor, workers
):
    monkeypatch.setattr("lbpcore._regions.present_labels.PRESENT_BYTES", 200 * descriptor.n_bins)
    labels = 1 + 3 * rng.permutation(72)[Y // 8 * 9 + X // 8]
    labels[0, :60:8] = labels[-1, :60:8]  # These now reach too far to be compact.
    colours = np.dstack([image, image[::-1]])
    sources = [lc.Source(colours, labels=labels)]
    options = {"norm": None, "channel_axis": -1, "workers": workers}
    with lc.extract_to(tmp_path / "rows.npz", descriptor, sources, **options) as found:
        for row, label in zip(found.features, np.unique(labels), strict=True):
            expected = descriptor.histogram(colours, mask=labels == label, channel_axis=-1)
            np.testing.assert_array_equal(row, expected.ravel())


@each
@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("chunk", [(30, 40), (50, 70), SHAPE])
def test_streamed_labels_within_a_block_and_across_blocks(
    rng, image, monkeypatch, descriptor, chunk, is_masked
):
    monkeypatch.setattr("lbpcore._regions.streamed.BLOCK_SHAPE", (1, 1))
    labels = blobs(rng, number=30).clip(0)
    labels[:20:6, :30:7] = 99  # within one block, but not compact
    mask = X + Y > 25 if is_masked else None
    blocks = StreamedBlocks(image[None], mask, chunk)
    counter = Counter(counting_plan_of(descriptor), blocks)
    ((present, counts),) = count_present(counter, labels, workers=2)
    expected = descriptor.histogram(image, labels=labels, mask=mask)
    np.testing.assert_array_equal(present, np.unique(labels[labels > 0]))
    np.testing.assert_array_equal(counts[0], expected[present])


def test_a_nan_between_regions_is_not_read(image):
    pixels = np.where(X == 35, np.nan, image)
    labels = np.select([X < 31, X > 39], [Y // 20, 4 + Y // 20], -1)
    found = lc.CLBP().histogram(pixels, labels=labels)
    np.testing.assert_array_equal(found, lc.CLBP().histogram(image, labels=labels))
    with pytest.raises(ValueError, match="NaN"):
        lc.CLBP().histogram(pixels, window=20, step=4)


@pytest.mark.parametrize("descriptor", [lc.CLBP(8, 2), lc.MRELBP()], ids=["clbp", "mrelbp"])
def test_equals_the_reference(isa, rng, image, descriptor):
    found = descriptor.histogram(image, window=40, step=10)
    for index, inside in in_windows(SHAPE, (40, 40), (10, 10)):
        np.testing.assert_array_equal(found[index], reference.histogram(descriptor, image, inside))
    labels = blobs(rng, number=8)
    found = descriptor.histogram(image, labels=labels)
    for label in np.unique(labels[labels >= 0]):
        expected = reference.histogram(descriptor, image, labels == label)
        np.testing.assert_array_equal(found[label], expected)


@pytest.mark.parametrize("workers", [1, 2])
def test_labels_that_are_left_for_several_passes(monkeypatch, image, workers):
    monkeypatch.setattr("lbpcore._regions.labels._BATCH_BYTES", 1 << 15)
    labels = Y // 8 * 9 + X // 8
    labels[0, :60:8] = np.arange(40, 72, 4)  # These now reach too far to be compact.
    check_labels(DEFAULT, image, labels, workers=workers)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("descriptor", [DEFAULT, lc.CLBP()], ids=["default", "clbp"])
def test_a_norm_applies_to_labels_of_every_kind(rng, image, descriptor, workers):
    images = np.stack([image, image[::-1]])
    labels = np.stack([blobs(rng, number=12), blobs(rng)])
    found = descriptor.histogram(images, labels=labels, norm="hellinger", workers=workers)
    for index, label in np.ndindex(found.shape[:2]):
        mask = labels[index] == label
        expected = descriptor.histogram(images[index], mask=mask, norm="hellinger")
        np.testing.assert_array_equal(found[index, label], expected)
