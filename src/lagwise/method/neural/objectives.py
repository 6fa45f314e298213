"""What the heads are trained for, besides a small forecast error and a small penalty."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lagwise.method.neural.networks import (
    GRU,
    Architecture,
    Initial,
    Parameters,
    recurrent_initial,
    uniform,
)
from lagwise.method.neural.samples import Arrays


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
    """Forecast error alone. The heads do not affect each other."""

    # Windows of history that a batch needs, for each that the heads read.
    spans: ClassVar[int] = 1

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
