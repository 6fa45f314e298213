"""What is said first of a result, in the same order on the page, at a terminal and in notebooks."""

from dataclasses import dataclass

import pandas as pd

from lagwise.io.panel import Label
from lagwise.result import Result
from lagwise.show import findings as say
from lagwise.show.findings import Finding
from lagwise.show.lookup import tells_direct, undirected_pairs
from lagwise.show.phrases import span_text
from lagwise.text import name_text
from lagwise.wording import counted, listed

MOST_SAID = 20
_STRONGEST_SAID, _UNDIRECTED_SAID = 10, 6
EXPLAINED = {
    "indirect": "The dependence passes through other series.",
    "shared-driver": "Both series follow something else.",
    "reverse": "The link runs the other way.",
    "faint": "There is some dependence, but too little to tell from what noise can leak.",
}


@dataclass(frozen=True)
class Listing:
    """Some findings out of `total`. The first `said` are in plain view, the rest a click away."""

    findings: list[Finding]
    total: int
    said: int

    @property
    def first(self) -> list[Finding]:
        return self.findings[: self.said]

    @property
    def rest(self) -> list[Finding]:
        return self.findings[self.said :]

    @property
    def unsaid(self) -> int:
        return self.total - len(self.first)


@dataclass(frozen=True)
class Summary:
    """A result in sentences. `uncaused` names the effects that no link reaches."""

    links: Listing
    undirected: Listing
    hidden: list[Finding]
    explained: dict[str, Listing]
    uncaused: str
    how_to_read: str

    @classmethod
    def of(cls, result: Result, most: int = MOST_SAID) -> "Summary":
        """With at most `most` findings of each kind."""
        links, undirected, pairs = result.links, undirected_pairs(result), result.pairs
        others = {status: pairs[pairs["status"] == status] for status in EXPLAINED}
        said = len(links) if len(links) <= MOST_SAID else _STRONGEST_SAID
        return cls(
            Listing(say.link_findings(result, links.head(most)), len(links), said),
            Listing(
                say.undirected_findings(result, undirected.head(most)),
                len(undirected),
                _UNDIRECTED_SAID,
            ),
            say.hidden_findings(result),
            {
                status: Listing(say.explained_findings(rows.head(most)), len(rows), 0)
                for status, rows in others.items()
                if len(rows)
            },
            _uncaused(result, links, undirected),
            say.how_to_read(result, links, span_text(result.max_lag, result.clock)),
        )

    def by_effect(self) -> dict[Label, list[Finding]]:
        """The links of each effect, if all are said: a part would pass for all of its causes."""
        groups: dict[Label, list[Finding]] = {}
        for finding in () if self.links.unsaid else self.links.first:
            groups.setdefault(finding.ends[1], []).append(finding)
        return groups

    def headed(self) -> dict[str, list[Finding]]:
        """What is in plain view, under headings, for text that has nothing to click."""
        links, undirected = self.links, self.undirected
        grouped = [finding for group in self.by_effect().values() for finding in group]
        part = f" ({undirected.said} of {undirected.total:,})" * bool(undirected.unsaid)
        strongest = f"The strongest {links.said}" * bool(links.unsaid)
        parts = {
            strongest: grouped or links.first,
            f"Linked, but which drives which cannot be told{part}": undirected.first,
            "Hidden drivers": self.hidden,
        }
        return {heading: findings for heading, findings in parts.items() if findings}

    def closing(self) -> list[str]:
        counts = [counted(one.total, f"{status} pair") for status, one in self.explained.items()]
        others = f"Not direct: {listed(counts)}. See status and via in pairs." if counts else ""
        return [text for text in (self.uncaused, others) if text]


def headline(result: Result) -> str:
    """The result in one line."""
    found = int(result.pairs["selected"].sum())
    basis = "each given the other series" if result.conditional else "pair by pair"
    return (
        f"{counted(found, 'link')} among {counted(len(result.pairs), 'pair')}, "
        f"{'direct ones only' if tells_direct(result) else basis} ({result.method}, "
        f"{counted(result.provenance.rows, 'row')}, lags up to {result.max_lag})"
    )


def _uncaused(result: Result, links: pd.DataFrame, undirected: pd.DataFrame) -> str:
    examined = set(result.pairs["effect"].unique())
    reached = {*links["effect"], *undirected["first"], *undirected["second"]}
    unreached = examined - reached
    free = [name_text(name, 40) for name in result.names if name in unreached]
    texts = []
    if free and len(links):
        texts.append(f"No cause among the other series was found for {listed(free, last='or')}.")
    if len(examined) < len(result.names):
        targets = [name_text(name, 40) for name in result.names if name in examined]
        texts.append(f"Only the causes of {listed(targets)} were examined.")
    return " ".join(texts)
