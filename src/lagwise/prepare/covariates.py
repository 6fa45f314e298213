"""How tests allow for what was removed: as covariates, or by a discount on their statistics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats
from lagwise.prepare.patterns import Hum, Pattern, Template, within
from lagwise.prepare.preparation import Treatment

# A season is already gone from `levels`. As a covariate it only sets the degrees of freedom right,
# which hardly matters with this many rows to a column, unless it is slow enough to act as a trend.
_ROWS_PER_SPARED_COLUMN, _FEW_TURNS = 100, 12
_MOST_COLUMNS = 120
# The discount hardly depends on how many terms a test has, so one number serves all methods.
_TYPICAL_TERMS = 3


def needed_patterns(
    treatments: Sequence[Treatment], discrete: Bools, rows: int, span: int
) -> list[tuple[Pattern, ...]]:
    """For each series, the patterns that a regression for it should include."""
    needed = [treatment.patterns for treatment in treatments]
    for series, patterns in enumerate(needed):
        width = sum(pattern.width for pattern in patterns)
        if rows > _ROWS_PER_SPARED_COLUMN * width and not discrete[series]:
            needed[series] = tuple(p for p in patterns if p.slow or p.value * span <= _FEW_TURNS)
    # A binary series keeps its season, and would stand in for what others have left of theirs.
    kept = [p for one in treatments if not one.subtract for p in one.patterns if not p.slow]
    borrowed = within(kept, min(rows // 8, _MOST_COLUMNS // 4))
    return [
        (*own, *(b for b in borrowed if not any(b.resembles(p, span) for p in own)))
        for own in needed
    ]


def commonest_patterns(needed: Sequence[Sequence[Pattern]], rows: int) -> tuple[Pattern, ...]:
    """The patterns that most series need, as many as the rows can bear."""
    found = Counter(pattern for patterns in needed for pattern in patterns)
    ranked = sorted(found, key=lambda p: (-found[p], p.kind, p.value, p.trial or 0))
    return within(ranked, min(rows // 6, _MOST_COLUMNS))


def discounted(p_values: Floats, treatments: Sequence[Treatment], rows: int) -> Floats:
    """See `Prepared.discounted`."""
    used = np.array([_share_used(treatment, rows) for treatment in treatments])
    if np.count_nonzero(used) < 2:
        return p_values
    kept = 1 - np.minimum(np.minimum.outer(used, used), 0.9)
    statistic = special.chdtri(_TYPICAL_TERMS, np.maximum(p_values, 1e-300))
    changed = (kept < 1) & (p_values > 0)
    return np.where(changed, special.chdtrc(_TYPICAL_TERMS, statistic * kept), p_values)


def _share_used(treatment: Treatment, rows: int) -> float:
    """The share of a series' degrees of freedom that its tables of levels took."""
    profiles = (p for p in treatment.patterns if isinstance(p, Template) and p.role == "profile")
    levels = max((len(profile.table) for profile in profiles), default=0)
    levels += sum(2 * len(p.sines) for p in treatment.patterns if isinstance(p, Hum))
    return levels / rows + (treatment.periods.share if treatment.periods else 0.0)
