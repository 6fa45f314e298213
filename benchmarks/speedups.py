"""CPU time of this source beside that of another, such as the last release, in one run.

    python benchmarks/speedups.py --before SOURCE --data FOLDER [--only beijing,evolve]

SOURCE is the `src` folder of the other checkout. Each job runs on one core in a fresh process,
after a small table has loaded and compiled what it needs.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import lagwise

HERE = Path(__file__).parents[1] / "src"


def simulated(system, series, rows, **settings):
    return lambda _: lagwise.simulate(system, series=series, rows=rows, seed=7, **settings).data


def seasonal(_):
    rng, rows = np.random.default_rng(7), np.arange(1_000_000)[:, None]
    cycles = sum(np.sin(2 * np.pi * (rows / period + rng.random(20))) for period in (24, 168))
    return cycles + rng.standard_normal(cycles.shape)


def eeg(folder):
    import mne

    epochs = mne.read_epochs_eeglab(next(folder.glob("eeglab/*.set")), verbose="error")
    return [trial.T for trial in epochs.get_data()]


def discover(method):
    return lambda data: lagwise.discover(data, method, jobs=1)


def forecast(data):
    return lagwise.forecast(data, data.columns[0], jobs=1)


PAIRWISE = simulated("var", 30, 1000)
# job: (title, its input given the data folder, the work)
JOBS = {
    "beijing": (
        "`auto`, the raw Beijing file",
        lambda f: next(f.glob("beijing_air/*.csv")),
        discover("auto"),
    ),
    "eeg": ("`auto`, EEG of 32 channels × 80 trials", eeg, discover("auto")),
    "danube": (
        "`auto`, the upper Danube",
        lambda f: f / "danube/upper_danube_30.csv",
        discover("auto"),
    ),
    "small": ("`auto`, 20 × 1,000", simulated("mixed", 20, 1000), discover("auto")),
    "wide": ("`auto`, 1,000 × 2,000", simulated("var", 1000, 2000, parents=3), discover("auto")),
    "seasons": ("`auto`, seasons in 20 × 1,000,000", seasonal, discover("auto")),
    "compare": (
        "`compare`, 60 × 1,000",
        simulated("var", 60, 1000),
        lambda d: lagwise.compare(d, jobs=1),
    ),
    "forecast": ("`forecast`, 10 × 2,000", simulated("var", 10, 2000), forecast),
    "evolve": (
        "`evolve`, 6 × 8,000",
        simulated("switching", 6, 8000),
        lambda d: lagwise.evolve(d, jobs=1),
    ),
    **{
        m: (f"`{m}`, 30 × 1,000", PAIRWISE, discover(m))
        for m in ("te", "vl-te", "vl-granger", "rbf-granger")
    },
}


def run_job(name, folder):
    _, source, work = JOBS[name]
    work(lagwise.simulate("var", series=3, rows=600).data)
    data = source(folder)
    began = time.process_time()
    work(data)
    print(time.process_time() - began)


def seconds(name, source, folder):
    environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, __file__, "--job", name, "--data", folder]
    return float(
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", type=Path, metavar="SOURCE")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", default=",".join(JOBS))
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        return run_job(options.job, options.data)
    print("| Work | Before, CPU s | Now, CPU s | Times quicker |\n|---|---|---|---|")
    for name in options.only.split(","):
        if name == "eeg" and not (options.data / "eeglab").exists():
            continue
        before, now = (seconds(name, source, options.data) for source in (options.before, HERE))
        print(f"| {JOBS[name][0]} | {before:.3g} | {now:.3g} | {before / now:.1f} |", flush=True)


if __name__ == "__main__":
    main()
