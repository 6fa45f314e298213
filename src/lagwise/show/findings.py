"""A result in sentences."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from lagwise.data.panel import Clock
from lagwise.result import ResultRecord
from lagwise.show.text import name_text
from lagwise.wording import counted

_NUMBERS = dict(
    enumerate(("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 1)
)


@dataclass(frozen=True)
class Finding:
    """One link as a sentence, in parts that a page can set differently."""

    cause: str
    verb: str
    effect: str
    when: str
    evidence: str

    def __str__(self) -> str:
        return f"{self.cause} {self.verb} {self.effect} {self.when}".rstrip()


def headline(result: ResultRecord) -> str:
    """The result in one line."""
    basis = "each given the other series" if result.conditional else "pair by pair"
    return (
        f"{counted(int(result.pairs['selected'].sum()), 'link')} among "
        f"{counted(len(result.pairs), 'pair')}, {basis} ({result.method}, "
        f"{counted(result.provenance.rows, 'row')}, lags up to {result.max_lag})"
    )


def verb_of(sign: Any) -> str:
    return "affects" if pd.isna(sign) or not sign else "raises" if sign > 0 else "lowers"


def findings(links: pd.DataFrame, clock: Clock | None) -> list[Finding]:
    return [
        Finding(
            name_text(link["cause"]),
            verb_of(link["sign"]),
            name_text(link["effect"]),
            _when(link["lag"], clock),
            _evidence(link),
        )
        for link in links.to_dict("records")
    ]


def span_text(rows: int, clock: Clock | None) -> str:
    """A number of rows in the clock's words: "one hour", "45 minutes", "two rows"."""
    text = counted(rows, "row") if clock is None or clock.unit == "step" else clock.describe(rows)
    amount, unit = text.split(" ", 1)
    return f"{_NUMBERS.get(int(amount), amount) if amount.isdigit() else amount} {unit}"


def lag_axis(clock: Clock | None) -> str:
    if clock is None or clock.unit == "step":
        return "lag (rows)"
    return f"lag ({clock.unit}s)" if clock.size == 1 else f"lag (steps of {clock.describe()})"


def how_to_read(result: ResultRecord, links: pd.DataFrame) -> str:
    """What the links do and do not show."""
    if links.empty:
        return (
            "That does not show that there is none: a link may be too weak for this many rows, "
            f"quicker than one row, or slower than {span_text(result.max_lag, result.clock)}."
        )
    basis = (
        ", given the other series. A driver that is not in the table can fake one."
        if result.conditional
        else ". Pairs were judged alone, so a link may be indirect or due to a common driver."
    )
    sureness = ""
    if links["q_value"].isna().all():
        sureness = " This method gives no p-values, so the share of false links is not known."
    elif (links["q_value"] <= result.alpha).all():
        sureness = f" The cut aims to keep the share of false links under {100 * result.alpha:g}%."
    return f"A link means that the cause's past helps to predict the effect{basis}{sureness}"


def _when(lag: Any, clock: Clock | None) -> str:
    if pd.isna(lag):
        return ""
    return f"about {span_text(int(lag), clock)} later" if lag else "within the same time step"


def _evidence(link: dict[Any, Any]) -> str:
    size = "strength" if pd.notna(link["strength"]) else "score"
    parts = [f"{size} {link[size]:#.2g}" if abs(link[size]) < 10 else f"{size} {link[size]:,.0f}"]
    if pd.notna(q_value := link["q_value"]):
        parts.append("q < 0.0001" if q_value < 1e-4 else f"q = {q_value:.2g}")
    return " · ".join(parts)
