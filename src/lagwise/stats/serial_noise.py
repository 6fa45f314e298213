"""Errors that persist, read at any times: a first-order autoregression plus white noise.

Quasi-differencing makes their covariance tridiagonal, so generalised least squares takes time in
proportion to the readings (von Asmuth and Bierkens, 2005). Variables are rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpttrf, dtbtrs

from lagwise.arrays import Floats

# Of the log of the memory over the usual gap, and of the log of the white noise's share.
_BOUNDS = ((-3.0, 12.0), (-7.0, 12.0))


@dataclass(frozen=True, eq=False)
class SerialNoise:
    """Noise whose persistent part has the correlation exp(-gap / `memory`).

    Attributes
    ----------
    gaps
        The rows since each reading's predecessor; infinite at the start of a run.
    white
        The variance of the white part, against the persistent part's change in one row.
    """

    gaps: Floats
    memory: float
    white: float

    def fitted(self, target: Floats, design: Floats) -> SerialNoise:
        """By restricted maximum likelihood from this start, for a regression on `design`."""
        from scipy.optimize import minimize

        variables, usual = np.vstack([design, target]), float(np.median(self.gaps).clip(1, 1e6))

        def at(point: Floats) -> SerialNoise:
            return SerialNoise(self.gaps, usual * np.exp(point[0]), np.exp(point[1]))

        def cost(point: Floats) -> float:
            noise = at(point)
            whitened = noise.whiten(variables)
            gram = whitened @ whitened.T
            ridged = gram + np.diag(1e-10 * gram.diagonal() + 1e-20)
            pivots = 2 * np.log(np.linalg.cholesky(ridged).diagonal())
            of_errors = (len(target) - len(design)) * pivots[-1]
            return float(np.log(noise._factor[0]).sum() + pivots[:-1].sum() + of_errors)

        start = np.clip(np.log([self.memory / usual, self.white]), *np.array(_BOUNDS).T)
        simplex = start + np.array([[0, 0], [-1, 0], [0, -1]]) * np.where(start > 0, 1, -1)
        options = {"initial_simplex": simplex, "xatol": 0.2, "fatol": 0.2, "maxfev": 60}
        return at(minimize(cost, start, method="Nelder-Mead", bounds=_BOUNDS, options=options).x)

    def whiten(self, values: Floats) -> Floats:
        """(.., readings), so that errors of this kind become independent and alike."""
        variances, band, kept = self._factor
        # A column that ends in zeros would fade into subnormal numbers, which are very slow.
        flat = values.reshape(-1, len(self.gaps)) + np.float64(1e-100)
        flat[:, 1:] -= kept[1:] * flat[:, :-1]
        solved = dtbtrs(band, flat.T, uplo="L", diag="U", overwrite_b=True)[0].T
        return np.asarray(solved / np.sqrt(variances)).reshape(values.shape)

    @cached_property
    def _factor(self) -> tuple[Floats, Floats, Floats]:
        """D and L of the quasi-differences' covariance L D Lᵀ, and what each reading keeps."""
        kept = np.exp(-self.gaps / self.memory)
        fresh = np.expm1(-2 * self.gaps / self.memory) / np.expm1(-2 / self.memory)
        variances, below, _ = dpttrf(fresh + self.white * (1 + kept**2), -self.white * kept[1:])
        return variances, np.asfortranarray([np.ones(len(kept)), np.append(below, 0.0)]), kept
