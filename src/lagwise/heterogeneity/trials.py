"""What the trials say of each link: whether it varies, and whether it holds in the population."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from lagwise.arrays import SLOPES, Bools, Floats, Ints, Table
from lagwise.heterogeneity.cells import JudgedPairs, PairSlopes, pair_slopes, scatter_of
from lagwise.heterogeneity.change_points import evenness_p_value
from lagwise.heterogeneity.slopes import one_sample_test
from lagwise.io import Panel
from lagwise.stats.robust import MANY_TRIALS
from lagwise.stats.significance import benjamini_hochberg
from lagwise.wording import counted, listed

_NORMAL_95 = 1.959964
# Among many trials, what only one in fifteen shows is their own accident, such as an artefact.
_TRIALS_PER_STRAY = 15


@dataclass(frozen=True, eq=False)
class TrialEvidence:
    """What the trials show of some `rows` of the judged pairs. The other arrays match those.

    Attributes
    ----------
    summary
        The table "population": each pair's mean slope over the trials, and its scatter.
    varies, stray
        Whether its slopes differ between the trials, and whether only a few of them show it.
    cancelling
        For a link that pooling hides, the p-value of its scatter; else NaN.
    """

    rows: Ints
    summary: Table
    varies: Bools
    stray: Bools
    cancelling: Floats
    slopes: PairSlopes

    @classmethod
    def of(cls, judged: JudgedPairs, panel: Panel, population: bool) -> TrialEvidence:
        """With `population`, every pair of numeric series is followed, and none is stray."""
        found, alpha = pair_slopes(judged, panel.trial, every_pair=population), judged.task.alpha
        summary, varies = _summary(judged, found), ~np.isnan(found.cancelling)
        linked = judged.pairs["selected"][found.rows] | varies
        varies[linked] |= benjamini_hochberg(summary["p_varies"][linked]) <= alpha
        stray = varies & _rest_on_a_few(found, alpha, len(judged.pairs["cause"])) & (not population)
        return cls(
            found.rows, summary, varies, stray, np.where(stray, np.nan, found.cancelling), found
        )

    def tables(self, linked: Bools, panel: Panel) -> dict[str, Table]:
        """The tables "population" and "trials", of the `linked` rows and those that vary."""
        shown = np.flatnonzero(linked | self.varies)
        return {
            "population": {name: values[shown] for name, values in self.summary.items()},
            "trials": _trials_table(self.slopes, self.summary, shown, panel),
        }

    def notes(self, panel: Panel, population: bool) -> list[str]:
        summary, stray = self.summary, self.stray
        varies, cancelling = self.varies & ~stray, ~np.isnan(self.cancelling)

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
        if strays := listed([arrow(k) for k in np.flatnonzero(stray)], most=4):
            notes.append(
                f"Only a few trials show {strays}, "
                "so that is not taken for a link. details.trials shows which."
            )
        if population:
            notes.append(
                "The trial is the unit: a link is a mean slope that differs from zero by more than "
                "the trials' scatter explains. A link with no sign, such as a U-shape or a "
                "category's, has no slope to judge, and rests on the pooled rows."
            )
        elif cancelling.any():
            hidden = listed([arrow(k) for k in np.flatnonzero(cancelling)], most=4)
            notes.append(f"Pooling hides {hidden}, found by giving each trial a slope of its own.")
        return notes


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


def _summary(judged: JudgedPairs, found: PairSlopes) -> Table:
    mean, scores = one_sample_test(found.known), found.slopes * np.sqrt(found.weights)
    own = [benjamini_hochberg(2 * special.ndtr(-np.abs(one))) for one in scores.T]
    shows = judged.task.alpha >= np.reshape(own, scores.T.shape).T
    tested = np.count_nonzero(found.weights, axis=0)
    p_varies = evenness_p_value(found.slopes.T[..., None], found.weights.T[..., None])
    return {
        "cause": judged.pairs["cause"][found.rows],
        "effect": judged.pairs["effect"][found.rows],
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
            mean.p_value * np.where(judged.pairs["selected"][found.rows], found.lags_tried, 1), 1
        ),
    }


def _trials_table(found: PairSlopes, summary: Table, shown: np.ndarray, panel: Panel) -> Table:
    link, trial = np.nonzero(found.weights[:, shown].T)
    at = trial, shown[link]
    slope, reach = found.slopes[at], _NORMAL_95 / np.sqrt(found.weights[at])
    return {
        **{name: summary[name][at[1]] for name in ("cause", "effect", "lag")},
        "trial": np.array(panel.trial_names)[trial] if panel.trial_names else trial,
        **dict(zip(SLOPES, (slope, slope - reach, slope + reach), strict=True)),
    }
