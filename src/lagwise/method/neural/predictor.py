"""The fitted networks as a one-step predictor, in the levels of the prepared series."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.method.neural.heads import Heads
from lagwise.method.neural.networks import Architecture, WithSkip
from lagwise.method.neural.plan import InputColumns
from lagwise.prepare import Encoding
from lagwise.stats.windows import Timeline


class NetworkPredictor:
    """Each effect's network, at the penalty with the least held-out error.

    It follows `model.recursion.Predictor`. The saved parameters decide which parts a network has.
    """

    def __init__(self, network: Architecture, arrays: Mapping[str, Array]) -> None:
        self._parameters = _named(arrays, "head.")
        self._encoding = Encoding(**_named(arrays, "encoding."))
        self._columns, self._reads = arrays["column"], arrays["reads"]
        skip = self._parameters.get("skip")
        if skip is not None:
            network = WithSkip(network, skip.shape[2], min(int(arrays["reach"]), skip.shape[2]))
        self._network = network
        self.lags = int(arrays["lags"])
        self.effects = np.unique(self._encoding.owner[self._columns])
        self.noise = arrays.get("noise")

    def one_step(self, levels: Floats, rows: Ints) -> Floats:
        """Like the (rows, series) `levels` of one run: forecasts at `rows`, and NaN elsewhere."""
        encoding, columns, timeline = self._encoding, self._columns, Timeline.single(len(levels))
        table = InputColumns.encoded(encoding, levels, timeline)
        heads = Heads.of(self._network, self.lags, columns, self._reads, table, timeline, "cpu")
        forecasts = np.zeros((len(columns), len(levels)))
        forecasts[:, rows] = heads.forecast(self._parameters, rows)
        ahead = np.full(levels.shape, np.nan)
        for series in self.effects:
            own = np.flatnonzero(encoding.owner[columns] == series)
            found = np.array(
                [encoding.undo(columns[h], forecasts[h], levels, timeline) for h in own]
            )
            codes = encoding.code[columns[own]]
            ahead[rows, series] = (found[0] if codes[0] < 0 else codes[found.argmax(axis=0)])[rows]
        return ahead


def _named(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}
