"""Stated limits, what this process may use, and the refusal of jobs that cannot fit in memory."""

import math
import os
from pathlib import Path

from lagwise.errors import LimitError

MAX_ROWS = 20_000_000
MAX_SERIES = 10_000
MAX_LAG = 500
MAX_CATEGORIES = 50
# Past this many series, the pairs are most of the memory, and are held in narrower types.
COMPACT_SERIES = 5_000

# Where a container states its limits, under version 2 and version 1 of Linux's control groups.
_CONTROL_GROUP = Path("/sys/fs/cgroup")
_MEMORY_FILES = ("memory.max", "memory/memory.limit_in_bytes")
_CPU_FILES = ("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")


def is_compact(n_series: int) -> bool:
    return n_series > COMPACT_SERIES


def pair_float(n_series: int) -> str:
    """The type of a measure that every pair has. A p-value always needs double precision."""
    return "float32" if is_compact(n_series) else "float64"


def core_count() -> int:
    """The cores that this process may use: those it may run on, or its container's share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = _container_numbers(_CPU_FILES)
    return min(cores or 1, math.ceil(share[0] / share[1])) if len(share) == 2 else cores or 1


def memory_size() -> int:
    """Bytes that this process may still take: the least of machine, container and `ulimit`."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    totals = [psutil.virtual_memory().total, *_container_numbers(_MEMORY_FILES)]
    room = [min(totals) - used.rss]
    if hasattr(process, "rlimit"):
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(limit - size)
    return max(int(min(room)), 0)


def require_memory(size: float, what: str, cure: str) -> None:
    """Refuse, before any work is done, a step that needs `size` bytes if they cannot be had."""
    available = memory_size()
    if size > 0.8 * available:
        raise LimitError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and this process can have "
            f"{available / 1e9:,.1f} GB. {cure}"
        )


def _container_numbers(names: tuple[str, ...]) -> list[int]:
    """The numbers in those of the control group's files that exist. "max" and -1 are no limit."""
    files = (_CONTROL_GROUP / name for name in names)
    words = (word for file in files if file.exists() for word in file.read_text().split())
    return [int(word) for word in words if word.isdigit()]
