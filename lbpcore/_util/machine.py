"""The CPUs and the memory that this process may use."""

import math
import os
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from lbpcore._util.types import Array

_ALWAYS_FITS = 1 << 26  # bytes


def usable_cpus() -> int:
    """Given the affinity, a container's quota and OMP_NUM_THREADS."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    cpus = _cpus_within_quota(affinity)
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cpus, int(limit) or cpus) if limit.isdecimal() else cpus


@cache
def _cpus_within_quota(affinity: int | None) -> int:
    """Asking takes longer than a small job does, so only a new affinity asks again."""
    from joblib import cpu_count

    return int(cpu_count())


def memory(root: str = "/") -> int:
    """In bytes: the machine's, or the lowest limit of the control groups that we are in."""
    from pathlib import Path, PurePosixPath

    import psutil

    limits, groups = [psutil.virtual_memory().total], Path(root, "proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, own = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1, or 2
        group = PurePosixPath(own.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # it is not mounted here, or says "max"
                limits.append(
                    int(Path(root, "sys/fs/cgroup", controllers, folder, name).read_text())
                )
    return int(min(limits))


def check_fits(shape: tuple[int, ...], dtype: Any, advice: str) -> None:
    """Refuse an array that could never fit: the system may grant it, then kill the process."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > _ALWAYS_FITS and size > (limit := memory()):
        raise MemoryError(
            f"a result of shape {shape} needs {size / 1e9:,.1f} GB, and there are "
            f"{limit / 1e9:,.1f} GB of memory: {advice}"
        )


def allocate(shape: tuple[int, ...], dtype: Any, advice: str) -> Array:
    check_fits(shape, dtype, advice)
    return np.zeros(shape, dtype)
