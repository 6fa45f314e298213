"""Users' names, and numbers, as text for a person."""

import re
from collections import Counter
from collections.abc import Sequence
from numbers import Integral, Real
from os.path import commonprefix
from typing import Any

import numpy as np
import pandas as pd

# Control characters, marks that reorder the text around them, and what XML cannot hold.
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(name: object) -> str:
    """`name` as one line, with each character that would not show spelled out."""
    return spelled(str(name), _UNSEEN)


def spelled(text: str, characters: re.Pattern[str]) -> str:
    return characters.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, most: int) -> str:
    """At most `most` characters. The end is kept, since long names often differ only there."""
    return text if len(text) <= most else f"{text[: most * 3 // 5]}…{text[-(most * 2 // 5 - 1) :]}"


def name_text(name: object, most: int = 200) -> str:
    return shortened(visible(name), most)


def short_names(names: Sequence[object], most: int) -> list[str]:
    """Each name in about `most` characters, such that names which differ still look different."""
    whole = [visible(name) for name in names]
    short = [shortened(text, most) for text in whole]
    for text in [text for text, count in Counter(short).items() if count > 1]:
        alike = [k for k, own in enumerate(short) if own == text and len(whole[k]) > most]
        # Start a little before the place where they part.
        start = max(len(commonprefix([whole[k] for k in alike])) - most // 4, 0)  # noqa: RUF071
        for k in alike:
            short[k] = shortened(f"…{whole[k][start:]}", most)
    repeats = Counter(short)
    return [f"{text} #{k + 1}" if repeats[text] > 1 else text for k, text in enumerate(short)]


def cell_text(value: Any) -> str:
    """A table's cell: three significant digits, yes or no, and nothing for a missing value."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{value:.0f}" if 100 <= abs(float(value)) < 1e6 else f"{value:.3g}"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return name_text(value, 400)
