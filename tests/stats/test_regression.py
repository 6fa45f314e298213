import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter

from lagwise.stats.dependence import sign_of_curve
from lagwise.stats.least_squares import inner_products
from lagwise.stats.regression import Regression
from lagwise.stats.robust import robust_chi2, unit_root_shift
from lagwise.stats.terms import ABSOLUTE, CHANGE, Term, term_matrix
from lagwise.stats.windows import Timeline, rows_despite_gaps


@pytest.mark.parametrize("loudest", [0, 4])
def test_the_robust_test_is_the_larger_of_statsmodels_f_and_hc3(loudest):
    rng = np.random.default_rng(loudest)
    x, weights, groups = rng.standard_normal((90, 5)), rng.uniform(0.3, 3, 90), np.arange(90) // 30
    y = 0.3 * x[:, 4] + groups + rng.standard_normal(90) * np.abs(x[:, loudest])
    oracle = sm.WLS(y, np.column_stack([x, np.eye(3)[groups]]), weights)
    fits = oracle.fit(), oracle.fit(cov_type="HC3", use_t=True)
    found = Regression(x[:, :3], y, weights, groups).test(x[:, 3:])
    assert np.exp(found.log_p[0]) == pytest.approx(
        max(fit.f_test(np.eye(8)[3:5]).pvalue for fit in fits)
    )
    assert found.slopes[:, 0] == pytest.approx(fits[0].params[3:5])
    whole = Regression(x, y, weights, groups)
    assert whole.covariance() == pytest.approx(fits[1].cov_params()[:5, :5])
    assert np.exp(whole.log_p_values()[:, 0]) == pytest.approx(
        np.maximum(*(fit.pvalues[:5] for fit in fits))
    )


def test_columns_that_are_already_there_and_exact_fits_are_no_evidence():
    x = np.random.default_rng(0).standard_normal((50, 3))
    design = np.column_stack([x[:, :2], x[:, 0] + x[:, 1], np.ones(50)])
    fit = Regression(design, np.column_stack([x[:, 2], x[:, 0]]))
    assert fit.freedom == 47
    assert fit.test(3 * x[:, 1]).width == 0
    assert fit.test(x[:, 2]).log_p[0] < -100
    assert fit.test(x[:, 2]).log_p[1] == 0
    assert Regression(x[:, :0], x[:, 0]).freedom == 49


@pytest.mark.parametrize("dropped", [[], [1], [0, 3], [0, 1, 5], [4, 6]])
def test_exchanging_columns_gives_the_tests_of_a_new_fit(dropped):
    rng = np.random.default_rng(0)
    x, weights, groups = rng.standard_normal((90, 8)), rng.uniform(0.3, 3, 90), np.arange(90) // 30
    design = np.c_[x[:, :5], x[:, 0] + x[:, 1], np.ones(90)]
    y, dropped = x.sum(axis=1) + rng.standard_normal(90), np.isin(np.arange(7), dropped)
    whole = Regression(design, y, weights, groups)
    before = whole.test(x[:, 6:]).log_p
    found = whole.exchanged(dropped, x[:, 5])
    fresh = Regression(np.c_[design[:, ~dropped], x[:, 5]], y, weights, groups)
    assert found.freedom == fresh.freedom
    assert found.test(x[:, 6:]).log_p == pytest.approx(fresh.test(x[:, 6:]).log_p)
    assert whole.test(x[:, 6:]).log_p == before


def test_shared_volatility_does_not_pass_for_dependence():
    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((2, 500, 40)) * np.exp(rng.standard_normal((500, 1)) / 2)
    left[rng.random(left.shape) < 0.1] = np.nan
    assert 0.03 < np.mean(robust_chi2(left, right) > 3.84) < 0.06


def test_only_gaps_that_matter_cost_rows():
    missing = np.zeros((100, 2), dtype=bool)
    missing[10, 0] = missing[20, 1] = True
    rows, variables = np.arange(2, 100), [[(0, 2)], [(1, 1)]]
    kept = rows_despite_gaps(missing, Timeline.single(100), rows, variables, np.log([1e-9, 0.4]))
    assert set(rows) - set(kept) == {12}


def test_a_curve_has_a_sign_only_if_it_keeps_its_direction():
    x = np.random.default_rng(0).standard_normal((5000, 1))
    curves = np.hstack([-x, x**3, np.sign(x), np.abs(x), (x + 0.3) ** 2, 0 * x])
    np.testing.assert_equal(sign_of_curve(x, curves), [-1, 1, 1, np.nan, np.nan, np.nan])


def test_terms_read_their_own_run_only():
    values = np.column_stack([np.arange(6.0), -(np.arange(6.0) ** 2)])
    timeline = Timeline(np.repeat([0, 1], 3), np.tile(np.arange(3), 2))
    terms = [Term(0, 0), Term(1, 1, ABSOLUTE), Term(1, 1, CHANGE), Term.product((0, 0), (1, 1))]
    np.testing.assert_equal(
        term_matrix(values, timeline, terms, np.array([4, 5])),
        [[4, 9, np.nan, -36], [5, 16, -7, -80]],
    )


@pytest.mark.parametrize("root", [1.0, 0.95, 0.8])
def test_the_allowance_for_wandering_restores_the_level(root):
    noise = np.random.default_rng(0).standard_normal((2, 10_000, 200), dtype=np.float32)
    x, y = lfilter([1], [1, -root], noise)

    def dot(a, b):
        return np.einsum("it,it->i", a, b)[:, None]

    now, own, cause = (v - v.mean(axis=1, keepdims=True) for v in (y[:, 1:], y[:, :-1], x[:, :-1]))
    now, cause = (v - own * dot(v, own) / dot(own, own) for v in (now, cause))
    share = dot(now, cause) ** 2 / dot(now, now) / dot(cause, cause)
    reversion = 199 * dot(np.diff(cause), np.diff(cause)) / dot(cause, cause) / 2
    shift = unit_root_shift(reversion)
    t = np.sqrt(196 * share / (1 - share)) - shift
    assert 0.005 < np.mean(t > stats.t.isf(0.005, 196)) < 0.02


def test_the_compiled_product_is_that_of_blas(monkeypatch):
    monkeypatch.setattr("lagwise.stats.least_squares._LARGE", 0)
    many, few = np.split(np.random.default_rng(0).standard_normal((14, 2100)), [9])
    assert inner_products(many, few) == pytest.approx(many @ few.T)


def test_weights_are_doubted_only_where_the_slope_depends_on_them():
    rng, log_p = np.random.default_rng(0), []
    for uneven in [0.0] * 300 + [0.5]:
        spread, x = np.exp(rng.normal(size=300) / 2), rng.normal(size=(300, 2))
        y = x[:, 0] * (1 + uneven * spread**2) + spread * rng.normal(size=300)
        log_p.append(Regression(x, y, spread**-2).weighting_log_p(x)[0])
    assert np.mean(np.exp(log_p[:-1]) < 0.05) < 0.07
    assert log_p[-1] < np.log(0.01)
