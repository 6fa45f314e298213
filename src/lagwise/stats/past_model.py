"""A small forecast of one series from the past, whose errors are what a cause must explain.

A surrogate breaks every tie between two series, also the cause's tie to the effect's past. So
a test by surrogates is fair only on the part of the effect that its past does not foretell.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.regression import Regression
from lagwise.stats.selection import select_terms
from lagwise.stats.terms import CUBE, SQUARE, Term, lagged_terms, term_matrix
from lagwise.stats.windows import Timeline, rows_despite_gaps, spread_sample

_MOST_CELLS, _MOST_ROWS, _LEAST_ROWS = 10_000_000, 20_000, 1_000
_BEND_PENALTY, _LAST_STEP_BONUS, _BEND_LIMIT = 4.0, 3.0, 4.0


@dataclass(frozen=True, eq=False)
class PastModel:
    """A least-squares fit on a few chosen terms.

    Attributes:
        terms: those that read the inputs.
        design: (rows, terms and then chosen covariates), NaN before the start of a run.
        errors: (rows,), NaN where the response or the past is unknown.
        trusted: the rows whose error rests on no filled-in value that matters. Elsewhere another
            series could stand in for the hidden value, and look like a cause.
    """

    terms: list[Term]
    design: Floats
    weights: Floats
    errors: Floats
    trusted: Bools


def fit_past(
    response: Floats,
    inputs: Floats,
    timeline: Timeline,
    depth: int,
    bends: bool = False,
    covariates: Floats | None = None,
) -> PastModel:
    """Forecast `response` from lags 1 to `depth` of z-scored `inputs`, and perhaps their powers."""
    filled, width = timeline.fill_from_past(inputs), inputs.shape[1]
    covariates = np.empty((len(response), 0)) if covariates is None else covariates
    # Powers read a second copy of the inputs, without their tails.
    values = np.hstack([filled, np.clip(filled, -_BEND_LIMIT, _BEND_LIMIT), covariates])
    chosen = _choose(response, values, width, timeline, depth, bends)
    terms = [term for term in chosen if term.lag]
    chosen = terms + [term for term in chosen if not term.lag]
    design = term_matrix(values, timeline, chosen, np.arange(len(response)))
    terms = [term._replace(column=term.column % width) for term in terms]
    trusted = ~np.isnan(response + design.sum(axis=1))
    weights, errors = _least_squares(design, response, trusted)
    if terms and np.isnan(inputs).any():
        rows: Ints = np.flatnonzero(trusted)
        log_p = Regression(design[rows], response[rows]).log_p_values()[: len(terms), 0]
        rows = rows_despite_gaps(
            np.isnan(inputs), timeline, rows, [t.variables for t in terms], log_p
        )
        trusted = np.isin(np.arange(len(response)), rows)
        weights, errors = _least_squares(design, response, trusted)
    return PastModel(terms, design, weights, errors, trusted)


def _choose(
    response: Floats, values: Floats, width: int, timeline: Timeline, depth: int, bends: bool
) -> list[Term]:
    """The terms that earn their place. The covariates are those at lag 0."""
    lags = range(1, depth + 1)
    terms = lagged_terms(range(width), lags)
    terms += lagged_terms(range(width, 2 * width), lags, (SQUARE, CUBE) if bends else ())
    rows = timeline.rows(depth)
    most = np.clip(_MOST_CELLS // max(len(terms), 1), _LEAST_ROWS, _MOST_ROWS)
    rows = spread_sample(rows[~np.isnan(response[rows])], int(most))
    if len(rows) < 5:
        return []
    terms += lagged_terms(range(2 * width, values.shape[1]), [0])
    extra = [_BEND_PENALTY if t.shape else -_LAST_STEP_BONUS * (t.lag == 1) for t in terms]
    penalties = np.log(len(rows)) + np.log(max(width, 1)) + np.array(extra)
    level = Regression(np.empty((len(rows), 0)), response[rows])
    return select_terms(values, timeline, terms, rows, level, penalties)


def _least_squares(design: Floats, response: Floats, rows: Bools) -> tuple[Floats, Floats]:
    if not rows.any():
        return np.zeros(design.shape[1]), np.full(len(response), np.nan)
    centred, response = design - design[rows].mean(axis=0), response - response[rows].mean()
    weights = Regression(design[rows], response[rows]).coefficients[:, 0]
    errors = response - centred @ weights
    # What is left of an exact rule is rounding error, and must not be blown up into a signal.
    return weights, errors * (errors[rows].std() > 1e-6)
