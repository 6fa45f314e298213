"""How often an arrow is right, against the probability that it was given.

    python benchmarks/reliability.py --data FOLDER [--systems 600] [--plot FILE]

The simulations are fresh draws from the judge's prior, put through the whole of `discover`. On the
real tables only the pairs whose label is `must` or `never` can be scored.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from known import judged, parts

import lagwise
from lagwise.show.style import new_figure

sys.path.append(str(Path(__file__).parents[1] / "training"))
from prior import FAMILIES, draw_system

CHANCE = "direction_probability"
EDGES = (0, 0.1, 0.4, 0.55, 0.9, 1)


def simulated(seed):
    rng = np.random.default_rng([2027, seed])
    weights = np.array([weight for _, weight in FAMILIES.values()])
    family = rng.choice(list(FAMILIES), p=weights / weights.sum())
    system = draw_system(family, rng)
    try:
        pairs = lagwise.discover(pd.DataFrame(system.values[:3000]), jobs=1, time="none").pairs
    except lagwise.LagwiseError:
        return None
    truth = system.drives[pairs.cause.astype(int), pairs.effect.astype(int)]
    return pairs.assign(right=truth)[["selected", CHANCE, "right"]].dropna()


def real(path):
    pairs = judged(path).query("verdict != ''")
    return pairs.assign(right=pairs.verdict == "must")[["selected", CHANCE, "right"]].dropna()


def draw(found, path):
    figure = new_figure(4.6, 4.2)
    axes = figure.add_subplot()
    axes.plot([0, 1], [0, 1], color="0.75", linewidth=1)
    for name, pairs in found.items():
        bins = pairs.groupby(pd.cut(pairs[CHANCE], EDGES, include_lowest=True), observed=True)
        share, count = bins.right.mean(), bins.size()
        error = np.sqrt(share * (1 - share) / count)
        axes.errorbar(bins[CHANCE].mean(), share, error, marker="o", capsize=2, label=name)
    axes.set(xlabel="direction_probability", ylabel="share that do drive (± 1 standard error)")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--systems", type=int, default=600)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    tables = parts(options.data)
    with ProcessPoolExecutor() as pool:
        found = {
            "Fresh simulations": pd.concat(pool.map(simulated, range(options.systems))),
            "Real, design": pd.concat(pool.map(real, tables["design"])),
            "Real, set aside": pd.concat(pool.map(real, tables["aside"])),
        }
    print("| Tables | Arrows | Right | Stated at 0.9 or more | Right of those |")
    print("|---|---|---|---|---|")
    for name, pairs in found.items():
        arrows = pairs[pairs.selected]
        sure = arrows[arrows[CHANCE] >= 0.9]
        print(
            f"| {name} | {len(arrows)} | {arrows.right.sum()} | {len(sure)} | {sure.right.sum()} |"
        )
    if options.plot:
        draw(found, options.plot)


if __name__ == "__main__":
    main()
