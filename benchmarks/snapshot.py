"""Record what every method and study answers, to show what a change to the code has moved.

    python benchmarks/snapshot.py record FILE --data FOLDER [--only auto,effects]
    python benchmarks/snapshot.py compare BEFORE AFTER

Record once with each version of lagwise. The files are pickles, so compare only your own.
"""

import argparse
import pickle
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lagwise
from lagwise.demo import us_macro
from lagwise.simulation import NUISANCES

REAL = (
    *(
        "danube/*[0r].csv",
        "causalrivers/flood.csv",
        "netsim/sim[12]*s.csv",
        "feedback/*[14]_amp.csv",
    ),
    *("lorenz96_esru/F*_T250_*1.csv", "dream3/*ecoli1.csv", "it_monitoring/*_1.csv"),
    *("small_real/*.csv", "beijing_air/*.csv", "messy/Air*", "messy/grunfeld*", "messy/yahoo_a*"),
    "known/unrelated_*_0.csv",
)
FLAWS = (
    *({}, {"drivers": 1}, {"drivers": 2}, {"reading_noise": 0.6}, {"averaged": 4}),
    {"same_step": 1 / 3, "shocks": "laplace"},
)
STUDY_TABLES = {
    "effects": ("responses", "paths", "shares", "spectrum"),
    "forecast": ("errors",),
    "evolve": ("links", "changes"),
    "contrast": ("differences",),
}


def simulated(system, **settings):
    return lagwise.simulate(system, **{"seed": 7} | settings).data


def tables(folder):
    found = {"demo": us_macro()}
    known = sorted(folder.glob("known/*.known.csv"))
    paths = [path for pattern in REAL for path in sorted(folder.glob(pattern))]
    paths += [Path(str(p).replace(".known.", ".")) for p in known[::3] if "unrelated" not in p.name]
    found |= {path.stem: path for path in paths if not path.stem.endswith((".truth", ".known"))}
    found |= {f"nuisance {n}": simulated("independent", nuisance=n, link=0.4) for n in NUISANCES}
    found |= {f"sparse-var {flaw}": simulated("sparse-var", **flaw) for flaw in FLAWS}
    for system in ("mixed", "var", "lorenz96", "henon", "discrete", "switching", "moving-lag"):
        found[system] = simulated(system)
    for kind in ("same-step", "noisy-cause", "mixed-sources"):
        found[kind] = simulated("misleading-pair", kind=kind)
    return found


def runs(folder):
    """The group, the name and the call of each run."""
    data = tables(folder)
    for name, table in data.items():
        yield "auto", name, partial(lagwise.discover, table)
    data["small"] = simulated("mixed", series=4, rows=300)
    some = ("small", "demo", "gas_furnace", "nuisance gaps", "nuisance trials")
    for method in lagwise.methods().name[1:]:
        slow = method in ("clstm", "gcgan", "crvae", "tcdf", "cmlp")
        for name in some[: 1 if slow else None]:
            if name in data:
                yield method, name, partial(lagwise.discover, data[name], method)
    for name in ("small", "demo", "iller_danube_isar", "us_monetary", "same-step", "discrete"):
        yield "effects", name, partial(lagwise.effects, data[name])
    yield "effects", "granger", partial(lagwise.effects, data["demo"], method="granger")
    for name, target in (("gas_furnace", -1), ("mixed", 3), ("demo", 3), ("iller_danube_isar", 0)):
        label = lagwise.read(data[name]).to_frame().columns[target]
        yield "forecast", name, partial(lagwise.forecast, data[name], label)
    for name in ("switching", "demo", "small", "sim1_50subjects"):
        yield "evolve", name, partial(lagwise.evolve, data[name])
    yield "contrast", "trials", partial(lagwise.contrast, data["sim1_50subjects"], [0, 1] * 25)
    yield "contrast", "season", partial(lagwise.contrast, data["iller_danube_isar"], "season")
    yield "contrast", "rows", partial(lagwise.contrast, data["switching"], np.arange(8000) // 2000)


def record(options):
    found, wanted = {}, options.only and options.only.split(",")
    lagwise.discover(simulated("sparse-var", drivers=1))
    for group, name, call in runs(options.data):
        if wanted and group not in wanted:
            continue
        began = time.process_time()
        try:
            answer = call(jobs=1)
        except lagwise.LagwiseError as error:
            frames = {"error": pd.DataFrame({"message": [str(error)]})}
        else:
            frames = {key: getattr(answer, key) for key in STUDY_TABLES.get(group, ("pairs",))}
            frames["notes"] = pd.DataFrame({"note": list(answer.notes)})
            if group == "auto":
                frames |= {k: answer.details[k] for k in ("population",) if k in answer.details}
        found[group, name] = frames, time.process_time() - began
    options.file.write_bytes(pickle.dumps(found))


def difference(before, after):
    """Words on how two tables differ, or an empty string."""
    if after is None or len(before) != len(after):
        return f"{len(before)} rows, then {0 if after is None else len(after)}"
    if {"cause", "effect", "selected"} <= set(before):
        before, after = (one.sort_values(["cause", "effect"]) for one in (before, after))
    moved = []
    for name in before.columns.intersection(after.columns):
        old, new = before[name].to_numpy(), after[name].to_numpy()
        if old.dtype.kind == "f":
            same = np.isclose(old, new, rtol=1e-4, atol=1e-9, equal_nan=True)
        else:
            same = old.astype(str) == new.astype(str)
        moved += [f"{name} {np.sum(~same)}"] * (not same.all())
    return ", ".join(moved)


def compare(options):
    before, after = (pickle.loads(path.read_bytes()) for path in (options.before, options.after))
    seconds, moved, count = defaultdict(lambda: np.zeros(2)), Counter(), Counter()
    for key in (key for key in before if key in after):
        (old, spent), (new, spent_now) = before[key], after[key]
        words = [f"{k}: {d}" for k in old if (d := difference(old[k], new.get(k)))]
        if words:
            print(*key, "|", "; ".join(words))
        seconds[key[0]] += spent, spent_now
        moved[key[0]] += bool(words)
        count[key[0]] += 1
    print("\n| Group | Runs | Moved | CPU seconds before | After |\n|---|---|---|---|---|")
    for group, (spent, spent_now) in seconds.items():
        print(f"| {group} | {count[group]} | {moved[group]} | {spent:.1f} | {spent_now:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    recording = commands.add_parser("record")
    recording.add_argument("file", type=Path)
    recording.add_argument("--data", type=Path, required=True)
    recording.add_argument("--only", help="methods and studies, by name")
    recording.set_defaults(run=record)
    comparing = commands.add_parser("compare")
    comparing.add_argument("before", type=Path)
    comparing.add_argument("after", type=Path)
    comparing.set_defaults(run=compare)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
