"""The test for change, over every pair at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats
from lagwise.heterogeneity.model import ChangeColumns, EffectModel, Track
from lagwise.heterogeneity.segments import Segments
from lagwise.progress import track
from lagwise.stats.lag_range import USUAL_LAGS
from lagwise.stats.terms import Term, lagged_terms

# (cause, effect)
Link = tuple[int, int]

# Past this many rows × pairs, only the links that the method selects somewhere are tested.
_ALL_PAIRS_UP_TO = 10_000_000
_LAGS_IN_PRODUCTS = 3


@dataclass(frozen=True, eq=False)
class Judged:
    """A link with terms in its effect's model. `p_value` allows for every test that was made."""

    model: EffectModel
    cause: int
    terms: tuple[Term, ...]
    p_value: float

    def track(self, segments: Segments) -> Track | None:
        return self.model.track(self.terms, segments)

    def by_segment(self, track: Track) -> dict[str, Floats]:
        """The link in each segment alone: p_value, lag, sign and strength; NaN where unknown."""
        scores = track.slopes * np.sqrt(track.weights)
        freedom = np.count_nonzero(track.weights, axis=1)
        # Each term has a component for each of the effect's columns.
        best = np.abs(scores).argmax(axis=1)
        terms = [self.terms[k] for k in best * track.terms.shape[1] // scores.shape[1]]
        signed = [self.model.shapes.has_sign(term, self.model.effect) for term in terms]
        owner = self.model.shapes.owner
        cells = {
            "p_value": special.chdtrc(np.maximum(freedom, 1), (scores**2).sum(axis=1)),
            "lag": [{owner[k]: lag for k, lag in term.variables}[self.cause] for term in terms],
            "sign": np.where(signed, np.sign(scores[np.arange(len(best)), best]), np.nan),
            "strength": np.minimum(np.linalg.norm(track.slopes * (track.weights > 0), axis=1), 1),
        }
        return {name: np.where(freedom > 0, values, np.nan) for name, values in cells.items()}


def covers_all_pairs(n_rows: int, examined: Bools) -> bool:
    return bool(n_rows * examined.sum() <= _ALL_PAIRS_UP_TO)


def judge_links(
    shapes: ChangeColumns,
    names: Sequence[str],
    segments: Segments,
    examined: Bools,
    selected: Bools,
    lags: Floats,
    max_lag: int,
    conditional: bool,
) -> dict[Link, Judged]:
    """Test whether each link's slopes are the same in all segments.

    Half of the level goes to the links that matter over the whole table. The other half is
    spread over every term that could have been chosen, so a link that shows only for a while, or
    whose signs cancel, is caught too, and picking the luckiest term gains nothing.

    `selected` and `lags` are (graphs, cause, effect): what the method found, and at which delay.
    The first graph is that of the whole table.
    """
    pool = (
        examined if covers_all_pairs(len(shapes.timeline), examined) else selected.sum(axis=0) > 0
    )
    usual = list(range(1, max(min(max_lag, USUAL_LAGS, shapes.timeline.typical_run // 4), 1) + 1))
    models = []
    effects = np.flatnonzero(pool.any(axis=0)).tolist()
    with track("Testing for change", len(effects)) as advance:
        for effect in effects:
            causes = np.flatnonzero(pool[:, effect]).tolist()
            votes = {k: Counter(lags[selected[:, k, effect], k, effect].tolist()) for k in causes}
            causes.sort(key=lambda k: (-votes[k].total(), names[k]))
            for group in [causes] if conditional else [[cause] for cause in causes]:
                candidates = _candidates(shapes, effect, {k: votes[k] for k in group}, usual)
                known = [
                    term
                    for cause in group
                    if selected[0, cause, effect] and lags[0, cause, effect] >= 0
                    for term in lagged_terms(shapes.of_series(cause), [lags[0, cause, effect]])
                ]
                models.append(EffectModel.choose(shapes, effect, known, candidates, segments))
            advance()

    plain = np.bincount(shapes.owner)
    widths = np.where(shapes.bendable, 3, plain) * max(max_lag, len(usual))
    singles = float(widths @ examined.sum(axis=1))
    # Any product could have been offered, since the method's own search chose its factors.
    products = float((((plain * max_lag) @ examined + plain) ** 2).sum() / 2)
    links = [(cause, model) for model in models for cause in sorted(model.causes())]
    steady = sum(
        any(cause in shapes.series_in(term) for term in model.steady) for cause, model in links
    )
    judged = {}
    for cause, model in links:
        always, sometimes = (
            [term for term in terms if cause in shapes.series_in(term)]
            for terms in (model.steady, model.varying)
        )
        tests = [(always, steady / 0.5)] if always else []
        tests += [([k], singles / 0.4 if not k.is_product else products / 0.1) for k in sometimes]
        # The link's own later terms resemble those under test, and would hide their change.
        apart = replace(model, varying=tuple(k for k in model.varying if k not in sometimes))
        tracks = [(apart.track(terms, segments), count) for terms, count in tests]
        p_value = min([1.0, *(one.p_value * count for one, count in tracks if one is not None)])
        judged[cause, model.effect] = Judged(model, cause, (*always, *sometimes), p_value)
    return judged


def _candidates(
    shapes: ChangeColumns, effect: int, votes: dict[int, Counter[float]], usual: list[int]
) -> list[Term]:
    """`votes` counts the lags at which the method found each cause; NaN where it gives none."""
    terms, favoured = shapes.single(effect, usual), {}
    for cause, counts in votes.items():
        named = [int(lag) for lag, _ in counts.most_common() if lag >= 0][:_LAGS_IN_PRODUCTS]
        terms += shapes.single(cause, sorted({*usual, *named}))
        if counts:
            favoured[cause] = named or usual[:_LAGS_IN_PRODUCTS]
    return terms + shapes.products(dict(list(favoured.items())[:3]) | {effect: [1]})
