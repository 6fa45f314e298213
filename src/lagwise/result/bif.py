"""The Bayesian Interchange Format (BIF), whose readers take only plain ASCII words as names."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from lagwise.stats.discrete.inference import Conditional, Variable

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


def words(names: Sequence[str], stand_in: str) -> list[str]:
    """A distinct word for each name. A name that already is one keeps it."""
    plain = [_word(name, stand_in, place + 1) for place, name in enumerate(names)]
    found, taken = list(plain), set()
    # Distinct even in case, which some readers ignore.
    for place in sorted(range(len(names)), key=lambda k: plain[k] != names[k]):
        while found[place].lower() in taken:
            found[place] += f"_{place + 1}"
        taken.add(found[place].lower())
    return found


def node_name(word: str, step: int) -> str:
    return f"{word}_now" if step == 0 else f"{word}_{'lag' if step < 0 else 'ahead'}{abs(step)}"


def write(
    nodes: Sequence[Conditional], series: Sequence[str], states: Sequence[Sequence[str]]
) -> str:
    """The network as BIF text, given a word for each series and for each of its states."""
    name: Mapping[Variable, str] = {
        node.variable: node_name(series[node.variable[0]], node.variable[1]) for node in nodes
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
