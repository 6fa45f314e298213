"""One column's fitted regression, and any number of them as flat arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.stats.terms import SHAPES, Term


@dataclass(frozen=True, eq=False)
class Equation:
    """response = intercept + Σ coefficient × term + Σ slope × (covariate - its mean) + error.

    Attributes
    ----------
    response
        The column that it explains.
    terms
        (terms, 5): the fields of each `Term`.
    coefficients, errors, correlation
        The estimates, their standard errors, and their correlation matrix, which equations on one
        design may share.
    means
        Of each term, over the rows of the fit.
    intercepts
        One, or one for each trial.
    variance, freedom
        Of the residuals.
    covariates
        (covariates, 4): of each untested regressor, the caller's number for it, its mean, its
        slope and that slope's standard error.
    trend_terms
        How many of the covariates are trends or shifts.
    spare, spare_evidence, spare_moves
        If the terms were selected: the near misses, straight ones first; the probability that each
        belongs, and its z statistic; and flattened (terms + spare, spare), how all coefficients
        move if it enters at one standard error.
    """

    response: int
    terms: Ints
    coefficients: Floats
    errors: Floats
    correlation: Floats
    means: Floats
    intercepts: Floats
    variance: float
    freedom: float
    covariates: Floats = field(default_factory=lambda: np.empty((0, 4)))
    trend_terms: int = 0
    spare: Ints = field(default_factory=lambda: term_table([]))
    spare_evidence: Floats = field(default_factory=lambda: np.empty((0, 2)))
    spare_moves: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def covariance(self) -> Floats:
        return self.correlation * np.outer(self.errors, self.errors)

    @property
    def moves(self) -> Floats:
        return self.spare_moves.reshape(len(self.terms) + len(self.spare), len(self.spare))

    def with_wider_errors(self) -> Equation:
        """With errors that count the change expected of each near miss as a bias."""
        if not len(self.spare):
            return self
        changes = self.moves[: len(self.terms)] * self.spare_evidence.prod(axis=1)
        errors, correlation = split_covariance(self.covariance + changes @ changes.T)
        return replace(self, errors=errors, correlation=correlation)

    def with_spare_terms(self, means: Floats) -> Equation:
        """With the near misses as further terms, of coefficient 0. Its errors no longer apply."""
        return replace(
            self,
            terms=np.vstack([self.terms, self.spare]),
            coefficients=np.append(self.coefficients, np.zeros(len(self.spare))),
            means=np.append(self.means, means),
        )

    def first(self, terms: int, spare: int = 0) -> Equation:
        """The part that concerns the first so many terms and near misses, without a new fit."""
        parts = {k: getattr(self, k)[:terms] for k in ("terms", "coefficients", "errors", "means")}
        rows = np.r_[:terms, len(self.terms) : len(self.terms) + spare]
        return replace(
            self,
            **parts,
            correlation=self.correlation[:terms, :terms],
            spare=self.spare[:spare],
            spare_evidence=self.spare_evidence[:spare],
            spare_moves=self.moves[rows, :spare].ravel(),
        )

    def intercept(self, trial: int) -> float:
        """A trial that the fit never saw gets the mean."""
        known = 0 <= trial < len(self.intercepts)
        return float(self.intercepts[trial] if known else self.intercepts.mean())


def term_table(terms: Sequence[Term] | Ints) -> Ints:
    return np.array(terms, dtype=np.int32).reshape(-1, len(Term._fields))


def split_covariance(covariance: Floats) -> tuple[Floats, Floats]:
    """The standard errors and the correlation matrix."""
    errors = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    divisors = np.where(errors > 0, errors, np.inf)
    correlation = covariance / divisors / divisors[:, None]
    np.fill_diagonal(correlation, 1.0)
    return errors, correlation


_SCALARS = {"response": int, "variance": float, "freedom": float, "trend_terms": int}
_RAGGED: dict[str, Array] = {
    "terms": term_table([]),
    **dict.fromkeys(("coefficients", "errors", "means", "intercepts"), np.empty(0)),
    "covariates": np.empty((0, 4)),
    "spare": term_table([]),
    "spare_evidence": np.empty((0, 2)),
    "spare_moves": np.empty(0),
}
_PREFIX = "equation."


def pack_equations(equations: Sequence[Equation]) -> dict[str, Array]:
    """Arrays named "equation.*". Those of several blocks can be concatenated."""
    arrays: dict[str, Array] = {
        name: np.array([getattr(equation, name) for equation in equations], dtype=kind)
        for name, kind in _SCALARS.items()
    }
    parts = {name: [getattr(equation, name) for equation in equations] for name in _RAGGED}
    # A correlation matrix that the previous equation has too is left out.
    parts["correlation"] = [
        np.empty(0)
        if k and one.correlation is equations[k - 1].correlation
        else one.correlation.ravel()
        for k, one in enumerate(equations)
    ]
    for name, pieces in parts.items():
        arrays[name] = np.concatenate([_RAGGED.get(name, np.empty(0)), *pieces])
        arrays[f"{name}.size"] = np.array([len(piece) for piece in pieces], dtype=int)
    return {_PREFIX + name: array for name, array in arrays.items()}


def unpack_equations(*blocks: Mapping[str, Array]) -> list[Equation]:
    """The equations that `pack_equations` put into any of `blocks`."""
    return [one for block in blocks if _PREFIX + "response" in block for one in _unpack(block)]


def _unpack(block: Mapping[str, Array]) -> list[Equation]:
    arrays = {name.removeprefix(_PREFIX): block[name] for name in block if name.startswith(_PREFIX)}
    if "shapes" in arrays:
        # A saved model names its shapes, since their positions may change between releases.
        position = {shape.name: k for k, shape in enumerate(SHAPES)}
        for table in ("terms", "spare"):
            arrays[table] = terms = arrays[table].copy()
            used, inverse = np.unique(terms[:, 2], return_inverse=True)
            terms[:, 2] = np.array([position[k] for k in arrays["shapes"][used]], int)[inverse]
    parts = {
        name: np.split(arrays[name], np.cumsum(arrays[f"{name}.size"])[:-1])
        for name in (*_RAGGED, "correlation")
    }
    equations: list[Equation] = []
    for k in range(len(arrays["response"])):
        size, flat = len(parts["terms"][k]), parts["correlation"][k]
        shared = size and not len(flat)
        given: dict[str, Any] = {name: kind(arrays[name][k]) for name, kind in _SCALARS.items()}
        given |= {name: parts[name][k] for name in _RAGGED}
        correlation = equations[-1].correlation if shared else flat.reshape(size, size)
        equations.append(Equation(**given, correlation=correlation))
    return equations


def shape_names() -> dict[str, Array]:
    """What to save beside packed equations, so that a later release can read their terms."""
    return {_PREFIX + "shapes": np.array([shape.name for shape in SHAPES])}
