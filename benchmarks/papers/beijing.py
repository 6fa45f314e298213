"""Zhou and Zhou's (2024) study of PM2.5 at Changping, Beijing: part of transfer_entropy.py.

The file is from the UCI Beijing Multi-Site Air-Quality data (Song Xi Chen; Zhang et al. 2017).
"""

import numpy as np
from command import print_row

import lagwise

FILE = "beijing_air/PRSA_Data_Changping_20130301-20170228.csv"
TARGET = "PM2.5"
PAPERS_CAUSES = ("SO2", "NO2", "CO", "TEMP", "RAIN", "WSPM", "wd")
CANDIDATES = (*PAPERS_CAUSES, "O3", "PRES", "DEWP")
RIVALS = ("pairwise-granger", "te", "vl-te", "paavl-te")
PAPERS_RULES = lagwise.PAAVLTE(alignment="dtw", rule="ratio", whiten=False, imputation="chained")
FOLDS, LAGS = 10, 12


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
    """An hour ahead, from each method's causes in each fold, and from two fixed selections."""
    if (air := read(options)) is None:
        return
    quick = [kind(surrogates=39) for kind in (lagwise.TE, lagwise.VLTE, lagwise.PAAVLTE)]
    check = lagwise.forecast(air, TARGET, ["auto", RIVALS[0], *quick], folds=FOLDS, max_lag=LAGS)
    print_row("Inputs", "Causes", "MAE", "RMSE", "SMAPE", "Folds won (MAE, RMSE)", header=True)
    for model in check.errors.model:
        print_errors(model, check, model)
    print_selection("direct links only", air, direct_causes(air))
    print_selection("the published seven", air, PAPERS_CAUSES)
    print("\nPublished: PAAVL-TE's selection has the lowest of all three errors.")


def direct_causes(air):
    """Those of the first half, which no fold is scored on."""
    early = np.arange(len(air.values)) < len(air.values) // 2
    return set(lagwise.discover(air, targets=TARGET, max_lag=LAGS, where=early).links.cause)


def print_selection(title, air, kept):
    """The causes are offered to a test that keeps all that it is offered."""
    forbid = [(cause, TARGET) for cause in CANDIDATES if cause not in kept]
    check = lagwise.forecast(
        air, TARGET, RIVALS[0], folds=FOLDS, max_lag=LAGS, alpha=0.999, forbid=forbid
    )
    print_errors(title, check, RIVALS[0])


def print_errors(title, check, model):
    row = check.errors.set_index("model").loc[model]
    folds = check.folds.set_index(["model", "fold"])[["mae", "rmse"]]
    won = (folds.loc[model] < folds.loc["persistence"]).sum()
    chosen = np.count_nonzero(check.selections.method == model)
    count = f"{chosen / FOLDS:.1f}" if chosen else ""
    errors = f"{row.mae:.2f}", f"{row.rmse:.2f}", f"{row.smape:.1f}%"
    print_row(title, count, *errors, "" if model == "persistence" else f"{won.mae}, {won.rmse}")
