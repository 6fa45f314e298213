"""The settings of `bayes-net`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from lagwise.errors import SettingError
from lagwise.limits import MAX_CATEGORIES, MAX_LAG
from lagwise.method.base import Method
from lagwise.method.bayes.order import require_no_cycle
from lagwise.method.bayes.states import Scheme
from lagwise.method.settings import require_range


@dataclass(frozen=True)
class Settings(Method):
    """See `BayesNet`."""

    scheme: Scheme = "equal-frequency"
    bins: int = 3
    tolerance: float = 0.25
    cuts: tuple[tuple[str | int, tuple[float, ...]], ...] = ()
    discrete: tuple[str | int, ...] = ()
    max_states: int = 20
    repair: Literal["lagged-tree", "tree", "none"] = "lagged-tree"
    ordering: Literal["evidence", "low-entropy-first", "high-entropy-first"] = "evidence"
    order: tuple[str | int, ...] = ()
    before: tuple[tuple[str | int, str | int], ...] = ()
    same_step: bool = True
    lags: tuple[tuple[str | int, tuple[int, ...]], ...] = ()
    screen: bool = False
    max_parents: int = 4
    look_ahead: bool = True
    confirm: bool = True
    bootstrap: int = 0

    def check(self) -> None:
        require_range(self, "max_states", least=2, most=MAX_CATEGORIES)
        require_range(self, "bins", least=2, most=self.max_states)
        require_range(self, "tolerance", least=0)
        require_range(self, "max_parents", least=1, most=10)
        require_range(self, "bootstrap", least=0, most=10_000)
        for name, cuts in self.cuts:
            if not 0 < len(cuts) < self.max_states or any(a >= b for a, b in pairwise(cuts)):
                raise SettingError(
                    f"The cuts of {name!r} must be 1 to {self.max_states - 1} rising numbers, "
                    f"not {list(cuts)}."
                )
        for name, lags in self.lags:
            if not all(1 <= lag <= MAX_LAG for lag in lags):
                raise SettingError(
                    f"The lags of {name!r} must lie from 1 to {MAX_LAG}, not {list(lags)}."
                )
        require_no_cycle(self.constraints)

    @property
    def constraints(self) -> list[tuple[str, str]]:
        """(earlier, later) names."""
        return [(str(a), str(b)) for a, b in (*pairwise(self.order), *self.before)]
