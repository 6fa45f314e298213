"""Plants and sensors: effects that answer sources, and pairs that only share one."""

import numpy as np
from scipy.signal import lfilter

from lagwise.arrays import Floats
from prior.sources import Parts, delayed, z
from prior.system import System, acyclic_graph


def _response(parts: Parts, causes: list[Floats]) -> tuple[Floats, list[bool]]:
    """An effect of some causes, and whether each acts within a row."""
    rng, shared, signal, quick = parts.rng, parts.dynamics(), np.zeros(parts.steps), []
    for number, cause in enumerate(causes):
        delay = round(parts.span(0.2, 6 if parts.chance(0.85) else 50)) * parts.chance(0.3)
        cause = parts.curve(cause) if parts.chance(0.35) else cause
        if parts.chance(0.05):
            # Each event is answered by its own amount.
            cause = (cause - np.median(cause)) * rng.gamma(parts.scale(1, 5), size=parts.steps)
        part = z(
            lfilter(*(shared if parts.chance(0.6) else parts.dynamics()), delayed(cause, delay))
        )
        part *= parts.sign() * parts.scale(0.3, 1)
        multiplies = number and parts.chance(0.15)
        signal = (
            (signal - signal.min()) * np.exp(0.5 * part.clip(-4, 4))
            if multiplies
            else signal + part
        )
        quick.append(delay < parts.fine)
    signal = z(signal)
    disturbance = parts.noise() if parts.chance(0.55) else z(lfilter(*shared, parts.noise(5)))
    disturbance *= parts.scale(0.04, 3)
    if parts.chance(0.5):
        own = parts.scale(0.2, 3) * parts.season()
        if parts.chance(0.3):
            signal, disturbance = (k * np.exp(0.4 * z(own)) for k in (signal, disturbance))
        disturbance += own
    if parts.chance(0.15):
        disturbance += parts.scale(0.3, 3) * z(np.cumsum(rng.normal(size=parts.steps)))
    if parts.chance(0.2):
        signal = signal if parts.chance(0.7) else -signal
        floor = signal - signal.min() + parts.scale(0.01, 1)
        values = floor * np.exp(min(disturbance.std(), 1.5) / 2 * z(disturbance).clip(-4, 4))
    elif parts.chance(0.12):
        values = parts.curve(signal) + disturbance
    elif parts.chance(0.04):
        values = np.cumsum(signal + parts.scale(0.3, 5) * parts.shocks())
    else:
        values = signal + disturbance
        values = parts.curve(values) if parts.chance(0.18) else values
    if parts.chance(0.05):
        rate = parts.scale(0.3, 100) / parts.fine * np.exp(0.5 * z(values).clip(-4, 4))
        values = rng.poisson(rate) * 1.0
    return z(values), quick


def responses(parts: Parts) -> System:
    """Sources, and effects that answer them through curves and dynamics. Some go unrecorded."""
    size = int(parts.rng.choice([2, 3, 4, 5, 6], p=[0.42, 0.22, 0.16, 0.12, 0.08]))
    links, series = acyclic_graph(parts, size), []
    quick = np.zeros_like(links)
    unseen = parts.source() if parts.chance(0.3) else None
    for effect in range(size):
        causes = np.flatnonzero(links[:, effect])
        if len(causes):
            values, quick[causes, effect] = _response(parts, [series[k] for k in causes])
        else:
            values = parts.source()
        if unseen is not None and len(np.unique(values[:500])) > 400 and parts.chance(0.7):
            values = z(values + parts.scale(0.1, 1.3) * _response(parts, [unseen])[0])
        series.append(values)
    averaged = parts.chance(0.55)
    return System(np.array([parts.recorded(one, averaged) for one in series]).T, links, quick)


