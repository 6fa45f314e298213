"""The charts of a method's own tables: penalty paths, training curves and delays."""

from dataclasses import dataclass

import pandas as pd

from lagwise.result import ResultRecord
from lagwise.show.charts import MOST_CHARTS, Chart, chart, delay_chart, line
from lagwise.show.lookup import PAIR, among, by_pair, detail
from lagwise.show.text import name_text

_MOST_LINES, _MOST_COLOURED = 12, 7


@dataclass(frozen=True)
class Gallery:
    """The charts of one of the method's tables, out of `total` that it holds."""

    table: str
    title: str
    about: str
    charts: list[Chart]
    total: int


def galleries(result: ResultRecord, links: pd.DataFrame) -> list[Gallery]:
    made = (_penalty_paths(result, links), _training_curves(result), _delays(result))
    return [gallery for gallery in made if gallery.charts]


def _penalty_paths(result: ResultRecord, links: pd.DataFrame) -> Gallery:
    path = detail(result, "penalty_path")
    by_effect = path.groupby("effect", sort=False)
    present = set(path["effect"].unique())
    effects = dict.fromkeys([*links["effect"].unique(), *result.names])
    chosen = set([name for name in effects if name in present][:MOST_CHARTS])
    charts = []
    for effect in (name for name in result.names if name in chosen):
        rows = by_effect.get_group(effect)
        causes = list(links.loc[links["effect"] == effect, "cause"].head(_MOST_COLOURED))
        others = rows[~rows["cause"].isin([effect, *causes])]
        heaviest = others.groupby("cause", sort=False)["weight"].sum().nlargest(_MOST_LINES)
        cause, penalty, weight = (rows[name].to_numpy() for name in ("cause", "penalty", "weight"))
        lines = [
            line(name_text(name, 24), penalty[cause == name], weight[cause == name], 30)
            | {"faint": name not in causes}
            for name in [*causes, *heaviest.index][:_MOST_LINES]
        ]
        title = f"Causes of {name_text(effect, 30)}"
        charts.append(chart(title, "penalty", "weight", lines) | {"log": bool(penalty.min() > 0)})
    about = (
        "Each cause's weight as the penalty rises: a real cause outlasts the others. The "
        "strongest links are in colour, and the heaviest other causes in grey."
    )
    return Gallery("penalty_path", "Penalty path", about, charts, len(present))


def _training_curves(result: ResultRecord) -> Gallery:
    curves = detail(result, "training_curves").groupby("curve", sort=False)
    charts = [
        chart(name_text(name, 40), "step", "", [line("", rows["step"], rows["value"], 200)])
        for _, (name, rows) in zip(range(MOST_CHARTS), curves, strict=False)
    ]
    about = "How the fit went, step by step. The error climbs again wherever a penalty is raised."
    return Gallery("training_curves", "Training curves", about, charts, curves.ngroups)


def _delays(result: ResultRecord) -> Gallery:
    delays = detail(result, "delays")
    present = delays[PAIR].drop_duplicates()
    likeliest = result.pairs[among(result.pairs, present)].head(MOST_CHARTS)
    charts = [
        delay_chart(" → ".join(name_text(name, 20) for name in pair), rows)
        for pair, rows in by_pair(delays, likeliest)
    ]
    about = "The delay at which the effect follows its cause, along the rows of the table."
    return Gallery("delays", "Delay over time", about, charts, len(present))
