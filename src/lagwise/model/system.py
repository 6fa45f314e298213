"""A model's equations taken together: their terms, their slopes and their errors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.model.atoms import Atoms
from lagwise.model.columns import HIDDEN, ModelColumns
from lagwise.model.equation import (
    Equation,
    pack_equations,
    shape_names,
    term_table,
    unpack_equations,
)
from lagwise.stats.least_squares import square_root
from lagwise.stats.terms import LINEAR

_PREFIX = "model."


@dataclass(frozen=True, eq=False)
class EquationSystem:
    """column[t] = its equation's terms, at lags 0 and up, + error[t].

    Attributes
    ----------
    columns
        What each column stands for. One with no equation is taken as given.
    equations
        At most one for each column.
    pairs, correlations
        (pairs, 2) columns whose errors are correlated within a step, and how strongly.
    exogenous
        The columns that the user declared to be driven by no other.
    error_shapes
        (columns, points): each error's typical values, in its standard deviations, as in
        `ModelColumns.grid`. With no points the errors are normal.
    """

    columns: ModelColumns
    equations: tuple[Equation, ...]
    pairs: Ints
    correlations: Floats
    exogenous: Ints
    error_shapes: Floats

    def to_arrays(self, prefix: str = _PREFIX) -> dict[str, Array]:
        arrays = {f"column.{f.name}": getattr(self.columns, f.name) for f in fields(self.columns)}
        arrays |= pack_equations(self.equations) | shape_names()
        arrays |= {"pairs": self.pairs, "correlations": self.correlations}
        arrays |= {"exogenous": self.exogenous, "error_shapes": self.error_shapes}
        return {prefix + name: array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = _PREFIX) -> Self | None:
        """The model that `to_arrays` put among `arrays`, or None if there is none."""
        own = {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}
        if not own:
            return None
        own.setdefault("column.carries", np.full((len(own["column.owner"]), 2), -1))
        columns = ModelColumns(*(own[f"column.{one.name}"] for one in fields(ModelColumns)))
        exogenous = own.get("exogenous", np.empty(0, dtype=int))
        equations = tuple(unpack_equations(own))
        shapes = own.get("error_shapes", np.empty((len(columns), 0)))
        return cls(columns, equations, own["pairs"], own["correlations"], exogenous, shapes)

    def with_coefficients(self, coefficients: Floats) -> Self:
        """The same model with other coefficients. Each equation keeps its mean."""
        ends, equations = np.cumsum([len(one.terms) for one in self.equations]), []
        for one, own in zip(self.equations, np.split(coefficients, ends[:-1]), strict=True):
            intercepts = one.intercepts + (one.coefficients - own) @ one.means
            equations.append(replace(one, coefficients=own, intercepts=intercepts))
        return replace(self, equations=tuple(equations))

    def level_changes(self, coefficients: Floats) -> Floats:
        """(columns, draws): what keeps each equation's mean under (terms, draws) `coefficients`."""
        means = np.concatenate([np.empty(0), *(one.means for one in self.equations)])
        changes = np.zeros((self.size, coefficients.shape[1]))
        np.add.at(
            changes, self.response_of, (self.coefficients - coefficients.T).T * means[:, None]
        )
        return changes

    def without_curved_misses(self) -> Self:
        """The same model, in which a straight equation has only straight near misses."""
        bent = np.isin(self.responses, self.atoms.response[self.atoms.curved])
        equations = (
            one.first(len(one.terms), int(np.sum(one.spare[:, 2] == LINEAR)))
            if len(one.spare) and not curved
            else one
            for one, curved in zip(self.equations, bent, strict=True)
        )
        return replace(self, equations=tuple(equations))

    def widened(self) -> Self:
        """The same model, with its near misses as terms of coefficient 0."""
        equations = []
        for one in self.equations:
            spare = Atoms.of(one.spare, one.response)
            means = spare.tap * spare.bend(self.columns.grid[spare.column]).mean(axis=1)
            by_term = np.bincount(spare.term, means, len(one.spare)).astype(float)
            equations.append(one.with_spare_terms(by_term))
        return replace(self, equations=tuple(equations))

    @property
    def size(self) -> int:
        return len(self.columns)

    @cached_property
    def responses(self) -> Ints:
        return np.array([equation.response for equation in self.equations], dtype=int)

    @cached_property
    def explained(self) -> Bools:
        """Which columns have an equation."""
        return np.isin(np.arange(self.size), self.responses)

    @property
    def effects(self) -> Ints:
        """The series that have an equation."""
        return np.setdiff1d(self.columns.owner[self.responses], [HIDDEN])

    @cached_property
    def terms(self) -> Ints:
        """Of all equations, one after another. `coefficients` and `response_of` match them."""
        return np.concatenate([term_table([]), *(one.terms for one in self.equations)])

    @cached_property
    def coefficients(self) -> Floats:
        return np.concatenate([np.empty(0), *(one.coefficients for one in self.equations)])

    @cached_property
    def response_of(self) -> Ints:
        return np.repeat(self.responses, [len(equation.terms) for equation in self.equations])

    @cached_property
    def atoms(self) -> Atoms:
        return Atoms.of(self.terms, self.response_of)

    @cached_property
    def depth(self) -> int:
        """The longest lag that any term reads."""
        return int(self.atoms.reach.max(initial=1))

    @property
    def lags(self) -> int:
        """How many rows a forecast needs. A long mean makes do with those that there are."""
        return int(self.atoms.reach[~self.atoms.in_level].max(initial=1))

    @cached_property
    def is_linear(self) -> bool:
        return not self.atoms.curved.any()

    @cached_property
    def loops(self) -> Ints:
        """A label for each column, equal for those that drive each other, at whatever lags."""
        atom, column, _, _ = self.atoms.gradients(self.columns.grid)
        edges = np.ones(len(atom)), (column, self.atoms.response[atom])
        graph = sparse.csr_array(edges, shape=(self.size, self.size))
        return np.asarray(connected_components(graph, connection="strong")[1])

    def feedback(self, loops: Ints) -> Bools:
        """Which terms read a column of their own equation's loop."""
        read = self.terms[:, [0, 3]]
        return np.asarray(
            ((loops[read] == loops[self.response_of, None]) & (read >= 0)).any(axis=1)
        )

    @cached_property
    def confined(self) -> Bools:
        """The columns whose loop has a product. Its lines do not say whether it is stable."""
        products = self.feedback(self.loops) & (self.terms[:, 3] >= 0)
        return np.isin(self.loops, self.loops[self.response_of[products]])

    @cached_property
    def variances(self) -> Floats:
        """Of each column's error; 0 for one with no equation."""
        variances = np.zeros(self.size)
        variances[self.responses] = [equation.variance for equation in self.equations]
        return variances

    @property
    def typical_shocks(self) -> Floats:
        """The root mean square of each column's errors, each weighted by its part of the variance.

        For rain or frost that is the size of an event, and not of the many quiet rows.
        """
        if not self.error_shapes.size:
            # The errors are then normal, with a kurtosis of 3.
            return np.sqrt(3 * self.variances)
        squares = self.error_shapes.astype(float) ** 2
        return np.sqrt(self.variances * np.sum(squares**2, axis=1) / np.sum(squares, axis=1))

    @cached_property
    def correlation_root(self) -> sparse.csr_array:
        """R with R Rᵀ the correlation matrix of the errors. It is as sparse as that allows."""
        shape, (first, second) = (self.size, self.size), self.pairs.T
        upper = sparse.csr_array((self.correlations, (first, second)), shape=shape)
        whole = (upper + upper.T + sparse.eye_array(self.size)).tocsr()
        root = sparse.eye_array(self.size).tolil()
        labels = connected_components(whole, directed=False)[1]
        for label in np.flatnonzero(np.bincount(labels) > 1):
            members = np.flatnonzero(labels == label)
            block = square_root(whole[members][:, members].toarray())
            root[np.ix_(members, members)] = block / np.linalg.norm(block, axis=1)[:, None]
        return root.tocsr()

    def errors_of(self, normal: Floats) -> Floats:
        """Errors like the fitted ones, from (steps, columns, paths) independent normal numbers.

        Each has its own distribution, and they go together by a normal copula.
        """
        mixed = self.correlation_root @ normal.swapaxes(0, 1).reshape(self.size, -1)
        if points := self.error_shapes.shape[1]:
            share = np.minimum(special.ndtr(mixed) * points, points - 1).astype(int)
            # Each typical value stands for an equal share, and keeps a normal's spread within it.
            density = np.exp(-(special.ndtri(np.linspace(0, 1, points + 1)) ** 2) / 2)
            centres = -np.diff(density) * points / np.sqrt(2 * np.pi)
            cells = np.arange(self.size)[:, None], share
            slopes = np.gradient(self.error_shapes, axis=1) / np.gradient(centres)
            mixed = self.error_shapes[cells] + slopes[cells] * (mixed - centres[share])
        errors = (mixed * np.sqrt(self.variances)[:, None]).reshape(self.size, len(normal), -1)
        return np.asarray(errors.swapaxes(0, 1))

    def error_covariance(self, columns: Ints | slice = slice(None)) -> Floats:
        """Of every equation's error with those of `columns`."""
        root = sparse.diags_array(np.sqrt(self.variances)) @ self.correlation_root
        return np.asarray(root @ root[columns].toarray().T)

    @cached_property
    def same_step_links(self) -> Floats:
        """(effect, cause) slopes within a step."""
        return np.asarray(self.slopes()[:, : self.size].toarray())

    @cached_property
    def forecast_covariance(self) -> Floats:
        """Of the errors once the same-step links have passed them on: the reduced form's."""
        settle = np.linalg.inv(np.eye(self.size) - self.same_step_links)
        return np.asarray(settle @ self.error_covariance() @ settle.T)

    @cached_property
    def jacobian(self) -> sparse.coo_array:
        """Takes the coefficients to the best lines' slopes, in the flat order of `linearise`."""
        atom, column, lag, slope = self.atoms.gradients(self.columns.grid)
        cell = (lag.astype(np.int64) * self.size + self.atoms.response[atom]) * self.size + column
        shape = ((self.depth + 1) * self.size**2, len(self.coefficients))
        return sparse.coo_array((slope, (cell, self.atoms.term[atom])), shape=shape)

    def slopes(self) -> sparse.csr_array:
        """(effect, lag × columns + cause): each equation's best line in each variable."""
        lag, effect, cause = np.unravel_index(
            self.jacobian.row, (self.depth + 1, self.size, self.size)
        )
        values = self.jacobian.data * self.coefficients[self.jacobian.col]
        shape = (self.size, (self.depth + 1) * self.size)
        return sparse.csr_array((values, (effect, lag * self.size + cause)), shape=shape)

    def linearise(self, coefficients: Floats | None = None) -> Floats:
        """(lags from 0, effect, cause) slopes; with a leading axis for (terms, draws)."""
        shape = (self.depth + 1, self.size, self.size)
        if coefficients is None:
            return np.asarray(self.jacobian @ self.coefficients).reshape(shape)
        return np.asarray(self.jacobian @ coefficients).T.reshape(-1, *shape)

    def intercepts(self, trial: int = -1) -> Floats:
        intercepts = np.zeros(self.size)
        intercepts[self.responses] = [equation.intercept(trial) for equation in self.equations]
        return intercepts

    def inputs(self, covariates: Floats, trial: int = -1) -> Floats:
        """(rows, columns): what the intercepts and the covariates add to each equation.

        `covariates` has a column for each of the caller's numbers. NaN counts as the mean.
        """
        inputs = np.tile(self.intercepts(trial), (len(covariates), 1))
        for equation in self.equations:
            number, mean, slope, _ = equation.covariates[equation.covariates[:, 0] >= 0].T
            values = covariates[:, number.astype(int)] - mean
            inputs[:, equation.response] += np.nan_to_num(values) @ slope
        return inputs
