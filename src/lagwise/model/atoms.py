"""Terms taken apart by lag, for the slopes of a model and for running many terms at once."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.terms import LINEAR, SHAPES, Term

_FILTERS = [np.array(shape.filter) for shape in SHAPES]
_TAPS, _WIDTHS = np.concatenate(_FILTERS), np.array([len(taps) for taps in _FILTERS])
_STARTS = np.cumsum(_WIDTHS) - _WIDTHS
_BENT, _LEVEL = np.array([(s.bend is not None, s.span > 0) for s in SHAPES]).T


@dataclass(frozen=True, eq=False)
class Atoms:
    """Each atom is `tap` × the bend of a column at a lag, or its product with a partner.

    A change or a mean is several atoms. `term` is the position of each atom's term.
    """

    term: Ints
    tap: Floats
    response: Ints
    column: Ints
    lag: Ints
    shape: Ints
    partner: Ints
    partner_lag: Ints

    @classmethod
    def of(cls, terms: Ints, responses: Ints | int) -> Atoms:
        sizes = _WIDTHS[terms[:, 2]]
        term = np.repeat(np.arange(len(terms)), sizes)
        back = np.arange(len(term)) - (np.cumsum(sizes) - sizes)[term]
        column, lag, shape, partner, partner_lag = terms[term].T
        tap = _TAPS[_STARTS[shape] + back]
        response = np.broadcast_to(responses, len(terms))[term]
        return cls(term, tap, response, column, lag + back, shape, partner, partner_lag)

    def __len__(self) -> int:
        return len(self.term)

    def take(self, which: Bools | Ints) -> Atoms:
        return Atoms(*(getattr(self, one.name)[which] for one in fields(self)))

    @cached_property
    def products(self) -> Bools:
        return np.asarray(self.partner >= 0)

    @cached_property
    def curved(self) -> Bools:
        """Which atoms are a bend or a product."""
        return self.products | _BENT[self.shape]

    @property
    def same_step(self) -> Bools:
        return np.asarray((self.lag == 0) | (self.products & (self.partner_lag == 0)))

    @property
    def in_level(self) -> Bools:
        """Which atoms belong to a long mean, which only follows a slowly moving level."""
        return np.asarray(_LEVEL[self.shape])

    @property
    def reach(self) -> Ints:
        return np.asarray(np.maximum(self.lag, self.partner_lag * self.products))

    def bend(self, values: Floats) -> Floats:
        """(atoms, ..) `values`, each row bent in place as its atom is."""
        for which, terms in self._curves:
            if not np.ndim(terms.partner):
                values[which] = terms._replace(column=which).evaluate(lambda k, _: values[k])
        return values

    def evaluate(self, window: Floats, bounds: Floats) -> Floats:
        """(atoms, paths) of atoms that are all `curved`, from (lags from 0, columns, paths).

        The columns are read within the (2, columns, 1) `bounds`.
        """

        def past(column: Ints, lag: Ints) -> Floats:
            return np.asarray(window[lag, column].clip(*bounds[:, column]))

        values = np.empty((len(self), window.shape[2]))
        for which, terms in self._curves:
            values[which] = terms.evaluate(past)
        return values

    def gradients(self, grid: Floats) -> tuple[Ints, Ints, Ints, Floats]:
        """The atom, column, lag and slope of the best line, for each variable that an atom reads.

        For a normal column that is the mean slope. For one that is mostly at one point, as rain is
        at 0, the mean slope would be that of the dry days.
        """
        slopes, paired = self.tap.copy(), self.products
        bent = self.curved & ~paired
        points = grid[self.column[bent]]
        centred = points - points.mean(axis=1, keepdims=True)
        slopes[bent] *= np.sum(self.take(bent).bend(points) * centred, axis=1)
        slopes[bent] /= np.sum(centred**2, axis=1) + 1e-300
        ends = np.array([self.partner[paired], self.column[paired]])
        means, alike = grid[ends].mean(axis=2), ends[0] == ends[1]
        # Two lags of a smooth column multiply to about its square, and share that one's line.
        centred = grid[ends[0, alike]] - means[0, alike, None]
        means[:, alike] += np.sum(centred**3, axis=1) / (2 * np.sum(centred**2, axis=1) + 1e-300)
        slopes[paired] *= means[0]
        return (
            np.r_[np.arange(len(self)), np.flatnonzero(paired)],
            np.r_[self.column, self.partner[paired]],
            np.r_[self.lag, self.partner_lag[paired]],
            np.r_[slopes, means[1]],
        )

    @cached_property
    def _curves(self) -> list[tuple[Any, Term]]:
        """The atoms of each bend, and the products, each as one term whose fields are arrays."""
        kinds, found = np.where(self.products, -1, self.shape), []
        for kind in np.unique(kinds[self.curved]).tolist():
            which = np.flatnonzero(kinds == kind)
            parts: list[Any] = [self.column[which], self.lag[which], max(kind, LINEAR)]
            parts += [self.partner[which], self.partner_lag[which]] if kind < 0 else []
            found.append((which, Term(*parts)))
        return found
