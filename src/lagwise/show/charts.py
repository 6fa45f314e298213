"""The small charts of a report, as plain data for assets/charts.js to draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.data.panel import Label
from lagwise.result import ResultRecord
from lagwise.show.findings import lag_axis
from lagwise.show.text import name_text

Chart = dict[str, Any]
Pair = tuple[Label, Label]

_PAIR = ["cause", "effect"]
_MOST_CHARTS, _MOST_LINES, _MOST_COLOURED = 100, 12, 7
DRAWN = {
    "response_curves": [*_PAIR, "value", "response"],
    "penalty_path": [*_PAIR, "penalty", "weight"],
    "training_curves": ["curve", "step", "value"],
    "delays": [*_PAIR, "row", "delay"],
    "probability_tables": ["effect", "given", "state", "probability"],
    "stability": [*_PAIR, "stability"],
}


@dataclass(frozen=True)
class Gallery:
    """The charts of one of the method's tables, out of `total` that it holds."""

    table: str
    title: str
    about: str
    charts: list[Chart]
    total: int


def detail(result: ResultRecord, name: str) -> pd.DataFrame:
    """The method's table `name`, or an empty one if it has none with the columns that we draw."""
    table = result.details.get(name)
    if table is None or not set(DRAWN[name]) <= set(table.columns):
        return pd.DataFrame(columns=DRAWN[name])
    return table


def link_charts(result: ResultRecord, links: pd.DataFrame) -> dict[Pair, list[Chart]]:
    """The lag profile, response curve and delay over time of each of `links` that has them."""
    charts: dict[Pair, list[Chart]] = {}
    main_lag = dict(
        zip(zip(links["cause"], links["effect"], strict=True), links["lag"], strict=True)
    )
    for pair, rows in _by_pair(result.lags, links):
        sized = bool(rows["strength"].notna().all())
        bars = _line("", rows["lag"], rows["strength"] if sized else np.ones(len(rows)), 500)
        chart = _chart("Lag profile", lag_axis(result.clock), "strength" if sized else "", [bars])
        main = None if pd.isna(main_lag[pair]) else int(main_lag[pair])
        charts[pair] = [chart | {"bars": max(result.max_lag, int(rows["lag"].max())), "main": main}]
    for pair, rows in _by_pair(detail(result, "response_curves"), links):
        cause, effect = (name_text(name, 24) for name in pair)
        line = _line("", rows["value"], rows["response"], 50)
        change = f"change in {effect if len(effect) <= 10 else 'the effect'}"
        chart = _chart("Response curve", cause, change, [line])
        charts.setdefault(pair, []).append(chart)
    for pair, rows in _by_pair(detail(result, "delays"), links.head(_MOST_CHARTS)):
        charts.setdefault(pair, []).append(_delay_chart("Delay over time", rows))
    return charts


def galleries(result: ResultRecord, links: pd.DataFrame) -> list[Gallery]:
    made = (_penalty_paths(result, links), _training_curves(result), _delays(result))
    return [gallery for gallery in made if gallery.charts]


def _penalty_paths(result: ResultRecord, links: pd.DataFrame) -> Gallery:
    path = detail(result, "penalty_path")
    by_effect = path.groupby("effect", sort=False)
    present = set(path["effect"].unique())
    effects = dict.fromkeys([*links["effect"].unique(), *result.names])
    chosen = set([name for name in effects if name in present][:_MOST_CHARTS])
    charts = []
    for effect in (name for name in result.names if name in chosen):
        rows = by_effect.get_group(effect)
        causes = list(links.loc[links["effect"] == effect, "cause"].head(_MOST_COLOURED))
        others = rows[~rows["cause"].isin([effect, *causes])]
        heaviest = others.groupby("cause", sort=False)["weight"].sum().nlargest(_MOST_LINES)
        cause, penalty, weight = (rows[name].to_numpy() for name in ("cause", "penalty", "weight"))
        lines = [
            _line(name_text(name, 24), penalty[cause == name], weight[cause == name], 30)
            | {"faint": name not in causes}
            for name in [*causes, *heaviest.index][:_MOST_LINES]
        ]
        title = f"Causes of {name_text(effect, 30)}"
        charts.append(_chart(title, "penalty", "weight", lines) | {"log": bool(penalty.min() > 0)})
    about = (
        "Each cause's weight as the penalty rises: a real cause outlasts the others. The "
        "strongest links are in colour, and the heaviest other causes in grey."
    )
    return Gallery("penalty_path", "Penalty path", about, charts, len(present))


