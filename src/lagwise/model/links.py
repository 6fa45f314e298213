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
from scipy import sparse

from lagwise.arrays import Array, Floats, Ints, joined
from lagwise.limits import pair_float
from lagwise.model.atoms import Atoms
from lagwise.model.columns import ModelColumns
from lagwise.model.equation import Equation
from lagwise.model.estimates import Estimates, bonferroni_cut, matches
from lagwise.stats.dependence import sign_if_monotone

# A lag is listed if it has this share of the main lag's size.
_NOTABLE = 0.2
# A lag takes back an earlier one of the other sign if that has this share of its size.
_TAKEN_BACK = 0.75
_EQUATIONS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class LinkSummary:
    """What the equations say of each pair of series that they link.

    Attributes
    ----------
    profile
        A row for each cause, effect and lag that has a term. `size` is the standard deviation of
        what the cause adds at that lag, in those of the effect. `slope` is the change for one
        unit more with all else equal, in the user's units, and NaN for categories. `sign` is NaN
        too where the curve turns back. `main` marks one row of each pair, `notable` those worth
        listing, and `corrects` those that clearly only correct for the effect's own past.
    """

    profile: dict[str, Array]

    def matrix(self, name: str, n_series: int) -> Floats:
        """(cause, effect) lag, sign, slope, slope_low or slope_high; NaN where there is none."""
        main = {name: column[self.profile["main"]] for name, column in self.profile.items()}
        matrix = np.full((n_series, n_series), np.nan, pair_float(n_series))
        meant = ~np.isnan(main["sign"]) | (name == "lag")
        matrix[main["cause"], main["effect"]] = np.where(meant, main[name], np.nan)
        return matrix

    def matrices(self, n_series: int) -> dict[str, Floats]:
        names = "lag", "sign", "slope", "slope_low", "slope_high"
        return {name: self.matrix(name, n_series) for name in names}

    def lags(self, strength: Floats) -> dict[str, Array]:
        """The notable lags, with a pair's (cause, effect) `strength` shared out by their sizes."""
        rows = {name: column[self.profile["notable"]] for name, column in self.profile.items()}
        cause, effect, main = rows["cause"], rows["effect"], rows["main"]
        largest = np.zeros(strength.shape)
        largest[cause[main], effect[main]] = np.maximum(rows["size"][main], 1e-300)
        share = np.minimum(rows["size"] / largest[cause, effect], 1.0)
        shared = strength[cause, effect] * share
        return {"cause": cause, "effect": effect, "lag": rows["lag"], "strength": shared}


