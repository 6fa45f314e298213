"""The one protocol that every method follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints, Table
from lagwise.io.panel import Series
from lagwise.method.settings import check_types
from lagwise.prepare import Preparation
from lagwise.task import Task

# What a block of effects yields. Plain arrays only, so that it can be kept on disk and resumed.
Block = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a method found. Matrices are (cause, effect), with NaN where it cannot tell.

    Attributes
    ----------
    score
        Finite for every examined pair; higher is more likely.
    max_lag
        The longest delay that was considered.
    p_value
        Only where the method has a valid test.
    q_value
        If None, it is Benjamini-Hochberg on `p_value`, over the examined pairs.
    selected
        The verdict. If None, it is `q_value` against the task's `alpha`.
    status
        Text: "direct", "indirect", "shared-driver", "reverse", "faint", "undirected" or "". If
        None, a selected pair is "predictive".
    direction_probability
        For a linked pair, the chance that this cause drives this effect.
    via
        Objects: None, or a tuple of what accounts for the pair, each the position of a series or
        the name of a hidden driver.
    slope, slope_low, slope_high
        The change in the effect for one unit more of the cause at `lag`, in the user's units, with
        its 95% interval.
    hidden
        Driver (its name), series, lag and strength of the hidden drivers.
    lags
        Cause, effect, lag and strength of each delay at which a pair acts. The result keeps the
        rows of selected pairs, and adds the main lag where it is absent.
    profile
        That of the fitted model's `LinkSummary`, from which the result describes each link.
    same_step
        The method's own same-step links (first, second, direction, ..), if any.
    innovations
        (rows, series) forecast errors, to test same-step dependence with. Where None, or in an
        all-NaN column, those of a linear model are used.
    tables
        What this method alone has, by name. It becomes `result.details`.
    arrays
        Its fitted parameters, from which `Method.model` builds `result.model`.
    """

    score: Floats
    max_lag: int
    p_value: Floats | None = None
    selected: Bools | None = None
    lag: Floats | None = None
    sign: Floats | None = None
    strength: Floats | None = None
    status: Array | None = None
    via: Array | None = None
    slope: Floats | None = None
    slope_low: Floats | None = None
    slope_high: Floats | None = None
    hidden: Table | None = None
    lags: Table | None = None
    profile: Table | None = None
    same_step: Table | None = None
    innovations: Floats | None = None
    tables: Mapping[str, Table] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    notes: Sequence[str] = ()
    q_value: Floats | None = None
    direction_probability: Floats | None = None


@dataclass(frozen=True)
class Method(ABC):
    """A method's frozen settings, and its three stages: share, fit blocks, decide.

    Blocks and seeds never depend on the number of workers, so threads and a cluster give the
    same result.
    """

    # Whether effects can be fitted apart. If not, they all form one block.
    separable: ClassVar[bool] = True
    takes_categories: ClassVar[bool] = True
    takes_gaps: ClassVar[bool] = True
    # Whether it runs on JAX, which chooses a device and spreads one block over the cores itself.
    uses_jax: ClassVar[bool] = False
    # Whether it finds links within one step, so that `max_lag=0` leaves it something to find.
    takes_lag_zero: ClassVar[bool] = False
    # Whether it can explain a series that is read only every few rows.
    keeps_clocks: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_types(self)
        self.check()

    def check(self) -> None:  # noqa: B027
        """Raise a SettingError if a setting is out of range. Types are already checked."""

    @property
    def conditional(self) -> bool:
        """Whether a link is judged given the other series, rather than pair by pair."""
        return True

    @property
    def skipped_treatments(self) -> tuple[str, ...]:
        """The treatments of `adjust` that would remove what this method looks for."""
        return ()

    def check_size(self, rows: int, series: int) -> None:  # noqa: B027
        """Refuse, before the data are prepared, a table that this method cannot answer."""

    def share(self, task: Task) -> Any:
        """Work that all blocks need. It is sent once to each worker, and must not be changed."""
        return None

    def block_size(self, task: Task, shared: Any) -> int:
        """How many effects to fit together."""
        return 1

    def gains_from_threads(self, task: Task) -> bool:
        """False if the blocks are so small that threads would only queue for the interpreter."""
        return not self.uses_jax

    @abstractmethod
    def fit_block(self, task: Task, shared: Any, effects: Ints) -> Block:
        """Fit some effects. This runs on several threads at once, or on another machine."""

    @abstractmethod
    def decide(self, task: Task, shared: Any, blocks: Sequence[Block]) -> Evidence:
        """Join the blocks, which come in the order of `task.effects`, into one verdict."""

    def model(self, fitted: Fitted) -> Any:
        """The fitted model that `result.model` offers, or None."""
        return None


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a fresh or reloaded result keeps for building its model."""

    series: tuple[Series, ...]
    preparation: Preparation
    arrays: Mapping[str, Array]


def gather(task: Task, blocks: Sequence[Block], name: str, dtype: str = "float64") -> Floats:
    """The (cause, effect) matrix from each block's (cause, its effects) array called `name`."""
    matrix = np.full(task.examined.shape, np.nan, dtype)
    matrix[:, task.effects] = np.concatenate([block[name] for block in blocks], axis=1)
    return matrix


def stack(blocks: Sequence[Block], prefix: str) -> Table:
    """The table whose column c is stored in each block as "prefix.c"."""
    names = [name for name in blocks[0] if name.startswith(f"{prefix}.")]
    return {
        name.removeprefix(f"{prefix}."): np.concatenate([block[name] for block in blocks])
        for name in names
    }
