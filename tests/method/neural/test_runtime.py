"""Where JAX cannot run, the neural methods say so."""

import multiprocessing
import subprocess
import sys

import numpy as np
import pytest

import lagwise

VALUES = np.random.default_rng(0).standard_normal((100, 3))


def fit():
    return len(lagwise.discover(VALUES, lagwise.VARLasso(steps=120), max_lag=3).pairs)


def test_a_missing_jax_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(lagwise.LagwiseError, match="need JAX"):
        fit()


def test_the_settings_need_no_jax():
    code = "import sys, lagwise; lagwise.GCGAN(hidden=4); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_hang():
    fit()
    pool = multiprocessing.get_context("fork").Pool(1)
    with pool, pytest.raises(lagwise.LagwiseError, match="spawn"):
        pool.apply_async(fit).get(60)
