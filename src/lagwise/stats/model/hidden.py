"""Following the hidden drivers through data in which they are not observed: a Kalman filter."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.stats.model.dynamic import DynamicModel


def filter_hidden(model: DynamicModel, errors: Floats) -> Floats:
    """(rows, lags from 0, drivers): the drivers' recent course, given the rows up to each.

    `errors` is (rows, columns): what the equations leave when the drivers are taken as 0, with
    NaN where that is unknown.
    """
    hidden, atoms = np.flatnonzero(model.columns.hidden), model.atoms
    seen = np.flatnonzero(model.explained & ~model.columns.hidden & (model.variances > 0))
    lags = int(atoms.lag[model.columns.hidden[atoms.column]].max(initial=0))
    cells = (np.arange(lags + 1)[:, None] * model.size + hidden).ravel()
    slopes, drivers = model.slopes()[:, cells].toarray(), len(hidden)
    transition = np.eye(len(cells), k=-drivers)
    transition[:drivers, :-drivers] = slopes[hidden, drivers:]
    noise = np.diag(np.r_[model.variances[hidden], np.zeros(len(cells) - drivers)])
    loadings = slopes[seen]
    weighted = loadings.T / model.variances[seen]
    states = np.empty((len(errors), len(cells)))
    state, doubt = np.zeros(len(cells)), np.eye(len(cells))
    for row, left in enumerate(errors[:, seen]):
        state, doubt = transition @ state, transition @ doubt @ transition.T + noise
        known = ~np.isnan(left)
        information = weighted[:, known] @ loadings[known]
        doubt = np.linalg.solve(np.eye(len(cells)) + doubt @ information, doubt)
        state = state + doubt @ (weighted[:, known] @ left[known] - information @ state)
        states[row] = state
    return states.reshape(len(errors), lags + 1, drivers)[:, : model.depth]
