"""Series that copy a cause after a delay that is not constant.

The pairs and the group are those of Amornbunchornvej, Zheleva and Berger-Wolf (2021) and of
Zhou and Zhou (2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise import checks, limits
from lagwise.arrays import Floats
from lagwise.errors import SettingError
from lagwise.simulation.outcome import Influence, Simulation, propagate, spectral_radius

_BURN_IN = 100
_BASES = ("normal", "ar")
_NUISANCES = ("none", "random-walk", "trend", "variance-shift")

# Rows; then the first and last frozen row, and the row of the cause that they hold, from 1.
_PRESETS = {"zhou": (500, 200, 250, 180), "vltimecausality": (200, 110, 170, 100)}

# The processes of X and Y; None makes Y a follower of X.
_FAMILIES = {
    1: ("normal", None),
    2: ("normal", "normal"),
    3: ("ar", None),
    4: ("ar", "ar"),
    5: ("normal", "ar"),
}

# The followers that each effect of the group adds up.
_GROUP_EFFECTS = ((0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2))


def follower(
    rng: np.random.Generator,
    series: int,
    rows: int | None,
    *,
    family: int = 1,
    preset: str = "zhou",
    lag: int = 5,
    noise: float = 0.1,
    freeze: bool = True,
    exponential: bool = False,
    nuisance: str = "none",
    ar: float | Sequence[float] = 0.2,
    allow_unstable: bool = False,
) -> Simulation:
    """The pairs of Amornbunchornvej, Zheleva and Berger-Wolf (2021) and Zhou and Zhou (2024).

    A follower copies X after a delay, but for a while holds one value of X. Most rows have a fixed
    lag, so ordinary Granger tests do well here; `moving-lag` is harder.

    Parameters
    ----------
    family
        X is normal in 1, 2 and 5, and autoregressive in 3 and 4. Y follows X in 1 and 3, is normal
        in 2, and is autoregressive in 4 and 5.
    preset
        "zhou": 500 rows, with rows 200 to 250 frozen at X's row 180. "vltimecausality": 200 rows,
        110 to 170, and 100. Other `rows` stretch these.
    lag, noise
        The follower's delay, and the size of its noise.
    freeze
        False keeps the lag fixed.
    exponential
        Y follows exp(X).
    nuisance
        "none", "random-walk", "trend" or "variance-shift", for every series without a cause.
    ar
        The autoregressive coefficients, one for each lag.
    allow_unstable
        Permits explosive ones, such as Zhou and Zhou's printed [0.5, 1.2].
    """
    x_base, y_base = _FAMILIES[checks.whole("family", family, 1, len(_FAMILIES))]
    layout = _layout(preset, rows, freeze)
    lag = checks.whole("lag", lag, 1, limits.MAX_LAG)
    noise = checks.noise_level("noise", noise)
    exponential = checks.flag("exponential", exponential)
    source = _source(nuisance, ar, allow_unstable)

    x = source.draw(rng, x_base, lag + layout.rows)
    if y_base:
        y = source.draw(rng, y_base, layout.rows)
    else:
        y = layout.follow(rng, _exponential(x) if exponential else x, lag, noise)
    return Simulation.from_arrays(
        np.column_stack([x[lag:], y]),
        [] if y_base else [(0, 1, lag)],
        self_driven=[i for i, base in enumerate((x_base, y_base)) if source.has_memory(base)],
        names=("X", "Y"),
    )


def moving_lag(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    max_lag: int = 12,
    every: int = 50,
    noise: float = 0.5,
    base: str = "normal",
    nuisance: str = "none",
    ar: float | Sequence[float] = 0.2,
    allow_unstable: bool = False,
) -> Simulation:
    """Y follows X at a lag that is redrawn at intervals.

    Parameters
    ----------
    max_lag, every
        The lag is drawn from 1 to `max_lag`, after `every` rows.
    base
        What X is: "normal" or "ar".
    noise, nuisance, ar, allow_unstable
        As for `follower`.
    """
    max_lag = checks.whole("max_lag", max_lag, 1, limits.MAX_LAG)
    every = checks.whole("every", every, 1, limits.MAX_ROWS)
    noise = checks.noise_level("noise", noise)
    base = checks.choice("base", base, _BASES)
    source = _source(nuisance, ar, allow_unstable)

    steps = np.arange(rows)
    delays = rng.integers(1, max_lag + 1, rows // every + 1)[steps // every]
    x = source.draw(rng, base, max_lag + rows)
    y = x[max_lag + steps - delays] + rng.normal(0, noise, rows)
    return Simulation.from_arrays(
        np.column_stack([x[max_lag:], y]),
        [(0, 1, None)],
        self_driven=[0] if source.has_memory(base) else [],
        names=("X", "Y"),
        delays=delays,
    )


def group(
    rng: np.random.Generator,
    series: int,
    rows: int | None,
    *,
    base: str = "normal",
    preset: str = "zhou",
    lags: Sequence[int] = (5, 10, 13),
    noise: float = 0.1,
    sum_noise: float = 0.0,
    freeze: bool = True,
    shuffle: bool = False,
    nuisance: str = "none",
    ar: float | Sequence[float] = 0.2,
    allow_unstable: bool = False,
) -> Simulation:
    """Three causes X1 to X3, their followers Y1 to Y3, and the sums Y12, Y13, Y23 and Y123.

    There are twelve links. The graph is that of the VLTimeSeriesCausality package; Zhou and Zhou's
    is assumed to be the same.

    Parameters
    ----------
    lags
        Of the three followers. Search at least as far as the longest.
    sum_noise
        At 0 the seven effects are exactly collinear.
    shuffle
        Reorders the columns.
    base, preset, noise, freeze, nuisance, ar, allow_unstable
        As for `follower` and `moving-lag`.
    """
    base = checks.choice("base", base, _BASES)
    layout = _layout(preset, rows, freeze)
    lags = [checks.whole("lags", lag, 1, limits.MAX_LAG) for lag in checks.several("lags", lags, 3)]
    noise = checks.noise_level("noise", noise)
    sum_noise = checks.noise_level("sum_noise", sum_noise)
    source = _source(nuisance, ar, allow_unstable)

    causes = [source.draw(rng, base, lag + layout.rows) for lag in lags]
    followers = [layout.follow(rng, x, lag, noise) for x, lag in zip(causes, lags, strict=True)]
    sums = [
        sum(followers[i] for i in members) + rng.normal(0, sum_noise, layout.rows)
        for members in _GROUP_EFFECTS[3:]
    ]
    effect_names = ["Y" + "".join(str(i + 1) for i in members) for members in _GROUP_EFFECTS]
    simulation = Simulation.from_arrays(
        np.column_stack([x[-layout.rows :] for x in causes] + followers + sums),
        [(i, 3 + j, lags[i]) for j, members in enumerate(_GROUP_EFFECTS) for i in members],
        self_driven=range(3) if source.has_memory(base) else (),
        names=["X1", "X2", "X3", *effect_names],
    )
    if checks.flag("shuffle", shuffle):
        return replace(simulation, data=simulation.data.iloc[:, rng.permutation(series)])
    return simulation


@dataclass(frozen=True)
class _Layout:
    """The length of a follower, the rows in which it is frozen, and the cause's row it holds."""

    rows: int
    frozen: slice
    anchor: int

    def follow(self, rng: np.random.Generator, cause: Floats, lag: int, noise: float) -> Floats:
        """The follower of a cause that starts `lag` rows before it."""
        values = cause[: self.rows] + rng.normal(0, noise, self.rows)
        values[self.frozen] = cause[lag + self.anchor]
        return values


