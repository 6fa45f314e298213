"""The figures of `effects`: small panels, one for each pair or series."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lagwise.engine.question import as_list
from lagwise.errors import SettingError
from lagwise.io.names import find
from lagwise.show.colours import FAINT, INK, LOWERS, PALETTE, RAISES, UNSIGNED
from lagwise.show.style import label, new_figure
from lagwise.studies.effects_summary import push_words
from lagwise.wording import listed

if TYPE_CHECKING:
    from lagwise.studies.effects_result import Effects


# Each figure, and the table that it draws.
KINDS = {
    "responses": "responses",
    "summed": "responses",
    "paths": "paths",
    "shares": "shares",
    "spectrum": "spectrum",
    "curves": "curves",
    "what_if": "what_if",
    "contributions": "contributions",
}
_MOST_PANELS, _MOST_BARS = 16, 8
Panel = Callable[[Axes, pd.DataFrame], None]


def draw(found: Effects, kind: str, cause: Any, effect: Any) -> Figure:
    kind = str(kind).replace("-", "_")
    if kind not in KINDS:
        raise SettingError(f"There is no figure {kind!r}. Choose {listed(list(KINDS), 9, 'or')}.")
    table = getattr(found, KINDS[kind])
    ends = {"series": effect} if kind == "what_if" else {"cause": cause, "effect": effect}
    for end, names in ends.items():
        known = list(table[end].unique())
        if wanted := [known[find(known, name, end)] for name in as_list(names) if known]:
            table = table[table[end].isin(wanted)]
    if not len(table):
        cure = " Say what to hold: effects(result, hold={name: value})." * (kind == "what_if")
        raise SettingError(f"There is nothing to draw for {kind!r}.{cure}")
    clock = found.clock
    steps = "Steps" if clock is None or clock.unit == "step" else f"Steps of {clock.describe()}"
    push, unit = f"{push_words(found)} in the cause", "Hz" if found.hertz else "cycles per row"
    if kind == "shares":
        panel = _shares_panel(table)
        return _panels(table, ["effect"], panel, f"{steps} ahead", "Share of forecast variance")
    if kind == "what_if":
        return _panels(table, ["series"], _what_if, f"{steps} ahead", "")
    if kind == "contributions":
        return _panels(
            table, ["effect"], _contributions_panel(table), "", "Contribution", wide=True
        )
    summed = f"Summed response to {push}"
    panel, across, up = {
        "responses": (_response("response", "low", "high"), steps, f"Response to {push}"),
        "summed": (_response("summed", "summed_low", "summed_high"), steps, summed),
        "paths": (_paths, summed, ""),
        "spectrum": (_spectrum_panel(found, table), f"Frequency ({unit})", "Granger causality"),
        "curves": (_curve, "The cause's value", "Change in the effect"),
    }[kind]
    return _panels(_leading_pairs(found, table), ["cause", "effect"], panel, across, up)


def _leading_pairs(found: Effects, table: pd.DataFrame) -> pd.DataFrame:
    """All pairs if they fit in a figure; else those with the clearest responses."""
    pairs = table[["cause", "effect"]].drop_duplicates()
    if len(pairs) <= _MOST_PANELS:
        return table
    clear = found.clear[["cause", "effect"]].merge(pairs)
    return (clear if len(clear) else pairs).head(_MOST_PANELS).merge(table)


def _panels(
    table: pd.DataFrame, by: Sequence[str], panel: Panel, across: str, up: str, wide: bool = False
) -> Figure:
    groups = list(table.groupby(list(by), sort=False))[:_MOST_PANELS]
    columns = len(groups) if len(groups) <= 3 else int(np.ceil(np.sqrt(len(groups))))
    columns = 1 if wide else columns
    rows = -(-len(groups) // columns)
    figure = new_figure(max(2.3 * columns + 0.4, 7.0 if wide else 4.0), max(1.7 * rows + 0.8, 3.0))
    for k, (names, own) in enumerate(groups, start=1):
        axes = figure.add_subplot(rows, columns, k)
        panel(axes, own)
        short = [label(name, 22) for name in names]
        axes.set_title((" → " if sum(map(len, short)) < 24 else " →\n").join(short), fontsize=9)
        axes.tick_params(labelsize=8)
    figure.supxlabel(across, fontsize=9)
    figure.supylabel(fill(up, int(13 * figure.get_figheight())), fontsize=9)
    keys = {
        n: h for axes in figure.axes for h, n in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if keys:
        options = {
            "ncols": min(len(keys), 4 if wide else columns + 1),
            "frameon": False,
            "fontsize": 8,
        }
        figure.legend(keys.values(), keys, loc="outside upper center", **options)
    return figure


def _line(axes: Axes, x: Any, values: Sequence[Any], colour: str, **style: Any) -> None:
    middle, low, high = (np.asarray(one, dtype=float) for one in values)
    axes.fill_between(np.asarray(x), low, high, color=colour, alpha=0.16, linewidth=0)
    axes.plot(np.asarray(x), middle, color=colour, linewidth=1.4, **style)
    axes.margins(x=0)


def _whole_steps(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


def _response(*names: str) -> Panel:
    def panel(axes: Axes, own: pd.DataFrame) -> None:
        axes.axhline(0, color=UNSIGNED, linewidth=0.6)
        both = f"{names[0]}_if_first" in own
        words = "cause last within a step" if both else None
        _line(axes, own["step"], [own[name] for name in names], RAISES, label=words)
        if both and not np.allclose(own[f"{names[0]}_if_first"], own[names[0]], atol=0):
            first = [own[f"{name}_if_first"] for name in names]
            _line(axes, own["step"], first, LOWERS, linestyle="--", label="cause first")
        _whole_steps(axes)

    return panel


def _paths(axes: Axes, own: pd.DataFrame) -> None:
    own = own.head(_MOST_BARS)
    names = [
        p if p == "direct" else f"via {label(v, 14)}" for p, v in own[["path", "via"]].to_numpy()
    ]
    places, colours = range(len(own)), np.where(own["part"] < 0, LOWERS, RAISES)
    axes.barh(places, own["part"], 0.6, color=colours, alpha=0.7)
    axes.hlines(places, own["low"], own["high"], color=INK, linewidth=1)
    axes.axvline(0, color=UNSIGNED, linewidth=0.6)
    axes.set_yticks(places, names)
    axes.set_ylim(max(len(own), 2) - 0.4, -0.6)


def _shares_panel(table: pd.DataFrame) -> Panel:
    others = table[table["cause"] != table["effect"]]
    leading = others.groupby("cause", sort=False)["share"].max().nlargest(len(PALETTE) - 1).index

    def panel(axes: Axes, own: pd.DataFrame) -> None:
        steps, top = own["step"].unique(), 0.0
        for cause, colour in zip(leading, PALETTE, strict=False):
            share = own.loc[own["cause"] == cause, "share"].to_numpy()
            axes.fill_between(
                steps, top, top + share, color=colour, linewidth=0, label=label(cause, 22)
            )
            top = top + share
        if np.min(top) < 1 - 1e-9:
            axes.fill_between(steps, top, 1, color=FAINT, linewidth=0, label="the rest")
        axes.set_ylim(0, 1)
        axes.margins(x=0)
        _whole_steps(axes)

    return panel


def _contributions_panel(table: pd.DataFrame) -> Panel:
    """What raises an effect is stacked above 0, and what lowers it below."""
    colours = dict(zip(table["cause"].unique(), cycle(PALETTE)))

    def panel(axes: Axes, own: pd.DataFrame) -> None:
        causes = list(own.groupby("cause", sort=False))
        times = pd.Index(causes[0][1]["time"])
        in_order = times.dtype.kind in "iufM" and times.is_monotonic_increasing
        x, above, below = times if in_order else np.arange(len(times)), 0.0, 0.0
        for cause, rows in causes:
            values = rows["contribution"].to_numpy()
            ups, downs = above + values.clip(min=0), below + values.clip(max=0)
            axes.fill_between(x, above, ups, color=colours[cause], lw=0, label=label(cause, 22))
            axes.fill_between(x, below, downs, color=colours[cause], lw=0)
            above, below = ups, downs
        if len(causes) > 1:
            axes.plot(x, above + below, color=INK, linewidth=0.7, label="together")
        axes.axhline(0, color=UNSIGNED, linewidth=0.6)
        axes.margins(x=0)

    return panel


def _spectrum_panel(found: Effects, table: pd.DataFrame) -> Panel:
    def panel(axes: Axes, own: pd.DataFrame) -> None:
        bands = found.setup.asked.named_bands(found.result.clock)
        for (name, ends), colour in zip(bands.items(), PALETTE[2:] * len(bands), strict=False):
            if name != "all":
                axes.axvspan(*ends, color=colour, alpha=0.14, linewidth=0, label=label(name))
        axes.plot(own["frequency"], own["granger"], color=RAISES, linewidth=1.4)
        axes.set_ylim(0, 1.05 * table["granger"].max() or 1.0)
        axes.margins(x=0)

    return panel


def _curve(axes: Axes, own: pd.DataFrame) -> None:
    axes.axhline(0, color=UNSIGNED, linewidth=0.6)
    _line(axes, own["value"], [own["response"], own["low"], own["high"]], RAISES)


def _what_if(axes: Axes, own: pd.DataFrame) -> None:
    baseline = own["baseline"]
    orders = {"": ("if held", RAISES), "_if_first": ("if held, and first within a step", LOWERS)}
    for suffix, (words, colour) in orders.items():
        scenario = own.get("scenario" + suffix)
        if scenario is not None and not (suffix and np.allclose(scenario, own["scenario"])):
            ends = (
                scenario.where(own["held"], baseline + own[k + suffix]) for k in ("low", "high")
            )
            _line(axes, own["step"], [scenario, *ends], colour, label=words)
    # It is dashed and on top, so that both lines show where nothing changes.
    axes.plot(own["step"], baseline, color=INK, linewidth=1, linestyle="--", label="left alone")
    _whole_steps(axes)
