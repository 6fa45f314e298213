"""The prior of the judge of direction: a broad family of systems, as they are recorded.

Every assumption of the judge stands here. Mend a miss by adding its kind of system.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from outdoors import CAUSES, recorded_causes, site
from scipy import stats
from scipy.signal import fftconvolve, lfilter
from sources import Parts, delayed, smoothed, z

from lagwise.arrays import Bools, Floats, Ints
from lagwise.compiled import compiled

_SETTLING_ROWS, _FINEST = 40, 8


@dataclass
class System:
    """(rows, series) `values`, and (cause, effect) masks of the links and of those within a row.

    `drivers` are the courses of unrecorded causes, if one could hope to estimate them.
    """

    values: Floats
    links: Bools
    quick: Bools
    drivers: list[Floats] = field(default_factory=list)
    period: float = 0.0

    @property
    def drives(self) -> Bools:
        """The links; and for a pair with none, a path that runs one way only."""
        size = len(self.links)
        paths = np.linalg.matrix_power(np.eye(size) + self.links, size) > 0
        return np.where(self.links | self.links.T, self.links, paths & ~paths.T)


def _graph(parts: Parts, size: int, most: int = 3) -> Bools:
    """An acyclic graph in which causes come first."""
    links, rootless = np.zeros((size, size), dtype=bool), parts.rng.uniform(0.55, 1)
    for effect in range(1, size):
        if effect == size - 1 or parts.chance(rootless):
            count = min(effect, most, 1 + parts.rng.poisson(0.6))
            links[parts.rng.choice(effect, count, replace=False), effect] = True
    return links


def _response(parts: Parts, causes: list[Floats]) -> tuple[Floats, list[bool]]:
    """An effect of some causes, and whether each acts within a row."""
    rng, shared, signal, quick = parts.rng, parts.dynamics(), np.zeros(parts.steps), []
    for number, cause in enumerate(causes):
        delay = round(parts.span(0.2, 6 if parts.chance(0.85) else 50)) * parts.chance(0.3)
        cause = parts.curve(cause) if parts.chance(0.35) else cause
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
    elif parts.chance(0.1):
        values = parts.curve(signal) + disturbance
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
    links, series = _graph(parts, size), []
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
    speed = speed if parts.fine > 1 else speed / _FINEST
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


def _unit_links(parts: Parts) -> tuple[Bools, Floats]:
    """A graph of like units, some in loops, and its stable weights. Most links excite."""
    rng, size = parts.rng, int(parts.rng.choice([2, 3, 4, 5, 5, 6, 8, 10, 12, 15]))
    links = _graph(parts, size, 2)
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
    forward = _graph(parts, size)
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
        forward = _graph(parts, size, 2)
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


def weather(parts: Parts) -> System:
    """A few quantities of one site, by the quarter hour, the hour or the day."""
    rng, rows = parts.rng, parts.steps // parts.fine
    per_hour, parts.fine, period = ((4, 1, 96), (2, 1, 48), (2, 2, 24), (1, 24, 365))[
        rng.choice(4, p=[0.1, 0.15, 0.35, 0.4])
    ]
    rows = min(max(rows, 240), 2000) if period == 365 else min(max(2 * rows, 8 * period), 9000)
    parts.steps = rows * parts.fine
    made = site(parts, parts.steps, per_hour)
    names = [str(rng.choice([name for name in made if set(CAUSES[name]) - {"cloud"}]))]
    for _ in range(1 + rng.poisson(1)):
        others = [name for name in made if name not in names]
        causes = [name for name in others if any(name in CAUSES[one] for one in names)]
        names.append(str(rng.choice(causes if causes and parts.chance(0.85) else others)))
    links = np.array([[a in recorded_causes(b, names) for b in names] for a in names])
    averaged = period == 365 or parts.chance(0.5)
    values = np.array([parts.recorded(made[name], averaged, flaws=0.3) for name in names]).T
    return System(values, links, links, period=period * (period < rows))


# Each family, and its weight.
FAMILIES: dict[str, tuple[Callable[[Parts], System], float]] = {
    "responses": (responses, 0.47),
    "common cause": (common_cause, 0.09),
    "flows": (flows, 0.06),
    "like units": (like_units, 0.02),
    "haemodynamic": (haemodynamic, 0.06),
    "autoregression": (autoregression, 0.24),
    "control loop": (control_loop, 0.04),
    "nonlinear": (nonlinear, 0.02),
    "predator and prey": (predator_and_prey, 0.01),
    "regression": (regression, 0.03),
    "shared shocks": (shared_shocks, 0.02),
    "weather": (weather, 0.1),
}


def draw_system(name: str, rng: np.random.Generator) -> System:
    """One system of a family, with 60 to 10,000 rows."""
    family = FAMILIES[name][0]
    rows = int(np.exp(rng.triangular(np.log(50), np.log(700), np.log(14_000))).clip(60, 10_000))
    periods = [k for k in (4, 7, 12, 24, 48, 52, 96, 144, 365) if k <= rows]
    seasonal = family in (responses, common_cause, flows) or (
        family is autoregression and rng.random() < 0.2
    )
    period = float(rng.choice(periods)) if seasonal and rng.random() < 0.55 else 0.0
    fine = int(rng.choice([1, 2, 4, _FINEST], p=[0.3, 0.2, 0.35, 0.15]))
    fine = {flows: _FINEST, like_units: 5, autoregression: 1}.get(family, fine)
    with np.errstate(all="ignore"):
        system = family(Parts(rng, (rows + _SETTLING_ROWS) * fine, fine, period))
    settling = min(_SETTLING_ROWS, len(system.values) // 4)
    system.values, system.drivers = system.values[settling:], [k[settling:] for k in system.drivers]
    system.period = system.period or period
    return system
