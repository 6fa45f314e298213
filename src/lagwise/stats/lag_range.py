"""How far back to look: one choice for every family.

The first few lags are always in range. The errors of an autoregression on those are scanned
against every column's farther past, and the lags that stand out compete in a forward selection,
so that the echoes of one delay do not pass for longer ones.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from lagwise.arrays import Floats, Ints
from lagwise.stats.innovations import own_innovations
from lagwise.stats.least_squares import whitener
from lagwise.stats.regression import Regression
from lagwise.stats.robust import robust_chi2, unit_root_shift
from lagwise.stats.selection import select_terms
from lagwise.stats.significance import chi2_cut
from lagwise.stats.terms import ABSOLUTE, LINEAR, Term, term_matrix
from lagwise.stats.windows import Timeline, spread_sample

USUAL_LAGS = 6
# The scan goes to the first of these, or to the second in a table too wide for its budget.
_FARTHEST, _FARTHEST_IF_WIDE = 60, 30
_SCAN_MULTIPLICATIONS = 2e10
_MOST_ROWS = 20_000
# The chance that noise alone, anywhere in the table, extends the range.
_CHANCE_OF_OVERSHOOT = 0.005
# The autoregression is on all columns if it has these many rows per coefficient, and few enough.
_ROWS_PER_COEFFICIENT, _MOST_COEFFICIENTS = 5, 600
# The scan only proposes, so many terms of each kind that come this near the cut.
_PROPOSALS, _PROPOSED_SHARE_OF_CUT = 8, 0.75
# What the autoregression leaves of a variable is measured on these rows, in single precision.
_TOLERANCE_ROWS, _LEAST_TOLERANCE = 500, 1e-4
# A long table has real but faint echoes at every lag. A pair that also acts within the usual
# range extends it only for a lag that explains this share of the errors.
_NOTABLE_SHARE = 0.01
# Up to four equal events each have more than this share of a term.
_HEAVY_ROW = 0.2


@dataclass(frozen=True)
class LagRange:
    """The lags that a method should consider.

    Attributes
    ----------
    longest
        The longest lag that any column needs.
    usual
        The longest lag that is considered whatever the data say.
    scanned
        The longest lag that was looked at.
    capped
        Whether the rows allow fewer lags than were asked for, or than the data call for.
    distant
        For each column that has any, the terms beyond `usual` that help to forecast it.
    """

    longest: int
    usual: int
    scanned: int
    capped: bool = False
    distant: dict[int, list[Term]] = field(default_factory=dict)

    def of_column(self, column: int) -> int:
        """The longest lag that one column needs, as an effect."""
        needed = max((term.lag for term in self.distant.get(column, [])), default=self.usual)
        return min(needed, self.longest)

    @property
    def notes(self) -> list[str]:
        """What the user should know of the range."""
        if self.capped:
            return [f"Lags were capped at {self.longest}: the rows allow no more."]
        if self.scanned > self.longest:
            return [
                f"Lags up to {self.longest} were searched in full, after a scan up to "
                f"{self.scanned}. Set --max-lag to search further."
            ]
        return []


def choose_lag_range(
    values: Floats,
    timeline: Timeline,
    max_lag: int | None = None,
    usual: int = USUAL_LAGS,
    effects: Ints | None = None,
) -> LagRange:
    """Choose the longest lag from the data, or check the user's against the rows.

    Parameters
    ----------
    values
        (rows, columns), free of trends and seasons, with NaN for gaps. Categories are indicators.
    max_lag
        The user's choice, which only too few rows can lower.
    usual
        How many lags a family considers in any case, where the rows allow.
    effects
        The columns to be explained; by default all.
    """
    run, n_rows = timeline.typical_run, int(timeline.wanted.sum())
    if max_lag is not None:
        allowed = min(max_lag, max(min(run // 2, n_rows // 4), 1))
        return LagRange(allowed, allowed, allowed, allowed < max_lag)
    # Lags cost a seventh of each run at most, but a third of a very short one.
    near = max(min(usual, max(run // 7, min(run // 3, 3)), max(n_rows // 20, 3)), 1)
    effects = np.arange(values.shape[1]) if effects is None else effects
    per_lag = min(len(values), _MOST_ROWS) * values.shape[1] * max(len(effects), 1)
    affordable = int(np.clip(_SCAN_MULTIPLICATIONS // per_lag, _FARTHEST_IF_WIDE, _FARTHEST))
    farthest = max(min(affordable, run // 3), near)
    distant = _distant_terms(values, timeline, effects, near, farthest) if farthest > near else {}
    longest = max((term.lag for terms in distant.values() for term in terms), default=near)
    return LagRange(longest, near, farthest, farthest < usual, distant)


def _distant_terms(
    values: Floats, timeline: Timeline, effects: Ints, near: int, farthest: int
) -> dict[int, list[Term]]:
    if len(values) > _MOST_ROWS:
        sample = spread_sample(np.arange(len(values)), _MOST_ROWS, pieces=10)
        values, timeline = values[sample], timeline.take(sample)
    known = np.ma.masked_invalid(np.asfortranarray(values))
    values = ((known - known.mean(axis=0)) / known.std(axis=0)).filled(0.0)
    values[np.ma.getmaskarray(known)] = np.nan
    filled, rows, width = timeline.fill_from_past(values), timeline.rows(near), values.shape[1]
    if len(rows) < _ROWS_PER_COEFFICIENT * (near + 1):
        return {}
    shocks = own_innovations(values, timeline, near)
    errors = np.zeros((len(values), len(effects)), dtype=np.float32)
    tolerance = np.ones((farthest + 1, 3 * width))
    joint = None
    recent_chi2: Floats = np.zeros((0, len(effects)))
    if near * width <= min(len(rows) // _ROWS_PER_COEFFICIENT, _MOST_COEFFICIENTS):
        recent = timeline.window(filled, rows, range(1, near + 1)).reshape(len(rows), -1)
        joint = Regression(recent, filled[rows][:, effects])
        recent_chi2 = robust_chi2(shocks[rows - 1], shocks[rows][:, effects])
        tolerance[near + 1 :, width : 2 * width] = _tolerances(
            filled, timeline, rows, recent, np.arange(near + 1, farthest + 1)
        )
    errors[rows] = np.nan_to_num(shocks[rows][:, effects]) if joint is None else joint.residuals
    errors[np.isnan(values[:, effects])] = 0.0
    # A column's shocks place a delay sharply, its level shows a faint one, and its size a bend.
    views = np.vstack([np.nan_to_num(shocks).T, filled.T, np.abs(filled.T)], dtype=np.float32)
    cut = chi2_cut(_CHANCE_OF_OVERSHOOT / ((farthest - near) * 2 * width * len(effects)))
    distant: dict[int, list[Term]] = {}
    for place, proposed in _scan(views, errors, timeline, near, tolerance * cut).items():
        effect = int(effects[place])
        own, seen = filled[:, effect], ~np.isnan(values[rows, effect])
        base = joint or Regression(timeline.window(own, rows, range(1, near + 1)), own[rows])
        slot, beyond = place if joint else 0, np.array([term.lag > near for term in proposed])
        penalties = np.where(beyond, cut, np.log(len(rows)))
        chosen = select_terms(
            filled,
            timeline,
            proposed,
            rows,
            base,
            penalties,
            most=_PROPOSALS,
            responses=slot,
            known=seen,
            padded=True,
        )
        columns = base.residualise(term_matrix(filled, timeline, chosen, rows, padded=True))[seen]
        response, age = base.residuals[seen, slot], timeline.age[rows[seen]]
        acts_sooner = {effect} | {term.column for term in chosen if term.lag <= near}
        acts_sooner |= set(np.flatnonzero(recent_chi2[:, place] > cut).tolist())
        for k, term in ((k, term) for k, term in enumerate(chosen) if term.lag > near):
            # The padded rows served to compare the lags, and are no evidence.
            real = age >= term.lag
            tested, others = columns[real, k], np.delete(columns[real], k, axis=1)
            if (lone := _lone_event(tested, response[real])) is not None:
                spared = base.residualise(rows == rows[seen][real][lone])[seen][real]
                others = np.c_[others, spared]
            test = Regression(others, response[real]).test(tested)
            notable = term.column not in acts_sooner or test.share[0] > _NOTABLE_SHARE
            roughness = np.sum(np.diff(tested) ** 2) / (tested.var() + 1e-12)
            t = -special.ndtri_exp(test.log_p[0] - np.log(2)) - unit_root_shift(roughness / 2)
            if notable and t > np.sqrt(cut):
                distant.setdefault(effect, []).append(term)
    return distant


def _lone_event(term: Floats, response: Floats) -> int | None:
    """The most telling row of those that hold much of a term, as a one-off dummy's does.

    Among dozens of lags, one joins it to an outlier. So a lag must stand without that row.
    """
    heavy = term**2 > _HEAVY_ROW * (term @ term)
    return int(np.abs(term * response * heavy).argmax()) if heavy.any() else None


def _tolerances(
    values: Floats, timeline: Timeline, rows: Ints, recent: Floats, lags: Ints
) -> Floats:
    """(lags, columns): the share of each variable's variance that the `recent` ones leave."""
    some = np.arange(0, len(rows), max(len(rows) // (_TOLERANCE_ROWS + recent.shape[1]), 1))
    known = recent[some] - recent[some].mean(axis=0)
    basis = (known @ whitener(known.T @ known)).astype(np.float32)
    back = np.minimum(lags, timeline.age[rows[some], None])
    older = values.astype(np.float32)[rows[some, None] - back].reshape(len(some), -1)
    older -= older.mean(axis=0)
    left = np.einsum("tv,tv->v", older, older) - np.sum((basis.T @ older) ** 2, axis=0)
    shares = left / max(len(some) - basis.shape[1], 1)
    return np.clip(shares, _LEAST_TOLERANCE, 1.0).reshape(len(lags), -1)


def _scan(
    views: Floats, errors: Floats, timeline: Timeline, near: int, cuts: Floats
) -> dict[int, list[Term]]:
    """For each column of `errors` that something beyond `near` may predict, its likeliest terms.

    `views` is (3 × columns, rows), and `cuts` (lags, views) is the χ² that each must pass.
    """
    width, rows, farthest = len(views) // 3, len(errors), len(cuts) - 1
    views = views - views.mean(axis=1, keepdims=True)
    views /= views.std(axis=1, keepdims=True) + 1e-12
    places, later = np.arange(errors.shape[1]), np.zeros_like(errors)
    found, total = [np.empty((4, 0))], np.zeros(len(places), dtype=np.float32)
    # The distant lags come first, since only the errors that they predict need the near ones.
    for lag in range(farthest, 0, -1):
        fresh = timeline.age >= lag if lag == farthest else timeline.age == lag
        later[fresh] = errors[fresh]
        total += np.einsum("te,te->e", errors[fresh], errors[fresh])
        if lag == near:
            places = np.unique(np.hstack(found)[1]).astype(int)
            errors, later, total = errors[:, places], later[:, places], total[places]
        excess = (views[:, : rows - lag] @ later[lag:]) ** 2 / (total + 1e-6)
        excess /= cuts[lag, :, None].astype(np.float32)
        view, slot = np.nonzero(excess > _PROPOSED_SHARE_OF_CUT)
        found.append(np.array([excess[view, slot], places[slot], view, np.full(len(view), lag)]))
    table = np.hstack(found)
    proposals: dict[int, list[Term]] = {}
    taken: Counter[tuple[int, int]] = Counter()
    for place, view, lag in table[1:, np.argsort(-table[0], kind="stable")].T.astype(int).tolist():
        kind, column = divmod(view, width)
        taken[place, kind] += 1
        if taken[place, kind] <= _PROPOSALS:
            term = Term(column, lag, ABSOLUTE if kind == 2 else LINEAR)
            proposals.setdefault(place, []).append(term)
    return {place: list(dict.fromkeys(terms)) for place, terms in proposals.items()}
