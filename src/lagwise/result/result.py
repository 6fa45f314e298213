"""What `discover` returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lagwise.arrays import Array
from lagwise.data.panel import Clock, Label, Series
from lagwise.errors import SettingError
from lagwise.method.base import Fitted
from lagwise.method.registry import build_method
from lagwise.prepare import Preparation
from lagwise.wording import counted, listed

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


@dataclass(frozen=True)
class Provenance:
    """Where a result came from.

    Attributes:
        sources: the names of the files that were read.
        input_hash: SHA-256 of the panel's names, values, trials and steps.
        adjust: the treatments that were allowed.
        versions: of lagwise and the numerical libraries.
    """

    sources: tuple[str, ...]
    input_hash: str
    rows: int
    trials: int
    adjust: tuple[str, ...]
    versions: dict[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Which series drive which. Causes come first, everywhere.

    Attributes:
        pairs: a row for each ordered pair that was examined, most likely first: cause, effect,
            selected, score, lag, sign, strength, p_value and q_value.
        lags: cause, effect, lag and strength of each delay at which a link acts.
        same_step: the pairs that depend on each other within one time step.
        notes: what was done to the data, and what to doubt.
        details: the tables that this method alone has.
        method, settings: the method's name, and its settings.
        conditional: whether links are judged given the other series, or pair by pair.
        max_lag: the longest delay that was considered.
        clock: what one row stands for, if the data had a clock.
        preparation: the fitted scaling and adjustment.
        arrays: the method's fitted parameters, behind `model`.
    """

    pairs: pd.DataFrame
    lags: pd.DataFrame
    same_step: pd.DataFrame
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
    clock: Clock | None
    preparation: Preparation
    arrays: Mapping[str, Array]
    provenance: Provenance

    @property
    def names(self) -> list[Label]:
        return [series.label for series in self.series]

    @property
    def links(self) -> pd.DataFrame:
        """The selected rows of `pairs`, strongest first."""
        selected = self.pairs[self.pairs["selected"]]
        return selected.sort_values(["strength", "score"], ascending=False, ignore_index=True)

    @cached_property
    def model(self) -> Any:
        """The fitted model, for methods that have one to forecast or query with; else None."""
        if self.method == "bayes-net":
            from lagwise.result.network import Network

            return Network.from_arrays(self.names, self.arrays)
        fitted = Fitted(self.series, self.preparation, self.arrays)
        return build_method(self.method, self.settings).model(fitted)

    def matrix(self, column: str = "score") -> pd.DataFrame:
        """One column of `pairs`, with index = cause and columns = effect.

        Pairs that were not examined, and the diagonal, are NaN (for "selected", False).
        """
        known = list(self.pairs.columns[2:])
        if column not in known:
            raise SettingError(f"There is no column {column!r}. Choose {listed(known, 20, 'or')}.")
        names = pd.Index(self.names)
        cells = np.full((len(names), len(names)), np.nan)
        where = names.get_indexer(self.pairs["cause"]), names.get_indexer(self.pairs["effect"])
        cells[where] = self.pairs[column].to_numpy(dtype=float, na_value=np.nan)
        values = cells == 1 if column == "selected" else cells
        return pd.DataFrame(values, index=names.rename("cause"), columns=names.rename("effect"))

    def to_networkx(self) -> nx.DiGraph:
        """The links as a directed graph, with every series as a node."""
        import networkx as nx

        graph = nx.DiGraph(method=self.method, conditional=self.conditional)
        graph.add_nodes_from(self.names)
        for link in self.links.drop(columns="selected").to_dict("records"):
            cause, effect = link.pop("cause"), link.pop("effect")
            graph.add_edges_from([(cause, effect, {k: v for k, v in link.items() if pd.notna(v)})])
        return graph

    def plot(self, kind: str = "graph", truth: Any = None) -> Figure:
        """A Matplotlib figure: "graph", "matrix", "lags" or "roc". Keep it with `savefig`.

        `truth` is the true graph, in any form that `lagwise.score` takes. "roc" needs it; with
        it, the others mark the mistakes.
        """
        from lagwise.show.plots import plot

        return plot(self, kind, truth)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the tables as CSV, the graph, report.html, and the record that `load` opens.

        An earlier result in `folder` is replaced, all or nothing. No other file is touched.

        Raises:
            StorageError: if a file that lagwise did not write, or that was edited since, is in
                the way, or if the folder cannot be written.
        """
        from lagwise.result.storage import save
        from lagwise.show.graph_files import to_dot, to_graphml
        from lagwise.show.report import report_page

        views = {
            "report.html": report_page(self),
            "graph.graphml": to_graphml(self),
            "graph.dot": to_dot(self),
        }
        save(self, folder, views)

    def headline(self) -> str:
        """The result in one line."""
        basis = "each given the other series" if self.conditional else "pair by pair"
        return (
            f"{counted(int(self.pairs['selected'].sum()), 'link')} among "
            f"{counted(len(self.pairs), 'pair')}, {basis} ({self.method}, "
            f"{counted(self.provenance.rows, 'row')}, lags up to {self.max_lag})"
        )

    def __repr__(self) -> str:
        links = self.links.drop(columns=["selected", "p_value"])
        table = links.to_string(index=False, max_rows=40, float_format="{:.3g}".format)
        parts = [self.headline(), *([table] if len(links) else [])]
        return "\n".join([*parts, *(f"- {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        from lagwise.show.report import notebook_html

        return notebook_html(self)
