"""What a worker needs in order to fit any block."""

from typing import Any

from lagwise.arrays import Ints
from lagwise.method.base import Block, Method, Task


# Not a dataclass, which Dask would take apart in search of futures.
class Job:
    def __init__(self, method: Method, task: Task, shared: Any) -> None:
        self.method, self.task, self.shared = method, task, shared

    def fit(self, number: int, effects: Ints) -> tuple[int, Block]:
        return number, self.method.fit_block(self.task, self.shared, effects)
