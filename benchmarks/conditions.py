"""Masks, trials that differ, and contrasts: how often each finds the truth, and what is not there.

python benchmarks/conditions.py [TABLES [FIRST:LAST]]

FIRST:LAST runs some of the cases, counted from 0 as in a slice.
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lagwise


def pair(rng, slope, rows, lag=1, memory=0.4):
    """x → y with a slope for each row, and two bystanders."""
    shocks = rng.standard_normal((4, rows + 50))
    x, a, b = lfilter([1], [1, -memory], shocks[:3])
    push = np.r_[np.zeros(50), np.broadcast_to(slope, rows)] * np.roll(x, lag)
    y = lfilter([1], [1, -memory], push + shocks[3])
    return pd.DataFrame({"x": x, "y": y, "a": a, "b": b})[50:]


def subjects(rng, slopes, conditions=None, rows=200, names=None, **shape):
    names = range(len(slopes)) if names is None else names
    parts = [
        pair(rng, slope, rows, **shape).assign(subject=f"s{name}", time=np.arange(rows))
        for name, slope in zip(names, slopes, strict=True)
    ]
    table = pd.concat(parts, ignore_index=True)
    return table if conditions is None else table.assign(condition=np.repeat(conditions, rows))


def has_link(table):
    return ("x", "y") in set(zip(table.cause, table.effect, strict=True))


def seasonal(rng, months):
    dates = pd.date_range("1950-01", periods=864, freq="MS")
    table = pair(rng, 0.5 * dates.month.isin([12, 1, 2]), len(dates), lag=4).set_axis(dates)
    links = lagwise.discover(table, where=f"month={months}", jobs=1).links
    return has_link(links[links.lag == 4] if months == "12,1,2" else links)


def contrast(rng, first, second, paired=False):
    groups = np.repeat(["A", "B"], 20 if paired else 10)
    slopes = rng.normal(np.where(groups == "A", first, second), 0.2)
    table = subjects(rng, slopes, groups, names=[*range(20)] * 2 if paired else None)
    links = lagwise.contrast(table, by="condition", trial="subject", jobs=1).links
    return len(links) > 0 if first == second else has_link(links)


def contrast_of_rows(rng, first, second):
    state = np.arange(1000) // 50 % 2
    table = pair(rng, np.where(state, second, first), 1000).assign(
        state=np.array(["A", "B"])[state]
    )
    links = lagwise.contrast(table, by="state", jobs=1).links
    return len(links) > 0 if first == second else has_link(links)


def pooled(rng, slopes, **options):
    shape = {name: options.pop(name) for name in ("rows", "memory") if name in options}
    table = subjects(rng, slopes, **shape)
    return lagwise.discover(table, trial="subject", jobs=1, **options).links


def varying(links):
    return links[links.varies]


CASES = {
    "A winter link at lag 4 is found with the winter mask": lambda r: seasonal(r, "12,1,2"),
    "It is found with the summer mask (wrong)": lambda r: seasonal(r, "6,7,8"),
    "10 + 10 subjects, all 0.4 ± 0.2: any difference (wrong)": lambda r: contrast(r, 0.4, 0.4),
    "10 + 10 subjects, 0.6 against 0.1, ± 0.2: found": lambda r: contrast(r, 0.6, 0.1),
    "20 subjects in both, all 0.4 ± 0.2: any difference (wrong)": lambda r: contrast(
        r, 0.4, 0.4, True
    ),
    "20 subjects in both, 0.6 against 0.1, ± 0.2: found": lambda r: contrast(r, 0.6, 0.1, True),
    "Blocks of rows, both 0.4: any difference (wrong)": lambda r: contrast_of_rows(r, 0.4, 0.4),
    "Blocks of rows, 0.4 against 0.1: found": lambda r: contrast_of_rows(r, 0.4, 0.1),
    "10 subjects at +0.5 and 10 at -0.5: found, and varies": lambda r: has_link(
        varying(pooled(r, [0.5, -0.5] * 10))
    ),
    "0.5 in 2 of 20 subjects: found, and varies": lambda r: has_link(
        varying(pooled(r, [0.5] * 2 + [0] * 18))
    ),
    "The same, by the population test: found (wrong)": lambda r: has_link(
        pooled(r, [0.5] * 2 + [0] * 18, population=True)
    ),
    "0.4 in all 20: any link varies (wrong)": lambda r: len(varying(pooled(r, [0.4] * 20))) > 0,
    "The same in 50 slow trials of 25 rows (wrong)": lambda r: (
        len(varying(pooled(r, [0.4] * 50, rows=25, memory=0.9))) > 0
    ),
}

if __name__ == "__main__":
    tables = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print(f"| Case | Share of {tables} tables |\n|---|---|")
    first, last = map(int, sys.argv[2].split(":")) if len(sys.argv) > 2 else (0, len(CASES))
    for name, case in list(CASES.items())[first:last]:
        share = np.mean([case(np.random.default_rng(1000 + seed)) for seed in range(tables)])
        print(f"| {name} | {share:.0%} |", flush=True)
