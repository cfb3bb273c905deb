"""Learn the bundled BSIF banks, and write them to lbpcore/data/banks.npz.

Needs scikit-image 0.26 and Debian's libjxl-testdata. lbpcore/data/CREDITS.md names the photographs.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from lbpcore import BSIF, read_image
from lbpcore._descriptors.bsif import BUNDLED, BUNDLED_FILE
from lbpcore._storage import archives, outputs

SEED = 0
N_PATCHES = 100_000
# Photographs are soft at full size. Whitening then inflates the finest detail, and the codes do
# not survive blur.
SHRINK = 3
SCIKIT_IMAGE = [
    "astronaut.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "grass.png",
    "gravel.png",
]
WESATURATE = ["cvo9xd_keong_macan", "tmshre_riaphotographs", "u76c0g_bliznaca"]


def photographs(testdata: Path) -> list[np.ndarray]:
    """Load the photographs in grey, shrink them, and scale each to unit variance."""
    paths = [Path(data.data_dir, name) for name in SCIKIT_IMAGE]
    paths += [testdata / f"external/wesaturate/500px/{name}_srgb8.png" for name in WESATURATE]
    pictures = [Image.fromarray(read_image(path)).convert("F") for path in paths]
    images = [
        np.asarray(
            p.resize((p.width // SHRINK, p.height // SHRINK), Image.Resampling.LANCZOS), float
        )
        for p in pictures
    ]
    return [image / image.std() for image in images]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--testdata", type=Path, default=Path("/usr/share/libjxl-testdata"))
    images = photographs(parser.parse_args().testdata)
    banks = {}
    for size, bits in BUNDLED:
        print(f"{size}x{size}, {bits} bits", flush=True)
        bank = BSIF.learn(images, size, bits, n_patches=N_PATCHES, seed=SEED)
        banks[f"{size}x{bits}"] = bank.filters
    with outputs.replacing(BUNDLED_FILE) as file:
        archives.write(file, "banks", **banks)


if __name__ == "__main__":
    main()
