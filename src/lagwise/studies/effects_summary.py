"""Which responses stand out, and the words for the push."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from lagwise.model.estimates import bonferroni_cut
from lagwise.show.phrases import interval_text, verb_of, when_text

if TYPE_CHECKING:
    from lagwise.studies.effects_result import Effects


def clear_responses(found: Effects, suffix: str = "") -> pd.DataFrame:
    """For each pair whose band leaves 0 at some step: its peak and its sum. The clearest lead.

    Of a categorical effect only the clearest category is kept. `suffix` may be "_if_first".
    """
    table, setup = found.responses, found.setup
    read = ["response", "low", "high", "summed", "summed_low", "summed_high"]
    table = table.assign(**{name: table[name + suffix] for name in read})
    clear = table[(table["cause"] != table["effect"]) & ((table["low"] > 0) | (table["high"] < 0))]
    # Among many pairs some bands leave 0 by chance, so one that is no link must leave it well.
    margin = (clear["response"] - clear["low"].where(clear["low"] > 0, clear["high"])).abs()
    links = pd.MultiIndex.from_frame(found.result.links[["cause", "effect"]])
    series = setup.series_names(pd.Index(setup.model.labels).get_indexer(clear["effect"]))
    clear = clear.assign(
        series=series, clarity=clear["response"].abs() / (clear["high"] - clear["low"])
    )
    cut = bonferroni_cut(len(setup.causes) * max(len(setup.shown) - 1, 1)) / bonferroni_cut(1)
    linked = pd.MultiIndex.from_frame(clear[["cause", "series"]]).isin(links)
    clear = clear[linked | (clear["response"].abs() >= cut * margin)]
    pairs = clear.assign(size=clear["response"].abs()).groupby(["cause", "effect"], sort=False)
    peaks = clear.loc[pairs["size"].idxmax(), ["cause", "effect", "series", "step", *read[:3]]]
    peaks = peaks.iloc[(-pairs["clarity"].max().to_numpy()).argsort(kind="stable")]
    peaks = peaks.drop_duplicates(["cause", "series"]).drop(columns="series")
    sums = read[3:] + ["summed_if_first"] * ("summed_if_first" in table and not suffix)
    last = table.loc[table["step"] == setup.asked.steps, ["cause", "effect", *sums]]
    return peaks.merge(last).rename(columns={"step": "peak_step", "response": "peak"})


def clear_only_if_first(found: Effects) -> pd.DataFrame:
    """The further responses that are clear if the cause moves first within a step."""
    clear = clear_responses(found)
    if "response_if_first" not in found.responses:
        return clear[:0]
    both = pd.concat([clear, clear_responses(found, "_if_first")], ignore_index=True)
    return both[~both.duplicated(["cause", "effect"])][len(clear) :].drop(columns="summed_if_first")


def push_words(found: Effects, cause: object = "a cause") -> str:
    size = found.setup.asked.size
    if isinstance(size, str):
        return f"a shock of one standard deviation in {cause}"
    return f"{abs(size):g} {'more' if size > 0 else 'less'} of {cause}"


def response_sentence(found: Effects, row: dict[Any, Any]) -> str:
    sign, push = 1 if row["peak"] > 0 else -1, push_words(found, row["cause"])
    peak = interval_text(abs(row["peak"]), *sorted([sign * row["low"], sign * row["high"]]))
    chance = "" if row["effect"] in found.setup.model.names else "the chance of "
    return (
        f"{push[0].upper()}{push[1:]} {verb_of(sign)} {chance}{row['effect']} most "
        f"{when_text(row['peak_step'], found.clock)}, by {peak}. The changes add up to "
        f"{interval_text(row['summed'], row['summed_low'], row['summed_high'])}."
    )
