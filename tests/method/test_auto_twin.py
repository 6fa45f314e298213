"""The default method's fast kernels against slow, obvious twins built on statsmodels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter

from lagwise.method.auto import added_terms
from lagwise.method.auto.hypotheses import (
    BLOCK_SHARE,
    SET_SHARE,
    SINGLE_SHARE,
    corrected_tests,
    null_models,
)
from lagwise.model.search.design import Design, weigh
from lagwise.model.search.library import Library
from lagwise.model.search.screen import Screen
from lagwise.model.search.working_set import WorkingSet
from lagwise.prepare import Prepared, fit_preparation
from lagwise.reading import as_panel
from lagwise.stats.terms import SEARCHED, SQUARE, Term, lagged_terms, term_matrix

OWN = [Term(0, 1)]


@pytest.fixture(scope="module")
def design():
    """y on three lags of itself, x and z, with uneven weights and a hole in the rows."""
    rng = np.random.default_rng(0)
    x, z, noise = lfilter([1], [1, -0.5], rng.standard_normal((3, 600)))
    y = 0.17 * np.roll(x, 2) + noise * (0.5 + np.abs(np.roll(x, 2)) / 2)
    panel = as_panel(pd.DataFrame({"y": y, "x": x, "z": z}))
    library = Library.of(Prepared.of(fit_preparation(panel), panel), np.arange(3), 3)
    whole = Design.of(library, library.source, 0)
    rows = np.setdiff1d(whole.rows, np.arange(100, 120))
    return replace(whole, rows=rows, weights=rng.uniform(0.5, 2, 600))


def weighted(design, terms):
    """The response, and the intercept with the terms, each times the root of the row's weight."""
    rows, roots = design.rows, np.sqrt(design.weights[design.rows])
    columns = term_matrix(design.source.values, design.timeline, terms, rows)
    return design.source.values[rows, 0] * roots, np.c_[np.ones(len(rows)), columns] * roots[
        :, None
    ]


def slow_p_value(design, given, added):
    """The robust test, written out."""
    y, larger = weighted(design, given + added)
    null, fit = sm.OLS(y, larger[:, : 1 + len(given)]).fit(), sm.OLS(y, larger).fit()
    z = fit.fittedvalues - null.fittedvalues
    explained, rows = z @ z, len(y)
    z /= np.sqrt(explained)
    scores = z * fit.resid / (1 - z**2)
    hc3 = scores @ scores * rows / fit.df_resid
    clustered = sum(scores[k : k + 16].sum() ** 2 for k in range(0, rows, 16))
    bunching = max(clustered / (scores @ scores) / (1 + np.sqrt(2 * 16 / rows)), 1)
    carrying = min(1 / np.sum(z**4), 3 * hc3**2 / np.sum(scores**4))
    reversion = design.library.reversion[added[0].column]
    if len(added) == 1:
        steps = np.diff(z)[np.diff(design.rows) == 1]
        reversion = max(reversion, rows * rows * np.mean(steps**2) / 2)

    def p_value(variance, freedom):
        t = max(np.sqrt(explained / bunching / variance) - min(7 / reversion, 1.4), 0)
        return stats.f.sf(t**2 / len(added), len(added), freedom)

    return max(p_value(fit.scale, fit.df_resid), p_value(hc3, min(carrying - 1, fit.df_resid)))


@pytest.mark.parametrize(
    "added",
    [[Term(1, 2)], [Term(1, 2, SQUARE)], [Term(1, 1, 0, 2, 3)], lagged_terms([1], [1, 2, 3])],
)
def test_the_robust_test_equals_its_twin(design, added):
    working = WorkingSet(design, OWN + added)
    null = working.model.copy()
    columns = [working.position[term] for term in added]
    for column in filter(lambda column: null.chosen[column], columns):
        null.toggle(column)
    log_p = added_terms.robust_tests(working, [added_terms.Hypothesis.of(null, columns, 0.0)])
    assert np.exp(log_p[0]) == pytest.approx(slow_p_value(design, OWN, added), rel=1e-4)


def test_a_cause_has_the_harmonic_mean_of_its_terms_p_values(design):
    terms = [Term(1, 2), Term(1, 2, 3)]
    working = WorkingSet(design, OWN + terms)
    log_p, telling = corrected_tests(working, null_models(working), [])[1]
    of_lag = (1 / 2) / (1 + 1 / 2 + 1 / 3)
    weights = [SINGLE_SHARE * SEARCHED[term.shape].odds * of_lag for term in terms]
    evidence = [w / slow_p_value(design, OWN, [t]) for w, t in zip(weights, terms, strict=True)]
    assert np.exp(log_p) == pytest.approx(1 / sum(evidence), rel=1e-4)
    assert telling == [terms[np.argmax(evidence)]]


def test_the_screen_equals_fitting_each_term(design):
    screen = Screen(design)
    screen.scan(WorkingSet(design, OWN))
    null = sm.OLS(*weighted(design, OWN)).fit()
    for feature, place in np.argwhere(np.isfinite(screen.log_prior)):
        if (term := screen.term(feature, place)) not in OWN:
            gain = (null.ssr - sm.OLS(*weighted(design, [*OWN, term])).fit().ssr) / null.scale
            assert screen.gains[feature, place] == pytest.approx(gain, rel=1e-3, abs=1e-3)
            assert term.deepest <= 3


def test_the_search_is_fully_charged(design):
    lags = range(1, 4)
    terms = lagged_terms([1], lags, range(len(SEARCHED)))
    terms += [Term.product((1, a), (k, b)) for a in lags for b in lags for k in range(3)]
    assert 0.9 < sum(np.exp(weigh(design, term)[0]) for term in set(terms)) <= 1
    assert round(SINGLE_SHARE + BLOCK_SHARE + SET_SHARE, 9) == 1