def common_cause(parts: Parts) -> System:
    """No link: one source seen through several sensors or responses, or mixtures of sources."""
    size, kind = 2 + parts.rng.poisson(0.3), parts.pick(sensors=4, responses=3, mixtures=2)
    source, other, averaged = parts.source(), parts.noise(), parts.chance(0.5)
    if kind == "responses":
        series = [parts.recorded(_response(parts, [source])[0], averaged) for _ in range(size)]
    elif kind == "mixtures":
        source = parts.noise()
        mixtures = (parts.rng.uniform(0.3, 1, 2) @ [source, other] for _ in range(size))
        series = [parts.recorded(one, averaged, flaws=0.4) for one in mixtures]
    else:
        source = parts.noise(30) if parts.chance(0.6) else source
        series = [parts.recorded(source, averaged, flaws=0.3) for _ in range(size)]
        series = [one + parts.scale(0.05, 1.2) * parts.rng.normal(size=len(one)) for one in series]
    none = np.zeros((size, size), dtype=bool)
    return System(np.array(series).T, none, none)


def control_loop(parts: Parts) -> System:
    """An input that a controller moves in answer to the output, against an unrecorded load."""
    rng = parts.rng
    fine = parts.fine = 1 if parts.chance(0.6) else int(rng.integers(2, 5))
    parts.steps = parts.steps // fine * fine
    keep, delay = np.exp(-1 / (fine * parts.scale(1, 30))), int(rng.integers(1, 3 * fine + 1))
    gain = rng.uniform(0.1, 0.8) / delay
    integral, answer = gain * parts.scale(0.01, 0.25) * parts.chance(0.7), int(parts.chance(0.3))
    # (1 - keep B) y = B^delay x + load, and (1 - B) x = -(gain + integral - gain B) B^answer y.
    plant, law = np.array([1, -keep]), np.r_[np.zeros(answer), gain + integral, -gain]
    change, late = np.array([1.0, -1.0]), np.r_[np.zeros(delay), 1.0]
    loop = np.polynomial.polynomial.polyadd(np.convolve(plant, change), np.convolve(late, law))
    load = parts.noise(100) + parts.scale(0.02, 1) * parts.shocks()
    whims = parts.scale(0.02, 2) * (parts.shocks() if parts.chance(0.6) else parts.source())
    output = lfilter(change, loop, load + delayed(whims, delay))
    setting = whims - lfilter(law, change, output)
    averaged, links = parts.chance(0.5), ~np.eye(2, dtype=bool)
    series = [
        parts.recorded(np.nan_to_num(one).clip(-1e9, 1e9), averaged, 0.4)
        for one in (setting, output)
    ]
    return System(
        np.array(series).T, links, np.array([[False, delay < fine], [answer < fine, False]])
    )


def regression(parts: Parts) -> System:
    """The textbook's: a linear effect at once, with errors that persist or are not normal."""
    kind = parts.pick(normal=5, laplace=1.5, uniform=1, gamma=1.5, student=1)
    roots = parts.rng.uniform([0, 0.4], 0.98) * (kind == "normal" or parts.chance(0.3))
    cause, errors = (
        z(lfilter([1], [1, -root], parts.shocks(kind)[:: parts.fine])) for root in roots
    )
    links = np.array([[False, True], [False, False]])
    return System(np.c_[cause, cause + parts.scale(0.3, 3) * errors], links, links)


def shared_shocks(parts: Parts) -> System:
    """No link: series of much the same memory, hit by one shock or by a field along a line."""
    rng, size = parts.rng, 2 + parts.rng.poisson(0.7)
    # With shocks that are not normal, a field along a line would be a chain of causes.
    common, *shocks = rng.normal(size=(size + 1, parts.steps // parts.fine))
    along, weight = parts.chance(0.6), parts.scale(0.4, 2.5)
    for k in range(size):
        shocks[k] = z(shocks[k] + weight * rng.uniform(0.8, 1.25) * common)
        common = shocks[k] if along else common
    roots = rng.uniform(0, 0.95) + rng.normal(0, 0.1 * parts.chance(0.3), size)
    roots = roots.clip(0, 0.98) * parts.chance(0.7)
    series = [lfilter([1], [1, -root], one) for root, one in zip(roots, shocks, strict=True)]
    none = np.zeros((size, size), dtype=bool)
    return System(np.array(series).T, none, none)
