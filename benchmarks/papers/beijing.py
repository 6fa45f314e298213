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
    """An hour ahead. The paper's seven are offered to a test that keeps all that it is offered."""
    if (air := read(options)) is None:
        return
    dropped = [(cause, TARGET) for cause in CANDIDATES if cause not in PAPERS_CAUSES]
    quick = [kind(surrogates=39) for kind in (lagwise.TE, lagwise.VLTE, lagwise.PAAVLTE)]
    ours = lagwise.forecast(air, TARGET, ["auto", RIVALS[0], *quick], folds=FOLDS, max_lag=LAGS)
    theirs = lagwise.forecast(
        air, TARGET, "pairwise-granger", folds=FOLDS, max_lag=LAGS, alpha=0.999, forbid=dropped
    )
    print_row("Inputs", "Causes", "MAE", "RMSE", "SMAPE", "Folds won (MAE, RMSE)", header=True)
    rows = [(ours, name, name) for name in ours.errors.model]
    for check, model, title in [*rows, (theirs, "pairwise-granger", "the published seven")]:
        row = check.errors.set_index("model").loc[model]
        folds = check.folds.set_index(["model", "fold"])[["mae", "rmse"]]
        won = (folds.loc[model] < folds.loc["persistence"]).sum()
        chosen = np.count_nonzero(check.selections.method == model)
        count = f"{chosen / FOLDS:.1f}" if chosen else ""
        errors = f"{row.mae:.2f}", f"{row.rmse:.2f}", f"{row.smape:.1f}%"
        print_row(title, count, *errors, "" if model == "persistence" else f"{won.mae}, {won.rmse}")
    print("\nPublished: PAAVL-TE's selection has the lowest of all three errors.")
