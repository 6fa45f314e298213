"""The best straight lines of a model, for many draws of its coefficients at once."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from lagwise.arrays import Bools, Floats, Ints
from lagwise.model.system import EquationSystem

# With this share of all possible slopes, dense products are the quicker.
_DENSE = 0.3


class Slopes:
    """The linearised model's slopes under each of the (terms, draws) `coefficients`.

    Attributes
    ----------
    lag, effect, cause
        Of each slope.
    slopes
        (slopes, draws).
    """

    def __init__(self, model: EquationSystem, coefficients: Floats) -> None:
        self.size, self.depth, self.draws = model.size, model.depth, coefficients.shape[1]
        self._solvers: dict[bytes, SuperLU] = {}
        self._columns, jacobian = model.columns, model.jacobian
        cells, slot = np.unique(jacobian.row, return_inverse=True)
        shape = (len(cells), len(coefficients))
        self.slopes = sparse.csr_array((jacobian.data, (slot, jacobian.col)), shape) @ coefficients
        self.lag, self.effect, self.cause = np.unravel_index(
            cells, (self.depth + 1, *[self.size] * 2)
        )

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

    def lagged(self, window: Floats) -> Floats:
        """(columns, paths): what the past adds, from a (lags from 0, columns, paths) window.

        The paths are those of the first draw, then those of the second, and so on.
        """
        past, earlier = window[self.depth : 0 : -1], self._earlier
        if sparse.issparse(earlier):
            added = earlier @ past.reshape(earlier.shape[1], -1)
        else:
            by_draw = past.reshape(self.depth, self.size, self.draws, -1).swapaxes(1, 2)
            added = (earlier @ by_draw).sum(axis=0).swapaxes(0, 1)
        return np.asarray(added.reshape(self.size, -1))

    def same_step(self, now: Floats) -> Floats:
        """(columns, paths): what the present adds."""
        return np.asarray(self._present @ now.reshape(self.size * self.draws, -1)).reshape(
            now.shape
        )

    def settle(self, pushes: Floats, fixed: Bools) -> Floats:
        """(columns, paths) `pushes` once the same-step links have passed them on to the unfixed."""
        if (key := fixed.tobytes()) not in self._solvers:
            free = sparse.diags_array(np.repeat(1.0 - fixed, self.draws)) @ self._present
            self._solvers[key] = splu((sparse.eye_array(free.shape[0]) - free).tocsc())
        settled = self._solvers[key].solve(pushes.reshape(self.size * self.draws, -1))
        return np.asarray(settled.reshape(pushes.shape))

    @cached_property
    def _earlier(self) -> sparse.csr_array | Floats:
        lagged, slot = self.lag > 0, self.depth - self.lag
        if lagged.sum() <= _DENSE * self.depth * self.size**2:
            return self._blocks(lagged, slot, self.depth)
        dense = np.zeros((self.depth, self.draws, self.size, self.size))
        dense[slot[lagged], :, self.effect[lagged], self.cause[lagged]] = self.slopes[lagged]
        return dense

    @cached_property
    def _present(self) -> sparse.csr_array:
        return self._blocks(self.lag == 0, self.lag, 1)

    def _blocks(self, which: Bools, slot: Ints, slots: int) -> sparse.csr_array:
        width, draw = self.size * self.draws, np.arange(self.draws)
        rows = self.effect[which, None] * self.draws + draw
        columns = (slot * self.size + self.cause)[which, None] * self.draws + draw
        cells = self.slopes[which].ravel(), (rows.ravel(), columns.ravel())
        return sparse.csr_array(cells, shape=(width, slots * width))
