"""What all blocks of a neural fit share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.prepare import Encoding, Prepared
from lagwise.stats.windows import Timeline

if TYPE_CHECKING:
    from lagwise.method.neural.schedule import Schedule
    from lagwise.method.neural.screen import InputScreen
    from lagwise.method.neural.trainer import TrainingRecipe


@dataclass(frozen=True, eq=False)
class InputColumns:
    """The series as z-scored columns. Each array is (rows, columns), in single precision.

    Attributes:
        values, filled: with gaps as NaN, and filled from the past.
    """

    encoding: Encoding
    values: Floats
    filled: Floats

    @classmethod
    def of(cls, data: Prepared, adjusted: bool = True) -> InputColumns:
        """In the order of the series' names, so that the user's order cannot matter."""
        data = data.without_controls()
        order = sorted(range(data.n_series), key=data.names.__getitem__)
        view = data.levels if adjusted else data.scaled
        encoding = data.encoding(order, view=view, differenced=adjusted)
        return cls.encoded(encoding, view, data.timeline)

    @classmethod
    def encoded(cls, encoding: Encoding, view: Floats, timeline: Timeline) -> InputColumns:
        values = encoding.apply(view, timeline, np.float32)
        return cls(encoding, values, timeline.fill_from_past(values))


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    """The data, and how to train on them.

    Attributes:
        half, whole: the schedules for half of the rows, and for all.
        lags, reach: how far back a head looks, and a network that has a linear path beside it.
        kept: how many columns a head reads.
        rows: those to learn from.
        screen: chooses the columns that a head reads, if it does not read them all.
        second_look: whether to fit the unadjusted series too.
    """

    recipe: TrainingRecipe
    half: Schedule
    whole: Schedule
    batch: int
    window: int
    lags: int
    reach: int
    kept: int
    columns: InputColumns
    rows: Ints
    screen: InputScreen | None
    second_look: bool
    notes: tuple[str, ...]
