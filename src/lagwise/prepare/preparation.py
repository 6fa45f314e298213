"""The fitted preparation: what is done to each series, and how to undo it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.prepare.calendar import Calendar
from lagwise.prepare.faults import stuck_rows
from lagwise.prepare.patterns import Cycle, Pattern, Template, frozen, pattern_from, pattern_record
from lagwise.prepare.periods import PeriodLevels
from lagwise.stats.windows import Timeline, in_chunks


@dataclass(frozen=True)
class Treatment:
    """What is done to one series.

    Attributes
    ----------
    centre, scale : float
        Its mean and standard deviation, in the user's units.
    patterns, coefficients : tuple
        The patterns found in it, and their sizes once it is scaled.
    offsets : tuple of float
        Its level once the patterns are removed: one, or one for each trial.
    differences : int
        How many differences make it stationary.
    subtract : bool
        False for a binary or categorical series, whose patterns serve only as covariates.
    sticks : bool
        Whether its stuck stretches count as gaps.
    wild : tuple
        The trial and step of each wild reading. These count as gaps.
    periods : PeriodLevels or None
        What its trials do together.
    seasonality : float
        The share that seasons have of what its trends and shifts leave.
    """

    centre: float = 0.0
    scale: float = 1.0
    patterns: tuple[Pattern, ...] = ()
    coefficients: tuple[float, ...] = ()
    offsets: tuple[float, ...] = (0.0,)
    differences: int = 0
    subtract: bool = True
    sticks: bool = False
    wild: tuple[tuple[int, int], ...] = ()
    periods: PeriodLevels | None = None
    seasonality: float = 0.0

    @property
    def by_trial(self) -> bool:
        return len(self.offsets) > 1

    @property
    def changes_levels(self) -> bool:
        return self.subtract and bool(self.patterns or self.by_trial or self.periods)

    def with_fixed(self, patterns: Sequence[Pattern]) -> Treatment:
        """With further patterns of one column each, which are subtracted as they are."""
        sizes = (1.0,) * len(patterns)
        return replace(
            self, patterns=(*self.patterns, *patterns), coefficients=self.coefficients + sizes
        )

    def only(self, kept: Callable[[Pattern], bool]) -> Treatment:
        """With just some of its patterns, at the sizes that they have."""
        chosen = [kept(pattern) for pattern in self.patterns]
        sizes = compress(
            self.coefficients,
            (k for k, p in zip(chosen, self.patterns, strict=True) for _ in range(p.width)),
        )
        patterns = tuple(compress(self.patterns, chosen))
        return replace(self, patterns=patterns, coefficients=tuple(sizes))

    def scaled(self, values: Floats, timeline: Timeline | None = None) -> Floats:
        """Readings in the user's units as z-scores, with NaN for those that are set aside.

        Wild readings are known by their place, so they need the `timeline`.
        """
        scaled = values - self.centre
        scaled /= self.scale
        if self.sticks:
            scaled[stuck_rows(values)] = np.nan
        if self.wild and timeline is not None:
            trial, step = np.array(self.wild).T
            stride = max(step.max(), timeline.steps.max()) + 1
            scaled[np.isin(timeline.trial * stride + timeline.steps, trial * stride + step)] = (
                np.nan
            )
        return scaled

    def baseline(self, timeline: Timeline) -> Floats:
        """The part of the scaled series that the clock and the trial explain."""
        if not self.changes_levels:
            return np.zeros(len(timeline))
        # A trial that the fit never saw gets the mean level.
        offsets = np.array([*self.offsets, np.mean(self.offsets)])
        baseline = offsets[np.minimum(timeline.trial, len(self.offsets))]
        sizes = np.split(np.array(self.coefficients), np.cumsum([p.width for p in self.patterns]))
        for piece in in_chunks(timeline.steps, max(len(self.coefficients), 64)):
            steps, trial = timeline.steps[piece], timeline.trial[piece]
            for pattern, size in zip(self.patterns, sizes, strict=False):
                baseline[piece] += np.dot(size, pattern.columns(steps, trial))
        if self.periods:
            baseline += self.periods.at(timeline.steps, timeline.trial)
        return baseline


@dataclass(frozen=True)
class Preparation:
    """A treatment for each series. Fitted on some rows, it applies to any, and can be undone."""

    treatments: tuple[Treatment, ...]
    notes: tuple[str, ...] = ()
    calendar: Calendar | None = None

    def restore(self, series: int, levels: Floats, timeline: Timeline) -> Floats:
        """One column of `Prepared.levels`, or a forecast of it, back in the user's units."""
        treatment = self.treatments[series]
        return (levels + treatment.baseline(timeline)) * treatment.scale + treatment.centre

    def to_record(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            "treatments": [_treatment_record(treatment) for treatment in self.treatments],
            "notes": self.notes,
            "calendar": self.calendar and asdict(self.calendar),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Preparation:
        """The inverse of `to_record`, for this format and format 1."""
        calendar = Calendar(**frozen(record["calendar"])) if record.get("calendar") else None
        treatments = tuple(_treatment_from(one, calendar) for one in record["treatments"])
        return cls(treatments, tuple(record["notes"]), calendar)


def _treatment_record(treatment: Treatment) -> dict[str, Any]:
    periods = treatment.periods
    return vars(treatment) | {
        "patterns": [pattern_record(pattern) for pattern in treatment.patterns],
        "periods": periods and vars(periods) | {"calendar": periods.calendar is not None},
    }


def _treatment_from(record: dict[str, Any], calendar: Calendar | None) -> Treatment:
    fields = frozen(record)
    fields["patterns"] = tuple(pattern_from(pattern, calendar) for pattern in record["patterns"])
    if periods := fields.get("periods"):
        periods = frozen(periods | {"calendar": calendar if periods["calendar"] else None})
        fields["periods"] = PeriodLevels(**periods)
    # Format 1 kept a season's profile beside the patterns.
    profile = fields.pop("profile", ())
    old = [Template(1 / len(profile), Cycle(1 / len(profile)), profile)] if profile else []
    return Treatment(**fields).with_fixed(old)
