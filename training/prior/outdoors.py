"""A site's weather and what answers it, hour by hour: air, buildings, people, plants and water."""

import numpy as np

from lagwise.arrays import Floats
from prior.sources import Parts, delayed, smoothed, z
from prior.system import System

# Each quantity's causes. "cloud" is never recorded.
CAUSES = {
    "cloud": (),
    "sun": ("cloud",),
    "rain": ("cloud",),
    "air": ("sun",),
    "wind": (),
    "surface": ("sun", "air", "wind"),
    "indoors": ("air", "sun"),
    "demand": ("air",),
    "visits": ("air", "rain"),
    "fumes": ("wind",),
    "ozone": ("sun", "air", "fumes"),
    "uptake": ("sun", "air"),
    "respiration": ("air",),
    "heating": ("air", "sun"),
    "river": ("rain", "air"),
    "groundwater": ("rain", "river"),
}


def site(parts: Parts, steps: int, per_hour: int) -> dict[str, Floats]:
    """Every quantity of `CAUSES`, in its own rough units."""
    rng, scale = parts.rng, parts.scale
    days = np.arange(steps) / (24 * per_hour) + rng.uniform(0, 365)

    def lagging(values: Floats, low: float, high: float) -> Floats:
        return smoothed(values, scale(low, high) * per_hour)

    def noise(low: float, high: float) -> Floats:
        """Of unit variance, with a memory of so many hours."""
        keep = np.exp(-1 / (memory := scale(low, high) * per_hour))
        shocks = np.r_[rng.normal(), rng.normal(size=steps - 1) * np.sqrt((1 + keep) / (1 - keep))]
        return smoothed(shocks, memory)

    def routine() -> Floats:
        """The log of people's activity, by the hour and the day of the week."""
        phases, sizes = rng.uniform(0, 2 * np.pi, 3), np.r_[1, rng.random(2)]
        phases[0] = rng.normal(-np.pi, 0.5)
        hours = sum(sizes[k] * np.cos(2 * np.pi * (k + 1) * days + phases[k]) for k in range(3))
        return hours - rng.uniform(0, 1) * (days % 7 < 2)

    summer = -np.cos(2 * np.pi * days / 365) * rng.uniform(0.2, 1)
    fronts, daily = lagging(noise(24, 120), 2, 12), -np.cos(2 * np.pi * days)
    cloud = noise(6, 48) + scale(0.2, 1) * noise(0.3, 3) + rng.normal(0, 0.3) * fronts
    height = np.maximum(daily + 0.45 * summer, 0) ** rng.uniform(1, 1.4)
    sun = height * (0.15 + 1 / (1 + np.exp(scale(0.7, 2.5) * cloud - rng.uniform(-0.5, 2))))
    rain = np.maximum(cloud - rng.uniform(0.8, 2), 0) * np.exp(scale(0.4, 1.1) * noise(0.3, 3))
    air = 9 * summer + scale(1.5, 5) * fronts + scale(4, 14) * lagging(sun, 1, 5)
    air += scale(1, 12) * lagging(sun, 12, 72) + scale(0.15, 1) * noise(0.5, 6)
    gusts = noise(6, 48) + scale(0.2, 0.8) * noise(0.3, 2) + rng.uniform(0, 0.8) * daily
    wind = np.hypot(gusts + rng.uniform(0, 2), scale(0.3, 1) * noise(2, 24))

    surface = lagging(air, 0.02, 1) + scale(4, 30) * lagging(sun, 0.03, 1) / (1 + 0.15 * wind)
    indoors = scale(0.15, 0.9) * lagging(lagging(air, 2, 80), 0.1, 4) + lagging(sun, 1, 6)
    indoors += scale(0.1, 2) * lagging(noise(2, 100), 0.2, 2) + scale(0.02, 0.6) * routine()
    felt = lagging(air, 0.1, 2) + rng.uniform(0, 1) * lagging(air, 6, 48)
    felt = (felt - np.quantile(felt, rng.uniform(0.1, 0.9))) / felt.std()
    discomfort = np.abs(felt) ** rng.uniform(1, 2) * np.where(felt > 0, scale(0.2, 3), 1)
    demand = (1 + scale(0.03, 0.2) * discomfort) * np.exp(scale(0.05, 0.25) * routine())
    demand *= np.exp(scale(0.01, 0.06) * lagging(noise(3, 72), 0.2, 2))
    mood = scale(0.1, 0.6) * (felt - rng.uniform(0, 0.4) * felt**2) + scale(0.3, 1) * routine()
    mood += scale(0.05, 0.3) * (noise(0.5, 6) + noise(12, 200))
    mood -= scale(0.3, 2) * np.tanh(lagging(rain, 0.2, 3) / scale(0.05, 0.6))
    visits = rng.poisson(scale(5, 500) * np.exp(mood.clip(-8, 4))) * 1.0
    emitted = np.exp(scale(0.1, 0.6) * routine() + scale(0.15, 0.5) * (noise(1, 6) + noise(8, 72)))
    fumes = lagging(emitted / (scale(0.2, 2) + lagging(wind, 0.05, 2)), 0.2, 5)
    ozone = lagging((sun + scale(0.1, 1)) * np.exp(scale(0.02, 0.1) * air), 1, 24)
    ozone *= np.exp(scale(0.08, 0.35) * noise(3, 60) - scale(0.05, 1) * fumes / fumes.mean())
    uptake = scale(0.5, 4) * sun / (sun + scale(0.2, 2)) * (1.2 + summer)
    uptake -= np.exp(scale(0.04, 0.09) * lagging(air, 0.1, 6) + scale(0.05, 0.3) * noise(12, 400))
    uptake += scale(0.05, 0.6) * uptake.std() * rng.laplace(size=steps)
    soil = lagging(air, 0.1, 12) + rng.uniform(0, 1) * lagging(air, 24, 500)
    moisture = scale(0.05, 0.4) * noise(48, 700) + rng.normal(0, 0.2) * summer
    respiration = np.exp(scale(0.3, 0.9) * z(soil) + moisture + scale(0.02, 0.2) * noise(1, 24))
    lost = -z(lagging(air, 0.2, 30)) - scale(0.1, 1) * z(lagging(sun, 0.2, 8))
    heating = lost + rng.uniform(0, 3) + scale(0.05, 0.6) * routine()
    heating = np.maximum(heating + scale(0.1, 0.8) * noise(0.2, 12), 0)

    runoff = (rain + 0.01) * np.exp(-scale(0.01, 0.1) * lagging(air, 24, 700) + 0.4 * noise(6, 48))
    runoff += scale(0.001, 0.05) * np.maximum(air - np.median(air), 0) * parts.chance(0.4)
    runoff = delayed(lagging(runoff, 1, 48), int(min(scale(0.5, 48) * per_hour, steps / 20)))
    river = (lagging(runoff, 3, 150) + scale(0.3, 3) * lagging(runoff, 200, 2000)) ** scale(
        0.5, 1.3
    )
    river *= np.exp(scale(0.005, 0.1) * noise(1, 48))
    bank = z(river) * scale(0.05, 2) + z(lagging(river, 2, 500))
    groundwater = z(bank) * scale(0.1, 3) + z(lagging(rain, 100, 4000)) * scale(0.1, 1)
    groundwater += scale(0.05, 0.6) * noise(24, 2000) - scale(0.05, 1) * summer
    return {
        "sun": sun,
        "rain": rain,
        "air": air,
        "wind": wind,
        "surface": surface + scale(0.2, 2) * noise(0.2, 6),
        "indoors": indoors,
        "demand": demand,
        "visits": visits,
        "fumes": fumes,
        "ozone": ozone,
        "uptake": uptake,
        "respiration": respiration,
        "heating": heating,
        "river": river,
        "groundwater": groundwater,
    }


def recorded_causes(name: str, recorded: list[str]) -> set[str]:
    """The recorded quantities that reach `name` with no recorded one in between."""
    found = ({one} if one in recorded else recorded_causes(one, recorded) for one in CAUSES[name])
    return set().union(*found)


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
