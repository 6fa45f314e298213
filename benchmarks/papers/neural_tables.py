"""What the scripts of the two neural papers share: their options, and Markdown tables."""

import argparse
from pathlib import Path
from statistics import fmean, stdev


def row(*cells):
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def spread(values):
    """The mean and the standard deviation."""
    if len(values) == 1:
        return f"{values[0]:.3f}"
    return f"{fmean(values):.3f} ± {stdev(values):.3f}"


def header(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def parser_for(description, tables):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--seeds", type=int, default=5, help="simulations for each cell")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--pictures", type=Path, help="the folder to draw the figures in")
    return parser


def run(parser, tables):
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name in options.only:
        tables[name](options)
