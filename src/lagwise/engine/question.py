"""Every option of a study, once: its default, its words and its check.

The command line builds its options from this, so nothing heavy is imported here.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from lagwise import checks
from lagwise.errors import LimitError, SettingError
from lagwise.limits import MAX_LAG
from lagwise.wording import suggestion

Names = str | int | Sequence[str | int] | None


def _option(default: Any, words: str) -> Any:
    return field(default=default, metadata={"words": words})


def _for_reading(words: str) -> Any:
    """An option that goes to `lagwise.read` as it is."""
    return field(default=None, metadata={"words": words, "reading": True})


@dataclass(frozen=True, eq=False)
class Question:
    """What is asked of a table, and where to compute the answer."""

    columns: Names = _option(None, "The series to use. By default all that are usable.")
    targets: Names = _option(None, "Look only for the causes of these.")
    time: Names = _option(None, "The clock's column, if it is not found by itself.")
    trial: Names = _option(None, "The column that names each trial, if it is not found by itself.")
    controls: Names = _option(None, "Columns to adjust for in the same step, and never to test.")
    where: Any = _option(
        None,
        "Explain only these rows, such as month=12,1,2 or COL=VALUE; in Python also a boolean "
        "for each row. Earlier rows still serve as their past.",
    )
    groups: Mapping[str, Names] | None = _option(None, "Several columns as one node, by name.")
    forbid: Iterable[tuple[str | int, str | int]] | None = _option(
        None, "Pairs of cause and effect that are known not to be links."
    )
    require: Iterable[tuple[str | int, str | int]] | None = _option(
        None, "Pairs of cause and effect to keep as links and to size, whatever the test says."
    )
    exogenous: Names = _option(None, "Series that nothing in the table drives.")
    population: bool = _option(
        False,
        "Take the trial as the unit: keep the links whose mean slope is not zero.",
    )
    max_lag: int | None = _option(None, "The longest delay, in rows. By default it is chosen.")
    alpha: float = _option(
        0.05,
        "The share of the linked pairs that may be linked by chance alone. It does not limit wrong "
        "arrows, or links that an unseen cause has made.",
    )
    seed: int = _option(0, "Fixes every random choice.")
    adjust: bool | str | Collection[str] = _option(
        True,
        "What to treat where the data show it: all, none, or any of trends, seasons, shifts, "
        "trial-levels, period-levels, unit-roots, outliers and stuck-values.",
    )
    jobs: int | None = _option(None, "How many cores to use. By default all.")
    cluster: Any = _option(None, "A Dask scheduler's address to fit on; in Python also a client.")
    device: str = _option("auto", "auto, cpu or gpu, for the neural methods.")
    missing: Any = _for_reading("Further words or numbers that mark a gap, or none.")
    categorical: Names = _for_reading("Columns of numbers that are codes of categories, or none.")
    logs: Names = _for_reading("Series to take logarithms of, so that sizes read in per cent.")
    layout: str | None = _for_reading("wide, long, or across (time in the columns).")
    resample: str | float | None = _for_reading("A coarser step, such as 6h or month:sum.")
    sheet: Names = _for_reading("A sheet's name or number, or several to join.")
    encoding: str | None = _for_reading("Of a text file, such as shift-jis.")
    separator: str | None = _for_reading("The mark between a text file's cells.")
    decimal: str | None = _for_reading("The decimal mark, where 1,234 could be either.")
    date_order: str | None = _for_reading("dmy, mdy or ymd, where 01/02/2024 could be either.")
    axes: str | Sequence[str] | None = _for_reading("An array's axes, such as trials,series,time.")
    names: Names = _for_reading("Of an array's series.")
    rate: float | None = _for_reading("An array's samples per second.")

    @classmethod
    def of(
        cls, options: Mapping[str, Any], without: Collection[str] = (), **fixed: Any
    ) -> Question:
        """The question that a study's keywords ask. It does not take those in `without`."""
        known = [option.name for option in fields(cls) if option.name not in without]
        for name in options:
            if name not in known:
                raise SettingError(
                    f"There is no option {name!r} here.{suggestion(name, known)} "
                    f"The options are: {', '.join(known)}."
                )
        return cls(**options, **fixed)

    def __post_init__(self) -> None:
        # An iterator could be read only once.
        for name in ("columns", "targets", "controls", "exogenous", "forbid", "require"):
            object.__setattr__(self, name, as_list(getattr(self, name)) or None)
        if self.max_lag is not None:
            object.__setattr__(self, "max_lag", checks.whole("max_lag", self.max_lag, 0))
            if self.max_lag > MAX_LAG:
                raise LimitError(
                    f"max_lag is {self.max_lag:,}, and the limit is {MAX_LAG}. To reach longer "
                    "delays, make the rows coarser with --resample."
                )
        if not isinstance(self.alpha, Real) or not 0 < float(self.alpha) < 1:
            raise SettingError(f"alpha must lie between 0 and 1, such as 0.05, not {self.alpha!r}.")
        object.__setattr__(self, "seed", checks.whole("seed", self.seed, 0))
        if self.jobs is not None and self.jobs != -1:
            checks.whole("jobs", self.jobs, 1)
        if self.device not in ("auto", "cpu", "gpu"):
            raise SettingError(f"device must be 'auto', 'cpu' or 'gpu', not {self.device!r}.")
        if self.groups is not None and not isinstance(self.groups, Mapping):
            raise SettingError(
                f"groups maps a name to its columns, as in {{'V1': ['O1', 'O2']}}, "
                f"not {self.groups!r}."
            )
        for name in ("forbid", "require"):
            for pair in as_list(getattr(self, name)):
                if len(as_list(pair)) != 2:
                    raise SettingError(
                        f"{name} takes a list of (cause, effect) pairs; {pair!r} is not one."
                    )

    def reading(self, carry: Names = None) -> dict[str, Any]:
        """The keywords of `lagwise.read` that keep every column which is asked about.

        `carry` names further columns that are no series.
        """
        groups = {str(name): as_list(members) for name, members in (self.groups or {}).items()}

        def spelled_out(names: Names) -> list[Any]:
            return [one for name in as_list(names) for one in groups.get(str(name), [name])]

        return {
            "columns": spelled_out(self.columns and [*as_list(self.columns), *groups]) or None,
            "targets": spelled_out(self.targets) or None,
            "time": self.time,
            "trial": self.trial,
            "carry": [*as_list(self.controls), *as_list(carry)] or None,
            "where": self.where,
        } | self.file_options()

    def file_options(self) -> dict[str, Any]:
        """The keywords of `lagwise.read` that say how any such file is written."""
        return {k.name: getattr(self, k.name) for k in fields(self) if "reading" in k.metadata}


def as_list(names: Any) -> list[Any]:
    """None, one name or several, as a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
