"""The fitted network: its tables, what-if queries, and export."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lagwise import checks
from lagwise.arrays import Array, Floats
from lagwise.errors import SettingError, StorageError
from lagwise.io.names import find
from lagwise.io.panel import Label
from lagwise.stats.discrete import inference
from lagwise.stats.discrete.inference import Conditional, Variable, direct_effect, smoothed
from lagwise.wording import counted, listed

_KEYWORDS = (
    "network",
    "variable",
    "probability",
    "property",
    "type",
    "discrete",
    "default",
    "table",
)
_LONGEST = 60
_HISTORY = 20
_FARTHEST = 1000


def _bif_words(names: Sequence[str], stand_in: str) -> list[str]:
    """A distinct word for each name. A name that already is one keeps it."""
    plain = [_word(name, stand_in, place + 1) for place, name in enumerate(names)]
    found, taken = list(plain), set()
    # Distinct even in case, which some readers ignore.
    for place in sorted(range(len(names)), key=lambda k: plain[k] != names[k]):
        while found[place].lower() in taken:
            found[place] += f"_{place + 1}"
        taken.add(found[place].lower())
    return found


def _node_name(word: str, step: int) -> str:
    return f"{word}_now" if step == 0 else f"{word}_{'lag' if step < 0 else 'ahead'}{abs(step)}"


def _bif_text(
    nodes: Sequence[Conditional], series: Sequence[str], states: Sequence[Sequence[str]]
) -> str:
    """The network as BIF text, given a word for each series and for each of its states."""
    name: Mapping[Variable, str] = {
        node.variable: _node_name(series[node.variable[0]], node.variable[1]) for node in nodes
    }
    lines = ["network lagwise {", "}"]
    for node in nodes:
        own = states[node.variable[0]]
        kind = f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};"
        lines += [f"variable {name[node.variable]} {{", kind, "}"]
    for node in nodes:
        given = " | " + ", ".join(name[parent] for parent in node.parents) if node.parents else ""
        lines.append(f"probability ( {name[node.variable]}{given} ) {{")
        for codes in np.ndindex(node.table.shape[:-1]):
            named = [states[parent[0]][k] for parent, k in zip(node.parents, codes, strict=True)]
            numbers = ", ".join(f"{share:.12f}" for share in node.table[codes])
            lines.append(f"  {'(' + ', '.join(named) + ')' if named else 'table'} {numbers};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _word(name: str, stand_in: str, place: int) -> str:
    letters = unicodedata.normalize("NFKD", re.sub(r"^-(?=\d)", "minus", name))
    word = re.sub(r"\W+", "_", letters.encode("ascii", "ignore").decode()).strip("_")[:_LONGEST]
    # Some readers look for keywords even inside a name, but only in lower case.
    word = re.sub("|".join(_KEYWORDS), lambda found: found[0].capitalize(), word)
    return word if word[:1].isalpha() else f"{stand_in}{word or place}"


@dataclass(frozen=True, eq=False)
class _Series:
    """`parents` are (series, lag). `cuts` are there only if they divide the user's own values."""

    label: Label
    states: tuple[str, ...]
    cuts: Floats | None
    shares: Floats
    parents: tuple[tuple[int, int], ...]
    counts: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A dynamic Bayesian network, and what has been observed or set in it.

    Time is counted in rows from now: `at=-2` is two rows ago. `observe` and `intervene` return
    a new network, so they chain.

    References
    ----------
    Pearl (2009). Causality, second edition, chapter 3. Cambridge University Press.

    Examples
    --------
    >>> import lagwise
    >>> import numpy as np
    >>> import pandas as pd
    >>> valve, leak = np.random.default_rng(0).random((2, 500)) < [[0.5], [0.1]]
    >>> data = pd.DataFrame({"valve": np.where(valve, "open", "shut")})
    >>> data["pressure"] = np.where(np.roll(valve, 2) | leak, "low", "high")
    >>> network = lagwise.discover(data, "bayes-net").model
    >>> network.intervene({"valve": "open"}, at=-2).probability("pressure").idxmax()
    'low'
    """

    _series: tuple[_Series, ...]
    _undirected: tuple[tuple[int, int], ...] = ()
    _seen: Mapping[Variable, int] = field(default_factory=dict)
    _set: Mapping[Variable, int] = field(default_factory=dict)

    @classmethod
    def from_arrays(cls, labels: Sequence[Label], arrays: Mapping[str, Array]) -> Network:
        sizes, found, start = np.bincount(arrays["state_series"]), [], 0
        for series, label in enumerate(labels):
            own, edges = arrays["state_series"] == series, arrays["edge_effect"] == series
            causes, lags = arrays["edge_cause"][edges], arrays["edge_lag"][edges]
            shape = (*sizes[causes], sizes[series])
            counts = arrays["counts"][start : start + np.prod(shape)].reshape(shape)
            start += counts.size
            of_values = arrays["state_basis"][own][0] == "value"
            one = _Series(
                label=label,
                states=tuple(arrays["state_state"][own].tolist()),
                cuts=arrays["state_up_to"][own][:-1] if of_values else None,
                shares=smoothed(arrays["state_rows"][own]),
                parents=tuple(zip(causes.tolist(), lags.tolist(), strict=True)),
                counts=counts,
            )
            found.append(one)
        # Format 1 has no undirected edges.
        unknown = arrays.get("edge_undirected", np.zeros(len(arrays["edge_lag"]), dtype=bool))
        ends = zip(
            *(arrays[f"edge_{end}"][unknown].tolist() for end in ("cause", "effect")), strict=True
        )
        return cls(tuple(found), tuple(pair for a, b in ends for pair in ((a, b), (b, a))))

    def states(self, series: Label) -> tuple[str, ...]:
        return self._series[self._position(series)].states

    def parents(self, series: Label) -> list[tuple[Label, int]]:
        """(series, lag) of each parent. An undirected edge is listed at just one of its ends."""
        parents = self._series[self._position(series)].parents
        return [(self._series[parent].label, lag) for parent, lag in parents]

    def table(self, series: Label) -> pd.DataFrame:
        """P(series | parents) as queries use it: a row for each joint state of the parents."""
        one = self._series[self._position(series)]
        levels = [self._series[parent].states for parent, _ in one.parents]
        names = [f"{label}[t{-lag or ''}]" for label, lag in self.parents(series)]
        index = pd.MultiIndex.from_product(levels, names=names) if levels else None
        lines = smoothed(one.counts).reshape(-1, len(one.states))
        return pd.DataFrame(lines, index=index, columns=pd.Index(one.states, name=one.label))

    def direct_effect(self, cause: Label, effect: Label, lag: int) -> pd.DataFrame:
        """P(effect) when one parent is set to each state, and the others keep their ways."""
        one, source = self._series[self._position(effect)], self._position(cause)
        if lag == 0 and (source, self._position(effect)) in self._undirected:
            raise self._direction_needed(source, self._position(effect))
        if (source, lag) not in one.parents:
            known = [f"{label} at lag {steps}" for label, steps in self.parents(effect)]
            raise SettingError(
                f"{cause!r} at lag {lag} is not a parent of {effect!r}, which has "
                f"{listed(known) or 'none'}. For an indirect effect, use intervene."
            )
        return pd.DataFrame(
            direct_effect(one.counts, one.parents.index((source, lag))),
            index=pd.Index(self._series[source].states, name=cause),
            columns=pd.Index(one.states, name=effect),
        )

    def observe(self, values: Mapping[Label, Any], at: int = 0) -> Network:
        """Suppose that series were *seen* in these states. That is news about their causes too.

        A value is a state's name, or a number in the series' own units.
        """
        return replace(self, _seen={**self._seen, **self._coded(values, at, self._set)})

    def intervene(self, values: Mapping[Label, Any], at: int = 0) -> Network:
        """Suppose that series were *set* to these states. Only their effects change."""
        return replace(self, _set={**self._set, **self._coded(values, at, self._seen)})

    def probability(self, series: Label, at: int = 0, history: int = _HISTORY) -> pd.Series:
        """The distribution of a series, given all that has been observed and set.

        The network is unrolled from `history` rows before the earliest step that the question
        names; before that, series are independent. The answer is exact where the network allows,
        and else comes from a seeded sample. Its `attrs["exact"]` says which.
        """
        target = self._position(series), _rows_from_now("at", at)
        first = min(step for _, step in (target, *self._seen, *self._set))
        self._require_directions([target, *self._seen])
        nodes = self._unroll(
            [target, *self._seen], first - _rows_from_now("history", history, least=0)
        )
        exact = inference.is_tractable(nodes, target)
        shares = (inference.eliminate if exact else inference.sample)(nodes, target, self._seen)
        one = self._series[target[0]]
        answer = pd.Series(shares, index=pd.Index(one.states, name=one.label), name="probability")
        answer.attrs["exact"] = exact
        return answer

    def to_bif(self, path: str | PathLike[str] | None = None, history: int = 0) -> str:
        """The network as BIF text, also written to `path` if one is given.

        Its nodes are `x_now`, `x_lag1`, .., under the names that `bif_names` lists. The steps from
        `history` rows ago have their parents; earlier ones are roots. Interventions are part of
        the network; observations are not.
        """
        first = -_rows_from_now("history", history, least=0)
        wanted = [(k, step) for step in range(first, 1) for k in range(len(self._series))]
        self._require_directions([(k, t) for _, t in self._set for k in range(len(self._series))])
        text = _bif_text(self._unroll([*wanted, *self._set], first), *self._words())
        if path is not None:
            try:
                Path(path).write_text(text, encoding="ascii")
            except OSError as error:
                raise StorageError(f"Cannot write {path}: {error.strerror}.") from error
        return text

    def bif_names(self) -> pd.DataFrame:
        """The words that stand for each series and state in BIF."""
        rows = [
            (one.label, state, word, state_word)
            for one, word, states in zip(self._series, *self._words(), strict=True)
            for state, state_word in zip(one.states, states, strict=True)
        ]
        return pd.DataFrame(rows, columns=["series", "state", "bif_series", "bif_state"])

    def __repr__(self) -> str:
        edges = sum(len(one.parents) for one in self._series)
        supposed = [
            f", {verb} {self._series[k].label}={self._series[k].states[code]} at {step}"
            for verb, codes in (("observed", self._seen), ("set", self._set))
            for (k, step), code in codes.items()
        ]
        return f"Network({len(self._series)} series, {counted(edges, 'edge')}{''.join(supposed)})"

    def _words(self) -> tuple[list[str], list[list[str]]]:
        series = _bif_words([str(one.label) for one in self._series], "x")
        return series, [_bif_words(one.states, "s") for one in self._series]

    def _unroll(self, wanted: Sequence[Variable], first: int) -> list[Conditional]:
        """`wanted` and their ancestors, parents first. Variables before `first` are roots."""
        tables = [smoothed(one.counts) for one in self._series]
        nodes: dict[Variable, Conditional] = {}
        waiting = list(wanted)
        while waiting:
            series, step = variable = waiting.pop()
            if variable in nodes:
                continue
            one = self._series[series]
            if variable in self._set:
                nodes[variable] = Conditional(
                    variable, (), np.eye(len(one.states))[self._set[variable]]
                )
            elif step < first:
                nodes[variable] = Conditional(variable, (), one.shares)
            else:
                parents = tuple((parent, step - lag) for parent, lag in one.parents)
                nodes[variable] = Conditional(variable, parents, tables[series])
                waiting += parents
        same_step = {
            k: [parent for parent, lag in one.parents if lag == 0]
            for k, one in enumerate(self._series)
        }
        place = {k: at for at, k in enumerate(TopologicalSorter(same_step).static_order())}
        return [nodes[k] for k in sorted(nodes, key=lambda k: (k[1], place[k[0]]))]

    def _require_directions(self, asked: Sequence[Variable]) -> None:
        """Refuse if a series that was set may reach what is `asked` by an undirected edge."""
        reached, waiting = set(), list(asked) if self._set and self._undirected else []
        first = min((step for _, step in self._set), default=0)
        while waiting:
            series, step = variable = waiting.pop()
            if variable in reached or variable in self._set or step < first:
                continue
            reached.add(variable)
            for neighbour in (a for a, b in self._undirected if b == series):
                if (neighbour, step) in self._set:
                    raise self._direction_needed(neighbour, series)
                waiting.append((neighbour, step))
            waiting += [(parent, step - lag) for parent, lag in self._series[series].parents]

    def _direction_needed(self, first: int, second: int) -> SettingError:
        a, b = self._series[first].label, self._series[second].label
        return SettingError(
            f"The answer depends on whether {a!r} drives {b!r} within a step or the reverse, and "
            f"the data cannot tell. Give the direction: fit BayesNet(order=[{a!r}, {b!r}]) if "
            f"{a!r} comes first."
        )

    def _position(self, series: Label) -> int:
        return find([one.label for one in self._series], series, "series")

    def _coded(
        self, values: Mapping[Label, Any], at: int, taken: Mapping[Variable, int]
    ) -> dict[Variable, int]:
        if not isinstance(values, Mapping):
            raise SettingError(f"Give {{series: state}}, not {values!r}.")
        coded = {}
        for series, value in values.items():
            variable = self._position(series), _rows_from_now("at", at)
            if variable in taken:
                raise SettingError(f"{series!r} at {at} cannot be both observed and set.")
            coded[variable] = _code(self._series[variable[0]], value)
        return coded


def _code(series: _Series, value: Any) -> int:
    spellings = [str(value)]
    if isinstance(value, Real | np.bool_) and np.isfinite(float(value)):
        if series.cuts is not None:
            return int(np.searchsorted(series.cuts, float(value)))
        spellings.append(f"{float(value):.15g}")
    for spelling in spellings:
        if spelling in series.states:
            return series.states.index(spelling)
    choices = listed([repr(state) for state in series.states], most=20, last="or")
    raise SettingError(f"{series.label!r} has no state {value!r}. Choose {choices}.")


def _rows_from_now(name: str, value: Any, least: int = -_FARTHEST) -> int:
    return checks.whole(name, value, least, _FARTHEST)
