"""A small regression for one effect, whose slopes are followed from segment to segment.

It is the same whatever the method, so a change is judged on the rows themselves and never on a
verdict's flicker. Slopes, unlike correlations, stay put when only a variance changes.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats, Ints
from lagwise.heterogeneity.change_points import change_p_value
from lagwise.heterogeneity.segments import Segments
from lagwise.heterogeneity.slopes import (
    group_slopes,
    local_residuals,
    orthonormal,
    slope_departures,
    unexplained,
)
from lagwise.stats.regression import Regression
from lagwise.stats.selection import select_terms
from lagwise.stats.terms import (
    LINEAR,
    SHAPES,
    TYPICAL_BENDS,
    Term,
    lagged_terms,
    term_matrix,
)
from lagwise.stats.windows import Timeline, spread_sample

_FEW_VALUES = 5
_MOST_STATES = 6
_MOST_IN_PRODUCTS = 4
_MOST_CURVED, _ROWS_PER_CURVE, _CELLS_OF_CURVES = 6, 10, 30_000_000
_KNOTS = (-1.2, -0.4, 0.4, 1.2)
_ROWS_PER_TERM, _FEWEST_TERMS, _MOST_TERMS = 6, 4, 24
_MOST_VARYING = 4
_STEADY_LEVEL, _OWN_LEVEL, _VARYING_LEVEL = 0.02, 0.01, 0.02
_CELLS_TO_SCREEN = 10_000_000


@dataclass(frozen=True, eq=False)
class ChangeColumns:
    """Each series as centred columns, NaN at its gaps: a number as itself, states as indicators.

    Attributes:
        owner: the series of each column.
        numeric: which series are numbers, so that a slope on one has a sign.
        bendable: which have more than two values.
        lumpy: which hold one value much of the time.
    """

    values: Floats
    owner: Ints
    numeric: Bools
    bendable: Bools
    lumpy: Bools
    timeline: Timeline

    @classmethod
    def of(
        cls,
        scaled: Floats,
        stationary: Floats,
        categorical: Bools,
        lumpy: Bools,
        timeline: Timeline,
    ) -> ChangeColumns:
        groups, numeric, bendable = [], [], []
        for series, raw in enumerate(scaled.T):
            values, counts = np.unique(raw[~np.isnan(raw)], return_counts=True)
            numeric.append(not categorical[series] and not 2 < len(values) <= _FEW_VALUES)
            bendable.append(numeric[-1] and len(values) > 2)
            if numeric[-1]:
                groups.append((raw if lumpy[series] else stationary[:, series])[:, None])
            else:
                shown = values[np.argsort(-counts, kind="stable")[1:_MOST_STATES]]
                groups.append(np.where(np.isnan(raw)[:, None], np.nan, raw[:, None] == shown))
        columns = np.asfortranarray(np.hstack(groups))
        columns -= np.nansum(columns, axis=0) / np.maximum((~np.isnan(columns)).sum(axis=0), 1)
        owner = np.repeat(np.arange(len(groups)), [group.shape[1] for group in groups])
        return cls(columns, owner, np.array(numeric), np.array(bendable), lumpy, timeline)

    def of_series(self, series: int) -> list[int]:
        return list(range(*np.searchsorted(self.owner, [series, series + 1])))

    def series_in(self, term: Term) -> set[int]:
        return {int(self.owner[column]) for column, _ in term.variables}

    def single(self, series: int, lags: Iterable[int]) -> list[Term]:
        shapes = (LINEAR, *TYPICAL_BENDS) if self.bendable[series] else (LINEAR,)
        return lagged_terms(self.of_series(series), lags, shapes)

    def products(self, lags: Mapping[int, Sequence[int]]) -> list[Term]:
        """Products of two of the first few series in `lags`, each at its lags."""
        factors = [
            list(product(self.of_series(series), lags[series]))
            for series in list(lags)[:_MOST_IN_PRODUCTS]
        ]
        return [Term.product(*two) for some in combinations(factors, 2) for two in product(*some)]

    def has_sign(self, term: Term, effect: int) -> bool:
        straight = not term.is_product and SHAPES[term.shape].monotone
        return bool(straight and self.numeric[[self.owner[term.column], effect]].all())

    def matrix(self, terms: Sequence[Term], rows: Ints) -> Floats:
        return term_matrix(self.values, self.timeline, terms, rows)

    def response(self, series: int, rows: Ints) -> Floats:
        return self.values[:, self.of_series(series)][rows]

    def curves(self, terms: Sequence[Term], rows: Ints) -> Floats:
        """(rows, columns) that can follow bends and products which `terms` only approximate."""
        bent = [term for term in terms if term.is_product or term.shape != LINEAR]
        factors = [one for term in (*bent, *terms) for one in term.variables] if bent else []
        factors = [one for one in dict.fromkeys(factors) if self.numeric[self.owner[one[0]]]]
        values = np.clip(self.matrix([Term(*one) for one in factors[:_MOST_CURVED]], rows), -4, 4).T
        columns = []
        for place, x in enumerate(values):
            columns += [x, x * x, x * x * x, *(np.maximum(x - knot, 0) ** 2 for knot in _KNOTS)]
            columns += [x * other for other in values[:place]]
        most = min(len(rows) // _ROWS_PER_CURVE, _CELLS_OF_CURVES // max(len(rows), 1))
        return np.array(columns[:most]).reshape(len(columns[:most]), len(rows)).T


@dataclass(frozen=True, eq=False)
class Track:
    """One link through the segments.

    Attributes:
        slopes, weights: (segments, components) estimates, and 1 / their variance. A slope is
            about a partial correlation.
        signed: whether the first component is a plain slope between two numbers.
        terms, rest, positions: for each row, the link's terms, what the other terms leave of the
            effect, and the row's position.
    """

    slopes: Floats
    weights: Floats
    signed: bool
    terms: Floats
    rest: Floats
    positions: Ints

    @property
    def p_value(self) -> float:
        return float(change_p_value(self.slopes, self.weights))

    def misfit(self, slopes: Floats, first: int, last: int) -> Floats:
        """The squared error of `slopes` at each position from `first` up to `last`."""
        near = (self.positions >= first) & (self.positions < last)
        errors = self.rest[near] - self.terms[near] @ slopes.reshape(self.terms.shape[1], -1)
        return (
            np.bincount(self.positions[near] - first, (errors**2).sum(axis=1), last - first) + 0.0
        )

    def date(self, before: Floats, after: Floats, first: int, last: int) -> tuple[int, float]:
        """Where, after `first` and before `last`, the slopes likeliest switch; and the misfit."""
        old, new = self.misfit(before, first, last), self.misfit(after, first, last)
        costs = np.cumsum(old - new)[: max(last - first - 1, 1)] + new.sum()
        return first + len(costs) - int(costs[::-1].argmin()), float(costs.min())


@dataclass(frozen=True, eq=False)
class EffectModel:
    """Attributes:
    steady: the terms that matter over the whole table. Choosing them does not bias a test
        for change.
    varying: further terms, chosen because they seem to change; a test must count the search.
    fixed: steady terms for which the segments have no room. They keep one slope throughout.
    """

    shapes: ChangeColumns
    effect: int
    steady: tuple[Term, ...]
    varying: tuple[Term, ...] = ()
    fixed: tuple[Term, ...] = ()

    @classmethod
    def choose(
        cls,
        shapes: ChangeColumns,
        effect: int,
        known: Sequence[Term],
        candidates: Sequence[Term],
        segments: Segments,
    ) -> EffectModel:
        """The effect's last value and the `known` terms, then the `candidates` that matter."""
        own = lagged_terms(shapes.of_series(effect), [1])
        candidates = list(dict.fromkeys([*own, *known, *candidates]))
        rows = _rows(shapes, effect, own, segments, _CELLS_TO_SCREEN // len(candidates))
        bounds = _bounds(segments, rows)
        table = np.nan_to_num(shapes.matrix(candidates, rows), copy=False).astype(
            np.float32, order="C"
        )
        response = shapes.response(effect, rows).astype(np.float32)
        is_own = np.array([shapes.series_in(term) == {effect} for term in candidates])
        levels = np.where(is_own, _OWN_LEVEL, _STEADY_LEVEL / len(candidates))
        penalties = special.chdtri(response.shape[1], levels)
        penalties[: len(own)] = -np.inf
        by_segment = Regression(table[:, :0], response, groups=segments.of_row[rows])
        chosen = select_terms(
            shapes.values,
            shapes.timeline,
            candidates,
            rows,
            by_segment,
            penalties,
            most=_MOST_TERMS,
        )
        steady = [candidates.index(term) for term in chosen]
        # A known link needs no evidence, but it does not push aside a shape that suits it better.
        present = {k for place in steady for k in shapes.series_in(candidates[place])}
        steady += [candidates.index(k) for k in known if not shapes.series_in(k) <= present]
        room = int(np.median(np.diff(bounds)) // _ROWS_PER_TERM)
        room = max(room, _FEWEST_TERMS, len(own) + 2)
        varying: list[int] = []
        while len(varying) < _MOST_VARYING:
            given = steady[:room] + varying
            p_values = _screen(table, response, given, bounds, bool(shapes.lumpy[effect]))
            p_values[steady + varying] = 1.0
            if p_values.min() > _VARYING_LEVEL / len(candidates):
                break
            varying.append(int(p_values.argmin()))
        groups = steady[:room], varying, steady[room:]
        return cls(shapes, effect, *(tuple(candidates[k] for k in group) for group in groups))

    def causes(self) -> set[int]:
        terms = (*self.steady, *self.varying)
        return {k for term in terms for k in self.shapes.series_in(term)} - {self.effect}

    def track(self, terms: Sequence[Term], segments: Segments) -> Track | None:
        """The slopes of `terms` in each segment, given the model's other terms there."""
        others = [term for term in (*self.steady, *self.varying) if term not in terms]
        others, leftover = (self._widespread(group, segments) for group in (others, self.fixed))
        everything = [*terms, *others, *leftover]
        rows = _rows(self.shapes, self.effect, everything, segments)
        bounds = _bounds(segments, rows)
        shapes = self.shapes
        parts = [shapes.matrix(group, rows) for group in (leftover, terms)]
        parts += [shapes.response(self.effect, rows), shapes.curves(everything, rows)]
        columns, freedom = local_residuals(np.hstack(parts), shapes.matrix(others, rows), bounds)
        if np.count_nonzero(freedom) < 2:
            return None
        fixed, tested, rest, curves = np.hsplit(columns, np.cumsum([k.shape[1] for k in parts[:3]]))
        tested, rest = (orthonormal(unexplained(k, fixed)) for k in (tested, rest))
        if not tested.size or not rest.size:
            return None
        # A line through a curve has a slope that varies with the range that a segment happens to
        # cover. So take out the curve that all segments share, and leave its straight part.
        rest = unexplained(rest, unexplained(curves, np.hstack([fixed, tested])))
        tested, rest = tested * np.sqrt(len(rows)), rest * np.sqrt(len(rows))
        # Turn the effect's columns so that their errors, and so the components, are uncorrelated.
        errors = unexplained(rest, tested)
        rest = rest @ np.linalg.eigh(errors.T @ errors)[1]
        lumpy = bool(shapes.lumpy[self.effect])
        found = group_slopes(tested[:, None], rest[:, None], bounds, freedom, lumpy)
        slopes, weights = found[0][:, 0], found[1][:, 0] * (1 - curves.shape[1] / len(rows))
        signed = shapes.has_sign(terms[0], self.effect)
        return Track(slopes, weights, signed, tested, rest, segments.positions[rows])

    def _widespread(self, terms: Sequence[Term], segments: Segments) -> list[Term]:
        """Less the terms that most segments lack, which would leave the others no rows there."""

        def is_rare(column: int) -> bool:
            seen = np.bincount(segments.of_row[~np.isnan(self.shapes.values[:, column])])
            own = self.shapes.owner[column] == self.effect
            return not own and 2 * int(np.count_nonzero(seen)) <= len(segments)

        return [term for term in terms if not any(is_rare(column) for column, _ in term.variables)]


def _rows(
    shapes: ChangeColumns,
    effect: int,
    terms: Sequence[Term],
    segments: Segments,
    most: int | None = None,
) -> Ints:
    """The rows that have the effect and every one of `terms`, sorted by segment."""
    known = ~np.isnan(shapes.values[:, shapes.of_series(effect)[0]])
    rows = np.flatnonzero(known & shapes.timeline.wanted)
    for column, lag in {variable for term in terms for variable in term.variables}:
        rows = rows[shapes.timeline.complete(np.isnan(shapes.values[:, column]), rows, [lag])]
    rows = rows[np.argsort(segments.of_row[rows], kind="stable")]
    pieces = 4 * len(segments)
    return rows if most is None else spread_sample(rows, max(most, 20 * pieces), pieces)


def _bounds(segments: Segments, rows: Ints) -> Ints:
    return np.searchsorted(segments.of_row[rows], np.arange(len(segments) + 1))


def _screen(
    table: Floats, response: Floats, chosen: list[int], bounds: Ints, lumpy: bool
) -> Floats:
    """Each column's p-value for a slope that changes, given the `chosen` ones."""
    both, freedom = local_residuals(np.hstack([table, response]), table[:, chosen], bounds)
    terms, errors = np.hsplit(both, [table.shape[1]])
    found = slope_departures(terms[..., None], errors[:, None], bounds, freedom, lumpy)
    slopes, weights = (part.transpose(1, 0, 2) for part in found)
    # Every stretch of segments is tried for every column, so many segments need small batches.
    size = max(2_000_000 // (len(bounds) ** 2 * response.shape[1]), 1)
    batches = (slice(start, start + size) for start in range(0, len(slopes), size))
    return np.concatenate([change_p_value(slopes[batch], weights[batch]) for batch in batches])
