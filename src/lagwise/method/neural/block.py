"""Fitting the heads of some effects: on each half of the rows, and then on all of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.errors import FitError
from lagwise.limits import require_memory
from lagwise.method.base import Block, Task
from lagwise.method.neural.confirm import confirm
from lagwise.method.neural.delays import lag_profiles
from lagwise.method.neural.heads import Heads
from lagwise.method.neural.path import PenaltyPath, best_stages, follow, relax
from lagwise.method.neural.plan import InputColumns, TrainingPlan
from lagwise.method.neural.schedule import Schedule
from lagwise.method.neural.trainer import Trainer
from lagwise.progress import track
from lagwise.stats.windows import spread_sample

# The halves are alternate stretches, so that both see every season and regime.
_STRETCHES = 10
_MOST_HELD_OUT, _COMPARED_ROWS, _PROFILED_ROWS = 10_000, 1024, 256
_WORSE_THAN_THE_MEAN = 2.0
_WORTH_A_PROFILE = 0.5
_PLAINLY_BETTER = 0.8


def fit_heads(task: Task, plan: TrainingPlan, effects: Ints) -> Block:
    """Arrays whose first axis is the heads, except for the training curves."""
    owner, n_series = plan.columns.encoding.owner, task.data.n_series
    columns = np.flatnonzero(np.isin(owner, effects))
    _require_room(plan, len(columns))
    reads: Ints = np.tile(np.arange(len(owner)), (len(columns), 1))
    closeness = np.zeros((len(columns), n_series), dtype=np.float32)
    if plan.screen:
        reads, merit = plan.screen.choose(plan.columns.values, columns, plan.kept)
        np.maximum.at(closeness.T, owner, merit.T)
    heads = Heads.of(
        plan.recipe.network, plan.lags, columns, reads, plan.columns,
        task.data.timeline, task.device,
    )  # fmt: skip
    halves = _halves(plan.rows)
    with track("Training", 3 * sum(plan.whole.rounds)) as advance:
        folds = [
            follow(_trainer(task, plan, heads, seen), plan.half, unseen, plan.lags, advance)
            for seen, unseen in (halves, halves[::-1])
        ]
        rounds = tuple(map(max, *(fold.rounds for fold in folds)))
        errors = np.mean([fold.errors for fold in folds], axis=0)
        schedule = replace(plan.whole, rounds=rounds)
        final = _train_finally(task, plan, heads, schedule, errors.min(axis=0), advance)
    _require_convergence(final)

    log_p, correlation = _confirm_both_ways(task, heads, folds, halves)
    stages = best_stages(errors)
    chosen = final.at(stages)
    by_lag = heads.weights(chosen, n_series)
    weight = np.linalg.norm(by_lag, axis=1)
    by_network = heads.weights({"input": chosen["input"]}, n_series)
    log_p[weight == 0] = 0.0
    if not plan.recipe.penalised:
        # With no penalty to thin out the candidates, the approximate test needs a margin.
        log_p = np.minimum(log_p + np.log(2), 0.0)
    heavy = weight > _WORTH_A_PROFILE * weight.max(axis=1, keepdims=True)
    rows = spread_sample(
        _with_full_window(task, heads, plan.rows), _PROFILED_ROWS, pieces=_PROFILED_ROWS
    )
    moves, main, signs = lag_profiles(heads, chosen, heavy | (log_p <= np.log(task.alpha)), rows)

    sample = spread_sample(plan.rows, _COMPARED_ROWS)
    weights, unadjusted = _weights_along(heads, final, n_series), np.zeros(len(columns), bool)
    if plan.second_look and (
        task.data.levels is not task.data.scaled or task.data.differences.any()
    ):
        plain, unadjusted = _without_adjustment(task, plan, heads, final, errors.min(axis=0))
        weights[unadjusted] = plain[unadjusted]
    return {
        "column": columns,
        "reads": reads,
        "merit": closeness,
        "weights": weights[:, : len(final.heads)],
        "relaxed": weights[:, len(final.heads) :].sum(axis=1),
        "misses": (heads.forecast(chosen, sample) - heads.samples.targets(sample)),
        "unadjusted": unadjusted,
        "stage": stages,
        "held_out_error": errors.T,
        "last_lag": np.max((by_lag > 0) * np.arange(1, by_lag.shape[1] + 1)[:, None], axis=1),
        "straight": 2 * np.sum(by_network**2, axis=1) < weight**2,
        "log_p": log_p,
        "correlation": correlation,
        "moves": moves,
        "lag": main,
        "sign": signs,
        "rounds": np.array([rounds]),
        **{f"head.{name}": values for name, values in chosen.items()},
        **{f"curve.{k}": np.array([[point[k] for point in final.curves]]) for k in final.curves[0]},
    }


def _confirm_both_ways(
    task: Task, heads: Heads, folds: list[PenaltyPath], halves: list[Ints]
) -> tuple[Floats, Floats]:
    """Test each half's model on the other half, at the penalty that suits the other's model."""
    tests = []
    for fold, other, unseen in zip(folds, folds[::-1], halves[::-1], strict=True):
        parameters = fold.at(best_stages(other.errors))
        rows = spread_sample(_with_full_window(task, heads, unseen), _MOST_HELD_OUT)
        tests.append(confirm(task.data, heads, parameters, rows))
    log_p, correlation = np.array(tests).swapaxes(0, 1)
    simes = np.minimum(log_p.min(axis=0) + np.log(2), log_p.max(axis=0))
    return simes, correlation.sum(axis=0) / np.maximum(np.count_nonzero(correlation, axis=0), 1)


def _with_full_window(task: Task, heads: Heads, rows: Ints) -> Ints:
    """Where part of a cause's past is unknown, any series that echoes it would look useful."""
    return rows[task.data.timeline.age[rows] >= heads.lags]


