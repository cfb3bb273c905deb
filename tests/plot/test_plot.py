import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
import tifffile
from PIL import Image

import lbpcore as lc
from lbpcore import plot


@pytest.fixture(autouse=True)
def offscreen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("lbp", [lc.LBP(), lc.LBP(4, 1, "raw"), lc.LBP(2, 1, [0, 1, 1, 0])])
def test_each_pattern_is_drawn_under_its_bar(photo, lbp):
    figure = plot.overview(lbp, photo)
    figure.canvas.draw()
    _, coded, bars = figure.axes
    np.testing.assert_array_equal(coded.images[0].get_array(), lbp.codes(photo))
    np.testing.assert_allclose(
        [bar.get_height() for bar in bars.patches], 100 * lbp.histogram(photo, norm="l1")
    )
    (strip,) = bars.child_axes
    for label, dots in enumerate(strip.collections):
        pattern = sum(int(colour[0] > 0.5) << p for p, colour in enumerate(dots.get_facecolors()))
        assert lbp.table[pattern] == label
        centre = strip.transData.transform(dots.get_offsets()).mean(axis=0)
        assert centre[0] == pytest.approx(bars.transData.transform((label, 0))[0], abs=1)


def test_filters():
    panels = plot.filters(lc.BSIF(5, 6)).axes
    np.testing.assert_array_equal(
        [panel.images[0].get_array() for panel in panels], lc.BSIF(5, 6).filters
    )


def test_confusion_keeps_class_names_as_text():
    figure = plot.confusion(["$a^$", "$a^$", "b"], ["$a^$", "b", "b"])
    figure.savefig(io.BytesIO())
    assert figure.axes[0].images[0].get_array().tolist() == [[1, 1], [0, 1]]


def colour_at(figure, row, col):
    """Give the colour that is drawn at a place in the image."""
    figure.canvas.draw()
    x, y = figure.axes[0].transData.transform((col, row))
    return np.asarray(figure.canvas.buffer_rgba())[-int(y), int(x), :3].tolist()


@pytest.mark.parametrize("kind", ["grey", "colour", "thumbnail", "Pillow", "slide"])
def test_a_class_map_lies_where_its_windows_do(tmp_path, kind):
    result = lc.TextureMap(np.ma.array([[0, 1, -1, 1]], mask=[[0, 0, 0, 1]]), None)
    result.step = (1000, 1000)
    result.image_size = (1000, 3200)  # so the last entry stands for only 200 columns
    image = np.zeros(result.image_size, np.uint8)
    if kind == "slide":
        tifffile.imwrite(tmp_path / "slide.tif", image, tile=(256, 256), compression="zlib")
    images = {"grey": image, "colour": np.dstack([image] * 3), "thumbnail": image[::50, ::50]}
    images["Pillow"] = Image.fromarray(image)
    figure = plot.class_map(images.get(kind, tmp_path / "slide.tif"), result, ["_a", "$b^$", "c"])
    legend = figure.axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["_a", "$b^$", "unknown"]
    for patch, col in zip(legend.get_patches(), (950, 1950, 2950), strict=True):
        expected = 255 * 0.55 * np.array(patch.get_facecolor()[:3])
        np.testing.assert_allclose(colour_at(figure, 500, col), expected, atol=2)
    assert colour_at(figure, 500, 3100) == [0, 0, 0]


def test_a_large_distance_map_keeps_its_worst_window():
    distances = np.ma.zeros((10, 5000))
    distances[3, 1001] = 7
    distances[:, :8] = np.ma.masked
    drawn = plot.distance_map(np.zeros((10, 5000)), (distances, distances)).axes[0].images[1]
    assert drawn.get_clim() == (0, 7)
    assert drawn.colorbar is not None
    assert drawn.get_array().mask[0, :3].tolist() == [True, True, False]


def test_maps_that_do_not_fit_are_refused():
    result = lc.TextureMap(np.ma.array([[0, 2]]), np.ma.zeros((1, 2)))
    result.step = (50, 50)
    result.image_size = (50, 100)
    with pytest.raises(ValueError, match="names has 2"):
        plot.class_map(np.eye(50, 100), result, ["a", "b"])
    with pytest.raises(ValueError, match="the map is of"):
        plot.distance_map(np.eye(100, 50), result)
