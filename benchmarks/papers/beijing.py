"""Zhou and Zhou's (2024) study of PM2.5 at Changping, Beijing: part of transfer_entropy.py.

The file is from the UCI Beijing Multi-Site Air-Quality data (Song Xi Chen; Zhang et al. 2017).
"""

from itertools import pairwise

import numpy as np
from command import print_row

import lagwise
from lagwise.engine.analysis import analyse
from lagwise.engine.question import Question
from lagwise.studies.forecast import Forecast
from lagwise.studies.forecast_folds import Fold, Forecaster, fold_bounds

FILE = "beijing_air/PRSA_Data_Changping_20130301-20170228.csv"
TARGET = "PM2.5"
PAPERS_CAUSES = ("SO2", "NO2", "CO", "TEMP", "RAIN", "WSPM", "wd")
CANDIDATES = (*PAPERS_CAUSES, "O3", "PRES", "DEWP")
RIVALS = ("pairwise-granger", "te", "vl-te", "paavl-te")
PAPERS_RULES = lagwise.PAAVLTE(alignment="dtw", rule="ratio", whiten=False, imputation="chained")
LAGS = 12
SELECTORS = {
    "`pairwise-granger`": lagwise.PairwiseGranger(),
    "`te`": lagwise.TE(surrogates=39),
    "`vl-te`": lagwise.VLTE(surrogates=39),
    "`paavl-te`": lagwise.PAAVLTE(surrogates=39),
    "the paper's rules": PAPERS_RULES,
    "`auto`": lagwise.Auto(),
}
FORECASTERS = {"LSTM": Forecaster(regression=False, hidden=32), "Regression": Forecaster()}


def read(options):
    if options.data is None:
        print(f"Left out: give --data, a folder that holds {FILE}.")
        return None
    return lagwise.read(options.data / FILE, columns=[TARGET, *CANDIDATES])


def causes(options):
    """Each selected cause's rank by strength, the paper's ratio, and the default's status."""
    if (air := read(options)) is None:
        return

    def found(method, **more):
        return lagwise.discover(air, method, targets=TARGET, max_lag=LAGS, **more)

    ranks = [{c: rank for rank, c in enumerate(found(name).links.cause, 1)} for name in RIVALS]
    ratios = found(PAPERS_RULES, adjust=False).details.tests.set_index("cause").ratio
    status = found("auto").pairs.set_index("cause").status
    titles = (f"`{name}`" for name in RIVALS)
    print_row("Cause", "Published", *titles, "Ratio, paper's rules", "`auto`", header=True)
    for cause in CANDIDATES:
        published = "kept" if cause in PAPERS_CAUSES else "dropped"
        ours = (rank.get(cause, "dropped") for rank in ranks)
        ratio = f"{ratios[cause]:.2f}".replace("nan", "gave up")
        print_row(cause, published, *ours, ratio, status[cause] or "none")


def forecast(options):
    """An hour ahead, from each method's causes in each fold, and from the published seven.

    These are the steps of `lagwise.forecast`, with one selection serving both forecasters.
    """
    if (air := read(options)) is None:
        return
    scored = {name: [] for name in FORECASTERS}
    with analyse(air, Question(targets=TARGET, max_lag=LAGS), []) as analysis:
        panel = analysis.panel
        target, published = panel.names.index(TARGET), map(panel.names.index, PAPERS_CAUSES)
        fixed = {"the published seven": frozenset(published)}
        for start, stop in pairwise(fold_bounds(panel, target, options.folds)):
            fold = Fold(analysis, target, start, stop, None)
            chosen = {name: fold.causes(method) for name, method in SELECTORS.items()} | fixed
            for name, forecaster in FORECASTERS.items():
                scored[name].append(fold.score(chosen, forecaster))
    for name, folds in scored.items():
        check = Forecast.of(panel, target, folds, 0.05, [])
        print_row(name, "Causes", "MAE", "RMSE", "SMAPE", "Folds won (MAE, RMSE)", header=True)
        for model in check.errors.model:
            print_errors(check, model)
        print()
    print("Published: PAAVL-TE's selection has the lowest of all three errors.")


def print_errors(check, model):
    row = check.errors.set_index("model").loc[model]
    folds = check.folds.set_index(["model", "fold"])[["mae", "rmse"]]
    won = (folds.loc[model] < folds.loc["persistence"]).sum()
    chosen = np.count_nonzero(check.selections.method == model)
    count = f"{chosen / check.folds.fold.nunique():.1f}" if chosen else ""
    errors = f"{row.mae:.2f}", f"{row.rmse:.2f}", f"{row.smape:.1f}%"
    print_row(model, count, *errors, "" if model == "persistence" else f"{won.mae}, {won.rmse}")
