"""Stated limits, and the refusal of jobs that cannot fit in memory."""

from pathlib import Path

from lagwise.errors import LimitError

MAX_ROWS = 20_000_000
MAX_SERIES = 5_000
MAX_LAG = 500
MAX_CATEGORIES = 50

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_size() -> int:
    """Bytes of memory that this process may use: the machine's, or its container's if less."""
    import psutil

    total = int(psutil.virtual_memory().total)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(total, int(limit)) if limit.isdigit() else total


def require_memory(size: float, what: str, cure: str) -> None:
    """Refuse, before any work is done, a step that needs `size` bytes if they cannot be had."""
    available = memory_size()
    if size > 0.8 * available:
        raise LimitError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{available / 1e9:,.1f} GB. {cure}"
        )
