"""The CPUs and the memory that this process may use. It needs nothing but NumPy."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from lbpcore._util.types import Array

_ALWAYS_FITS = 1 << 26  # An array of so many bytes is not worth checking.


def usable_cpus() -> int:
    """Count the CPUs that the affinity, a container's quota and OMP_NUM_THREADS allow."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limits = [cpus or 1, cpu_quota(), int(asked) if asked.isdecimal() else 0]
    return min(limit for limit in limits if limit)


@cache
def cpu_quota(root: str = "/") -> int:
    """Find how many CPUs our control groups allow, or 0 if they set no limit."""
    quotas = []
    for words in _group_settings(
        root, "cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    ):
        if words[0].isdecimal():  # No limit is written "max" or -1.
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=0)


def memory(root: str = "/") -> int:
    """Find the bytes of memory that the machine has, or that our control groups allow if fewer."""
    limits = [_physical_memory()]
    for words in _group_settings(root, "memory", ["memory.max"], ["memory.limit_in_bytes"]):
        if words[0].isdecimal():
            limits.append(int(words[0]))
    return min(limits)


def _physical_memory() -> int:
    if sys.platform == "win32":
        import ctypes

        # This stands for a MEMORYSTATUSEX, which starts with its own size. The total comes next.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _group_settings(
    root: str, controller: str, version_2_files: list[str], version_1_files: list[str]
) -> Iterator[list[str]]:
    """Yield the words in some files of each Linux control group that we are in or under."""
    from pathlib import Path, PurePosixPath

    listing = Path(root, "proc/self/cgroup")
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        names = version_1_files if controllers else version_2_files
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = Path(root, "sys/fs/cgroup", controllers, level)
            with suppress(OSError):  # A container sees only some of its groups.
                yield " ".join((folder / name).read_text() for name in names).split()


def check_fits(shape: tuple[int, ...], dtype: Any, advice: str) -> None:
    """Refuse an array that could never fit: the system may grant it, then kill the process."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > _ALWAYS_FITS and size > (limit := memory()):
        raise MemoryError(
            f"a result of shape {shape} needs {size / 1e9:,.1f} GB, and there are "
            f"{limit / 1e9:,.1f} GB of memory: {advice}"
        )


def allocate(shape: tuple[int, ...], dtype: Any, advice: str) -> Array:
    """Make an array of zeros. If it could never fit, the MemoryError ends with the `advice`."""
    check_fits(shape, dtype, advice)
    return np.zeros(shape, dtype)
