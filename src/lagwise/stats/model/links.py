"""Reading each link's delay, sign, slope and curve from the equations.

One coefficient can mislead. If y = -x + u and u is persistent, the regression of y has -1 on x and
a positive coefficient on the x before, which only takes back what y's own past passes on. So a
pulse in the cause is passed through the effect's own past, and a lag counts for the smaller of its
coefficient and that response, or for nothing if the two disagree. Nor is a lag the main one if it
only takes back what an earlier one did, as the second lag of a change does.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.stats.model.atoms import Atoms
from lagwise.stats.model.columns import ModelColumns, typical_values
from lagwise.stats.model.equation import Equation
from lagwise.stats.signs import sign_if_monotone

COVERAGE = 0.95
# A lag is listed if it has this share of the main lag's size.
_NOTABLE = 0.2
# A lag takes back an earlier one of the other sign if that has this share of its size.
_TAKEN_BACK = 0.75
_CURVE_POINTS = 25

_PROFILE: dict[str, type] = {
    **dict.fromkeys(("cause", "effect", "lag"), int),
    **dict.fromkeys(("size", "sign", "response", "slope", "slope_low", "slope_high"), float),
    **dict.fromkeys(("main", "notable"), bool),
}


@dataclass(frozen=True, eq=False)
class LinkReadings:
    """What the equations say of each pair of series that they link.

    Attributes
    ----------
    profile
        A row for each cause, effect and lag that has a term. `size` is the standard deviation of
        what the cause adds at that lag, in those of the effect. `response` is the effect's direct
        response to a pulse of one unit, and `slope` the change for one unit more with all else
        equal; both are in the user's units, and NaN for categories. `sign` is NaN too where the
        curve turns back. `main` marks one row of each pair, and `notable` those worth listing.
    """

    profile: dict[str, Array]

    def matrices(self, n_series: int) -> dict[str, Floats]:
        """(cause, effect) lag, sign, slope, slope_low and slope_high; NaN where there is none."""
        main = {name: column[self.profile["main"]] for name, column in self.profile.items()}
        matrices = {}
        for name in ("lag", "sign", "slope", "slope_low", "slope_high"):
            matrices[name] = np.full((n_series, n_series), np.nan)
            meant = ~np.isnan(main["sign"]) | (name == "lag")
            matrices[name][main["cause"], main["effect"]] = np.where(meant, main[name], np.nan)
        return matrices

    def lags(self, strength: Floats) -> dict[str, Array]:
        """The notable lags, with a pair's (cause, effect) `strength` shared out by their sizes."""
        rows = {name: column[self.profile["notable"]] for name, column in self.profile.items()}
        cause, effect, main = rows["cause"], rows["effect"], rows["main"]
        largest = np.ones(strength.shape)
        largest[cause[main], effect[main]] = np.maximum(rows["size"][main], 1e-300)
        share = np.minimum(rows["size"] / largest[cause, effect], 1.0)
        shared = strength[cause, effect] * share
        return {"cause": cause, "effect": effect, "lag": rows["lag"], "strength": shared}


