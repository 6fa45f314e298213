"""How well `score` ranks the true links of public benchmarks: AUROC without the diagonal.

python benchmarks/ranking.py --data FOLDER [--methods auto,granger]
"""

import argparse
from pathlib import Path

import numpy as np

import lagwise

FILES = {
    "DREAM3, five networks": "dream3/size100_*",
    "Lorenz-96, T=250": "lorenz96_esru/F*_T250_*",
    "VAR(3), T=500": "var_esru/T500_*",
    "NetSim 3": "netsim/sim3_*",
    "CausalRivers flood": "causalrivers/flood*",
    "Upper Danube": "danube/upper_danube_30*",
    "IT monitoring, seven cases": "it_monitoring/*",
    "Lorenz-96, 20 series, T=500": "lorenz96_gvar/*",
    "Dairy prices": "small_real/dairy*",
}


def cases(folder):
    """Each benchmark's name, and its (data, truth) pairs."""
    for name, pattern in FILES.items():
        truths = sorted(path for path in folder.glob(pattern) if path.name.endswith(".truth.csv"))
        yield name, [(path.with_name(path.name.replace(".truth", "")), path) for path in truths]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--methods", default="auto,granger")
    options = parser.parse_args()
    methods = options.methods.split(",")
    print(f"| Data | {' | '.join(methods)} |\n|---|{'---|' * len(methods)}")
    for name, pairs in cases(options.data):
        if pairs:
            found = (
                [lagwise.score(lagwise.discover(d, m, jobs=1), t).auroc for d, t in pairs]
                for m in methods
            )
            print(f"| {name} | {' | '.join(f'{np.mean(one):.3f}' for one in found)} |", flush=True)


if __name__ == "__main__":
    main()
