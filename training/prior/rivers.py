"""Gauges along a river, all under much the same weather."""

import numpy as np

from lagwise.arrays import Floats
from prior.sources import Parts, delayed, smoothed, z
from prior.system import FINEST, System


def flows(parts: Parts) -> System:
    """A tree along which an amount runs down and gathers, all fed by much the same weather.

    `speed` is the rows in which a small catchment answers: under one for daily means, and dozens
    for a flood that is read every few minutes.
    """
    rng, size = parts.rng, int(parts.rng.integers(3, 9))
    speed = parts.span(0.25, 80)
    parts.fine, parts.steps = (
        (parts.fine, parts.steps) if speed < 3 * parts.fine else (1, parts.steps // parts.fine)
    )
    speed = speed if parts.fine > 1 else speed / FINEST
    links, series = np.zeros((size, size), dtype=bool), []
    for upper in range(size - 1):
        links[upper, upper + 1 if parts.chance(0.5) else rng.integers(upper + 1, size)] = True

    def sky(memory: float) -> Floats:
        return z(smoothed(np.r_[0, rng.normal(size=parts.steps - 1)], memory))

    weather = sky(speed * parts.scale(0.5, 6)) + parts.scale(0.05, 0.6) * parts.season()
    quick, local, power = links.copy(), parts.scale(0.1, 0.9), rng.uniform(1, 2.5)
    dry, regulated, patch = rng.uniform(0, 1.2), parts.scale(0.003, 0.1), sky(speed)
    for place in range(size):
        uppers = np.flatnonzero(links[:, place])
        patch = z(patch + parts.scale(0.3, 3) * sky(speed))
        rain = delayed(weather, int(rng.uniform(0, 0.5) * speed)) + local * patch
        rain = smoothed(np.maximum(rain - dry, 0) ** power, speed * parts.scale(0.1, 2))
        flow = smoothed(rain, speed * parts.scale(0.5, 5))
        flow += parts.scale(0.3, 3) * smoothed(rain, speed * parts.scale(10, 200))
        flow = (flow / (flow.mean() + 1e-9) + 0.05) ** rng.uniform(1, 1.5)
        flow *= parts.scale(0.05, 1.5) if len(uppers) else parts.scale(0.3, 2)
        for upper in uppers:
            travel = speed * parts.scale(0.05, 1.5)
            flow += smoothed(delayed(series[upper], round(travel)), travel * parts.scale(0.2, 1.5))
            quick[upper, place] = travel < parts.fine
        series.append(
            flow * np.exp(regulated * parts.scale(0.3, 2) * sky(speed * parts.scale(0.2, 5)))
        )
    # A gauge reads a height, to the nearest centimetre and through an imperfect rating curve.
    gauged = [
        z((one * np.exp(parts.scale(0.002, 0.04) * parts.noise(30))) ** rng.uniform(0.8, 1.2))
        for one in series
    ]
    values = np.array([parts.recorded(one, True, flaws=0.1) for one in gauged]).T
    step = parts.scale(0.002, 0.06) * rng.uniform(0.4, 2, size)
    storms = smoothed(np.maximum(weather - dry, 0) ** power, speed)
    storms = np.diff(parts.recorded(storms, True, flaws=0), prepend=0)
    drivers = [z(storms)] if storms.any() and parts.chance(0.6) else []
    return System(np.round(values / step) * step, links, quick, drivers)
