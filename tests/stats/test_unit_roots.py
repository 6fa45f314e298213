import numpy as np
import pytest
from statsmodels.tsa.adfvalues import mackinnoncrit
from statsmodels.tsa.stattools import adfuller

from lagwise.stats.unit_roots import critical_value, dickey_fuller
from lagwise.stats.windows import Timeline


@pytest.mark.parametrize("rows", [20, 100, 5000])
def test_the_critical_values_are_mackinnons(rows):
    assert critical_value(rows) == pytest.approx(mackinnoncrit(1, "c", rows)[0])
    assert critical_value(rows, detrended=True) == pytest.approx(mackinnoncrit(1, "ct", rows)[0])


def test_the_statistic_is_that_of_statsmodels():
    walk = np.random.default_rng(0).standard_normal(200).cumsum()
    statistic, _ = dickey_fuller(walk, Timeline.single(200), lags=3)
    assert statistic == pytest.approx(adfuller(walk, maxlag=3, autolag=None)[0])
