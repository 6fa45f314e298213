"""How often `bayes-net` finds the exact lagged graph, and how often it invents a link.

python benchmarks/bayes_accuracy.py [--table recovery|binned|independent] [--runs N] [--seed N]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lagwise
from lagwise.simulation.systems.independent import NUISANCES

METHODS = {"default": lagwise.BayesNet(), "`confirm=False`": lagwise.BayesNet(confirm=False)}
NETWORKS = {
    "Complete": {},
    "20% of cells missing": {"missing": 0.2},
    "With an XOR, three states": {"xor": True},
    "With an XOR, two states": {"xor": True, "states": 2, "parents": 0},
    "With an XOR, 20% missing": {"xor": True, "missing": 0.2},
}


def triples(table):
    return set(zip(table.cause, table.effect, table.lag, strict=True))


def recovery(seeds):
    print("| 8 series × 3,000 rows | " + " | ".join(METHODS) + " |\n|---|---|---|")
    for title, settings in NETWORKS.items():
        exact = dict.fromkeys(METHODS, 0)
        for seed in seeds:
            simulation = lagwise.simulate("discrete", seed=seed, **settings)
            for name, method in METHODS.items():
                result = lagwise.discover(simulation.data, method, jobs=1)
                exact[name] += triples(result.lags) == triples(simulation.truth)
        print_row(title, exact, seeds)


def binned(seeds):
    """A chain x → y → z of persistent numbers, in which bins let x show through y."""
    print("| 3 series × 10,000 rows | " + " | ".join(METHODS) + " |\n|---|---|---|")
    exact = dict.fromkeys(METHODS, 0)
    for seed in seeds:
        x, y, z = np.random.default_rng(seed).standard_normal((3, 10_000))
        x = lfilter([1], [1, -0.9], x)
        y = np.roll(x, 1) + y / 2
        table = pd.DataFrame({"x": x, "y": y, "z": np.roll(y, 1) + z / 2})
        for name, method in METHODS.items():
            found = triples(lagwise.discover(table, method, jobs=1).lags)
            exact[name] += found == {("x", "y", 1), ("y", "z", 1)}
    print_row("A binned chain", exact, seeds)


def persistent(seed):
    noise = np.random.default_rng(seed).standard_normal((3000, 4))
    return pd.DataFrame(lfilter([1], [1, -0.97], noise, axis=0))


def nuisance(name, rows):
    return lambda seed: lagwise.simulate("independent", nuisance=name, rows=rows, seed=seed).data


def chains(**settings):
    return lambda seed: lagwise.simulate("discrete", parents=0, seed=seed, **settings).data


INDEPENDENT = {
    "Three states, 8 × 3,000": chains(),
    "Three states, 20% missing": chains(missing=0.2),
    "Two states, 8 × 3,000": chains(states=2),
    "Autoregressions of 0.97, 4 × 3,000": persistent,
    **{f"`{name}`, 4 × 400": nuisance(name, 400) for name in NUISANCES},
    **{f"`{name}`, 4 × 3,000": nuisance(name, 3000) for name in ("season", "volatility")},
}


def independent(seeds):
    print("| Independent series | " + " | ".join(METHODS) + " |\n|---|---|---|")
    for title, draw in INDEPENDENT.items():
        alarms = dict.fromkeys(METHODS, 0)
        for seed in seeds:
            table = draw(seed)
            for name, method in METHODS.items():
                result = lagwise.discover(table, method, jobs=1)
                alarms[name] += len(result.links) + len(result.same_step) > 0
        print_row(title, alarms, seeds)


def print_row(title, counts, seeds):
    shares = " | ".join(f"{count / len(seeds):.0%}" for count in counts.values())
    print(f"| {title} | {shares} |", flush=True)


def main():
    tables = {"recovery": recovery, "binned": binned, "independent": independent}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=5000, help="the first seed")
    options = parser.parse_args()
    for name in [options.table] if options.table else tables:
        tables[name](range(options.seed, options.seed + options.runs))
        print()


if __name__ == "__main__":
    main()
