"""What one cause does to one effect in all, by its own terms and the effect's own past.

Both answers here come from `own_filter`, and take the effect's other causes as they are.
"""

from __future__ import annotations

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.model.atoms import Atoms
from lagwise.model.columns import ModelColumns
from lagwise.model.equation import Equation
from lagwise.model.estimates import COVERAGE
from lagwise.stats.filters import recursed
from lagwise.stats.terms import Term, term_matrix
from lagwise.stats.windows import Timeline

_LONGEST_WAIT = 20_000


def lag_slopes(columns: ModelColumns, equation: Equation, column: int) -> Floats:
    """(lags from 0, terms): takes the coefficients to the equation's slopes in one column."""
    atoms = Atoms.of(equation.terms, equation.response)
    atom, read, lag, slope = atoms.gradients(columns.grid)
    slopes = np.zeros((lag.max(initial=0) + 1, len(equation.terms)))
    np.add.at(slopes, (lag, atoms.term[atom]), slope * (read == column))
    return slopes


def own_filter(columns: ModelColumns, equation: Equation) -> Floats:
    """The polynomial 1 - Σ slope × Lᵏ of the effect's own past."""
    polynomial = -lag_slopes(columns, equation, equation.response) @ equation.coefficients
    polynomial[0] += 1.0
    return polynomial


def gain(columns: ModelColumns, equation: Equation, cause: int, drawn: Floats) -> Floats:
    """The long-run change for one z-score of `cause` held, its low and high, and its half time.

    `drawn` is (terms, draws). The gain and the half time are NaN if the effect's own past keeps
    all that arrives, and an end of the interval is infinite if it may do so.
    """

    pushes, own = lag_slopes(columns, equation, cause), own_filter(columns, equation)
    pushed = pushes.sum(axis=0) @ drawn
    lost = 1 - lag_slopes(columns, equation, equation.response).sum(axis=0) @ drawn
    endless = np.copysign(np.inf, pushed)
    gains = np.sort(np.divide(pushed, lost, out=endless, where=lost > 0))
    tail = max(round((1 - COVERAGE) / 2 * len(gains)), 1)
    low, high, taps = gains[tail - 1], gains[-tail], pushes @ equation.coefficients
    if not _fades(own):
        return np.array([np.nan, low, high, np.nan])
    value = taps.sum() / own.sum()
    arrived = recursed(np.pad(taps, (0, _LONGEST_WAIT)).cumsum(), own)
    half = np.flatnonzero(arrived * value >= value**2 / 2)
    wait = half[0] if len(half) and value else np.nan
    return np.array([value, min(low, value), max(high, value), wait])


def contribution(
    columns: ModelColumns,
    equation: Equation,
    causes: Ints,
    values: Floats,
    patterns: Floats,
    timeline: Timeline,
) -> Floats:
    """(rows,): what the columns `causes` added to the effect, against their `reference` values.

    `values` and `patterns` are (rows, columns) without gaps: what the terms read, and the trends
    and seasons that were taken out of that. Before a run, a cause was at its mean. If the
    effect keeps all that arrives, only what departs from that mean counts.
    """

    terms = [Term(*term) for term in equation.terms.tolist()]
    reading = [
        k for k, term in enumerate(terms) if {term.column, term.partner} & {*causes.tolist()}
    ]
    rows, own = np.arange(len(values)), own_filter(columns, equation)

    def added(table: Floats) -> Floats:
        design = term_matrix(table, timeline, [terms[k] for k in reading], rows, padded=True)
        return design @ equation.coefficients[reading]

    without = values.copy()
    without[:, causes] = columns.reference_values[causes]
    pushes = added(values) - added(without)
    for cause in causes[patterns[:, causes].any(axis=0)]:
        for lag, slope in enumerate(lag_slopes(columns, equation, cause) @ equation.coefficients):
            pushes += slope * patterns[rows - np.minimum(lag, timeline.age), cause]
    usual, kept = pushes.mean(), 1 / own.sum() if _fades(own) else 0.0
    runs = np.split(pushes - usual, timeline.bounds[1:-1])
    return np.asarray(np.concatenate([recursed(run, own) for run in runs]) + usual * kept)


def _fades(polynomial: Floats) -> bool:
    return bool(np.all(np.abs(np.roots(polynomial)) < 1))
