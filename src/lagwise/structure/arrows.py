"""The arrows of a table, added in turn: of the skeleton, beyond it, and those that are required."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.model.data import ModelData
from lagwise.stats.significance import ARROW_CUT
from lagwise.stats.terms import Term
from lagwise.structure.candidates import Candidates
from lagwise.structure.cluster import Skeleton
from lagwise.structure.judge import Judgement
from lagwise.structure.orient import Orienter
from lagwise.structure.raw_links import RawLinks
from lagwise.structure.skeleton import Dependence

_SURE = 0.95


@dataclass(eq=False)
class Arrows:
    """Matrices are (cause, effect).

    Attributes
    ----------
    lags
        (lag from 0, cause, effect): the links that act through a few straight terms.
    direct, slow
        All links, and those among them that only the raw series show.
    pairs, drives
        The adjacent pairs, and the probability that each end drives the other.
    """

    candidates: Candidates
    raw: RawLinks
    orienter: Orienter
    lags: Bools
    direct: Bools
    slow: Bools
    pairs: Ints
    drives: Floats

    @classmethod
    def of_skeleton(
        cls,
        raw: RawLinks,
        source: ModelData,
        searched: Mapping[int, Sequence[Term]],
        whole: Skeleton,
        found: Dependence,
    ) -> Arrows:
        """Point each adjacent pair, and confirm the arrows that the forecast test did not show."""
        task, drivers = raw.task, whole.drivers
        farthest = max((term.deepest for own in searched.values() for term in own), default=0)
        # Nothing is left to judge of a required link whose reverse was not asked about.
        allowed = task.allowed & (task.examined | ~task.kept.T)
        known = task.data, allowed, farthest, drivers.draws, drivers.driven, raw.categories
        orienter = Orienter(*known, transfers=raw.transfers)
        judgement = orienter.judge(pairs := np.argwhere(np.triu(whole.adjacent)))
        lags = _pointed(whole, pairs, judgement)[
            : None if task.max_lag is None else task.max_lag + 1
        ]
        candidates = Candidates.of(task, source, searched, lags, drivers.loadings)
        unshown = lags.any(axis=0) & ~found.predictive & task.examined
        # Within a step, the robust test of the two errors has already borne the link out.
        unshown[pairs, pairs[:, ::-1]] &= ~(
            (judgement.drives > _SURE) & lags[0, pairs, pairs[:, ::-1]]
        )
        slow = np.zeros_like(unshown)
        for cause, effect in np.argwhere(unshown).tolist():
            if not candidates.confirm(cause, effect):
                lags[:, cause, effect] = False
                slow[cause, effect] = raw.shows(candidates, cause, effect)
        direct = np.asarray(lags.any(axis=0)) | slow
        return cls(candidates, raw, orienter, lags, direct, slow, pairs, judgement.drives)

    def add_beyond_skeleton(self, whole: Skeleton, found: Dependence) -> None:
        """The links that no few straight terms describe: bent, distant or slow ones."""
        raw, candidates, driven = self.raw, self.candidates, whole.drivers.driven
        predictive, floor = found.predictive & (raw.task.max_lag != 0), whole.floor
        # A link that is under the floor as a whole has no part that is over it.
        doubted = predictive & ~whole.adjacent & (found.strength**2 > -np.expm1(-floor))
        bent = candidates.beyond_the_skeleton(doubted, floor)
        seen = found.predictive | found.predictive.T | (found.coupling != 0)
        explained = (whole.explained & seen) | (driven.T @ driven)
        unsettled = found.linked & ~(whole.adjacent | bent | bent.T | explained)
        # No other series accounts for these pairs, so little of them can have leaked.
        parents = self.direct | bent
        standing = raw.standing(candidates, unsettled, parents, floor / 2, found.strength)
        more = np.argwhere(np.triu(bent | bent.T | standing | standing.T))
        drives, at = self.orienter.judge(more, self.pairs).drives, (more, more[:, ::-1])
        # No parents explain an effect away in its cause, so a test against the arrow proves little.
        kept = (bent[at] | (standing[at] & (drives >= drives[:, ::-1]))).any(axis=1)
        more, drives = more[kept], drives[kept]
        for cause, effect in np.stack([more, more[:, ::-1]], axis=2)[drives > ARROW_CUT].tolist():
            by_terms = (bent[cause, effect] or bent[effect, cause]) and predictive[cause, effect]
            self.slow[cause, effect] = not by_terms and (
                standing[cause, effect] or raw.shows(candidates, cause, effect)
            )
            self.direct[cause, effect] = by_terms or self.slow[cause, effect]
        self.pairs, self.drives = np.vstack([self.pairs, more]), np.vstack([self.drives, drives])

    def add_required(self, kept: Bools, within: Bools) -> Bools:
        """Returns those that were new. They win over an arrow the other way, though not a loop."""
        added = kept & ~self.direct
        for cause, effect in np.argwhere(added).tolist():
            self.lags[:, effect, cause] &= kept[effect, cause]
            self.direct[effect, cause], self.direct[cause, effect] = kept[effect, cause], True
            self.lags[0, cause, effect] = within[cause, effect]
            self.candidates.withdraw(effect, cause)
        return np.asarray(added)


def _pointed(whole: Skeleton, pairs: Ints, judgement: Judgement) -> Bools:
    """The (lag from 0, cause, effect) links of the pairs that the judge gives an arrow."""
    cause, effect, lags = pairs, pairs[:, ::-1], np.zeros_like(whole.lags)
    arrow, within = judgement.drives > ARROW_CUT, whole.within[cause, effect]
    offered = whole.lags[:, cause, effect]
    now = within & ((judgement.quick > 0.5) | ~arrow[:, ::-1])
    offered[0] &= now
    # A structural model may have had the pair the other way round, and then knows no lag for it.
    lags[:, cause, effect] = arrow & (offered | ~offered.any(axis=0))
    lags[0, cause, effect] = arrow & now
    return lags
