"""Conditional spectral Granger causality (Geweke, 1984), from the model's own coefficients.

As Barnett and Seth (2015) show, the best forecast that does without a cause is a Kalman filter, so
no second model has to be fitted. Here the filter's state is only the past of what is left out.
Hidden drivers count among the series that are given, and a cause takes its states with it.
"""

import numpy as np
from scipy import linalg

from lagwise.arrays import Floats, Ints
from lagwise.model.system import EquationSystem

# The indicators of one series add up to 1, which would leave their errors' covariance singular.
_RIDGE = 1e-11


class GrangerSpectra:
    """The spectra of one model, at `frequencies` in cycles per row."""

    def __init__(self, model: EquationSystem, frequencies: Floats) -> None:
        slopes = model.linearise()
        settle = np.linalg.inv(np.eye(model.size) - slopes[0])
        self._lagged = settle @ slopes[1:]
        self._noise = settle @ model.error_covariance() @ settle.T + _RIDGE * np.eye(model.size)
        self._carried = model.columns.carries[:, 0]
        self._turns = np.exp(2j * np.pi * frequencies)

    def of_cause(self, columns: Ints) -> Floats:
        """(frequencies, columns): from the cause's `columns` to each other, given all the rest.

        Its mean over the frequencies is the log ratio of the error variances without and with it.
        """
        spectra = np.zeros((len(self._turns), len(self._noise)))
        columns = np.r_[columns, np.flatnonzero(np.isin(self._carried, columns))]
        if not np.delete(self._lagged[:, :, columns], columns, axis=1).any():
            return spectra
        read_out, state, variances = self._innovations(columns)
        # The cross-spectrum of each column's forecast errors without the cause, and with it.
        cross = np.diag(self._noise) + np.einsum("ys,fsy->fy", read_out, state @ self._noise)
        spectra = np.log(variances * np.diag(self._noise) / (np.abs(cross) ** 2 + 1e-300))
        spectra[:, columns] = 0.0
        return np.asarray(np.where(spectra > 1e-12, spectra, 0.0))

    def _innovations(self, unseen: Ints) -> tuple[Floats, np.ndarray, Floats]:
        """The forecast errors if `unseen` is not observed: e + C s, where s = X(z) e.

        Returns C (columns, states), X (frequencies, states, columns) and the errors' variances.
        """
        size, noise = len(self._noise), self._noise
        used = np.flatnonzero(self._lagged[:, :, unseen].any(axis=(1, 2)))
        seen = np.setdiff1d(np.arange(size), unseen)
        read_out = np.hstack(list(self._lagged[: used[-1] + 1, :, unseen]))
        states = read_out.shape[1]
        transition = np.eye(states, k=-len(unseen))
        transition[: len(unseen)] = read_out[unseen]
        enters = np.zeros((states, size))
        enters[np.arange(len(unseen)), unseen] = 1.0
        seen_out, seen_noise = read_out[seen], noise[np.ix_(seen, seen)]
        shared, own = enters @ noise[:, seen], enters @ noise @ enters.T
        # Many series say no more about a few states than as many combinations of them do.
        mixing = np.linalg.qr(np.linalg.solve(seen_noise, np.c_[seen_out, shared.T]))[0]
        few_noise = mixing.T @ seen_noise @ mixing
        state_covariance = linalg.solve_discrete_are(
            transition.T, seen_out.T @ mixing, (own + own.T) / 2, (few_noise + few_noise.T) / 2,
            s=shared @ mixing,
        )  # fmt: skip
        spread = seen_out @ state_covariance @ seen_out.T + seen_noise
        gain = np.linalg.solve(spread, (transition @ state_covariance @ seen_out.T + shared).T).T
        enters[:, seen] = -gain
        closed = self._turns[:, None, None] * np.eye(states) - (transition - gain @ seen_out)
        variances = np.diag(noise) + np.sum(read_out @ state_covariance * read_out, axis=1)
        return read_out, np.linalg.solve(closed, enters[None]), variances
