"""The words for delays, amounts and evidence, which every page and printout shares."""

import math
from typing import Any

import pandas as pd

from lagwise.io.panel import Clock
from lagwise.wording import counted

_NUMBERS = dict(
    enumerate(("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 1)
)
_GRADES = ((0.001, "very strong"), (0.01, "strong"), (0.05, "moderate"), (math.inf, "weak"))
_MOST_DECIMALS = 7


def verb_of(sign: Any) -> str:
    return "affects" if pd.isna(sign) or not sign else "raises" if sign > 0 else "lowers"


def span_text(rows: int, clock: Clock | None) -> str:
    """A number of rows in the clock's words: "one hour", "45 minutes", "two rows"."""
    if clock and clock.unit == "second" and clock.size < 0.1:
        return f"{float(f'{1000 * rows * clock.size:.3g}'):g} ms"
    text = counted(rows, "row") if clock is None or clock.unit == "step" else clock.describe(rows)
    amount, unit = text.split(" ", 1)
    return f"{_NUMBERS.get(int(amount), amount) if amount.isdigit() else amount} {unit}"


def when_text(lag: Any, clock: Clock | None) -> str:
    """ "an hour later", "45 minutes later", "in the same hour"; nothing for an unknown lag."""
    if pd.isna(lag):
        return ""
    span = span_text(int(lag) or 1, clock)
    unit = span.removeprefix("one ")
    if not lag:
        return f"{'on' if unit == 'day' else 'in'} the same {unit}"
    return f"{span if unit == span else ('an ' if unit == 'hour' else 'a ') + unit} later"


def lag_axis(clock: Clock | None) -> str:
    if clock is None or clock.unit == "step":
        return "lag (rows)"
    return f"lag ({clock.unit}s)" if clock.size == 1 else f"lag (steps of {clock.describe()})"


def interval_parts(value: float, low: float, high: float) -> tuple[str, str]:
    """ "0.028" and "(from 0.015 to 0.041)", with the digits that the interval's width warrants."""
    reach = (high - low) / 2
    if not 0 < reach < math.inf:
        return f"{value:.3g}", ""
    # Two digits of the margin, unless that would take more than four of the value.
    last = math.floor(math.log10(max(reach, abs(value) / 100))) - 1
    digits = max(math.floor(math.log10(max(abs(low), abs(high)))) - last, 1)

    def text(number: float) -> str:
        if abs(last) > _MOST_DECIMALS:
            return f"{number:.{digits}e}"
        return f"{round(number, -last) + 0.0:,.{max(-last, 0)}f}"

    return text(value), f"(from {text(low)} to {text(high)})"


def interval_text(value: float, low: float, high: float) -> str:
    """ "0.028 (from 0.015 to 0.041)"."""
    return " ".join(interval_parts(value, low, high)).rstrip()


def evidence_text(q_value: float) -> str:
    """ "strong evidence (q = 0.004)"."""
    grade = next(word for most, word in _GRADES if q_value <= most)
    return f"{grade} evidence ({'q < 0.0001' if q_value < 1e-4 else f'q = {q_value:.2g}'})"


def left_unsaid(total: int, said: int, noun: str) -> list[str]:
    """The sentence that ends a list which was cut short, if it was."""
    return [f"The table has {counted(total - said, f'more {noun}')}."] if total > said else []
