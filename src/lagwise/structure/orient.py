"""The one step that points the arrows: each adjacent pair is put to the judge of direction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.prepare import Prepared
from lagwise.prepare.transfers import Transfers
from lagwise.stats.least_squares import group_sums
from lagwise.stats.windows import spread_sample
from lagwise.structure.features import pair_features
from lagwise.structure.judge import Judgement, judge
from lagwise.structure.profiles import Lags, Profile
from lagwise.structure.raw_links import table_transfers

# The judge was trained on tables of up to so many rows.
_MOST_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Orienter:
    """Puts pairs of one table to the judge.

    Attributes
    ----------
    allowed
        The (cause, effect) mask of the links that the user has not ruled out.
    farthest
        The longest lag at which a link was looked for.
    drivers, driven
        The (rows, drivers) courses of hidden drivers, and the (drivers, series) that they act on.
    categories
        For a categorical series, the code that stands for it. By default the first.
    turned
        For a series whose effect has opposite signs in different trials, that sign in each trial.
    transfers
        The table's transfer tests, if some have been made.
    """

    data: Prepared
    allowed: Bools
    farthest: int = 0
    drivers: Floats | None = None
    driven: Bools | None = None
    categories: Mapping[int, int] = field(default_factory=dict)
    turned: Mapping[int, Floats] = field(default_factory=dict)
    transfers: Transfers | None = None
    _profiles: dict[int, Profile] = field(default_factory=dict)

    def judge(self, pairs: Ints, around: Ints | None = None) -> Judgement:
        """Of (pairs, 2) series, in a graph that also has the pairs `around`.

        Where the user has ruled out one direction, the other has probability 1.
        """
        allowed = self.allowed[pairs, pairs[:, ::-1]]
        drives, quick, open_ = allowed.astype(float), np.ones(pairs.shape), allowed.all(axis=1)
        if open_.any():
            known = [pairs[~open_]] if around is None else [around, pairs[~open_]]
            found = judge(self._features(pairs[open_], np.vstack(known)))
            drives[open_], quick[open_] = found.drives, found.quick
        return Judgement(drives, quick)

    def _features(self, pairs: Ints, around: Ints) -> Floats:
        graph = np.vstack([around, pairs])
        series, places = np.unique(graph, return_inverse=True)
        # A cache takes NumPy's integers for other keys than Python's.
        members = series.tolist()
        return pair_features(
            [self._profile(k) for k in members],
            places.reshape(-1, 2),
            lambda cause, effect: self._transfers.test(members[cause], members[effect]),
            [] if self.drivers is None else list(self.drivers[self._rows].T),
            driven=None if self.driven is None else self.driven[:, series],
            farthest=self.farthest,
            first=len(around),
        )

    @cached_property
    def _transfers(self) -> Transfers:
        return self.transfers or table_transfers(self.data, self.categories, self.turned)

    @cached_property
    def _rows(self) -> Ints:
        most = int(_MOST_ROWS / self.data.timeline.wanted.mean())
        return spread_sample(np.arange(self.data.n_rows), most, pieces=5)

    @cached_property
    def _table(self) -> Prepared:
        return self.data.without_controls()

    @cached_property
    def _lags(self) -> Lags:
        return Lags.of(self.data.timeline.take(self._rows))

    def _profile(self, series: int) -> Profile:
        if series not in self._profiles:
            data, rows = self._table, self._rows
            recorded, levels = data.scaled[rows, series], data.levels[rows, series]
            if data.categorical[series]:
                code = self.categories.get(series, np.nanmin(recorded))
                recorded = levels = np.where(np.isnan(recorded), np.nan, recorded == code)
            elif not data.discrete[series]:
                trial, known = data.groups(series)[rows], ~np.isnan(recorded)
                sums, sizes = group_sums(
                    np.c_[np.nan_to_num(recorded), known], trial, trial[-1] + 1
                ).T
                recorded = recorded - (sums / np.maximum(sizes, 1))[trial]
            if series in self.turned:
                signs = self.turned[series][data.timeline.trial[rows]]
                recorded, levels = signs * (recorded - np.nanmean(recorded)), signs * levels
            self._profiles[series] = Profile.of(recorded, levels, self._lags)
        return self._profiles[series]
