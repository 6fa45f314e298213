"""From tests on columns to evidence on pairs of series."""

import numpy as np

from lagwise.arrays import Array, Ints
from lagwise.method.base import Block, Task
from lagwise.method.granger.wald import Regression
from lagwise.stats.tails import chi2_cut

_MATRICES = ("log_p", "statistic", "strength", "lag", "sign", "order", "rows")


class PairResults:
    """Collects the tests of one block of effects."""

    def __init__(self, task: Task, effects: Ints) -> None:
        self.task, self.effects = task, effects
        shape = (task.data.n_series, len(effects))
        self.matrices = {name: np.full(shape, np.nan) for name in _MATRICES}
        self.lags: list[Array] = [np.empty((0, 4))]

    def add(self, regression: Regression, causes: Ints, effects: Ints, robust: bool) -> None:
        design, categorical = regression.design, self.task.data.categorical
        responses = np.flatnonzero(np.isin(design.owner, effects))
        tests = regression.test(causes, responses, robust)
        each = np.arange(len(causes))
        for slot, effect in enumerate(effects):
            # A categorical effect has several responses: take the best, and charge for choosing.
            own = np.flatnonzero(design.owner[responses] == effect)
            best = own[tests.log_p[:, own].argmin(axis=1)]
            by_lag, slopes = tests.lag_statistics[:, each, best], tests.slopes[:, each, best]
            main = by_lag.argmax(axis=0)
            signless = categorical[causes] | categorical[effect] | (slopes[main, each] == 0)
            found = {
                "log_p": np.minimum(tests.log_p[each, best] + np.log(len(own)), 0.0),
                "statistic": tests.statistic[each, best],
                "strength": tests.strength[each, best],
                "lag": main + 1,
                "sign": np.where(signless, np.nan, np.sign(slopes[main, each])),
                "order": design.order,
                "rows": len(regression.rows),
            }
            for name, values in found.items():
                self.matrices[name][causes, slot] = values
            acting = by_lag > chi2_cut(self.task.alpha / design.order)
            acting[main, each] = True
            lag, k = np.nonzero(acting & (found["log_p"] <= np.log(self.task.alpha)))
            strength = np.sqrt(by_lag[lag, k] / (by_lag[lag, k] + regression.freedom))
            self.lags.append(np.c_[causes[k], np.full(len(k), effect), lag + 1, strength])

    def block(self) -> Block:
        matrices, lags = self.matrices, np.concatenate(self.lags)
        tested = ~np.isnan(matrices["log_p"])
        cause, slot = np.nonzero(tested & self.task.examined[:, self.effects])
        own = np.flatnonzero(tested[self.effects, np.arange(len(self.effects))])
        own_log_p = matrices["log_p"][self.effects[own], own]
        return {
            **matrices,
            "lags.cause": lags[:, 0].astype(int),
            "lags.effect": lags[:, 1].astype(int),
            "lags.lag": lags[:, 2].astype(int),
            "lags.strength": lags[:, 3],
            "tests.cause": cause,
            "tests.effect": self.effects[slot],
            "tests.f_statistic": matrices["statistic"][cause, slot],
            "tests.order": matrices["order"][cause, slot].astype(int),
            "tests.rows": matrices["rows"][cause, slot].astype(int),
            "self_links.series": self.effects[own],
            "self_links.score": -own_log_p / np.log(10),
            "self_links.selected": own_log_p <= np.log(self.task.alpha / self.task.data.n_series),
        }
