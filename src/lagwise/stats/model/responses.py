"""How a push spreads through the linearised model, for many draws of its coefficients at once."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from lagwise.arrays import Floats, Ints
from lagwise.stats.model.dynamic import DynamicModel

# Solving the same-step links leaves this much where there is no path at all.
_ROUNDING = 1e-14
# With this share of all possible slopes, dense products are the quicker.
_DENSE = 0.3


class LinearDraws:
    """The linearised model's slopes under each of the (terms, draws) `coefficients`.

    Attributes
    ----------
    lag, effect, cause
        Of each slope.
    slopes
        (slopes, draws).
    """

    def __init__(self, model: DynamicModel, coefficients: Floats) -> None:
        self.size, self.depth, self.draws = model.size, model.depth, coefficients.shape[1]
        self._columns, jacobian = model.columns, model.jacobian
        cells, slot = np.unique(jacobian.row, return_inverse=True)
        shape = (len(cells), len(coefficients))
        self.slopes = sparse.csr_array((jacobian.data, (slot, jacobian.col)), shape) @ coefficients
        self.lag, self.effect, self.cause = np.unravel_index(
            cells, (self.depth + 1, *[self.size] * 2)
        )

    def respond(self, impacts: Floats, steps: int) -> Floats:
        """(steps + 1, draws, columns, pushes), after the errors move by `impacts` at step 0.

        `impacts` is (draws or 1, columns, pushes).
        """
        pushes, depth = impacts.shape[-1], self.depth
        course = np.zeros((depth + steps + 1, self.draws * self.size, pushes))
        now = np.broadcast_to(impacts, (self.draws, self.size, pushes)).reshape(-1, pushes)
        for step in range(steps + 1):
            if step:
                now = self._next(course[step : step + depth])
            course[depth + step] = now if self._present is None else self._present.solve(now)
        if self._present is not None:
            course[np.abs(course) < _ROUNDING] = 0.0
        return course[depth:].reshape(steps + 1, self.draws, self.size, pushes)

    def split(self, responses: Floats) -> tuple[Ints, Ints, Floats]:
        """Each numeric column's summed response, by the series from which it arrives.

        Returns the effect and the source of each link, and its (links, draws, pushes) part. What
        arrives goes on through the effect's own past, so the parts add up to the whole.
        """
        steps, own = len(responses) - 1, self.effect == self.cause
        own_past = np.zeros((self.depth + 1, self.size, self.draws))
        own_past[self.lag[own], self.effect[own]] = self.slopes[own]
        echo = np.zeros((steps + 1, self.size, self.draws))
        echo[0] = 1.0
        for step in range(1, steps + 1):
            back = min(step, self.depth)
            echo[step] = np.sum(own_past[back:0:-1] * echo[step - back : step], axis=0)
        # kept[k]: what one unit that arrives at step k adds up to by the last step.
        kept = np.concatenate([echo.cumsum(axis=0)[::-1], np.zeros((self.depth, *echo.shape[1:]))])
        cross = ~own & (self._columns.code[self.effect] < 0)
        links, link = np.unique(np.c_[self.cause, self.effect][cross], axis=0, return_inverse=True)
        source, effect = links.T
        by_lag = np.zeros((self.depth + 1, len(links), self.draws))
        by_lag[self.lag[cross], link.ravel()] = self.slopes[cross]
        parts = np.empty((len(links), self.draws, responses.shape[-1]))
        for column in np.unique(source):
            mine = np.flatnonzero(source == column)
            weights = sum(
                slopes[mine] * kept[lag : lag + steps + 1, effect[mine]]
                for lag, slopes in enumerate(by_lag)
            )
            by_draw = np.transpose(weights, (2, 1, 0)) @ responses[:, :, column].swapaxes(0, 1)
            parts[mine] = by_draw.swapaxes(0, 1)
        for indicators in self._columns.categorical:
            source[np.isin(source, indicators)] = indicators[0]
        merged, link = np.unique(source * self.size + effect, return_inverse=True)
        if len(merged) == len(links):
            return effect, source, parts
        sums = np.zeros((len(merged), *parts.shape[1:]))
        np.add.at(sums, link, parts)
        return merged % self.size, merged // self.size, sums

    def _next(self, past: Floats) -> Floats:
        """From the last `depth` steps of every draw, oldest first."""
        earlier, pushes = self._earlier, past.shape[-1]
        if sparse.issparse(earlier):
            return np.asarray(earlier @ past.reshape(-1, pushes))
        by_lag = earlier @ past.reshape(self.depth, self.draws, self.size, pushes)
        return np.asarray(by_lag.sum(axis=0).reshape(-1, pushes))

    @cached_property
    def _earlier(self) -> sparse.csr_array | Floats:
        lagged, slot = self.lag > 0, self.depth - self.lag
        if lagged.sum() <= _DENSE * self.depth * self.size**2:
            return self._blocks(lagged, slot, self.depth).tocsr()
        dense = np.zeros((self.depth, self.draws, self.size, self.size))
        dense[slot[lagged], :, self.effect[lagged], self.cause[lagged]] = self.slopes[lagged]
        return dense

    @cached_property
    def _present(self) -> sparse.linalg.SuperLU | None:
        if (self.lag > 0).all():
            return None
        links = self._blocks(self.lag == 0, self.lag, 1)
        return splu((sparse.eye_array(links.shape[0]) - links).tocsc())

    def _blocks(self, which: np.ndarray, slot: Ints, slots: int) -> sparse.coo_array:
        width, starts = self.draws * self.size, self.size * np.arange(self.draws)
        rows = self.effect[which, None] + starts
        columns = (slot * width + self.cause)[which, None] + starts
        cells = self.slopes[which].ravel(), (rows.ravel(), columns.ravel())
        return sparse.coo_array(cells, shape=(width, slots * width))


def ordered_shocks(covariance: Floats, order: Ints) -> Floats:
    """(columns, shocks): the Cholesky factor, in which each column moves only those after it."""
    left, factor = covariance[np.ix_(order, order)], np.zeros(covariance.shape)
    for k in np.flatnonzero(np.diag(left) > 0):
        column = left[k:, k] - factor[k:, :k] @ factor[k, :k]
        # The last category of a series has no shock of its own.
        if column[0] > 1e-10 * left[k, k]:
            factor[k:, k] = column / np.sqrt(column[0])
    place = np.argsort(order)
    return factor[np.ix_(place, place)]


def draw_impacts(
    model: DynamicModel, impacts: Floats, causes: Ints, draws: int, rng: np.random.Generator
) -> Floats:
    """(1 + draws, columns, causes): `impacts`, then draws of them.

    An impact is the slope of one column's error on the cause's, and has a slope's sampling error.
    """
    spill = impacts != 0
    spill[causes, np.arange(len(causes))] = False
    if not spill.any():
        return impacts[None]
    freedom = np.median([equation.freedom for equation in model.equations])
    ratios = model.variances[:, None] / np.maximum(model.variances[causes], 1e-300)
    errors = spill * np.sqrt(np.maximum(ratios - impacts**2, 0.0) / freedom)
    noise = rng.standard_normal((draws + 1, *impacts.shape))
    noise[0] = 0.0
    return np.asarray(impacts + errors * noise)


def variance_shares(model: DynamicModel, order: Ints, steps: int) -> Floats:
    """(steps, columns, shocks): each shock's share of the error of a forecast 1.. steps ahead."""
    shocks = ordered_shocks(model.error_covariance(), order)
    responses = LinearDraws(model, model.coefficients[:, None]).respond(shocks[None], steps - 1)
    powers = np.cumsum(responses[:, 0] ** 2, axis=0)
    return np.asarray(powers / (powers.sum(axis=2, keepdims=True) + 1e-300))
