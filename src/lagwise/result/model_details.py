"""The tables in `details` that every result with a model of equations has."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Bools
from lagwise.method.base import Fitted, Table
from lagwise.result.model_tables import ModelTables
from lagwise.result.tables import named_frame
from lagwise.stats.model import DynamicModel, read_links
from lagwise.stats.model.contrasts import category_effects, net_effect

_MOST_COEFFICIENTS = 20_000
_PROFILE = ("cause", "effect", "lag", "slope", "slope_low", "slope_high", "notable")


def model_details(fitted: Fitted, pairs: Table, conditional: bool) -> dict[str, pd.DataFrame]:
    """ "coefficients", and for the selected `pairs` the tables that describe each link."""
    if (model := DynamicModel.from_arrays(fitted.arrays)) is None:
        return {}
    details = {}
    if len(model.coefficients) <= _MOST_COEFFICIENTS:
        details["coefficients"] = ModelTables(model, fitted).coefficients()
    # A test of each pair alone has slopes other than those of the joint model.
    if conditional:
        linked = np.zeros((len(fitted.series),) * 2, dtype=bool)
        linked[pairs["cause"], pairs["effect"]] = pairs["selected"]
        details |= _link_details(model, fitted, linked)
    return details


def _link_details(model: DynamicModel, fitted: Fitted, linked: Bools) -> dict[str, pd.DataFrame]:
    columns, labels = model.columns, [series.label for series in fitted.series]
    numeric = (e for e in model.equations if columns.code[e.response] < 0)
    equations = {
        columns.owner[e.response]: e for e in numeric if linked[:, columns.owner[e.response]].any()
    }
    profile = read_links(columns, equations.values()).profile
    rows = np.lexsort((profile["lag"], profile["effect"], profile["cause"]))
    rows = rows[linked[profile["cause"], profile["effect"]][rows]]
    profile = {name: column[rows] for name, column in profile.items()}
    nets: list[tuple[Any, ...]] = []
    categories: list[tuple[Any, ...]] = []
    for main in np.flatnonzero(profile["main"]):
        cause, effect, lag = (profile[name][main] for name in ("cause", "effect", "lag"))
        column, equation = (
            int(np.searchsorted(columns.owner[~columns.hidden], cause)),
            equations[effect],
        )
        own = profile["notable"] & (profile["cause"] == cause) & (profile["effect"] == effect)
        if own.sum() > 1 and not np.isnan(profile["sign"][own]).any():
            opposed = profile["lag"][own & (profile["sign"] == -profile["sign"][main])]
            net = net_effect(columns, equation, column, profile["lag"][own])
            nets.append((cause, effect, *net, opposed[0] if len(opposed) else None))
        if not columns.continuous[column]:
            two = columns.origin[column] + columns.unit[column] * columns.two_values[column]
            names = fitted.series[cause].categories or [f"{round(v, 9) + 0.0:g}" for v in two]
            codes, bands = category_effects(columns, equation, cause, lag)
            categories += [
                (cause, effect, names[k], *band) for k, band in zip(codes, bands.T, strict=True)
            ]

    def frame(rows: list[tuple[Any, ...]], **kinds: Any) -> pd.DataFrame:
        table = pd.DataFrame(rows, columns=["cause", "effect", *kinds])
        return named_frame({name: table[name].to_numpy() for name in table}, labels).astype(kinds)

    sloped = ~np.isnan(profile["slope"])
    tables = {
        "lag_profiles": named_frame({name: profile[name][sloped] for name in _PROFILE}, labels),
        "net_effects": frame(nets, net=float, net_low=float, net_high=float, reverses_at="Int64"),
        "category_effects": frame(categories, category=str, response=float, low=float, high=float),
    }
    return {name: table for name, table in tables.items() if len(table)}
