import copy
import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import lbpcore as lc
from lbpcore._descriptors import stored as _stored


def of_release_0_1():
    return [
        lc.LBP(),
        lc.LBP(8, 1.5, "u2", border=("valid", "wrap"), sampling="nearest"),
        lc.LBP(4, 1, np.arange(16) % 3),
        lc.VAR(cuts=[0.1, 1 / 3], pixel_kind="8-bit"),
        lc.BSIF(),
        lc.BSIF(border="valid"),
        lc.BSIF.from_filters(np.arange(18).reshape(2, 3, 3) / 7),
        lc.LPQ(),
        lc.LPQ(5, decorrelate=False),
        lc.CLBP(means="image"),
        lc.LTP(),
        lc.LTP(threshold=2.5),
        lc.LTP().parts[1],
        lc.Joint(lc.LBP(), lc.LBP()),
        lc.Concat(lc.LBP(), lc.LBP()),
        lc.Concat(lc.Joint(lc.LBP(), lc.LPQ()), lc.LTP()),
    ]


def one_of_each():
    return [
        *of_release_0_1(),
        lc.LBP(8, (1, 2.5)),
        lc.CLBP(),
        lc.MRELBP(means="image").parts[0],
        lc.Intensity(cuts=[9], pixel_limit=255, allows_fractions=True),
        lc.LTP(threshold=2.5, sampling="nearest", pixel_kind="8-bit", pixel_limit=300),
        lc.LETRIST(border="wrap"),
        lc.LETRIST().parts[2],
        lc.MRELBP(),
        lc.MRELBP().parts[1],
        lc.Prefiltered(lc.LTP(), lc.Median(5)),
        lc.Prefiltered(lc.LPQ(), lc.TanTriggs()),
    ]


each = pytest.mark.parametrize("descriptor", one_of_each(), ids=lambda d: type(d).__name__)


def test_equality_and_repr():
    for i, descriptor in enumerate(one_of_each()):
        for j, other in enumerate(one_of_each()):
            assert (descriptor == other) == (repr(descriptor) == repr(other)) == (i == j)
    assert len({*one_of_each(), *one_of_each()}) == len(one_of_each())
    assert lc.LBP(8.0, np.float32(1), border=["wrap", "wrap"]) == lc.LBP(border="wrap")
    assert repr(lc.BSIF()) == "BSIF(size=7, bits=8, border='wrap')"


@each
def test_copies_are_the_same(descriptor, photo):
    expected = descriptor.histogram(photo[:40, :40])
    stored = _stored.descriptor_from_json(_stored.to_json(descriptor))
    for same in (pickle.loads(pickle.dumps(descriptor)), copy.deepcopy(descriptor), stored):
        assert same == descriptor
        np.testing.assert_array_equal(same.histogram(photo[:40, :40]), expected)


@each
def test_pickles_name_only_public_things(descriptor):
    assert b"lbpcore." not in pickle.dumps(descriptor)


@pytest.mark.parametrize("name", [name for name in lc.__all__ if name != "__version__"])
def test_a_public_name_has_its_source_and_pickles_as_itself(name):
    exported = getattr(lc, name)
    assert re.search(rf"^(class|def) {name}\b", inspect.getsource(exported), re.M)
    assert b"lbpcore." not in pickle.dumps(exported)
    assert pickle.loads(pickle.dumps(exported)) is exported


class Preset(lc.LBP):
    def __init__(self, radius=2):
        super().__init__(16, radius)

    def summary(self):
        return f"radius {self.R}"


class Renamed(lc.LBP):
    def bin_names(self):
        return list("abcdefghij")


def test_a_user_s_subclass_is_saved_as_its_parent(photo, tmp_path):
    assert pickle.loads(pickle.dumps(Preset(3))).summary() == "radius 3"
    assert Preset().replace(R=4) == Preset(4)
    with lc.extract_to(tmp_path / "a.npz", lc.Concat(Preset()), [photo]) as table:
        assert table.descriptor == lc.Concat(lc.LBP(16, 2))


