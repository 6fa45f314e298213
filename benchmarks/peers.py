"""Other tools behind one call, for the benchmarks. Each gives (cause, effect) scores and verdicts.

Run as a script, it times one tool on one saved array, in whatever environment that tool needs:

    python benchmarks/peers.py TOOL VALUES.npy MAX_LAG RESULT.npz
"""

import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np

ALPHA = 0.05


def controlled(p_values):
    """Benjamini-Hochberg over the off-diagonal cells."""
    from scipy.stats import false_discovery_control

    off = ~np.eye(len(p_values), dtype=bool)
    selected = np.zeros_like(off)
    selected[off] = false_discovery_control(np.nan_to_num(p_values[off], nan=1.0)) <= ALPHA
    return selected


def statsmodels_var(values, max_lag, order=None):
    """`VAR.test_causality` for every pair, at the order chosen by AIC. Gaps are interpolated."""
    import pandas as pd
    from statsmodels.tsa.api import VAR

    model = VAR(pd.DataFrame(values).interpolate(limit_direction="both").to_numpy())
    fit = model.fit(order or max(model.select_order(max_lag).aic, 1))
    size = values.shape[1]
    score, p_values = np.zeros((size, size)), np.ones((size, size))
    for cause, effect in zip(*np.nonzero(~np.eye(size, dtype=bool)), strict=True):
        test = fit.test_causality(int(effect), int(cause))
        score[cause, effect], p_values[cause, effect] = test.test_statistic, test.pvalue
    return score, controlled(p_values)


def pcmci(values, max_lag):
    """tigramite's PCMCI with partial correlation, and its own false-discovery control."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    flag = -9.87654321e99
    gaps = {"missing_flag": flag} if np.isnan(values).any() else {}
    search = PCMCI(DataFrame(np.nan_to_num(values, nan=flag), **gaps), ParCorr())
    found = search.run_pcmci(tau_min=1, tau_max=max_lag, pc_alpha=0.05, fdr_method="fdr_bh")
    selected = (found["p_matrix"][:, :, 1:] <= ALPHA).any(axis=2)
    np.fill_diagonal(selected, False)
    return np.abs(found["val_matrix"][:, :, 1:]).max(axis=2), selected


def var_lingam(values, max_lag):
    """lingam's VARLiNGAM with its default pruning."""
    from lingam import VARLiNGAM

    model = VARLiNGAM(lags=max_lag, random_state=0).fit(values)
    score = np.abs(model.adjacency_matrices_[1:]).max(axis=0).T
    np.fill_diagonal(score, 0)
    return score, score > 0


def ours(method):
    def run(values, max_lag):
        import lagwise

        result = lagwise.discover(values, method, max_lag=max_lag)
        return np.nan_to_num(result.matrix().to_numpy()), result.matrix("selected").to_numpy()

    return run


TOOLS = {"statsmodels": statsmodels_var, "pcmci": pcmci, "lingam": var_lingam}


def main():
    tool, source, max_lag, destination = sys.argv[1:]
    warnings.simplefilter("ignore")
    run = TOOLS.get(tool) or ours(tool)
    # A tiny table first, so that no tool's imports are timed.
    run(np.random.default_rng(0).random((60, 2)), 2)
    values = np.load(source)
    began = time.perf_counter()
    score, selected = run(values, int(max_lag))
    seconds = time.perf_counter() - began
    # Linux only. getrusage would report the peak of the process that started this one.
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    np.savez(destination, score=score, selected=selected, seconds=seconds, peak=peak)


if __name__ == "__main__":
    main()
