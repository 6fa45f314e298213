"""Several methods on the same data, and where they agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lagwise.data import Label, as_panel
from lagwise.errors import DataError, FitError, SettingError
from lagwise.method.base import Method
from lagwise.result import Result
from lagwise.studies.discover import discover
from lagwise.studies.question import Names, as_list, named_methods, resolve_method
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# One from each way of looking: term search, linear test, neural network, information.
DEFAULT_METHODS = ("auto", "granger", "cmlp", "te")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The verdicts of several methods.

    Attributes:
        pairs: a row for each pair: cause, effect, `votes` (how many methods select it),
            `mean_rank` (1 is the most likely), and each method's verdict under its name.
        agreement: for each two methods, the share of their links that they have in common.
        results: each method's whole result, by name.
    """

    pairs: pd.DataFrame
    agreement: pd.DataFrame
    results: dict[str, Result]
    notes: list[str]

    @property
    def links(self) -> pd.DataFrame:
        """The pairs that any method selects."""
        return self.pairs[self.pairs["votes"] > 0]

    def headline(self) -> str:
        unanimous = int((self.pairs["votes"] == len(self.results)).sum())
        return (
            f"{listed(list(self.results), most=20)} agree on {counted(unanimous, 'link')}; "
            f"{len(self.links) - unanimous:,} more are found by only some of them"
        )

    def plot(self) -> Figure:
        from lagwise.show.compare import plot_votes

        return plot_votes(self.links, list(self.results))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the tables and report.html."""
        from lagwise.show.compare import save_comparison

        save_comparison(self, folder)

    def __repr__(self) -> str:
        table = self.links.to_string(index=False, max_rows=40, float_format="{:.1f}".format)
        parts = [self.headline(), *([table] if len(self.links) else [])]
        return "\n".join([*parts, *(f"- {note}" for note in self.notes)])


def compare(
    data: Any,
    methods: Sequence[str | Method] | None = None,
    *,
    columns: Names = None,
    targets: Names = None,
    time: Names = None,
    trial: Label | None = None,
    **options: Any,
) -> Comparison:
    """Run several methods on the same data, with the same `options` of `discover`.

    A method that cannot take the data is left out, and the notes say why.
    """
    chosen = named_methods(
        [resolve_method(method) for method in as_list(methods) or DEFAULT_METHODS]
    )
    if len(chosen) < 2:
        raise SettingError("Name at least two methods to compare, such as auto and granger.")
    if "out" in options:
        raise SettingError("compare has no out; call save(folder) on what it returns.")
    panel = as_panel(data, columns=columns, targets=targets, time=time, trial=trial)
    results: dict[str, Result] = {}
    refusals: list[str] = []
    for name, method in chosen.items():
        try:
            results[name] = discover(panel, method, targets=targets, **options)
        except (DataError, FitError) as error:
            if len(chosen) - len(refusals) <= 2:
                raise
            refusals.append(f"{name} was left out. {error}")
    pairs = _votes(results)
    return Comparison(pairs, _agreement(pairs, list(results)), results, refusals + _notes(results))


def _votes(results: dict[str, Result]) -> pd.DataFrame:
    first = next(iter(results.values()))
    pairs, names = first.pairs[["cause", "effect"]], pd.Index(first.names)
    cells = names.get_indexer(pairs["cause"]), names.get_indexer(pairs["effect"])
    verdicts, scores = (
        pd.DataFrame({name: r.matrix(column).to_numpy()[cells] for name, r in results.items()})
        for column in ("selected", "score")
    )
    pairs = pairs.assign(
        votes=verdicts.sum(axis=1), mean_rank=scores.rank(ascending=False).mean(axis=1)
    )
    order = {"by": ["votes", "mean_rank"], "ascending": [False, True]}
    return pd.concat([pairs, verdicts], axis=1).sort_values(**order, ignore_index=True)


def _agreement(pairs: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    verdicts = pairs[names].to_numpy(dtype=float)
    both = verdicts.T @ verdicts
    either = np.diag(both)[:, None] + np.diag(both) - both
    shares = np.where(either > 0, both / np.maximum(either, 1), 1.0)
    return pd.DataFrame(shares, index=pd.Index(names, name="method"), columns=names)


def _notes(results: dict[str, Result]) -> list[str]:
    """Each note once, with the methods that it is about unless that is all of them."""
    about: dict[str, list[str]] = {}
    for name, result in results.items():
        for note in result.notes:
            about.setdefault(note, []).append(name)
    return [
        note if len(names) == len(results) else f"{listed(names, most=20)}: {note}"
        for note, names in about.items()
    ]
