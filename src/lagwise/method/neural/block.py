"""Fitting the heads of some effects: on each half of the rows, and then on all of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.errors import FitError
from lagwise.limits import require_memory
from lagwise.method.base import Block, Task
from lagwise.method.neural.confirm import confirm
from lagwise.method.neural.delays import lag_profiles
from lagwise.method.neural.encoding import Encoding
from lagwise.method.neural.heads import Heads
from lagwise.method.neural.path import Path, Schedule, best_stages, follow
from lagwise.method.neural.screen import Screen
from lagwise.method.neural.trainer import Recipe, Trainer
from lagwise.progress import track
from lagwise.stats.windows import spread_sample

# The halves are alternate stretches, so that both see every season and regime.
_STRETCHES = 10
_MOST_HELD_OUT, _COMPARED_ROWS, _PROFILED_ROWS = 10_000, 1024, 256
_WORSE_THAN_THE_MEAN = 2.0
_WORTH_A_PROFILE = 0.5
_PLAINLY_BETTER = 0.8


@dataclass(frozen=True, eq=False)
class Problem:
    """What all blocks share.

    Attributes:
        half, whole: the schedules for half of the rows, and for all.
        kept: how many columns a head reads.
        values, filled: (rows, columns), with gaps as NaN and filled from the past.
        rows: those that have a full window before them.
        second_look: whether to fit the unadjusted series too.
    """

    recipe: Recipe
    half: Schedule
    whole: Schedule
    batch: int
    window: int
    lags: int
    kept: int
    encoding: Encoding
    values: Floats
    filled: Floats
    rows: Ints
    screen: Screen
    second_look: bool
    notes: tuple[str, ...]

    @property
    def screened(self) -> bool:
        return self.kept < self.values.shape[1]


def fit_heads(task: Task, problem: Problem, effects: Ints) -> Block:
    """Arrays whose first axis is the heads, except for the training curves."""
    owner, n_series = problem.encoding.owner, task.data.n_series
    columns = np.flatnonzero(np.isin(owner, effects))
    _require_room(problem, len(columns))
    keep = problem.kept if problem.screened else None
    reads, merit = problem.screen.choose(problem.values, columns, keep)
    heads = Heads.of(
        problem.recipe.network, problem.lags, columns, reads, owner,
        problem.values, problem.filled, task.data.timeline, task.device,
    )  # fmt: skip
    halves = _halves(problem.rows)
    with track("Training", 3 * sum(problem.whole.rounds)) as advance:
        folds = [
            _train(task, problem, heads, problem.half, seen, unseen, advance)
            for seen, unseen in (halves, halves[::-1])
        ]
        rounds = tuple(map(max, *(fold.rounds for fold in folds)))
        schedule = replace(problem.whole, rounds=rounds)
        final = _train(task, problem, heads, schedule, problem.rows, problem.rows[:0], advance)
    _require_convergence(final)

    log_p, correlation = _confirm_both_ways(heads, folds, halves, n_series)
    errors = np.mean([fold.errors for fold in folds], axis=0)
    stages = best_stages(errors)
    chosen = final.at(stages)
    by_lag = heads.weights(chosen, n_series)
    weight = np.linalg.norm(by_lag, axis=1)
    log_p[weight == 0] = 0.0
    if not problem.recipe.penalised:
        # With no penalty to thin out the candidates, the approximate test needs a margin.
        log_p = np.minimum(log_p + np.log(2), 0.0)
    heavy = weight > _WORTH_A_PROFILE * weight.max(axis=1, keepdims=True)
    rows = spread_sample(problem.rows, _PROFILED_ROWS, pieces=_PROFILED_ROWS)
    moves, main, signs = lag_profiles(heads, chosen, heavy | (log_p <= np.log(task.alpha)), rows)

    closeness = np.zeros((len(columns), n_series), dtype=np.float32)
    np.maximum.at(closeness.T, owner, merit.T)
    weights, unadjusted = _weights_along(heads, final, n_series), np.zeros(len(columns), bool)
    if problem.second_look and (
        task.data.levels is not task.data.scaled or task.data.differences.any()
    ):
        plain, unadjusted = _without_adjustment(task, problem, heads, final)
        weights[unadjusted] = plain[unadjusted]
    return {
        "column": columns,
        "reads": reads,
        "merit": closeness,
        "weights": weights,
        "unadjusted": unadjusted,
        "stage": stages,
        "held_out_error": errors.T,
        "last_lag": np.max((by_lag > 0) * np.arange(1, by_lag.shape[1] + 1)[:, None], axis=1),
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
    heads: Heads, folds: list[Path], halves: list[Ints], n_series: int
) -> tuple[Floats, Floats]:
    """Test each half's model on the other half, at the penalty that suits the other's model."""
    tests = []
    for fold, other, unseen in zip(folds, folds[::-1], halves[::-1], strict=True):
        parameters = fold.at(best_stages(other.errors))
        weight = np.linalg.norm(heads.weights(parameters, n_series), axis=1)
        tests.append(confirm(heads, parameters, weight, spread_sample(unseen, _MOST_HELD_OUT)))
    log_p, correlation = np.array(tests).swapaxes(0, 1)
    simes = np.minimum(log_p.min(axis=0) + np.log(2), log_p.max(axis=0))
    return simes, correlation.sum(axis=0) / np.maximum(np.count_nonzero(correlation, axis=0), 1)


def _weights_along(heads: Heads, path: Path, n_series: int) -> Floats:
    """(heads, stages, series)."""
    norms = [np.linalg.norm(heads.weights(stage, n_series), axis=1) for stage in path.heads]
    return np.stack(norms, axis=1).astype(np.float32)


def _without_adjustment(
    task: Task, problem: Problem, heads: Heads, adjusted: Path
) -> tuple[Floats, Bools]:
    """The weights on the series as they came, and which heads forecast plainly better so.

    A short table can pass its own cycles off as seasons, and removing those blurs real links.
    Such weights serve the ranking only: the held-out test stays on the adjusted series.
    """
    timeline, encoding = task.data.timeline, Encoding.of(task.data, adjusted=False)
    values = encoding.apply(task.data.scaled, timeline)
    plain = Heads.of(
        heads.network, heads.lags, heads.columns, heads.reads, heads.owner,
        values, timeline.fill_from_past(values), timeline, task.device,
    )  # fmt: skip
    path = _train(task, problem, plain, problem.whole, problem.rows, problem.rows[:0], lambda: None)
    rows = spread_sample(problem.rows, _COMPARED_ROWS)

    def errors(fit: Heads, along: Path, scale: Floats) -> Floats:
        forecasts = fit.forecast(along.heads[len(along.heads) // 2], rows)
        return (
            np.nansum((forecasts - fit.samples.targets(rows)) ** 2, axis=1)
            * scale[fit.columns] ** 2
        )

    before, after = (
        errors(plain, path, encoding.scale),
        errors(heads, adjusted, problem.encoding.scale),
    )
    return _weights_along(plain, path, task.data.n_series), before < _PLAINLY_BETTER * after


def _halves(rows: Ints) -> list[Ints]:
    stretch = np.arange(len(rows)) * _STRETCHES // len(rows)
    return [rows[stretch % 2 == 0], rows[stretch % 2 == 1]]


def _train(
    task: Task,
    problem: Problem,
    heads: Heads,
    schedule: Schedule,
    rows: Ints,
    held_out: Ints,
    advance: Callable[..., None],
) -> Path:
    encoding = problem.encoding
    starts = [
        heads.network.initial(
            task.generator(encoding.owner[column], stream=encoding.code[column] + 2),
            problem.lags,
            problem.kept,
        )
        for column in heads.columns
    ]
    trainer = Trainer(
        problem.recipe, heads.samples, rows, starts,
        window=problem.window, batch=problem.batch, ridge=schedule.ridge, rng=task.generator(),
    )  # fmt: skip
    return follow(trainer, schedule, held_out, problem.lags, advance)


def _require_room(problem: Problem, heads: int) -> None:
    start = problem.recipe.network.initial(np.random.default_rng(0), problem.lags, 1)
    units, lags, _ = start["input"].shape
    weights = sum(values.size for values in start.values()) + units * lags * problem.kept
    copies = 8 + 3 * len(problem.whole.penalties)
    work = max(problem.batch, 256) * problem.window * (problem.kept + 6 * units // lags)
    require_memory(
        4
        * heads
        * (copies * weights + work + 2 * len(problem.values) * problem.kept**problem.screened),
        f"Training {heads:,} networks at once",
        "Lower the settings hidden, batch or screen, or choose fewer effects with --target.",
    )


def _require_convergence(path: Path) -> None:
    errors = [point["forecast error"] for point in path.curves]
    if np.median(errors[len(errors) // 2 :]) > _WORSE_THAN_THE_MEAN:
        raise FitError(
            "The fit diverged: it forecasts worse than the mean does, so there is no result. "
            "Lower the setting learning_rate, or leave it at its default."
        )
