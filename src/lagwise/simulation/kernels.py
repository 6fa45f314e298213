"""The step-by-step recursions, compiled. Import this on first use: it loads Numba."""

import numpy as np
from numba import njit

from lagwise.arrays import Array, Floats


@njit(cache=True)
def add_terms(values: Floats, terms: Array, start: int) -> None:
    """Add each term to its effect, in place, at every row from `start` on.

    A term's `kind` is its position in `recursion.KINDS`.
    """
    for row in range(start, len(values)):
        for term in terms:
            x = values[row - term.lag, term.cause]
            if term.kind == 1:
                x = np.tanh(x)
            elif term.kind == 2:
                x = min(x * x, 9.0)
            elif term.kind == 3:
                x = 1.0 if x > 0.5 else 0.0
            elif term.kind == 4:
                x = min(max(x * values[row - term.partner_lag, term.partner], -6.0), 6.0)
            values[row, term.effect] += term.weight * (x - term.centre)


@njit(cache=True)
def lorenz96(state: Floats, forcing: float, step: float, substeps: int, out: Floats) -> None:
    """Fill `out` with the states one `step` apart, by classical Runge-Kutta."""
    size, h = len(state), step / substeps
    probe, slopes = state.copy(), np.zeros((4, size))
    for row in range(len(out)):
        for _ in range(substeps):
            for stage, reach in enumerate((0.0, h / 2, h / 2, h)):
                for i in range(size):
                    probe[i] = state[i] + reach * slopes[stage - 1, i]
                for i in range(size):
                    advection = (probe[i + 1 - size] - probe[i - 2]) * probe[i - 1]
                    slopes[stage, i] = advection - probe[i] + forcing
            for i in range(size):
                state[i] += (
                    h / 6 * (slopes[0, i] + 2 * (slopes[1, i] + slopes[2, i]) + slopes[3, i])
                )
        for i in range(size):
            out[row, i] = state[i]


@njit(cache=True)
def henon(values: Floats, coupling: float) -> bool:
    """Continue the chain from its first two rows, in place. False if the orbit escapes."""
    for row in range(2, len(values)):
        for i in range(values.shape[1]):
            drive = values[row - 1, i]
            if i > 0:
                drive = coupling * values[row - 1, i - 1] + (1 - coupling) * drive
            values[row, i] = 1.4 - drive * drive + 0.3 * values[row - 2, i]
            if abs(values[row, i]) > 10:
                return False
    return True
