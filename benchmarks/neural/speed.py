"""The neural methods' time, compilation included, beside their peers in the same run.

python benchmarks/neural/speed.py [--peer FOLDER --python INTERPRETER [--full]]

FOLDER is a clone of iancovert/Neural-GC, and INTERPRETER has PyTorch. Without --full, 500 steps
of its VAR demo are timed, and scaled to the 35,200 at which its notebook stops.
Each of our fits runs in a new process, so it also pays for importing JAX.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from printing import header, row

import lagwise

DEMO_STEPS, TIMED_STEPS, DEMO_CAP = 35_200, 500, 50_000
DEMO_ACCURACY = "98% (its notebook)"


def timed(work, *arguments, **settings):
    wall, cpu = time.perf_counter(), time.process_time()
    outcome = work(*arguments, **settings)
    return np.array([time.perf_counter() - wall, time.process_time() - cpu]), outcome


def fit_twice(values, method):
    """The seconds of a first fit and of a second, and the (cause, effect) links."""
    discover = lagwise.discover
    assert "jax" not in sys.modules
    first, result = timed(discover, values, method, max_lag=5)
    again, _ = timed(discover, values, method, max_lag=5)
    own = result.details.self_links.selected.to_numpy()
    return first, again, result.matrix("selected").to_numpy() | np.diag(own)


def ours(values, method):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(fit_twice, values, method).result()


def shown(seconds):
    return [f"{one:.1f}" for one in seconds]


def ratio(slow, quick):
    return [f"{one:.1f}×" for one in slow / quick]


def beside_neural_gc(folder, interpreter, full):
    with tempfile.TemporaryDirectory() as scratch:
        output, script = Path(scratch) / "demo.npz", Path(__file__).with_name("peer_demo.py")
        steps = DEMO_CAP if full else TIMED_STEPS
        subprocess.run([interpreter, script, folder, str(steps), output], check=True)
        demo = dict(np.load(output))
    truth, theirs = demo["truth"] > 0, demo["seconds"] * (1 if full else DEMO_STEPS / TIMED_STEPS)
    first, _, links = ours(demo["values"], "cmlp")
    header("Neural-GC's VAR demo, 10 × 1,000", "Seconds", "CPU seconds", "Accuracy, all cells")
    how = f"{int(demo['steps']):,} steps" + ("" if full else f" scaled to {DEMO_STEPS:,}")
    accuracy = f"{np.mean((demo['weights'] > 0) == truth):.0%}" if full else DEMO_ACCURACY
    row(f"Neural-GC, {how}", *shown(theirs), accuracy)
    row("`cmlp`", *shown(first), f"{np.mean(links == truth):.0%}")
    row("Ratio", *ratio(theirs, first), "")


def beside_pcmci():
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    values = lagwise.simulate("var", series=20, lags=2, parents=4, seed=1000).data.to_numpy()
    theirs, _ = timed(PCMCI(DataFrame(values), ParCorr()).run_pcmci, tau_min=1, tau_max=5)
    first, _, _ = ours(values, "cmlp")
    header("VAR(2), 20 × 1,000, 5 lags", "Seconds", "CPU seconds")
    row("PCMCI-ParCorr", *shown(theirs))
    row("`cmlp`", *shown(first))
    row("Ratio", *ratio(theirs, first))


def each_method():
    values = lagwise.simulate("lorenz96", seed=1000).data.to_numpy()
    header("Lorenz-96, 10 × 1,000", "Seconds", "CPU seconds", "Second fit, seconds")
    for method in ("var-lasso", "cmlp", "clstm", "gcgan", "crvae", "tcdf"):
        first, again, _ = ours(values, method)
        row(f"`{method}`", *shown(first), shown(again)[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", help="a clone of iancovert/Neural-GC")
    parser.add_argument("--python", default=sys.executable, help="an interpreter with PyTorch")
    parser.add_argument("--full", action="store_true", help="run its whole demo: ten minutes")
    parser.add_argument("--table", choices=("neural-gc", "pcmci", "methods"))
    options = parser.parse_args()
    if options.peer and options.table in (None, "neural-gc"):
        beside_neural_gc(options.peer, options.python, options.full)
    if options.table in (None, "pcmci"):
        beside_pcmci()
    if options.table in (None, "methods"):
        each_method()
