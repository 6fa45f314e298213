"""The objects that users hold: a study's record, with the means to print, plot and save it."""

from __future__ import annotations

from dataclasses import fields
from functools import cached_property
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lagwise.method.base import Fitted
from lagwise.method.registry import recall_method
from lagwise.result import ResultRecord
from lagwise.result.comparison import ComparisonRecord
from lagwise.result.contrast import ContrastRecord
from lagwise.result.effects import EffectsRecord
from lagwise.result.evolution import EvolutionRecord
from lagwise.result.forecast import ForecastRecord
from lagwise.result.inspection import InspectionRecord
from lagwise.result.model import user_model
from lagwise.result.storage import read_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Answer:
    """What every study returns. `view` names its module in `lagwise.show`, which describes it."""

    view: ClassVar[str]
    notes: list[str]

    @classmethod
    def holding(cls, record: Any) -> Self:
        return cls(**{field.name: getattr(record, field.name) for field in fields(record)})

    @classmethod
    def shown_by(cls) -> Any:
        return import_module(f"lagwise.show.{cls.view}")

    def headline(self) -> str:
        """The answer in one line."""
        return str(self.shown_by().headline(self))

    def __repr__(self) -> str:
        from lagwise.text import summary_of

        return summary_of(self.shown_by(), self)


class Report(Answer):
    """An answer that can be drawn and saved."""

    def plot(self, *choices: Any, **options: Any) -> Figure:
        """A Matplotlib figure. Keep it with `savefig`.

        A `Result` takes `kind`: "graph", "matrix", "lags" or "roc"; and `truth`, the true graph
        in any form that `lagwise.score` takes. "roc" needs it, and the others mark the mistakes.
        `Effects` take `kind`, which is "summed" or any table but "bands"; `cause`; and `effect`.
        """
        figure: Figure = self.shown_by().plot(self, *choices, **options)
        return figure

    def save(self, folder: str | PathLike[str]) -> None:
        """Write each table as CSV, and report.html; for a `Result`, also what `load` opens.

        An earlier output of the same kind is replaced, all or nothing. No other file is touched.

        Raises
        ------
        StorageError
            If a file that lagwise did not write, or that was edited since, is in the way, or if
            the folder cannot be written.
        """
        self.shown_by().save(self, folder)


class Result(Report, ResultRecord):
    __doc__ = ResultRecord.__doc__
    view = "discovery"

    @cached_property
    def model(self) -> Any:
        """The fitted model, for methods that have one to forecast or query with; else None."""
        if self.method == "bayes-net":
            from lagwise.result.network import Network

            return Network.from_arrays([series.label for series in self.series], self.arrays)
        method = recall_method(self.method, self.settings)
        fitted = Fitted(self.series, self.preparation, self.arrays)
        return None if method is None else user_model(method.model(fitted), fitted, self.recent)

    def _repr_html_(self) -> str:
        from lagwise.show.report import notebook_html

        return notebook_html(self)


class Comparison(Report, ComparisonRecord):
    __doc__ = ComparisonRecord.__doc__
    view = "compare"


class Forecast(Report, ForecastRecord):
    __doc__ = ForecastRecord.__doc__
    view = "forecast"


class Evolution(Report, EvolutionRecord):
    __doc__ = EvolutionRecord.__doc__
    view = "evolve"


class Contrast(Report, ContrastRecord):
    __doc__ = ContrastRecord.__doc__
    view = "contrast"


class Effects(Report, EffectsRecord):
    __doc__ = EffectsRecord.__doc__
    view = "effects"


class Inspection(Answer, InspectionRecord):
    __doc__ = InspectionRecord.__doc__
    view = "inspection"

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *(f"- {step}" for step in self.plan)])


def load(folder: str | PathLike[str]) -> Result:
    """Open a folder written by `Result.save` or `lagwise discover --out`.

    Parameters
    ----------
    folder : path
        Saved by this release or any earlier one.

    Returns
    -------
    Result

    Raises
    ------
    StorageError
        If it holds no result, a damaged one, or one from a newer lagwise.
    """
    return Result.holding(read_result(folder))
