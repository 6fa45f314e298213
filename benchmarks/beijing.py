"""Zhou and Zhou's (2024) study of PM2.5 at Changping, Beijing, from the raw file.

python benchmarks/beijing.py --data FOLDER [--table speed|causes|forecast]

FOLDER holds beijing_air/PRSA_Data_Changping_20130301-20170228.csv, from the UCI Beijing
Multi-Site Air-Quality data (Song Xi Chen; Zhang et al. 2017).
"""

import argparse
import resource
import time
from pathlib import Path

from entropy_checks import print_row

import lagwise

FILE = "beijing_air/PRSA_Data_Changping_20130301-20170228.csv"
TARGET = "PM2.5"
PAPERS_CAUSES = ("SO2", "NO2", "CO", "TEMP", "RAIN", "WSPM", "wd")
CANDIDATES = (*PAPERS_CAUSES, "O3", "PRES", "DEWP")
METHODS = ("pairwise-granger", "te", "vl-te", "paavl-te")
PAPERS_RULES = lagwise.PAAVLTE(alignment="dtw", rule="ratio", whiten=False, imputation="chained")


def speed(panel):
    began, computing = time.perf_counter(), time.process_time()
    lagwise.discover(panel, "paavl-te", targets=TARGET)
    times = time.perf_counter() - began, time.process_time() - computing
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print_row("`paavl-te`, 35,064 rows", "Wall", "CPU", "Peak memory", header=True)
    print_row("10 causes of PM2.5", *(f"{t:.0f} s" for t in times), f"{peak:.2f} GB")


def causes(panel):
    """The rank of each selected cause by strength, and the ratio under the paper's rules."""

    def found(method, **options):
        return lagwise.discover(panel, method, targets=TARGET, max_lag=12, **options)

    ranks = [
        {cause: rank for rank, cause in enumerate(found(name).links.cause, 1)} for name in METHODS
    ]
    ratios = found(PAPERS_RULES, adjust=False).details.tests.set_index("cause").ratio
    titles = (f"`{name}`" for name in METHODS)
    print_row("Cause", "The paper", *titles, "Ratio, by the paper's rules", header=True)
    for cause in CANDIDATES:
        kept = "kept" if cause in PAPERS_CAUSES else "dropped"
        ratio = f"{ratios[cause]:.2f}".replace("nan", "gave up")
        print_row(cause, kept, *(rank.get(cause, "dropped") for rank in ranks), ratio)


def forecast(panel):
    """The paper's seven are offered to a test that keeps all that it is offered."""
    dropped = [(cause, TARGET) for cause in CANDIDATES if cause not in PAPERS_CAUSES]
    ours = lagwise.forecast(panel, TARGET, METHODS, max_lag=12).errors
    theirs = lagwise.forecast(panel, TARGET, "pairwise-granger", alpha=0.999, forbid=dropped).errors
    rows = [*ours.itertuples(), *theirs.tail(1).assign(model="the paper's seven").itertuples()]
    print_row("Inputs", "Causes", "MAE", "RMSE", "SMAPE", header=True)
    for row in rows:
        count = len(row.causes.split(", ")) if row.causes else ""
        print_row(row.model, count, f"{row.mae:.2f}", f"{row.rmse:.2f}", f"{row.smape:.1f}%")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (speed, causes, forecast)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--table", choices=tables)
    options = parser.parse_args()
    air = lagwise.read(options.data / FILE, columns=[TARGET, *CANDIDATES])
    for name in [options.table] if options.table else tables:
        tables[name](air)
        print()
