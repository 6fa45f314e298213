"""What a pattern must gain, in twice the log-likelihood, to be kept.

Searching N places costs 2 ln N, and a margin of 6 then leaves chance about one success in 20
for the Gaussian likelihood alone. A pattern must also win under the Laplace one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lagwise.prepare.calendar import RULES
from lagwise.prepare.patterns import (
    Cycle,
    Pattern,
    Ramp,
    Seasonal,
    Shift,
    SpecialDay,
    Template,
    Trend,
    Wave,
)
from lagwise.prepare.rows import Rows
from lagwise.stats.significance import chi2_cut

MARGIN = 6.0
_PER_TREND_TERM, _PER_DEGREE = 5.0, 4.0
# A little above Akaike's 2, which is the penalty that forecasts best.
_PER_OFFERED_COLUMN = 2.5
# About how many rules there are that recur monthly, and quarterly or yearly.
_MONTHLY_RULES, _RARER_RULES = 150, 1000
_PROFILE_LEVEL = 0.001


@dataclass(frozen=True)
class Proposal:
    """Patterns to try together.

    `score` estimates their gain, and `share` is how much of what is left they would explain.
    """

    patterns: tuple[Pattern, ...]
    score: float
    share: float = 0.0


@dataclass(frozen=True)
class Penalties:
    """The penalties on some rows. They are `lenient` for patterns that need no search, and
    `drifting` once some season is known to wander.

    A pattern that two series share, and that would gain g in each, moves the z statistic of a link
    between them by up to g / √rows. So in a long series the faintest are not worth their columns.
    """

    rows: Rows
    lenient: bool = False
    drifting: bool = False

    @property
    def harmless(self) -> float:
        """A gain that moves z by a quarter; by a twelfth where many such patterns may add up."""
        size = self.rows.size
        return size / math.sqrt(self.rows.total or size) / (12 if self.lenient else 4)

    def of(self, pattern: Pattern) -> float:
        if isinstance(pattern, Template) and pattern.role == "profile":
            return self.of_profile(len(pattern.table))
        if isinstance(pattern, Wave):
            return self.of_wave(pattern.multiple)
        if isinstance(pattern, Template):
            return self.of_modulation()
        if isinstance(pattern, SpecialDay) and pattern.rule in RULES:
            return self.of_day(pattern.scope, plain=pattern.rule == "day")
        if self.lenient:
            return max(2 + _PER_OFFERED_COLUMN * pattern.width, self.harmless)
        search = 2 * math.log(self.rows.size) + 2
        if isinstance(pattern, Trend):
            return max(_PER_TREND_TERM * (1 + pattern.width), self.harmless)
        if isinstance(pattern, Shift | Ramp):
            return max(search + _PER_TREND_TERM * isinstance(pattern, Ramp), self.harmless)
        return 2 * MARGIN

    def of_wave(self, multiple: int) -> float:
        """High harmonics are many, and seldom needed: the prior weight falls as 1 / multiple."""
        return max(MARGIN + 2 * math.log(multiple), self.harmless)

    def of_modulation(self) -> float:
        """Degrees go in from the lowest up, with no search. `total` charges once for trying."""
        return max(_PER_OFFERED_COLUMN if self.lenient else _PER_DEGREE, self.harmless / 2)

    @property
    def of_change(self) -> float:
        """What a season pays for changing at all."""
        return 0.0 if self.drifting else MARGIN if self.lenient else 2 * MARGIN

    def of_day(self, scope: int, plain: bool) -> float:
        if self.lenient and plain and not scope:
            return MARGIN
        return 2 * math.log(_RARER_RULES if scope else _MONTHLY_RULES) + MARGIN

    def of_profile(self, parts: int) -> float:
        """χ² for a mean at each phase, with a quarter more for errors that are not quite white."""
        size = self.rows.size
        cut = chi2_cut(_PROFILE_LEVEL, parts) + parts / 4
        return -size * math.log1p(-min(cut / size, 0.99))

    def of_cycle(self, cycle: Cycle) -> float:
        if self.lenient:
            return 0.0
        return MARGIN + 2 if cycle in self.rows.cycles else 2 * math.log(self.rows.size)

    def total(self, patterns: Sequence[Pattern]) -> float:
        cycles = {pattern.cycle for pattern in patterns if isinstance(pattern, Seasonal)}
        changing = {p.cycle for p in patterns if isinstance(p, Template) and p.degree}
        once = sum(map(self.of_cycle, cycles)) + self.of_change * len(changing)
        return sum(map(self.of, patterns)) + once
