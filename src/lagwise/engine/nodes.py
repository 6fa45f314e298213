"""The nodes of the graph, and which pairs to judge. A node is a series, or a group of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Ints
from lagwise.engine.question import Names, Question, as_list
from lagwise.errors import SettingError
from lagwise.io import Label, Panel, locate
from lagwise.io.names import find


@dataclass(frozen=True, eq=False)
class Nodes:
    """Attributes:
    labels: each node's name, in the order of its first series.
    of_series: the node of each series.
    groups: the series of each node that the user formed.
    """

    labels: tuple[Label, ...]
    of_series: Ints
    groups: dict[str, tuple[Label, ...]]

    @classmethod
    def of(cls, panel: Panel, question: Question) -> Nodes:
        owner: dict[int, str] = {}
        for name, members in (question.groups or {}).items():
            if not as_list(members):
                raise SettingError(f"The group {name!r} is empty. Give it at least one column.")
            for member in as_list(members):
                position = locate(panel, member, "member of a group")
                if owner.setdefault(position, str(name)) != str(name):
                    raise SettingError(
                        f"{member!r} is in two groups, {owner[position]!r} and {name!r}. "
                        "Keep it in one."
                    )
        for position, name in enumerate(panel.names):
            if position not in owner and name in owner.values():
                raise SettingError(f"{name!r} names both a group and a series. Rename the group.")
        named = [owner.get(position, label) for position, label in enumerate(panel.labels)]
        number = {label: node for node, label in enumerate(dict.fromkeys(named))}
        groups = {
            name: tuple(panel.labels[k] for k in sorted(owner) if owner[k] == name)
            for name in dict.fromkeys(owner.values())
        }
        return cls(tuple(number), np.array([number[label] for label in named]), groups)

    def series(self, panel: Panel, names: Names, role: str) -> Bools:
        """Which series `names` stand for. Each is the name of a series or of a group."""
        chosen = np.zeros(panel.n_series, dtype=bool)
        alone = [label for label in panel.labels if str(label) not in self.groups]
        known = [*self.groups, *alone]
        for name in as_list(names):
            label = known[find(known, name, role)]
            members = self.groups.get(str(label), [label])
            chosen[[panel.labels.index(member) for member in members]] = True
        return chosen

    def forbidden(self, panel: Panel, question: Question) -> Bools:
        """The (cause, effect) mask of what is no link: the user's pairs, and the reader's."""
        forbidden = np.zeros((panel.n_series, panel.n_series), dtype=bool)
        forbidden[self.series(panel, panel.derived, "series")] = True
        for pair in as_list(question.forbid):
            ends = (self.series(panel, [name], "series in a forbidden link") for name in pair)
            forbidden[np.ix_(*ends)] = True
        return forbidden

    def required(self, panel: Panel, question: Question, examined: Bools) -> Bools:
        """The (cause, effect) mask of the links that the user wants kept."""
        required = np.zeros_like(examined)
        for pair in as_list(question.require):
            cause, effect = (self.series(panel, [one], "series in a required link") for one in pair)
            objections = {
                "a series' own past is always allowed for": cause & effect,
                "its effect is exogenous": effect
                & self.series(panel, question.exogenous, "series"),
                "its cause only repeats others": cause
                & self.series(panel, panel.derived, "series"),
                "it is forbidden too": self.forbidden(panel, question)[np.ix_(cause, effect)],
                "its effect is not a target": ~examined[np.ix_(cause, effect)],
            }
            for why in (why for why, holds in objections.items() if holds.any()):
                link = " → ".join(map(str, pair))
                raise SettingError(f"The link {link} cannot be required: {why}.")
            required[np.ix_(cause, effect)] = True
        return required

    def examined(self, panel: Panel, question: Question, forbidden: Bools) -> Bools:
        """The (cause, effect) mask of the pairs of series to judge."""
        examined = (self.of_series[:, None] != self.of_series) & ~forbidden
        if question.targets:
            examined &= self.series(panel, question.targets, "target")
        examined &= ~self.series(panel, question.exogenous, "exogenous series")
        if not examined.any():
            raise SettingError(
                "No pair is left to examine. Forbid fewer links, form more groups, or add a target."
            )
        return np.asarray(examined)
