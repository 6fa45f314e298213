"""The words that every page and printout shares: for delays, amounts, columns and methods."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from lagwise.io.panel import Clock, Label
from lagwise.method.registry import METHODS
from lagwise.result import Result
from lagwise.text import name_text
from lagwise.wording import counted

_NUMBERS: dict[float, str] = dict(
    enumerate(("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 1)
)
_GRADES = ((0.001, "very strong"), (0.01, "strong"), (0.05, "moderate"), (math.inf, "weak"))
_MOST_DECIMALS = 7
_ONE_UNIT = (
    r"(?:[kMGdchmµμun]?(?:m|g|s|[lL]|V|A|W|Wh|Pa|Hz|J|N|B|bar|mol|S)|°[CFK]?|deg ?[CF]|[℃%$€£¥KC]"
    r"|pp[mbt]|USD|EUR|GBP|min|h|d|t|ft|mph|cfs|psi|rpm|bpm|dB|mmHg)(?:\^?[23]|[²³])?"
)
# Other words in brackets, such as "(north)" or "(B)", are part of the name.
_NAME_AND_UNIT = re.compile(
    rf"(.*\S)\s*[(\[](?![A-Z][23]?[)\]])({_ONE_UNIT}(?:/{_ONE_UNIT})*)[)\]]", re.DOTALL
)
# An arrow with less than this chance is called likely, and drawn with an open head.
SURE_ARROW = 0.9
_MEANINGS = {
    "status": "direct, predictive or required for a link; else why a dependent pair is not one",
    "via": "what accounts for an indirect or shared-driver pair",
    "lag": "the delay, in rows; 0 is within the same row",
    "sign": "1 where the cause raises the effect, -1 where it lowers it",
    "slope": "the change in the effect per unit of the cause, in their own units; if the link "
    "is curved, that of the best straight line",
    "strength": "the size of the link, free of units; for auto and the Granger tests a partial "
    "correlation, from 0 to 1",
    "score": "ranks the pairs of one result, and has no unit; higher is more likely a link",
    "p_value": "the chance of evidence this strong if there were nothing to find",
    "q_value": "the p-value allowing for all the pairs tested: the expected share of chance "
    "findings among those at least this sure",
    "direction_probability": "for a linked pair, the chance that this cause drives this effect, as "
    "against the reverse alone or a driver of both",
    "stability": "the share of refits, on resampled rows, that found the link",
    "varies": "whether the link differs between trials by more than chance",
    "selected": "whether it passed the cut",
    "correlation": "of what the past leaves unexplained in the two series, from -1 to 1",
    "partial_correlation": "the same, with the other series held still",
    "error": "the standard error",
    "mae": "the mean size of the forecast errors, in the target's units",
    "rmse": "the root of the mean squared forecast error, in the target's units",
    "smape": "the mean forecast error as a percentage of the size of forecast and actual value",
    "fold": "a stretch of rows that was forecast by a model fitted on earlier rows only",
    "votes": "how many of the methods select the link",
    "mean_rank": "the pair's average place in the methods' rankings; 1 is the most likely",
    "spread": "the standard deviation of the slope over the trials, beyond chance",
    "shared_by": "how many trials show the link when each is tested alone",
    "p_varies": "the p-value of the test that the trials differ",
}
# The headings and own terms of a method's tables.
ABOUT_TABLES: dict[str, tuple[str, dict[str, str]]] = {
    "coefficients": (
        "The fitted equations, in the table's own units.",
        {"coefficient": "per unit of the term; a bend or a product is of z-scores"},
    ),
    "link_paths": ("Whether each link rests on the network or on the linear path.", {}),
    "terms": (
        "What the search chose for forecasting. Coefficients are on z-scores.",
        {
            "coefficient": "in standard deviations of the effect for one of the term",
            "gain": "twice the log-likelihood that the term adds",
        },
    ),
    "self_links": ("Whether each series depends on its own past.", {}),
    "stability": ("How often each pair was selected when the fit was repeated.", {}),
    "population": ("Each link's mean slope over the trials.", {}),
    "trials": ("Each link's slope in each trial.", {}),
    "net_effects": (
        "Each link's slopes, summed over its delays.",
        {"reverses_at": "the lag at which the link acts the other way"},
    ),
    "slow_links": (
        "The links that act slowly.",
        {
            "gain": "the long-run change in the effect while the cause is held one unit higher",
            "half_time": "the rows until half of that change",
        },
    ),
    "long_run": ("Levels that wander together (cointegration).", {}),
    "members": ("The pairs of single series behind each pair of groups.", {}),
}


def round_step(spread: float) -> float:
    """The power of ten nearest to `spread`, so a size keeps its slope's digits."""
    return 10.0 ** round(math.log10(spread)) if 0 < spread < math.inf else 1.0


