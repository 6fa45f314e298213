"""Work on several threads. NumPy and the compiled kernels release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def on_threads(work: Callable[[Item], Answer], items: Iterable[Item], jobs: int) -> list[Answer]:
    """`work` on each of `items`, in their order."""
    items = list(items)
    if jobs == 1 or len(items) <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(work, items))