def test_a_subclass_that_changes_its_parent_is_refused_with_the_reason(photo, tmp_path):
    with pytest.raises(TypeError, match="cannot save Renamed: it overrides bin_names"):
        lc.extract_to(tmp_path / "a.npz", Renamed(), [photo])


def test_mistakes_say_what_to_write_instead():
    with pytest.raises(ValueError, match="write 'riu2', or call local_binary_pattern"):
        lc.LBP(8, 1, "uniform")
    for given in ("a.png", Path("a.png"), ["a.png", "b.png"], b"\x89PNG"):
        with pytest.raises(TypeError, match=r"lbpcore\.read_image.*lbpcore\.extract"):
            lc.LBP().histogram(given)
    for word in ("no", "False", None):
        with pytest.raises(TypeError, match="decorrelate must be True or False"):
            lc.LPQ(decorrelate=word)


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 pickled their arrays")
def test_pickles_of_release_0_1_open(photo, protocol):
    path = Path(__file__).parent.parent / "stored" / f"descriptors-0.1.0-protocol{protocol}.pickle"
    expected = [*of_release_0_1(), lc.VAR(), lc.Joint(lc.LBP(), lc.LTP(threshold=2).parts[0])]
    found = pickle.loads(path.read_bytes())
    assert found == expected
    for old, new in zip(found, expected, strict=True):
        np.testing.assert_array_equal(*(d.fitted(photo).histogram(photo) for d in (old, new)))


def test_replace_reaches_every_part_that_has_the_setting(photo):
    fitted = lc.Concat(lc.Joint(lc.LBP(), lc.VAR()), lc.LTP(), lc.BSIF()).fitted(photo)
    assert fitted.replace() == fitted.replace(R=1) == fitted
    expected = lc.Concat(lc.Joint(lc.LBP(8, 2), lc.VAR(8, 2)), lc.LTP(8, 2), lc.BSIF(9))
    assert fitted.replace(R=2, size=9) == expected
    kept = fitted.replace(mapping="u2", border="wrap").parts[0].parts[1]
    np.testing.assert_array_equal(kept.cuts, fitted.parts[0].parts[1].cuts)
    filtered = lc.Prefiltered(lc.VAR(), lc.Median()).fitted(photo)
    assert filtered.replace(P=4) == lc.Prefiltered(lc.VAR(4), lc.Median())
    assert filtered.replace(prefilter=lc.Median(5)) == lc.Prefiltered(lc.VAR(), lc.Median(5))
    for changes, message in [({"radius": 2}, "no setting radius"), ({"R": 0}, "R must be")]:
        with pytest.raises(ValueError, match=message):
            fitted.replace(**changes)


@each
def test_immutable(descriptor):
    with pytest.raises(AttributeError, match="immutable"):
        descriptor.halo = 9
    with pytest.raises(AttributeError, match="immutable"):
        del descriptor.n_bins
    arrays = [value for value in vars(descriptor).values() if isinstance(value, np.ndarray)]
    assert not any(array.flags.writeable for array in arrays)


@each
def test_bin_names_are_distinct(descriptor):
    assert len(set(descriptor.bin_names())) == descriptor.n_bins


def test_histograms_side_by_side_have_no_code_image(photo):
    for descriptor in (lc.Concat(lc.LBP()), lc.LTP()):
        with pytest.raises(TypeError, match=r"\.parts"):
            descriptor.codes(photo)
        with pytest.raises(TypeError, match="single code image"):
            lc.Joint(lc.LBP(), descriptor)


def test_bad_combinations():
    with pytest.raises(ValueError, match="at least one"):
        lc.Concat()
    with pytest.raises(TypeError, match="must be a descriptor"):
        lc.Joint([lc.LBP(), lc.VAR()])
    with pytest.raises(ValueError, match=r"2\^32"):
        lc.Joint(lc.LBP(32, 1, "raw"), lc.LBP())
