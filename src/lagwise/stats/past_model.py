"""A small forecast of one series from the past, whose errors are what a cause must explain.

A surrogate breaks every tie between two series, also the cause's tie to the effect's past. So
a test by surrogates is fair only on the part of the effect that its past does not foretell.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.regression import Regression
from lagwise.stats.selection import forward_selection
from lagwise.stats.windows import Timeline, rows_despite_gaps, spread_sample

_MOST_CELLS, _MOST_ROWS, _LEAST_ROWS = 10_000_000, 20_000, 1_000
_BEND_CHARGE, _BEND_LIMIT = 4.0, 4.0


@dataclass(frozen=True, eq=False)
class PastModel:
    """A least-squares fit on a few chosen terms.

    Attributes:
        terms: (terms, 3): the input column, the lag and the power of each.
        design: (rows, terms and then chosen covariates), NaN before the start of a run.
        errors: (rows,), NaN where the response or the past is unknown.
        trusted: the rows whose error rests on no filled-in value that matters. Elsewhere another
            series could stand in for the hidden value, and look like a cause.
    """

    terms: Ints
    design: Floats
    weights: Floats
    errors: Floats
    trusted: Bools


def fit_past(
    response: Floats,
    inputs: Floats,
    timeline: Timeline,
    depth: int,
    powers: int = 1,
    covariates: Floats | None = None,
) -> PastModel:
    """Forecast `response` from lags 1 to `depth` of z-scored `inputs`, and their `powers`."""
    filled = timeline.fill_from_past(inputs)
    covariates = np.empty((len(response), 0)) if covariates is None else covariates
    terms, kept = _choose(response, filled, covariates, timeline, depth, powers)
    columns = [_raised(timeline.shift(filled[:, k], lag), power) for k, lag, power in terms]
    design = np.column_stack([*columns, covariates[:, kept]])
    trusted = ~np.isnan(response + design.sum(axis=1))
    weights, errors = _least_squares(design, response, trusted)
    if len(terms) and np.isnan(inputs).any():
        rows: Ints = np.flatnonzero(trusted)
        log_p = Regression(design[rows], response[rows]).log_p_values()[: len(terms), 0]
        variables = [[(column, lag)] for column, lag, _ in terms]
        rows = rows_despite_gaps(np.isnan(inputs), timeline, rows, variables, log_p)
        trusted = np.isin(np.arange(len(response)), rows)
        weights, errors = _least_squares(design, response, trusted)
    return PastModel(terms, design, weights, errors, trusted)


def _choose(
    response: Floats,
    filled: Floats,
    covariates: Floats,
    timeline: Timeline,
    depth: int,
    powers: int,
) -> tuple[Ints, Ints]:
    """The terms, and the covariates, that earn their place."""
    power, lag, column = np.indices((powers, depth, filled.shape[1])).reshape(3, -1)
    terms = np.column_stack([column, lag + 1, power + 1])
    rows = timeline.rows(depth)
    most = np.clip(_MOST_CELLS // max(len(terms), 1), _LEAST_ROWS, _MOST_ROWS)
    rows = spread_sample(rows[~np.isnan(response[rows])], int(most))
    if len(rows) < 5:
        return terms[:0], np.arange(0)
    past = timeline.window(filled, rows, range(1, depth + 1)).reshape(len(rows), -1)
    candidates = np.hstack([*(_raised(past, k + 1) for k in range(powers)), covariates[rows]])
    charges = np.r_[_BEND_CHARGE * (power > 0), np.zeros(covariates.shape[1])]
    charges += np.log(len(rows)) + np.log(max(filled.shape[1], 1))
    charges[: len(terms)] -= 3.0 * ((lag == 0) & (power == 0))  # the likeliest term of all
    chosen = np.array(forward_selection(candidates, response[rows], charges), dtype=int)
    return terms[chosen[chosen < len(terms)]], chosen[chosen >= len(terms)] - len(terms)


def _raised(values: Floats, power: int) -> Floats:
    if power == 1:
        return values
    limited = np.clip(values, -_BEND_LIMIT, _BEND_LIMIT)
    return limited * limited * (limited if power == 3 else 1.0)


def _least_squares(design: Floats, response: Floats, rows: Bools) -> tuple[Floats, Floats]:
    if not rows.any():
        return np.zeros(design.shape[1]), np.full(len(response), np.nan)
    centred, response = design - design[rows].mean(axis=0), response - response[rows].mean()
    weights = Regression(design[rows], response[rows]).coefficients[:, 0]
    errors = response - centred @ weights
    # What is left of an exact rule is rounding error, and must not be blown up into a signal.
    return weights, errors * (errors[rows].std() > 1e-6)
