"""What a native program that loads an inspector weighs on Linux: disk, memory and time."""

import os
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import lbpcore as lc
from common import cut, describe_machine, duration, megapixel, print_table

STEPS = {
    "importing NumPy": "import numpy",
    "`lbp_import`": "import lbpcore.capi",
    "the first model, and a workspace": "model, workspace = load()",
    "judging a megapixel": "judge(numpy.resize(numpy.arange(251, dtype='u1'), (1024, 1024)))",
    "another model and workspace": "load()",
}
PROGRAM = """
import sys, time
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_int64, c_void_p, py_object, pythonapi

def call(name, *arguments):
    pythonapi.PyCapsule_GetName.restype = c_char_p
    pythonapi.PyCapsule_GetPointer.restype = c_void_p
    capsule = py_object(lbpcore.capi.__pyx_capi__[name])
    address = pythonapi.PyCapsule_GetPointer(capsule, pythonapi.PyCapsule_GetName(capsule))
    assert CFUNCTYPE(c_int)(address)(*arguments) == 0, name

def load():
    model, workspace = c_void_p(), c_void_p()
    call("lbp_model_load", sys.argv[1].encode(), byref(model))
    call("lbp_workspace_new", model, byref(workspace))
    return model, workspace

def judge(image):
    layout = map(c_int64, [*image.shape, *image.strides, 1, 0, 0, 0, 0])  # one channel, no mask
    call("lbp_classify", model, workspace, image.ctypes, 1, *layout, numpy.zeros(4).ctypes)

for step in sys.argv[2:]:
    start = time.perf_counter()
    exec(step)
    seconds = time.perf_counter() - start
    with open("/proc/self/status") as status:
        print(seconds, status.read().partition("VmRSS:")[2].split()[0])
"""


def megabytes(paths: list[Path]) -> str:
    files = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
    return f"{sum(path.stat().st_size for path in files) / 1e6:.0f} MB"


def run_steps(path: str) -> list[tuple[float, ...]]:
    """Give each step's seconds, and the resident kilobytes after it, in a new process."""
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, path, *STEPS.values()])
    return [tuple(map(float, line.split())) for line in printed.splitlines()]


def main() -> None:
    describe_machine()
    numpy_files = [Path(file.locate()) for file in metadata.files("numpy")]
    own_files = list(Path(lc.__file__).parent.rglob("*"))
    print_table(["Disk", "NumPy", "lbpcore"], [["", megabytes(numpy_files), megabytes(own_files)]])

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.npz")
        lc.save_model(path, lc.train_inspector(cut(megapixel(), 256)[-8:]))
        runs = [run_steps(path) for _ in range(5)]
    best = map(min, zip(*runs, strict=True))
    rows = (
        [name, duration(seconds), f"{kilobytes * 1024 / 1e6:.0f} MB"]
        for name, (seconds, kilobytes) in zip(STEPS, best, strict=True)
    )
    print_table(["Step", "Time", "Resident after it"], rows)


if __name__ == "__main__":
    main()
