"""How far back to look: one choice for every family.

The first few lags are always in range. The errors of an autoregression on those are scanned
against every column's farther past, and the lags that stand out compete in a forward selection,
so that the echoes of one delay do not pass for longer ones.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.innovations import own_innovations
from lagwise.stats.regression import Regression, robust_chi2
from lagwise.stats.selection import forward_selection
from lagwise.stats.tails import chi2_cut
from lagwise.stats.terms import ABSOLUTE, LINEAR, Term, lagged_terms, term_matrix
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
_PROPOSALS = 12
# A long table has real but faint echoes at every lag. A pair that also acts within the usual
# range extends it only for a lag that explains this share of the errors.
_NOTABLE_SHARE = 0.01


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

    def at_most(self, most: int) -> LagRange:
        """The range of a model that the rows allow no more than `most` lags."""
        if self.longest <= most:
            return self
        return LagRange(most, min(self.usual, most), self.scanned, True, self.distant)

    @property
    def notes(self) -> list[str]:
        """What the user should know of the range."""
        if self.capped:
            needed = max((t.lag for terms in self.distant.values() for t in terms), default=0)
            call = f", though the data call for {needed}" if needed > self.longest else ""
            return [f"Lags were capped at {self.longest}: the rows allow no more{call}."]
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
    known = np.ma.masked_invalid(values)
    values = ((known - known.mean(axis=0)) / known.std(axis=0)).filled(0.0)
    values[np.ma.getmaskarray(known)] = np.nan
    filled, rows, width = timeline.fill_from_past(values), timeline.rows(near), values.shape[1]
    if len(rows) < _ROWS_PER_COEFFICIENT * (near + 1):
        return {}
    shocks = own_innovations(values, timeline, near)
    joint = None
    if near * width <= min(len(rows) // _ROWS_PER_COEFFICIENT, _MOST_COEFFICIENTS):
        recent = term_matrix(filled, timeline, lagged_terms(range(width), range(1, near + 1)), rows)
        joint = Regression(recent, filled[rows][:, effects])
    errors = np.zeros((len(values), len(effects)), dtype=np.float32)
    errors[rows] = np.nan_to_num(shocks[rows][:, effects]) if joint is None else joint.residuals
    errors[np.isnan(values[:, effects])] = 0.0
    # A column's shocks place a delay sharply, its level shows a faint one, and its size a bend.
    sizes = np.abs(filled) - np.abs(filled).mean(axis=0)
    views = np.hstack([np.nan_to_num(shocks), filled, sizes], dtype=np.float32)
    cut = chi2_cut(_CHANCE_OF_OVERSHOOT / ((farthest - near) * 2 * width * len(effects)))
    distant = {}
    for place, proposed in _scan(views, errors, timeline, near, farthest, cut).items():
        effect = int(effects[place])
        own = term_matrix(filled, timeline, lagged_terms([effect], range(1, near + 1)), rows)
        base = joint or Regression(own, filled[rows, effect])
        candidates = np.column_stack([_padded(filled, timeline, term, rows) for term in proposed])
        seen = ~np.isnan(values[rows, effect])
        candidates = base.residualise(candidates)[seen]
        response = base.residuals[seen, place if joint else 0]
        beyond = np.array([term.lag > near for term in proposed])
        penalties = np.where(beyond, cut, np.log(len(rows)))
        chosen = forward_selection(candidates, response, penalties, _PROPOSALS)
        if not beyond[chosen].any():
            continue
        acts_sooner = {effect} | {proposed[k].column for k in chosen if not beyond[k]}
        if joint is not None:
            recent_chi2 = robust_chi2(shocks[rows - 1], shocks[rows][:, [effect]])[:, 0]
            acts_sooner |= set(np.flatnonzero(recent_chi2 > cut).tolist())
        fit = Regression(candidates[:, chosen], response)
        chi2 = fit.coefficients[:, 0] ** 2 / (np.diag(fit.covariance(robust=False)) + 1e-300)
        terms = [
            proposed[k]
            for k, gain in zip(chosen, chi2, strict=True)
            if beyond[k]
            and gain > max(cut, _NOTABLE_SHARE * len(rows) * (proposed[k].column in acts_sooner))
        ]
        if terms:
            distant[effect] = terms
    return distant


def _scan(
    views: Floats, errors: Floats, timeline: Timeline, near: int, farthest: int, cut: float
) -> dict[int, list[Term]]:
    """For each column of `errors` that something beyond `near` predicts, its likeliest terms."""
    width, rows = views.shape[1] // 3, len(views)
    views = np.ascontiguousarray((views / (views.std(axis=0) + 1e-12)).T)
    found = [np.empty((4, 0))]
    # The distant lags come first, since only the errors that they predict need the near ones.
    places, later = np.arange(errors.shape[1]), np.zeros_like(errors)
    total = np.zeros(len(places))
    for lag in range(farthest, 0, -1):
        fresh = timeline.age >= lag if lag == farthest else timeline.age == lag
        later[fresh] = errors[fresh]
        total += np.einsum("te,te->e", errors[fresh], errors[fresh])
        if lag == near:
            places = np.unique(np.hstack(found)[1]).astype(int)
            errors, later, total = errors[:, places], later[:, places], total[places]
        squares = (views[:, : rows - lag] @ later[lag:]) ** 2
        view, slot = np.nonzero(squares > cut * total + 1e-6)
        found.append(
            np.array([squares[view, slot] / total[slot], places[slot], view, 0 * view + lag])
        )
    table = np.hstack(found)
    place, view, delay = table[1:, np.argsort(-table[0], kind="stable")].astype(int)
    proposals = {}
    for slot, one in enumerate(places.tolist()):
        terms, own = [], np.ascontiguousarray(errors[:, slot])
        for kind, shape in enumerate((LINEAR, LINEAR, ABSOLUTE)):
            for k in np.flatnonzero((place == one) & (view // width == kind))[:_PROPOSALS]:
                # The robust statistic is never above the classical one, so it only confirms.
                after = (own * (timeline.age >= delay[k]))[delay[k] :, None]
                if robust_chi2(views[view[k], : rows - delay[k], None], after)[0, 0] > cut:
                    terms.append(Term(int(view[k] % width), int(delay[k]), shape))
        if any(term.lag > near for term in terms):
            proposals[one] = list(dict.fromkeys(terms))
    return proposals


def _padded(values: Floats, timeline: Timeline, term: Term, rows: Ints) -> Floats:
    """The term, with a run's first value standing in for earlier ones, so that no row is lost."""
    age = timeline.age[rows]
    return term.evaluate(lambda column, lag: values[rows - np.minimum(lag, age), column])
