"""The forecasting networks, each written for one head: one column to forecast.

A network reads `past`, which is (windows, lags, columns) with the most recent lag first, and
returns (outputs, windows). Its parameter "input" is the only way in for the data, and is
(units, lags, columns), or (units, 1, columns) where every lag shares the weights.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lagwise.arrays import Floats

Parameters = dict[str, Array]
Initial = dict[str, Floats]


class Architecture(ABC):
    """Parameters whose names start with "bias" are spared the ridge."""

    @abstractmethod
    def initial(self, rng: np.random.Generator, lags: int, columns: int) -> Initial: ...

    @abstractmethod
    def forward(self, parameters: Parameters, past: Array) -> Array:
        """The forecasts. The first is for the row that follows the window."""

    def resume(self, parameters: Parameters, past: Array, start: Array) -> Array:
        """The forecasts from the (hidden, windows) state `start`, if the network can take one."""
        raise NotImplementedError

    def offsets(self, lags: int) -> range:
        """How many rows after the first forecast each output lies."""
        return range(1)

    @property
    def recurrent(self) -> bool:
        return isinstance(self, LSTM | GRU)

    @property
    def weighs_each_lag(self) -> bool:
        """Whether the data enter only through one weight for each unit, lag and column."""
        return isinstance(self, Linear | MLP)

    def reliance(self, weights: Floats) -> Floats:
        """(heads, lags, columns): how heavily the input weights of many heads read each cell."""
        return np.asarray(np.linalg.norm(weights, axis=1))


def uniform(rng: np.random.Generator, fan_in: float, *shape: int) -> Floats:
    return rng.uniform(-1, 1, shape) / np.sqrt(fan_in)


def _read(weights: Array, past: Array) -> Array:
    return weights.reshape(len(weights), -1) @ past.reshape(len(past), -1).T


@dataclass(frozen=True)
class Linear(Architecture):
    """One equation of a vector autoregression."""

    def initial(self, rng: np.random.Generator, lags: int, columns: int) -> Initial:
        return {"input": np.zeros((1, lags, columns)), "bias": np.zeros((1, 1))}

    def forward(self, parameters: Parameters, past: Array) -> Array:
        return _read(parameters["input"], past) + parameters["bias"]


@dataclass(frozen=True)
class MLP(Architecture):
    """`layers` hidden layers of `hidden` rectified units."""

    hidden: int
    layers: int = 1

    def initial(self, rng: np.random.Generator, lags: int, columns: int) -> Initial:
        size = self.hidden
        parameters = {
            "input": uniform(rng, lags * columns, size, lags, columns),
            "bias": uniform(rng, 4, size, 1),
            "output": uniform(rng, size, size, 1),
            "bias_output": np.zeros((1, 1)),
        }
        for layer in range(1, self.layers):
            parameters[f"layer{layer}"] = uniform(rng, size / 6, size, size)
            parameters[f"bias{layer}"] = np.full((size, 1), 0.1)
        return parameters

    def forward(self, parameters: Parameters, past: Array) -> Array:
        units = jax.nn.relu(_read(parameters["input"], past) + parameters["bias"])
        for layer in range(1, self.layers):
            units = jax.nn.relu(parameters[f"layer{layer}"] @ units + parameters[f"bias{layer}"])
        return parameters["output"].T @ units + parameters["bias_output"]


@dataclass(frozen=True)
class WithSkip(Architecture):
    """A network plus a linear path, "skip", from the last `lags` rows straight to the output.

    The network is left with what is not linear, so on a linear table the penalty can remove it
    whole, and it fits no noise. It needs only the last `reach` rows.
    """

    inner: Architecture
    lags: int
    reach: int

    @property
    def recurrent(self) -> bool:
        return self.inner.recurrent

    @property
    def weighs_each_lag(self) -> bool:
        return self.inner.weighs_each_lag

    def initial(self, rng: np.random.Generator, lags: int, columns: int) -> Initial:
        ahead = max(self.inner.offsets(lags)) + 1
        skip = np.zeros((ahead, self.lags, columns))
        return self.inner.initial(rng, self.reach, columns) | {"skip": skip}

    def offsets(self, lags: int) -> range:
        """Outputs that lack a full past are left out."""
        offsets = self.inner.offsets(lags)
        return offsets if offsets[-1] >= 0 else offsets[: lags - self.lags + 1]

    def forward(self, parameters: Parameters, past: Array) -> Array:
        outputs = self.inner.forward(parameters, self._recent(past))
        return self._add_skip(parameters["skip"], past, outputs)

    def resume(self, parameters: Parameters, past: Array, start: Array) -> Array:
        outputs = self.inner.resume(parameters, self._recent(past), start)
        return self._add_skip(parameters["skip"], past, outputs)

    def _recent(self, past: Array) -> Array:
        return past[:, : past.shape[1] - self.lags + self.reach]

    def _add_skip(self, skip: Array, past: Array, outputs: Array) -> Array:
        window = past.shape[1]
        offsets = self.offsets(window)
        if window > self.lags:
            # Each output reads its own stretch of the window.
            bands = np.array([np.eye(window, self.lags, min(k, 0)) for k in offsets], np.float32)
            skip = jnp.matmul(bands, skip)
        return outputs[: len(offsets)] + _read(skip, past)


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # quicker than through exp


def recurrent_initial(
    rng: np.random.Generator, gates: int, hidden: int, columns: int, outputs: int
) -> Initial:
    """Weights large enough to leave the linear range, where a bent link gives no gradient."""
    return {
        "input": 2 * uniform(rng, max(hidden, columns), gates * hidden, 1, columns),
        "recurrent": uniform(rng, hidden, gates * hidden, hidden),
        "bias": rng.standard_normal((gates * hidden, 1)),
        "output": 2 * uniform(rng, hidden, outputs, hidden),
        "bias_output": np.zeros((outputs, 1)),
    }


@dataclass(frozen=True)
class LSTM(Architecture):
    """One LSTM layer that starts each window at rest. The gates are forget, in, cell, out.

    Attributes:
        horizon: how many rows to forecast from the last state. If None, every state forecasts
            the row after it, so that one window trains on many rows.
    """

    hidden: int
    horizon: int | None = None

    def initial(self, rng: np.random.Generator, lags: int, columns: int) -> Initial:
        return recurrent_initial(rng, 4, self.hidden, columns, self.horizon or 1)

    def offsets(self, lags: int) -> range:
        return range(self.horizon) if self.horizon else range(0, -lags, -1)

    def forward(self, parameters: Parameters, past: Array) -> Array:
        def advance(carry: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], Array]:
            state, cell = carry
            gates = parameters["input"][:, 0] @ row + parameters["recurrent"] @ state
            forget, admit, fresh, show = jnp.split(gates + parameters["bias"], 4)
            cell = _sigmoid(forget) * cell + _sigmoid(admit) * jnp.tanh(fresh)
            state = _sigmoid(show) * jnp.tanh(cell)
            return (state, cell), parameters["output"] @ state

        rest = jnp.zeros((self.hidden, len(past)), past.dtype)
        _, outputs = lax.scan(advance, (rest, rest), past.transpose(1, 2, 0), reverse=True)
        return (outputs[0] if self.horizon else outputs[:, 0]) + parameters["bias_output"]


@dataclass(frozen=True)
class GRU(Architecture):
    """One GRU layer, in which every state forecasts the row after it."""

    hidden: int

    def initial(self, rng: np.random.Generator, lags: int, columns: int) -> Initial:
        return recurrent_initial(rng, 3, self.hidden, columns, 1)

    def offsets(self, lags: int) -> range:
        return range(0, -lags, -1)

    def forward(self, parameters: Parameters, past: Array) -> Array:
        return self.resume(parameters, past, jnp.zeros((self.hidden, len(past)), past.dtype))

    def resume(self, parameters: Parameters, past: Array, start: Array) -> Array:
        return self.run(parameters, past, start)[1]

    def run(self, parameters: Parameters, past: Array, start: Array) -> tuple[Array, Array]:
        """The last state and the forecasts, from the (hidden, windows) state `start`."""

        def advance(state: Array, row: Array) -> tuple[Array, Array]:
            read = jnp.split(parameters["input"][:, 0] @ row + parameters["bias"], 3)
            kept = jnp.split(parameters["recurrent"] @ state, 3)
            reset, hold = _sigmoid(read[0] + kept[0]), _sigmoid(read[1] + kept[1])
            state = hold * state + (1 - hold) * jnp.tanh(read[2] + reset * kept[2])
            return state, parameters["output"] @ state

        state, outputs = lax.scan(advance, start, past.transpose(1, 2, 0), reverse=True)
        return state, outputs[:, 0] + parameters["bias_output"]


@dataclass(frozen=True)
class Convolution(Architecture):
    """Attention over columns, a causal convolution of each column alone, and a weighted sum.

    The "input" weights are the attention scores, which start at 1. Layer l has dilation
    kernel ** l, so the layers together reach kernel ** layers rows back. With `gates`, that many
    products of two mixes of the convolved columns join the sum, which alone is additive.
    """

    kernel: int
    layers: int = 1
    gates: int = 0

    def initial(self, rng: np.random.Generator, lags: int, columns: int) -> Initial:
        gates = {"gates": rng.normal(0, 0.3, (2 * self.gates, columns))} if self.gates else {}
        return gates | {
            "input": np.ones((1, 1, columns)),
            "filters": rng.normal(
                0, self.kernel**-0.5 if self.gates else 0.1, (self.layers, columns, self.kernel)
            ),
            "bias_filters": np.zeros((self.layers, columns)),
            "slopes": np.full((self.layers, columns), 0.25),
            "output": uniform(rng, columns, 1, columns),
            "bias_output": np.zeros((1, 1)),
        }

    def reliance(self, weights: Floats) -> Floats:
        shares = np.exp(weights[:, 0] - weights[:, 0].max(axis=-1, keepdims=True))
        return np.asarray(shares / shares.sum(axis=-1, keepdims=True))

    def forward(self, parameters: Parameters, past: Array) -> Array:
        _, lags, columns = past.shape
        gated = "gates" in parameters
        attention = jax.nn.softmax(parameters["input"][0, 0]) * (columns if gated else 1)
        signal = past.transpose(2, 1, 0)
        for layer in range(self.layers):
            # Only every kernel-th position feeds the next layer, so only those are computed.
            filters = parameters["filters"][layer] * (1.0 if layer else attention[:, None])
            bands = (
                np.eye(-(-lags // self.kernel), dtype=np.float32)[:, :, None]
                * filters[:, None, None]
            )
            mixed = bands.reshape(columns, bands.shape[1], -1)[..., :lags] @ signal
            mixed += parameters["bias_filters"][layer][:, None, None]
            mixed += signal[:, :: self.kernel] if layer else 0.0
            signal = jnp.where(mixed > 0, mixed, parameters["slopes"][layer][:, None, None] * mixed)
            lags = signal.shape[1]
        total = parameters["output"] @ signal[:, 0] + parameters["bias_output"]
        if not gated:
            return total
        values, gates = jnp.split(parameters["gates"] @ mixed[:, 0], 2)
        return total + jnp.sum(values * gates, axis=0)
