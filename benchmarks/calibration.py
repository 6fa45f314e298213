"""False alarms and power on four independent series that share a nuisance.

python benchmarks/calibration.py [--tables 200] [--tools auto,granger,statsmodels,pcmci]

statsmodels is also run on z-scores, as a careful user would; PCMCI standardises by itself. A
table on which a peer crashes is left out of its rates, and counted.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from peers import TOOLS

import lagwise
from lagwise.simulation import NUISANCES

PEER_MAX_LAG = 5
Z_SCORED = ", z-scored"
CRASHED = (np.nan, np.nan, np.nan)


def verdicts(tool, table):
    peer = tool.removesuffix(Z_SCORED)
    if peer not in TOOLS:
        return lagwise.discover(table, tool, jobs=1).matrix("selected").to_numpy().copy()
    # The peers get the trials stacked, as a user's file would have them.
    values = table.drop(columns=["trial", "time"], errors="ignore").to_numpy()
    if peer != tool:
        values = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return TOOLS[peer](values, PEER_MAX_LAG)[1]


def one_trial(tool, nuisance, rows, seed):
    """A false link with none planted; a false link beside a planted one; the planted one."""
    simulate = partial(lagwise.simulate, "independent", nuisance=nuisance, rows=rows)
    tables = [simulate(link=0.0, seed=2 * seed).data, simulate(link=0.4, seed=2 * seed + 1).data]
    try:
        null, planted = (verdicts(tool, table) for table in tables)
    except (np.linalg.LinAlgError, ValueError):
        if tool.removesuffix(Z_SCORED) not in TOOLS:
            raise
        return CRASHED
    return null.any(), planted.sum() > planted[0, 1], planted[0, 1]


def cell(outcomes):
    crashed = np.isnan(outcomes[:, 0])
    if crashed.all():
        return "crashed"
    rates = "/".join(f"{100 * share:.0f}" for share in outcomes[~crashed].mean(axis=0))
    return f"{rates} ({crashed.sum()} crashed)" if crashed.any() else rates


def mixed_links(tables, first_seed):
    systems = (lagwise.simulate("mixed", rows=1000, seed=first_seed + k) for k in range(tables))
    scores = [lagwise.score(lagwise.discover(system.data), system) for system in systems]
    figures = ("false_discovery_rate", "recall", "auroc")
    means = (f"{name} {np.mean([getattr(s, name) for s in scores]):.3f}" for name in figures)
    print(f"`mixed`, 20 × 1,000: {', '.join(means)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="for each nuisance")
    parser.add_argument("--peer-tables", type=int, default=50)
    parser.add_argument("--mixed-tables", type=int, default=20)
    parser.add_argument("--tools", default="auto,granger,statsmodels,pcmci")
    parser.add_argument("--nuisances", default=",".join(NUISANCES))
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--seed", type=int, default=100_000)
    parser.add_argument("--jobs", type=int, help="by default, all cores")
    options = parser.parse_args()
    tools = [
        tool + variant
        for tool in options.tools.split(",")
        for variant in (("", Z_SCORED) if tool == "statsmodels" else ("",))
    ]

    def print_row(name, outcomes):
        print(f"| {name} | {' | '.join(map(cell, outcomes))} |", flush=True)

    print("Per cent of tables: false link, none planted / false link, one planted / planted found")
    print(f"\n| Nuisance | {' | '.join(tools)} |\n|---|{'---|' * len(tools)}")
    rows = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for nuisance in options.nuisances.split(","):
            first, row = options.seed + 1000 * NUISANCES.index(nuisance), []
            for tool in tools:
                is_peer = tool.removesuffix(Z_SCORED) in TOOLS
                seeds = range(first, first + (options.peer_tables if is_peer else options.tables))
                trials = pool.map(partial(one_trial, tool, nuisance, options.rows), seeds)
                row.append(np.array(list(trials), dtype=float))
            print_row(f"`{nuisance}`", row)
            rows.append(row)
    print_row("**all**", [np.concatenate(column) for column in zip(*rows, strict=True)])
    if options.mixed_tables:
        print()
        mixed_links(options.mixed_tables, options.seed)


if __name__ == "__main__":
    main()
