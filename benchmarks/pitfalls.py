"""What still fools the default method: how often it reports a link that is no direct cause.

python benchmarks/pitfalls.py [--tables 100]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lagwise

ROWS = 500


def driven(rng, cause, lag, size=0.7):
    """An autoregression that `cause` enters at `lag`."""
    return lfilter([1], [1, -0.5], size * np.roll(cause, lag) + rng.standard_normal(len(cause)))


def source(rng, rows=ROWS):
    return driven(rng, np.zeros(rows), 1)


def common_cause(rng, seen):
    h = source(rng)
    return {"a": driven(rng, h, 1), "b": driven(rng, h, 2)} | ({"h": h} if seen else {})


def chain(rng, noise):
    a = source(rng)
    m = driven(rng, a, 1)
    return {"a": a, "m": m + noise * m.std() * rng.standard_normal(ROWS), "b": driven(rng, m, 1)}


def averaged(rng, steps):
    b = source(rng, ROWS * steps)
    series = {"a": driven(rng, b, 1), "b": b}
    return {name: values.reshape(-1, steps).mean(axis=1) for name, values in series.items()}


# In none of these does a act on b directly.
CASES = {
    "h → a and h → b, with h in the table": lambda rng: common_cause(rng, seen=True),
    "the same, with h left out": lambda rng: common_cause(rng, seen=False),
    "a → m → b, with m measured exactly": lambda rng: chain(rng, 0.0),
    "the same, with noise of 0.5 sd on m": lambda rng: chain(rng, 0.5),
    "the same, with noise of 1 sd on m": lambda rng: chain(rng, 1.0),
    "b → a, seen at every step": lambda rng: averaged(rng, 1),
    "the same, averaged over 3 steps": lambda rng: averaged(rng, 3),
    "the same, averaged over 10 steps": lambda rng: averaged(rng, 10),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    tables = parser.parse_args().tables
    print("| Truth | Reports a → b | Reports b → a | Same-step dependence |\n|---|---|---|---|")
    for name, make in CASES.items():
        counts = np.zeros(3)
        for seed in range(tables):
            result = lagwise.discover(pd.DataFrame(make(np.random.default_rng(seed))))
            selected = result.matrix("selected")
            counts += selected.loc["a", "b"], selected.loc["b", "a"], len(result.same_step) > 0
        print(f"| {name} | {' | '.join(f'{count / tables:.0%}' for count in counts)} |", flush=True)


if __name__ == "__main__":
    main()
