"""The prior weight of each term, which sets its penalty in the search and its charge in the test.

The weights of all terms that read one cause sum to at most 1: a shape's weight, times a share of
1 / lag. So simple terms at short lags are the easiest to find, and nothing is searched for free.
"""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.design import Design
from lagwise.stats.terms import (
    LEVELS,
    LINEAR,
    PRODUCT_WEIGHT,
    REFINING_WEIGHT,
    SHAPE_WEIGHTS,
    Term,
)

# How a cause's test divides its weight: among single terms, blocks of its linear lags, and sets
# of the terms that the search found.
SINGLE_SHARE, BLOCK_SHARE, SET_SHARE = 0.7, 0.25, 0.05
# The blocks run from lag 1 to each of these, as far as the range goes.
BLOCK_ENDS = (2, 4, 8, 12)
# Akaike's penalty for a coefficient, to which that of choosing it is added.
COEFFICIENT_PENALTY = 2.0
# The effect's own past costs less, since other series would stand in for whatever is left out of
# it: this much for a lag, plus 2 ln(lag), and this much for a moving mean.
_OWN_LAG_PENALTY, _OWN_LEVEL_PENALTY = 1.0, 3.0


def lag_shares(design: Design, lags: Ints) -> Floats:
    """The share of a shape's weight that each of `lags` has."""
    return design.lag_weights.take(lags, mode="clip")


def column_shares(design: Design) -> Floats:
    """The share of its cause's weight that each column has."""
    return 1 / np.bincount(design.cause_of)[design.cause_of]


def log_choices(design: Design) -> float:
    """The log of the number of other series, among which the search chooses."""
    return float(np.log(max(design.source.data.n_series - 1, 1)))


def weigh(design: Design, terms: Sequence[Term]) -> tuple[Floats, Floats]:
    """Each term's log prior among the terms of one cause, and its penalty.

    A term that only refines the fit has a prior of 0, and is never evidence. The penalty is the
    gain in twice the log-likelihood at which a term is worth having: an extended BIC.
    """
    column, lag, shape, partner, partner_lag = np.array(terms, dtype=int).reshape(-1, 5).T
    is_product, is_level, shares = partner >= 0, shape >= LEVELS.start, column_shares(design)
    other = np.where(is_product, partner, column)
    own = (design.library.owner[[column, other]] == design.effect).all(axis=0)
    partners = max(int(design.library.bendable.sum()), 1)
    of_product = PRODUCT_WEIGHT * lag_shares(design, partner_lag) / partners
    of_shape = np.where(is_product, of_product, SHAPE_WEIGHTS[shape])
    of_lag = lag_shares(design, lag)
    with np.errstate(divide="ignore"):
        log_prior = np.log(of_shape * of_lag * np.minimum(shares[column], shares[other]))
    log_weight = np.where(
        of_shape > 0, log_prior - ~own * log_choices(design), np.log(REFINING_WEIGHT * of_lag)
    )
    penalty = COEFFICIENT_PENALTY - 2 * log_weight
    own_lag = own & ~is_product & (shape == LINEAR)
    penalty[own_lag] = _OWN_LAG_PENALTY + 2 * np.log(lag[own_lag])
    penalty[own_lag & (lag == 1) & (column == design.response)] = -np.inf
    penalty[is_level] = np.where(own[is_level], _OWN_LEVEL_PENALTY, np.inf)
    return log_prior, penalty
