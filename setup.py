"""Compile the Cython modules. Everything else is declared in pyproject.toml."""

import contextlib
import io
import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}

MSVC_FLAGS = ["/O2", "/fp:precise"]
GNU_FLAGS = [
    "-O3",  # Debian's Python passes -O2, under which GCC leaves plain loops scalar
    "-g0",
    "-ffp-contract=off",  # a fused multiply-add would change the rounding that decides a bit
    "-fno-math-errno",  # this and the next would keep some plain loops scalar
    "-fno-trapping-math",
    "-fno-wrapv",  # Python's -fwrapv hides from the vectoriser that indices are linear
    "-fno-strict-aliasing",  # buffers hold items of several types in turn
    "-flax-vector-conversions",  # for NEON's lanes
]
# GCC would copy the kernels' sums, or swap or fuse their loops, until those spill from the
# registers; and it would make string instructions of short loops.
GCC_FLAGS = [
    "-fno-tree-pre",
    "-fno-loop-interchange",
    "-fno-loop-unroll-and-jam",
    "-fno-tree-loop-distribute-patterns",
    "-Wno-maybe-uninitialized",  # it takes Cython's error paths for real
]
# Without a frame pointer, Clang leaves the vectors that it spills unaligned.
CLANG_FLAGS = ["-fno-omit-frame-pointer"]
MINGW_FLAGS = ["-Wa,-muse-unaligned-vector-move"]  # it does not align its stack for wide vectors

AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
VNNI = [*AVX512, "-mavx512vbmi", "-mavx512vnni", "-mavx512bitalg", "-mtune=icelake-server"]


class InstructionSet(NamedTuple):
    """What one build of the kernels needs."""

    architecture: str | None  # None for any
    gnu_flags: Sequence[str] = ()
    msvc_flags: Sequence[str] = ()


BUILDS = {
    "avx512vnni": InstructionSet("x86_64", VNNI, ["/arch:AVX512"]),
    "avx512": InstructionSet("x86_64", AVX512, ["/arch:AVX512"]),
    "avx2": InstructionSet("x86_64", AVX2, ["/arch:AVX2"]),
    "sse2": InstructionSet("x86_64"),
    "neon": InstructionSet("arm64"),
    "plain": InstructionSet(None),
}


def architectures() -> set[str]:
    """Return the architectures to compile for. A Mac build can have two."""
    platform = sysconfig.get_platform()
    if platform.startswith("macosx"):
        flags = os.environ.get("ARCHFLAGS") or sysconfig.get_config_var("CFLAGS")
        if named := re.findall(r"-arch\s+(\w+)", flags):
            return set(named)
        platform = os.uname().machine
    endings = {"x86_64": ("x86_64", "amd64"), "arm64": ("arm64", "aarch64")}
    return {name for name in endings if platform.endswith(endings[name])}


def extensions() -> list[Extension]:
    """Translate the Cython modules to C, with the builds of the kernels that the target needs."""
    if sys.byteorder != "little":
        sys.exit("lbpcore's kernels need a little-endian CPU")
    wanted = {None, *architectures()}
    builds = [name for name, build in BUILDS.items() if build.architecture in wanted]
    sources = [Path(f"lbpcore/_kernels/{name}.pyx") for name in (*builds, "dispatch")]
    sources += sorted(
        path for path in Path("lbpcore").rglob("*.pyx") if "_kernels" not in path.parts
    )
    modules = [Extension(".".join(path.with_suffix("").parts), [str(path)]) for path in sources]

    generate_medians = runpy.run_path("tools/generate_medians.py")["generate"]
    generate_medians(Path("build/generated/median_steps.pxi"))

    messages = io.StringIO()
    try:
        with contextlib.redirect_stderr(messages):
            modules = cythonize(modules, compiler_directives=DIRECTIVES, build_dir="build/cython")
    finally:
        sys.stderr.write(messages.getvalue())
    # Cython only hints at a nogil function that takes the GIL on every call.
    if "performance hint" in messages.getvalue():
        shutil.rmtree("build/cython")
        sys.exit("a nogil function lacks noexcept: see the performance hint above")
    for header in Path("build/cython/lbpcore").glob("capi*.h"):
        shutil.copy(header, "lbpcore/include")
    return modules


def for_one_architecture(source: str, architecture: str) -> str:
    """Wrap a C file in one that is empty in a universal build's other half, and return its path."""
    macro = {"x86_64": "__x86_64__", "arm64": "__aarch64__"}[architecture]
    guarded = Path(source).with_suffix(".guarded.c")
    guarded.write_text(f'#ifdef {macro}\n#include "{Path(source).name}"\n#endif\n')
    return str(guarded)


def forbid_fusing(folder: str) -> str:
    """Return the flag that keeps MSVC from fusing multiply-adds, which changes their rounding.

    Releases before 2022 fuse them even under /fp:precise, and only a pragma turns that off.
    """
    header = Path(folder, "no_fusing.h").resolve()
    header.parent.mkdir(parents=True, exist_ok=True)
    header.write_text("#pragma fp_contract(off)\n")
    return f"/FI{header}"


class Build(build_ext):
    """Compiles in parallel, with the flags of the compiler in use."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        command = getattr(self.compiler, "compiler_so", None)  # MSVC has none
        shared = GNU_FLAGS if command else [*MSVC_FLAGS, forbid_fusing(self.build_temp)]
        if command and b"clang" in subprocess.check_output([*command, "--version"]):
            shared = shared + CLANG_FLAGS
        elif command:
            is_mingw = b"mingw" in subprocess.check_output([*command, "-dumpmachine"])
            shared = shared + GCC_FLAGS + MINGW_FLAGS * is_mingw
        for module in self.extensions:
            build = BUILDS.get(module.name.rpartition(".")[2], BUILDS["plain"])
            flags = build.gnu_flags if command else build.msvc_flags
            if build.architecture and len(architectures()) > 1:
                module.sources = [for_one_architecture(module.sources[0], build.architecture)]
                flags = [word for flag in flags for word in (f"-Xarch_{build.architecture}", flag)]
            module.extra_compile_args = [*shared, *flags]
        super().build_extensions()


def dependencies() -> list[str]:
    """List the required packages, without simplejpeg on free-threaded Python."""
    required = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["lbpcore"]["dependencies"]
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return [package for package in required if not package.startswith("simplejpeg")]
    return required


setup(ext_modules=extensions(), install_requires=dependencies(), cmdclass={"build_ext": Build})
