"""From tests on columns to evidence on pairs of series, and the checks that a referee asks for."""

import numpy as np

from lagwise.arrays import Floats, Ints, Table
from lagwise.method.base import Block
from lagwise.method.granger.design import VarDesign
from lagwise.method.granger.wald import VarFit
from lagwise.model.columns import ModelColumns
from lagwise.model.dynamic import DynamicModel
from lagwise.model.equation import Equation
from lagwise.model.links import read_links
from lagwise.stats.diagnostics import residual_checks
from lagwise.task import Task

_LAGS_BEYOND_ORDER = 10
# The eigenvalues of a larger companion matrix would take longer than the fit.
_MOST_ROOTS = 600
DESCRIBED = ("lag", "sign", "slope", "slope_low", "slope_high")
_TESTED = ("log_p", "statistic", "strength", "order", "rows")


def model_checks(
    design: VarDesign, model: DynamicModel, residuals: Floats, rows: Ints
) -> dict[str, Table]:
    """The tables "residual_checks" and "roots", from the (rows, columns) residuals at `rows`."""
    numeric = np.flatnonzero(model.explained & (model.columns.code < 0))
    timeline, fitted = design.data.timeline.take(rows), len(design.all_lags)
    checks = residual_checks(residuals[:, numeric], timeline, fitted + _LAGS_BEYOND_ORDER, fitted)
    tables = {"residual_checks": {"series": model.columns.owner[numeric], **checks}}
    if (size := model.size * model.depth) <= _MOST_ROOTS:
        companion = np.eye(size, k=-model.size)
        companion[: model.size] = model.slopes()[:, model.size :].toarray()
        roots = np.linalg.eigvals(companion)
        roots = roots[np.lexsort((-roots.imag, -np.abs(roots).round(12)))]
        tables["roots"] = {"real": roots.real, "imaginary": roots.imag, "modulus": np.abs(roots)}
    return tables


def node_members(task: Task, series: Ints) -> list[Ints]:
    """The sets of `series` that are tested together."""
    nodes = series if task.nodes is None else task.nodes[series]
    order = np.argsort(nodes, kind="stable")
    return np.split(series[order], np.flatnonzero(np.diff(nodes[order])) + 1)


class PairResults:
    """Collects the tests of one block of effects."""

    def __init__(self, task: Task, effects: Ints, columns: ModelColumns) -> None:
        self.task, self.effects = task, effects
        shape = (task.data.n_series, len(effects))
        self.matrices = {name: np.full(shape, np.nan) for name in (*_TESTED, *DESCRIBED, "size")}
        self.profiles = [read_links(columns, []).profile]

    def add(
        self, fit: VarFit, causes: list[Ints], effects: Ints, robust: bool, doubted: bool = False
    ) -> list[Equation]:
        """Test each set of `causes` on `effects`, and return their equations.

        If `doubted`, these allow for the choice of the order.
        """
        design = fit.design
        responses = np.flatnonzero(np.isin(design.owner, effects))
        tests, each = fit.test(causes, responses, robust), np.arange(len(causes))
        series, node = np.concatenate(causes), np.repeat(each, [len(one) for one in causes])
        for slot, effect in zip(np.searchsorted(self.effects, effects), effects, strict=True):
            # A categorical effect has several responses: take the best, and charge for choosing.
            own = np.flatnonzero(design.owner[responses] == effect)
            best = own[tests.log_p[:, own].argmin(axis=1)][node]
            found = {
                "log_p": np.minimum(tests.log_p[node, best] + np.log(len(own)), 0.0),
                "statistic": tests.statistic[node, best],
                "strength": tests.strength[node, best],
                "order": design.order,
                "rows": len(fit.rows),
            }
            for name, values in found.items():
                self.matrices[name][series, slot] = values
        tested = len(design.lags) * len(design.columns)
        equations = fit.with_later_lags(tests.equations) if doubted else tests.equations
        shown = (one.first(tested, len(one.spare)) for one in equations)
        profile = read_links(design.source.columns, shown).profile
        cells = profile["cause"], np.searchsorted(self.effects, profile["effect"])
        asked = np.isin(profile["cause"], series)
        main = asked & profile["main"]
        for name in (*DESCRIBED, "size"):
            self.matrices[name][cells[0][main], cells[1][main]] = profile[name][main]
        likely = asked & (self.matrices["log_p"][cells] <= np.log(self.task.alpha))
        self.profiles.append({name: column[likely] for name, column in profile.items()})
        return equations

    def block(self) -> Block:
        matrices = self.matrices
        tested = ~np.isnan(matrices["log_p"])
        cause, slot = np.nonzero(tested & self.task.examined[:, self.effects])
        own = np.flatnonzero(tested[self.effects, np.arange(len(self.effects))])
        own_log_p = matrices["log_p"][self.effects[own], own]
        return {
            **matrices,
            **{
                f"profile.{name}": np.concatenate([table[name] for table in self.profiles])
                for name in self.profiles[0]
            },
            "tests.cause": cause,
            "tests.effect": self.effects[slot],
            "tests.f_statistic": matrices["statistic"][cause, slot],
            "tests.order": matrices["order"][cause, slot].astype(int),
            "tests.rows": matrices["rows"][cause, slot].astype(int),
            "self_links.series": self.effects[own],
            "self_links.score": -own_log_p / np.log(10),
            "self_links.selected": own_log_p <= np.log(self.task.alpha / self.task.data.n_series),
        }
