"""Names for the array types used throughout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]
# Columns of equal length. The columns "cause", "effect", "series", "first" and "second" hold
# positions of series, which the result turns into the user's names.
Table = dict[str, Array]
SLOPES = ("slope", "slope_low", "slope_high")


def joined(tables: Sequence[Table]) -> Table:
    """The rows of tables with the same columns."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
