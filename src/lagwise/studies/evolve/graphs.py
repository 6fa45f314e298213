"""The method's graph in each segment."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Bools, Floats
from lagwise.data import Panel
from lagwise.errors import DataError, FitError, SettingError
from lagwise.method.base import Method
from lagwise.progress import track
from lagwise.result import Result
from lagwise.studies.discover import discover
from lagwise.studies.evolve.segments import Segments
from lagwise.wording import counted, listed

COLUMNS = ("selected", "score", "lag", "sign", "strength")


@dataclass(frozen=True, eq=False)
class Graphs:
    """`cells` has a (segment, cause, effect) array for each of COLUMNS; NaN where not judged."""

    cells: dict[str, Floats]
    notes: list[str]

    @classmethod
    def of(cls, results: list[Result | None], panel: Panel, notes: list[str]) -> "Graphs":
        shape = len(results), panel.n_series, panel.n_series
        cells = {name: np.full(shape, np.nan, dtype=np.float32) for name in COLUMNS}
        labels = pd.Index(panel.labels)
        for segment, result in enumerate(results):
            if result is not None:
                pairs = result.pairs
                at = (
                    segment,
                    labels.get_indexer(pairs["cause"]),
                    labels.get_indexer(pairs["effect"]),
                )
                for name in COLUMNS:
                    cells[name][at] = pairs[name].to_numpy(dtype=float, na_value=np.nan)
        return cls(cells, notes)

    @property
    def selected(self) -> Bools:
        return np.asarray(self.cells["selected"] == 1)

    @property
    def judged(self) -> Bools:
        return ~np.isnan(self.cells["selected"])


def segment_graphs(
    segments: Segments, method: Method, examined: Bools, options: dict[str, Any]
) -> Graphs:
    """`discover` on each segment alone. One that cannot be analysed is left blank, with a note."""
    results: list[Result | None] = []
    failures: dict[int, Exception] = {}
    with track("Segments", len(segments)) as advance:
        for segment in range(len(segments)):
            try:
                results.append(_discover(segments.piece(segment), method, examined, options))
            # The whole table has passed, so even a bad setting is this segment's affair.
            except (DataError, FitError, SettingError) as error:
                results.append(None)
                failures[segment + 1] = error
            advance()
    first = next(iter(failures.values()), None)
    if len(failures) == len(segments):
        raise DataError(f"No segment can be analysed; ask for fewer. In the first: {first}")
    graphs = Graphs.of(results, segments.panel, [])
    if failures:
        graphs.notes.append(
            f"There is no graph for {counted(len(failures), 'segment')} "
            f"({listed(list(failures))}). In the first: {first}"
        )
    blank = (examined & ~graphs.judged).any(axis=(1, 2)) & graphs.judged.any(axis=(1, 2))
    if blank.any():
        graphs.notes.append(
            f"A series is absent or constant in {counted(int(blank.sum()), 'segment')} "
            f"({listed((np.flatnonzero(blank) + 1).tolist())}), so its links are not judged there."
        )
    return graphs


def _discover(piece: Panel, method: Method, examined: Bools, options: dict[str, Any]) -> Result:
    values = piece.values
    varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    kept = np.flatnonzero(varies)
    piece, examined = piece.take_series(kept.tolist()), examined[np.ix_(kept, kept)]
    if not examined.any():
        raise DataError("Too few series vary there.")
    labels, is_effect = piece.labels, examined.any(axis=0)
    banned = ~examined & is_effect & ~np.eye(len(kept), dtype=bool)
    return discover(
        piece,
        method,
        exogenous=[labels[k] for k in np.flatnonzero(~is_effect)],
        forbid=[(labels[cause], labels[effect]) for cause, effect in np.argwhere(banned)],
        **options,
    )