def _layout(preset: str, rows: int | None, freeze: bool) -> _Layout:
    """A preset's layout, stretched in proportion where another length is asked for."""
    length, *marks = _PRESETS[checks.choice("preset", preset, _PRESETS)]
    rows = rows or length
    first, last, anchor = (mark * rows // length for mark in marks)
    frozen = slice(max(first - 1, anchor), last) if checks.flag("freeze", freeze) else slice(0)
    return _Layout(rows, frozen, anchor - 1)


@dataclass(frozen=True)
class _Source:
    """How a series without a cause is drawn."""

    nuisance: str
    coefficients: list[float]
    stable: bool

    def has_memory(self, base: str | None) -> bool:
        is_autoregressive = base == "ar" and any(self.coefficients)
        return is_autoregressive or (base is not None and self.nuisance == "random-walk")

    def draw(self, rng: np.random.Generator, base: str, rows: int) -> Floats:
        # An unstable process has no steady state to wait for.
        values = rng.standard_normal((rows + _BURN_IN * self.stable, 1))
        if self.nuisance == "variance-shift":
            values[-(rows // 2) :] *= 3
        if base == "ar":
            propagate(values, [Influence(0, 0, i + 1, c) for i, c in enumerate(self.coefficients)])
        drawn = values[-rows:, 0]
        if not (np.abs(drawn) < 1e300).all():
            raise SettingError("This unstable autoregression overflows. Ask for fewer rows.")
        if self.nuisance == "trend":
            return drawn + np.linspace(0, 10, rows)
        return drawn.cumsum() if self.nuisance == "random-walk" else drawn


def _source(nuisance: str, ar: float | Sequence[float], allow_unstable: bool) -> _Source:
    coefficients = [checks.number("ar", value, -100, 100) for value in checks.several("ar", ar)]
    stable = spectral_radius(coefficients) < 1 - 1e-9
    if not (checks.flag("allow_unstable", allow_unstable) or stable):
        raise SettingError(
            f"ar={coefficients} is unstable, so the series would explode. Choose smaller "
            "coefficients or nuisance=random-walk, or set allow_unstable=true."
        )
    return _Source(checks.choice("nuisance", nuisance, _NUISANCES), coefficients, stable)


def _exponential(values: Floats) -> Floats:
    if values.max() > 700:
        raise SettingError("exponential overflows on a cause this large. Use a stationary one.")
    return np.exp(values)
