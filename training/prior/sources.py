"""The parts that the prior's systems are built from: sources, curves, dynamics and sensors.

Times are in fine steps, of which `fine` make one row. Scales are drawn log-uniformly.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from lagwise.arrays import Floats


def z(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)


def smoothed(values: Floats, memory: float) -> Floats:
    keep = np.exp(-1 / memory)
    return lfilter([1 - keep], [1, -keep], values - values[0]) + values[0]


def delayed(values: Floats, steps: int) -> Floats:
    return np.r_[np.full(steps, values[0]), values[: len(values) - steps]]


@dataclass
class Parts:
    """Draws parts for one system of `steps` fine steps, with a season of `period` rows, or 0."""

    rng: np.random.Generator
    steps: int
    fine: int
    period: float

    def scale(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def span(self, low: float, high: float) -> float:
        """So many rows as fine steps, and at most a tenth of the record."""
        return self.fine * self.scale(low, max(min(high, self.steps / self.fine / 10), low * 1.1))

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def pick(self, **weights: float) -> str:
        shares = np.array(list(weights.values()))
        return list(weights)[self.rng.choice(len(shares), p=shares / shares.sum())]

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def shocks(self, kind: str = "") -> Floats:
        rng, steps = self.rng, self.steps
        match kind or self.shock_kind():
            case "student":
                return z(rng.standard_t(self.scale(2.5, 10), steps))
            case "laplace":
                return z(rng.laplace(size=steps))
            case "uniform":
                return z(rng.random(steps))
            case "gamma":
                return z(rng.gamma(self.scale(0.3, 10) / self.fine, size=steps)) * self.sign()
            case "bursty":
                volatility = z(smoothed(rng.normal(size=steps), self.span(1, 100)))
                return z(rng.normal(size=steps) * np.exp(self.scale(0.2, 0.9) * volatility))
        return rng.normal(size=steps)

    def shock_kind(self) -> str:
        return self.pick(normal=4, student=2, laplace=1.2, uniform=0.8, gamma=1.5, bursty=2)

    def noise(self, longest: float = 300) -> Floats:
        """An autoregression: plain, smoothed twice, or the sum of a quick and a slow one."""
        values = smoothed(np.r_[0, self.shocks()[1:]], self.span(0.2, longest))
        if self.chance(0.25):
            values = smoothed(values, self.span(0.3, 6))
        if self.chance(0.3):
            other = smoothed(np.r_[0, self.shocks()[1:]], self.span(0.2, longest))
            values = z(values) + self.scale(0.2, 2) * z(other)
        return z(values)

    def season(self, phase: float | None = None) -> Floats:
        if not self.period:
            return np.zeros(self.steps)
        turn = 2 * np.pi * np.arange(self.steps) / (self.fine * self.period)
        phases = self.rng.uniform(0, 2 * np.pi, 4)
        phases[0] = phases[0] if phase is None else phase
        sizes = np.r_[1, self.scale(0.05, 0.9) * self.rng.random(3)]
        return z(sum(sizes[k] * np.sin((k + 1) * turn + phases[k]) for k in range(4)))

    def switches(self, on: float, off: float) -> Floats:
        """0 or 1, with these mean durations."""
        count = int(2 * self.steps / (on + off)) + 10
        ends = np.cumsum(self.rng.exponential([off, on], (count, 2)).ravel())
        return np.searchsorted(ends, np.arange(self.steps)) % 2.0

    def rain(self) -> Floats:
        weather = z(smoothed(np.r_[0, self.rng.normal(size=self.steps - 1)], self.span(0.2, 5)))
        weather += self.scale(0.05, 0.6) * self.season()
        return np.maximum(weather - self.rng.uniform(-0.3, 1.7), 0) ** self.rng.uniform(1, 2.5)

    def source(self) -> Floats:
        """A series that nothing in the table drives."""
        rng, steps, time = self.rng, self.steps, np.arange(self.steps)
        kind = self.pick(
            noise=8, lognormal=3, rain=2, switch=1.4, settings=1.8, resonance=0.8, band=0.6,
            sun=2.5 * bool(self.period), walk=1.5, events=1, amounts=0.8,
        )  # fmt: skip
        match kind:
            case "rain":
                return z(self.rain())
            case "switch":
                on = self.span(1, 100)
                return z(self.switches(on, on * self.scale(0.7, 8)))
            case "settings":
                hold = self.span(1, 200) if self.chance(0.7) else steps / self.scale(4, 15)
                moves = (
                    time % (int(hold) + 1) == 0
                    if self.chance(0.5)
                    else rng.random(steps) < 1 / hold
                )
                levels = rng.uniform(-1, 1, steps + 1)
                return z((np.sign(levels) if self.chance(0.3) else levels)[np.cumsum(moves)])
            case "resonance":
                return z(self.resonance(self.shocks()))
            case "band":
                kept = np.fft.rfftfreq(steps) < 1 / self.span(2.5, 40)
                return z(np.fft.irfft(np.fft.rfft(rng.normal(size=steps)) * kept, steps))
            case "sun":
                height = np.sin(2 * np.pi * time / (self.fine * self.period)) + rng.uniform(
                    -0.3, 0.4
                )
                clear = 1 / (1 + np.exp(-self.scale(0.5, 3) * self.noise(30) - rng.uniform(0, 2)))
                return z(np.maximum(height, 0) * (0.15 + clear))
            case "walk":
                return z(np.cumsum(smoothed(self.shocks(), self.span(0.1, 2))))
            case "events":
                happens = rng.random(steps) < self.scale(0.01, 0.15) / self.fine
                return z(happens * rng.exponential(size=steps) ** rng.uniform(0, 2))
            case "amounts":
                level = np.exp(self.scale(0.05, 1.2) * self.season())
                return z(level * rng.gamma(self.scale(0.7, 8) / self.fine, size=steps))
        values = self.noise()
        if self.chance(0.75):
            values = z(values + self.scale(0.3, 4) * self.season())
        return (
            z(np.exp(self.scale(0.15, 1) * values.clip(-5, 5))) if kind == "lognormal" else values
        )

    def resonance(self, values: Floats) -> Floats:
        period = max(self.span(3, 50), 2.5)
        radius = np.exp(-1 / (period * self.scale(0.15, 3)))
        return lfilter([1], [1, -2 * radius * np.cos(2 * np.pi / period), radius**2], values)

    def curve(self, values: Floats) -> Floats:
        x, knot = z(values) * self.sign(), self.rng.uniform(-1, 1)
        match self.pick(tanh=3, exponential=3, hinge=2, square=1.2, absolute=0.6, power=1.5):
            case "tanh":
                return z(np.tanh(self.scale(0.5, 3) * (x - knot)))
            case "exponential":
                return z(np.exp(self.scale(0.2, 1) * x.clip(-4, 4)))
            case "hinge":
                return z(np.maximum(x - knot, 0) + 0.1 * self.rng.random() * x)
            case "square":
                return z((x - knot) ** 2)
            case "absolute":
                return z(np.abs(x - knot))
        return z((values - values.min()) ** self.scale(0.4, 3))

    def dynamics(self) -> tuple[list[float], list[float]]:
        """The numerator and denominator of a linear filter."""
        kind = self.pick(none=3, one=4, two=1.5, split=2.2, resonance=0.7)
        slow, quick = (np.exp(-1 / self.span(0.1, longest)) for longest in (250, 5))
        if kind == "resonance":
            period = max(self.span(3, 50), 2.5)
            radius = np.exp(-1 / (period * self.scale(0.15, 3)))
            return [1], [1, -2 * radius * np.cos(2 * np.pi / period), radius**2]
        both = [1, -slow - quick, slow * quick]
        if kind == "split":
            first, second = (
                1 - quick,
                (1 - slow) * (self.scale(0.3, 6) if self.chance(0.8) else -0.7),
            )
            return [first + second, -first * slow - second * quick], both
        return [1], {"none": [1], "one": [1, -slow], "two": both}[kind]

    def recorded(self, values: Floats, averaged: bool, flaws: float = 1.0) -> Floats:
        """One series as a sensor gives it, with each flaw `flaws` times as likely as usual."""
        if self.chance(0.15 * flaws):
            values = smoothed(values, self.span(0.1, 1.5))
        if self.chance(0.15 * flaws):
            values = delayed(values, int(self.rng.uniform(0, 0.6) * self.fine))
        rows = values.reshape(-1, self.fine)
        values = z(rows.mean(axis=1) if averaged else rows[:, -1])
        rests = np.mean(values == values.min()) > 0.2
        if self.chance(0.45 * flaws):
            noise = self.scale(0.01, 1.2) * self.rng.normal(size=len(values))
            values = values + noise * (values - values.min() if rests else 1)
        if self.chance(0.04 * flaws):
            values = np.maximum(values * self.sign(), -self.rng.uniform(0, 1.5))
        if self.chance(0.04 * flaws):
            values = values + self.scale(0.02, 0.3) * self.rng.standard_t(2, len(values))
        if self.chance(0.15 * flaws):
            step = self.scale(0.02, 0.6)
            values = np.round(values / step) * step
        # Stamped at the other end of its interval.
        if self.chance(0.012 * flaws):
            values = delayed(values, 1)
        return values
