"""Whether the responses of real tables' sure links agree with local projections (Jordà, 2005).

    python benchmarks/projections.py --data FOLDER [--part design] [--verbose]

A projection regresses the effect's sum over the coming rows on the cause, given the calendar and
the past of every series. It needs no model of the dynamics, so it is noisy but has little bias.
Only links whose projection is three standard errors from 0 are compared.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from known import parts, print_rows

import lagwise

STEPS, LAGS, HARMONICS, CLEAR = (2, 12), 8, 3, 3.0


def calendar(panel):
    """A line, and the harmonics of each of the clock's cycles that the table holds twice."""
    periods = panel.clock.periods if panel.clock else ()
    rates = [
        k / p for p in periods for k in range(1, HARMONICS + 1) if 2 * k < p < panel.n_rows / 2
    ]
    angles = 2 * np.pi * np.outer(panel.steps, rates)
    return np.c_[np.ones(panel.n_rows), panel.steps / panel.n_rows, np.sin(angles), np.cos(angles)]


def projection(panel, table, cause, effect, earlier, steps):
    """The slope and its Newey-West error. The `earlier` series move before the cause does."""
    lags = range(1, min(LAGS, len(table) // 10 // table.shape[1]) + 1)
    known = table.loc[:, table.notna().mean() > 0.8].ffill()
    given = [known.filter(earlier), *(known.shift(lag) for lag in lags), calendar(panel)]
    summed = table[effect].rolling(steps + 1).sum().shift(-steps)
    fit = sm.OLS(summed.to_numpy(), np.column_stack([table[cause], *given]), missing="drop").fit(
        method="pinv", cov_type="HAC", cov_kwds={"maxlags": 2 * steps}
    )
    return fit.params[0], fit.bse[0]


def compared(path):
    panel, labels = lagwise.read(path), pd.read_csv(path.with_suffix(".known.csv"))
    table = panel.to_frame().select_dtypes("number")
    result = lagwise.discover(path, jobs=1)
    sure = result.links.merge(labels[labels.verdict == "must"])
    sure = sure[
        sure[["cause", "effect"]].isin([*table.columns[table.notna().mean() > 0.8]]).all(axis=1)
    ]
    if panel.n_trials > 1 or sure.empty:
        return
    found = lagwise.effects(result, cause=sure.cause.unique().tolist(), steps=max(STEPS)).responses
    found = found.set_index(["cause", "effect", "step"])
    suffix = "_if_first" * ("summed_if_first" in found)
    profiles = result.details["lag_profiles"]
    for cause, effect in zip(sure.cause, sure.effect, strict=True):
        earlier = profiles.cause[(profiles.effect == cause) & (profiles.lag == 0)].tolist()
        for steps in STEPS:
            slope, error = projection(panel, table, cause, effect, earlier, steps)
            names = [name + suffix for name in ("summed", "summed_low", "summed_high")]
            summed, low, high = found.loc[(cause, effect, steps), names]
            if abs(slope) > CLEAR * error:
                yield path.stem, cause, effect, steps, summed, low, high, slope, error


def summary(links):
    apart, margin = (links.summed - links.slope).abs(), (links.high - links.low) / 2
    return {
        "Links": len(links),
        "Same sign": np.count_nonzero(links.summed * links.slope > 0),
        "Agree": np.count_nonzero(apart < np.hypot(margin, 1.96 * links.error)),
        "Median difference": f"{(apart / links.slope.abs()).median():.0%}",
        "Median ratio": f"{(links.summed / links.slope).median():.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--part", default="design,aside")
    parser.add_argument("--verbose", action="store_true", help="list each link")
    options = parser.parse_args()
    columns = ["table", "cause", "effect", "steps", "summed", "low", "high", "slope", "error"]
    titles, rows = {"design": "Design", "aside": "Set aside"}, {}
    for part in options.part.split(","):
        found = [row for path in parts(options.data)[part] for row in compared(path)]
        links = pd.DataFrame(found, columns=columns)
        if options.verbose:
            print(links.assign(ratio=links.summed / links.slope).to_string(float_format="%.3g"))
        for steps, own in links.groupby("steps"):
            rows[f"{titles[part]}, {steps} steps"] = summary(own)
    print_rows("Tables", rows)


if __name__ == "__main__":
    main()
