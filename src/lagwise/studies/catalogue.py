"""The methods, as a table."""

from dataclasses import asdict

import pandas as pd

from lagwise.method.registry import METHODS


def methods() -> pd.DataFrame:
    """A row for each method: its name, settings class, kind of link, summary and defaults."""
    rows = []
    for name, entry in METHODS.items():
        method = entry.load()()
        links = "conditional" if method.conditional else "pairwise"
        rows.append((name, entry.class_name, links, entry.summary, asdict(method)))
    return pd.DataFrame(rows, columns=["name", "class", "links", "summary", "settings"])
