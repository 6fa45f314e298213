"""The heads of the networks: what each reads and forecasts, in training and as a fitted model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.method.neural.networks import Architecture, Initial, Linear, WithSkip
from lagwise.method.neural.plan import InputColumns
from lagwise.method.neural.samples import Samples
from lagwise.method.neural.trainer import predict
from lagwise.prepare import Encoding
from lagwise.stats.windows import Timeline


@dataclass(frozen=True, eq=False)
class Heads:
    """Head h forecasts column `columns[h]` from the columns `reads[h]`.

    Attributes:
        table: all the columns.
    """

    network: Architecture
    lags: int
    columns: Ints
    reads: Ints
    table: InputColumns
    samples: Samples

    @classmethod
    def of(
        cls,
        network: Architecture,
        lags: int,
        columns: Ints,
        reads: Ints,
        table: InputColumns,
        timeline: Timeline,
        device: str,
    ) -> Heads:
        owner, filled = table.encoding.owner, table.filled
        inputs = filled if reads.shape[1] == len(owner) else filled[:, reads].swapaxes(0, 1)
        samples = Samples.of(timeline, inputs, table.values[:, columns].T, owner[reads], device)
        return cls(network, lags, columns, reads, table, samples)

    @property
    def owner(self) -> Ints:
        """The series of each of all columns."""
        return self.table.encoding.owner

    def __len__(self) -> int:
        return len(self.columns)

    def weights(self, parameters: Initial, n_series: int) -> Floats:
        """(heads, lags or 1, series): the norm of the input weights that read each series."""
        squares = self.network.reliance(parameters["input"]).astype(float) ** 2
        if "skip" in parameters:
            linear = np.sum(parameters["skip"] ** 2, axis=1)
            if self.network.recurrent:
                squares += linear.sum(axis=1, keepdims=True)
            else:
                linear[:, : squares.shape[1]] += squares
                squares = linear
        totals = np.zeros((len(self), n_series, squares.shape[1]))
        np.add.at(totals, (np.arange(len(self))[:, None], self.owner[self.reads]), squares.mT)
        return np.asarray(np.sqrt(totals).mT)

    def forecast(
        self, parameters: Initial, rows: Ints, without: Ints | None = None, lag: int | None = None
    ) -> Floats:
        """(heads, rows) forecasts, with one series of each head hidden at one lag or at all."""
        hidden = np.zeros((len(self), self.lags, self.reads.shape[1]), dtype=np.float32)
        if without is not None:
            at = slice(None) if lag is None else slice(lag - 1, lag)
            hidden[:, at] = (self.owner[self.reads] == without[:, None])[:, None]
        return predict(self.network, parameters, self.samples, rows, self.lags, hidden)

    def network_shares(self, parameters: Initial, rows: Ints, n_series: int) -> Floats:
        """(heads, series): the network's part in each series' contribution; NaN if it is not read.

        A contribution is the network's plus the linear path's, and each counts by its variance.
        """
        whole = self.weights(parameters, n_series).any(axis=1)
        if "skip" not in parameters:
            return np.where(whole, float(not isinstance(self.network, Linear)), np.nan)
        parts = [parameters | {name: 0 * parameters[name]} for name in ("skip", "input")]
        bent, straight = (self.weights(part, n_series).any(axis=1) for part in parts)
        shares = np.where(whole, bent, np.nan)
        forecasts = [self.forecast(part, rows) for part in parts]
        for series in ranked(shares, np.asarray(bent & straight), n_series).T:
            network, linear = (
                np.var(forecast - self.forecast(part, rows, series), axis=1)
                for part, forecast in zip(parts, forecasts, strict=True)
            )
            for head, cause in present(series):
                shares[head, cause] = network[head] / ((network[head] + linear[head]) or 1.0)
        return shares

    def past(self, series: int, rows: Ints) -> Floats:
        """(rows, lags, its columns) of one series, with its gaps filled."""
        own = np.flatnonzero(self.owner == series)
        source = self.table.filled[:, own[0] : own[-1] + 1]
        return self.samples.timeline.window(source, rows, range(1, self.lags + 1))


def ranked(weights: Floats, wanted: Bools, most: int) -> Ints:
    """(heads, up to `most`): each head's wanted series, heaviest first, and then -1."""
    order = np.argsort(np.where(wanted, -weights, np.inf), axis=1, kind="stable")
    order = order[:, : min(most, int(wanted.sum(axis=1).max()))]
    return np.where(np.take_along_axis(wanted, order, axis=1), order, -1)


def present(series: Ints) -> Iterator[tuple[int, int]]:
    """The (head, series) of one column of `ranked`."""
    return ((head, int(one)) for head, one in enumerate(series) if one >= 0)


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
