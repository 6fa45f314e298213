"""Fitting the heads of some effects: on each half of the rows, and then on all of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.errors import FitError
from lagwise.limits import require_memory
from lagwise.method.base import Block, Task
from lagwise.method.neural.confirm import confirm
from lagwise.method.neural.delays import lag_profiles
from lagwise.method.neural.encoding import Encoding
from lagwise.method.neural.heads import Heads
from lagwise.method.neural.path import Path, Schedule, follow
from lagwise.method.neural.screen import Screen
from lagwise.method.neural.trainer import Recipe, Trainer
from lagwise.progress import track
from lagwise.stats.windows import spread_sample

# The halves are alternate stretches, so that both see every season and regime.
_STRETCHES = 10
_MOST_HELD_OUT, _PROFILED_ROWS = 10_000, 256
_WORSE_THAN_THE_MEAN = 2.0


@dataclass(frozen=True, eq=False)
class Problem:
    """What all blocks share.

    Attributes:
        half, whole: the schedules for half of the rows, and for all.
        kept: how many columns a head reads.
        values, filled: (rows, columns), with gaps as NaN and filled from the past.
        rows: those that have a full window before them.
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
    notes: tuple[str, ...]

    @property
    def screened(self) -> bool:
        return self.kept < self.values.shape[1]


def fit_heads(task: Task, problem: Problem, effects: Ints) -> Block:
    """Arrays whose first axis is the heads, except for the training curves."""
    owner, n_series, judged = problem.encoding.owner, task.data.n_series, problem.whole.judged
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
        folds = [_train(task, problem, heads, problem.half, *halves[::k], advance) for k in (1, -1)]
        rounds = tuple(map(max, *(fold.rounds for fold in folds)))
        schedule = replace(problem.whole, rounds=rounds)
        final = _train(task, problem, heads, schedule, problem.rows, problem.rows[:0], advance)
    _require_convergence(final)

    checks = []
    for fold, unseen in zip(folds, halves[::-1], strict=True):
        weights = np.linalg.norm(heads.weights(fold.heads[judged], n_series), axis=1)
        rows = spread_sample(unseen, _MOST_HELD_OUT)
        checks.append(confirm(heads, fold.heads[judged], weights, rows))
    log_p, correlation = np.array(checks).swapaxes(0, 1)
    # Simes' rule for two tests.
    log_p = np.minimum(log_p.min(axis=0) + np.log(2), log_p.max(axis=0))

    by_lag = np.stack([heads.weights(stage, n_series) for stage in final.heads], axis=1)
    weights = np.linalg.norm(by_lag, axis=2)
    log_p[weights[:, judged] == 0] = 0.0
    heaviest = weights[:, -1] >= np.sort(weights[:, -1], axis=1)[:, -min(n_series, 1)][:, None]
    wanted = (log_p <= np.log(task.alpha)) | (heaviest & (weights[:, judged] > 0))
    rows = spread_sample(problem.rows, _PROFILED_ROWS, pieces=_PROFILED_ROWS)
    moves, signs = lag_profiles(heads, final.heads[judged], wanted, rows)

    errors = np.mean([fold.errors for fold in folds], axis=0).T
    best = errors.argmin(axis=1)
    closeness = np.zeros((len(columns), n_series))
    np.maximum.at(closeness, (slice(None), owner), merit)
    return {
        "column": columns,
        "reads": reads,
        "merit": closeness,
        "weights": weights.astype(np.float32),
        "last_lag": np.max((by_lag[:, judged] > 0) * np.arange(1, by_lag.shape[2] + 1)[:, None], 1),
        "log_p": log_p,
        "correlation": correlation.sum(axis=0) / np.maximum(np.count_nonzero(correlation, 0), 1),
        "moves": moves.astype(np.float32),
        "sign": signs,
        "held_out_error": errors,
        **{
            f"head.{name}": np.array([final.heads[k][name][head] for head, k in enumerate(best)])
            for name in final.heads[0]
        },
        **{
            f"curve.{name}": np.array([[c[name] for c in final.curves]]) for name in final.curves[0]
        },
        "rounds": np.array([rounds]),
    }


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
