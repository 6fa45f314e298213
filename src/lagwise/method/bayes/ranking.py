"""A score, lag, sign and strength for every cause of one effect, whether or not it is a parent."""

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.stats.dependence import sign_if_monotone
from lagwise.stats.discrete.information import freedom, information, log_tail, n_log_n
from lagwise.stats.discrete.search import Parents, StateTable, without

MEASURES = ("score", "sign", "strength")


def rank_causes(
    data: StateTable, child: int, parents: Parents, ordered: Bools, reach: int
) -> dict[str, Floats]:
    """Each series' measures at its best lag, given the parents from other series."""
    best = {name: np.full(len(ordered), np.nan) for name in (*MEASURES, "lag")}
    lagged = np.flatnonzero((data.lags > 0) & (data.lags <= reach) & (data.series != child))
    linked = np.unique(data.series[list(parents)])
    groups = [(lagged[~np.isin(data.series[lagged], linked)], parents)]
    for series in linked:
        own = lagged[data.series[lagged] == series]
        groups.append((own, without(parents, *own.tolist())))
    for columns, given in groups:
        found = measure(data, child, given, columns, ordered) | {"lag": data.lags[columns]}
        strongest = np.argsort(-found["score"], kind="stable")
        series, first = np.unique(data.series[columns[strongest]], return_index=True)
        for name, values in found.items():
            best[name][series] = values[strongest[first]]
    return best


def measure(
    data: StateTable, child: int, given: Parents, columns: Ints, ordered: Bools
) -> dict[str, Array]:
    """The score, sign and strength of each column as a parent of `child`, beside `given`."""
    found = np.concatenate([_measures(t) for t in data.tables(child, given, columns)], axis=1)
    general, trend, sign, strength = found
    directed = ordered[data.series[columns]] & ordered[child]
    return {
        "score": np.where(directed, (2 * general + trend) / 3, general) / np.log(10),
        "sign": np.where(directed, sign, np.nan),
        "strength": strength,
    }


def _measures(tables: Ints) -> Floats:
    """From (candidate, given, child, candidate's state) counts.

    The evidence is -log p by three tests, from the most general to the sharpest: any dependence
    in any stratum, a dependence common to the strata, and a common straight-line trend.
    """
    of_child, of_cause = tables.sum(axis=3), tables.sum(axis=2)
    rows = np.maximum(of_child.sum(axis=2), 1)
    expected = of_child[..., None] * (of_cause / rows[..., None])[:, :, None]
    excess = tables - expected
    each = (_ratio(excess**2, expected).sum(axis=(2, 3)) * (rows - 1) / rows).sum(axis=1)
    common = _ratio(excess.sum(axis=1) ** 2, expected.sum(axis=1)).sum(axis=(1, 2))
    general = log_tail(each, freedom(tables)) + log_tail(common, freedom(tables.sum(1)[:, None]))
    slope = excess.sum(axis=1) @ np.arange(tables.shape[3]) @ np.arange(tables.shape[2])
    variance = (_spread(of_child) * _spread(of_cause) / np.maximum(rows - 1, 1)).sum(axis=1)
    trend = _ratio(slope**2, variance)
    unexplained = n_log_n(rows).sum(axis=1) - n_log_n(of_child).sum(axis=(1, 2))
    strength = np.minimum(_ratio(information(tables), unexplained), 1.0)
    sign = sign_if_monotone(slope, trend, each - freedom(tables))
    return np.array([-general / 2, -log_tail(trend, 1), sign, strength])


def _spread(counts: Ints) -> Floats:
    """The sum of squares about the mean state, along the last axis."""
    states = np.arange(counts.shape[-1], dtype=float)
    return np.asarray(counts @ states**2 - _ratio((counts @ states) ** 2, counts.sum(axis=-1)))


def _ratio(top: Array, bottom: Array) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 1e-9))
