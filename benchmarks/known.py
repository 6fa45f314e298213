"""Real tables whose arrows are beyond doubt: sure links found, reversed, and impossible ones.

    python benchmarks/known.py --data FOLDER [--part design,aside] [--verbose]

Every third table, in the order of their names, is set aside. Look at those only to report them.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

import lagwise


def parts(folder):
    paths = sorted(p for p in folder.glob("known/*.csv") if not p.name.endswith(".known.csv"))
    real = [path for path in paths if not path.name.startswith("unrelated")]
    aside = real[2::3]
    return {
        "design": [path for path in real if path not in aside],
        "aside": aside,
        "unrelated": [path for path in paths if path not in real],
    }


def judged(path):
    """Each ordered pair of a table, with its label, if it has one, and the verdict both ways."""
    pairs = lagwise.discover(path, jobs=1).pairs.astype({"cause": str, "effect": str})
    labels = path.with_suffix(".known.csv")
    if labels.exists():
        known = pd.read_csv(labels, dtype=str)[["cause", "effect", "verdict"]]
        pairs = pairs.merge(known, how="outer").fillna({"verdict": "", "selected": False})
    back = pairs[["effect", "cause", "selected"]].set_axis(["cause", "effect", "back"], axis=1)
    pairs = pairs.merge(back, how="left").fillna({"back": False})
    return pairs.astype({"selected": bool, "back": bool}).assign(table=path.stem)


def counts(pairs):
    sure, impossible = pairs[pairs.verdict == "must"], pairs[pairs.verdict == "never"]
    return {
        "Tables": pairs.table.nunique(),
        "Sure links": len(sure),
        "Found": sure.selected.sum(),
        "Undirected": (sure.status == "undirected").sum(),
        "Reversed": (sure.back & ~sure.selected).sum(),
        "Impossible links": f"{impossible.selected.sum()} of {len(impossible)}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--part", default="design,aside,unrelated")
    parser.add_argument("--verbose", action="store_true", help="list each miss")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        found = {
            name: pd.concat(pool.map(judged, parts(options.data)[name]))
            for name in options.part.split(",")
        }
    if (unrelated := found.pop("unrelated", None)) is not None:
        linked = unrelated.table[unrelated.selected].nunique()
        print(f"{linked} of {unrelated.table.nunique()} tables of unrelated series have a link.\n")
    if len(found) > 1:
        found["all"] = pd.concat(found.values())
    for number, (name, pairs) in enumerate(found.items()):
        row = counts(pairs)
        if not number:
            print(f"| Part | {' | '.join(row)} |\n|---|{'---|' * len(row)}")
        print(f"| {name} | {' | '.join(map(str, row.values()))} |")
    if options.verbose:
        wrong = pairs.verdict == pairs.selected.map({True: "never", False: "must"})
        shown = ["table", "cause", "effect", "verdict", "status", "back", "q_value"]
        print(pairs[wrong].filter([*shown, "direction_probability"]).to_string(index=False))


if __name__ == "__main__":
    main()
