"""The tables in `details` that every result with a model of equations has."""

import numpy as np
import pandas as pd

from lagwise.method.base import Fitted, Table
from lagwise.result.model_tables import ModelTables
from lagwise.result.tables import named_frame
from lagwise.stats.model import DynamicModel
from lagwise.stats.model.contrasts import category_states, slope_sums
from lagwise.stats.model.doubt import NEAR_LAGS

_MOST_COEFFICIENTS = 20_000
_PROFILE = ("cause", "effect", "lag", "slope", "slope_low", "slope_high", "notable")


def model_details(fitted: Fitted, pairs: Table, profile: Table | None) -> dict[str, pd.DataFrame]:
    """The table "coefficients", and those that describe each of the selected `pairs`.

    `profile` is that of the model's `LinkReadings`, if the method read its links from it.
    """
    if (model := DynamicModel.from_arrays(fitted.arrays)) is None:
        return {}
    details = {}
    if len(model.coefficients) <= _MOST_COEFFICIENTS:
        details["coefficients"] = ModelTables(model, fitted).coefficients()
    if not profile:
        return details
    size, labels = len(fitted.series), [series.label for series in fitted.series]
    selected = pairs["cause"][pairs["selected"]] * size + pairs["effect"][pairs["selected"]]
    numeric = np.array([series.kind != "categorical" for series in fitted.series])
    link = profile["cause"] * size + profile["effect"]
    rows = np.flatnonzero(np.isin(link, selected) & numeric[profile["effect"]])
    rows = rows[np.lexsort((profile["lag"][rows], link[rows]))]
    profile = {name: column[rows] for name, column in profile.items()}
    tables = {
        "lag_profiles": {name: profile[name][~np.isnan(profile["slope"])] for name in _PROFILE},
        "net_effects": _net_effects(model, profile),
        "category_effects": _category_effects(model, fitted, profile),
    }
    return details | {
        name: named_frame(table, labels) for name, table in tables.items() if len(table["cause"])
    }


def _net_effects(model: DynamicModel, profile: Table) -> Table:
    """The sum of the slopes of each link whose delay is not one sure lag, and where its sign turns.

    Lags with no clear slope are summed too, since the errors of neighbours cancel.
    """
    keys = profile["cause"] * model.size + profile["effect"]
    rows = {name: column[profile["notable"]] for name, column in profile.items()}
    links, link = np.unique(keys[profile["notable"]], return_inverse=True)
    unsure = np.bincount(link, rows["slope_low"] * rows["slope_high"] <= 0) > 0
    summed = ((np.bincount(link) > 1) | unsure) & (np.bincount(link, np.isnan(rows["sign"])) == 0)
    rows = {name: column[summed[link]] for name, column in rows.items()}
    link, main = (np.cumsum(summed) - 1)[link[summed[link]]], rows["main"]
    reach = profile["lag"].max(initial=0) + 1 + NEAR_LAGS
    counted = np.ones((np.count_nonzero(summed), reach), dtype=bool)
    skipped = np.isin(keys, links[summed]) & profile["corrects"]
    counted[np.searchsorted(links[summed], keys[skipped]), profile["lag"][skipped]] = False
    each, lag = np.nonzero(counted)
    response, column = (model.columns.first_of(rows[e][main])[each] for e in ("effect", "cause"))
    variables = np.array([each, response, column, lag])
    net = slope_sums(model.columns, model.equations, variables, 1 / model.columns.unit[column])
    turns = np.full(net.shape[1], np.nan)
    np.fmin.at(
        turns, link, np.where(rows["sign"] == -rows["sign"][main][link], rows["lag"], np.nan)
    )
    table = {end: rows[end][main] for end in ("cause", "effect")}
    table |= dict(zip(("net", "net_low", "net_high"), net, strict=True))
    return table | {"reverses_at": pd.array(turns, dtype="Int64")}


def _category_effects(model: DynamicModel, fitted: Fitted, profile: Table) -> Table:
    """What each value of a discrete cause adds to the average, at the link's main lag."""
    columns = model.columns
    discrete = profile["main"] & ~columns.continuous[columns.first_of(profile["cause"])]
    rows: list[tuple[int, int, str]] = []
    slopes, weights = [], []
    for cause, effect, lag in np.c_[profile["cause"], profile["effect"], profile["lag"]][discrete]:
        codes, own, states = category_states(columns, cause)
        two = columns.origin[own[0]] + columns.unit[own[0]] * columns.two_values[own[0]]
        names = fitted.series[cause].categories or [f"{round(v, 9) + 0.0:g}" for v in two]
        for code, state in zip(codes, states, strict=True):
            slopes += [(len(rows), columns.first_of(effect), column, lag) for column in own]
            weights += state.tolist()
            rows.append((cause, effect, names[code]))
    if not rows:
        return {"cause": np.empty(0)}
    bands = slope_sums(columns, model.equations, np.array(slopes).T, np.array(weights))
    cells = (*map(np.array, zip(*rows, strict=True)), *bands)
    return dict(zip(("cause", "effect", "category", "response", "low", "high"), cells, strict=True))
