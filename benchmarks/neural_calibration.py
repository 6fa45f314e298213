"""The neural methods' held-out test on independent series, ten tables for each seed.

python benchmarks/neural_calibration.py [--seeds N] [--methods NAME ...]
"""

import numpy as np
import pandas as pd
from papers.neural_tables import header, parser_for, row, run

import lagwise

METHODS = ("var-lasso", "cmlp", "clstm", "gcgan", "crvae", "tcdf")


def calibration(options):
    nuisances = ("none", "random-walk", "trend", "season", "volatility")
    seeds = range(10 * options.seeds.start, 10 * options.seeds.stop)
    tables = [
        lagwise.simulate("independent", nuisance=nuisances[seed % 5], seed=seed).data
        for seed in seeds
    ]
    header("Independent series", "Tables", "With a link", "Pairs with p ≤ 0.05", "p ≤ 0.01")
    for name in options.methods:
        found = [lagwise.discover(table, name).pairs for table in tables]
        p_values = pd.concat(found).p_value
        shares = (f"{np.mean(p_values <= level):.1%}" for level in (0.05, 0.01))
        row(f"`{name}`", len(tables), sum(pairs.selected.any() for pairs in found), *shares)


if __name__ == "__main__":
    tables = {"calibration": calibration}
    parser = parser_for(__doc__, tables)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    run(parser, tables)
