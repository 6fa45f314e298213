"""How well `evolve` dates switches, and how often it reports a change where there is none.

python benchmarks/evolve.py [--table switching|stationary|picture] [--runs N] [--seed N]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lagwise
from lagwise import evolve

SWITCHING = [("x1", "x2"), ("x3", "x4")]
# The method, the system's settings, evolve's segments, and the share of the runs to make.
CASES = {
    "5 switches": ("granger", {}, 40, 1),
    "5 switches, `auto`": ("auto", {}, 40, 0.25),
    "5 switches, `bayes-net`": ("bayes-net", {}, 40, 0.25),
    "5 switches, anywhere within segments": ("granger", {"segments": 13}, 40, 0.5),
    "20 switches": ("granger", {"switches": 20}, 40, 0.5),
    "5 changes of sign": ("granger", {"change": "sign"}, 40, 0.5),
    "5 switches, strength 0.3": ("granger", {"strength": 0.3}, 40, 0.5),
    "5 switches, `detect`": ("granger", {}, "detect", 0.5),
}


def switching(seeds):
    print("| 6 series × 8,000 rows | Runs | Every switch dated | Related | Other change |")
    print("|---|---|---|---|---|")
    for title, (method, settings, segments, share) in CASES.items():
        outcomes = []
        for seed in seeds[: round(share * len(seeds))]:
            simulation = lagwise.simulate("switching", seed=seed, **settings)
            found = evolve(simulation.data, method, segments=segments, jobs=1)
            truth = np.flatnonzero(np.diff(simulation.weights[:, 0])) + 1
            rows = {link: one["row"] for link, one in found.changes.groupby(["cause", "effect"])}
            dated = all(
                len(rows.get(link, ())) == len(truth) and np.abs(rows[link] - truth).max() <= 200
                for link in SWITCHING
            )
            ends = found.meta.iloc[:, :4].to_numpy().reshape(-1, 2, 2)
            related = any(sorted(map(tuple, edge)) == SWITCHING for edge in ends)
            outcomes.append((dated, related, bool(set(rows) - set(SWITCHING))))
        shares = " | ".join(f"{share:.0%}" for share in np.mean(outcomes, axis=0))
        print(f"| {title} | {len(outcomes)} | {shares} |", flush=True)


def system(name, **settings):
    return lambda seed: lagwise.simulate(name, seed=seed, **settings).data


def louder(seed):
    """Constant links, while the noise of a cause and of an effect triples half-way."""
    noise = np.random.default_rng(seed).standard_normal((1000, 4))
    noise[500:, [0, 3]] *= 3
    noise[1:, [1, 3]] += 0.4 * noise[:-1, [0, 2]]
    return pd.DataFrame(noise)


def slow_and_bent(seed):
    noise = np.random.default_rng(seed).standard_normal((3, 1001))
    cause = lfilter([0.3], [1, -0.95], noise[0])
    return pd.DataFrame({"x": cause[1:], "y": np.tanh(2 * cause[:-1]) + 0.3 * noise[1, 1:]})


def rare_echo(seed):
    events = np.random.default_rng(seed).random((3, 3001)) < [[0.03], [0.5], [0.02]]
    echo = (events[0, :-1] & events[1, 1:]) | events[2, 1:]
    return pd.DataFrame({"x": events[0, 1:], "y": echo}).astype(int)


def linked(nuisance):
    return system("independent", nuisance=nuisance, link=0.3, rows=1000)


NUISANCES = ("random-walk", "season", "shift", "volatility", "heavy-tails", "gaps", "trials")
STATIONARY = {
    "Weak links that flicker, 40 segments of 200": (
        system("switching", change="none", strength=0.2),
        40,
    ),
    "The same in 40 segments of 50": (system("switching", change="none", rows=2000), 40),
    "A short table, 4 × 120": (system("independent", link=0.5, rows=120), None),
    "`var`, 6 × 1,000": (system("var", series=6), None),
    "`mixed`, 6 × 1,000": (system("mixed", series=6, rows=1000), None),
    "`discrete`, 4 × 2,000": (system("discrete", series=4, rows=2000), None),
    "`lorenz96`, 5 × 1,000": (system("lorenz96", series=5), None),
    "`henon`, 4 × 1,000": (system("henon", series=4, rows=1000), None),
    "Variances that triple": (louder, None),
    "A slow cause and a saturating link": (slow_and_bent, None),
    "Rare events and their echo": (rare_echo, None),
    **{f"A link under `{name}`, 4 × 1,000": (linked(name), None) for name in NUISANCES},
    "`mixed`, 6 × 1,000, `detect`": (system("mixed", series=6, rows=1000), "detect"),
}


def stationary(seeds):
    print("| Constant links | A change is reported |\n|---|---|")
    for title, (draw, segments) in STATIONARY.items():
        alarms = [evolve(draw(k), "granger", segments=segments, jobs=1).changed for k in seeds]
        print(f"| {title} | {np.mean(alarms):.0%} |", flush=True)


def picture(seeds):
    table = lagwise.simulate("switching", rows=4000, segments=20, switches=3, strength=0.3).data
    evolve(table, "granger", segments=20).plot().savefig("docs/images/evolve_links.png", dpi=100)


def main():
    tables = {"switching": switching, "stationary": stationary, "picture": picture}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=5000, help="the first seed")
    options = parser.parse_args()
    for name in [options.table] if options.table else ["switching", "stationary"]:
        tables[name](range(options.seed, options.seed + options.runs))
        print()


if __name__ == "__main__":
    main()
