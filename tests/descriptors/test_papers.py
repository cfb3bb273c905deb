"""The papers' results, where their data is present."""

import pytest

import kannala
import lbpcore as lc
import ojala


@pytest.fixture(autouse=True)
def eager_threads():
    """Here threads are used as they are for users."""


@pytest.mark.parametrize(("index", "name"), list(enumerate(ojala.OPERATORS)))
def test_ojalas_second_experiment(data_folder, index, name):
    data_folder("sipi-rotated")
    descriptor = ojala.OPERATORS[name]
    average = ojala.one_angle(descriptor)[-1]
    assert ojala.all_angles(descriptor) == pytest.approx(ojala.TABLE_3[index], abs=1)
    assert average == pytest.approx(ojala.TABLE_4[index][-1], abs=1)
    if name == "LBP 16 / VAR 16":
        assert average <= 0.9


@pytest.mark.parametrize("size", [7, 11])
def test_bundled_banks_come_near_the_authors(data_folder, size):
    for name in ("outex-24", "orl-faces", "bsif-oulu"):
        data_folder(name)
    ours, theirs = (
        kannala.accuracies(lc.BSIF(size, 8)),
        kannala.accuracies(kannala.authors_bank(size, 8)),
    )
    for our, their, allowance in zip(ours, theirs, (1, 4, 4), strict=True):
        assert our >= their - allowance
