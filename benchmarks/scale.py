"""Time, peak memory and accuracy beside statsmodels, tigramite and lingam, as tables grow.

    python benchmarks/scale.py [--lingam PYTHON] [--only series,rows] [--patience SECONDS]

Each job runs in a fresh process. lingam needs an environment of its own; give its interpreter.
A peer that runs out of patience is dropped from the larger sizes of that table.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import lagwise

PEERS = ("statsmodels", "pcmci", "lingam")
VAR = {"lags": 3, "parents": 3}
# table: (system, its settings, the longest lag, our methods, sizes as (series, rows))
TABLES = {
    "small": ("mixed", {}, 5, ("auto", "granger"), [(4, 400), (20, 1000)]),
    "series": ("var", VAR, 3, ("auto", "granger"), [(s, 2000) for s in (10, 50, 200, 1000)]),
    "rows": ("var", VAR, 3, ("auto", "granger"), [(20, r) for r in (10**4, 10**5, 10**6)]),
    "nonlinear": ("mixed", {"links": "nonlinear", "parents": 1}, 3, ("auto",), [(300, 2000)]),
}


def measure(python, tool, folder, max_lag, patience):
    """What `peers.py` saved, or why there is nothing."""
    script, result = Path(__file__).with_name("peers.py"), folder / "result.npz"
    command = [python, script, tool, folder / "values.npy", str(max_lag), result]
    try:
        process = subprocess.run(command, timeout=patience, capture_output=True, text=True)
    except subprocess.TimeoutExpired:
        return f"over {patience} s"
    if process.returncode:
        return f"failed: {(process.stderr.strip().splitlines() or ['killed'])[-1][:60]}"
    with np.load(result) as saved:
        return dict(saved)


def accuracy(found, system):
    names = np.array(system.names)
    cells = np.nonzero(~np.eye(len(names), dtype=bool))
    pairs = {"cause": names[cells[0]], "effect": names[cells[1]]}
    pairs |= {"score": found["score"][cells], "selected": found["selected"][cells]}
    return lagwise.score(pd.DataFrame(pairs), system)


def run_table(name, options, folder):
    kind, settings, max_lag, methods, sizes = TABLES[name]
    peers = [peer for peer in PEERS if peer != "lingam" or options.lingam]
    print(f"\n{name}: {kind} {settings}, lags up to {max_lag}\n")
    print("| Series × rows | Tool | Seconds | × auto | Peak GB | AUROC | F1 | Recall |")
    print(f"|{'---|' * 8}")
    for series, rows in sizes:
        system = lagwise.simulate(kind, series=series, rows=rows, seed=options.seed, **settings)
        np.save(folder / "values.npy", system.data.to_numpy())
        unit = None
        for tool in (*methods, *peers):
            python = options.lingam if tool == "lingam" else sys.executable
            found = measure(
                python, tool, folder, max_lag, options.patience if tool in peers else None
            )
            if isinstance(found, str):
                peers = [peer for peer in peers if peer != tool]
                ratio = f"over {options.patience / unit:.3g}" if found.startswith("over") else ""
                cells = f"{found} | {ratio} | | | |"
            else:
                scores, seconds = accuracy(found, system), float(found["seconds"])
                unit = unit or seconds
                cells = (
                    f"{seconds:.3g} | {seconds / unit:.3g} | {found['peak'] / 1e9:.2f} | "
                    f"{scores.auroc:.3f} | {scores.f1:.2f} | {scores.recall:.2f}"
                )
            print(f"| {series:,} × {rows:,} | {tool} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lingam", metavar="PYTHON")
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--patience", type=int, default=60, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only.split(","):
            run_table(name, options, Path(folder))


if __name__ == "__main__":
    main()
