"""The networks and the discriminator against plain NumPy twins."""

import jax
import numpy as np
import pytest
from scipy.signal import correlate2d
from scipy.special import expit, softmax
from scipy.stats import norm

from lagwise.method.neural.networks import GRU, LSTM, MLP, Convolution, WithSkip
from lagwise.method.neural.objectives import Adversarial, discriminate, divergence_from_prior

WINDOWS, LAGS, COLUMNS = 3, 7, 4


def lstm_twin(p, window):
    state = cell = np.zeros(p["recurrent"].shape[1])
    outputs = []
    for row in window[::-1]:
        f, g, c, o = np.split(p["input"][:, 0] @ row + p["recurrent"] @ state + p["bias"][:, 0], 4)
        cell = expit(f) * cell + expit(g) * np.tanh(c)
        state = expit(o) * np.tanh(cell)
        outputs.append(p["output"] @ state + p["bias_output"][:, 0])
    return outputs[-1] if len(p["output"]) > 1 else np.ravel(outputs[::-1])


def gru_twin(p, window):
    state, outputs = np.zeros(p["recurrent"].shape[1]), []
    for row in window[::-1]:
        xr, xz, xn = np.split(p["input"][:, 0] @ row + p["bias"][:, 0], 3)
        hr, hz, hn = np.split(p["recurrent"] @ state, 3)
        state = expit(xz + hz) * state + expit(-xz - hz) * np.tanh(xn + expit(xr + hr) * hn)
        outputs.append(p["output"] @ state + p["bias_output"][:, 0])
    return np.ravel(outputs[::-1])


def mlp_twin(p, window):
    first = np.maximum(np.einsum("hkc,kc->h", p["input"], window) + p["bias"][:, 0], 0)
    second = np.maximum(p["layer1"] @ first + p["bias1"][:, 0], 0)
    return second @ p["output"] + p["bias_output"][0]


def convolution_twin(p, window):
    layers, _, kernel = p["filters"].shape
    signal = window * softmax(p["input"][0, 0]) * (COLUMNS if "gates" in p else 1)
    for layer in range(layers):
        mixed = np.tile(p["bias_filters"][layer], (LAGS, 1)) + (signal if layer else 0)
        for lag, tap in np.ndindex(LAGS, kernel):
            if lag + tap * kernel**layer < LAGS:
                mixed[lag] += p["filters"][layer, :, tap] * signal[lag + tap * kernel**layer]
        signal = np.where(mixed > 0, mixed, p["slopes"][layer] * mixed)
    values, gates = np.split(p.get("gates", np.zeros((2, COLUMNS))) @ mixed[0], 2)
    return p["output"] @ signal[0] + p["bias_output"][0] + values @ gates


def skip_twin(p, window):
    lags = p["skip"].shape[1]
    linear = [np.sum(p["skip"][0] * window[k : k + lags]) for k in range(LAGS - lags + 1)]
    return lstm_twin(p, window[:-2])[: len(linear)] + linear


@pytest.mark.parametrize(
    ("network", "twin"),
    [
        (LSTM(5), lstm_twin),
        (LSTM(5, horizon=3), lstm_twin),
        (GRU(5), gru_twin),
        (MLP(5, layers=2), mlp_twin),
        (Convolution(7, gates=2), convolution_twin),
        (WithSkip(LSTM(5), 4, 2), skip_twin),
        (Convolution(3, layers=2), convolution_twin),
    ],
    ids=lambda item: getattr(item, "__name__", repr(item)),
)
def test_a_network_matches_its_twin(network, twin):
    rng = np.random.default_rng(0)
    shapes = network.initial(rng, LAGS, COLUMNS)
    parameters = {name: rng.normal(0, 0.6, values.shape) for name, values in shapes.items()}
    past = rng.standard_normal((WINDOWS, LAGS, COLUMNS))
    found = jax.jit(network.forward)(parameters, past)
    assert len(found) == len(network.offsets(LAGS))
    np.testing.assert_allclose(found.T, [twin(parameters, one) for one in past], atol=1e-4)


def test_the_discriminator_is_a_convolution():
    rng = np.random.default_rng(0)
    _, judge = Adversarial(0.1, 3, 1, filters=2, kernel=(2, 3), rate=0.01).initial(rng, heads=5)
    windows = rng.standard_normal((5, 3, WINDOWS))
    maps = [[correlate2d(one, taps, "valid") for taps in judge["filters"]] for one in windows.T]
    expected = np.sum(np.maximum(maps, 0) * judge["output"], axis=(1, 2, 3))
    np.testing.assert_allclose(jax.jit(discriminate)(judge, windows), expected, atol=1e-5)


def test_the_divergence_is_its_integral():
    found = divergence_from_prior(np.array([[0.7]]), np.log([[0.25]]))
    posterior = norm(0.7, 0.5)
    expected = posterior.expect(lambda z: posterior.logpdf(z) - norm.logpdf(z))
    assert float(found) == pytest.approx(expected, abs=1e-5)
