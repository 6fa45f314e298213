"""False alarms, power and speed of the entropy and kernel methods.

python benchmarks/entropy_checks.py [--table alarms|power|compression|speed|peer] [--runs N]

The table `peer` needs PyInform.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lagwise

METHODS = ("te", "vl-te", "vl-granger", "paavl-te", "rbf-granger", "kernel-granger")
TABLES_OF_FOUR = {
    "White noise": {"nuisance": "white"},
    "Autoregressive": {},
    "Random walks": {"nuisance": "random-walk"},
    "Shared trend": {"nuisance": "trend"},
    "Shared season": {"nuisance": "season"},
    "Beside one true link": {"link": 0.4},
}


def print_row(*cells, header=False):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells))


def shares(method, simulations, max_lag=None):
    """The shares of runs that find every true link, and that report a false one."""
    found = []
    for seed, simulation in simulations.items():
        links = lagwise.discover(simulation.data, method, max_lag=max_lag, seed=seed, jobs=1).links
        pairs, truth = ({*zip(t.cause, t.effect, strict=True)} for t in (links, simulation.truth))
        found.append((truth <= pairs, bool(pairs - truth)))
    return np.mean(found, axis=0)


def draws(system, seeds, **settings):
    return {seed: lagwise.simulate(system, seed=seed, **settings) for seed in seeds}


def square(seed, rows=400):
    x, noise, *others = np.random.default_rng(seed).standard_normal((4, rows + 2))
    values = np.column_stack([x, np.roll(x, 2) ** 2 + 0.5 * noise, *others])[2:]
    return lagwise.simulation.Simulation.from_arrays(values, [(0, 1, 2)], self_driven=[])


def alarms(seeds):
    print_row("4 series × 400 rows", *(f"`{name}`" for name in METHODS), header=True)
    for title, settings in TABLES_OF_FOUR.items():
        simulations = draws("independent", seeds, **settings)
        print_row(title, *(f"{shares(name, simulations)[1]:.1%}" for name in METHODS))


def power(seeds):
    cases = {
        "Lag redrawn from 1 to 12 every 50 of 500 rows, noise 0.8": (
            draws("moving-lag", seeds, noise=0.8),
            METHODS[:4],
        ),
        "One link (0.4 at lag 2) among 10 series × 400 rows": (
            draws("independent", seeds, series=10, link=0.4),
            METHODS[:1],
        ),
        "y = x² at lag 2, noise 0.5, 4 series × 400 rows": (
            {seed: square(seed) for seed in seeds},
            (METHODS[0], *METHODS[4:]),
        ),
    }
    print_row("Data", "Method", "Link found", "Any other link", header=True)
    for title, (simulations, methods) in cases.items():
        for name in methods:
            cells = (f"{share:.1%}" for share in shares(name, simulations))
            print_row(title if name == methods[0] else "", f"`{name}`", *cells)


def smeared(kind, seed, rows):
    """x → y at a delay of about 21, which is sharp, or smeared over neighbouring lags."""
    rng, steps = np.random.default_rng(seed), np.arange(50, rows + 50)
    x, noise, error = rng.standard_normal((3, rows + 50))
    slow = lfilter([0.24], [1, -0.97], x)
    x, y = {
        "sharp": (x, x[steps - 21] + 4 * error[steps]),
        "jittering": (slow, slow[steps - rng.integers(16, 27, rows)] + 0.4 * error[steps]),
        "noisy": (slow + noise / 2, slow[steps - 21] + 0.8 * error[steps]),
    }[kind]
    return pd.DataFrame({"x": x[steps], "y": y})


def compression(seeds):
    """Where averaging pays: the link's score, and then the CPU time relative to no averaging."""
    sizes = {"1": 1, "4": 4, "8": 8, "Default": None}

    def tested(table, size):
        method = lagwise.PAAVLTE(compression=size, surrogates=99)
        began = time.process_time()
        pairs = lagwise.discover(table, method, targets="y", max_lag=48, adjust=False, jobs=1).pairs
        return pairs.score[0], time.process_time() - began

    tested(smeared("sharp", 0, 500), 1)  # compiles
    print_row("Score (CPU time), by compression", *sizes, header=True)
    for kind, rows in [("sharp", 500), ("jittering", 500), ("noisy", 500), ("jittering", 10_000)]:
        tables = [smeared(kind, seed, rows) for seed in seeds[: max(10_000 // rows, 3)]]
        found = [np.mean([tested(t, size) for t in tables], axis=0) for size in sizes.values()]
        cells = (f"{score:.1f} ({took / found[0][1]:.1f})" for score, took in found)
        print_row(f"{kind.capitalize()}, {rows:,} rows", *cells)


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def speed(seeds):
    def timed(name, rows, repeats):
        data = lagwise.simulate("moving-lag", rows=rows, noise=0.8, seed=seeds[0]).data
        return seconds(lambda: lagwise.discover(data, name), repeats)

    print_row("One pair", "500 rows", "5,000 rows", "50,000 rows", "Last step", header=True)
    for name in METHODS:
        timed(name, 500, 1)  # compiles
        times = [timed(name, rows, repeats) for rows, repeats in ((500, 7), (5000, 3), (50000, 1))]
        print_row(f"`{name}`", *(f"{t:.2f} s" for t in times), f"{times[2] / times[1]:.1f}×")


def peer(seeds):
    import pyinform

    def compared(rows, states, history):
        x, noise = np.random.default_rng(seeds[0]).integers(states, size=(2, rows))
        y = np.where(noise > 0, np.roll(x, 1), np.roll(noise, 2))
        table, plain = pd.DataFrame({"x": x, "y": y}), {"whiten": False, "rule": "ratio"}
        method = lagwise.TE(bins=states, history=history, **plain)
        tests = lagwise.discover(table, method, targets="y", max_lag=1, adjust=False).details.tests
        return tests.transfer_entropy[0], pyinform.transfer_entropy(x, y, k=history)

    print_row("Rows", "Symbols", "History", "lagwise", "PyInform", "Difference", header=True)
    for case in ((500, 2, 1), (5000, 3, 2), (50000, 5, 3)):
        ours, theirs = compared(*case)
        print_row(*case, f"{ours:.6f}", f"{theirs:.6f}", f"{abs(ours - theirs):.0e}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (alarms, power, compression, speed, peer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=10_000)
    options = parser.parse_args()
    for name in [options.table] if options.table else tables:
        tables[name](range(options.seed, options.seed + options.runs))
        print()
