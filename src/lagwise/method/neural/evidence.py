"""From the fitted heads to one verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.method.base import Block, Evidence, Table, Task
from lagwise.method.neural.block import Problem
from lagwise.method.neural.model import recent_rows
from lagwise.method.neural.trainer import ROUND
from lagwise.stats.fdr import benjamini_hochberg

_MOST_PATH_ROWS = 200_000
# A lag is listed if it moves the forecast by this share of what the main lag does.
_ALSO_ACTS = 0.4
_RULE_NOTES = {
    "held-out": "A link was kept if it also improved forecasts of rows that training had not seen.",
    "otsu": "A link was kept if its weight is in the heavier of two classes, and it also improved "
    "forecasts of rows that training had not seen. Links far weaker than the rest are left out.",
    "midpoint": "The midpoint rule controls no error: it finds links even in pure noise.",
    "nonzero": "Every weight that is not zero counts as a link. That controls no error.",
}


def evidence_of(task: Task, problem: Problem, blocks: Sequence[Block], threshold: str) -> Evidence:
    heads = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    effect = problem.encoding.owner[heads["column"]]
    n_series, judged = task.data.n_series, problem.whole.judged
    fitted = np.zeros(task.examined.shape, dtype=bool)
    fitted[:, task.effects] = True

    # A categorical effect has a head for each category. The surest one speaks for each cause.
    scores = path_score(heads["weights"]) + 1e-9 * heads["merit"] / (1 + heads["merit"])
    speaker = np.zeros((n_series, n_series), dtype=int)
    for series in task.effects:
        own = np.flatnonzero(effect == series)
        speaker[:, series] = own[np.lexsort((-scores[own], heads["log_p"][own]), axis=0)[0]]
    causes = np.arange(n_series)[:, None]

    def matrix(values: Array) -> Array:
        """(heads, .., series) as (cause, effect, ..)."""
        return np.asarray(values[speaker, ..., causes])

    score, weights, moves = matrix(scores), matrix(heads["weights"]), matrix(heads["moves"])
    charge = np.bincount(effect, minlength=n_series).clip(1)
    chance = np.minimum(np.exp(matrix(heads["log_p"])) * charge, 1.0)
    own_past = fitted & np.eye(n_series, dtype=bool)
    selected = _verdict(threshold, task, own_past, score, weights[..., judged], chance)
    strength = np.where(fitted, matrix(heads["correlation"]).clip(0), np.nan)
    moved = moves.max(axis=2)
    cause, to, lag = np.nonzero((moves > _ALSO_ACTS * moved[..., None]) & selected[..., None])
    shares = moves[cause, to, lag] / np.linalg.norm(moves[cause, to], axis=1)
    sign = np.where(task.data.categorical, np.nan, matrix(heads["sign"]))

    tables = {
        "self_links": {
            "series": task.effects,
            "score": score[own_past],
            "selected": selected[own_past],
        },
        "training_curves": _curves(heads),
        "held_out_tests": _cells(task.examined & (chance < 1), chance=chance, correlation=strength),
    }
    if problem.recipe.penalised:
        tables["penalty_path"] = _path_table(task, problem, weights, score)
        tables["held_out_errors"] = _error_table(problem, effect, heads["held_out_error"])
    if problem.recipe.penalised and heads["head.input"].shape[2] == problem.lags:
        last = matrix(heads["last_lag"])
        tables["longest_lags"] = _cells(selected & task.examined, lag=last)
    return Evidence(
        score=score,
        max_lag=problem.lags,
        selected=selected,
        lag=np.where(moved > 0, moves.argmax(axis=2) + 1.0, np.nan),
        sign=sign,
        strength=strength,
        lags={
            "cause": cause,
            "effect": to,
            "lag": lag + 1,
            "strength": strength[cause, to] * shares,
        },
        tables=tables,
        arrays={
            "lags": np.array(problem.lags),
            **{
                name: heads[name]
                for name in heads
                if name.split(".")[0] in ("column", "reads", "head")
            },
            **{f"encoding.{name}": values for name, values in asdict(problem.encoding).items()},
            **recent_rows(task.data, problem.lags),
        },
        notes=[*problem.notes, _RULE_NOTES[threshold], *_notes(problem, heads["rounds"])],
    )


def path_score(weights: Floats) -> Floats:
    """(heads, stages, series) norms as one score. The weakest penalties only break ties."""
    stages = weights.shape[1]
    shares = np.where(np.arange(stages) >= stages // 3, 1.0, 1e-3)
    return np.asarray(np.einsum("hks,k->hs", weights, shares / shares.sum()))


def _verdict(
    threshold: str, task: Task, own_past: Bools, score: Floats, weight: Floats, chance: Floats
) -> Bools:
    family = task.examined | own_past
    if threshold == "nonzero":
        return family & (weight > 0)
    if threshold == "midpoint":
        return family & (score > (score[family].max() + score[family].min()) / 2)
    selected = np.zeros_like(family)
    # Every examined pair counts, also those that the screen or the penalty removed.
    for tests in (task.examined, own_past):
        selected[tests] = benjamini_hochberg(chance[tests]) <= task.alpha
    if threshold == "otsu":
        roots = np.sqrt(score)
        selected &= own_past | (roots > otsu_cut(np.append(roots[task.examined], 0.0)))
    return selected


def otsu_cut(values: Floats) -> float:
    """The split into two classes that maximises n0 · n1 · (mean0 - mean1)²."""
    ordered = np.sort(values)
    below = np.arange(1, len(ordered))
    above, sums = len(ordered) - below, np.cumsum(ordered)[:-1]
    best = np.argmax(below * above * (sums / below - (ordered.sum() - sums) / above) ** 2)
    return float(ordered[best : best + 2].mean())


def _cells(mask: Bools, **matrices: Array) -> Table:
    cause, effect = np.nonzero(mask)
    return {"cause": cause, "effect": effect} | {k: v[mask] for k, v in matrices.items()}


def _path_table(task: Task, problem: Problem, weights: Floats, score: Floats) -> Table:
    penalties = np.array(problem.whole.penalties)
    cause, effect = np.nonzero(task.examined)
    kept = np.argsort(-score[cause, effect], kind="stable")[: _MOST_PATH_ROWS // len(penalties)]
    return {
        "cause": np.repeat(cause[kept], len(penalties)),
        "effect": np.repeat(effect[kept], len(penalties)),
        "penalty": np.tile(penalties, len(kept)),
        "weight": weights[cause[kept], effect[kept]].ravel().astype(float),
    }


def _error_table(problem: Problem, effect: Ints, errors: Floats) -> Table:
    stages = errors.shape[1]
    return {
        "effect": np.repeat(effect, stages),
        "penalty": np.tile(problem.whole.penalties, len(effect)),
        "error": errors.ravel(),
        "forecasts": (np.arange(stages) == errors.argmin(axis=1)[:, None]).ravel(),
    }


def _curves(heads: Block) -> Table:
    curves = {k[6:]: v.mean(axis=0) for k, v in heads.items() if k.startswith("curve.")}
    rounds = heads["rounds"][0].sum()
    return {
        "curve": np.repeat(list(curves), rounds),
        "step": np.tile(ROUND * np.arange(1, rounds + 1), len(curves)),
        "value": np.concatenate(list(curves.values())),
    }


def _notes(problem: Problem, rounds: Ints) -> list[str]:
    notes = []
    if problem.screened:
        notes.append(
            f"A quick screen narrowed each effect's inputs from {problem.values.shape[1]:,} to "
            f"{problem.kept}. It may miss a cause that acts only together with others, or one of "
            "very many. Error control still counts every pair. The setting screen widens it."
        )
    if (taken := rounds[0].sum()) < (most := sum(problem.whole.rounds)):
        notes.append(f"Training stopped early, after {ROUND * taken:,} of {ROUND * most:,} steps.")
    return notes
