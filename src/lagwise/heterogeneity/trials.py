"""What the trials say of each link: whether it varies, and whether it holds in the population."""

from dataclasses import replace

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats
from lagwise.engine.verdict import SLOPES, Verdict
from lagwise.heterogeneity.cells import PairSlopes, pair_slopes, scatter_of
from lagwise.heterogeneity.change_points import evenness_p_value
from lagwise.heterogeneity.units import one_sample_test
from lagwise.io import Panel
from lagwise.method.base import Table
from lagwise.stats.robust import MANY_TRIALS
from lagwise.stats.significance import benjamini_hochberg
from lagwise.wording import counted, listed

_NORMAL_95 = 1.959964
# Among many trials, what only one in fifteen shows is their own accident, such as an artefact.
_TRIALS_PER_STRAY = 15


def across_trials(verdict: Verdict, panel: Panel, population: bool) -> Verdict:
    """The verdict with `varies`, the links that cancel, and each link's slope in each trial.

    With `population`, a link must also have a mean slope that the trials' scatter cannot explain.
    """
    found = pair_slopes(verdict, panel.trial, every_pair=population)
    summary = _summary(verdict, found)
    pairs = {name: values.copy() for name, values in verdict.pairs.items()}
    cancelling = ~np.isnan(found.cancelling)
    linked = pairs["selected"][found.rows] | cancelling
    varies = cancelling.copy()
    varies[linked] |= benjamini_hochberg(summary["p_varies"][linked]) <= verdict.task.alpha
    pairs["varies"] = np.zeros(len(pairs["cause"]))
    pairs["varies"][found.rows] = varies
    word = "direct" if verdict.direct else "predictive"
    stray = varies & _rest_on_a_few(found, verdict.task.alpha, len(pairs["cause"]))
    stray &= not population
    pairs["status"][found.rows[stray & ~cancelling]] = "faint" if word == "direct" else ""
    pairs["selected"][found.rows[stray]] = False
    cancelling &= ~stray
    if population:
        _judge_population(pairs, found, summary, verdict.task.alpha, word)
    elif cancelling.any():
        _add_cancelling(pairs, found, cancelling, summary, word)
    shown = np.flatnonzero(linked | pairs["selected"][found.rows])
    tables = {
        "population": {name: values[shown] for name, values in summary.items()},
        "trials": _trials_table(found, summary, shown, panel),
    }
    order = np.argsort(-pairs["score"], kind="stable")
    return replace(
        verdict,
        pairs={name: values[order] for name, values in pairs.items()},
        evidence=replace(verdict.evidence, tables={**verdict.evidence.tables, **tables}),
        notes=(
            *verdict.notes,
            *_notes(summary, varies & ~stray, cancelling, stray, panel, population),
        ),
    )


def _rest_on_a_few(found: PairSlopes, alpha: float, n_pairs: int) -> Bools:
    """The links that would not be found, by their mean or their scatter, without a few trials."""
    scores = np.abs(found.slopes) * np.sqrt(found.weights)
    trials = np.count_nonzero(found.weights, axis=0)
    few = trials // _TRIALS_PER_STRAY
    weights = found.weights * (np.argsort(np.argsort(-scores, axis=0), axis=0) >= few)
    mean = np.abs((weights * found.slopes).sum(axis=0)) / np.sqrt(weights.sum(axis=0) + 1e-300)
    even = evenness_p_value(found.slopes.T[..., None], weights.T[..., None])
    return np.asarray(
        (trials >= MANY_TRIALS) & (np.minimum(even, 2 * special.ndtr(-mean)) > alpha / n_pairs)
    )


def _summary(verdict: Verdict, found: PairSlopes) -> Table:
    mean, scores = one_sample_test(found.known), found.slopes * np.sqrt(found.weights)
    own = [benjamini_hochberg(2 * special.ndtr(-np.abs(one))) for one in scores.T]
    shows = verdict.task.alpha >= np.reshape(own, scores.T.shape).T
    tested = np.count_nonzero(found.weights, axis=0)
    p_varies = evenness_p_value(found.slopes.T[..., None], found.weights.T[..., None])
    return {
        "cause": verdict.pairs["cause"][found.rows],
        "effect": verdict.pairs["effect"][found.rows],
        "lag": found.lag,
        **dict(zip(SLOPES, (mean.mean, mean.low, mean.high), strict=True)),
        "spread": scatter_of(found.slopes, found.weights),
        "trials": tested,
        "shared_by": shows.sum(axis=0),
        "raises_in": (shows & (scores > 0)).sum(axis=0),
        "lowers_in": (shows & (scores < 0)).sum(axis=0),
        "p_varies": np.where(tested > 1, p_varies, np.nan),
        # The method chose a link's lag by its pooled slope, which the test must be charged for.
        "p_value": np.minimum(
            mean.p_value * np.where(verdict.pairs["selected"][found.rows], found.lags_tried, 1), 1
        ),
    }


