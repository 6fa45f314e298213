"""What is asked of `lagwise.effects`, checked before any work is done."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.engine.question import Names, as_list, require_whole
from lagwise.errors import SettingError
from lagwise.io.panel import Clock
from lagwise.io.time.spacing import SECONDS

MOST_STEPS = 1000
_RHYTHMS = {
    "delta": (1.0, 4.0),
    "theta": (4.0, 8.0),
    "alpha": (8.0, 13.0),
    "beta": (13.0, 30.0),
    "gamma": (30.0, 100.0),
}
# Business cycles last from a year and a half to eight years (Baxter and King, 1999).
_CYCLES_PER_YEAR = {"long run": (0.0, 1 / 8), "business cycle": (1 / 8, 1 / 1.5)}


@dataclass(frozen=True, eq=False)
class EffectsQuestion:
    """The arguments of `lagwise.effects` that do not concern the search for links."""

    cause: Names = None
    steps: int = 20
    size: float | str = 1.0
    order: Names = None
    bands: Mapping[str, tuple[float, float]] | None = None
    rate: float | None = None
    hold: Any = None
    history: Any = None
    start: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("cause", "order"):
            object.__setattr__(self, name, as_list(getattr(self, name)))
        require_whole("steps", self.steps, least=1, most=MOST_STEPS)
        require_whole("seed", self.seed, least=0)
        if self.size != "sd" and not (_is_finite(self.size) and self.size):
            raise SettingError(f"size must be a number other than 0, or 'sd', not {self.size!r}.")
        if self.rate is not None and not (_is_finite(self.rate) and self.rate > 0):
            raise SettingError(f"rate is the rows in a second, such as 250, not {self.rate!r}.")
        if not isinstance(self.bands, Mapping | None):
            raise SettingError("bands maps a name to two frequencies, as in {'alpha': (8, 13)}.")
        for name, ends in (self.bands or {}).items():
            two = as_list(ends)
            if not (len(two) == 2 and all(map(_is_finite, two)) and 0 <= two[0] < two[1]):
                raise SettingError(
                    f"The band {name!r} needs two frequencies, the lower first, not {ends!r}."
                )
        self.held_paths()

    def held_paths(self) -> dict[Any, Floats]:
        """Each held series' value at steps 1 and on; NaN where it is free."""
        if self.hold is None:
            return {}
        if not hasattr(self.hold, "items"):
            raise SettingError("hold maps a series to a value or a path, as in {'rate': [4, 5]}.")
        paths = {}
        for name, values in self.hold.items():
            try:
                path = np.asarray(values, dtype=float)
            except (TypeError, ValueError):
                path = np.full(1, np.inf)
            if path.ndim > 1 or not 0 < path.size <= self.steps or np.isinf(path).any():
                raise SettingError(
                    f"Hold {name!r} at a number, or at a list of up to {self.steps}, one a step."
                )
            paths[name] = np.full(self.steps, np.nan)
            paths[name][: len(path) if path.ndim else self.steps] = path
        return paths

    def hertz(self, clock: Clock | None) -> float | None:
        """The rows in a second, if they are given or the clock counts seconds."""
        if self.rate is None and clock is not None and SECONDS.get(clock.unit, np.inf) <= 1:
            return 1 / (clock.size * SECONDS[clock.unit])
        return self.rate

    def named_bands(self, clock: Clock | None) -> dict[str, tuple[float, float]]:
        """The user's bands or the usual ones, and "all", cut at the highest frequency there is."""
        hertz, bands = self.hertz(clock), dict(self.bands or {})
        highest = (hertz or 1.0) / 2
        if beyond := [name for name, (low, _) in bands.items() if low >= highest]:
            unit = "hertz" if hertz else "cycles per row (give rate= for hertz)"
            raise SettingError(
                f"The band {beyond[0]!r} lies above the highest frequency, {highest:g} {unit}."
            )
        if self.bands is None and hertz and highest >= _RHYTHMS["beta"][1]:
            bands = {name: ends for name, ends in _RHYTHMS.items() if ends[0] < highest}
        elif self.bands is None and not hertz and clock and clock.unit in ("month", "quarter"):
            years = clock.size * SECONDS[clock.unit] / SECONDS["year"]
            bands = {k: (low * years, high * years) for k, (low, high) in _CYCLES_PER_YEAR.items()}
        bands.setdefault("all", (0.0, highest))
        return {
            name: (float(low), min(float(high), highest)) for name, (low, high) in bands.items()
        }


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
