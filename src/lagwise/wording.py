"""Small pieces of plain English, for notes and messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def listed(items: Sequence[object], most: int = 6, last: str = "and") -> str:
    """ "a, b and c"; past `most` items, "a, b and 7 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    """ "1 row", "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """ " Did you mean 'x'?" if one of `known` is close to `word`, else nothing."""
    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
