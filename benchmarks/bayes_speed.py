"""The time that `bayes-net` takes, beside pgmpy's hill climbing on the same transformed data set.

python benchmarks/bayes_speed.py [--table peer|size] [--pgmpy PYTHON]

PYTHON is an interpreter that has pgmpy 1.1 or later. Both sides use one core and the same score
(BIC), allow four parents and no edge into the past, and are timed once their imports are done.
pgmpy is also asked to open the exported network, and to answer a query on it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

LAGS = 3
AWKWARD = {"x1": "<b>table</b>, {a|b};", "x2": "温度", "x3": "1 variable"}


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    answer = work()
    return answer, time.perf_counter() - wall, time.process_time() - cpu


def as_pgmpy(folder):
    """What the other interpreter runs."""
    from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    table = pd.read_csv(folder / "data.csv")
    shifted = [table.shift(lag).add_suffix(f"@{lag}") for lag in range(LAGS + 1)]
    data = pd.concat(shifted, axis=1).iloc[LAGS:].astype(int).astype("category")
    into_the_past = [(a, b) for a in data for b in data if a != b and not b.endswith("@0")]
    search = HillClimbSearch(
        scoring_method="bic-d",
        max_indegree=4,
        expert_knowledge=ExpertKnowledge(forbidden_edges=into_the_past),
        return_type="dag",
        show_progress=False,
    )
    _, wall, cpu = timed(lambda: search.fit(data))
    edges = [(*a.split("@"), b.split("@")[0]) for a, b in search.causal_graph_.edges()]
    network = BIFReader(str(folder / "network.bif")).get_model()
    answer = VariableElimination(network).query(["x4_now"], show_progress=False).values
    links = [(cause, effect, int(lag)) for cause, lag, effect in edges if cause != effect]
    print(json.dumps({"wall": wall, "cpu": cpu, "links": links, "answer": answer.tolist()}))


def ours(jobs, series, rows, **settings):
    import lagwise

    simulation = lagwise.simulate("discrete", series=series, rows=rows, **settings)
    table = simulation.data.rename(columns=AWKWARD)
    result, wall, cpu = timed(lambda: lagwise.discover(table, "bayes-net", max_lag=LAGS, jobs=jobs))
    found = result.lags.replace({new: old for old, new in AWKWARD.items()})
    links = zip(found.cause, found.effect, found.lag, strict=True)
    return simulation, result, {"wall": wall, "cpu": cpu, "links": links}


def mistakes(run, simulation):
    return len(set(map(tuple, run["links"])) ^ set(simulation.truth.itertuples(index=False)))


def peer(options):
    print("| Series × rows | lagwise | pgmpy | Ratio | Wrong edges | Query differs by |")
    print("|---|---|---|---|---|---|")
    for series, rows in ((10, 3000), (20, 10_000), (50, 10_000)):
        simulation, result, mine = ours(1, series, rows)
        with tempfile.TemporaryDirectory() as folder:
            simulation.data.to_csv(Path(folder, "data.csv"), index=False)
            result.model.to_bif(Path(folder, "network.bif"))
            command = [options.pgmpy, "-Wignore", __file__, "--as-pgmpy", folder]
            theirs = json.loads(subprocess.check_output(command).splitlines()[-1])
        difference = abs(result.model.probability("x4", history=0) - theirs["answer"]).max()
        print(
            f"| {series} × {rows:,} | {mine['cpu']:.2f} s | {theirs['cpu']:.1f} s "
            f"| {theirs['cpu'] / mine['cpu']:.0f}× "
            f"| {mistakes(mine, simulation)} and {mistakes(theirs, simulation)} "
            f"| {difference:.0e} |",
            flush=True,
        )


def size(options):
    print("| 50 series × 10,000 rows × 3 lags | Wall time | CPU time | Wrong edges |")
    print("|---|---|---|---|")
    for title, missing in {"Complete": 0.0, "20% of cells missing": 0.2}.items():
        simulation, _, run = ours(None, 50, 10_000, missing=missing)
        wrong = f"{mistakes(run, simulation)} of {len(simulation.truth)}"
        print(f"| {title} | {run['wall']:.1f} s | {run['cpu']:.1f} s | {wrong} |", flush=True)


def main():
    tables = {"peer": peer, "size": size}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables)
    parser.add_argument("--pgmpy", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--as-pgmpy", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_pgmpy:
        as_pgmpy(options.as_pgmpy)
        return
    ours(1, 4, 300)  # imports, and the kernels' compilation
    for name in [options.table] if options.table else tables:
        tables[name](options)
        print()


if __name__ == "__main__":
    main()
