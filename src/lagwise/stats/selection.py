"""Choosing the terms of a regression by penalised likelihood.

`select_terms` chooses among listed terms. It reads the rows, through `forward_selection`, and
suits thousands of candidates. `Stepwise` reads only the cross-products of a few, and can also drop
a column, or refit without it, at almost no cost: `model.search` screens the whole library for it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dpotrf, dtrtri

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.regression import Regression
from lagwise.stats.terms import Term, term_matrix
from lagwise.stats.windows import Timeline

# A column with less than this share of its spread left is a combination of those in the model.
_COLLINEAR = 1e-9
# Errors below this share of the response's spread are rounding, and nothing explains them.
EXACT = 1e-11
# So many columns are swept more quickly together than one by one.
_LEAST_BLOCK = 12


def select_terms(
    values: Floats,
    timeline: Timeline,
    candidates: Sequence[Term],
    rows: Ints,
    null: Regression,
    penalties: Floats | float,
    *,
    most: int = 20,
    one_of_each: Iterable[Bools] = (),
    responses: int | slice = slice(None),
    known: Bools | slice = slice(None),
    padded: bool = False,
) -> list[Term]:
    """The `candidates` that are worth adding to a regression, in the order of their entry.

    Parameters
    ----------
    values, timeline, padded
        As for `term_matrix`. A gap counts as 0.
    null
        The regression on what is given in any case, at `rows`, with its weights and intercepts.
    penalties, most
        As for `forward_selection`.
    one_of_each
        Masks of the candidates. Of each, the best is added if none has earned its place.
    responses, known
        Which responses of `null` to explain, and on which of its rows.
    """
    matrix = np.nan_to_num(term_matrix(values, timeline, candidates, rows, padded), copy=False)
    matrix, errors = null.residualise(matrix)[known], null.residuals[known, responses]
    chosen = forward_selection(matrix, errors, penalties, most)
    for group in one_of_each:
        if not group[chosen].any():
            rest, only = Regression(matrix[:, chosen], errors), np.where(group, 0.0, np.inf)
            chosen += forward_selection(rest.residualise(matrix), rest.residuals, only, 1)
    return [candidates[k] for k in chosen]


def forward_selection(
    candidates: Floats,
    responses: Floats,
    penalties: Floats | float,
    most: int = 20,
) -> list[int]:
    """Add the best column while its gain exceeds its penalty.

    The gain is the fall in n·ln(error), summed over the responses.

    Parameters
    ----------
    candidates, responses
        (rows, candidates), and (rows, responses) or (rows,). Neither has gaps.
    penalties
        For each candidate, in units of χ². Minus infinity forces it in; plus infinity bars it.
    most
        How many may be chosen. It is also at most a fifth of the rows.

    Returns
    -------
    The positions of the chosen columns, in the order in which they were added.
    """
    rows = len(candidates)
    candidates = candidates - candidates.mean(axis=0)
    rest = (responses - responses.mean(axis=0)).reshape(rows, -1)
    left = np.einsum("tc,tc->c", candidates, candidates)
    floor, rounding = _COLLINEAR * left + 1e-12, EXACT * np.sum(rest**2, axis=0) + 1e-300
    basis = np.empty((max(min(most, rows // 5, len(left)), 0), rows))
    cross, errors = candidates.T @ rest, np.sum(rest**2, axis=0)
    chosen: list[int] = []
    for size in range(len(basis)):
        known, open_ = basis[:size], left > floor
        if (errors <= rounding).all() or not open_.any():
            break
        share = cross**2 / np.outer(np.maximum(left, floor), errors + rounding)
        gains = -(rows - size) * np.log(np.maximum(1 - share, EXACT))
        profit = np.where(open_, gains @ (errors > rounding) - penalties, -np.inf)
        best = int(profit.argmax())
        if profit[best] <= 0:
            break
        chosen.append(best)
        direction = candidates[:, best] - (known @ candidates[:, best]) @ known
        basis[size] = direction = direction / np.linalg.norm(direction)
        along, explained = direction @ candidates, direction @ rest
        rest = rest - np.outer(direction, explained)
        cross, errors = cross - np.outer(along, explained), np.sum(rest**2, axis=0)
        left = left - along**2
        left[best] = 0.0
    return chosen


class Stepwise:
    """A regression of column 0 on a changing subset of the other columns.

    With the chosen columns swept, `table[chosen, c]` holds the coefficients of any other
    column c on them, and `table[c, d]` the cross-product of what they leave of c and d.
    """

    def __init__(self, gram: Floats, rows: float) -> None:
        self.table = np.array(gram, order="F")
        self.spreads = np.diag(gram) + 1e-12 * rows
        self.rows = rows
        self.chosen, self.size = np.zeros(len(gram), dtype=bool), 0

    def copy(self) -> Stepwise:
        twin = object.__new__(Stepwise)
        vars(twin).update(vars(self))
        twin.table, twin.chosen = self.table.copy(order="F"), self.chosen.copy()
        return twin

    def among(self, columns: list[int]) -> Stepwise:
        """A regression on some columns that are not chosen, given all that are."""
        kept = [0, *columns]
        part = Stepwise(self.table[np.ix_(kept, kept)], self.freedom)
        part.spreads = self.spreads[kept]
        return part

    @property
    def error(self) -> float:
        return float(max(self.table[0, 0], 0.0) + EXACT * self.spreads[0])

    @property
    def freedom(self) -> float:
        return max(self.rows - self.size, 1.0)

    def can_add(self) -> Bools:
        return self.table.diagonal() > _COLLINEAR * self.spreads

    def gains(self) -> Floats:
        """For each column, twice the log-likelihood that it adds, or would add, to the model."""
        # The pivot of a chosen column is negative, so that dropping it raises the error.
        pivots = np.where(self.chosen | self.can_add(), self.table.diagonal(), np.inf)
        pivots[0], error = np.inf, self.error
        after = np.maximum(error - self.table[:, 0] ** 2 / pivots, EXACT * self.spreads[0])
        return self.freedom * np.abs(np.log(after / error))

    def toggle(self, column: int) -> None:
        """Add a column to the model, or take it out."""
        table = self.table
        pivot, line = table[column, column], table[:, column].copy()
        dger(-1 / pivot, line, line, a=table, overwrite_a=True)
        table[column, :] = table[:, column] = line / (-pivot if self.chosen[column] else pivot)
        table[column, column] = -1 / pivot
        self.size += -1 if self.chosen[column] else 1
        self.chosen[column] = not self.chosen[column]

    def add_all(self, columns: list[int] | range) -> None:
        """Add the columns in turn, but for those that the earlier ones determine."""
        if len(columns) >= _LEAST_BLOCK:
            self._add_block([column for column in columns if not self.chosen[column]])
        for column in columns:
            if (
                not self.chosen[column]
                and self.table[column, column] > _COLLINEAR * self.spreads[column]
            ):
                self.toggle(column)

    def _add_block(self, columns: list[int]) -> None:
        """Sweep at once as many of the leading columns as are independent."""
        factor, failed = dpotrf(self.table[np.ix_(columns, columns)], lower=True)
        sound = np.diag(factor) ** 2 > _COLLINEAR * self.spreads[columns]
        count = min(int(np.r_[sound, False].argmin()), failed - 1 if failed else len(columns))
        if not count:
            return
        columns, inverse = columns[:count], dtrtri(factor[:count, :count], lower=True)[0]
        along = inverse @ self.table[columns]
        self.table -= along.T @ along
        slopes = inverse.T @ along
        self.table[columns], self.table[:, columns] = slopes, slopes.T
        self.table[np.ix_(columns, columns)] = -inverse.T @ inverse
        self.chosen[columns], self.size = True, self.size + count

    def select(self, penalties: Floats, most: int) -> None:
        """Add and drop columns while the log-likelihood less their `penalties` improves.

        A penalty of minus infinity keeps a column in, and plus infinity keeps it out.
        """
        for _ in range(4 * most + 20):
            profit = self.gains() - penalties
            worst = int(np.where(self.chosen, profit, np.inf).argmin())
            if self.chosen[worst] and profit[worst] < -1e-6:
                self.toggle(worst)
                continue
            best = int(np.where(self.can_add(), profit, -np.inf).argmax())
            if not best or profit[best] <= 0 or self.size >= most:
                return
            self.toggle(best)

    def remainder(self, columns: list[int]) -> Floats:
        """(columns, all columns) weights that form what the model leaves of each of `columns`."""
        weights = -self.table.T.take(columns, axis=0) * self.chosen
        weights[np.arange(len(columns)), columns] = 1.0
        return weights
