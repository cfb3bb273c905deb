"""What a native program that loads an inspector weighs on Linux: disk, memory and time."""

import os
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import lbpcore as lc
from common import cut, describe_machine, duration, megapixel, print_table

# These are the steps behind lbp_import(), lbp_model_load() and lbp_workspace_new().
STEPS = {
    "NumPy": "import numpy",
    "`lbp_import`": "import lbpcore.capi",
    "a model and a workspace": "load()",
    "another of each": "load()",
}
PROGRAM = """
import sys, time

def load():
    from lbpcore._native import handles, of_model_file
    kept.append(handles.NativeWorkspace(of_model_file(sys.argv[1])))

kept = []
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
