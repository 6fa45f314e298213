"""The tables and figures of Tank et al. (2022), with the published figure beside ours.

python benchmarks/papers/neural_granger.py [--only NAME ...] [--seeds N] [--data FOLDER]

"Score" is the AUROC of `score` from one default fit. "Sweep" is the paper's AUROC, of the paper's
model with no linear path: a point for each penalty, from the weights that are exactly zero. The
two are not comparable. Both leave out the diagonal. `--cells` chooses among the columns.
"""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from neural_tables import header, parser_for, row, run

import lagwise

ROWS = (250, 500, 1000)
# By sweep, for each of ROWS.
PUBLISHED_LORENZ = {
    10: {"cmlp": (0.866, 0.966, 0.984), "clstm": (0.813, 0.934, 0.960)},
    40: {"cmlp": (0.840, 0.896, 0.955), "clstm": (0.751, 0.878, 0.944)},
}
PUBLISHED_VAR = {
    1: {"cmlp": (0.916, 0.949, 0.984), "clstm": (0.885, 0.934, 0.976)},
    2: {"cmlp": (0.844, 0.883, 0.951), "clstm": (0.835, 0.925, 0.978)},
}
PUBLISHED_PENALTIES = {
    "group": {5: 0.881, 10: 0.825, 20: 0.805},
    "sparse-group": {5: 0.901, 10: 0.854, 20: 0.833},
    "hierarchical": {5: 0.955, 10: 0.954, 20: 0.952},
}
DREAM3 = ("ecoli1", "ecoli2", "yeast1", "yeast2", "yeast3")
METHODS = {"var-lasso": lagwise.VARLasso(), "cmlp": lagwise.CMLP(), "clstm": lagwise.CLSTM()}
CELLS = ("var-lasso-score", "cmlp-score", "cmlp-sweep", "clstm-score", "clstm-sweep")
PENALTIES = tuple(np.geomspace(0.003, 1.5, 16).tolist())
LAGS = 5


def by_score(method, cases, max_lag=None):
    results = ((lagwise.discover(data, method, max_lag=max_lag), truth) for data, truth in cases)
    return float(np.mean([lagwise.score(*pair).auroc for pair in results]))


def sweep_curve(method, data, truth, max_lag=LAGS):
    """The false and true positive rates along one warm-started path of penalties."""
    method = replace(method, penalty_weight=PENALTIES, steps=1140, threshold="nonzero")
    path = lagwise.discover(data, method, max_lag=max_lag, adjust=False).details.penalty_path
    true = pd.MultiIndex.from_frame(path[["cause", "effect"]]).isin(
        list(zip(truth.cause, truth.effect, strict=True))
    )
    rates = (path.weight > 0).groupby([path.penalty, true]).mean().unstack()
    return np.array(sorted([[0, 0], [1, 1], *rates.to_numpy().tolist()])).T


def by_sweep(method, cases, max_lag=LAGS):
    curves = (sweep_curve(method, *case, max_lag) for case in cases)
    return float(np.mean([np.trapezoid(true, false) for false, true in curves]))


def measure(cell, cases, **settings):
    name, kind = cell.rsplit("-", 1)
    return (by_score if kind == "score" else by_sweep)(replace(METHODS[name], **settings), cases)


def drawn(system, seeds, **settings):
    simulations = (lagwise.simulate(system, seed=seed, series=20, **settings) for seed in seeds)
    return [(simulation.data, simulation.truth) for simulation in simulations]


def main_table(title, published, draw, options):
    header(title, "Rows", *(cell.replace("sweep", "sweep (published)") for cell in options.cells))
    for setting, theirs in published.items():
        for rows in options.rows:
            cases, cells = draw(setting, rows), []
            for cell in options.cells:
                ours = f"{measure(cell, cases):.3f}"
                if cell.endswith("sweep"):
                    ours += f" ({theirs[cell.removesuffix('-sweep')][ROWS.index(rows)]:.3f})"
                cells.append(ours)
            row(setting, f"{rows:,}", *cells)


