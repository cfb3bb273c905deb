import numpy as np
import pytest
from skimage import feature, transform

import lbpcore as lc
import pictures


@pytest.mark.parametrize("kind", ["noise", "two-level"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f8"])
def test_equals_scikit_image(kind, dtype):
    integral = transform.integral_image(pictures.picture(kind, (14, 17), dtype))
    rows, cols = np.arange(14 - 5), np.arange(17 - 8)
    expected = [[feature.multiblock_lbp(integral, r, c, 3, 2) for c in cols] for r in rows]
    np.testing.assert_array_equal(lc.multiblock_lbp(integral, rows[:, None], cols, 3, 2), expected)
    single = lc.multiblock_lbp(integral, 2, 5, 3, 2)
    assert type(single) is int
    assert single == expected[2][5]


def test_large_integral_image_stays_right():
    image = np.full((1500, 1500), 255, np.uint8)
    image[-1, -1] = 254
    assert lc.multiblock_lbp(transform.integral_image(image), 1497, 1497, 1, 1) == 255 - 8


@pytest.mark.parametrize(
    ("arguments", "name"),
    [((-1, 0, 1, 1), "r"), ((0, [0, 7], 1, 1), "c"), ((0, 0, 0, 1), "width"), ((0, 0, 1, 4), "r")],
)
def test_bounds(arguments, name):
    with pytest.raises(ValueError, match=f"^{name} "):
        lc.multiblock_lbp(np.zeros((9, 9)), *arguments)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "i8", "f4", "f8"])
@pytest.mark.parametrize("colour", [False, True])
def test_drawing_equals_scikit_image(dtype, colour):
    image = pictures.picture("extremes", (12, 14), dtype)
    image = np.dstack([image, image[::-1], image]) if colour else image
    arguments = 1, 2, 3, 2, 0b10110010, (1, 0.5, 0), (0, 0.2, 1), 0.3
    expected = feature.draw_multiblock_lbp(image, *arguments)
    np.testing.assert_array_equal(lc.draw_multiblock_lbp(image, *arguments), expected, strict=True)
