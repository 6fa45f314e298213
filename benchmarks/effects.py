"""How often the 95% intervals and bands hold the truth, how wide they are, and how quick.

python benchmarks/effects.py coverage [--tables 40] [--methods auto,granger] [--systems linear]
python benchmarks/effects.py roots [--tables 40] [--methods auto,granger]
python benchmarks/effects.py panels [--tables 40]
python benchmarks/effects.py speed

Every interval in `links` counts, at the lag shown: if that lag or the link is false, the true slope
is 0. In brackets are those of real links alone.
"""

import argparse
import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import lagwise

LAGS, STEPS = 3, 10
# Series and rows. The intervals were not designed on the last four.
SYSTEMS = {
    **dict.fromkeys(("linear", "weak links", "trends", "seasons"), (6, 500)),
    **dict.fromkeys(("unit roots", "cointegration", "bursts", "nonlinear"), (6, 500)),
    **{"short": (3, 150), "wide": (15, 400), "heavy tails": (8, 1000), "same step": (5, 800)},
}
# A Granger test has no curves, and no links within a step.
ONLY_AUTO = ("nonlinear", "same step")
BENDS = (
    lambda x: 1.5 * np.tanh(x),
    lambda x: x + 0.5 * np.abs(x),
    lambda x: 1.5 * np.maximum(x, 0),
)
PERSISTENT = {
    "root 0.97": {"root": 0.97, "rows": 500},
    "root 1": {"root": 1.0, "rows": 500},
    "200 rows": {"root": 0.97, "rows": 200},
    "weak feedback, stormy": {"root": 0.99, "rows": 500, "feedback": 0.01, "stormy": True},
}
# Smaller true responses are left out: any band holds 0 where there is no path.
LEAST_RESPONSE = 0.01


@dataclass
class System:
    """x[t] = own × x[t-1] + Σ weight × bend(cause[t - lag]) + noise, or the running sum of that."""

    own: np.ndarray
    links: list
    summed: bool = False

    @classmethod
    def drawn(cls, kind, rng, series):
        own, links = rng.uniform(0.2, 0.7, series), []
        for effect in range(1, series):
            for cause in rng.choice(effect, min(effect, rng.integers(1, 3)), replace=False):
                size = rng.uniform(*((0.05, 0.25) if kind == "weak links" else (0.25, 0.5)))
                bend = BENDS[rng.integers(len(BENDS))] if kind == "nonlinear" else np.positive
                lag = rng.integers(kind != "same step", LAGS + 1)
                links.append((cause, effect, lag, size * rng.choice([-1, 1]), bend))
        if kind == "cointegration":
            own[0] = 1.0
        return cls(own, links, kind == "unit roots")

    def run(self, noise):
        values = noise.copy()
        for t in range(LAGS, len(values)):
            values[t] += self.own * values[t - 1]
            for cause, effect, lag, weight, bend in self.links:
                values[t, ..., effect] += weight * bend(values[t - lag, ..., cause])
        return values.cumsum(axis=0) if self.summed else values

    def truth(self, rng):
        """(cause, effect, step) mean responses, and each link's lag and best line's slope."""
        paths = 1 if all(link[-1] is np.positive for link in self.links) else 5000
        noise = rng.standard_normal((31 + STEPS, paths, len(self.own)))
        calm, responses = self.run(noise), []
        for push in np.eye(len(self.own)):
            pushed = noise.copy()
            pushed[30] += push
            responses.append((self.run(pushed) - calm)[30:].mean(axis=1).T)
        values = calm[30:].reshape(-1, len(self.own)).T
        slopes = {
            (cause, effect, lag): weight * np.polyfit(values[cause], bend(values[cause]), 1)[0]
            for cause, effect, lag, weight, bend in self.links
        }
        return np.array(responses), slopes