def lorenz(options):
    def draw(forcing, rows):
        return drawn("lorenz96", options.seeds, rows=rows, forcing=forcing, step=0.05)

    main_table("Lorenz-96, F", PUBLISHED_LORENZ, draw, options)


def var(options):
    def draw(lags, rows):
        return drawn("var", options.seeds, rows=rows, lags=lags, parents=4)

    main_table("VAR order", PUBLISHED_VAR, draw, options)


def penalties(options):
    cases = drawn("lorenz96", options.seeds, rows=750, forcing=20, step=0.05)
    header("`cmlp` sweep (published)", "5 lags", "10 lags", "20 lags")
    for penalty, figures in PUBLISHED_PENALTIES.items():
        method = lagwise.CMLP(penalty=penalty)
        row(penalty, *(f"{by_sweep(method, cases, k):.3f} ({it:.3f})" for k, it in figures.items()))


def dream3(options):
    """Every network reads all 100 genes, so each figure is its method's own."""
    if options.data is None:
        print("\nDREAM3 needs --data.")
        return
    header("DREAM3", "screen alone", *options.cells)
    # With room for one cause, the screen orders all the others.
    screen = lagwise.VARLasso(screen=2, steps=1)
    curves = {}
    for name in options.networks:
        file = options.data / "dream3" / f"size100_{name}.csv"
        case = file, pd.read_csv(file.with_suffix(".truth.csv"))
        cells = [by_score(screen, [case])]
        for cell in options.cells:
            if cell.endswith("score"):
                cells.append(measure(cell, [case], screen=100))
                continue
            method = replace(METHODS[cell.removesuffix("-sweep")], screen=100)
            false, true = curves[name, cell] = sweep_curve(method, *case)
            cells.append(float(np.trapezoid(true, false)))
        row(name, *cells)
    if options.pictures and curves:
        figure = Figure(figsize=(5, 5), layout="constrained")
        axes = figure.subplots()
        for (name, cell), curve in curves.items():
            axes.plot(*curve, marker=".", label=f"{name}, {cell}")
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(xlabel="False positive rate", ylabel="True positive rate")
        axes.legend()
        figure.savefig(options.pictures / "neural_dream3.png", dpi=80)


def motion(options):
    if options.data is None or options.pictures is None:
        print("\nThe motion capture figure needs --data and --pictures.")
        return
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "motion_capture.py")
    recording = options.data / "mocap" / "exercise_all_channels.csv"
    example["main"](recording, options.pictures / "neural_motion.png")


def calibration(options):
    """Not in the paper: the held-out test on independent series, ten tables for each seed."""
    nuisances = ("none", "random-walk", "trend", "season", "volatility")
    seeds = range(10 * options.seeds.start, 10 * options.seeds.stop)
    tables = [
        lagwise.simulate("independent", nuisance=nuisances[seed % 5], seed=seed).data
        for seed in seeds
    ]
    header("Independent series", "Tables", "With a link", "Pairs with p ≤ 0.05", "p ≤ 0.01")
    for name in options.methods:
        found = [lagwise.discover(table, name).pairs for table in tables]
        p_values = pd.concat(found).p_value
        shares = (f"{np.mean(p_values <= level):.1%}" for level in (0.05, 0.01))
        row(f"`{name}`", len(tables), sum(pairs.selected.any() for pairs in found), *shares)


TABLES = {f.__name__: f for f in (lorenz, var, penalties, dream3, motion, calibration)}

if __name__ == "__main__":
    parser = parser_for(__doc__, TABLES)
    parser.add_argument("--data", type=Path, help="the folder that holds dream3/ and mocap/")
    parser.add_argument("--cells", nargs="+", choices=CELLS, default=CELLS)
    parser.add_argument("--rows", nargs="+", type=int, choices=ROWS, default=ROWS)
    parser.add_argument("--networks", nargs="+", choices=DREAM3, default=DREAM3)
    calibrated = (*METHODS, "gcgan", "crvae", "tcdf")
    parser.add_argument("--methods", nargs="+", choices=calibrated, default=calibrated)
    run(parser, TABLES)
