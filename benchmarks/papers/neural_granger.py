"""The tables and figures of Tank et al. (2022), with the published figure beside ours.

python benchmarks/papers/neural_granger.py [--only NAME ...] [--seeds N] [--data FOLDER]

The paper's AUROC is that of its model, with no linear path: a point for each penalty, from the
weights that are exactly zero. The table `defaults` has the AUROC of `score` from one default fit,
which is not comparable with it. Both leave out the diagonal. Cells are mean ± standard deviation.
"""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from neural_tables import header, parser_for, row, run, spread

import lagwise
from lagwise.engine.analysis import analyse
from lagwise.engine.question import Question
from lagwise.method.neural.block import sweep

ROWS = (250, 500, 1000)
# For each of ROWS.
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
DREAM3 = {"ecoli1": "E. coli 1", "ecoli2": "E. coli 2"} | {
    f"yeast{k}": f"Yeast {k}" for k in (1, 2, 3)
}
METHODS = {"cmlp": lagwise.CMLP(), "clstm": lagwise.CLSTM()}
PENALTIES = tuple(np.geomspace(0.003, 1.5, 16).tolist())
LAGS, DREAM3_LAGS = 5, 2


def sweep_curve(method, data, truth, max_lag=LAGS, seed=0):
    """The false and true positive rates along one warm-started path of penalties."""
    method = replace(method, penalty_weight=PENALTIES, steps=1140)
    with analyse(data, Question(max_lag=max_lag, adjust=False, seed=seed), [method]) as analysis:
        task = analysis.task(method)
        plan = method.share(task)
        alive = sweep(task, plan, task.effects).transpose(2, 0, 1) > 0
    names, links = task.data.names, set(zip(truth.cause, truth.effect, strict=True))
    effects = plan.columns.encoding.owner
    true = np.array([[(cause, names[effect]) in links for effect in effects] for cause in names])
    rates = [alive[task.examined[:, effects] & kind].mean(axis=0) for kind in (~true, true)]
    return np.array(sorted([[0, 0], [1, 1], *np.transpose(rates).tolist()])).T


def area(curves):
    return spread([float(np.trapezoid(true, false)) for false, true in curves])


def by_sweep(method, simulations, max_lag=LAGS):
    return area(sweep_curve(method, one.data, one.truth, max_lag) for one in simulations)


def drawn(system, seeds, **settings):
    return [lagwise.simulate(system, seed=seed, series=20, **settings) for seed in seeds]


def main_table(title, published, draw):
    header(title, "Rows", *(f"`{name}` (published)" for name in METHODS))
    for setting, theirs in published.items():
        for k, rows in enumerate(ROWS):
            cases = draw(setting, rows)
            cells = (
                f"{by_sweep(METHODS[name], cases)} ({theirs[name][k]:.3f})" for name in METHODS
            )
            row(setting, f"{rows:,}", *cells)


def lorenz(options):
    def draw(forcing, rows):
        return drawn("lorenz96", options.seeds, rows=rows, forcing=forcing, step=0.05)

    main_table("Lorenz-96, F", PUBLISHED_LORENZ, draw)


def var(options):
    def draw(lags, rows):
        return drawn("var", options.seeds, rows=rows, lags=lags, parents=4)

    main_table("VAR order", PUBLISHED_VAR, draw)


def penalties(options):
    cases = drawn("lorenz96", options.seeds, rows=750, forcing=20, step=0.05)
    header("`cmlp` (published)", "5 lags", "10 lags", "20 lags")
    for penalty, figures in PUBLISHED_PENALTIES.items():
        method = lagwise.CMLP(penalty=penalty, hidden=10)
        row(penalty, *(f"{by_sweep(method, cases, k)} ({it:.3f})" for k, it in figures.items()))


def defaults(options):
    """Not in the paper: one default fit, with its linear path, of the shortest Lorenz-96."""
    cases = drawn("lorenz96", options.seeds, rows=250, forcing=10, step=0.05)
    header("Default fit", "AUROC of `score`", "F1", "Links", "On the network alone")
    for name in METHODS:
        results = [lagwise.discover(one.data, name) for one in cases]
        scores = list(map(lagwise.score, results, cases))
        paths = pd.concat(result.details.link_paths.rests_on for result in results)
        sizes = spread([one.auroc for one in scores]), spread([one.f1 for one in scores])
        row(f"`{name}`", *sizes, len(paths), np.count_nonzero(paths == "network"))


def dream3(options):
    """Every network reads all 100 genes. The data are fixed, so a seed is a random start."""
    if options.data is None:
        print("\nDREAM3 needs --data.")
        return
    header("DREAM3", *(f"`{name}`" for name in METHODS))
    figure = Figure(figsize=(10, 2.4), layout="constrained")
    panels = figure.subplots(1, len(DREAM3), sharey=True)
    for axes, (network, title) in zip(panels, DREAM3.items(), strict=True):
        file = options.data / "dream3" / f"size100_{network}.csv"
        case, cells = (lagwise.read(file), pd.read_csv(file.with_suffix(".truth.csv"))), []
        for name, method in METHODS.items():
            method = replace(method, hidden=10, screen=100)
            curves = [sweep_curve(method, *case, DREAM3_LAGS, seed) for seed in options.seeds]
            axes.plot(*curves[0], marker=".", label=name)
            cells.append(area(curves))
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(title=title, xlabel="false positive rate")
        row(title, *cells)
    panels[0].set(ylabel="true positive rate")
    panels[0].legend(frameon=False, loc="lower right")
    if options.pictures:
        figure.savefig(options.pictures / "neural_dream3.png", dpi=90)


def motion(options):
    if options.data is None or options.pictures is None:
        print("\nThe motion capture figure needs --data and --pictures.")
        return
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "motion_capture.py")
    recording = options.data / "mocap" / "exercise_all_channels.csv"
    example["main"](recording, options.pictures / "neural_motion.png")


TABLES = {f.__name__: f for f in (lorenz, var, penalties, defaults, dream3, motion)}

if __name__ == "__main__":
    parser = parser_for(__doc__, TABLES)
    parser.add_argument("--data", type=Path, help="the folder that holds dream3/ and mocap/")
    run(parser, TABLES)
