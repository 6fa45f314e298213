"""Finding a column by the name a user gave, and naming things in messages."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from lagwise.errors import SettingError
from lagwise.io.panel import Label, Panel


def locate(panel: Panel, name: Label, role: str) -> int:
    """The position of a series, by its label or the label's text."""
    return find(panel.labels, name, role)


def find(labels: Sequence[Label], name: Label, role: str) -> int:
    """The position of `name`. Letter case and outer spaces count only where they must."""
    names, wanted = [str(label) for label in labels], str(name)
    if wanted in names:
        return names.index(wanted)
    loose, folded = [one.strip().casefold() for one in names], wanted.strip().casefold()
    if loose.count(folded) == 1:
        return loose.index(folded)
    close = get_close_matches(folded, loose) or [one for one in loose if folded in one][:3]
    if close:
        hint = f"Did you mean {listed((names[loose.index(one)] for one in close), 'or')}?"
    else:
        hint = f"Choose from {listed(names, 'or', most=20)}."
    raise SettingError(f"The {role} {quoted(name)} is not in the data. {hint}")


def is_among(label: Label, names: tuple[Label, ...]) -> bool:
    """Whether the user gave this name, in any letter case."""
    return bool(names) and str(label).casefold() in _folded(names)


@lru_cache(maxsize=8)
def _folded(names: tuple[Label, ...]) -> set[str]:
    return {str(name).strip().casefold() for name in names}


@lru_cache(maxsize=1 << 14)
def plain(label: Label) -> str:
    """A name as lower-case words, without a unit in brackets: "TrialID [s]" is "trial id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[(\[].*", "", str(label)))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def quoted(text: object, most: int = 80) -> str:
    """A user's text in quotes, with control characters spelled out."""
    whole = str(text)
    return repr(whole if len(whole) <= most else whole[: most - 3] + "...")


def listed(names: Iterable[object], last: str = "and", most: int = 8) -> str:
    return series_of([quoted(name) for name in names], last, most)


def series_of(phrases: Sequence[str], last: str = "and", most: int = 8) -> str:
    """Phrases as a sentence gives them: "a, b and 3 more"."""
    if len(phrases) > most:
        phrases = [*phrases[: most - 1], f"{len(phrases) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def flag(option: str) -> str:
    """An option as both kinds of user write it."""
    return f"--{option.replace('_', '-')} ({option}= in Python)"
