"""From the fitted heads to one verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints, Table
from lagwise.method.base import Block, Evidence
from lagwise.method.neural.plan import TrainingPlan
from lagwise.method.neural.schedule import ROUND
from lagwise.model.data import ModelData
from lagwise.model.dynamic import DynamicModel
from lagwise.stats.significance import benjamini_hochberg
from lagwise.task import Task
from lagwise.wording import counted, listed

Threshold = Literal["held-out", "otsu", "midpoint", "nonzero"]
# Seven standard errors on unseen rows. What only makes up for a network's faults seldom gets there.
_CERTAIN = 1e-12
_MOST_PATH_ROWS = 200_000
# A lag is listed if it moves the forecast by this share of what the main lag does.
_ALSO_ACTS = 0.4
_RELAXED_SHARE = 2.0
# A link rests on one path alone if that has this share of its contribution.
_ALONE = 0.9
_NETWORK, _LINEAR, _BOTH = "network", "linear path", "both"


@dataclass(frozen=True)
class Rule:
    threshold: Threshold
    floor: float

    def apply(
        self, task: Task, score: Floats, nonzero: Bools, chance: Floats, straight: Bools
    ) -> tuple[Bools, list[str]]:
        """The (cause, effect) links, with self-links on the diagonal, and notes on the rule.

        `straight` marks the pairs that a network's linear path carries.
        """
        examined = task.examined
        own_past = np.diag(examined.any(axis=0))
        family = examined | own_past
        if self.threshold == "nonzero":
            return family & nonzero, ["Every weight above zero is a link. That controls no error."]
        if self.threshold == "midpoint":
            cut = (score[family].max() + score[family].min()) / 2
            return family & (score > cut), ["The midpoint rule finds links even in pure noise."]

        held = np.zeros_like(family)
        # Every examined pair counts, also those that the screen or the penalty removed.
        for tests in (examined, own_past):
            held[tests] = benjamini_hochberg(chance[tests]) <= task.alpha
        heavy = score >= self.floor * np.max(score * (held & examined), axis=0)
        heavy |= chance <= _CERTAIN
        if self.threshold == "otsu":
            # The zero stands for "no link", in case every pair is one.
            upper = np.sqrt(score) > otsu_cut(np.append(np.sqrt(score[examined]), 0.0))
            heavy &= upper | (straight & (chance <= _CERTAIN))
        notes = ["A link was kept only if it improved forecasts of rows unseen in training."]
        if faint := np.count_nonzero(held & examined & ~heavy):
            cure = "threshold=held-out and floor=0" if self.threshold == "otsu" else "floor=0"
            notes.append(
                f"Left out {counted(int(faint), 'pair')} that passed this test with far less "
                f"weight than the other links. To keep such pairs, set {cure}."
            )
        return held & (heavy | own_past), notes


def otsu_cut(values: Floats) -> float:
    """The split into two classes that maximises n0 · n1 · (mean0 - mean1)²."""
    ordered = np.sort(values)
    below = np.arange(1, len(ordered))
    above, sums = len(ordered) - below, np.cumsum(ordered)[:-1]
    best = np.argmax(below * above * (sums / below - (ordered.sum() - sums) / above) ** 2)
    return float(ordered[best : best + 2].mean())


def evidence_of(
    task: Task, plan: TrainingPlan, blocks: Sequence[Block], rule: Rule, linear: bool = False
) -> Evidence:
    """The verdict. If `linear`, the links are refitted as the shared dynamic model."""
    heads = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    heads["effect"] = plan.columns.encoding.owner[heads["column"]]
    # A screen's merit orders the series that it removed.
    tiebreak = 1e-9 * heads["merit"] / (1.0 + heads["merit"])
    heads["score"] = path_score(heads["weights"], heads["held_out_error"])
    heads["score"] += _RELAXED_SHARE * heads["relaxed"] + tiebreak
    pairs = _by_pair(task, heads)
    score, last_lag, strength = pairs["score"], pairs["last_lag"], pairs["correlation"].clip(0)
    selected, verdict_notes = rule.apply(
        task, score, last_lag > 0, pairs["chance"], pairs["network_share"] < 0.5
    )
    share = pairs["network_share"]
    paths = _cells(selected & task.examined, rests_on=_rests_on(share), network_share=share)

    own = task.effects, task.effects
    tested = task.examined & (pairs["chance"] < 1)
    tables = {
        "self_links": {"series": task.effects, "score": score[own], "selected": selected[own]},
        "link_paths": paths,
        "training_curves": _curves(heads),
        "held_out_tests": _cells(tested, chance=pairs["chance"], correlation=strength),
    }
    if plan.recipe.penalised:
        tables["penalty_path"] = _path_table(task, plan, pairs["weights"], score)
        tables["held_out_errors"] = _error_table(plan, heads)
        if not plan.recipe.recurrent:
            tables["longest_lags"] = _cells(selected & task.examined, lag=last_lag)
    kept = [name for name in heads if name in ("column", "reads") or name.startswith("head.")]
    evidence = Evidence(
        score=score,
        max_lag=plan.lags,
        p_value=pairs["chance"],
        selected=selected,
        lag=pairs["lag"],
        sign=np.where(task.data.categorical, np.nan, pairs["sign"]),
        strength=strength,
        lags=_lags_table(pairs["moves"], selected, strength),
        tables=tables,
        arrays={
            "lags": np.array(plan.lags),
            "reach": np.array(plan.reach),
            **{name: heads[name] for name in kept},
            **{
                f"encoding.{name}": values for name, values in asdict(plan.columns.encoding).items()
            },
            "noise": _error_covariance(task, plan, heads),
        },
        notes=[
            *plan.notes,
            *verdict_notes,
            *([] if linear else _path_notes(task, plan, paths)),
            *_notes(task, plan, heads),
        ],
    )
    return _refitted(task, evidence, last_lag) if linear else evidence


def _refitted(task: Task, evidence: Evidence, last_lag: Ints) -> Evidence:
    """With the model, lags, signs and slopes of least squares on the lags that the lasso kept."""
    assert evidence.selected is not None and evidence.strength is not None
    n_series, differences = task.data.n_series, task.data.differences
    # A pair that was not asked about still belongs in the model if it plainly helps.
    unasked = ~task.examined & (np.asarray(evidence.p_value) <= task.alpha / n_series)
    linked = evidence.selected | unasked | np.eye(n_series, dtype=bool)
    # The model is in levels, where a difference reads one lag more.
    reach = np.where(linked, np.maximum(last_lag, 1) + differences[:, None], 0)
    kept = {
        effect: [(k, lag + 1) for k in range(n_series) for lag in range(reach[k, effect])]
        for effect in task.effects.tolist()
    }
    source = ModelData.of(task.data, drop_one=True)
    model = DynamicModel.fit_linear(source, kept, task.exogenous)
    arrays, links = source.arrays(model), model.links
    read: dict[str, Any] = links.matrices(n_series)
    absent = np.isnan(read["lag"])
    read["lag"] = np.where(absent, np.asarray(evidence.lag), read["lag"])
    read["sign"] = np.where(absent, np.asarray(evidence.sign), read["sign"])
    read |= {"lags": links.lags(evidence.strength), "profile": links.profile}
    return replace(evidence, arrays=arrays, **read)


def _by_pair(task: Task, heads: Block) -> Block:
    """The (heads, .., series) arrays as (cause, effect, ..).

    A categorical effect has a head for each category. The surest one speaks for each cause, and
    its chance is charged for that choice.
    """
    n_series = task.data.n_series
    speaker = np.zeros((n_series, n_series), dtype=int)
    for series in task.effects:
        own = np.flatnonzero(heads["effect"] == series)
        order = np.lexsort((-heads["score"][own], heads["log_p"][own]), axis=0)
        speaker[:, series] = own[order[0]]
    names: tuple[str, ...] = ("score", "weights", "last_lag", "log_p", "correlation")
    names += ("network_share", "moves", "lag", "sign")
    pairs = {name: heads[name][speaker, ..., np.arange(n_series)[:, None]] for name in names}
    choices = np.bincount(heads["effect"], minlength=n_series)
    return pairs | {"chance": np.minimum(np.exp(pairs["log_p"]) * choices, 1.0)}


def _error_covariance(task: Task, plan: TrainingPlan, heads: Block) -> Floats:
    """(series, series), of the one-step errors in the prepared levels; 0 for categories."""
    encoding, columns = plan.columns.encoding, heads["column"]
    misses = heads["misses"] * (encoding.scale * (encoding.code < 0))[columns, None]
    roots = np.sqrt(np.maximum(np.sum(~np.isnan(misses), axis=1, keepdims=True), 1))
    shares = np.nan_to_num(misses) / roots
    covariance = np.zeros(task.examined.shape)
    covariance[np.ix_(heads["effect"], heads["effect"])] = shares @ shares.T
    return covariance


def _lags_table(moves: Floats, selected: Bools, strength: Floats) -> Table:
    acting = moves > _ALSO_ACTS * moves.max(axis=2, keepdims=True)
    cause, effect, lag = np.nonzero(acting & selected[..., None])
    shares = moves[cause, effect, lag] / np.linalg.norm(moves[cause, effect], axis=1)
    sizes = strength[cause, effect] * shares
    return {"cause": cause, "effect": effect, "lag": lag + 1, "strength": sizes}


def path_score(weights: Floats, errors: Floats) -> Floats:
    """(heads, stages, series) norms as one score, given the (heads, stages) held-out errors.

    It is their mean from the stage that forecasts best onwards. Weaker penalties fit noise, so
    each earlier stage counts for only half of the next.
    """
    best = np.log(errors + 1e-6).mean(axis=0).argmin()
    shares = 0.5 ** np.maximum(best - np.arange(weights.shape[1]), 0)
    return np.asarray(np.einsum("hks,k->hs", weights, shares / shares.sum()))


def _cells(mask: Bools, **matrices: Array) -> Table:
    cause, effect = np.nonzero(mask)
    return {"cause": cause, "effect": effect} | {k: v[mask] for k, v in matrices.items()}


def _rests_on(share: Floats) -> Array:
    cases = [share >= _ALONE, share <= 1 - _ALONE, np.isnan(share)]
    return np.select(cases, [_NETWORK, _LINEAR, "neither"], _BOTH)


def _path_notes(task: Task, plan: TrainingPlan, paths: Table) -> list[str]:
    if not len(paths["cause"]):
        return []
    if not plan.recipe.skip_penalty:
        return ["Every link rests on the network, which has no linear path beside it."]
    names, said = task.data.names, []
    for path, words in ((_NETWORK, "the network"), (_LINEAR, "the linear path"), (_BOTH, "both")):
        ends = (paths[end][paths["rests_on"] == path] for end in ("cause", "effect"))
        links = [f"{names[cause]} → {names[effect]}" for cause, effect in zip(*ends, strict=True)]
        if links:
            said.append(f"{listed(links, 3)} {'rests' if len(links) == 1 else 'rest'} on {words}")
    return [
        f"A linear path runs beside the network: {'; '.join(said)}. The table link_paths has "
        "each link, and skip=False gives the network alone."
    ]


def _path_table(task: Task, plan: TrainingPlan, weights: Floats, score: Floats) -> Table:
    penalties = np.array(plan.whole.penalties)
    cause, effect = np.nonzero(task.examined)
    kept = np.argsort(-score[cause, effect], kind="stable")[: _MOST_PATH_ROWS // len(penalties)]
    return {
        "cause": np.repeat(cause[kept], len(penalties)),
        "effect": np.repeat(effect[kept], len(penalties)),
        "penalty": np.tile(penalties, len(kept)),
        "weight": weights[cause[kept], effect[kept]].ravel().astype(float),
    }


def _error_table(plan: TrainingPlan, heads: Block) -> Table:
    effect, errors = heads["effect"], heads["held_out_error"]
    stages = errors.shape[1]
    return {
        "effect": np.repeat(effect, stages),
        "penalty": np.tile(plan.whole.penalties, len(effect)),
        "error": errors.ravel(),
        "chosen": (np.arange(stages) == heads["stage"][:, None]).ravel(),
    }


def _curves(heads: Block) -> Table:
    curves = {
        k.removeprefix("curve."): v.mean(axis=0) for k, v in heads.items() if k.startswith("curve.")
    }
    rounds = heads["rounds"][0].sum()
    return {
        "curve": np.repeat(list(curves), rounds),
        "step": np.tile(ROUND * np.arange(1, rounds + 1), len(curves)),
        "value": np.concatenate(list(curves.values())),
    }


def _notes(task: Task, plan: TrainingPlan, heads: Block) -> list[str]:
    notes, rounds = [], heads["rounds"]
    if plain := [task.data.names[k] for k in np.unique(heads["effect"][heads["unadjusted"]])]:
        notes.append(
            f"The unadjusted series forecast {listed(plain)} plainly better, so they gave the "
            "scores there. The adjustment may have removed real dynamics: try adjust=False."
        )
    if plan.screen:
        notes.append(
            f"A quick screen narrowed each effect's inputs from {plan.screen.width:,} to "
            f"{plan.kept}. It may miss a cause that acts only together with others, or one of "
            "very many. Error control still counts every pair. The setting screen widens it."
        )
    if (taken := rounds[0].sum()) < (most := sum(plan.whole.rounds)):
        notes.append(f"Training stopped early, after {ROUND * taken:,} of {ROUND * most:,} steps.")
    return notes
