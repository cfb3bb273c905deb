"""Output that is redirected is UTF-8, whatever the system's code page."""

import os
import shutil
import subprocess
import sys


def test_any_name_can_be_redirected(run):
    run("train set -o model.npz -d lbp --metric chi2")
    shutil.copy("set/brick/0 a.png", "煉瓦.png")
    shutil.copy("model.npz", "模型.png")
    command = [sys.executable, "-m", "lbpcore", "classify", "model.npz", "煉瓦.png", "模型.png"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
    assert "煉瓦.png\tbrick" in done.stdout
    assert "cannot read 模型.png" in done.stderr
