"""Finding a column by the name a user gave."""

from collections.abc import Sequence
from difflib import get_close_matches

from lagwise.data.panel import Label, Panel
from lagwise.errors import SettingError


def locate(panel: Panel, name: Label, role: str) -> int:
    """The position of a series, by its label or the label's text."""
    return find(panel.labels, name, role)


def find(labels: Sequence[Label], name: Label, role: str) -> int:
    names = [str(label) for label in labels]
    if str(name) in names:
        return names.index(str(name))
    close = get_close_matches(str(name), names)
    hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(names[:12])}."
    raise SettingError(f"The {role} {name!r} is not in the data. {hint}")
