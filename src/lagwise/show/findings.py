"""Each link, dependent pair and hidden driver as a sentence, with how sure it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from lagwise.data.panel import Label
from lagwise.result import ResultRecord
from lagwise.show.lookup import PAIR, Row, detail, records_by_pair, tells_direct
from lagwise.show.phrases import evidence_text, interval_parts, interval_text, verb_of, when_text
from lagwise.show.text import name_text, visible
from lagwise.wording import counted, listed

# Some words of a sentence, and their role: "name", "amount", "interval", a verb, or "".
Part = tuple[str, str]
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


def link_findings(result: ResultRecord, links: pd.DataFrame) -> list[Finding]:
    """ "1 more of a lowers b by 0.028 (from 0.015 to 0.041) a quarter later", for each link."""
    names = ("net_effects", "population", "stability", "doubts")
    tables = {name: detail(result, name) for name in names}
    tables |= {"lags": result.lags, "same_step": _same_step_links(result)}
    known = {name: records_by_pair(table, links) for name, table in tables.items()}
    states = {one.label: one.categories for one in result.series if len(one.categories) == 2}
    found = []
    for link in links.astype({"lag": float, "varies": float}).to_dict("records"):
        pair = link["cause"], link["effect"]
        rows = {name: of_pair.get(pair, []) for name, of_pair in known.items()}
        remarks = [
            _sureness(link, rows["same_step"], result.alpha),
            "The direction is inferred, since timing cannot show it." * (link["lag"] == 0),
            _over_the_lags(link, rows["net_effects"], rows["lags"], result),
            *(_in_the_trials(link, row) for row in rows["population"][:1]),
        ]
        doubts = [visible(row["doubt"]) for row in rows["doubts"]]
        for share in (row["stability"] for row in rows["stability"][:1]):
            text = f"It was found in {'only ' * (share < _STEADY)}{share:.0%} of the refits."
            (doubts if share < _STEADY else remarks).append(text)
        parts = _link_sentence(link, states, result)
        found.append(Finding(pair, parts, [text for text in remarks if text], doubts))
    return found


def explained_findings(pairs: pd.DataFrame) -> list[Finding]:
    """Why each of these indirect, shared-driver and faint pairs is not a link."""
    found = []
    for row in pairs.to_dict("records"):
        via = (name_text(row["via"], 400), "name")
        reason = {
            "indirect": [(", but only through ", ""), via],
            "shared-driver": [(", but only because both follow ", ""), via],
            "faint": [(", but too faintly to count as a direct link", "")],
        }[row["status"]]
        cause, effect = (_name(row[end]) for end in PAIR)
        parts = [cause, (" tells something of ", ""), effect, *reason, (".", "")]
        found.append(Finding((row["cause"], row["effect"]), parts))
    return found


def undirected_findings(result: ResultRecord, rows: pd.DataFrame) -> list[Finding]:
    """For rows of `same_step`."""
    found = []
    for row in rows.to_dict("records"):
        size, first, second = row["correlation"], row["first"], row["second"]
        how = ("together", "raises") if size > 0 else ("in opposite ways", "lowers")
        parts = [_name(first), (" and ", ""), _name(second), (" move ", ""), how]
        parts += [(f" {when_text(0, result.clock)} ", "")]
        parts += [(f"(correlation {size:.2f})", "interval"), (".", "")]
        found.append(Finding((first, second), parts, [_evidence(row["q_value"])]))
    return found


def hidden_findings(result: ResultRecord) -> list[Finding]:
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


def how_to_read(result: ResultRecord, links: pd.DataFrame, longest: str) -> str:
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
    elif result.conditional:
        meaning += ", given the other series. A driver that is not in the table can fake one."
    else:
        meaning += ". Pairs were judged alone, so a link may be indirect or due to a common driver."
    if links["slope"].notna().any():
        meaning += " Sizes are in the table's own units, with 95% intervals."
    if links["q_value"].isna().all():
        return f"{meaning} This method gives no p-values, so the share of false links is not known."
    return f"{meaning} Of findings as sure as one with q = 0.01, about 1% are due to chance."


def _name(label: Label) -> Part:
    return name_text(label), "name"


def _link_sentence(
    link: Row, states: Mapping[Label, tuple[str, ...]], result: ResultRecord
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
    if sized:
        ends = sorted(link[end] * (-1 if slope < 0 else 1) for end in ("slope_low", "slope_high"))
        amount, interval = interval_parts(abs(slope), *ends)
        parts += [(" by ", ""), (amount, "amount"), (interval and f" {interval}", "interval")]
    return [*parts, (f" {when_text(link['lag'], result.clock)}".rstrip() + ".", "")]


def _same_step_links(result: ResultRecord) -> pd.DataFrame:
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
    return f"{evidence_text(q_value).capitalize()}." if pd.notna(q_value) else ""


def _sureness(link: Row, same_step: list[Row], alpha: float) -> str:
    # The pair's own q-value tests its past alone, and misses what acts within the step.
    within = same_step and (link["lag"] == 0 or not link["q_value"] <= alpha)
    text = _evidence((same_step[0] if within else link)["q_value"])
    if pd.notna(link["slope"]):
        return text
    size = "strength" if pd.notna(link["strength"]) else "score"
    number = f"{link[size]:#.2g}" if abs(link[size]) < 10 else f"{link[size]:,.0f}"
    return f"{text} {size.capitalize()} {number}.".lstrip()


def _over_the_lags(link: Row, nets: list[Row], lags: list[Row], result: ResultRecord) -> str:
    others = [row["lag"] for row in lags if row["lag"] != link["lag"]]
    text = ""
    if nets and pd.notna(turn := nets[0]["reverses_at"]):
        how = "reverses" if turn > link["lag"] else "acts the other way"
        text = f"It {how} {when_text(turn, result.clock)}. "
    elif 0 in others:
        text = f"It also acts {when_text(0, result.clock)}. "
    if nets and (text or others) and pd.notna(link["slope"]):
        net = interval_text(nets[0]["net"], nets[0]["net_low"], nets[0]["net_high"])
        text += f"Over all its delays the net effect is {net}."
    return text.rstrip()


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
