"""Compile trial.pxi on some instruction sets' lanes: `build_trials.py FOLDER ISA...`."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

HERE = Path(__file__).resolve().parent
LANES = HERE.parents[1] / "lbpcore/_kernels/lanes"
FLAGS = [
    "-O1",
    "-g0",
    "-w",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-flax-vector-conversions",
]
DIRECTIVES = {"language_level": 3, "cdivision": True, "freethreading_compatible": True}


def extension(isa):
    source = Path(f"trial_{isa}.pyx")
    source.write_text(f'include "{isa}.pxi"\ninclude "trial.pxi"\n')
    # Only a set that this CPU has is tried.
    flags = ["-march=native"] if isa.startswith("avx") else []
    return Extension(source.stem, [source.name], extra_compile_args=FLAGS + flags)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    modules = cythonize(
        [extension(isa) for isa in sys.argv[2:]],
        include_path=[str(HERE), str(LANES)],
        compiler_directives=DIRECTIVES,
        quiet=True,
    )
    setup(ext_modules=modules, py_modules=[], script_args=["--quiet", "build_ext", "--inplace"])
