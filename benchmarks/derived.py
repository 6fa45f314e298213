"""Whether a link survives computed columns, filled rows and codes, over 20 tables of each kind.

python benchmarks/derived.py
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lagwise

TABLES = 20


def driven(seed: int) -> pd.DataFrame:
    """a drives b at lag 2, in 120, 300 or 1,000 rows."""
    shocks = np.random.default_rng(seed).normal(size=((120, 300, 1000)[seed % 3], 3))
    frame = pd.DataFrame(lfilter([1], [1, -0.6], shocks, axis=0), columns=list("abc"))
    return frame.assign(b=frame.b + 0.8 * frame.a.shift(2).fillna(0)).round(3)


def coded(seed: int) -> pd.DataFrame:
    rng, frame = np.random.default_rng(seed + TABLES), driven(seed)
    codes = rng.integers(0, 3 + seed % 5, len(frame))
    effect = np.resize([0, 1.2, -1, 0.8, -0.6], 7)[codes]
    return frame.assign(a=codes, b=np.roll(effect, 2) + rng.normal(size=len(frame)))


def interpolated(seed: int, name: str, others: int) -> pd.DataFrame:
    """a drives b at lag 1. One of them is seen every 3, 4 or 6 rows."""
    shocks = np.random.default_rng(seed).normal(size=(601, 2 + others))
    frame = pd.DataFrame(
        lfilter([1], [1, -0.9], shocks, axis=0), columns=list("abcd")[: 2 + others]
    )
    frame["b"] = lfilter([1], [1, -0.7], 0.5 * frame.a.shift(1).fillna(0) + shocks[:, 1])
    frame[name] = frame[name].where(frame.index % (3, 4, 6)[seed % 3] == 0).interpolate()
    return frame.round(3)


KINDS: dict[str, Callable[[int], pd.DataFrame]] = {
    "nothing added": driven,
    "total = a + c": lambda s: driven(s).assign(total=lambda f: f.a + f.c),
    "a rounded row mean": lambda s: driven(s).assign(m=lambda f: f.mean(axis=1).round(1 + s % 2)),
    "a shifted copy of a": lambda s: driven(s).assign(a_lag=lambda f: f.a.shift(1 + s % 4)),
    "a as 3 to 7 codes": coded,
    "a interpolated, 2 series": lambda s: interpolated(s, "a", 0),
    "b interpolated, 2 series": lambda s: interpolated(s, "b", 0),
    "a interpolated, 4 series": lambda s: interpolated(s, "a", 2),
    "b interpolated, 4 series": lambda s: interpolated(s, "b", 2),
}


def main() -> None:
    print("| Table | a → b found | Tables with a false link |\n|---|---|---|")
    for kind, make in KINDS.items():
        pairs = [lagwise.discover(make(seed), jobs=1).pairs for seed in range(TABLES)]
        links = [set(zip(p.cause[p.selected], p.effect[p.selected], strict=True)) for p in pairs]
        found = sum(("a", "b") in one for one in links)
        false = sum(bool(one - {("a", "b")}) for one in links)
        print(f"| {kind} | {found} of {TABLES} | {false} of {TABLES} |", flush=True)


if __name__ == "__main__":
    main()
