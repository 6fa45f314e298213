"""The terms under consideration, with their cross-products and the best model among them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.model.search import limits
from lagwise.model.search.design import Design, weigh
from lagwise.stats.least_squares import group_sums, inner_products
from lagwise.stats.selection import Stepwise
from lagwise.stats.terms import Term

_SPARE_COLUMNS = 200
# Rows of a power of two would all compete for the same lines of the cache.
_ROWS_PER_PIECE = 16_400

# Pieces of the span, each with its (columns, rows).
Pieces = Iterable[tuple[slice, Floats]]


class WorkingSet:
    """Columns 0 to `first` - 1 are the response and the covariates; then come the terms.

    A new term costs only its own cross-products. The columns are held in memory on the rows that
    are searched, and formed a piece at a time on a longer table.

    Attributes
    ----------
    model
        The regression of the response on the columns that have been selected.
    log_priors, penalties
        Of each column.
    columns_of
        The columns that read each cause.
    """

    def __init__(self, design: Design, terms: Iterable[Term], start: Iterable[Term] = ()) -> None:
        self.design, self.first = design, design.n_fixed
        self.position: dict[Term, int] = {}
        self.terms: list[Term] = []
        self.columns_of: dict[int, list[int]] = {}
        self.log_priors = np.full(self.first, -np.inf)
        self.penalties = np.array([np.inf] + [-np.inf] * (self.first - 1))
        self.freedom = len(design.rows) - design.n_intercepts
        room = min(max(self.freedom // limits.ROWS_PER_TERM, 2), limits.MOST_TERMS)
        self.most = self.first - 1 + room
        self._holds = design.source is design.library.searched
        self._held = np.empty((0, len(design.roots)))
        self._gram, self._sums = np.empty((0, 0)), np.empty((0, len(design.group_weights)))
        self._residuals: tuple[list[int], Floats] | None = None
        start = list(start)
        self._admit([*start, *terms])
        self._select([self.position[term] for term in start])

    def extend(self, terms: Iterable[Term]) -> bool:
        """Admit more terms and select again. True if the model changed."""
        before = self.chosen_columns()
        if self._admit(terms):
            self._select(before)
        return set(self._chosen) != set(before)

    def term(self, column: int) -> Term:
        return self.terms[column - self.first]

    def chosen_columns(self) -> list[int]:
        """The model's terms, the strongest first."""
        return self._chosen

    def chosen_terms(self) -> list[Term]:
        return [self.term(column) for column in self._chosen]

    def alternatives(self) -> list[Term]:
        """The terms best able to replace one of the model's. They keep the tests honest."""
        model, chosen = self.model, np.flatnonzero(self.model.chosen)
        pivots, loadings = -model.table[chosen, chosen][:, None], model.table[chosen]
        # The gain of each column if one chosen column were dropped first.
        cross = model.table[0] + loadings * loadings[:, :1] / pivots
        spread = np.abs(model.table.diagonal()) + loadings**2 / pivots + 1e-9 * model.spreads
        gains = (cross**2 / spread).max(axis=0, initial=0) * model.freedom / model.error
        profit = np.where(model.chosen, -np.inf, gains - np.maximum(self.penalties, 0))
        best = np.argsort(-profit[self.first :], kind="stable")[: limits.ALTERNATIVES]
        return [self.terms[k] for k in np.sort(best)]

    def combine(self, coefficients: Floats) -> Iterator[tuple[slice, Floats]]:
        """Weighted and centred (combinations, rows) of the columns, a piece of the span at once."""
        design, used = self.design, np.asarray(coefficients.any(axis=0))
        levels = coefficients @ self._means
        if not self._holds:
            used[: self.first] = True
            parts = self._pieces([self.term(k) for k in np.flatnonzero(used)[self.first :]])
        else:
            # Reading the unused columns too is quicker than copying many used ones.
            used |= 3 * used.sum() > len(used)
            held = self._held[: len(used)]
            parts = [(slice(None), held if used.all() else held[used])]
        for piece, matrix in parts:
            combined = coefficients[:, used] @ matrix
            level = levels.take(design.groups[piece], axis=1) if levels.shape[1] > 1 else levels
            combined -= level * design.roots[piece]
            yield piece, combined

    def residuals(self) -> Floats:
        """The weighted residuals over the span, 0 on the rows that are left out."""
        chosen = self.model.chosen.nonzero()[0].tolist()
        if self._residuals is None or self._residuals[0] != chosen:
            pieces = self.combine(self.model.remainder([0]))
            self._residuals = chosen, np.concatenate([combined[0] for _, combined in pieces])
        return self._residuals[1]

    def regressors(self, places: Ints) -> Floats:
        """The model's weighted and centred (columns, rows), at some places of the span."""
        chosen, design = np.flatnonzero(self.model.chosen), self.design
        levels = self._means[chosen].take(design.groups[places], axis=1) * design.roots[places]
        held = [self._held[column][places] for column in chosen]
        return np.reshape(held, levels.shape) - levels

    def _admit(self, terms: Iterable[Term]) -> bool:
        new = [term for term in dict.fromkeys(terms) if term not in self.position]
        if not new:
            return False
        cause_of = self.design.cause_of
        for column, term in enumerate(new, start=self.first + len(self.terms)):
            self.position[term] = column
            causes = {cause_of[term.column], cause_of[term.partner if term.is_product else term[0]]}
            for cause in causes:
                self.columns_of.setdefault(int(cause), []).append(column)
        self.terms += new
        log_priors, penalties = zip(*(weigh(self.design, term) for term in new), strict=True)
        self.log_priors = np.concatenate([self.log_priors, log_priors])
        self.penalties = np.concatenate([self.penalties, penalties])
        self._border(new)
        self._means = self._sums / np.maximum(self.design.group_weights, 1e-300)
        return True

    def _border(self, new: list[Term]) -> None:
        """Add the new terms' cross-products with all the columns."""
        design, old, size = self.design, len(self._gram), self.first + len(self.terms)
        gram, sums = np.zeros((size, size)), np.zeros((size, self._sums.shape[1]))
        gram[:old, :old], sums[:old] = self._gram, self._sums
        for piece, matrix in self._with(new) if self._holds else self._pieces(self.terms):
            block, groups = matrix[old:], design.groups[piece]
            gram[:old, old:] += inner_products(matrix[:old], block)
            gram[old:, old:] += block @ block.T
            sums[old:] += group_sums(block.T, groups, sums.shape[1], design.roots[piece]).T
        gram[old:, :old] = gram[:old, old:].T
        self._gram, self._sums = gram, sums

    def _with(self, new: list[Term]) -> Pieces:
        """The held columns, to which the new terms' are added."""
        old, size = len(self._gram), self.first + len(self.terms)
        if size > len(self._held):
            # Room that is never written to costs no memory.
            room = np.empty((size + _SPARE_COLUMNS, self._held.shape[1]))
            room[:old], self._held = self._held[:old], room
        self.design.matrix(new, slice(None), fixed=not old, out=self._held[old:size])
        return [(slice(None), self._held[:size])]

    def _pieces(self, terms: list[Term]) -> Pieces:
        """The fixed columns and `terms`, formed afresh. Each piece overwrites the last."""
        length = len(self.design.roots)
        room = np.empty((self.first + len(terms), _ROWS_PER_PIECE))
        for start in range(0, length, _ROWS_PER_PIECE):
            piece = slice(start, start + _ROWS_PER_PIECE)
            yield piece, self.design.matrix(terms, piece, True, room[:, : length - start])

    def _select(self, start: list[int]) -> None:
        self.model = Stepwise(self._gram - self._means @ self._sums.T, self.freedom)
        self.model.add_all([*range(1, self.first), *start])
        self.model.select(self.penalties, self.most)
        chosen = np.flatnonzero(self.model.chosen[self.first :]) + self.first
        self._chosen = chosen[np.argsort(-self.model.gains()[chosen], kind="stable")].tolist()
