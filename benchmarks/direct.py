"""The verdict on direct links: directed F1 and CPU seconds, beside PCMCI+, VARLiNGAM and LPCMCI.

    python benchmarks/direct.py --data FOLDER [--peers PYTHON] [--only real,simulated,pairs,beijing]

PYTHON is an interpreter that has tigramite and lingam. lagwise gets each table as it is, with no
option. The peers get two lags, and the table as `peers.tidied` leaves it. A peer that has
used up its patience on a set sees no more of its tables, and its cell says how many it saw.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peers import as_pairs, measure, tidied

import lagwise

PEERS = {"pcmci+": "PCMCI+", "lingam": "VARLiNGAM", "lpcmci": "LPCMCI"}
PEER_LAGS = 2
FILES = {
    "Upper Danube": "danube/upper_danube_30",
    "CausalRivers flood": "causalrivers/flood",
    "NetSim 1-3": "netsim/sim*",
    "fMRI with feedback": "feedback/network*",
    "Lorenz-96, 250 rows": "lorenz96_esru/F*_T250_*",
}
SIMULATED = {
    "No flaw": {},
    "One hidden driver": {"drivers": 1},
    "Two hidden drivers": {"drivers": 2},
    "Reading noise of 0.6 sd": {"reading_noise": 0.6},
    "Averaged over 4 steps": {"averaged": 4},
    "A third same-step, Laplace": {"same_step": 1 / 3, "shocks": "laplace"},
}
POLLUTANTS = {"PM2.5", "PM10", "SO2", "NO2", "CO", "O3"}


def public_sets(folder):
    def cases(pattern):
        truths = sorted(folder.glob(f"{pattern}.truth.csv"), key=lambda path: path.name[::-1])
        return [(pd.read_csv(str(path).replace(".truth", "")), path) for path in truths]

    yield from ((name, cases(pattern)) for name, pattern in FILES.items())
    whole = cases(FILES["NetSim 1-3"])
    alone = [
        (t[t.trial == k].drop(columns="trial"), truth) for k in range(11, 21) for t, truth in whole
    ]
    yield "NetSim 1-3, one subject", alone


def simulated_sets(options):
    seeds = range(options.seed, options.seed + options.tables)
    for name, settings in SIMULATED.items():
        systems = (lagwise.simulate("sparse-var", seed=seed, **settings) for seed in seeds)
        yield name, [(system.data, system) for system in systems]


def our_run(table, truth):
    began = time.process_time()
    result = lagwise.discover(table, jobs=1)
    return lagwise.score(result, truth).f1, time.process_time() - began


def peer_cell(peer, cases, options):
    runs = []
    for table, truth in cases:
        trial = table["trial"].to_numpy() if "trial" in table else np.zeros(len(table), dtype=int)
        series = table.drop(columns=["trial", "time"], errors="ignore")
        values = tidied(series.to_numpy(dtype=float), trial)
        found = measure(peer, values, PEER_LAGS, trial, options.peers, options.patience)
        if isinstance(found, str):
            if found.startswith("over"):
                break
            return found
        runs.append((lagwise.score(as_pairs(found, series.columns), truth).f1, found["seconds"]))
        if sum(seconds for _, seconds in runs) > options.patience:
            break
    if not runs:
        return found
    return cell(runs) + f", first {len(runs)}" * (len(runs) < len(cases))


def cell(runs):
    f1, seconds = np.mean(runs, axis=0)
    return f"{f1:.2f} ({float(f'{seconds:.2g}'):g} s)"


def print_sets(title, sets, options):
    peers = PEERS if options.peers else {}
    print(f"| {' | '.join([title, 'Tables', 'lagwise', *peers.values()])} |")
    print(f"|{'---|' * (3 + len(peers))}")
    for name, cases in sets:
        ours = cell([our_run(*case) for case in cases])
        theirs = [peer_cell(peer, cases, options) for peer in peers]
        print(f"| {' | '.join([name, str(len(cases)), ours, *theirs])} |", flush=True)


def print_pairs(options):
    print("| `misleading-pair` | Tables | Exactly right | Sign reversed |\n|---|---|---|---|")
    for kind, sign in (("same-step", -1), ("noisy-cause", 1), ("mixed-sources", 0)):
        right = reversed_ = 0
        for seed in range(options.seed, options.seed + 2 * options.tables):
            system = lagwise.simulate("misleading-pair", kind=kind, seed=seed)
            links = lagwise.discover(system.data, jobs=1).links
            right += (
                links[["cause", "effect", "lag"]].values.tolist() == system.truth.values.tolist()
            )
            reversed_ += bool(sign and (links.sign[links.cause == "x"] == -sign).any())
        print(f"| {kind} | {2 * options.tables} | {right} | {reversed_} |", flush=True)


def print_beijing(options):
    links = lagwise.discover(next(options.data.glob("beijing_air/*.csv")), jobs=1).links
    upstream = links.cause.isin(POLLUTANTS) & ~links.effect.isin(POLLUTANTS)
    cleared = links.effect[(links.cause == "WSPM") & links.effect.isin(POLLUTANTS)]
    print(
        "| Beijing: links | From a pollutant to the weather | Driven by wind speed |\n|---|---|---|"
    )
    print(f"| {len(links)} | {upstream.sum()} | {', '.join(cleared) or 'none'} |")


TABLES = {
    "real": lambda options: print_sets("Public data", public_sets(options.data), options),
    "simulated": lambda options: print_sets("`sparse-var`", simulated_sets(options), options),
    "pairs": print_pairs,
    "beijing": print_beijing,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--tables", type=int, default=20, help="of each simulation")
    parser.add_argument("--patience", type=int, default=60, metavar="CPU_SECONDS")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    lagwise.discover(np.random.default_rng(0).random((60, 2)))
    for name in options.only.split(","):
        TABLES[name](options)
        print()


if __name__ == "__main__":
    main()
