"""Other tools behind one call, for the benchmarks. Each gives (cause, effect) scores and verdicts.

Run as a script, it times one tool on one saved table, in whatever environment that tool needs:

    python benchmarks/peers.py TOOL TABLE.npz MAX_LAG RESULT.npz

`measure` does that in a fresh process, and stops a tool that runs out of patience.
"""

import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

ALPHA = 0.05
# The default of each tigramite method.
PC_ALPHA = {"pcmci": 0.05, "pcmci+": 0.01, "lpcmci": 0.05}
_GAP = -9.87654321e99


def controlled(p_values):
    """Benjamini-Hochberg over the cross links alone, as lagwise does it."""
    from scipy.stats import false_discovery_control

    off = ~np.eye(len(p_values), dtype=bool)
    selected = np.zeros(p_values.shape, dtype=bool)
    known = np.nan_to_num(p_values[off], nan=1.0)
    selected[off] = false_discovery_control(known.ravel()).reshape(known.shape) <= ALPHA
    return selected


def tidied(values, trial):
    """As a careful user would: logs of skewed positive series, a level per trial, z-scores."""
    from scipy.stats import skew

    values = values.copy()
    for series in values.T:
        if np.nanmin(series) > 0 and skew(series, nan_policy="omit") > 1:
            series[:] = np.log(series)
        for one in np.unique(trial):
            series[trial == one] -= np.nanmean(series[trial == one])
    return values / np.maximum(np.nanstd(values, axis=0), 1e-300)


def interpolated(values):
    import pandas as pd

    return pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()


def statsmodels_var(values, max_lag, trial=None, order=None):
    """`VAR.test_causality` for every pair, at the order chosen by AIC."""
    from statsmodels.tsa.api import VAR

    model = VAR(interpolated(values))
    fit = model.fit(order or max(model.select_order(max_lag).aic, 1))
    size = values.shape[1]
    score, p_values = np.zeros((size, size)), np.ones((size, size))
    for cause, effect in zip(*np.nonzero(~np.eye(size, dtype=bool)), strict=True):
        test = fit.test_causality(int(effect), int(cause))
        score[cause, effect], p_values[cause, effect] = test.test_statistic, test.pvalue
    return score, controlled(p_values)


def tigramite_frame(values, trial):
    from tigramite.data_processing import DataFrame

    options = {"missing_flag": _GAP} if np.isnan(values).any() else {}
    values = np.nan_to_num(values, nan=_GAP)
    if trial is None or not trial.any():
        return DataFrame(values, **options)
    parts = {int(one): values[trial == one] for one in np.unique(trial)}
    return DataFrame(parts, analysis_mode="multiple", **options)


def pcmci(values, max_lag, trial=None):
    """tigramite's PCMCI with partial correlation."""
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    search = PCMCI(tigramite_frame(values, trial), ParCorr())
    found = search.run_pcmci(tau_min=1, tau_max=max_lag, pc_alpha=PC_ALPHA["pcmci"])
    selected = controlled(found["p_matrix"][:, :, 1:]).any(axis=2)
    return np.abs(found["val_matrix"][:, :, 1:]).max(axis=2), selected


def pcmci_cmi(values, max_lag, trial=None):
    """PCMCI with nearest-neighbour mutual information, at a fixed threshold. For ranking only."""
    from tigramite.independence_tests.cmiknn import CMIknn
    from tigramite.pcmci import PCMCI

    search = PCMCI(tigramite_frame(values, trial), CMIknn(significance="fixed_thres", workers=1))
    found = search.run_pcmci(tau_min=1, tau_max=max_lag, pc_alpha=0.02, alpha_level=0.02)
    return found["val_matrix"][:, :, 1:].max(axis=2), (found["graph"] == "-->").any(axis=2)


