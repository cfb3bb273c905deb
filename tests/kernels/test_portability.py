"""Every instruction set and platform gives the very same results."""

import hashlib

import numpy as np
import pytest

import lbpcore as lc

# Recorded on x86-64, where the other tests compare these calls with their references.
DIGESTS = {
    "drop-in": "a54227780fb8eaeb",
    "LBP": "939f4b04abf2f5a8",
    "VAR": "4222e8575517c983",
    "CLBP": "78c39e98a9df93fe",
    "BSIF": "60b7abd76d3581c3",
    "LPQ": "f670da3e709fdb49",
    "chi2": "2319ae3bf6c296af",
}


def results(name, image):
    if name == "drop-in":
        return [lc.local_binary_pattern(image, 16, 2.5, method) for method in ("default", "var")]
    if name == "VAR":
        return [lc.VAR(16, 2).values(image), lc.VAR().fitted(image).cuts]
    if name == "chi2":
        return [lc.pairwise_distances(lc.LBP(8, 1, "u2").histogram(image, grid=(9, 1))[:, 0])]
    if name == "LPQ":
        return [lc.LPQ().codes(image), *(lc.LPQ(size).filters for size in range(3, 33, 2))]
    descriptor = {"LBP": lc.LBP(24, 3, "raw"), "CLBP": lc.CLBP(), "BSIF": lc.BSIF()}[name]
    return [descriptor.codes(image)]


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@pytest.mark.parametrize("name", DIGESTS)
def test_results_are_the_recorded_ones(isa, photo, name):
    assert digest(name, photo) == DIGESTS[name]


def digest(name, photo):
    images = photo, photo / np.float32(255), photo / 255
    found = b"".join(result.tobytes() for image in images for result in results(name, image))
    return hashlib.sha256(found).hexdigest()[:16]
