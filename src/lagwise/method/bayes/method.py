"""Bayesian-network learning for time series, after Wang, Zheng and Zhang (2021)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Ints
from lagwise.method.base import Block, Evidence, Task, gather, stack
from lagwise.method.bayes import report
from lagwise.method.bayes.notes import describe
from lagwise.method.bayes.ranking import MEASURES, rank_causes
from lagwise.method.bayes.settings import Settings
from lagwise.method.bayes.setup import Setup, set_up
from lagwise.stats.discrete.table import Parents


@dataclass(frozen=True)
class BayesNet(Settings):
    """A discrete dynamic Bayesian network, by greedy search on minimum description length.

    `result.model` is the fitted `Network`, for what-if queries and export.

    Attributes:
        scheme: how numbers become states: "equal-frequency" or "equal-width" bins, "up-down",
            "up-flat-down", or the paper's turning points "turning-2", "turning-3", "turning-4".
        bins: how many bins.
        tolerance: for "up-flat-down", the flat band, in units of the typical change.
        cuts: {series: rising cuts in its own units}, in place of the scheme.
        discrete: numeric series whose every value is a state. Those with few values already are.
        max_states: the most categories that a series may have.
        repair: the tree that gaps are drawn from: "lagged-tree", the paper's same-step "tree",
            or "none".
        ordering: the paper's "low-entropy-first", or "high-entropy-first".
        order: series in the order in which they arise within one step. It need not list all.
        before: further (earlier, later) pairs.
        same_step: search for edges within one step.
        lags: {series: the lags at which it may act}. By default 1 to `max_lag`, or to 3.
        screen: as in the paper, let a series act only at the lags at which it drives itself.
        max_parents: the most parents of one series.
        look_ahead: also try adding two parents at once, and exchanging one.
        confirm: keep only edges that pass a test at `alpha` over the whole network, which allows
            for persistence and for what bins hide. False trusts the score alone.
        bootstrap: resamples from which to estimate how often each edge is found.
    """

    def share(self, task: Task) -> Setup:
        return set_up(self, task)

    def fit_block(self, task: Task, shared: Setup, effects: Ints) -> Block:
        effect, learner = int(effects[0]), shared.learner
        sure, parents = learner.learn(effect)
        ranked = rank_causes(learner.data, effect, sure, shared.ordered)
        rng = task.generator(effect, stream=1)
        found = learner.frequencies(effect, task.data.timeline, self.bootstrap, rng)
        columns = np.array([column for column, _ in found.most_common()], dtype=int)
        return {name: values[:, None] for name, values in ranked.items()} | {
            "sure": np.array(sure, dtype=int),
            "parents": np.array(parents, dtype=int),
            "resampled.cause": learner.data.series[columns],
            "resampled.effect": np.full(len(columns), effect),
            "resampled.lag": learner.data.lags[columns],
            "resampled.frequency": np.array([found[k] / self.bootstrap for k in columns.tolist()]),
        }

    def decide(self, task: Task, shared: Setup, blocks: Sequence[Block]) -> Evidence:
        parents, turned = self._structure(task, shared, blocks)
        counts = report.family_counts(shared.learner, parents)
        edges = report.edge_table(shared, parents, counts)
        ranked = {name: gather(task, blocks, name) for name in (*MEASURES, "lag")}
        links = report.with_links(ranked, edges)
        tables = report.details(shared, parents, counts, edges, task.data.names)
        if self.bootstrap:
            tables["edge_frequencies"] = stack(blocks, "resampled")
        return Evidence(
            **links,
            max_lag=max(int(shared.learner.data.lags.max()), 1),
            lags=report.rows_of(edges, "mixed"),
            same_step=report.same_step_table(shared, edges),
            tables=tables,
            arrays=report.network_arrays(shared, parents, counts),
            notes=describe(self, task, shared, edges, turned),
        )

    def _structure(
        self, task: Task, shared: Setup, blocks: Sequence[Block]
    ) -> tuple[list[Parents], set[tuple[int, int]]]:
        """Every series' parents, and the same-step edges that were turned round."""
        learner = shared.learner
        fitted = dict(zip(task.effects.tolist(), blocks, strict=True))
        sure = {effect: tuple(block["sure"].tolist()) for effect, block in fitted.items()}
        parents = {effect: tuple(block["parents"].tolist()) for effect, block in fitted.items()}
        turned = learner.turn(sure, parents)
        # A series whose causes were not asked for still needs a table: it follows its own past.
        alone = replace(learner, copies=()) if self.confirm else learner
        everyone = range(task.data.n_series)
        return [parents[k] if k in parents else alone.learn(k)[1] for k in everyone], turned
