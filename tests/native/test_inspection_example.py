"""The manual's C++ inspection loop, as a program and as a plugin."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from surfaces import SIDE, inspector, parts, scratched

import lbpcore as lc

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
PACKAGE = Path(lc.__file__).parent
ENVIRONMENT = os.environ | {
    "PYTHONHOME": sys.base_prefix,
    "PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), sysconfig.get_path("purelib")]),
}
SIZE = str(SIDE), str(SIDE)

pytestmark = pytest.mark.skipif(
    not (sysconfig.get_config_var("Py_ENABLE_SHARED") and all(map(shutil.which, ["cmake", "c++"])))
    or os.name != "posix",
    reason="needs a shared Python, CMake, a C++ compiler and dlopen",
)


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """Build the example, and give the start of a command for each way of running it."""
    folder = tmp_path_factory.mktemp("build")
    settings = f"-Dlbpcore_DIR={PACKAGE / 'cmake'}", f"-DPython_EXECUTABLE={sys.executable}"
    flags = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"
    subprocess.run(["cmake", "-S", EXAMPLES, "-B", folder, *settings, flags], check=True)
    targets = "embed_example", "embed_plugin"
    subprocess.run(["cmake", "--build", folder, "--target", *targets], check=True)
    host = Path(__file__).with_name("plugin_host.c")
    subprocess.run(["cc", host, "-o", folder / "host", "-ldl"], check=True)
    return {
        "program": [folder / "embed_example"],
        "plugin": [folder / "host", folder / "libembed_plugin.so"],
    }


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Give the file that `lbpcore train --inspect` writes."""
    folder = tmp_path_factory.mktemp("trained")
    (folder / "parts").mkdir()
    for number, part in enumerate(parts()[:12]):
        Image.fromarray(part).save(folder / f"parts/{number:02}.png")
    words = ["train", folder / "parts", "--inspect", "-o", folder / "model.npz"]
    subprocess.run([sys.executable, "-m", "lbpcore", *words], check=True)
    return folder / "model.npz"


def inspect(command, model, frames, folder):
    np.asarray(frames).tofile(folder / "frames.raw")
    words = [*command, model, folder / "frames.raw", *SIZE]
    return subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)


def is_scratch_in_window(line, top, left):
    row, column = map(int, re.search(r"row (\d+), column (\d+)", line).groups())
    return row <= top + 8 <= row + 32 and column <= left + 8 <= column + 32


@pytest.mark.parametrize(("way", "rounds"), [("program", 1), ("plugin", 2)])
def test_it_rejects_noise_and_finds_a_scratch(commands, trained, tmp_path, rng, way, rounds):
    noise = rng.integers(0, 256, (SIDE, SIDE), np.uint8)
    frames = [noise, scratched(parts()[0], 80, 16)[0], *parts()]
    result = inspect(commands[way], trained, frames, tmp_path)
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    verdicts = [line.partition(":")[0] for line in lines]
    assert verdicts == lc.load_model(trained).predict(frames).tolist() * rounds
    assert verdicts[:3] == ["unknown", "unknown", "good"]
    assert is_scratch_in_window(lines[1], 80, 16)


def test_it_finds_an_outlined_kind_of_defect(commands, tmp_path):
    lc.save_model(tmp_path / "m.npz", inspector(has_outlines=True))
    frames = [scratched(parts()[15], 24, 88)[0]]
    line = inspect(commands["program"], tmp_path / "m.npz", frames, tmp_path).stdout
    assert line.startswith("defect: ")
    assert is_scratch_in_window(line, 24, 88)


def test_an_inspector_without_a_threshold_passes_nothing(commands, tmp_path):
    lc.save_model(tmp_path / "m.npz", lc.train_inspector(parts()[:1]))
    result = inspect(commands["program"], tmp_path / "m.npz", parts()[:3], tmp_path)
    assert result.returncode == 1
    assert result.stdout.count("error: the inspector has no threshold") == 3


@pytest.mark.parametrize("way", ["program", "plugin"])
def test_it_stops_on_ctrl_c(commands, trained, way):
    with subprocess.Popen(
        [*commands[way], trained, "/dev/stdin", *SIZE],
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        running.stdin.write(parts()[0].tobytes())
        running.stdin.flush()
        assert running.stdout.readline() == b"good\n"
        running.send_signal(signal.SIGINT)
        assert running.wait(60) == -signal.SIGINT
