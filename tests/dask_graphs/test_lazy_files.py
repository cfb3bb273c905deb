"""Dask arrays of the pages of a file."""

import numpy as np
import pytest
import tifffile

import lbpcore as lc
from lbpcore._dask import images as files


@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize("stack", [(40,), (7, 3)])
def test_the_file_is_not_opened_for_each_page(rng, tmp_path, monkeypatch, stack, tile):
    pixels = rng.integers(0, 99, (*stack, 20, 40), np.uint8)
    axes = "TZYX"[-pixels.ndim :]
    tifffile.imwrite(path := tmp_path / "a.ome.tif", pixels, tile=tile, metadata={"axes": axes})
    opened = []

    def spy(*arguments, original=files.open_file):
        opened.append(1)
        return original(*arguments)

    monkeypatch.setattr(files, "open_file", spy)
    np.testing.assert_array_equal(lc.dask.read_image(path).compute(), pixels)
    assert len(opened) == 2  # Once is for the shape, and once for all the chunks.