def read_links(columns: ModelColumns, equations: Iterable[Equation]) -> LinkSummary:
    """Describe every other series that the equations read. Hidden drivers are left out."""
    seen = [one for one in equations if not columns.hidden[one.response]]
    found = [
        _LagTable(columns, Estimates(seen[k : k + _EQUATIONS_AT_ONCE])).rows()
        for k in range(0, max(len(seen), 1), _EQUATIONS_AT_ONCE)
    ]
    rows = joined(found)
    # A size is discounted by its standard error, and rounding must not decide between equals.
    size = rows["size"]
    weight = (
        size**2 / (size + rows["error"] + 1e-300) * (1 - 1e-6 * rows["lag"]) * ~rows.pop("echo")
    )
    order = np.lexsort((rows["lag"], -weight, rows["cause"], rows["effect"]))
    link = rows["effect"] * len(columns) + rows["cause"]
    if len(columns.categorical):
        # Of the several columns of a categorical series, the largest stands for each lag.
        keys = np.c_[link, rows["lag"]][order]
        order = order[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
    rows = {name: column[order] for name, column in rows.items()}
    main = np.diff(link[order], prepend=-1) != 0
    pair = np.cumsum(main) - 1
    cut = bonferroni_cut(np.bincount(pair)[pair])
    least = cut * rows.pop("error")
    notable = main | (rows["size"] >= np.maximum(_NOTABLE * rows["size"][main][pair], least))
    corrects = ~notable & (rows.pop("coefficient") - rows["size"] >= least)
    # The main lag was picked for its size, so it may only stand in for another, and have no slope.
    unsure = rows.pop("unsure") & main
    rows["slope_low"][unsure] = np.minimum(rows["slope_low"][unsure], 0.0)
    rows["slope_high"][unsure] = np.maximum(rows["slope_high"][unsure], 0.0)
    return LinkSummary(rows | {"main": main, "notable": notable, "corrects": corrects})


class _LagTable:
    """Arrays of (lags, links), where a link is an equation and another series' column in it."""

    def __init__(self, columns: ModelColumns, estimates: Estimates) -> None:
        self.columns, self.estimates, atoms = columns, estimates, estimates.atoms
        atom, column, lag, gradient = atoms.gradients(columns.grid)
        term, response = atoms.term[atom], atoms.response[atom]
        telling = ~atoms.in_level[atom] & estimates.chosen[term] & ~columns.hidden[column]
        telling &= columns.owner[column] != columns.owner[response]
        self._keys = np.unique(self._key(term, column)[telling])
        self.equation, self.column = np.divmod(self._keys, len(columns))
        self.shape = (int(lag[telling].max(initial=0)) + 2, len(self._keys))
        inside, cell = self._cells(term, column, lag)
        self.listed, self.read = np.zeros((2, *self.shape), dtype=bool)
        self.listed.flat[cell[telling[inside]]] = self.read.flat[cell] = True
        sums = estimates.sums(cell, term[inside], gradient[inside], self.listed.size)
        self.slopes, self.variances, self.z_if_all = (one.reshape(self.shape) for one in sums)
        own = (column == response) & (lag < self.shape[0])
        own_past = np.zeros((self.shape[0], len(estimates.responses)))
        slopes = gradient[own] * estimates.coefficients[term[own]]
        np.add.at(own_past, (lag[own], estimates.equation[term[own]]), slopes)
        self.own_past = own_past[:, self.equation]

    def rows(self) -> dict[str, Array]:
        """A row for each lag of each link that has a term."""
        columns, column = self.columns, self.column
        response = self.estimates.responses[self.equation]
        spread = columns.grid.std(axis=1)
        points, curves = self._curves(spread)
        passed, joint = self._through_own_past(curves), self._joint_variances()
        direct, line = np.mean(curves**2, axis=2), np.mean(curves * points, axis=2)
        shared = np.where(np.sum(curves * passed, axis=2) > 0, np.mean(passed**2, axis=2), 0.0)
        sign = sign_if_monotone(line, line**2 / (spread[column] ** 2 + 1e-30), direct + joint)
        size = np.sqrt(np.minimum(direct, shared) + joint)
        signed = np.nan_to_num(sign) * size
        opposed = np.where(
            signed > 0, -np.minimum.accumulate(signed), np.maximum.accumulate(signed)
        )
        beside = np.pad(size, ((1, 1), (0, 0)))
        numeric = (columns.code[column] < 0) & (columns.code[response] < 0)
        unit = np.where(numeric, columns.unit[response] / columns.unit[column], np.nan)
        # The best line through a curve depends on which values of the cause happened to occur.
        power = spread[column, None] ** 2 + 1e-30
        scatter = np.mean(
            (points * (curves - points * line[..., None] / power) / power) ** 2, axis=2
        )
        margin = np.sqrt(self.variances + scatter / self.estimates.freedom[self.equation])
        margin *= self.estimates.t_cuts[self.equation]
        table = {
            "cause": columns.owner[column],
            "effect": columns.owner[response],
            "lag": np.arange(self.shape[0])[:, None],
            # Of a mean's equal lags, the middle one is the best guess.
            "size": size + 1e-5 * np.minimum(size, np.minimum(beside[2:], beside[:-2])),
            "coefficient": np.abs(self.slopes) * spread[column],
            "error": np.sqrt(self.variances) * spread[column],
            "sign": np.where(numeric, sign, np.nan),
            "echo": (signed != 0) & (opposed >= _TAKEN_BACK * size),
            "unsure": np.abs(self.z_if_all) < bonferroni_cut(self.read.sum(axis=0)),
            "slope": self.slopes * unit,
            "slope_low": (self.slopes - margin) * unit,
            "slope_high": (self.slopes + margin) * unit,
        }
        return {name: np.broadcast_to(v, self.shape)[self.listed] for name, v in table.items()}

    def _key(self, term: Ints, column: Ints) -> Ints:
        return self.estimates.equation[term] * len(self.columns) + column

    def _cells(self, term: Ints, column: Ints, lag: Ints) -> tuple[Ints, Ints]:
        """Which of these variables are in the table, and their flat positions."""
        keys = self._key(term, column)
        link = np.searchsorted(self._keys, keys)
        inside = np.flatnonzero((np.append(self._keys, -1)[link] == keys) & (lag < self.shape[0]))
        return inside, lag[inside] * self.shape[1] + link[inside]

    def _fitted(self, products: bool) -> Atoms:
        atoms = self.estimates.atoms
        return atoms.take((atoms.products == products) & self.estimates.chosen[atoms.term])

    def _curves(self, spread: Floats) -> tuple[Floats, Floats]:
        """Centred points of each column, and the curves on them by lag."""
        single = self._fitted(products=False)
        inside, cell = self._cells(single.term, single.column, single.lag)
        single = single.take(inside)
        grid = self.columns.grid if single.curved.any() else np.outer(spread, [-1.0, 1.0])
        weights = single.tap * self.estimates.coefficients[single.term]
        add_up = sparse.coo_array(
            (weights, (cell, np.arange(len(cell)))), (self.listed.size, len(cell))
        )
        shape, points = (*self.shape, grid.shape[1]), grid[single.column]
        curves, points = (add_up @ single.bend(points)).reshape(shape), grid[self.column]
        points -= points.mean(axis=1, keepdims=True)
        return points, curves - curves.mean(axis=2, keepdims=True)

    def _joint_variances(self) -> Floats:
        """A variable's half of the variance of the products that it is in.

        Products with neighbouring lags of a persistent partner can all but cancel.
        """
        paired = self._fitted(products=True)
        ends = np.array([[paired.column, paired.lag], [paired.partner, paired.partner_lag]])
        term = np.tile(paired.term, 2)
        inside, cell = self._cells(term, *np.hstack(list(ends)))
        partner, back = np.hstack(list(ends[::-1]))[:, inside]
        sizes = self.estimates.coefficients[term[inside]]
        keys = cell * len(self.columns) + partner
        one, other = matches(keys, keys)
        together = self.columns.persistence[partner[one]] ** np.abs(back[one] - back[other])
        joint = np.bincount(cell[one], sizes[one] * sizes[other] * together / 2, self.listed.size)
        return np.maximum(joint, 0.0).reshape(self.shape)

    def _through_own_past(self, pushes: Floats) -> Floats:
        """Each effect's response to (lags, links, points) `pushes`."""
        response, backs = pushes.copy(), np.flatnonzero(self.own_past.any(axis=1))
        for lag in range(1, len(response)):
            back = backs[(backs > 0) & (backs <= lag)]
            response[lag] += np.einsum("bl,blp->lp", self.own_past[back], response[lag - back])
        return response
