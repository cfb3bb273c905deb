import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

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
