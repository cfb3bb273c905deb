import signal
from pathlib import Path

import pytest
from PIL import Image
from workspace import CLASSES

from lbpcore._cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds `set`, with four images in each of two classes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for name, texture in CLASSES.items():
        Path("set", name).mkdir(parents=True)
        for i, suffix in enumerate(["png", "PNG", "tif", "bmp"]):
            Image.fromarray(texture[90 * i : 90 * i + 80, :100]).save(f"set/{name}/{i} a.{suffix}")
        for other in ("README", "Thumbs.db", "._0 a.png", "notes.txt"):
            Path("set", name, other).write_text("no image")

    def run(line, *more, status=0):
        assert main([*line.split(), *more]) == status
        return capsys.readouterr()

    return run
