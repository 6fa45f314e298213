"""More on each link: its curve, its net effect over lags, and what each category adds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.stats.model.columns import ModelColumns, typical_values
from lagwise.stats.model.equation import Equation
from lagwise.stats.model.estimates import Estimates, matches

_CURVE_POINTS = 25


def response_curves(
    columns: ModelColumns, equations: Sequence[Equation], lag: Floats, wanted: Bools
) -> dict[str, Array]:
    """Cause, effect, value, response, low and high, in the user's units.

    For each `wanted` (cause, effect) pair of numeric series: what the cause adds to the effect at
    their `lag`, compared with its average, across the cause's typical values.
    """
    numeric = ~columns.hidden & (columns.code < 0)
    estimates = Estimates([one for one in equations if numeric[one.response]])
    atoms = estimates.atoms
    pair = columns.owner[atoms.column], columns.owner[atoms.response]
    drawn = (numeric & columns.continuous)[atoms.column] & ~atoms.products
    atoms = atoms.take(drawn & wanted[pair] & (atoms.lag == lag[pair]))
    keys = atoms.response * len(columns) + atoms.column
    links = np.unique(keys[estimates.chosen[atoms.term]])
    atoms, keys = atoms.take(fitted := np.isin(keys, links)), keys[fitted]
    points = min(_CURVE_POINTS, columns.grid.shape[1])
    grid = typical_values(columns.grid, points)
    basis = atoms.bend(grid[atoms.column]) * (atoms.tap * columns.unit[atoms.response])[:, None]
    basis -= basis.mean(axis=1, keepdims=True)
    row = np.searchsorted(links, keys)[:, None] * points + np.arange(points)
    bands = estimates.intervals(
        row.ravel(), np.repeat(atoms.term, points), basis.ravel(), len(links) * points
    )
    response, column = np.divmod(links, len(columns))
    return {
        "cause": np.repeat(columns.owner[column], points),
        "effect": np.repeat(columns.owner[response], points),
        "value": (columns.origin[:, None] + columns.unit[:, None] * grid)[column].ravel(),
        **dict(zip(("response", "low", "high"), bands, strict=True)),
    }


def slope_sums(
    columns: ModelColumns, equations: Sequence[Equation], variables: Ints, weights: Floats
) -> Floats:
    """(3, sums): weighted sums of mean slopes, with their intervals, in the effect's units.

    `variables` is (4, slopes): the sum that each slope is part of, its response, column and lag.
    """
    row, *variable = variables
    estimates = Estimates([one for one in equations if one.response in variable[0]])
    atom, column, lag, gradient = estimates.atoms.gradients(columns.grid)
    shape = (len(columns), len(columns), max(lag.max(initial=0), variable[2].max(initial=0)) + 1)
    read = np.ravel_multi_index((estimates.atoms.response[atom], column, lag), shape)
    slope, piece = matches(np.ravel_multi_index(tuple(variable), shape), read)
    weights = (weights * columns.unit[variable[0]])[slope] * gradient[piece]
    return estimates.intervals(
        row[slope], estimates.atoms.term[atom[piece]], weights, row.max(initial=-1) + 1
    )


def category_states(columns: ModelColumns, series: int) -> tuple[Ints, Ints, Floats]:
    """Each value of a discrete series, its columns, and their (values, columns) z-scores.

    The values are the codes of its categories, or 0 and 1 for the lower and higher of two.
    """
    own = np.flatnonzero(columns.owner == series)
    low, high = columns.two_values[own].T
    codes, states = columns.code[own], np.where(np.eye(len(own), dtype=bool), high, low)
    if codes[0] < 0:
        codes, states = np.arange(2), np.array([low, high])
    elif (reference := columns.reference[own[0]]) >= 0:
        codes, states = np.r_[codes, reference], np.vstack([states, low])
    return np.sort(codes), own, states[np.argsort(codes)]
