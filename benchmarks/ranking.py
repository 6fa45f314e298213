"""How well `score` ranks the true links of public benchmarks: AUROC without the diagonal.

python benchmarks/ranking.py --data FOLDER [--methods auto,granger]
"""

import argparse
from pathlib import Path

import numpy as np

import lagwise

FILES = {
    "DREAM3, five networks": "dream3/size100_*",
    "Lorenz-96, F=10, T=250": "lorenz96_esru/F10_T250_*",
    "Lorenz-96, F=40, T=250": "lorenz96_esru/F40_T250_*",
    "VAR(3), T=500": "var_esru/T500_*",
    "NetSim 3": "netsim/sim3_*",
    "CausalRivers flood": "causalrivers/flood*",
    "Upper Danube": "danube/upper_danube_30*",
    "IT monitoring, seven cases": "it_monitoring/*",
    "Lorenz-96, 20 series, T=500": "lorenz96_gvar/*",
    "NetSim 2": "netsim/sim2_*",
    "Lorenz-96, T=500 and 1,000": "lorenz96_esru/F*_T[15]*",
    "VAR(3), T=1,000": "var_esru/T1000_*",
    "NetSim 1": "netsim/sim1_*",
    "Iller, Danube and Isar": "danube/iller*",
    "Dairy prices": "small_real/dairy*",
}


def cases(folder):
    """Each benchmark's name, and its (data, truth) pairs."""
    settings = {"series": 20, "rows": 250, "forcing": 40, "step": 0.05}
    systems = [lagwise.simulate("lorenz96", seed=100 + k, **settings) for k in range(5)]
    yield "Lorenz-96, 20 series, F=40, T=250", [(system.data, system) for system in systems]
    for name, pattern in FILES.items():
        truths = sorted(path for path in folder.glob(pattern) if path.name.endswith(".truth.csv"))
        yield name, [(path.with_name(path.name.replace(".truth", "")), path) for path in truths]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--methods", default="auto,granger")
    options = parser.parse_args()
    methods = options.methods.split(",")
    print(f"| Data | {' | '.join(methods)} | Precision, recall of {methods[0]} |")
    print(f"|---|{'---|' * (len(methods) + 1)}")
    for name, pairs in cases(options.data):
        if not pairs:
            continue
        scores = [[lagwise.score(lagwise.discover(d, m), t) for d, t in pairs] for m in methods]
        cells = [f"{np.mean([s.auroc for s in found]):.3f}" for found in scores]
        precision, recall = np.mean([(s.precision, s.recall) for s in scores[0]], axis=0)
        print(f"| {name} | {' | '.join(cells)} | {precision:.2f}, {recall:.2f} |", flush=True)


if __name__ == "__main__":
    main()
