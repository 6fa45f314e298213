"""What a referee asks of a vector autoregression: are its errors clean, and is it stable?"""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.base import Table
from lagwise.method.granger.design import VarDesign
from lagwise.stats.diagnostics import residual_checks
from lagwise.stats.model import DynamicModel

_LAGS_BEYOND_ORDER = 10
# The eigenvalues of a larger companion matrix would take longer than the fit.
_MOST_ROOTS = 600


def model_checks(
    design: VarDesign, model: DynamicModel, residuals: Floats, rows: Ints
) -> dict[str, Table]:
    """The tables "residual_checks" and "roots", from the (rows, columns) residuals at `rows`."""
    numeric = np.flatnonzero(model.explained & (model.columns.code < 0))
    timeline, fitted = design.data.timeline.take(rows), len(design.all_lags)
    checks = residual_checks(residuals[:, numeric], timeline, fitted + _LAGS_BEYOND_ORDER, fitted)
    tables = {"residual_checks": {"series": model.columns.owner[numeric], **checks}}
    if (size := model.size * model.depth) <= _MOST_ROOTS:
        companion = np.eye(size, k=-model.size)
        companion[: model.size] = model.slopes()[:, model.size :].toarray()
        roots = np.linalg.eigvals(companion)
        roots = roots[np.lexsort((-roots.imag, -np.abs(roots).round(12)))]
        tables["roots"] = {"real": roots.real, "imaginary": roots.imag, "modulus": np.abs(roots)}
    return tables
