"""The record of several methods on the same data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lagwise.result.discovery import ResultRecord
from lagwise.wording import listed


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonRecord:
    """The verdicts of several methods.

    Attributes
    ----------
    pairs : DataFrame
        A row for each pair: cause, effect, `votes` (how many methods select it), `mean_rank`
        (1 is the most likely), and each method's verdict under its name.
    agreement : DataFrame
        For each two methods, the share of their links that they have in common.
    results : dict
        Each method's whole result, by name.
    sources : tuple of str
        The names of the files that were read.
    """

    pairs: pd.DataFrame
    agreement: pd.DataFrame
    results: Mapping[str, ResultRecord]
    notes: list[str]
    sources: tuple[str, ...]

    @classmethod
    def of(cls, results: Mapping[str, ResultRecord], notes: Sequence[str]) -> Self:
        pairs, sources = _votes(results), next(iter(results.values())).provenance.sources
        agreement = _agreement(pairs, list(results))
        return cls(pairs, agreement, results, [*notes, *_notes(results)], sources)

    @property
    def links(self) -> pd.DataFrame:
        """The pairs that any method selects."""
        return self.pairs[self.pairs["votes"] > 0]


def _votes(results: Mapping[str, ResultRecord]) -> pd.DataFrame:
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


def _notes(results: Mapping[str, ResultRecord]) -> list[str]:
    """Each note once, with the methods that it is about unless that is all of them."""
    about: dict[str, list[str]] = {}
    for name, result in results.items():
        for note in result.notes:
            about.setdefault(note, []).append(name)
    return [
        note if len(names) == len(results) else f"{listed(names, most=20)}: {note}"
        for note, names in about.items()
    ]
