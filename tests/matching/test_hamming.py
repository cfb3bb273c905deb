"""How `hamming_distances` packs its templates and cuts up its work."""

import numpy as np
import pytest

import lbpcore as lc
from lbpcore._matching import hamming


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 1), ("u1", 7), ("u2", 9), ("u2", 15)])
@pytest.mark.parametrize("shape", [(16, 100), (3, 5)])
@pytest.mark.parametrize("name", ["A", "B"])
def test_one_code_that_does_not_fit_is_refused(isa, dtype, bits, shape, name):
    stacks = {"A": np.zeros((3, *shape), dtype), "B": np.zeros((3, *shape), dtype)}
    stacks[name][1, -1, -1] = 1 << bits
    with pytest.raises(ValueError, match=f"{name} holds codes that do not fit in {bits} bits"):
        lc.hamming_distances(**stacks, bits=bits)


@pytest.mark.parametrize("bits", range(1, 17))
def test_every_bit_of_a_large_template_can_differ(isa, bits):
    zeros = np.zeros((1, 64, 1000), np.uint16)
    assert lc.hamming_distances(zeros, zeros + (2**bits - 1), bits, max_shift=2) == 1


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("task_bits", [1, 1 << 25, 1 << 40])
def test_blocks_give_what_single_pairs_do(rng, monkeypatch, task_bits, workers):
    monkeypatch.setattr(hamming, "_TASK_BITS", task_bits)
    codes = rng.integers(0, 32, (13, 60, 500), np.uint8)
    masks = rng.integers(0, 3, codes.shape, np.uint8) * 100  # any value but 0 is true

    def match(a, b):
        return lc.hamming_distances(
            codes[a],
            codes[b, ::-1],
            5,
            mask_a=masks[a],
            mask_b=masks[b],
            max_shift=3,
            return_shift=True,
            workers=workers,
        )

    found = np.array(match(np.s_[:], np.s_[:]))
    for i, j in np.ndindex(13, 13):
        np.testing.assert_array_equal(found[:, i, j], np.ravel(match([i], [j])))


@pytest.mark.parametrize("container", [np.ma.stack, list, tuple])
def test_masked_codes_are_not_compared(rng, container):
    codes = rng.integers(0, 32, (4, 9, 70), np.uint8)
    hidden, valid = rng.random((2, *codes.shape)) < 0.5
    hidden[0] = False
    masked = container(list(np.ma.masked_array(np.where(hidden, 255, codes), hidden)))
    settings = {"bits": 5, "max_shift": 2, "min_overlap": 0}
    expected = lc.hamming_distances(
        codes, codes, mask_a=~hidden, mask_b=valid & ~hidden, **settings
    )
    assert not np.array_equal(expected, lc.hamming_distances(codes, codes, **settings))
    found = lc.hamming_distances(masked, masked, mask_b=valid, **settings)
    np.testing.assert_array_equal(found, expected)
