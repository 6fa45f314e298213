"""The summary and the page of `effects`."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from lagwise.errors import FitError, LimitError
from lagwise.result.effects import EffectsRecord
from lagwise.show.effects_summary import clear_only_if_first, clear_responses, push_words
from lagwise.show.phrases import interval_text, left_unsaid, span_text, verb_of, when_text
from lagwise.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("responses", "paths", "shares", "spectrum", "bands", "curves", "what_if")
DATA = "responses"
_MOST_SAID = 10
_TERMS = {
    "response": "How much the effect differs at that step, in its own units, after the push.",
    "summed": "The responses added up from step 0 to that step.",
    "response_if_first": "The response if the cause moves first within a step, and not last.",
    "part": "How much of the summed response arrives directly, or last passes through `via`.",
    "share": "The part of the effect's forecast error variance that the cause's shocks bring.",
    "granger": "Geweke's measure of how much the cause helps to forecast at those frequencies.",
    "change": "The forecast with the series held, less the forecast with it left alone.",
}


def headline(found: EffectsRecord) -> str:
    return (
        f"{counted(len(clear_responses(found)), 'clear response')} to {push_words(found)}, over "
        f"{span_text(found.setup.asked.steps, found.clock)}, with 95% intervals "
        f"({found.result.method})"
    )


def sentences(found: EffectsRecord) -> dict[str, list[str]]:
    clear = clear_responses(found)
    said = [_sentence(found, row) for row in clear.head(_MOST_SAID).to_dict("records")]
    return {"": [*said, *left_unsaid(len(clear), len(said), "response")]}


def sections(found: EffectsRecord) -> dict[str, pd.DataFrame]:
    clear, steps = clear_responses(found), found.setup.asked.steps
    paths = clear[["cause", "effect"]].merge(found.paths)
    mediated = paths[(paths["path"] == "indirect") & ((paths["low"] > 0) | (paths["high"] < 0))]
    what_if = found.what_if[found.what_if["step"].isin([1, 2, steps // 2, steps])]
    what_if = what_if[~what_if["held"].astype(bool)].drop(columns="held")
    return {
        "": clear,
        "Clear only if the cause moves first within a step": clear_only_if_first(found),
        "What passes through a mediator, summed": mediated.drop(columns="path"),
        "What if": what_if,
    }


def plot(
    found: EffectsRecord, kind: str = "responses", cause: Any = None, effect: Any = None
) -> Figure:
    from lagwise.show.effects_plots import draw

    return draw(found, kind, cause, effect)


def save(found: EffectsRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.effects_plots import KINDS
    from lagwise.show.page import facts_of, save_study

    tables, notes = {}, list(found.notes)
    for name in TABLES:
        try:
            tables[name] = getattr(found, name)
        except (LimitError, FitError) as error:
            notes += [str(error)] * (str(error) not in notes)
    tables = {name: table for name, table in tables.items() if len(table)}
    save_study(
        folder,
        title="How big the effects are",
        findings=[headline(found), *sentences(found)[""]],
        tables=tables,
        figures={kind: plot(found, kind) for kind, table in KINDS.items() if table in tables},
        notes=notes,
        facts=facts_of(found.result),
        terms=_TERMS,
    )


def _sentence(found: EffectsRecord, row: dict[Any, Any]) -> str:
    sign, push = 1 if row["peak"] > 0 else -1, push_words(found, row["cause"])
    peak = interval_text(abs(row["peak"]), *sorted([sign * row["low"], sign * row["high"]]))
    chance = "" if row["effect"] in found.setup.model.names else "the chance of "
    return (
        f"{push[0].upper()}{push[1:]} {verb_of(sign)} {chance}{row['effect']} most "
        f"{when_text(row['peak_step'], found.clock)}, by {peak}. The changes add up to "
        f"{interval_text(row['summed'], row['summed_low'], row['summed_high'])}."
    )
