"""The fitted preparation: what is done to each series, and how to undo it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.data.panel import Panel
from lagwise.prepare.encoding import Encoding
from lagwise.prepare.patterns import Pattern, pattern_matrix
from lagwise.prepare.stuck import stuck_rows
from lagwise.prepare.view import Prepared
from lagwise.stats.windows import Timeline, in_chunks


@dataclass(frozen=True)
class Treatment:
    """What is done to one series.

    Attributes:
        centre, scale: its mean and standard deviation, in the user's units.
        patterns, coefficients: the patterns found in it, and their sizes once it is scaled.
        offsets: its level once the patterns are removed: one, or one for each trial.
        differences: how many differences make it stationary.
        subtract: False for a discrete series, whose patterns serve only as covariates.
        profile: what the patterns leave at each phase of a long season, if anything.
        sticks: whether its stuck stretches count as gaps.
    """

    centre: float = 0.0
    scale: float = 1.0
    patterns: tuple[Pattern, ...] = ()
    coefficients: tuple[float, ...] = ()
    offsets: tuple[float, ...] = (0.0,)
    differences: int = 0
    subtract: bool = True
    profile: tuple[float, ...] = ()
    sticks: bool = False

    @property
    def by_trial(self) -> bool:
        return len(self.offsets) > 1

    @property
    def changes_levels(self) -> bool:
        return self.subtract and (bool(self.patterns) or self.by_trial)

    def scaled(self, values: Floats) -> Floats:
        """Readings in the user's units as z-scores, with NaN for those that are set aside."""
        scaled = (values - self.centre) / self.scale
        if self.sticks:
            scaled[stuck_rows(values)] = np.nan
        return scaled

    def baseline(self, timeline: Timeline) -> Floats:
        """The part of the scaled series that the clock and the trial explain."""
        if not self.changes_levels:
            return np.zeros(len(timeline))
        # A trial that the fit never saw gets the mean level.
        offsets = np.array([*self.offsets, np.mean(self.offsets)])
        baseline = offsets[np.minimum(timeline.trial, len(self.offsets))]
        for piece in in_chunks(timeline.steps, len(self.coefficients)):
            columns = pattern_matrix(self.patterns, timeline.steps[piece], timeline.trial[piece])
            baseline[piece] += columns @ np.array(self.coefficients)
        if self.profile:
            baseline += np.array(self.profile)[timeline.steps % len(self.profile)]
        return baseline


@dataclass(frozen=True)
class Preparation:
    """A treatment for each series. Fitted on some rows, it applies to any, and can be undone."""

    treatments: tuple[Treatment, ...]
    notes: tuple[str, ...] = ()

    def apply(
        self, panel: Panel, where: Bools | None = None, controls: Panel | None = None
    ) -> Prepared:
        """The views of `panel` that the methods read.

        Parameters
        ----------
        panel : Panel
            The series that were fitted, on the same rows or on others of the same clock.
        where : ndarray of bool, optional
            Which rows may be explained. Any row may serve as a past.
        controls : Panel, optional
            Covariates on the same rows. They are z-scored, and a categorical one becomes an
            indicator for each category but its commonest.
        """
        timeline = Timeline(panel.trial, panel.steps, where)
        scaled = panel.values - np.array([treatment.centre for treatment in self.treatments])
        scaled /= np.array([treatment.scale for treatment in self.treatments])
        for series, treatment in enumerate(self.treatments):
            if treatment.sticks:
                scaled[:, series] = treatment.scaled(panel.values[:, series])
        prepared = Prepared(
            names=panel.names,
            categories=tuple(series.categories for series in panel.series),
            kinds=tuple(series.kind for series in panel.series),
            timeline=timeline,
            scaled=scaled,
            preparation=self,
        )
        return _with_controls(prepared, controls) if controls and controls.n_series else prepared

    def restore(self, series: int, levels: Floats, timeline: Timeline) -> Floats:
        """One column of `Prepared.levels`, or a forecast of it, back in the user's units."""
        treatment = self.treatments[series]
        return (levels + treatment.baseline(timeline)) * treatment.scale + treatment.centre

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Preparation:
        treatments = tuple(
            Treatment(
                **fields
                | {
                    "patterns": tuple(Pattern(**pattern) for pattern in fields["patterns"]),
                    "coefficients": tuple(fields["coefficients"]),
                    "offsets": tuple(fields["offsets"]),
                    "profile": tuple(fields["profile"]),
                }
            )
            for fields in record["treatments"]
        )
        return cls(treatments, tuple(record["notes"]))


def _with_controls(data: Prepared, controls: Panel) -> Prepared:
    timeline = data.timeline
    categorical = np.array([series.kind == "categorical" for series in controls.series])
    sizes = np.where(categorical, 1.0, np.nanmax(np.abs(controls.values), axis=0, initial=1e-300))
    values = controls.values / sizes
    everything, never = range(controls.n_series), np.zeros(controls.n_series, dtype=int)
    encoding = Encoding.fit(values, timeline, everything, categorical, never, drop_one=True)
    names = tuple(
        controls.names[k] + (f"={controls.series[k].categories[code]}" if code >= 0 else "")
        for k, code in zip(encoding.owner, encoding.code, strict=True)
    )
    return replace(
        data,
        controls=encoding.apply(values, timeline),
        control_names=names,
        control_centres=tuple((encoding.centre * sizes[encoding.owner]).tolist()),
        control_scales=tuple((encoding.scale * sizes[encoding.owner]).tolist()),
    )
