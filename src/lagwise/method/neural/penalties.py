"""Penalties on one head's input weights, and their exact proximal steps.

The weights are (units, lags, columns), the most recent lag first. `kin` is the (columns, columns)
matrix with 1 where two columns belong to one series, as the indicators of a category do.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lagwise.arrays import Floats


@dataclass(frozen=True)
class Penalty:
    """A sum over the series, for w[k] the weights that read one series at lag k.

    - "group": ‖w[1:K]‖, which keeps or drops the series.
    - "sparse-group": mix · ‖w[1:K]‖ + (1 - mix) · Σ ‖w[k]‖, which also drops single lags.
    - "hierarchical": Σ ‖w[k:K]‖, under which a lag is dropped only with all older ones.
    - "l1": Σ |w|, weight by weight.
    - "none": nothing.

    Past lag `taper`, the k-th hierarchical group counts taper / k. The cost of a lone lag k then
    grows as log k and not as k, so a long delay can be found.
    """

    name: str = "group"
    mix: float = 0.5
    taper: int | None = None

    def group_weights(self, lags: int) -> Floats:
        """What each hierarchical group counts."""
        return np.minimum((self.taper or lags) / np.arange(1, lags + 1, dtype=np.float32), 1)

    def step(self, weights: Array, size: Array, kin: Array) -> Array:
        """The v that minimises ‖v - weights‖² / 2 + size · penalty(v)."""
        if self.name == "none":
            return weights
        if self.name == "l1":
            return weights - jnp.clip(weights, -size, size)
        squares = jnp.sum(weights**2, axis=0) @ kin
        if self.name == "hierarchical":
            return weights * _nested_factors(squares, size, self.group_weights(len(squares)))
        if self.name == "group":
            return weights * _factor(squares.sum(axis=0), size)
        by_lag = _factor(squares, (1 - self.mix) * size)
        return weights * by_lag * _factor((by_lag**2 * squares).sum(axis=0), self.mix * size)

    def value(self, weights: Floats, kin: Floats) -> float:
        """The penalty itself."""
        if self.name in ("none", "l1"):
            return float(np.abs(weights).sum()) if self.name == "l1" else 0.0
        squares = np.sum(weights**2, axis=0) @ kin
        tails = np.sqrt(np.cumsum(squares[::-1], axis=0))
        by_column = {
            "group": tails[-1],
            "sparse-group": self.mix * tails[-1] + (1 - self.mix) * np.sqrt(squares).sum(axis=0),
            "hierarchical": self.group_weights(len(tails))[::-1] @ tails,
        }[self.name]
        return float(np.sum(by_column / kin.sum(axis=0)))

    def noise_level(self, lags: int) -> float:
        """How large a gradient this penalty must hold back, where one lag's noise is 1."""
        whole = float(np.sqrt(lags) + 2) / 3
        levels = {"group": whole, "sparse-group": self.mix * whole + 1 - self.mix, "l1": 1 / 3}
        return levels.get(self.name, 1.0)


def _factor(squared_norm: Array, size: Array) -> Array:
    """What a group is multiplied by when its norm is shortened by `size`."""
    return jnp.maximum(1 - size * lax.rsqrt(squared_norm + 1e-30), 0.0)


def _nested_factors(squares: Array, size: Array, counts: Floats) -> Array:
    """Shrink the groups from the oldest lag outwards. Lag k lies in groups 1 to k."""

    def shrink(older: Array, group: tuple[Array, Array]) -> tuple[Array, Array]:
        own, count = group
        factor = _factor(older + own, count * size)
        return factor**2 * (older + own), factor

    _, factors = lax.scan(
        shrink, jnp.zeros_like(squares[0]), (squares, jnp.asarray(counts)), reverse=True
    )
    return jnp.cumprod(factors, axis=0)
