"""Labels that differ only by a slip of typing, which would split a trial or invent a category."""

import unicodedata

import numpy as np

from lagwise import limits
from lagwise.data.names import quoted, series_of
from lagwise.data.table import Table, Text


def mend_labels(table: Table) -> None:
    """Give a rare variant of a label (in case, spacing or a final stop) its usual spelling.

    Variants that are common are left, since "Aa" and "aa" may well be two things.
    """
    for label, cells in table.columns.items():
        if not isinstance(cells, Text) or cells.declared or len(cells.words) > limits.MAX_SERIES:
            continue
        words, counts = cells.words.to_pylist(), cells.counts
        usual: dict[str, int] = {}
        codes = np.arange(len(words))
        for code in np.argsort(-counts, kind="stable").tolist():
            commonest = usual.setdefault(_bare(words[code]), code)
            if 10 * counts[code] <= counts[commonest]:
                codes[code] = commonest
        slips = [f"{quoted(words[a])} as {quoted(words[b])}" for a, b in enumerate(codes) if a != b]
        if slips:
            table.columns[label] = Text(cells.spread(codes, -1), cells.words)[:]
            table.notes.append(f"In {quoted(label)}, read {series_of(slips, most=3)}.")


def _bare(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).rstrip(".")