def read_links(columns: ModelColumns, equations: Iterable[Equation]) -> LinkReadings:
    """Describe every other series that the equations read. Hidden drivers are left out."""
    found = [_read(columns, one) for one in equations if not columns.hidden[one.response]]
    rows: dict[str, Array] = {
        name: np.concatenate([np.empty(0, kind), *(one[name] for one in found)]).astype(kind)
        for name, kind in {**_PROFILE, "error": float, "echo": bool}.items()
        if name not in ("main", "notable")
    }
    # A size is discounted by its standard error, and rounding must not decide between equals.
    size, error = rows["size"], rows.pop("error")
    weight = size**2 / (size + error + 1e-300) * (1 - 1e-6 * rows["lag"]) * ~rows.pop("echo")
    # Of the several columns of a categorical series, the largest stands for each lag.
    order = np.lexsort((rows["lag"], -weight, rows["cause"], rows["effect"]))
    keys = np.c_[rows["effect"], rows["cause"], rows["lag"]][order]
    order = order[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
    rows, error = {name: column[order] for name, column in rows.items()}, error[order]
    main = (np.diff(rows["cause"], prepend=-1) != 0) | (np.diff(rows["effect"], prepend=-1) != 0)
    pair = np.cumsum(main) - 1
    cut = -special.ndtri((1 - COVERAGE) / 2 / np.bincount(pair)[pair])
    large = rows["size"] >= np.maximum(_NOTABLE * rows["size"][main][pair], cut * error)
    return LinkReadings(rows | {"main": main, "notable": main | large})


def _read(columns: ModelColumns, equation: Equation) -> dict[str, Array]:
    """A row for each (lag, column) of another series that the equation reads."""
    chosen, equation = len(equation.terms), equation.wide
    atoms = Atoms.of(equation.terms, equation.response)
    atom, column, lag, gradient = atoms.gradients(columns.grid)
    read, slot = np.unique(column, return_inverse=True)
    shape = (int(lag.max(initial=0)) + 1, len(read))
    cell = np.ravel_multi_index((lag, slot), shape) if len(read) else slot
    term, cells = atoms.term[atom], shape[0] * shape[1]
    slopes = np.bincount(cell, gradient * equation.coefficients[term], cells).reshape(shape) + 0.0
    spreads, (one, other) = gradient * equation.errors[term], np.nonzero(cell[:, None] == cell)
    products = spreads[one] * spreads[other] * equation.correlation[term[one], term[other]]
    variances = np.bincount(cell[one], products, cells).reshape(shape)
    own_past = slopes[:, read == equation.response].sum(axis=1)

    points, curves, scatter = _curves(columns, equation, atoms, read, shape)
    passed, responses = _through(own_past, curves), _through(own_past, slopes)
    direct = np.mean(curves**2, axis=2)
    shared = np.where(np.sum(curves * passed, axis=2) > 0, np.mean(passed**2, axis=2), 0.0)
    joint = _joint_variances(columns, equation, atoms, read, shape)
    line = np.mean(curves * points, axis=2)
    sign = sign_if_monotone(line, line**2 / (np.mean(points**2, axis=1) + 1e-30), direct + joint)

    effect, cause = columns.owner[equation.response], columns.owner[read]
    listed = np.zeros(shape, dtype=bool)
    telling = ~atoms.in_level[atom] & (term < chosen)
    listed[lag[telling], slot[telling]] = True
    listed &= (cause != effect) & ~columns.hidden[read]
    numeric = (columns.code[read] < 0) & (columns.code[equation.response] < 0)
    unit = np.where(numeric, columns.unit[equation.response] / columns.unit[read], np.nan)
    # The mean of a curve's slope over the rows has a sampling error of its own.
    margin = np.sqrt(np.maximum(variances, 0.0) + scatter / equation.freedom) * t_cut(equation)
    size = np.sqrt(np.minimum(direct, shared) + joint)
    signed = np.nan_to_num(sign) * size
    opposed = np.where(signed > 0, -np.minimum.accumulate(signed), np.maximum.accumulate(signed))
    beside = np.pad(size, ((1, 1), (0, 0)))
    table = {
        "cause": cause,
        "effect": effect,
        "lag": np.arange(shape[0])[:, None],
        # Of a mean's equal lags, the middle one is the best guess.
        "size": size + 1e-5 * np.minimum(size, np.minimum(beside[2:], beside[:-2])),
        "error": np.sqrt(np.maximum(variances, 0.0)) * columns.grid[read].std(axis=1),
        "sign": np.where(numeric, sign, np.nan),
        "echo": (signed != 0) & (opposed >= _TAKEN_BACK * size),
        "response": responses * unit,
        "slope": slopes * unit,
        "slope_low": (slopes - margin) * unit,
        "slope_high": (slopes + margin) * unit,
    }
    return {name: np.broadcast_to(values, shape)[listed] for name, values in table.items()}


def _joint_variances(
    columns: ModelColumns, equation: Equation, atoms: Atoms, read: Ints, shape: tuple[int, int]
) -> Floats:
    """By lag and column: its half of the variance of the products that it is in.

    Products with neighbouring lags of a persistent partner can all but cancel.
    """
    joint, paired = np.zeros(shape), atoms.take(atoms.products)
    ends = np.array([[paired.column, paired.lag], [paired.partner, paired.partner_lag]])
    (column, lag), (partner, back) = np.hstack(list(ends)), np.hstack(list(ends[::-1]))
    sizes = np.tile(equation.coefficients[paired.term], 2)
    alike = (column[:, None] == column) & (lag[:, None] == lag) & (partner[:, None] == partner)
    together = alike * columns.persistence[partner] ** np.abs(back[:, None] - back)
    np.add.at(joint, (lag, np.searchsorted(read, column)), sizes * (together @ sizes) / 2)
    return np.maximum(joint, 0.0)


def _curves(
    columns: ModelColumns, equation: Equation, atoms: Atoms, read: Ints, shape: tuple[int, int]
) -> tuple[Floats, Floats, Floats]:
    """Centred points of each column, the curves on them by lag, and their slopes' variances."""
    single = atoms.take(~atoms.products & (equation.coefficients[atoms.term] != 0))
    weights = (single.tap * equation.coefficients[single.term])[:, None]
    where, grid = (single.lag, np.searchsorted(read, single.column)), columns.grid[read]
    if not single.curved.any():
        grid = grid.std(axis=1)[:, None] * [-1.0, 1.0]
    curves, slopes = np.zeros((2, *shape, grid.shape[1]))
    np.add.at(curves, where, weights * single.bend(grid[where[1]]))
    if single.curved.any():
        np.add.at(slopes, where, weights * single.slopes_at(columns.grid[single.column]))
    centred = grid - grid.mean(axis=1, keepdims=True)
    return centred, curves - curves.mean(axis=2, keepdims=True), slopes.var(axis=2)


def _through(own_past: Floats, pushes: Floats) -> Floats:
    """The response to `pushes`, by lag, of a series with these slopes in its own past."""
    response = pushes.copy()
    for lag in range(1, len(response)):
        response[lag] += np.tensordot(own_past[lag:0:-1], response[:lag], axes=1)
    return response


def t_cut(equation: Equation) -> float:
    return float(special.stdtrit(equation.freedom, (1 + COVERAGE) / 2))


def response_curves(
    columns: ModelColumns, equations: Iterable[Equation], lag: Floats, wanted: Bools
) -> dict[str, Array]:
    """Cause, effect, value, response, low and high, in the user's units.

    For each `wanted` (cause, effect) pair of numeric series: what the cause adds to the effect at
    their `lag`, compared with its average, across the cause's typical values.
    """
    points = min(_CURVE_POINTS, columns.grid.shape[1])
    parts: list[Floats] = [np.empty((6, 0))]
    for equation in equations:
        response, effect = equation.response, columns.owner[equation.response]
        if columns.hidden[response] or columns.code[response] >= 0:
            continue
        wide = equation.wide
        atoms, covariance = Atoms.of(wide.terms, response), wide.covariance
        for column in np.unique(equation.terms[:, 0]):
            cause = columns.owner[column]
            if columns.hidden[column] or not (columns.continuous[column] and wanted[cause, effect]):
                continue
            own = (atoms.column == column) & (atoms.lag == lag[cause, effect]) & ~atoms.products
            if not wide.coefficients[atoms.term[own]].any():
                continue
            mine, grid = atoms.take(own), typical_values(columns.grid[[column]], points)[0]
            basis = mine.bend(np.tile(grid, (len(mine), 1))) * mine.tap[:, None]
            basis = (basis - basis.mean(axis=1, keepdims=True)) * columns.unit[response]
            curve = wide.coefficients[mine.term] @ basis
            spread = np.sum(basis * (covariance[np.ix_(mine.term, mine.term)] @ basis), axis=0)
            margin = t_cut(equation) * np.sqrt(np.maximum(spread, 0.0))
            values = columns.origin[column] + columns.unit[column] * grid
            rows = cause, effect, values, curve, curve - margin, curve + margin
            parts.append(np.array(np.broadcast_arrays(*rows)))
    names, table = ("cause", "effect", "value", "response", "low", "high"), np.hstack(parts)
    return {
        name: row.astype(int) if name in names[:2] else row
        for name, row in zip(names, table, strict=True)
    }
