"""The summary and the page of `effects`."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from lagwise.errors import FitError, LimitError
from lagwise.result.effects import EffectsRecord
from lagwise.show.effects_summary import clear_responses, push_words
from lagwise.show.text import cell_text
from lagwise.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("responses", "paths", "shares", "spectrum", "bands", "curves", "what_if")
DATA = "responses"
_MOST_SAID, _MOST_PRINTED = 10, 30


def headline(found: EffectsRecord) -> str:
    return (
        f"{counted(len(clear_responses(found)), 'clear response')} to {push_words(found)}, over "
        f"{_delay(found, found.setup.asked.steps)}, with 95% intervals ({found.result.method})"
    )


def sections(found: EffectsRecord) -> dict[str, pd.DataFrame]:
    clear, steps = clear_responses(found), found.setup.asked.steps
    paths = clear[["cause", "effect"]].merge(found.paths)
    mediated = paths[(paths["path"] == "indirect") & ((paths["low"] > 0) | (paths["high"] < 0))]
    what_if = found.what_if[found.what_if["step"].isin([1, 2, steps // 2, steps])]
    what_if = what_if[~what_if["held"].astype(bool)].drop(columns="held")
    return {
        "": clear,
        "What passes through a mediator, summed": mediated.drop(columns="path").head(_MOST_PRINTED),
        "What if": what_if,
    }


def plot(
    found: EffectsRecord, kind: str = "responses", cause: Any = None, effect: Any = None
) -> Figure:
    from lagwise.show.effects_plots import draw

    return draw(found, kind, cause, effect)


def save(found: EffectsRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.effects_plots import KINDS
    from lagwise.show.study_page import save_study

    tables, notes, clear = {}, list(found.notes), clear_responses(found)
    for name in TABLES:
        try:
            tables[name] = getattr(found, name)
        except (LimitError, FitError) as error:
            notes += [str(error)] * (str(error) not in notes)
    tables = {name: table for name, table in tables.items() if len(table)}
    findings = [_sentence(found, row) for row in clear.head(_MOST_SAID).to_dict("records")]
    save_study(
        folder,
        title="How big the effects are",
        findings=[f"{headline(found)}.", *findings],
        tables=tables,
        figures={kind: plot(found, kind) for kind, table in KINDS.items() if table in tables},
        notes=notes,
    )


def _sentence(found: EffectsRecord, row: dict[Any, Any]) -> str:
    def amount(value: float, low: float, high: float) -> str:
        return f"{cell_text(value)} (from {cell_text(low)} to {cell_text(high)})"

    sign, step = 1 if row["peak"] > 0 else -1, row["peak_step"]
    peak = amount(abs(row["peak"]), *sorted([sign * row["low"], sign * row["high"]]))
    push = push_words(found, row["cause"])
    return (
        f"{push[0].upper()}{push[1:]} {'raises' if sign > 0 else 'lowers'} {row['effect']} most "
        f"{f'after {_delay(found, step)}' if step else 'in the same step'}, by {peak}. The changes "
        f"add up to {amount(row['summed'], row['summed_low'], row['summed_high'])}."
    )


def _delay(found: EffectsRecord, steps: int) -> str:
    clock = found.result.clock
    return (
        counted(steps, "step") if clock is None or clock.unit == "step" else clock.describe(steps)
    )
