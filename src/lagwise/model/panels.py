"""Taking Nickell's bias out of a model of many short trials.

A trial's own level is fitted from the same few rows as the lags, and so takes up part of each
error's aftermath: with five rows a trial, a persistence of 0.7 comes out as 0.2 (Nickell, 1981).
The model says how much that is, so the estimate is corrected until the two agree (Bun and Carree,
2005; Breitung, Kripfganz and Hayakawa, 2022).
"""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from lagwise.arrays import Floats
from lagwise.model.atoms import Atoms
from lagwise.model.data import LONG_TRIAL, ModelData
from lagwise.model.equation import Equation
from lagwise.model.recursion import Recursion
from lagwise.model.system import EquationSystem
from lagwise.stats.least_squares import group_sums
from lagwise.stats.regression import Regression
from lagwise.stats.terms import Term

_MOST_COLUMNS = 300
_ROUNDS, _SETTLED, _FURTHER_STEPS = 40, 2e-3, 20
Model = TypeVar("Model", bound=EquationSystem)


def has_short_trials(equation: Equation, columns: int) -> bool:
    """Whether this equation, in a model of so many columns, is one that gets corrected."""
    trials = len(equation.intercepts)
    return trials > 1 and equation.freedom < LONG_TRIAL * trials and columns <= _MOST_COLUMNS


def without_panel_bias(model: Model, source: ModelData) -> Model:
    short = [
        _WithinFit(one, source)
        for one in model.equations
        if len(one.terms) and has_short_trials(one, model.size)
    ]
    steps = max((len(one.overlaps) for one in short), default=0) + _FURTHER_STEPS
    for _ in range(_ROUNDS * bool(short)):
        responses = Recursion(model, linearised=True).respond(np.eye(model.size)[None], steps)[:, 0]
        aftermath = responses @ model.error_covariance()
        lagged = np.einsum("kce,jce->ckj", aftermath, responses)
        variogram = np.array(
            [_mean_square_change(lagged, h) for h in range(steps - _FURTHER_STEPS)]
        )
        variogram *= 1.0 if model.explained.all() else np.nan
        found = {one.response: one.corrected(aftermath, variogram) for one in short}
        before = model.coefficients
        model = replace(model, equations=tuple(found.get(e.response, e) for e in model.equations))
        if np.abs(model.coefficients - before).max() < _SETTLED:
            break
    return model


def _mean_square_change(products: Floats, apart: int) -> Floats:
    """Of each column, from the (columns, steps, steps) products of its responses to all errors."""
    difference = np.eye(products.shape[1]) - np.eye(products.shape[1], k=-apart)
    return np.asarray(np.sum(products * (difference.T @ difference), axis=(1, 2)))


class _WithinFit:
    """An equation that was fitted with a level for each trial.

    Attributes
    ----------
    overlaps
        For each distance, the pairs of rows that far apart in a trial, over that trial's rows.
    """

    def __init__(self, equation: Equation, source: ModelData) -> None:
        self._equation, self.response = equation, equation.response
        terms, timeline = [Term(*term) for term in equation.terms.tolist()], source.data.timeline
        rows, trials = source.rows_for(self.response, terms), len(equation.intercepts)
        design, trial = source.matrix(terms, rows), timeline.trial[rows]
        sizes = np.bincount(trial, minlength=trials)[:trials, None]
        fit = Regression(design, source.values[rows, self.response], groups=trial)
        self._inverse = fit.covariance(robust=False) / fit.variance[0]
        self._means = group_sums(design, trial, trial.max() + 1)[:trials] / np.maximum(sizes, 1)
        self._means[sizes[:, 0] == 0] = equation.means
        apart = np.arange(min(sizes.max(), 2 * LONG_TRIAL))
        self.overlaps = np.sum(np.maximum(sizes - apart, 0) / np.maximum(sizes, 1), axis=0)
        self._slopes = Atoms.of(equation.terms, self.response), source.columns.grid
        last = source.matrix([Term(self.response, 1)], rows, padded=True)
        self._spread = np.sum(Regression(design[:, :0], last, groups=trial).residuals ** 2)
        # The corrected estimate answers less to the data than the plain one, and so varies more.
        self._widening = 1 + 2 * np.count_nonzero(sizes) / len(rows)
        self._variance = equation.variance

    def corrected(self, aftermath: Floats, variogram: Floats) -> Equation:
        """The next estimate, given what the last one implies.

        `aftermath` is (steps, columns, errors): each column's covariance with an earlier error.
        `variogram` is (steps, columns), and NaN where the model does not say.
        """
        equation, (atoms, grid) = self._equation, self._slopes
        atom, column, lag, slope = atoms.gradients(grid)
        after = np.arange(1, len(self.overlaps))[:, None] - lag
        shared = self.overlaps[1:] @ (
            aftermath[after.clip(0), column, self.response] * (after >= 0)
        )
        taken = np.bincount(atoms.term[atom], shared * slope, len(equation.terms))
        shift = self._inverse @ taken
        own = np.bincount(atoms.term[atom], slope * (column == self.response), len(shift))
        if own @ shift > (room := max(1 - own @ equation.coefficients, 0.0)):
            shift *= room / (own @ shift)
        variance = equation.variance + shift @ taken / equation.freedom
        implied = self.overlaps @ variogram[: len(self.overlaps), self.response]
        if implied > 0:
            # If the trials began long before their first rows, their spread tells the errors' size
            # more surely than the residuals do. It is believed as far as the residuals allow.
            margin = 2 * np.sqrt(2 / equation.freedom) * variance
            by_spread = self._variance * self._spread / implied
            variance = float(
                np.clip(by_spread, max(variance - margin, variance / 2), variance + margin)
            )
        self._variance = variance
        return replace(
            equation,
            coefficients=equation.coefficients + shift,
            errors=equation.errors * self._widening,
            intercepts=equation.intercepts - self._means @ shift,
            variance=variance,
        )
