"""Each lane operation of each instruction set, against the plain one."""

import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from lbpcore._kernels import dispatch

HERE = Path(__file__).parent
LANES = HERE.parents[1] / "lbpcore/_kernels/lanes"
if not LANES.exists():
    pytest.skip("needs the sources", allow_module_level=True)
TRIAL = (HERE / "trial.pxi").read_text()
NAMES = re.findall(r'name == "(\w+)"', TRIAL)


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    """Import each set's trial. A cross build names the folder in which it has compiled them."""
    folder = os.environ.get("LBPCORE_TRIALS")
    if not folder:
        pytest.importorskip("Cython")
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler")
        folder = tmp_path_factory.mktemp("trials")
        command = [sys.executable, HERE / "build_trials.py", folder, *dispatch.supported]
        subprocess.run(command, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return {isa: import_module(f"trial_{isa}") for isa in dispatch.supported}


def operands(name, rng):
    if name.endswith(("_f", "_d", "bits64", "store_octets")):
        # A multiply-add may round once or twice, so it gets numbers that need no rounding.
        values = rng.integers(-5, 5, (3, 4096)) / (4 if "muladd" in name else 3)
        return np.where(values, values, 7).astype("f4" if name.endswith("_f") else "f8")
    if name == "total64":  # which must not overflow
        return rng.integers(-(2**50), 2**50, (3, 4096))
    if name == "any8":
        return (np.arange(3 * 64 * 65).reshape(3, -1) % 65 == 0).astype("u1")
    dtype = np.dtype(f"i{int(re.search(r'(16|32|$)', name)[1] or 8) // 8}")
    low, high = np.iinfo(dtype).min + (name == "high16"), np.iinfo(dtype).max
    edges = [low, low + 1, -129, -128, -1, 0, 1, 127, 128, 32767, 32768, high - 1, high]
    some = rng.choice(np.clip(edges, low, high), (3, 4096))
    return np.hstack([some, rng.integers(low, high, (3, 4096))]).astype(dtype)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("isa", [isa for isa in dispatch.supported if isa != "plain"])
def test_equals_the_plain_one(trials, isa, rng, name):
    """The descriptors' references check the plain one itself."""
    given = [operand.tobytes() for operand in operands(name, rng)]
    found, expected = (trials[build].try_operation(name, *given) for build in (isa, "plain"))
    assert any(expected)
    assert found == expected


def test_every_operation_is_tried():
    defined = re.findall(r"^cdef inline .*?(\w+)\(", (LANES / "plain.pxi").read_text(), re.M)
    kernels = "".join(path.read_text() for path in LANES.parent.glob("*.pxi"))
    used = [name for name in defined if re.search(rf"\b{name}\(", kernels)]
    assert len(used) > 50
    assert [name for name in used if not re.search(rf"\b{name}\(", TRIAL)] == []