def table_of(system, kind, rows, rng):
    shape, clock = (rows + 50, series := len(system.own)), np.arange(rows)[:, None]
    draw = {"heavy tails": partial(rng.standard_t, 3), "same step": rng.laplace}
    noise = draw.get(kind, rng.standard_normal)(size=shape)
    if kind == "bursts":
        noise *= np.exp(np.repeat(rng.normal(0, 0.5, len(noise) // 25 + 1), 25))[: len(noise), None]
    values = system.run(noise)[50:]
    if kind == "trends":
        values += rng.uniform(-10, 10, values.shape[1]) * clock / rows
    if kind == "seasons":
        values += rng.uniform(1, 3, series) * np.sin(2 * np.pi * (clock / 12 + rng.random(series)))
    return values


def one_table(kind, method, seed):
    """Hits and counts for slopes, real ones, responses and sums; our width and statsmodels'."""
    rng, (series, rows) = np.random.default_rng(seed), SYSTEMS[kind]
    system = System.drawn(kind, rng, series)
    values, (responses, slopes) = table_of(system, kind, rows, rng), system.truth(rng)
    found = lagwise.effects(pd.DataFrame(values), steps=STEPS, method=method, jobs=1)
    links, pairs = found.result.links.dropna(subset="slope"), {key[:2] for key in slopes}
    true = [slopes.get(key, 0.0) for key in zip(links.cause, links.effect, links.lag, strict=True)]
    hits = ((links.slope_low <= true) & (links.slope_high >= true)).to_numpy()
    real = np.array([pair in pairs for pair in zip(links.cause, links.effect, strict=True)], bool)
    tally = [hits.sum(), len(hits), hits[real].sum(), real.sum()]
    cube = {
        name: found.responses[name].to_numpy().reshape(responses.shape) for name in found.responses
    }
    judged = (np.abs(responses) > LEAST_RESPONSE) & (np.arange(STEPS + 1) > 0)
    for truth, name in ((responses, ""), (responses.cumsum(axis=2), "summed_")):
        inside = (cube[f"{name}low"] <= truth) & (truth <= cube[f"{name}high"])
        tally += [inside[judged].sum(), judged.sum()]
    full = VAR(values).fit(LAGS + system.summed).irf(STEPS).stderr().T * 2 * 1.96
    return [*tally, (cube["high"] - cube["low"])[judged].sum(), full[judged].sum()]


def coverage(options):
    methods, seeds = options.methods.split(","), range(options.seed, options.seed + options.tables)
    titles = "".join(f" `{method}`: slopes/responses/sums | Width |" for method in methods)
    print(f"| System |{titles}\n" + "|---" * (1 + 2 * len(methods)) + "|")
    for kind in options.systems.split(","):
        cells = [kind]
        for method in methods:
            if method != "auto" and kind in ONLY_AUTO:
                cells += ["", ""]
                continue
            totals = np.sum([one_table(kind, method, seed) for seed in seeds], axis=0)
            *shares, width = totals[::2] / totals[1::2]
            cells += [
                "{:.1f} ({:.1f})/{:.1f}/{:.1f}".format(*100 * np.array(shares)),
                f"{width:.2f}",
            ]
        print(f"| {' | '.join(cells)} |", flush=True)


def persistent(root, rows, rng, feedback=0.0, stormy=False):
    """A rate, an output that it lowers and a price level; and their responses to the rate."""
    first = np.array([[root + 0.3, feedback, 0], [-0.05, 1.18, 0], [0, 0.004, 1.6]])
    second = np.diag([-0.3 * root, -0.196, -0.6])
    errors = np.zeros((2, rows + 100, 3))
    errors[0], errors[1, 2, 0] = rng.standard_normal((rows + 100, 3)) * [1, 1, 0.3], 1.0
    if stormy:
        errors[0, :, 0] *= np.exp(lfilter([0.2], [1, -0.97], rng.standard_normal(rows + 100)))
    for t in range(2, rows + 100):
        errors[:, t] += errors[:, t - 1] @ first.T + errors[:, t - 2] @ second.T
    return errors[0, 100:], errors[1, 2:51]


def roots(options):
    """Bands at steps 12, 24 and 48, of series at or near a unit root."""
    methods, steps = options.methods.split(","), [12, 24, 48]
    titles = "".join(f" `{method}`: coverage | Median width at 48 |" for method in methods)
    print(f"| System |{titles}\n" + "|---" * (1 + 2 * len(methods)) + "|")
    for name, system in PERSISTENT.items():
        cells = [name]
        for method in methods:
            hits, widths = [], []
            for seed in range(options.seed, options.seed + options.tables):
                values, truth = persistent(**system, rng=np.random.default_rng(seed))
                found = lagwise.effects(pd.DataFrame(values), 0, 48, method=method, jobs=1)
                low, high = (
                    found.responses[k].to_numpy().reshape(3, -1).T for k in ("low", "high")
                )
                hits.append(((low <= truth) & (truth <= high))[steps])
                widths.append((high - low)[48])
            cells += [f"{100 * np.mean(hits):.1f}", f"{np.median(widths):.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def panels(options):
    """Subjects with levels of their own, in which x keeps 0.7 of itself and passes 0.3 to y."""
    step = np.array([[0.7, 0], [0.3, 0.7]])
    truth = np.array([np.linalg.matrix_power(step, k)[:, 0] for k in (1, 2, 3)]).T
    print("| Subjects × waves | Persistence: mean | Its spread | Coverage |\n|---|---|---|---|")
    for subjects, waves in ((120, 5), (500, 4), (40, 10), (20, 25)):
        roots, hits = [], []
        for seed in range(options.seed, options.seed + options.tables):
            rng = np.random.default_rng(seed)
            values = rng.standard_normal((subjects, 30 + waves, 2))
            for t in range(1, 30 + waves):
                values[:, t] += values[:, t - 1] @ step.T
            values = values[:, 30:] + 2.5 * rng.standard_normal((subjects, 1, 2))
            found = lagwise.effects([pd.DataFrame(one) for one in values], 0, 3, jobs=1).responses
            middle, low, high = found.query("step > 0")[["response", "low", "high"]].to_numpy().T
            roots.append(middle[0])
            hits.append((low <= truth.ravel()) & (truth.ravel() <= high))
        figures = f"{np.mean(roots):.2f} | {np.std(roots):.2f} | {100 * np.mean(hits):.1f}"
        print(f"| {subjects} × {waves} | {figures} |", flush=True)


def speed(options):
    rng = np.random.default_rng(options.seed)
    values = table_of(System.drawn("linear", rng, 20), "linear", 1000, rng)
    fit, start = VAR(values).fit(LAGS), time.process_time()
    fit.irf(20).errband_mc(repl=1000)
    theirs = time.process_time() - start
    print(f"statsmodels' errband_mc, 20 series × 1,000 rows, 1,000 draws: {theirs:.1f} CPU s")
    for method in options.methods.split(","):
        result = lagwise.discover(values, method, jobs=1)
        start = time.process_time()
        _ = lagwise.effects(result, steps=20).responses
        ours = time.process_time() - start
        print(f"{method}: {ours:.2f} CPU s, {ours / theirs:.3f} of that")


PARTS = {part.__name__: part for part in (coverage, roots, panels, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--tables", type=int, default=40, help="for each system")
    parser.add_argument("--methods", default="auto,granger")
    parser.add_argument("--systems", default=",".join(SYSTEMS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    PARTS[options.part](options)


if __name__ == "__main__":
    main()
