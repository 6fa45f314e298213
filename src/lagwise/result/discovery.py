"""What `discover` found."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from lagwise.arrays import Array
from lagwise.engine.provenance import Provenance
from lagwise.errors import SettingError
from lagwise.io.panel import Clock, Label, Series
from lagwise.method.base import Fitted
from lagwise.method.registry import recall_method
from lagwise.prepare import Preparation
from lagwise.result.answer import Report
from lagwise.result.history import Recent, without_kept_rows
from lagwise.result.model import user_model
from lagwise.result.network import Network
from lagwise.result.readings import (
    coarse_course,
    left_out_notes,
    with_readings,
    without_shared_course,
)
from lagwise.wording import listed

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure


class Details(Mapping[str, pd.DataFrame]):
    """The tables that one method alone has: `details.penalty_path` or `details["terms"]`."""

    def __init__(self, tables: Mapping[str, pd.DataFrame]) -> None:
        self._tables = dict(tables)

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._tables[name]

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = self.__dict__.get("_tables", {})
        if name not in tables:
            raise AttributeError(f"This result has no {name}. It has: {', '.join(tables)}.")
        return tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._tables]

    def __repr__(self) -> str:
        return f"Details({', '.join(self._tables)})"


@dataclass(frozen=True, eq=False, repr=False)
class Result(Report):
    """Which series drive which. Causes come first, everywhere.

    Attributes
    ----------
    pairs : DataFrame
        A row for each ordered pair that was examined, most likely first: cause, effect, selected,
        score, lag, sign, strength, p_value, q_value, status, via, slope, slope_low, slope_high,
        varies and direction_probability.
    lags : DataFrame
        Cause, effect, lag and strength of each delay at which a link acts.
    same_step : DataFrame
        The pairs that depend on each other within one time step.
    hidden : DataFrame
        Driver, series, lag and strength of the hidden drivers that were estimated.
    notes : list of str
        What was done to the data, and what to doubt.
    details : mapping
        The tables that this method, or this question, alone has.
    method, settings
        The method's name, and its settings.
    alpha, seed, device
        The false-discovery rate, the seed, and where it was computed.
    provenance
        The input's names, hash and size, the treatments allowed, and the libraries' versions.
    conditional : bool
        Whether links are judged given the other series, or pair by pair.
    max_lag : int
        The longest delay that was considered.
    series, groups
        The columns that were analysed, and those that form each group.
    clock
        What one row stands for, if the data had a clock.
    preparation
        The fitted scaling and adjustment.
    arrays : mapping
        The method's fitted parameters, behind `model`.
    recent
        The last rows, for `model` to go on from. Only `keep_rows` saves them.
    """

    pairs: pd.DataFrame
    lags: pd.DataFrame
    same_step: pd.DataFrame
    hidden: pd.DataFrame
    notes: list[str]
    details: Details
    method: str
    settings: dict[str, Any]
    conditional: bool
    alpha: float
    seed: int
    max_lag: int
    device: str
    series: tuple[Series, ...]
    groups: Mapping[str, tuple[Label, ...]]
    clock: Clock | None
    preparation: Preparation
    arrays: Mapping[str, Array]
    provenance: Provenance
    recent: Recent | None = field(default=None, kw_only=True)

    DATA = "pairs"
    READINGS: ClassVar = {"delays": False, "hidden_course": False}

    @property
    def names(self) -> list[Label]:
        """The nodes of the graph: each series, or the group that it is in."""
        group = {member: name for name, members in self.groups.items() for member in members}
        return list(dict.fromkeys(group.get(one.label, one.label) for one in self.series))

    @property
    def links(self) -> pd.DataFrame:
        """The selected rows of `pairs`, strongest first."""
        selected = self.pairs[self.pairs["selected"]]
        return selected.sort_values(["strength", "score"], ascending=False, ignore_index=True)

    def matrix(self, column: str = "score") -> pd.DataFrame:
        """One column of `pairs`, with index = cause and columns = effect.

        Pairs that were not examined, and the diagonal, are NaN (for "selected", False).

        Examples
        --------
        >>> import lagwise
        >>> data = lagwise.simulate("independent", series=2, link=0.8, lag=2, rows=300).data
        >>> lagwise.discover(data, "granger").matrix("selected")
        effect     x1     x2
        cause
        x1      False   True
        x2      False  False
        """
        known = list(self.pairs.columns[2:])
        if column not in known:
            raise SettingError(f"There is no column {column!r}. Choose {listed(known, 20, 'or')}.")
        names = pd.Index(self.names)
        kind = object if column in ("status", "via") else float
        cells = np.full((len(names), len(names)), np.nan, dtype=kind)
        where = names.get_indexer(self.pairs["cause"]), names.get_indexer(self.pairs["effect"])
        cells[where] = self.pairs[column].to_numpy(dtype=kind, na_value=np.nan)
        values = cells == 1 if column == "selected" else cells
        return pd.DataFrame(values, index=names.rename("cause"), columns=names.rename("effect"))

    def to_networkx(self) -> nx.DiGraph:
        """The links as a directed graph, with every series as a node.

        Examples
        --------
        >>> import lagwise
        >>> data = lagwise.simulate("independent", series=2, link=0.8, lag=2, rows=300).data
        >>> list(lagwise.discover(data, "granger").to_networkx().edges)
        [('x1', 'x2')]
        """
        import networkx as nx

        graph = nx.DiGraph(method=self.method, conditional=self.conditional)
        graph.add_nodes_from(self.names)
        for link in self.links.drop(columns="selected").to_dict("records"):
            cause, effect = link.pop("cause"), link.pop("effect")
            known = {name: value for name, value in link.items() if pd.notna(value) and value != ""}
            graph.add_edges_from([(cause, effect, known)])
        return graph

    @cached_property
    def model(self) -> Any:
        """The fitted model, for methods that have one to forecast or query with; else None."""
        if self.method == "bayes-net":
            return Network.from_arrays([series.label for series in self.series], self.arrays)
        method = recall_method(self.method, self.settings)
        fitted = Fitted(self.series, self.preparation, self.arrays)
        return None if method is None else user_model(method.model(fitted), fitted, self.recent)

    def headline(self) -> str:
        return str(_views().headline(self))

    def sentences(self) -> dict[str, list[str]]:
        return dict(_views().sentences(self))

    def sections(self) -> dict[str, pd.DataFrame]:
        return dict(_views().sections(self))

    def plot(self, kind: str = "graph", truth: Any = None) -> Figure:
        """A Matplotlib figure. Keep it with `savefig`.

        Parameters
        ----------
        kind
            "graph", "matrix", "lags" or "roc".
        truth
            The true graph, in any form that `lagwise.score` takes. "roc" needs it, and the others
            mark the mistakes.

        Examples
        --------
        >>> import lagwise
        >>> simulation = lagwise.simulate("var", series=3, rows=200)
        >>> figure = lagwise.discover(simulation.data, "granger").plot("matrix", truth=simulation)
        """
        figure: Figure = _views().plot(self, kind, truth)
        return figure

    def _write(self, folder: str | PathLike[str]) -> None:
        _views().save(self, folder)

    def _without_rows(self) -> Self:
        names = with_readings(self.details, self.READINGS)
        details = {name: table for name, table in self.details.items() if name not in names}
        if "hidden_course" in details:
            details["hidden_course"] = coarse_course(details["hidden_course"])
        preparation = without_shared_course(self.preparation, self.recent)
        names += ["the level of each period"] * (preparation != self.preparation)
        return replace(
            self,
            details=Details(details),
            preparation=preparation,
            arrays=without_kept_rows(self.arrays),
            recent=None,
            notes=[*self.notes, *left_out_notes(names)],
        )

    def _repr_html_(self) -> str:
        return str(_views().notebook(self))


def _views() -> Any:
    """The sentences, pages and figures of a result. They read it, so they load on first use."""
    return import_module("lagwise.show.discovery")
