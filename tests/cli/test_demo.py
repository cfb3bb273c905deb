import re
from pathlib import Path

import lbpcore as lc


def test_demo(run):
    printed = run("demo").out
    assert "letrist+clbp:8,1+clbp:8,2" in printed
    assert float(re.search(r"Accuracy: (.*)%", printed)[1]) > 95
    assert "megapixels a second" in printed


def test_writing_the_images_overwrites_nothing(run):
    for _ in range(2):
        run("demo --write photos")
    assert len(list(Path("photos").glob("*/*.png"))) == 12
    assert lc.read_image("photos/brick/0.png").shape == (192, 192)

    Path("photos/brick/0.png").unlink()
    Path("photos/grass/0.png").write_bytes(b"mine")
    assert "exists" in run("demo --write photos", status=1).err
    assert Path("photos/grass/0.png").read_bytes() == b"mine"
    assert not Path("photos/brick/0.png").exists()
