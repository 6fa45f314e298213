"""A model's equations as tables, with the user's names and units."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lagwise.arrays import Floats
from lagwise.limits import require_memory
from lagwise.method.base import Fitted
from lagwise.stats.model import DynamicModel, Equation
from lagwise.stats.model.estimates import COVERAGE
from lagwise.stats.model.sampling import coefficient_covariance
from lagwise.stats.terms import LINEAR, SHAPES, Term


class ModelTables:
    """Names and units for the columns and terms of one model."""

    def __init__(self, model: DynamicModel, fitted: Fitted) -> None:
        self._model, self._fitted = model, fitted

    @cached_property
    def labels(self) -> list[Any]:
        """Of each column: its series' label, with its category, or a hidden driver's name."""
        columns, labels = self._model.columns, []
        drivers = np.cumsum(columns.hidden)
        for k, (owner, code) in enumerate(zip(columns.owner, columns.code, strict=True)):
            series = self._fitted.series[owner]
            label = series.label if code < 0 else f"{series.name}={series.categories[code]}"
            labels.append(f"hidden {drivers[k]}" if columns.hidden[k] else label)
        return labels

    @cached_property
    def _equations(self) -> list[Equation]:
        """With errors that allow for the selection of their terms."""
        return [e.wide.first(len(e.terms)) if len(e.spare) else e for e in self._model.equations]

    def coefficients(self) -> pd.DataFrame:
        rows = [row for equation in self._equations for row in self._rows(equation)]
        names = ["effect", "term", "cause", "lag", "coefficient", "error", "freedom"]
        frame = pd.DataFrame(rows, columns=names).astype(
            {"lag": "Int64"} | dict.fromkeys(names[4:], "float64")
        )
        freedom, estimate, error = frame.pop("freedom"), frame["coefficient"], frame["error"]
        margin = special.stdtrit(freedom, (1 + COVERAGE) / 2) * error
        p_value = 2 * special.stdtr(freedom, -(estimate / error).abs())
        return frame.assign(low=estimate - margin, high=estimate + margin, p_value=p_value)

    def covariance(self, effect: int | None) -> pd.DataFrame:
        model = self._model
        chosen = [e for e in self._equations if effect in (None, model.columns.owner[e.response])]
        size = sum(len(equation.terms) for equation in chosen)
        require_memory(
            32 * size**2, f"The covariance of {size:,} coefficients", "Use covariance_of(effect)."
        )
        terms = [(one.response, Term(*row)) for one in chosen for row in one.terms.tolist()]
        index = pd.MultiIndex.from_tuples(
            [(self.labels[response], self._name(term)) for response, term in terms],
            names=["effect", "term"],
        )
        units = np.array([model.columns.unit[k] / self._unit(term) for k, term in terms])
        cells = coefficient_covariance(model, chosen) * np.outer(units, units)
        return pd.DataFrame(cells, index=index, columns=index)

    def residual_covariance(self) -> pd.DataFrame:
        model = self._model
        kept = np.flatnonzero(model.explained & ~model.columns.hidden)
        cells = model.error_covariance() * np.outer(model.columns.unit, model.columns.unit)
        labels = [self.labels[k] for k in kept]
        return pd.DataFrame(cells[np.ix_(kept, kept)], index=labels, columns=labels)

    def _rows(self, equation: Equation) -> list[tuple[Any, ...]]:
        columns, arrays = self._model.columns, self._fitted.arrays
        effect, unit = self.labels[equation.response], columns.unit[equation.response]
        terms = [Term(*row) for row in equation.terms.tolist()]
        rows: list[tuple[Any, ...]] = []
        for term, estimate, error in zip(
            terms, equation.coefficients, equation.errors, strict=True
        ):
            factor, cause = unit / self._unit(term), self.labels[term.column]
            rows.append((self._name(term), cause, term.lag, estimate * factor, error * factor))
        # The constant is the equation's value where the straight terms and the controls are 0.
        zero = np.array([self._zero(term) for term in terms])
        constant = equation.intercept(-1) + equation.coefficients @ zero
        away: Floats = zero - equation.means
        variance = away @ equation.covariance @ away
        variance += equation.variance / (
            equation.freedom + len(terms) + len(equation.covariates) + 1
        )
        for number, mean, slope, error in equation.covariates:
            if 0 <= (k := int(number)) < len(arrays["controls.name"]):
                origin, size = arrays["controls.origin"][k], arrays["controls.unit"][k]
                name = str(arrays["controls.name"][k])
                rows.append((name, name, 0, slope * unit / size, error * unit / size))
                constant -= slope * (origin / size + mean)
                variance += (error * (origin / size + mean)) ** 2
        constant = columns.origin[equation.response] + constant * unit
        rows.insert(0, ("constant", "", None, constant, np.sqrt(abs(variance)) * unit))
        return [(effect, *row, equation.freedom) for row in rows]

    def _name(self, term: Term) -> str:
        def variable(column: int, lag: int) -> str:
            return f"{self.labels[column]}[t-{lag}]" if lag else f"{self.labels[column]}[t]"

        text = variable(term.column, term.lag)
        if term.is_product:
            return f"{text} × {variable(term.partner, term.partner_lag)}"
        return text if term.shape == LINEAR else f"{SHAPES[term.shape].name}({text})"

    def _unit(self, term: Term) -> float:
        """The user's units in one of the term's. A bend or a product has none."""
        return float(self._model.columns.unit[term.column]) if _is_straight(term) else 1.0

    def _zero(self, term: Term) -> float:
        """The term's value where its series is 0 in the user's units."""
        shape, columns = SHAPES[term.shape], self._model.columns
        gain = (1.0 if shape.span else sum(shape.taps)) * _is_straight(term)
        return float(-gain * columns.origin[term.column] / columns.unit[term.column])


def _is_straight(term: Term) -> bool:
    return not term.is_product and SHAPES[term.shape].bend is None
