"""False alarms and power on four independent series that share a nuisance.

python benchmarks/calibration.py [--tables 200] [--tools auto,granger,statsmodels,pcmci]
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from peers import TOOLS

import lagwise
from lagwise.simulation import NUISANCES

PEER_MAX_LAG = 5


def verdicts(tool, table):
    if tool not in TOOLS:
        return lagwise.discover(table, tool, jobs=1).matrix("selected").to_numpy().copy()
    # The peers get the trials stacked, as a user's file would have them.
    values = table.drop(columns="trial", errors="ignore").to_numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return TOOLS[tool](values, PEER_MAX_LAG)[1]
        except (np.linalg.LinAlgError, ValueError):
            return np.zeros((4, 4), dtype=bool)


def one_trial(tool, nuisance, seed):
    """A false link with none planted; a false link beside a planted one; the planted one."""
    null, planted = (
        verdicts(tool, lagwise.simulate("independent", nuisance=nuisance, link=link, seed=s).data)
        for link, s in ((0.0, 2 * seed), (0.4, 2 * seed + 1))
    )
    return null.any(), planted.sum() > planted[0, 1], planted[0, 1]


def mixed_links(tables, first_seed):
    systems = (lagwise.simulate("mixed", rows=1000, seed=first_seed + k) for k in range(tables))
    scores = [lagwise.score(lagwise.discover(system.data), system) for system in systems]
    for figure in ("false_discovery_rate", "recall", "auroc"):
        print(f"mixed, 20 × 1,000: {figure} {np.mean([getattr(s, figure) for s in scores]):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="for each nuisance")
    parser.add_argument("--peer-tables", type=int, default=50)
    parser.add_argument("--tools", default="auto,granger,statsmodels,pcmci")
    parser.add_argument("--seed", type=int, default=100_000)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    tools = options.tools.split(",")

    def print_row(name, shares):
        cells = (" / ".join(f"{100 * share:.1f}" for share in tool) for tool in shares)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    print(
        "Per cent of tables: false link, none planted / false link, one planted / planted found\n"
    )
    print(f"| Nuisance | {' | '.join(tools)} |\n|---|{'---|' * len(tools)}")
    rows = []
    with Parallel(options.jobs) as parallel:
        for number, nuisance in enumerate(NUISANCES):
            first, shares = options.seed + 1000 * number, []
            for tool in tools:
                seeds = range(
                    first, first + (options.peer_tables if tool in TOOLS else options.tables)
                )
                shares.append(
                    np.mean(parallel(delayed(one_trial)(tool, nuisance, s) for s in seeds), 0)
                )
            print_row(nuisance, shares)
            rows.append(shares)
    print_row("**all**", np.mean(rows, axis=0))
    print()
    mixed_links(max(options.tables // 10, 1), options.seed)


if __name__ == "__main__":
    main()
