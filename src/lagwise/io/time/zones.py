"""Local clocks, which jump for summer time, and the even clock behind them."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from lagwise.arrays import Array, Ints
from lagwise.io.numerals import matches
from lagwise.io.table import Text

ZONE = r"(?:z|utc|gmt|me?s?z|[a-z]{1,3}t)?\s*(?:[+-]\d\d?(?::?\d\d)?)?"
_SUMMER = r"[a-z]{1,2}dt|[cemw]est|mesz|bst|ist"
_KNOWN = rf"{_SUMMER}|[cemw]et|mez|(a[ceku]?|[cemp]|nz)st|(utc|gmt)([+-][\d:]+)?|[+-]\d\d:\d\d"
_HOUR = np.timedelta64(3_600_000_000, "us")
_NONE = 0 * _HOUR


def as_zones(text: Text) -> Text | None:
    """The column if it holds one place's zones, such as CET and CEST, with any slips mended."""
    if len(text.words) > 5:
        return None
    zones = text.keeping(matches(pc.utf8_lower(text.words), f"^({_KNOWN})$"))
    if len(zones.words) > 2 or np.mean(zones.codes >= 0) < 0.9:
        return None
    return Text(
        pd.Series(zones.codes).replace(-1, np.nan).ffill().bfill().to_numpy(int), zones.words
    )


def zone_offsets(zones: Text) -> Array:
    """How far each zone is ahead of UTC if it says so in figures, else of its standard time."""
    minutes = []
    for zone in zones.words.to_pylist():
        if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
            minutes.append(int(found[1] + "1") * (60 * int(found[2]) + int(found[3] or 0)))
        else:
            minutes.append(60 * bool(re.fullmatch(_SUMMER, zone.lower())))
    return zones.spread(np.array(minutes, dtype="m8[m]").astype("m8[us]"), _NONE)


def is_finer_than_days(times: Array) -> bool:
    """Such a clock has even steps in UTC. A coarser one has them in its local dates."""
    moves = np.diff(np.unique(times[~np.isnat(times)][:10_000]))
    return not len(moves) or bool(np.median(moves) < 22 * _HOUR)


def summer_offsets(group: Ints, times: Array) -> Array | None:
    """The hour of summer time in local times that name no zone, if the rows show its end.

    Summer time ends where, at night, the clock falls back by an hour. It starts where, at night
    and months away from an end, the clock leaps by one.
    """
    order = np.argsort(group, kind="stable")
    within = np.diff(group[order]) == 0
    if np.median(np.diff(times[order])[within]) < _NONE:
        order, within = order[::-1], within[::-1]
    local, group = times[order], group[order]
    jumps = np.diff(local)
    step = np.median(jumps[within])
    if not _NONE < step <= _HOUR:
        return None
    hour = (local[:-1] + step).astype("M8[h]").astype(np.int64) % 24
    at_night = within & (hour <= 4)
    ends = at_night & (abs(jumps - step + _HOUR) < step / 2)
    starts = at_night & (abs(jumps - step - _HOUR) < step / 2) & (hour <= 3)
    # Clocks change on one day of a weekend in spring and autumn, and 4 to 9 months apart.
    days, months = (local[1:].astype(f"M8[{unit}]").astype(np.int64) for unit in "DM")
    ends &= np.isin(months % 12 + 1, (2, 3, 4, 9, 10, 11)) & ((days + 3) % 7 >= 4)
    if not ends.any():
        return None
    before_end = (days[np.argmax(ends)] - days) % 365.25
    starts &= (before_end > 120) & (before_end < 270) & ((days - days[np.argmax(ends)]) % 7 == 0)
    _, first = np.unique(days[starts | ends], return_index=True)
    to_summer = starts[starts | ends][first]
    moment = local[1:][starts | ends][first]
    last = np.searchsorted(moment, local, side="right") - 1
    summer = np.where(last < 0, ~to_summer[0], to_summer[last])
    for row in np.flatnonzero(ends).tolist():  # the first pass through the repeated hour
        passed = slice(max(0, row + 1 - int(_HOUR / step + 0.5)), row + 1)
        summer[passed] |= group[passed] == group[row]
    offsets = np.empty(len(times), dtype="m8[us]")
    offsets[order] = summer * _HOUR
    return offsets
