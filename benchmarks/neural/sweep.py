"""AUROC as Tank et al. measure it: each penalty gives one point, from the weights that are zero.

The penalties rise along one warm-started path, without the screen or the held-out test.
"""

from dataclasses import replace

import numpy as np

import lagwise
from lagwise.method.base import Task
from lagwise.method.neural.heads import Heads
from lagwise.method.neural.path import follow
from lagwise.method.neural.trainer import Trainer
from lagwise.prepare import fit_preparation

PENALTIES = tuple(np.geomspace(0.003, 1.5, 16).tolist())


def sweep_auroc(method, data, truth, max_lag):
    panel = lagwise.read(data)
    size, position = panel.n_series, {name: k for k, name in enumerate(panel.names)}
    apart, true = ~np.eye(size, dtype=bool), np.zeros((size, size), dtype=bool)
    true[truth.cause.map(position), truth.effect.map(position)] = True
    task = Task(fit_preparation(panel, True).apply(panel), apart, max_lag)
    method = replace(method, penalty_weight=PENALTIES, steps=1140, screen=size)
    points = [(0.0, 0.0), (1.0, 1.0)]
    for found in graphs(method, task):
        points.append((found[apart & ~true].mean(), found[apart & true].mean()))
    false_rate, true_rate = np.array(sorted(points)).T
    return float(np.trapezoid(true_rate, false_rate))


def graphs(method, task):
    """The (cause, effect) weights that are not zero, at each penalty."""
    problem, rng, size = method.share(task), np.random.default_rng(0), task.data.n_series
    owner, network = problem.encoding.owner, problem.recipe.network
    heads = Heads.of(
        network, problem.lags, np.argsort(owner), np.tile(np.arange(size), (size, 1)), owner,
        problem.values, problem.filled, task.data.timeline, "cpu",
    )  # fmt: skip
    starts = [network.initial(rng, problem.lags, size) for _ in range(size)]
    trainer = Trainer(
        problem.recipe, heads.samples, problem.rows, starts,
        window=problem.window, batch=problem.batch, ridge=method.ridge, rng=rng,
    )  # fmt: skip
    path = follow(trainer, problem.whole, problem.rows[:0], problem.lags, lambda: None)
    return [heads.weights(stage, size).any(axis=1).T for stage in path.heads]
