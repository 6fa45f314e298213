"""The prior weight of each term, which sets its penalty in the search and its charge in the test.

The weights of all terms that read one cause sum to at most 1: a shape's weight, times a share of
1 / lag. So simple terms at short lags are the easiest to find, and nothing is searched for free.
"""

from math import inf, log

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.design import Design
from lagwise.stats.terms import LEVELS, LINEAR, PRODUCT_WEIGHT, REFINING_WEIGHT, SHAPES, Term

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


def log_choices(design: Design) -> float:
    """The log of the number of other series, among which the search chooses."""
    return log(max(design.source.data.n_series - 1, 1))


def weigh(design: Design, term: Term) -> tuple[float, float]:
    """A term's log prior among the terms of one cause, and its penalty.

    A term that only refines the fit has a prior of 0, and is never evidence. The penalty is the
    gain in twice the log-likelihood at which a term is worth having: an extended BIC.
    """
    column, lag, shape, partner, partner_lag = term
    other, owner = partner if partner >= 0 else column, design.library.owner
    own, last = owner[column] == owner[other] == design.effect, len(design.lag_weights) - 1
    if shape in LEVELS:
        return -inf, _OWN_LEVEL_PENALTY if own else inf
    of_lag, of_shape = design.lag_weights[min(lag, last)], SHAPES[shape].weight
    if partner >= 0:
        of_shape = PRODUCT_WEIGHT * design.lag_weights[min(partner_lag, last)]
        of_shape /= max(np.count_nonzero(design.library.bendable), 1)
    if not of_shape:
        return -inf, COEFFICIENT_PENALTY - 2 * log(REFINING_WEIGHT * of_lag)
    shares = design.column_shares
    log_prior = log(of_shape * of_lag * min(shares[column], shares[other]))
    if own and partner < 0 and shape == LINEAR:
        always = lag == 1 and column == design.response
        return log_prior, -inf if always else _OWN_LAG_PENALTY + 2 * log(lag)
    return log_prior, COEFFICIENT_PENALTY - 2 * (log_prior - (0 if own else log_choices(design)))
