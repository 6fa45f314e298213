"""The covariance of lag windows, from which every linear measure of dependence is read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.stats.least_squares import moments, solve
from lagwise.stats.windows import Timeline
from lagwise.structure.whittle import adjoint, transfer

# Keeps the windows of exactly related series invertible. It is a share of each variance.
_RIDGE = 1e-9


@dataclass(frozen=True, eq=False)
class WindowCovariance:
    """`cells[a, i, b, j]` is the covariance of series a at lag i with series b at lag j."""

    cells: Floats
    rows: int

    @classmethod
    def of(
        cls,
        values: Floats,
        timeline: Timeline,
        rows: Ints,
        depth: int,
        controls: Floats | None = None,
    ) -> WindowCovariance:
        """From (all rows, series) without gaps, at lags 0 to `depth`, given `controls`."""
        given = np.empty((len(values), 0)) if controls is None else controls
        size, shape = values.shape[1] * (depth + 1), (values.shape[1], depth + 1)

        def design(some: Ints) -> Floats:
            windows = timeline.window(values, some, range(depth + 1)).swapaxes(1, 2)
            return np.hstack([windows.reshape(len(some), size), given[some]])

        gram = moments(design, size + given.shape[1], rows, np.zeros(len(rows), dtype=int)).gram
        gram = gram[:size, :size] - gram[:size, size:] @ solve(
            gram[size:, size:], gram[size:, :size]
        )
        gram[np.diag_indices(size)] += _RIDGE * (np.diag(gram) + len(rows) * _RIDGE)
        return cls((gram / len(rows)).reshape(*shape, *shape), len(rows))

    @property
    def n_series(self) -> int:
        return int(self.cells.shape[0])

    @property
    def depth(self) -> int:
        return int(self.cells.shape[1]) - 1

    def given_last(self, count: int) -> WindowCovariance:
        """The covariance of the other series, given the windows of the last `count`."""
        shape = self.n_series - count, self.depth + 1
        size, flat = shape[0] * shape[1], self.cells.reshape(self.n_series * shape[1], -1)
        left = flat[:size, :size] - flat[:size, size:] @ solve(
            flat[size:, size:], flat[size:, :size]
        )
        return replace(self, cells=left.reshape(*shape, *shape))

    def blocks(self, sets: Ints) -> Floats:
        """For each row of (sets, members), the covariance of its members' windows end to end."""
        blocks = self.cells[sets[:, :, None], :, sets[:, None, :], :].swapaxes(2, 3)
        size = sets.shape[1] * (self.depth + 1)
        return blocks.reshape(len(sets), size, size)

    def autoregression(self) -> tuple[Floats, Floats]:
        """The full autoregression: (lags from 0, effect, cause) and the errors' covariance."""
        size = self.n_series
        by_lag = self.cells.transpose(1, 0, 3, 2).reshape(size * (self.depth + 1), -1)
        slopes = np.linalg.solve(by_lag[size:, size:], by_lag[size:, :size])
        coefficients = np.vstack([np.zeros((size, size)), slopes]).reshape(-1, size, size)
        return coefficients.swapaxes(1, 2), by_lag[:size, :size] - by_lag[:size, size:] @ slopes

    @cached_property
    def spectrum(self) -> Array:
        """The spectrum of the full autoregression, at `whittle.FREQUENCIES`."""
        coefficients, errors = self.autoregression()
        response = transfer(coefficients)
        return np.asarray(response @ errors @ adjoint(response))


def geweke_parts(pairs: Floats) -> Floats:
    """(.., 3): F(a→b), F(b→a) and the same-step F(a·b), from the covariance of two windows.

    Each is twice a log-likelihood ratio for one row, and their sum is the pair's whole linear
    dependence (Geweke, 1982).
    """
    width = pairs.shape[-1] // 2
    joint = np.linalg.inv(pairs)[..., ::width, ::width]
    of_a, of_b, shared = joint[..., 0, 0], joint[..., 1, 1], joint[..., 0, 1]
    apart = np.clip(1 - shared**2 / (of_a * of_b), 1e-12, 1)
    alone_a = np.linalg.inv(pairs[..., :width, :width])[..., 0, 0]
    alone_b = np.linalg.inv(pairs[..., width:, width:])[..., 0, 0]
    ratios = np.stack([of_b * apart / alone_b, of_a * apart / alone_a, 1 / apart], axis=-1)
    return np.asarray(np.log(np.maximum(ratios, 1.0)))
