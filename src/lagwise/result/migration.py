"""Results of earlier formats, brought up to the present one. Nothing that they hold is changed."""

from typing import Any

import numpy as np

from lagwise.engine.verdict import SLOPES
from lagwise.result.tables import hidden_frame


def upgraded(parts: dict[str, Any], version: int) -> dict[str, Any]:
    """The fields of a result that was saved in format `version`, as this release has them."""
    for step in (_to_format_2,)[version - 1 :]:
        parts = step(parts)
    return parts


def _to_format_2(parts: dict[str, Any]) -> dict[str, Any]:
    """Every link of format 1 was predictive. It had no slopes, and no hidden drivers."""
    pairs = parts["pairs"]
    added = {"status": np.where(pairs["selected"], "predictive", ""), "via": ""}
    pairs = pairs.assign(**added, **dict.fromkeys((*SLOPES, "varies"), np.nan))
    labels = [series.label for series in parts["series"]]
    return parts | {
        "pairs": pairs.astype({"status": str, "via": str, "varies": "boolean"}),
        "hidden": hidden_frame(None, labels),
    }