def _weights_along(heads: Heads, path: PenaltyPath, n_series: int) -> Floats:
    """(heads, stages, series), with the relaxed fit last if there is one."""
    fits = [*path.heads, *([path.relaxed] if path.relaxed else [])]
    norms = [np.linalg.norm(heads.weights(fit, n_series), axis=1) for fit in fits]
    return np.stack(norms, axis=1).astype(np.float32)


def _without_adjustment(
    task: Task, plan: TrainingPlan, heads: Heads, adjusted: PenaltyPath, held_out_errors: Floats
) -> tuple[Floats, Bools]:
    """The weights on the series as they came, and which heads forecast plainly better so.

    A short table can pass its own cycles off as seasons, and removing those blurs real links.
    Such weights serve the ranking only: the held-out test stays on the adjusted series.
    """
    table = InputColumns.of(task.data, adjusted=False)
    plain = Heads.of(
        heads.network, heads.lags, heads.columns, heads.reads, table,
        task.data.timeline, task.device,
    )  # fmt: skip
    units = (heads.table.encoding.scale / table.encoding.scale)[heads.columns] ** 2
    path = _train_finally(task, plan, plain, plan.whole, units * held_out_errors, lambda: None)
    rows = spread_sample(plan.rows, _COMPARED_ROWS)

    def errors(fit: Heads, along: PenaltyPath) -> Floats:
        misses = fit.forecast(along.heads[len(along.heads) // 2], rows) - fit.samples.targets(rows)
        return np.asarray(np.nansum(misses**2, axis=1) * fit.table.encoding.scale[fit.columns] ** 2)

    better = errors(plain, path) < _PLAINLY_BETTER * errors(heads, adjusted)
    return _weights_along(plain, path, task.data.n_series), better


def _halves(rows: Ints) -> list[Ints]:
    stretch = np.arange(len(rows)) * _STRETCHES // len(rows)
    return [rows[stretch % 2 == 0], rows[stretch % 2 == 1]]


def _trainer(task: Task, plan: TrainingPlan, heads: Heads, rows: Ints) -> Trainer:
    encoding = plan.columns.encoding
    starts = [
        heads.network.initial(
            task.generator(encoding.owner[column], stream=encoding.code[column] + 2),
            plan.lags,
            plan.kept,
        )
        for column in heads.columns
    ]
    return Trainer(
        plan.recipe, heads.samples, rows, starts,
        window=plan.window, batch=plan.batch, rng=task.generator(),
    )  # fmt: skip


def _train_finally(
    task: Task,
    plan: TrainingPlan,
    heads: Heads,
    schedule: Schedule,
    held_out_errors: Floats,
    advance: Callable[..., None],
) -> PenaltyPath:
    """Train on all the rows."""
    trainer = _trainer(task, plan, heads, plan.rows)
    trainer.expect(held_out_errors)
    path = follow(trainer, schedule, plan.rows[:0], plan.lags, advance)
    if plan.recipe.relative:
        others = heads.owner[heads.reads] != heads.owner[heads.columns, None]
        path.relaxed = relax(trainer, schedule, others)
    return path


def _require_room(plan: TrainingPlan, heads: int) -> None:
    start = plan.recipe.network.initial(np.random.default_rng(0), plan.lags, 1)
    units, lags, _ = start["input"].shape
    weights = sum(values.size for values in start.values()) + units * lags * plan.kept
    copies = 8 + 3 * len(plan.whole.penalties)
    work = max(plan.batch, 256) * plan.window * (plan.kept + 6 * units // lags)
    rows = len(plan.columns.values) * (plan.kept if plan.screen else 1)
    require_memory(
        4 * heads * (copies * weights + work + 2 * rows),
        f"Training {heads:,} networks at once",
        "Lower the settings hidden, batch or screen, or choose fewer effects with --target.",
    )


def _require_convergence(path: PenaltyPath) -> None:
    errors = [point["forecast error"] for point in path.curves]
    if np.median(errors[len(errors) // 2 :]) > _WORSE_THAN_THE_MEAN:
        raise FitError(
            "The fit diverged: it forecasts worse than the mean does, so there is no result. "
            "Lower the setting learning_rate, or leave it at its default."
        )
