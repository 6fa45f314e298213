"""Zhou and Zhou's (2024) simulation, and sweeps that show where aligning the delay pays.

python benchmarks/entropy_paper.py [--table pairs|group|max_lag|noise|lag_range] [--runs N]
                                   [--seed N] [--pictures FOLDER]
"""

import argparse
from pathlib import Path

import pandas as pd
from entropy_checks import draws, print_row, shares

import lagwise
from lagwise.show.style import new_figure
from lagwise.simulation import roc_curve


def rivals(max_lag):
    """Every method gets the same range of lags."""
    return {
        "Granger": lagwise.PairwiseGranger(order=max_lag, robust=False),
        "TE": lagwise.TE(),
        "VL-TE": lagwise.VLTE(),
        "PAAVL-TE": lagwise.PAAVLTE(),
        "PAAVL-TE, compression 2": lagwise.PAAVLTE(compression=2),
        "PAAVL-TE, compression 5": lagwise.PAAVLTE(compression=5),
        "PAAVL-TE, the paper's rules": lagwise.PAAVLTE(
            compression=5, alignment="dtw", rule="ratio", whiten=False
        ),
    }


def families(seeds):
    """The five families of pairs. Each pair has a seed of its own."""
    return [
        lagwise.simulate("follower", family=family, seed=5 * seed + family)
        for family in range(1, 6)
        for seed in seeds
    ]


def pooled(method, simulations, max_lag):
    """The pairs and the truth of all the simulations, as if they were one table."""

    def numbered(table, number):
        return table.assign(cause=table.cause + f".{number}", effect=table.effect + f".{number}")

    found = [lagwise.discover(s.data, method, max_lag=max_lag, jobs=1).pairs for s in simulations]
    return [
        pd.concat([numbered(table, k) for k, table in enumerate(tables)], ignore_index=True)
        for tables in (found, [simulation.truth for simulation in simulations])
    ]


def score_table(title, simulations, max_lag, axes=None):
    print_row(title, "AUC", "Precision", "Recall", "F1", header=True)
    for name, method in rivals(max_lag).items():
        found, truth = pooled(method, simulations, max_lag)
        score = lagwise.score(found, truth)
        figures = (score.auroc, score.precision, score.recall, score.f1)
        print_row(name, *(f"{figure:.2f}" for figure in figures))
        if axes is not None:
            axes.plot(*roc_curve(found, truth).to_numpy().T, label=name, linewidth=1.3)
            axes.set_title(title, fontsize=10)
    print()


def pairs(seeds, pictures):
    figure = new_figure(8.5, 3)
    left, right = figure.subplots(1, 2, sharey=True)
    score_table("Five families", families(seeds), 12, left)
    moving = draws("moving-lag", range(2 * seeds[0], 2 * seeds[-1] + 2), noise=1.5)
    unrelated = [s for s in families(seeds) if not len(s.truth)]
    score_table("Moving lag, noise 1.5", [*moving.values(), *unrelated], 12, right)
    left.set(xlabel="false positive rate", ylabel="true positive rate")
    right.set(xlabel="false positive rate")
    figure.legend(*left.get_legend_handles_labels(), loc="outside right", frameon=False, fontsize=9)
    if pictures:
        figure.savefig(pictures / "entropy_roc.png", dpi=90)


def group(seeds, pictures):
    score_table("Group graph", list(draws("group", seeds, shuffle=True).values()), 15)


def max_lag(seeds, pictures):
    """A pair is right if both of its directions are."""
    reaches, simulations = (3, 6, 12, 24), families(seeds)
    print_row("Pairs right, by `max_lag`", *reaches, header=True)
    for name in rivals(1):
        cells = []
        for reach in reaches:
            found, truth = pooled(rivals(reach)[name], simulations, reach)
            right = found.selected == found.cause.isin(truth.cause)
            cells.append(f"{right.groupby(found.cause.str[1:]).all().mean():.0%}")
        print_row(name, *cells)


def sweep(title, columns, seeds):
    """`columns` holds the settings of `moving-lag` for each column."""
    print_row(title, *columns, header=True)
    for name in ("Granger", "TE", "VL-TE", "VL-Granger"):
        cells = []
        for settings in columns.values():
            reach = settings.get("max_lag", 12)
            method = (rivals(reach) | {"VL-Granger": lagwise.VLGranger()})[name]
            simulations = draws("moving-lag", range(3 * seeds[0], 3 * seeds[-1] + 3), **settings)
            cells.append(f"{shares(method, simulations, max_lag=reach)[0]:.0%}")
        print_row(name, *cells)


def noise(seeds, pictures):
    sweep("Found, by noise (lags to 12)", {sd: {"noise": sd} for sd in (0.5, 1, 1.5, 2, 3)}, seeds)


def lag_range(seeds, pictures):
    columns = {reach: {"max_lag": reach, "noise": 1.5} for reach in (1, 3, 12, 24, 48)}
    sweep("Found, by range of lags (noise 1.5)", columns, seeds)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (pairs, group, max_lag, noise, lag_range)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables)
    parser.add_argument("--runs", type=int, default=15, help="data sets in each family")
    parser.add_argument("--seed", type=int, default=10_000)
    parser.add_argument("--pictures", type=Path)
    options = parser.parse_args()
    for name in [options.table] if options.table else tables:
        tables[name](range(options.seed, options.seed + options.runs), options.pictures)
        print()
