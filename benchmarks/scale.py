"""Time, peak memory and accuracy beside statsmodels, tigramite and lingam, as tables grow.

    python benchmarks/scale.py [--peers PYTHON] [--only series,rows] [--patience CPU_SECONDS]

Each job runs on one core in a fresh process. PYTHON is an interpreter that has the peers. A peer
that runs out of patience is dropped from the larger sizes of that table.
"""

import argparse

from peers import as_pairs, measure

import lagwise

PEERS = ("statsmodels", "pcmci", "lingam")
VAR = {"lags": 3, "parents": 3}
# table: (system, its settings, the longest lag, sizes as (series, rows))
TABLES = {
    "small": ("mixed", {}, 5, [(20, 1000)]),
    "series": ("var", VAR, 3, [(50, 2000), (1000, 2000)]),
    "rows": ("var", VAR, 3, [(20, 10**4), (20, 10**6)]),
}


def print_table(name, options):
    kind, settings, max_lag, sizes = TABLES[name]
    peers = list(PEERS) if options.peers else []
    for series, rows in sizes:
        system = lagwise.simulate(kind, series=series, rows=rows, seed=options.seed, **settings)
        values, unit = system.data.to_numpy(), None
        for tool in ("auto", "granger", *peers):
            limits = (options.peers, options.patience) if tool in peers else ()
            found = measure(tool, values, max_lag, None, *limits)
            if isinstance(found, str):
                peers = [peer for peer in peers if peer != tool]
                ratio = f"over {options.patience / unit:.2g}" if found.startswith("over") else ""
                cells = f"{'refused' if tool == 'granger' else found} | {ratio} | |"
            else:
                seconds = float(found["seconds"])
                unit, f1 = unit or seconds, lagwise.score(as_pairs(found, system.names), system).f1
                cells = (
                    f"{seconds:.3g} | {seconds / unit:.2g} | {found['peak'] / 1e9:.2f} | {f1:.2f}"
                )
            print(f"| `{kind}`, {series:,} × {rows:,} | {tool} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--patience", type=int, default=30, metavar="CPU_SECONDS")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    print(f"| Series × rows | Tool | CPU seconds | × auto | Peak GB | F1 |\n|{'---|' * 6}")
    for name in options.only.split(","):
        print_table(name, options)


if __name__ == "__main__":
    main()