def pcmci_plus(values, max_lag, trial=None):
    """PCMCI+ with partial correlation. A same-step link that it cannot orient is not selected."""
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    search = PCMCI(tigramite_frame(values, trial), ParCorr())
    found = search.run_pcmciplus(tau_max=max_lag, pc_alpha=PC_ALPHA["pcmci+"])
    return np.abs(found["val_matrix"]).max(axis=2), (found["graph"] == "-->").any(axis=2)


def lpcmci(values, max_lag, trial=None):
    """LPCMCI with partial correlation. Both `-->` and `o->` count as links."""
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.lpcmci import LPCMCI

    search = LPCMCI(tigramite_frame(values, trial), ParCorr())
    found = search.run_lpcmci(tau_max=max_lag, pc_alpha=PC_ALPHA["lpcmci"])
    arrows = np.isin(found["graph"], ("-->", "o->")).any(axis=2)
    return np.abs(found["val_matrix"]).max(axis=2), arrows


def var_lingam(values, max_lag, trial=None):
    """lingam's VARLiNGAM with its default pruning, same-step links included."""
    from lingam import VARLiNGAM

    model = VARLiNGAM(lags=max_lag, random_state=0).fit(interpolated(values))
    score = np.abs(model.adjacency_matrices_).max(axis=0).T
    return score, score > 0


def ours(method):
    def run(values, max_lag, trial=None):
        import lagwise

        parts = values if trial is None else [values[trial == one] for one in np.unique(trial)]
        result = lagwise.discover(parts, method, max_lag=max_lag or None, jobs=1)
        names = [f"x{k}" for k in range(values.shape[1])]
        score, selected = (
            result.matrix(column).reindex(index=names, columns=names, fill_value=0)
            for column in ("score", "selected")
        )
        return np.nan_to_num(score.to_numpy(dtype=float)), selected.to_numpy(dtype=bool)

    return run


TOOLS = {
    "statsmodels": statsmodels_var,
    "pcmci": pcmci,
    "pcmci-cmi": pcmci_cmi,
    "pcmci+": pcmci_plus,
    "lpcmci": lpcmci,
    "lingam": var_lingam,
}


def measure(tool, values, max_lag, trial=None, python=None, patience=None):
    """The score, verdict, CPU seconds and peak bytes of one run, or why there are none."""
    with tempfile.TemporaryDirectory() as name:
        table, result = Path(name) / "table.npz", Path(name) / "result.npz"
        np.savez(table, values=values, **({} if trial is None else {"trial": trial}))
        command = [python or sys.executable, __file__, tool, table, str(max_lag), result]
        command.append(str(patience or 0))
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode < 0 and patience:
            return f"over {patience} s"
        if process.returncode:
            return f"failed: {(process.stderr.strip().splitlines() or ['killed'])[-1][:60]}"
        with np.load(result) as saved:
            return dict(saved)


def as_pairs(found, names):
    """What `measure` found, in the form that `lagwise.score` takes."""
    import pandas as pd

    names, cells = np.array(names), np.nonzero(~np.eye(len(names), dtype=bool))
    pairs = {"cause": names[cells[0]], "effect": names[cells[1]]}
    score = np.nan_to_num(found["score"][cells])
    return pd.DataFrame(pairs | {"score": score, "selected": found["selected"][cells]})


def main():
    import signal

    from threadpoolctl import threadpool_limits

    tool, source, max_lag, destination, patience = sys.argv[1:]
    warnings.simplefilter("ignore")
    run = TOOLS.get(tool) or ours(tool)
    # A tiny table first, so that no tool's imports are timed.
    run(np.random.default_rng(0).random((60, 2)), 2)
    table = dict(np.load(source))
    threadpool_limits(1)
    signal.setitimer(signal.ITIMER_PROF, float(patience))
    began = time.process_time()
    score, selected = run(table["values"], int(max_lag), table.get("trial"))
    seconds = time.process_time() - began
    # Linux only. getrusage would report the peak of the process that started this one.
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    np.savez(destination, score=score, selected=selected, seconds=seconds, peak=peak)


if __name__ == "__main__":
    main()
