"""Progress of long work. A bar appears on standard error, if that is a terminal."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_QUIET_SECONDS = 1.0
# One bar at a time: work inside tracked work is counted by the outer bar.
_showing = threading.Lock()


@contextmanager
def track(description: str, total: int) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1)`. Quick work, and work of a single step, show nothing."""
    if total <= 1 or not _on_terminal() or not _showing.acquire(blocking=False):
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar: Any = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(escape(description), total=total)
    began = time.monotonic()

    def advance(steps: int = 1) -> None:
        bar.advance(task, steps)
        if time.monotonic() - began > _QUIET_SECONDS:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
        _showing.release()


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
