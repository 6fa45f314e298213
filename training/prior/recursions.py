"""Systems that are run step by step: autoregressions, chaotic rings and populations."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.compiled import compiled
from prior.sources import Parts, z
from prior.system import System, acyclic_graph


@compiled()
def _run(values: Floats, terms: Ints, weights: Floats) -> None:
    """Add each (cause, effect, lag, shape, partner, its lag) term to the shocks, step by step."""
    for t in range(max(terms[:, 2].max(), terms[:, 5].max()) + 1, len(values)):
        for k in range(len(terms)):
            cause, effect, lag, shape, partner, back = terms[k]
            x = values[t - lag, cause]
            if shape == 1:
                x = 1.5 * np.tanh(1.5 * x)
            elif shape == 2:
                x = 1.5 * min(abs(x), 4.0)
            elif shape == 3:
                x = min(x * x, 9.0) / 1.5
            elif shape == 4:
                x = 2.0 * (x > 0.5)
            elif shape == 5:
                x = 4 * np.tanh(x / 2) * np.tanh(values[t - back, partner] / 2) * 1.5
            values[t, effect] += weights[k] * x


def autoregression(parts: Parts) -> System:
    """A sparse structural autoregression, with loops, curves, hidden drivers and reading noise."""
    rng, size = parts.rng, max(int(parts.rng.integers(0, 9)), 2)
    fine = parts.fine = 1 if parts.chance(0.75) else int(rng.integers(2, 6))
    parts.steps = min(parts.steps, 4000) // fine * fine if fine == 1 else parts.steps // fine * fine
    hidden = int(rng.integers(1, 3)) * parts.chance(0.25)
    forward = acyclic_graph(parts, size)
    links = forward | forward.T & (rng.random(forward.shape) < 0.5 * parts.chance(0.3))
    same_step, curved = (rng.uniform(0.3, 1.1) * parts.chance(0.35) for _ in range(2))
    longest, strength = (
        int(rng.choice([1, 2, 3, 6, 40], p=[0.25, 0.3, 0.25, 0.12, 0.08])),
        parts.scale(0.2, 1),
    )
    longest, quick, terms = min(longest, parts.steps // 10), np.zeros_like(links), []
    memories = np.sort(rng.uniform(-0.2, 1.05, 2).clip(0, 0.98))
    memories *= parts.chance(0.85)
    for effect in (*range(size, size + hidden), *range(size)):
        memory = rng.uniform(*memories) if effect < size else rng.uniform(0.3, 0.9)
        terms.append((effect, effect, 1, 0, 0, 0, memory))
        if parts.chance(0.15):
            terms.append((effect, effect, 2, 0, 0, 0, rng.uniform(-0.4, 0.1)))
        causes = np.flatnonzero(links[:, effect]).tolist() if effect < size else []
        while causes:
            cause, (lag, back) = causes.pop(), rng.integers(1, longest + 1, 2)
            lag *= not (cause < effect and parts.chance(same_step))
            shape = int(rng.choice([1, 2, 3, 4, 5, 5])) * parts.chance(curved)
            partner = causes.pop() if shape == 5 and causes else effect
            weight = parts.sign() * strength * rng.uniform(0.5, 1.2)
            for later in range(3 if parts.chance(0.15) else 1):
                terms.append(
                    (cause, effect, lag + later, shape, partner, back, weight / (1 + later))
                )
            quick[cause, effect] = lag < fine
        for driver in range(size, size + hidden) if effect < size and parts.chance(0.85) else ():
            terms.append((driver, effect, int(rng.integers(3)), 0, 0, 0, rng.uniform(0.3, 1)))
    kind, table = "normal" if parts.chance(0.3) else parts.shock_kind(), np.array(terms)
    values = np.array(
        [parts.shocks(kind) * parts.scale(0.6, 1.5) for _ in range(size + hidden)]
    ).T.copy()
    _run(values, table[:, :6].astype(np.int64), table[:, 6].copy())
    values = z(
        np.clip(np.nan_to_num(values), -1e9, 1e9).reshape(-1, fine, size + hidden).mean(axis=1)
    )
    seen = values[:, :size]
    if parts.chance(0.35):
        levels = np.exp(rng.normal(np.log(parts.scale(0.25, 1.1)), 0.6 * parts.chance(0.5), size))
        seen = seen + levels * (rng.random(size) < 0.8) * rng.normal(size=seen.shape)
    if parts.chance(0.15):
        discrete = rng.random(size) < 0.5
        seen = np.where(discrete, seen > rng.uniform(0, 1.8, size), seen)
    if parts.chance(0.08):
        seen = np.cumsum(seen - seen.mean(axis=0), axis=0)
    if parts.period:
        seen = (
            z(seen)
            + np.array([parts.scale(0.2, 3) * parts.season()[::fine] for _ in range(size)]).T
        )
    return System(seen, links, quick, list(values[:, size:].T))


@compiled()
def _advect(values: Floats, force: float, step: float, substeps: int) -> None:
    """Lorenz's (1996) ring by the midpoint rule, from the first row of `values`."""
    size, x = values.shape[1], values[0].copy()
    ring = np.arange(size)
    after, before, second = (ring + 1) % size, (ring - 1) % size, (ring - 2) % size
    for t in range(len(values)):
        for _ in range(substeps):
            half = x + step / 2 * ((x[after] - x[second]) * x[before] - x + force)
            x = x + step * ((half[after] - half[second]) * half[before] - half + force)
        values[t] = x


