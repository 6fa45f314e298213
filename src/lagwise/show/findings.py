"""Each link, dependent pair and hidden driver as a sentence, with how sure it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lagwise.io.panel import Clock, Label
from lagwise.result import Result
from lagwise.show.lookup import CHANCE, PAIR, Row, detail, records_by_pair, tells_direct
from lagwise.show.phrases import (
    SURE_ARROW,
    chance_text,
    evidence_text,
    interval_parts,
    interval_text,
    verb_of,
    when_text,
)
from lagwise.stats.significance import ARROW_CUT
from lagwise.text import name_text, visible
from lagwise.wording import counted, listed

# Some words of a sentence, and their role: "name", "amount", "interval", a verb, or "".
Part = tuple[str, str]
_READ_FOR_LINKS = ("net_effects", "category_effects", "population", "stability", "doubts")
_STEADY = 0.6  # the least share of refits that select a link which is not doubted


@dataclass(frozen=True)
class Finding:
    """A sentence in parts that a page can set differently, and what must be read with it.

    `ends` are the cause and the effect; a hidden driver has only its name.
    """

    ends: tuple[Label, ...]
    parts: list[Part]
    remarks: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "".join(words for words, _ in self.parts)

    def in_full(self) -> str:
        return " ".join([str(self), *self.remarks, *(f"Doubt: {one}" for one in self.doubts)])


def link_findings(result: Result, links: pd.DataFrame) -> list[Finding]:
    """ "1 more of a lowers b by 0.028 (from 0.015 to 0.041) a quarter later", for each link."""
    tables = {name: detail(result, name) for name in _READ_FOR_LINKS}
    tables |= {"lags": result.lags, "same_step": _same_step_links(result)}
    tables["curved"] = detail(result, "response_curves").drop_duplicates(PAIR)
    known = {name: records_by_pair(table, links) for name, table in tables.items()}
    states = {one.label: one.categories for one in result.series if len(one.categories) == 2}
    found = []
    for link in links.astype({"lag": float, "varies": float}).to_dict("records"):
        pair = link["cause"], link["effect"]
        rows = {name: of_pair.get(pair, []) for name, of_pair in known.items()}
        net = rows["net_effects"][0] if rows["net_effects"] and pd.notna(link["slope"]) else None
        reverses = net is not None and pd.notna(net["reverses_at"])
        parts = _link_sentence(link, states, result.clock)
        # A reversal belongs in the sentence itself, which would mislead without it.
        parts += _reversal(link, net, result.clock) if net and reverses else []
        remarks = [
            "" if reverses else _further_lags(link, rows["lags"], net, result.clock),
            _without_a_sign(link, rows["category_effects"], bool(rows["curved"])),
            _sureness(link, rows["same_step"], result.alpha),
            _direction(link),
            *(_in_the_trials(link, row) for row in rows["population"][:1]),
        ]
        doubts = [visible(row["doubt"]) for row in rows["doubts"]]
        if link["slope_low"] < 0 < link["slope_high"] and link["varies"] != 1 and not _clear(net):
            doubts.append("At this delay alone, even its sign is not sure.")
        for share in (row["stability"] for row in rows["stability"][:1]):
            text = f"It was found in {'only ' * (share < _STEADY)}{share:.0%} of the refits."
            (doubts if share < _STEADY else remarks).append(text)
        found.append(Finding(pair, parts, [text for text in remarks if text], doubts))
    return found


def explained_findings(pairs: pd.DataFrame) -> list[Finding]:
    """Why each of these indirect, shared-driver, reverse and faint pairs is not a link."""
    found = []
    for row in pairs.to_dict("records"):
        via = (name_text(row["via"], 400), "name")
        reason = {
            "indirect": [(", but only through ", ""), via],
            "shared-driver": [(", but only because both follow ", ""), via],
            "reverse": [(", but only because the link runs the other way", "")],
            "faint": [(", but too faintly to count as a direct link", "")],
        }[row["status"]]
        cause, effect = (_name(row[end]) for end in PAIR)
        parts = [cause, (" helps to predict ", ""), effect, *reason, (".", "")]
        found.append(Finding((row["cause"], row["effect"]), parts))
    return found


def undirected_findings(result: Result, rows: pd.DataFrame) -> list[Finding]:
    """For rows of `undirected_pairs`."""
    found = []
    for row in rows.to_dict("records"):
        size, first, second = row["correlation"], row["first"], row["second"]
        parts = [_name(first), (" and ", ""), _name(second)]
        if pd.isna(size):
            parts += [(" are linked.", "")]
        else:
            how = ("together", "raises") if size > 0 else ("in opposite ways", "lowers")
            parts += [(" move ", ""), how, (f" {when_text(0, result.clock)} ", "")]
            parts += [(f"(correlation {size:.2f})", "interval"), (".", "")]
        remarks = [_evidence(row["q_value"]), _lean(row)]
        found.append(Finding((first, second), parts, [text for text in remarks if text]))
    return found


def _lean(row: Row) -> str:
    """Which way an undirected pair leans, and what would settle it."""
    forward, backward = row["forward"], row["backward"]
    if pd.isna(forward):
        return ""
    first, second = name_text(row["first"], 40), name_text(row["second"], 40)
    there, back = (chance_text(one) for one in (forward, np.nan_to_num(backward)))
    if pd.isna(backward):
        text = f"The chance that {first} drives {second} is {there}."
    elif there == back:
        text = f"It leans neither way: each direction has a chance of {there}."
    else:
        text = f"It leans towards {first} → {second}: a chance of {there}, against {back}."
    if forward > ARROW_CUT:
        return f"{text} But no effect of {first} on {second} was clear enough for an arrow."
    if forward + backward < 0.5:
        text += " Something else may drive both."
    return f"{text} If you know, exogenous or forbid settles it."


def _direction(link: Row) -> str:
    """How sure the arrow is, as against how sure the link."""
    if pd.isna(chance := link[CHANCE]):
        return "The direction is inferred, since timing cannot show it." * (link["lag"] == 0)
    if chance == 1:
        return "The direction is declared: the reverse was ruled out."
    word = "very likely" if chance >= SURE_ARROW else "likely, but not sure"
    return f"The direction is {word} ({chance_text(chance)})."


def hidden_findings(result: Result) -> list[Finding]:
    found = []
    strongest = result.hidden.sort_values("strength", ascending=False, kind="stable")
    for driver in result.hidden["driver"].unique():
        rows = strongest[strongest["driver"] == driver].drop_duplicates("series")
        verbs = rows.get("sign", rows["lag"] * 0).map(verb_of)
        parts = [_name(driver), (", which is not in the table,", "")]
        for number, (verb, series) in enumerate(rows["series"].groupby(verbs, sort=False)):
            driven = listed([name_text(name, 40) for name in series], most=8)
            parts += [(", and " if number else " ", ""), (str(verb), str(verb)), (f" {driven}", "")]
        found.append(Finding((driver,), [*parts, (".", "")]))
    return found


def how_to_read(result: Result, links: pd.DataFrame, longest: str) -> str:
    """What the links do and do not show. `longest` is the longest delay that was considered."""
    if links.empty:
        return (
            "That does not show that there is none: a link may be too weak for this many rows, "
            f"quicker than one row, or slower than {longest}."
        )
    meaning = "A link means that the cause's past helps to predict the effect"
    if tells_direct(result):
        meaning = (
            "A link is direct: no other series in the table, and no hidden driver that could be "
            "estimated, accounts for it. A driver that went unnoticed can still fake one."
        )
        if links[CHANCE].notna().any():
            meaning += " Of arrows with a chance of 90%, about one in ten is wrong."
    elif result.conditional:
        meaning += ", given the other series. A driver that is not in the table can fake one."
    else:
        meaning += ". Pairs were judged alone, so a link may be indirect or due to a common driver."
    if links["slope"].notna().any():
        meaning += " Sizes are in the table's own units, with 95% intervals."
    if links["q_value"].isna().all():
        return f"{meaning} This method gives no p-values, so the share of false links is not known."
    return f"{meaning} Of findings as sure as one with q = 0.01, up to 1% are due to chance."


def _name(label: Label) -> Part:
    return name_text(label), "name"


def _link_sentence(
    link: Row, states: Mapping[Label, tuple[str, ...]], clock: Clock | None
) -> list[Part]:
    """`states` names the 0 and 1 of each series that has words for them."""
    cause, effect, slope = link["cause"], link["effect"], link["slope"]
    sized = pd.notna(slope)
    verb = verb_of(slope if sized else link["sign"])
    subject, target = [_name(cause)], [_name(effect)]
    if verb != "affects" and cause in states:
        off, on = (name_text(state, 40) for state in states[cause])
        subject += [(f" = {on}, against {off},", "")]
    elif sized:
        subject = [("1 more of ", ""), *subject]
    if verb != "affects" and effect in states:
        target = [("the chance of ", ""), *target, (f" = {name_text(states[effect][1], 40)}", "")]
    parts = [*subject, (" ", ""), (verb, verb), (" ", ""), *target]
    parts += _by(slope, link["slope_low"], link["slope_high"]) if sized else []
    return [*parts, (f" {when_text(link['lag'], clock)}".rstrip() + ".", "")]


def _by(value: float, low: float, high: float) -> list[Part]:
    """The size of a change whose sign a verb has given."""
    amount, interval = interval_parts(*((-value, -high, -low) if value < 0 else (value, low, high)))
    return [(" by ", ""), (amount, "amount"), (interval and f" {interval}", "interval")]


def _clear(net: Row | None) -> bool:
    return net is not None and bool(net["net_low"] > 0 or net["net_high"] < 0)


def _in_all(link: Row, net: Row) -> list[Part]:
    """The net effect, as the end of a sentence."""
    sizes, verb = (net["net"], net["net_low"], net["net_high"]), verb_of(net["net"])
    if not _clear(net):
        return [(f"over all its delays there is no clear effect: {interval_text(*sizes)}.", "")]
    start = [("over all its delays it ", ""), (verb, verb), (" ", ""), _name(link["effect"])]
    return [*start, *_by(*sizes), (".", "")]


def _reversal(link: Row, net: Row, clock: Clock | None) -> list[Part]:
    how = "reverses" if net["reverses_at"] > link["lag"] else "acts the other way"
    return [(f" It {how} {when_text(net['reverses_at'], clock)}, and ", ""), *_in_all(link, net)]


def _further_lags(link: Row, lags: list[Row], net: Row | None, clock: Clock | None) -> str:
    others = [row["lag"] for row in lags if row["lag"] != link["lag"]]
    times = [when_text(lag, clock) for lag in others]
    text = f"It also acts {listed(times) if len(times) < 3 else f'at {len(times)} other delays'}"
    ends = link["slope_low"] * link["slope_high"]
    if ends == 0 or (ends < 0 and _clear(net)):
        text = f"{text}, and the main delay" if others else "The delay"
        text += " is not sure"
    elif not others:
        return ""
    if net:
        return f"{text}; {''.join(words for words, _ in _in_all(link, net))}"
    return f"{text}{', perhaps the other way' * bool(others and pd.notna(link['sign']))}."


def _without_a_sign(link: Row, categories: list[Row], has_curve: bool) -> str:
    if pd.notna(link["sign"]) or link["varies"] == 1:
        return ""
    if not categories:
        return "Whether it raises or lowers depends on the values." * has_curve
    ordered = sorted(categories, key=lambda row: row["response"])
    low, high = (
        f"{name_text(row['category'], 40)} ({row['response']:+.3g})"
        for row in (ordered[0], ordered[-1])
    )
    effect = name_text(link["effect"], 40)
    return f"Against its average, {effect} is highest with {high} and lowest with {low}."


def _same_step_links(result: Result) -> pd.DataFrame:
    """The directed rows of `same_step`, with a cause and an effect."""
    table = result.same_step
    if "direction" not in table:
        return pd.DataFrame(columns=PAIR)
    forward, back = table[table["direction"] != "undirected"], table[table["direction"] == "both"]
    return pd.concat(
        [
            forward.rename(columns={"first": "cause", "second": "effect"}),
            back.rename(columns={"first": "effect", "second": "cause"}),
        ]
    )


def _evidence(q_value: float) -> str:
    return f"{evidence_text(q_value, ' of a link').capitalize()}." if pd.notna(q_value) else ""


def _sureness(link: Row, same_step: list[Row], alpha: float) -> str:
    # Where the pair's own q-value tests its past alone, it misses what acts within the step.
    within = same_step and (link["lag"] == 0 or not link["q_value"] <= alpha)
    text = _evidence((same_step[0] if within else link)["q_value"])
    if pd.notna(link["slope"]):
        return text
    size = "strength" if pd.notna(link["strength"]) else "score"
    number = f"{link[size]:#.2g}" if abs(link[size]) < 10 else f"{link[size]:,.0f}"
    return f"{text} {size.capitalize()} {number}.".lstrip()


def _in_the_trials(link: Row, row: Row) -> str:
    up, down, trials = row["raises_in"], row["lowers_in"], counted(row["trials"], "trial")
    if up and down:
        shares = f"It raises in {up} and lowers in {down} of {trials}"
    else:
        shares = f"It shows in {up + down} of {trials}"
    if link["varies"] == 1:
        return f"{shares}, which differ by more than chance."
    alone = ", each taken alone; they do not clearly differ" * (up + down < row["trials"])
    return f"{shares}{alone}."
