import pytest

import lbpcore as lc
from lbpcore._descriptors import notation
from lbpcore._descriptors.naming import named


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lbp:16,2", lc.LBP(16, 2)),
        ("LBP: 8, 1.5, u2", lc.LBP(8, 1.5, "u2")),
        ("lbp:8,1,border=wrap,sampling=nearest", lc.LBP(border="wrap", sampling="nearest")),
        ("bsif:7,8", lc.BSIF(7, 8)),
        ("lpq:5,decorrelate=false", lc.LPQ(5, decorrelate=False)),
        ("lpq:5,decorrelate=No", lc.LPQ(5, decorrelate=False)),
        ("lpq:5,decorrelate=0", lc.LPQ(5, decorrelate=False)),
        ("intensity", lc.Intensity(32)),
        ("letrist:means=image", lc.LETRIST(means="image")),
        ("clbp:16,2", lc.CLBP(16, 2)),
        ("ltp:8,1", lc.LTP()),
        ("ltp:8,1,u2,3", lc.LTP(8, 1, "u2", threshold=3)),
        ("lbp:16,2/var:16,2+lbp", lc.Concat(lc.Joint(lc.LBP(16, 2), lc.VAR(16, 2)), lc.LBP())),
        ("lbp:8,1x2", lc.LBP(8, (1, 2))),
        ("lbptop:8", lc.LBPTOP()),
        ("lbptop:4,1x2x2,raw", lc.LBPTOP(4, (1, 2, 2), "raw")),
        ("letrist@median:3", lc.Prefiltered(lc.LETRIST(), lc.Median())),
        (
            "mrelbp+lpq:7@tantriggs",
            lc.Prefiltered(lc.Concat(lc.MRELBP(), lc.LPQ(7)), lc.TanTriggs()),
        ),
        (
            "lbp@median:5@tantriggs",
            lc.Prefiltered(lc.Prefiltered(lc.LBP(), lc.TanTriggs()), lc.Median(5)),
        ),
    ],
)
def test_notation(text, expected):
    assert named(text).descriptor == expected


@pytest.mark.parametrize(
    "text",
    [
        "sift",
        "lpq:5,decorrelate=never",
        "letrist:3",
        "lbp:8,1x",
        "lbp:8,1x2x3",
        "lbp:x",
        "lbp@",
        "@median",
        "lbp@median:4",
        "lbp@median+lpq",
        "lbp@lpq",
        "median",
        "lbp+",
        "lbp//var",
        "lbp:8,P=8",
        "lbp:colour=1",
        "ltp/lbp",
        "lbptop+lbp",
        "lbptop@median",
    ],
)
def test_nonsense_gets_an_example(text):
    with pytest.raises(ValueError, match=r"as in [a-z]+"):
        named(text)


def test_the_helps_examples_work():
    for example, _ in notation.list_notations()[:-2]:
        assert isinstance(named(example.replace("A@", "lbp@")).descriptor, lc.Descriptor)
