"""Units that change with the size of a number, as in 905 MiB and 1.13 GiB."""

import re
from collections.abc import Sequence

_DURATIONS = {
    **{"ns": 1e-9, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60},
    **{"h": 3600, "hour": 3600, "d": 86_400, "day": 86_400, "week": 604_800, "year": 31_536_000},
}
_PREFIXES = {
    **{"": 1, "n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "k": 1e3, "K": 1e3},
    **{"M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12},
    **{f"{letter}i": 1024 ** (power + 1) for power, letter in enumerate("KMGTP")},
}


def unit_sizes(units: Sequence[str]) -> list[float] | None:
    """The size of each unit, if all measure one thing."""
    units = [unit.replace(" ", "") for unit in units]
    singular = [re.sub(r"(?<=\w{3})s$", "", unit) for unit in units]
    if all(unit in _DURATIONS for unit in singular):
        return [_DURATIONS[unit] for unit in singular]
    shortest = min(units, key=len)
    for base in (shortest[cut:] for cut in range(len(shortest) + 1)):
        prefixes = [unit.removesuffix(base) if unit.endswith(base) else "?" for unit in units]
        # Alone, a small prefix is as likely a unit or a flag: m for metres or for millions.
        if all(one in _PREFIXES and (base or _PREFIXES[one] >= 1) for one in prefixes):
            return [_PREFIXES[prefix] for prefix in prefixes]
    return None
