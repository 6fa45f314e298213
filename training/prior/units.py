"""Networks of like units, such as brain regions, seen through slow sensors."""

import numpy as np
from scipy import stats
from scipy.signal import fftconvolve

from lagwise.arrays import Bools, Floats
from lagwise.compiled import compiled
from prior.sources import Parts, delayed, smoothed, z
from prior.system import System, acyclic_graph


def _unit_links(parts: Parts) -> tuple[Bools, Floats]:
    """A graph of like units, some in loops, and its stable weights. Most links excite."""
    rng, size = parts.rng, int(parts.rng.choice([2, 3, 4, 5, 5, 6, 8, 10, 12, 15]))
    links = acyclic_graph(parts, size, 2)
    if parts.chance(0.4):
        links |= links.T & (rng.random(links.shape) < rng.uniform(0.1, 0.5))
        late, early = np.sort(rng.choice(size, 2, replace=False))[::-1]
        links[late, early] |= parts.chance(0.4)
    weights = links * rng.uniform(0.6, 1.3, links.shape) * rng.uniform(0.3, 0.65)
    weights *= np.where(rng.random(links.shape) < 0.3 * parts.chance(0.2), -1, 1)
    return links, weights * min(1, 0.85 / (np.abs(np.linalg.eigvals(weights)).max() + 1e-9))


def like_units(parts: Parts) -> System:
    """Units with the same bursty or skewed activity, quick links, and slow, unequal sensors."""
    rng, (links, weights) = parts.rng, _unit_links(parts)
    size = len(links)
    width = parts.fine * parts.scale(0.2, 1.3)
    if parts.chance(0.8):
        on = width * parts.scale(1, 6)
        off = on * parts.scale(2, 9)
        activity = np.array([parts.switches(on, off) for _ in range(size)]).T
    else:
        activity = rng.gamma(parts.scale(0.05, 2), size=(parts.steps, size))
    activity = z(activity) + parts.scale(0.05, 0.7) * rng.normal(size=activity.shape)
    activity = activity @ np.linalg.inv(np.eye(size) - weights)
    time, order = np.arange(int(30 * width)) / width, rng.uniform(3, 7)
    undershoot, jitter = rng.uniform(0, 0.5), parts.scale(0.05, 0.7)
    saturation, noise, series = rng.uniform(0, 0.25) * parts.chance(0.6), parts.scale(0.02, 0.8), []
    for unit in activity.T:
        late = time * np.exp(jitter * rng.normal() / order)
        kernel = stats.gamma.pdf(late, order) - undershoot * stats.gamma.pdf(late, 2.5 * order)
        signal = z(fftconvolve(unit, kernel)[: parts.steps : parts.fine])
        signal = z(-np.expm1(-(saturation + 1e-6) * signal) / (saturation + 1e-6))
        series.append(signal + noise * rng.uniform(0.8, 1.25) * rng.normal(size=len(signal)))
    return System(np.array(series).T, links, links)


@compiled()
def _balloon(
    activity: Floats, step: float, decay: Floats, feedback: Floats, transit: Floats
) -> None:
    """Replace (steps, regions) neural activity by its BOLD signal (Friston et al., 2000)."""
    for k in range(activity.shape[1]):
        signal, flow, volume, deoxy = 0.0, 1.0, 1.0, 1.0
        for t in range(len(activity)):
            signal += step * (activity[t, k] - decay[k] * signal - feedback[k] * (flow - 1))
            flow = max(flow + step * signal, 0.1)
            outflow, extracted = volume**3, (1 - 0.66 ** (1 / flow)) / 0.34
            deoxy += step * (flow * extracted - outflow * deoxy / volume) / transit[k]
            volume += step * (flow - outflow) / transit[k]
            activity[t, k] = 2.4 * (1 - deoxy) + 2 * (1 - deoxy / volume) + 0.5 * (1 - volume)


def haemodynamic(parts: Parts) -> System:
    """Brain regions whose bursts pass on at once, and are seen through their own blood flow."""
    rng, (links, weights), step = parts.rng, _unit_links(parts), 0.125
    rows, size = min(parts.steps // parts.fine, 240 if parts.chance(0.3) else 6000), len(links)
    fine = int(rng.uniform(0.8, 3.6) / step)
    parts.steps, on = rows * fine, parts.scale(0.5, 5) / step
    off, spread = on * parts.scale(1.5, 7), parts.scale(0.03, 0.3)
    bursts = np.array([parts.switches(on, off) for _ in range(size)]).T
    bursts += parts.scale(0.05, 1.5) * rng.normal(size=bursts.shape)
    activity = bursts @ np.linalg.inv(np.eye(size) - weights) * parts.scale(0.05, 0.8)
    decay, feedback, transit = (
        usual * parts.scale(0.8, 1.3) * np.exp(spread * rng.normal(size=size))
        for usual in (0.65, 0.41, 1.0)
    )
    _balloon(activity, step, decay, feedback, np.maximum(transit, 0.6))
    late = np.abs(rng.normal(size=size) * parts.scale(0.1, 0.9) / step).astype(int)
    values = np.array([delayed(one, k)[::fine] for one, k in zip(activity.T, late, strict=True)]).T
    values += parts.scale(0.05, 0.9) * values.std(axis=0).mean() * rng.normal(size=values.shape)
    if parts.chance(0.5):
        values -= np.array([smoothed(one, 200 / step / fine / 6) for one in values.T]).T
    return System(values, links, links)
