import pytest
from PIL import Image
from workspace import images

import lbpcore as lc
from lbpcore._descriptors.naming import named

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # the default font has no Chinese


def test_learn_filters(run):
    run("learn-filters set --size 5 --bits 6 --patches 3000 --seed 2 -o bank.npz")
    assert named("bank.npz").descriptor == lc.BSIF.learn(images(), 5, 6, n_patches=3000, seed=2)


def test_show(run):
    run("show -d lbp:8,1/var:8,1+letrist@median -o figure.png", "set/brick/0 a.png")
    with Image.open("figure.png") as figure:
        assert figure.size == pytest.approx((1300, 4 * 340), abs=1)