def _add_cancelling(pairs: Table, found: PairSlopes, new: Bools, summary: Table, word: str) -> None:
    """Select them, ranked after the method's own links. They have no one sign."""
    rows, scores = found.rows[new], pairs["score"]
    least = scores[pairs["selected"]].min() if pairs["selected"].any() else scores.max()
    scores[rows] = np.maximum(scores[rows], np.nextafter(least, np.inf))
    pairs["selected"][rows], pairs["status"][rows], pairs["sign"][rows] = True, word, np.nan
    pairs["strength"][rows] = np.minimum(summary["spread"] * found.sizes, 1)[new]
    for name in ("lag", *SLOPES):
        pairs[name][rows] = summary[name][new]
    for name in ("p_value", "q_value"):
        pairs[name][rows] = np.fmin(pairs[name][rows], found.cancelling[new])


def _judge_population(
    pairs: Table, found: PairSlopes, summary: Table, alpha: float, word: str
) -> None:
    def spread_out(values: Floats) -> Floats:
        whole = np.full(len(pairs["cause"]), np.nan)
        whole[found.rows] = values
        return whole

    pairs |= {name: spread_out(summary[name]) for name in ("lag", *SLOPES, "p_value")}
    pairs["sign"], pairs["q_value"] = np.sign(pairs["slope"]), benjamini_hochberg(pairs["p_value"])
    pairs["score"] = -np.log10(np.fmin(pairs["p_value"], 1) + 1e-300)
    # What the method explained by other series stays explained.
    explained = np.isin(pairs["status"], ("indirect", "shared-driver", "undirected"))
    pairs["selected"] = (pairs["q_value"] <= alpha) & ~explained
    pairs["status"][~explained] = np.where(pairs["selected"], word, "")[~explained]


def _trials_table(found: PairSlopes, summary: Table, shown: np.ndarray, panel: Panel) -> Table:
    link, trial = np.nonzero(found.weights[:, shown].T)
    at = trial, shown[link]
    slope, reach = found.slopes[at], _NORMAL_95 / np.sqrt(found.weights[at])
    return {
        **{name: summary[name][at[1]] for name in ("cause", "effect", "lag")},
        "trial": np.array(panel.trial_names)[trial] if panel.trial_names else trial,
        **dict(zip(SLOPES, (slope, slope - reach, slope + reach), strict=True)),
    }


def _notes(
    summary: Table, varies: Bools, cancelling: Bools, stray: Bools, panel: Panel, population: bool
) -> list[str]:
    def arrow(k: np.intp) -> str:
        return f"{panel.names[summary['cause'][k]]} → {panel.names[summary['effect'][k]]}"

    def share(k: np.intp) -> str:
        up, down = summary["raises_in"][k], summary["lowers_in"][k]
        how = f"raises in {up} and lowers in {down}" if up and down else f"shows in {up + down}"
        return f"{arrow(k)} {how} of {summary['trials'][k]}"

    notes = []
    if varies.any():
        shares = listed([share(k) for k in np.flatnonzero(varies)], most=4)
        notes.append(
            f"The trials differ in {counted(int(varies.sum()), 'link')}: {shares}. "
            "details.trials has each trial's slope."
        )
    if stray.any():
        notes.append(
            f"Only a few trials show {listed([arrow(k) for k in np.flatnonzero(stray)], most=4)}, "
            "so that is not taken for a link. details.trials shows which."
        )
    if population:
        notes.append(
            "The trial is the unit: a link is a mean slope that differs from zero by more than "
            "the trials' scatter explains. Links without a slope are not judged."
        )
    elif cancelling.any():
        hidden = listed([arrow(k) for k in np.flatnonzero(cancelling)], most=4)
        notes.append(f"Pooling hides {hidden}, found by giving each trial a slope of its own.")
    return notes