def _training_curves(result: ResultRecord) -> Gallery:
    curves = detail(result, "training_curves").groupby("curve", sort=False)
    charts = [
        _chart(name_text(name, 40), "step", "", [_line("", rows["step"], rows["value"], 200)])
        for _, (name, rows) in zip(range(_MOST_CHARTS), curves, strict=False)
    ]
    about = "How the fit went, step by step. The error climbs again wherever a penalty is raised."
    return Gallery("training_curves", "Training curves", about, charts, curves.ngroups)


def _delays(result: ResultRecord) -> Gallery:
    delays = detail(result, "delays")
    present = delays[_PAIR].drop_duplicates()
    likeliest = result.pairs[_among(result.pairs, present)].head(_MOST_CHARTS)
    charts = [
        _delay_chart(" → ".join(name_text(name, 20) for name in pair), rows)
        for pair, rows in _by_pair(delays, likeliest)
    ]
    about = "The delay at which the effect follows its cause, along the rows of the table."
    return Gallery("delays", "Delay over time", about, charts, len(present))


def _delay_chart(title: str, rows: pd.DataFrame) -> Chart:
    line = _line("", rows["row"], rows["delay"], 300)
    return _chart(title, "row", "delay (rows)", [line]) | {"steps": True}


def _among(table: pd.DataFrame, pairs: pd.DataFrame) -> np.ndarray:
    """Which rows of `table` belong to one of `pairs`."""
    if table.empty or pairs.empty:
        return np.zeros(len(table), dtype=bool)
    return _pair_numbers(table, pairs) >= 0


def _pair_numbers(table: pd.DataFrame, pairs: pd.DataFrame) -> np.ndarray:
    """For each row of `table`, its row in `pairs`, or -1. Mixed names cannot be sorted."""
    names = pd.Index([*pairs["cause"].unique(), *pairs["effect"].unique()]).unique()

    def codes(frame: pd.DataFrame) -> np.ndarray:
        cause, effect = (names.get_indexer(frame[end]) + 1 for end in _PAIR)
        return cause * (len(names) + 1) + effect

    return pd.Index(codes(pairs)).get_indexer(codes(table))


def _by_pair(table: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[tuple[Pair, pd.DataFrame]]:
    """The rows of `table` for each of `pairs` that has any, in the order of `pairs`."""
    if table.empty or pairs.empty:
        return
    numbers = _pair_numbers(table, pairs)
    names = list(zip(pairs["cause"], pairs["effect"], strict=True))
    for number, rows in table[numbers >= 0].groupby(numbers[numbers >= 0]):
        yield names[number], rows


def _chart(title: str, x: str, y: str, lines: list[dict[str, Any]]) -> Chart:
    return {"title": title, "x": x, "y": y, "lines": [line for line in lines if line["x"]]}


def _line(name: str, x: Any, y: Any, most: int) -> dict[str, Any]:
    """At most `most` finite points, evenly picked, from left to right."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    kept = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    kept = kept[np.argsort(x[kept], kind="stable")]
    if len(kept) > most:
        kept = kept[np.linspace(0, len(kept) - 1, most).round().astype(int)]
    return {"name": name, "x": _rounded(x[kept]), "y": _rounded(y[kept])}


def _rounded(values: np.ndarray) -> list[float]:
    """Short numbers that still tell the points apart, however far from zero they lie."""
    spread = np.ptp(values) if len(values) else 0
    digits = 4 + int(np.log10(max(np.abs(values).max() / spread, 1))) if spread else 6
    return [
        int(v) if v.is_integer() and abs(v) < 1e9 else float(f"{v:.{digits}g}")
        for v in values.tolist()
    ]
