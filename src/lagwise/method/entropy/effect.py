"""One series in the role of an effect."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.source import Source, outlook_bins
from lagwise.stats.discrete import information
from lagwise.stats.discrete.information import mutual_information
from lagwise.stats.significance import chi2_cut
from lagwise.stats.terms import Term
from lagwise.stats.windows import Timeline


@dataclass(frozen=True, eq=False)
class Effect:
    """What a cause is asked to explain. Rows that cannot be used are NaN or -1.

    Attributes
    ----------
    errors
        (rows, columns) z-scores of what the effect's past does not foretell.
    present
        The symbol to explain: the bin of the error, or a discrete series' own value.
    state
        The symbol of all that is conditioned on.
    idle_state
        Whether the state says nothing about `present`, and so may be left out.
    filter
        The (lag, weight) of each straight term in its forecast from its own past.
    """

    errors: Floats
    present: Ints
    state: Ints
    idle_state: bool
    timeline: Timeline
    categorical: bool
    filter: tuple[tuple[int, float], ...] = ()

    @classmethod
    def of(
        cls,
        source: Source,
        bins: information.Bins,
        history: int | None,
        whiten: bool,
        given: tuple[tuple[Source, int], ...] = (),
        calm: bool = False,
    ) -> Effect:
        """`given` holds further series to condition on, each with the lag at which it acts.

        `calm` also evens out the size of the errors.
        """
        timeline, own = source.data.timeline, source.symbols(bins)
        parts = [
            information.earlier(own, timeline, k + 1)
            for k in range(1 if history is None else history)
        ]
        parts += [information.earlier(other.symbols(bins), timeline, lag) for other, lag in given]
        if whiten:
            others = np.hstack([other.columns(True) for other, _ in given]) if given else None
            models = source.past_models(bends=True, given=others)
            errors = np.column_stack([np.where(m.trusted, m.errors, np.nan) for m in models])
            if calm:
                errors /= source.error_scale(models)[:, None]
            if source.discrete:
                parts += outlook_bins(models)
        else:
            models, errors = [], source.columns(stationary=True)
        errors = source.scores(errors)
        present = own if source.discrete or not whiten else information.binned(errors[:, 0], bins)
        present = np.where(np.isnan(errors[:, 0]), -1, present)
        state = information.combined(parts, len(own))
        idle = history is None and whiten and is_idle(state, present)
        terms = zip(models[0].terms, models[0].weights, strict=False) if models else ()
        straight = tuple((term.lag, weight) for term, weight in terms if term == Term(0, term.lag))
        return cls(errors, present, state, idle, timeline, source.categorical, straight)

    def rows(self, reach: int, with_state: bool = True) -> Ints:
        """The rows that can be explained at every delay up to `reach`."""
        rows = self.timeline.rows(reach)
        return rows[(self.present[rows] >= 0) & ((self.state[rows] >= 0) | (not with_state))]

    def rows_per_cell(self, rows: Ints, cause_symbols: int) -> float:
        states = 1 if self.idle_state else int(self.state.max()) + 1
        return len(rows) / max(states * (int(self.present.max()) + 1) * cause_symbols, 1)


def is_idle(state: Ints, present: Ints) -> bool:
    """Whether a G test at 5% finds `present` independent of `state`."""
    known = np.count_nonzero((state >= 0) & (present >= 0))
    statistic = 2 * np.log(2) * known * mutual_information(present, state, np.zeros_like(state))
    return bool(statistic <= chi2_cut(0.05, max(state.max() * present.max(), 1)))