@dataclass(frozen=True)
class Measure:
    """How a series' amounts are put: its name less its unit, the unit, and a step that suits it."""

    name: str
    unit: str = ""
    step: float = 1.0
    logged: bool = False

    @classmethod
    def of(cls, label: Label, spread: float = 1.0, logged: bool = False) -> Self:
        found = _NAME_AND_UNIT.fullmatch(text := name_text(label))
        name, unit = (found[1], found[2]) if found else (text, "")
        step = round_step(spread)
        # Only a small step in a logarithm is the same number of per cent.
        return cls(name, "", min(step, 1.0), True) if logged else cls(name, unit, step)

    def plain(self, change: float) -> float:
        """A change as a person counts it: one in 100 × the logarithm becomes per cent."""
        return 100 * math.expm1(min(change / 100, 700)) if self.logged else change

    def amount(self, number: str) -> str:
        """A change of `number`: "0.6 mm", "2 percentage points", or "0.6" without a unit."""
        if self.logged:
            return f"{number}%"
        unit = f"percentage point{'s' * (number != '1')}" if self.unit == "%" else self.unit
        return f"{number} {unit}".rstrip()

    def step_text(self, size: float | None = None) -> str:
        """ "10 mm": the step, or else the size of `size`."""
        return self.amount(f"{abs(self.step if size is None else size):,.12g}")

    def change(self, size: float | None = None) -> str:
        """ "a rise of 10 mm in rain": by the step, or else by `size`."""
        way = "fall" if size is not None and size < 0 else "rise"
        return f"a {way} of {self.step_text(size)} in {self.name}"


def measures_of(result: Result) -> dict[Label, Measure]:
    """Of each series and group. Multiply a slope by its cause's `step` before putting it."""
    treatments = zip(result.series, result.preparation.treatments, strict=False)
    spreads = {one.label: how.scale for one, how in treatments if one.kind == "continuous"}
    labels = [*result.groups, *(one.label for one in result.series)]
    logged = {one.label for one in result.series if one.logged}
    return {label: Measure.of(label, spreads.get(label, 1.0), label in logged) for label in labels}


def verb_of(sign: Any) -> str:
    return "affects" if pd.isna(sign) or not sign else "raises" if sign > 0 else "lowers"


def verb_of_link(link: Mapping[Any, Any]) -> str:
    """Of a row of `pairs`. A slope whose interval has both signs gives it none."""
    return verb_of(None if link["slope_low"] < 0 < link["slope_high"] else link["sign"])


def span_text(rows: int, clock: Clock | None) -> str:
    """A number of rows in the clock's words: "one hour", "45 minutes", "two rows"."""
    if clock and clock.unit == "second" and clock.size < 0.1:
        return f"{float(f'{1000 * rows * clock.size:.3g}'):g} ms"
    if clock and clock.unit == "step" and clock.size != 1:
        span = float(f"{rows * clock.size:.6g}")
        return f"{span:,.9g} unit{'s' * (span != 1)} of {name_text(clock.name, 40)}"
    span, unit = (
        (rows * clock.size, clock.unit) if clock and clock.unit != "step" else (rows, "row")
    )
    # A step that was measured, such as 15.199 days, has more digits than it means.
    rounded = round(span) if span >= 10 else float(f"{span:.2g}")
    exact = math.isclose(span, float(f"{span:.3g}")) or math.isclose(span, rounded)
    span = float(f"{span:.9g}") if exact else rounded
    amount = _NUMBERS.get(span, f"{span:,.9g}")
    return f"{'about ' * (not exact)}{amount} {unit}{'s' * (span != 1)}"


def when_text(lag: Any, clock: Clock | None) -> str:
    """ "an hour later", "45 minutes later", "in the same hour"; nothing for an unknown lag."""
    if pd.isna(lag):
        return ""
    span = span_text(int(lag) or 1, clock)
    unit = span.removeprefix("one ")
    if not lag and ("." in span or span.startswith("about") or " of " in span):
        return f"in the same step of {span}"
    if not lag:
        return f"{'on' if unit == 'day' else 'in'} the same {unit}"
    return f"{span if unit == span else ('an ' if unit == 'hour' else 'a ') + unit} later"


def lag_axis(clock: Clock | None) -> str:
    if clock is None or (clock.unit, clock.size) == ("step", 1):
        return "lag (rows)"
    return f"lag ({clock.unit}s)" if clock.size == 1 else f"lag (steps of {span_text(1, clock)})"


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


def evidence_text(q_value: float, of_what: str = "") -> str:
    """ "strong evidence (q = 0.004)"."""
    grade = next(word for most, word in _GRADES if q_value <= most)
    return f"{grade} evidence{of_what} ({q_text(q_value)})"


def q_text(q_value: float) -> str:
    return "" if pd.isna(q_value) else "q < 0.0001" if q_value < 1e-4 else f"q = {q_value:.2g}"


def left_unsaid(total: int, said: int, noun: str) -> list[str]:
    """The sentence that ends a list which was cut short, if it was."""
    return [f"The table has {counted(total - said, f'more {noun}')}."] if total > said else []


def defined(columns: Iterable[object], own: Mapping[str, str] | None = None) -> dict[str, str]:
    """The meaning of each of `columns` that needs one. `own` overrides the common meanings."""
    meanings, terms = _MEANINGS | dict(own or {}), {}
    names = [str(column) for column in columns]
    for name in names:
        if name in meanings:
            terms[name] = meanings[name]
        elif re.fullmatch(r"(\w+_)?low", name) and (high := name[:-3] + "high") in names:
            terms[f"{name}, {high}"] = "the ends of the 95% interval"
    return terms


def about_methods(names: Iterable[str]) -> dict[str, str]:
    """What each method is, from its name or a variant's, such as "granger order=4"."""
    known = {name: METHODS.get(name.split(" ")[0]) for name in names}
    return {name: entry.summary for name, entry in known.items() if entry}


def chance_text(chance: float) -> str:
    """ "87%". It is rounded down, so that nothing is called certain."""
    return f"{math.floor(100 * chance + 1e-9)}%"
