"""The pipeline of Wang, Zheng and Zhang (2021) beside our defaults, on data with a known graph.

python benchmarks/papers/bayes_net.py [--data FOLDER] [--pictures FOLDER] [--table NAME ..]

The pages of the paper that we had hold none of its experiments, so there is no published figure.
"""

import beijing
import numpy as np
import pandas as pd
from command import print_row, run
from scipy.signal import lfilter

import lagwise

METHODS = {
    "Default": lagwise.BayesNet(),
    "Paper's settings": lagwise.BayesNet(
        scheme="turning-4",
        repair="tree",
        ordering="low-entropy-first",
        screen=True,
        look_ahead=False,
        confirm=False,
    ),
    "`confirm=False`": lagwise.BayesNet(confirm=False),
}
FURNACE = "small_real/gas_furnace.csv"
SWITCHING = {("x1", "x2"), ("x3", "x4")}
AIR = ["O3", "NO2", "TEMP", "WSPM"]


def triples(table):
    return set(zip(table.cause, table.effect, table.lag, strict=True))


def sampled(**settings):
    def draw(seed):
        simulation = lagwise.simulate("discrete", seed=seed, **settings)
        return simulation.data, triples(simulation.truth)

    return draw


def follower(lag):
    def draw(seed):
        x, error, other = np.random.default_rng(seed).standard_normal((3, 1000))
        table = pd.DataFrame({"x": x, "y": 0.8 * np.roll(x, lag) + 0.6 * error, "other": other})
        return table, {("x", "y", lag)}

    return draw


def chain(seed):
    """Persistent numbers x → y → z, in which bins let x show through y."""
    x, y, z = np.random.default_rng(seed).standard_normal((3, 10_000))
    x = lfilter([1], [1, -0.9], x)
    y = np.roll(x, 1) + y / 2
    return pd.DataFrame({"x": x, "y": y, "z": np.roll(y, 1) + z / 2}), {
        ("x", "y", 1),
        ("y", "z", 1),
    }


def recovery(options):
    """The share of tables whose links and main lags are exactly right."""
    cases = {
        "Sampled network, 8 × 3,000": sampled(),
        "20% of cells missing": sampled(missing=0.2),
        "With an XOR": sampled(xor=True),
        "Binned chain, 3 × 10,000": chain,
        **{f"Lag {lag}, 3 × 1,000": follower(lag) for lag in (2, 4, 20)},
    }
    print_row("Graph and lags exact", *METHODS, header=True)
    for title, draw in cases.items():
        tables = [draw(seed) for seed in options.seeds]
        shares = (
            np.mean(
                [triples(lagwise.discover(t, method, jobs=1).links) == truth for t, truth in tables]
            )
            for method in METHODS.values()
        )
        print_row(title, *(f"{share:.0%}" for share in shares))


def independent(options):
    """The share of tables of independent series with any link, lagged or within a step."""
    cases = {
        "Three-state chains, 8 × 3,000": ("discrete", {"parents": 0}),
        "Two-state chains, 8 × 3,000": ("discrete", {"parents": 0, "states": 2}),
        **{
            f"`{name}`, 4 × 400": ("independent", {"nuisance": name})
            for name in ("none", "random-walk", "trend", "season", "volatility", "gaps")
        },
    }
    print_row("False alarms", "Default", header=True)
    for title, (system, settings) in cases.items():
        tables = (lagwise.simulate(system, seed=k, **settings).data for k in options.seeds)
        results = (lagwise.discover(table, "bayes-net", jobs=1) for table in tables)
        print_row(title, f"{np.mean([len(r.links) + len(r.same_step) > 0 for r in results]):.0%}")


def direction(options):
    """y = x + noise within one step. Only the Gaussian case without a past cannot be oriented."""
    cases = {
        "Gaussian": lambda rng: rng.standard_normal((2, 2000)),
        "Skewed": lambda rng: rng.exponential(size=(2, 2000)),
        "Heavy-tailed": lambda rng: rng.laplace(size=(2, 2000)),
        "Gaussian, persistent cause": lambda rng: (
            lfilter([1], [1, -0.7], rng.standard_normal(2000)),
            rng.standard_normal(2000),
        ),
    }
    print_row("Same-step edge", "Right", "Undirected", "Reversed", header=True)
    for title, draw in cases.items():
        found = []
        for seed in options.seeds:
            x, error = draw(np.random.default_rng(seed))
            edges = lagwise.discover(pd.DataFrame({"x": x, "y": x + error}), "bayes-net").same_step
            found += ["" if e.direction == "undirected" else e.first for e in edges.itertuples()]
        print_row(title, *(f"{found.count(k) / options.runs:.0%}" for k in ("x", "", "y")))


def furnace(options):
    """Box and Jenkins' gas furnace, in which more gas lowers the CO2 three to five rows later."""
    if options.data is None:
        print(f"Left out: give --data, a folder that holds {FURNACE}.")
        return
    print_row("Gas furnace", "Links", header=True)
    for name, method in METHODS.items():
        links = lagwise.discover(options.data / FURNACE, method).links.itertuples()
        print_row(name, "; ".join(f"{k.cause} → {k.effect}, lag {k.lag}" for k in links) or "none")


def meta(options):
    """Two links that switch, in 40 segments of 200 rows: does the meta-network join them?"""
    cases = {
        "Together": {},
        "Each at its own times": {"together": False},
        "Never": {"change": "none"},
    }
    print_row("The links switch", "Both found to change", "Joined", "Another edge", header=True)
    for title, settings in cases.items():
        outcomes = []
        for seed in options.seeds:
            table = lagwise.simulate("switching", seed=seed, **settings).data
            found = lagwise.evolve(table, "bayes-net", segments=40, jobs=1)
            changing = set(zip(found.changes.cause, found.changes.effect, strict=True))
            edges = [{edge[:2], edge[2:4]} for edge in found.meta.itertuples(index=False)]
            others = any(edge != SWITCHING for edge in edges)
            outcomes.append((changing >= SWITCHING, SWITCHING in edges, others))
        print_row(title, *(f"{share:.0%}" for share in np.mean(outcomes, axis=0)))


def seasons(options):
    """The meta-network of Beijing's ozone and weather, over the 48 months of the record."""
    if options.data is None:
        print(f"Left out: give --data, a folder that holds {beijing.FILE}.")
        return
    found = lagwise.evolve(options.data / beijing.FILE, "bayes-net", segments=48, columns=AIR)
    print_row("First link", "Second link", "Relation", "Months later", "p", header=True)
    for edge in found.meta.itertuples(index=False):
        links = (" → ".join(link) for link in (edge[:2], edge[2:4]))
        print_row(*links, edge.relation, edge.lag, f"{edge.p_value:.3f}")
    if options.pictures:
        found.plot().savefig(options.pictures / "bayes_seasons.png", dpi=90)


if __name__ == "__main__":
    run([recovery, independent, direction, furnace, meta, seasons], __doc__, runs=20, seed=6000)
