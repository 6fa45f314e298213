"""What the heads are trained for: their objectives, and the penalties on their input weights.

The weights are (units, lags, columns), the most recent lag first. `kin` is the (columns, columns)
matrix with 1 where two columns belong to one series, as the indicators of a category do.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lagwise.arrays import Floats
from lagwise.method.neural.networks import (
    GRU,
    Architecture,
    Initial,
    Parameters,
    recurrent_initial,
    uniform,
)
from lagwise.method.neural.samples import Arrays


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


class Batch(NamedTuple):
    """Row numbers of (windows, lags) inputs and (windows, outputs) targets, and normal noise."""

    past: Any
    ahead: Any
    noise: Any


class Players(NamedTuple):
    """The parameters of the heads, of what is trained with them, and of their rival."""

    heads: Parameters
    common: Parameters
    rival: Parameters


class ForwardPass(NamedTuple):
    """(heads, outputs, windows) forecasts, a further loss, the new rival, and values to plot."""

    forecasts: Array
    loss: Array | float
    rival: Parameters
    curves: dict[str, Array]


def windows_of(arrays: Arrays, past: Array) -> tuple[Array, int | None]:
    """The input windows, and their axis of heads if each head has its own."""
    return arrays.inputs[..., past, :], 0 if arrays.inputs.ndim == 3 else None


def targets_of(arrays: Arrays, ahead: Array) -> Array:
    return arrays.targets[:, ahead.T]


@dataclass(frozen=True)
class Prediction:
    """Forecast error alone. The heads do not affect each other.

    Attributes:
        discount: the squared error of each output counts this share of the one before.
    """

    # Windows of history that a batch needs, for each that the heads read.
    spans: ClassVar[int] = 1

    discount: float = field(default=1.0, kw_only=True)

    @property
    def noise_size(self) -> int:
        return 0

    def initial(self, rng: np.random.Generator, heads: int) -> tuple[Initial, Initial]:
        """Parameters trained with the heads, and those of a rival that is trained against them."""
        return {}, {}

    def run(
        self, network: Architecture, players: Players, arrays: Arrays, batch: Batch
    ) -> ForwardPass:
        past, axis = windows_of(arrays, batch.past)
        forecasts = jax.vmap(network.forward, (0, axis))(players.heads, past)
        return ForwardPass(forecasts, 0.0, players.rival, {})


@dataclass(frozen=True)
class Adversarial(Prediction):
    """The forecasts of all heads, side by side, must also pass for real with a discriminator.

    It is one convolution over a (horizon, heads) window, rectified, and a linear unit. It takes
    `steps` steps of gradient descent before each step of the heads.
    """

    weight: float
    horizon: int
    steps: int
    filters: int
    kernel: tuple[int, int]
    rate: float

    def initial(self, rng: np.random.Generator, heads: int) -> tuple[Initial, Initial]:
        tall, wide = min(self.kernel[0], self.horizon), min(self.kernel[1], heads)
        shape = (self.filters, self.horizon - tall + 1, heads - wide + 1)
        return {}, {
            "filters": uniform(rng, tall * wide, self.filters, tall, wide),
            "bias": np.zeros(self.filters),
            "output": uniform(rng, float(np.prod(shape)), *shape),
            "bias_output": np.zeros(()),
        }

    def run(
        self, network: Architecture, players: Players, arrays: Arrays, batch: Batch
    ) -> ForwardPass:
        forecasts = super().run(network, players, arrays, batch).forecasts
        real = targets_of(arrays, batch.ahead)
        # A gap is blank in both windows, so that it gives neither away.
        real, fake = jnp.nan_to_num(real), jnp.where(jnp.isnan(real), 0.0, forecasts)

        def mistakes(judge: Parameters) -> Array:
            fooled = jax.nn.softplus(discriminate(judge, lax.stop_gradient(fake)))
            return jnp.mean(jax.nn.softplus(-discriminate(judge, real)) + fooled)

        def learn(judge: Parameters, _: None) -> tuple[Parameters, Array]:
            loss, slopes = jax.value_and_grad(mistakes)(judge)
            return jax.tree.map(lambda p, slope: p - self.rate * slope, judge, slopes), loss

        rival, losses = lax.scan(learn, players.rival, length=self.steps)
        caught = jnp.mean(jax.nn.softplus(-discriminate(rival, fake)))
        curves = {"adversarial loss": caught, "discriminator loss": losses[-1]}
        return ForwardPass(forecasts, self.weight * caught, rival, curves)


def discriminate(judge: Parameters, windows: Array) -> Array:
    """The log-odds that each of the (heads, horizon, windows) is real."""
    _, tall, wide = judge["filters"].shape
    _, rows, columns = judge["output"].shape
    patches = jnp.stack(
        [windows[j : j + columns, i : i + rows] for i in range(tall) for j in range(wide)]
    )
    maps = jnp.einsum("fp,pcrb->frcb", judge["filters"].reshape(-1, tall * wide), patches)
    maps = jax.nn.relu(maps + judge["bias"][:, None, None, None])
    return judge["output"].ravel() @ maps.reshape(-1, maps.shape[-1]) + judge["bias_output"]


@dataclass(frozen=True)
class Variational(Prediction):
    """An encoder sums up the window before as a random state, from which every head starts."""

    spans: ClassVar[int] = 2

    hidden: int
    weight: float

    @property
    def noise_size(self) -> int:
        return self.hidden

    def initial(self, rng: np.random.Generator, heads: int) -> tuple[Initial, Initial]:
        size = self.hidden
        encoder = recurrent_initial(rng, 3, size, heads, 1)
        moments = {"moments": uniform(rng, size, 2 * size, size)}
        return encoder | moments | {"bias_moments": np.zeros((2 * size, 1))}, {}

    def run(
        self, network: Architecture, players: Players, arrays: Arrays, batch: Batch
    ) -> ForwardPass:
        heads, common, rival = players
        recent, earlier = jnp.split(batch.past, 2, axis=1)
        cell, noise = GRU(self.hidden), batch.noise.T
        history = jnp.nan_to_num(arrays.targets.T[earlier])
        summary, _ = cell.run(common, history, jnp.zeros_like(noise))
        mean, log_variance = jnp.split(common["moments"] @ summary + common["bias_moments"], 2)
        start = mean + jnp.exp(log_variance / 2) * noise
        past, axis = windows_of(arrays, recent)
        forecasts = jax.vmap(network.resume, (0, axis, None))(heads, past, start)
        divergence = divergence_from_prior(mean, log_variance)
        return ForwardPass(
            forecasts, self.weight * divergence, rival, {"KL divergence": divergence}
        )


def divergence_from_prior(mean: Array, log_variance: Array) -> Array:
    """KL(N(mean, variance) ‖ N(0, 1)), summed over the state and averaged over the windows."""
    return jnp.sum(mean**2 + jnp.exp(log_variance) - 1 - log_variance, axis=0).mean() / 2