@compiled()
def _compete(values: Floats, rates: Floats, weights: Floats) -> None:
    """Ricker's populations, whose logs start as the shocks in `values`."""
    for t in range(1, len(values)):
        sizes = np.exp(np.minimum(values[t - 1], 3.0))
        values[t] += values[t - 1] + rates * (1 - sizes) + (sizes - 1) @ weights
        values[t] = np.maximum(values[t], -8.0)


def nonlinear(parts: Parts) -> System:
    """Chaotic advection around a ring, or populations that feed on and crowd each other."""
    rng, rows = parts.rng, min(parts.steps // parts.fine, 1500)
    if parts.chance(0.25):
        size, force = int(rng.integers(6, 11)), parts.scale(8, 40)
        values, unit = rng.normal(size=(rows, size)), np.eye(size, dtype=bool)
        _advect(values, force, parts.scale(0.03, 0.12) / 12, 12)
        links = np.roll(unit, 1, 1) | np.roll(unit, 2, 1) | np.roll(unit, -1, 1)
    else:
        size = int(rng.integers(2, 5))
        forward = acyclic_graph(parts, size, 2)
        back = forward.T & (rng.random(forward.shape) < 0.5)
        links, values = forward | back, parts.scale(0.02, 0.3) * rng.normal(size=(rows, size))
        rates = rng.uniform(0.2, 1, size) if parts.chance(0.6) else rng.uniform(2, 3, size)
        weights = parts.sign() * (1.0 * forward - back) * rng.uniform(0.1, 0.7, links.shape)
        _compete(values, rates, weights)
        values = np.exp(np.minimum(values, 3))
    values = z(np.nan_to_num(values)) + parts.scale(0.005, 0.3) * rng.normal(size=values.shape)
    return System(values, links, np.zeros_like(links))


@compiled()
def _hunt(values: Floats, step: float, room: float, handling: float, death: float) -> None:
    """Rosenzweig and MacArthur's prey and predator, whose logs start as the shocks in `values`."""
    for t in range(1, len(values)):
        prey, predators = np.exp(np.minimum(values[t - 1], 4.0))
        catch = (1 + handling) / (1 + handling * prey)
        values[t, 0] += values[t - 1, 0] + step * (1 - prey / room - catch * predators)
        values[t, 1] += values[t - 1, 1] + step * death * (catch * prey - 1)


def predator_and_prey(parts: Parts) -> System:
    """Two populations in cycles of about 6 to 40 rows, counted with error."""
    rng, fine, death = parts.rng, 20, parts.scale(0.3, 2)
    rows = min(parts.steps // parts.fine, int(parts.scale(90, 500)))
    values = parts.scale(0.03, 0.25) / np.sqrt(fine) * rng.normal(size=(rows * fine, 2))
    step = 2 * np.pi / (np.sqrt(death) * parts.scale(6, 30) * fine)
    _hunt(values, step, parts.scale(2.5, 10), rng.uniform(0, 0.6), death)
    logs = np.nan_to_num(values[::fine]).clip(-9, 4)
    logs += parts.scale(0.03, 0.35) * rng.uniform(0.5, 1.5, 2) * rng.normal(size=logs.shape)
    links = ~np.eye(2, dtype=bool)
    return System(np.exp(logs) if parts.chance(0.8) else logs, links, np.zeros_like(links))
