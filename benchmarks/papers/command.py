"""The command line and the Markdown tables that the papers' scripts share."""

import argparse
from pathlib import Path


def print_row(*cells, header=False):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells))


def run(tables, description, runs, seed):
    """Print the tables that are asked for. Each takes the options, which include `seeds`."""
    named = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--table", choices=named, nargs="+", default=list(named))
    parser.add_argument("--runs", type=int, default=runs, help="data sets for each cell")
    parser.add_argument("--seed", type=int, default=seed, help="the first seed")
    parser.add_argument("--folds", type=int, default=10, help="of a forecast")
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("--pictures", type=Path, help="a folder for the figures")
    options = parser.parse_args()
    options.seeds = range(options.seed, options.seed + options.runs)
    if options.pictures:
        options.pictures.mkdir(parents=True, exist_ok=True)
    for name in options.table:
        named[name](options)
        print()
