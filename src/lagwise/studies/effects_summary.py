"""Which responses stand out, and the sentences that say what the tables of `effects` hold."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lagwise.model.estimates import bonferroni_cut
from lagwise.model.estimation import NEAR_LAGS
from lagwise.show.phrases import (
    Measure,
    interval_parts,
    span_text,
    verb_of,
    when_text,
)
from lagwise.text import cell_text
from lagwise.wording import listed

if TYPE_CHECKING:
    from lagwise.studies.effects_result import Effects

Row = dict[Any, Any]
_BANDS = ["response", "low", "high"]
# A sentence passes over what is less than this share of the peak.
_LITTLE = 0.05


def clear_responses(found: Effects, suffix: str = "") -> pd.DataFrame:
    """For each pair whose band leaves 0 at some step: its peak and its sum. The clearest lead.

    Of a categorical effect only the clearest category is kept. `suffix` may be "_if_first".
    """
    table, setup = found.responses, found.setup
    read = [*_BANDS, "summed", "summed_low", "summed_high"]
    table = table.assign(**{name: table[name + suffix] for name in read})
    clear = table[(table["cause"] != table["effect"]) & ((table["low"] > 0) | (table["high"] < 0))]
    # Among many pairs some bands leave 0 by chance, so one that is no link must leave it well.
    margin = (clear["response"] - clear["low"].where(clear["low"] > 0, clear["high"])).abs()
    links = pd.MultiIndex.from_frame(found.result.links[["cause", "effect"]])
    series = setup.series_names(pd.Index(setup.model.labels).get_indexer(clear["effect"]))
    cut = bonferroni_cut(len(setup.causes) * max(len(setup.shown) - 1, 1)) / bonferroni_cut(1)
    size = clear["response"].abs()
    linked = pd.MultiIndex.from_arrays([clear["cause"], series]).isin(links)
    clear = clear.assign(
        series=series,
        size=size,
        clarity=size / (clear["high"] - clear["low"]),
        counts=linked | (size >= cut * margin),
    )
    clear = clear[clear.groupby(["cause", "effect"], sort=False)["counts"].transform("any")]
    pairs = clear.groupby(["cause", "effect"], sort=False)
    peaks = clear.loc[pairs["size"].idxmax(), ["cause", "effect", "series", "step", *_BANDS]]
    peaks = peaks.iloc[(-pairs["clarity"].max().to_numpy()).argsort(kind="stable")]
    peaks = peaks.drop_duplicates(["cause", "series"]).drop(columns="series")
    sums = read[3:] + ["summed_if_first"] * ("summed_if_first" in table and not suffix)
    last = table.loc[table["step"] == setup.asked.steps, ["cause", "effect", *sums]]
    return peaks.merge(last).rename(columns={"step": "peak_step", "response": "peak"})


def clear_only_if_first(found: Effects) -> pd.DataFrame:
    """The further responses that are clear if the cause moves first within a step."""
    clear = found.clear
    if "response_if_first" not in found.responses:
        return clear[:0]
    both = pd.concat([clear, clear_responses(found, "_if_first")], ignore_index=True)
    return both[~both.duplicated(["cause", "effect"])][len(clear) :].drop(columns="summed_if_first")


def push_words(found: Effects) -> str:
    """The push that the tables are for."""
    size = found.setup.asked.size or 1
    if isinstance(size, str):
        return "a shock of one standard deviation"
    return f"a {'rise' if size > 0 else 'fall'} of {abs(size):g}"


class EffectsWording:
    """Sentences about one `Effects`. Unless a size was asked for, each cause has its own step."""

    def __init__(self, found: Effects) -> None:
        self._found, self._asked, self._clock = found, found.setup.asked, found.clock
        self._measures = found.setup.measures
        labels, setup = found.setup.model.labels, found.setup
        self._causes = {labels[k]: slot for slot, k in enumerate(setup.causes)}
        self._effects = {labels[k]: slot for slot, k in enumerate(setup.shown)}
        links = found.result.links
        unsigned = links[links["sign"].isna() & (not setup.dynamics.is_linear)]
        self._turning_back = set(zip(unsigned["cause"], unsigned["effect"], strict=True))

    def measure(self, label: Any) -> Measure:
        return self._measures.get(label) or Measure(f"the chance of {label}")

    def scale(self, cause: Any) -> float:
        """Takes the table's responses to those of `push`."""
        return float(self._found.setup.round_steps[self._causes[cause]])

    def push(self, cause: Any) -> str:
        size, measure = self._asked.size or 1, self.measure(cause)
        if isinstance(size, str):
            return f"a shock of one standard deviation in {measure.name}"
        return measure.change(size * self.scale(cause))

    def course(self, cause: Any, effect: Any, suffix: str = "") -> np.ndarray:
        """(3, steps + 1): the response to `push`, and its band."""
        steps, table = self._asked.steps + 1, self._found.responses
        first = (self._causes[cause] * len(self._effects) + self._effects[effect]) * steps
        parts = [table[name + suffix].to_numpy()[first : first + steps] for name in _BANDS]
        return np.array(parts) * self.scale(cause)

    def response(self, row: Row, suffix: str = "") -> str:
        """Of a row of `clear_responses`: the peak, any turn, and what is left at the end."""
        bands, effect = (
            self.course(row["cause"], row["effect"], suffix),
            self.measure(row["effect"]),
        )
        sure, sizes, peak = _sure_signs(bands), np.abs(bands[0]), int(row["peak_step"])

        def at(step: int) -> str:
            return f"{when_text(step, self._clock)}, by {_size(bands[:, step], effect)}"

        push = self.push(row["cause"])
        opening = f"If it moves first within a step, {push}" if suffix else f"A{push[1:]}"
        most = " most" * bool(sizes[peak] >= sizes.max() and peak < self._asked.steps)
        said = [f"{opening} {verb_of(sure[peak])} {effect.name}{most} {at(peak)}."]
        if (row["cause"], row["effect"]) in self._turning_back:
            said.append("That is an average, since the sign depends on where it starts.")
        notable = sure * (sizes >= _LITTLE * sizes[peak])
        turn, last = int(np.argmax(sizes * (notable == -sure[peak]))), np.flatnonzero(notable)[-1]
        if turned := notable[turn] == -sure[peak]:
            said.append(f"It {verb_of(sure[turn])} it {at(turn)}.")
        if last < self._asked.steps:
            left = "hardly any" if sure[last + 1 :].any() else "no"
            said.append(f"From {span_text(last + 1, self._clock)} on, {left} clear effect is left.")
        elif last == peak:
            said += ["The effect is still growing then."] * bool(sizes[peak] > sizes[peak - 1])
        elif not turned and sizes[last] > (1 - _LITTLE) * sizes[peak]:
            said.append(f"Nearly all of that is left {when_text(last, self._clock)}.")
        elif not (turned and last == turn):
            said.append(f"It still {verb_of(sure[last])} it {at(last)}.")
        return " ".join(said)

    def gain(self, row: Row) -> str:
        """Of a row of `gains`."""
        cause, effect = self.measure(row["cause"]), self.measure(row["effect"])
        gain, low, high = bands = np.array([row["gain"], row["low"], row["high"]]) * cause.step
        lasting, sure = f"a lasting{cause.change()[1:]}", int(low > 0) - int(high < 0)
        opening = f"In the long run, {lasting}"
        if np.isnan(bands).all():
            return f"{opening} may raise or lower {effect.name}, depending on where it starts."
        if not np.isfinite(bands).all():
            unsettled = f"{effect.name} may never settle"
            if not sure or not math.isfinite(least := min(abs(low), abs(high))):
                return f"The long-run effect of {cause.name} cannot be told, since {unsettled}."
            bound = effect.amount(cell_text(abs(effect.plain(sure * least))))
            return f"{opening} {verb_of(sure)} {effect.name} by at least {bound}; {unsettled}."
        if gain == 0:
            ends = " and ".join(effect.amount(cell_text(effect.plain(end))) for end in (low, high))
            return (
                f"{cause.name} was not selected. Through its first {NEAR_LAGS} lags, {lasting} "
                f"changes {effect.name} by between {ends} in the long run."
            )
        if not sure:
            return f"{opening} has no clear effect on {effect.name}: {_signed(bands, effect)}."
        text = f"{opening} {verb_of(sure)} {effect.name} by {_size(bands, effect)}."
        wait = when_text(row["half_time"], self._clock)
        return f"{text} Half of that has arrived {wait}." if wait else text

    def what_if(self, table: pd.DataFrame) -> list[str]:
        """What is held and at what value, then what follows for each other series."""
        held, follows, unmoved = [], [], []
        names = [self.measure(label).name for label in table["series"][table["held"]].unique()]
        acts = f"{listed(names, 3)} also act{'s' * (len(names) == 1)} {when_text(0, self._clock)}"
        for label, own in table.groupby("series", sort=False):
            if own["held"].any():
                held.append(self._held(label, own[own["held"]]))
            elif sentences := self._changes(label, own, acts):
                follows.append(sentences)
            else:
                unmoved.append(self.measure(label).name)
        rest = [f"There is no clear change in {listed(unmoved, 8, 'or')}."] if unmoved else []
        return [*held, *follows, *rest]

    def _held(self, label: Any, rows: pd.DataFrame) -> str:
        measure, values = self.measure(label), [f"{v:.6g}" for v in rows["scenario"].round(9) + 0.0]
        level = values[0] if len(set(values)) == 1 else f"{listed(values, 6)} in turn"
        span, free = span_text(len(rows), self._clock), len(rows) < self._asked.steps
        first, last = (cell_text(value) for value in rows["baseline"].iloc[[0, -1]])
        alone = f"be {first}" if first == last else f"go from {first} to {last}"
        return (
            f"{measure.name} is held at {_level(level, measure)} for {span}"
            f"{', and is free otherwise' * free}. Left alone, it would {_level(alone, measure)}."
        )

    def _changes(self, label: Any, rows: pd.DataFrame, acts: str) -> str:
        """The largest clear change in each order that is possible; nothing if there is none."""
        measure, said = self.measure(label), {}
        for suffix in ("", "_if_first")[: 1 + ("change_if_first" in rows)]:
            bands = rows[[name + suffix for name in ("change", "low", "high")]].to_numpy().T
            if measure.logged:
                bands = 100 * np.log1p(np.maximum(bands / rows["baseline"].to_numpy(), 1e-15 - 1))
            sure = _sure_signs(bands)
            if sure[k := int(np.argmax(np.abs(bands[0] * sure)))]:
                level, alone = _told_apart(*rows[["scenario" + suffix, "baseline"]].iloc[k])
                said[suffix] = (
                    f"{'higher' if sure[k] > 0 else 'lower'} by {_size(bands[:, k], measure)} "
                    f"after {span_text(k + 1, self._clock)}: {_level(level, measure)}, against "
                    f"{alone} if left alone"
                )
        if "" not in said:
            unless = f"{measure.name} does not clearly change, unless {acts}"
            then = f"which the data cannot tell. Then it is {said.get('_if_first')}"
            return f"{unless}, {then}." if said else ""
        text = f"{measure.name} is {said['']}."
        if "change_if_first" in rows and not np.allclose(rows["change"], rows["change_if_first"]):
            other = said.get("_if_first", "not clearly changed")
            text += f" If {acts}, which the data cannot tell, it is {other}."
        return text


def _sure_signs(bands: np.ndarray) -> np.ndarray:
    return np.asarray((bands[1] > 0).astype(int) - (bands[2] < 0))


def _signed(bands: np.ndarray, measure: Measure, sign: int = 1) -> str:
    middle, *ends = (sign * measure.plain(number) for number in bands)
    value, interval = interval_parts(middle, *sorted(ends))
    return f"{measure.amount(value)} {interval}".rstrip()


def _size(bands: np.ndarray, measure: Measure) -> str:
    """A change whose interval leaves 0, without its sign."""
    return _signed(bands, measure, 1 if bands[0] > 0 else -1)


def _level(number: str, measure: Measure) -> str:
    return f"{number}{' ' * (measure.unit not in ('', '%'))}{measure.unit}"


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers, with two digits of their difference."""
    decimals = max(1 - math.floor(math.log10(abs(first - second) + 1e-12)), 0)
    return f"{first:,.{decimals}f}", f"{second:,.{decimals}f}"
