"""The papers' tables, with the published figure and linear Granger beside ours.

python benchmarks/neural/accuracy.py [--table NAME ...] [--data FOLDER] [--pictures FOLDER]

"Score" is the AUROC of `score` from one default fit. "Sweep" is the papers' AUROC, from the exact
zeros over a range of penalties. The two are not comparable. Both leave out the diagonal.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from printing import header, row
from sweep import sweep_auroc

import lagwise
from lagwise.show.style import new_figure

ROWS = (250, 500, 1000)
# Tank et al. (2022), by sweep, for each of ROWS: cMLP, then cLSTM.
PUBLISHED_LORENZ = {
    10: ((0.866, 0.966, 0.984), (0.813, 0.934, 0.960)),
    40: ((0.840, 0.896, 0.955), (0.751, 0.878, 0.944)),
}
PUBLISHED_VAR = {
    1: ((0.916, 0.949, 0.984), (0.885, 0.934, 0.976)),
    2: ((0.844, 0.883, 0.951), (0.835, 0.925, 0.978)),
}
PUBLISHED_PENALTIES = {
    "group": (0.881, 0.825, 0.805),
    "sparse-group": (0.901, 0.854, 0.833),
    "hierarchical": (0.955, 0.954, 0.952),
}
# Wu (2025): AUROC / accuracy on each of SYSTEMS.
SYSTEMS = {"Hénon": "henon", "Lorenz-96": "lorenz96", "VAR(3)": "var"}
PUBLISHED_WU = {
    "GCGAN": ("1.000 / 100%", "1.000 / 100%", "0.997 / 98%"),
    "cLSTM": ("1.000 / 97%", "0.987 / 97%", "0.961 / 95%"),
    "CR-VAE": ("1.000 / 100%", "0.986 / 98%", "0.872 / 94%"),
}
AS_IN_THE_PAPER = lagwise.GCGAN(
    penalty="l1", optimizer="ista", threshold="midpoint",
    penalty_weight=0.01, learning_rate=0.2, ridge=0.001, steps=1500,
)  # fmt: skip
NEURAL = ("var-lasso", "cmlp", "clstm", "gcgan", "crvae", "tcdf")
DREAM3 = ("ecoli1", "ecoli2", "yeast1", "yeast2", "yeast3")


def by_score(method, cases, max_lag=None):
    results = ((lagwise.discover(data, method, max_lag=max_lag), truth) for data, truth in cases)
    return float(np.mean([lagwise.score(*pair).auroc for pair in results]))


def by_sweep(method, cases, max_lag=5):
    return float(np.mean([sweep_auroc(method, data, truth, max_lag) for data, truth in cases]))


def drawn(system, seeds, **settings):
    simulations = (lagwise.simulate(system, seed=seed, series=20, **settings) for seed in seeds)
    return [(simulation.data, simulation.truth) for simulation in simulations]


def tank_table(title, published, draw):
    kinds = ("score", "sweep", "published sweep")
    titles = [f"`{name}` {kind}" for name in ("cmlp", "clstm") for kind in kinds]
    header(title, "Rows", "`granger` score", "`var-lasso` score", *titles)
    for setting, figures in published.items():
        for k, rows in enumerate(ROWS):
            cases = draw(setting, rows)
            cells = [by_score(name, cases) for name in ("granger", "var-lasso")]
            for method, theirs in zip((lagwise.CMLP(), lagwise.CLSTM()), figures, strict=True):
                cells += [by_score(method, cases), by_sweep(method, cases), theirs[k]]
            row(setting, f"{rows:,}", *cells)


def lorenz(options):
    def draw(forcing, rows):
        return drawn("lorenz96", options.seeds, rows=rows, forcing=forcing, step=0.05)

    tank_table("Lorenz-96, F", PUBLISHED_LORENZ, draw)


def var(options):
    def draw(lags, rows):
        return drawn("var", options.seeds, rows=rows, lags=lags, parents=4)

    tank_table("VAR order", PUBLISHED_VAR, draw)


def penalties(options):
    cases = drawn("lorenz96", options.seeds, rows=750, forcing=20, step=0.05)
    header("Penalty", "Lags", "`granger` score", "`cmlp` score", "Sweep", "Published sweep")
    linear = {lags: by_score("granger", cases, lags) for lags in (5, 10, 20)}
    for penalty, figures in PUBLISHED_PENALTIES.items():
        method = lagwise.CMLP(penalty=penalty)
        for lags, theirs in zip(linear, figures, strict=True):
            ours = by_score(method, cases, lags), by_sweep(method, cases, lags)
            row(penalty, lags, linear[lags], *ours, theirs)


def dream3(options):
    if options.data is None:
        print("\nDREAM3 needs --data.")
        return
    titles = [f"`{name}` {kind}" for name in ("cmlp", "clstm") for kind in ("score", "sweep")]
    header("DREAM3", "`granger` score", "`var-lasso` score", *titles)
    for name in DREAM3:
        file = options.data / "dream3" / f"size100_{name}.csv"
        cases = [(file, pd.read_csv(file.with_suffix(".truth.csv")))]
        cells = [by_score(linear, cases) for linear in ("granger", "var-lasso")]
        for method in (lagwise.CMLP(), lagwise.CLSTM()):
            cells += [by_score(method, cases), by_sweep(method, cases, 2)]
        row(name, *cells)


def gcgan(options):
    methods = {
        "`gcgan`": "gcgan",
        "`gcgan`, no adversary": lagwise.GCGAN(adversary=0),
        "`gcgan`, L1, ISTA and midpoint": AS_IN_THE_PAPER,
        **{f"`{name}`": name for name in ("clstm", "crvae", "tcdf", "cmlp", "granger")},
    }
    header("AUROC by score / accuracy over all cells", *SYSTEMS)
    examples = {}
    for title, method in methods.items():
        cells = []
        for name, system in SYSTEMS.items():
            figures = []
            for seed in options.seeds:
                simulation = lagwise.simulate(system, seed=seed)
                result = lagwise.discover(simulation.data, method)
                whole = lagwise.score(result, simulation, diagonal=True)
                figures.append((lagwise.score(result, simulation).auroc, whole.accuracy))
                examples.setdefault((title, name), (result, simulation))
            cells.append("{:.4f} / {:.1%}".format(*np.mean(figures, axis=0)))
        row(title, *cells)
    for title, figures in PUBLISHED_WU.items():
        row(f"Published {title}", *figures)
    if options.pictures:
        shown = ["`gcgan`", "`gcgan`, L1, ISTA and midpoint", "`clstm`", "`granger`"]
        draw_matrices(examples, shown).savefig(options.pictures / "neural_matrices.png", dpi=90)


def draw_matrices(examples, methods):
    figure = new_figure(9.5, 6.2)
    colours = ListedColormap(["#f1f1f1", "#3a6ea5"])
    for axes, name in zip(figure.subplots(len(SYSTEMS), 1 + len(methods)), SYSTEMS, strict=True):
        true = examples[methods[0], name][1].matrix().to_numpy() > 0
        found = [examples[method, name][0].matrix("selected").to_numpy() for method in methods]
        for one, title, links in zip(axes, ["truth", *methods], [true, *found], strict=True):
            one.imshow(links, cmap=colours, vmin=0, vmax=1)
            one.plot(*np.nonzero(links != true)[::-1], "x", color="#e8590c", markeredgewidth=2)
            one.set(xticks=[], yticks=[])
            one.set_title(title.replace("`", ""), fontsize=9)
        axes[0].set_ylabel(name)
    figure.suptitle("Causes down, effects across. A cross marks an error.", fontsize=10)
    return figure


def independent(options):
    header(f"Tables with a link, of {options.tables}", *(f"`{name}`" for name in NEURAL))
    seeds = range(options.seeds[0], options.seeds[0] + options.tables)
    for k, nuisance in enumerate(("none", "random-walk", "trend", "season")):
        tables = [
            lagwise.simulate("independent", nuisance=nuisance, seed=seed + k * len(seeds)).data
            for seed in seeds
        ]
        alarms = [sum(len(lagwise.discover(t, name).links) > 0 for t in tables) for name in NEURAL]
        row(f"`{nuisance}`", *alarms)


def wide(options):
    header("Lorenz-96 with `cmlp`", "AUROC", "F1", "Seconds", "CPU seconds", "Peak GB")
    for series in (128, 512):
        simulation = lagwise.simulate("lorenz96", series=series, seed=options.seeds[0])
        wall, cpu = time.perf_counter(), time.process_time()
        result = lagwise.discover(simulation.data, "cmlp")
        seconds = round(time.perf_counter() - wall), round(time.process_time() - cpu)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        scores = lagwise.score(result, simulation)
        row(f"{series} × 1,000", f"{scores.auroc:.5f}", scores.f1, *seconds, f"{peak:.1f}")


TABLES = {f.__name__: f for f in (wide, lorenz, var, penalties, dream3, gcgan, independent)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--data", type=Path, help="the folder that holds dream3/")
    parser.add_argument("--pictures", type=Path, help="where to draw the estimated matrices")
    parser.add_argument("--runs", type=int, default=5, help="data sets for each cell")
    parser.add_argument("--tables", type=int, default=30, help="of independent series, per kind")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, help="cores to use")
    arguments = parser.parse_args()
    arguments.seeds = range(arguments.seed, arguments.seed + arguments.runs)
    # JAX fixes its number of threads at the first fit.
    lagwise.discover(lagwise.simulate("independent").data, "var-lasso", jobs=arguments.jobs)
    for table in arguments.table:
        TABLES[table](arguments)
