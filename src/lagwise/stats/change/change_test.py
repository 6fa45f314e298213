"""The test for change, over every pair at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.progress import track
from lagwise.stats.change.model import EffectModel, Track
from lagwise.stats.change.segments import Segments
from lagwise.stats.change.terms import USUAL_LAGS, Shapes, Term, series_in

# (cause, effect)
Link = tuple[int, int]

# Past this many rows × pairs, only the links that the method selects somewhere are tested.
_ALL_PAIRS_UP_TO = 10_000_000
_LAGS_IN_PRODUCTS = 3


@dataclass(frozen=True, eq=False)
class Judged:
    """A link with terms in its effect's model. `p_value` allows for every test that was made."""

    model: EffectModel
    terms: tuple[Term, ...]
    p_value: float

    def track(self, segments: Segments) -> Track | None:
        return self.model.track(self.terms, segments)


def covers_all_pairs(n_rows: int, examined: Bools) -> bool:
    return bool(n_rows * examined.sum() <= _ALL_PAIRS_UP_TO)


def judge_links(
    shapes: Shapes,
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
                models.append(EffectModel.choose(shapes, effect, candidates, segments))
            advance()

    widths = np.array([columns.shape[1] for columns in shapes.columns]) * max(max_lag, len(usual))
    singles = float(widths @ examined.sum(axis=1))
    # Any product could have been offered, since the method's own search chose its factors.
    products = float((((shapes.plain * max_lag) @ examined + shapes.plain) ** 2).sum() / 2)
    links = [(cause, model) for model in models for cause in sorted(model.causes())]
    steady = sum(any(cause in series_in(term) for term in model.steady) for cause, model in links)
    judged = {}
    for cause, model in links:
        always, sometimes = (
            [term for term in terms if cause in series_in(term)]
            for terms in (model.steady, model.varying)
        )
        tests = [(always, steady / 0.5)] if always else []
        tests += [([k], singles / 0.4 if len(k) == 1 else products / 0.1) for k in sometimes]
        # The link's own later terms resemble those under test, and would hide their change.
        apart = replace(model, varying=tuple(k for k in model.varying if k not in sometimes))
        tracks = [(apart.track(terms, segments), count) for terms, count in tests]
        p_value = min([1.0, *(one.p_value * count for one, count in tracks if one is not None)])
        judged[cause, model.effect] = Judged(model, (*always, *sometimes), p_value)
    return judged


def _candidates(
    shapes: Shapes, effect: int, votes: dict[int, Counter[float]], usual: list[int]
) -> list[Term]:
    """`votes` counts the lags at which the method found each cause; NaN where it gives none."""
    terms, favoured = shapes.single(effect, usual), {}
    for cause, counts in votes.items():
        named = [int(lag) for lag, _ in counts.most_common() if lag >= 1][:_LAGS_IN_PRODUCTS]
        terms += shapes.single(cause, sorted({*usual, *named}))
        if counts:
            favoured[cause] = named or usual[:_LAGS_IN_PRODUCTS]
    return terms + shapes.products(dict(list(favoured.items())[:3]) | {effect: [1]})
