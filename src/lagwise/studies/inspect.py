"""A look at the data before any search: what was read, and what `discover` would do with it."""

from typing import Any

from lagwise.engine.checks import check_panel
from lagwise.engine.question import Names
from lagwise.errors import LagwiseError
from lagwise.io import Panel
from lagwise.outcomes import Inspection
from lagwise.prepare import TREATMENTS, Adjust, fit_preparation
from lagwise.prepare.fit import chosen_treatments
from lagwise.reading import as_panel, read


def inspect(
    data: Any, *, adjust: Adjust = True, controls: Names = None, **reading: Any
) -> Inspection:
    """Say what was read, what each series shows, and what `discover` would do about it.

    Parameters
    ----------
    data
        Anything that `discover` takes. One series is enough.
    adjust
        As for `discover`. It changes the plan, not what the series are said to show.
    controls
        Columns that `discover` would adjust for, and so not count as series.
    **reading
        Any option of `lagwise.read`, such as `columns`, `time`, `trial` or `where`.

    Returns
    -------
    Inspection

    Raises
    ------
    LagwiseError
        If the data cannot be read.
    """
    allowed = chosen_treatments(adjust)
    reading.setdefault("carry", controls)
    panel = read(data, **reading)
    shown = fit_preparation(panel)
    applied = shown if allowed == set(TREATMENTS) else fit_preparation(panel, adjust)
    return Inspection.of(panel, shown, applied, _refusal(panel))


def _refusal(panel: Panel) -> str:
    try:
        check_panel(as_panel(panel))
    except LagwiseError as error:
        return str(error)
    return ""
