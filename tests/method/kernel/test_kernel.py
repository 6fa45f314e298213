import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import lagwise
from lagwise import KernelGranger, RBFGranger
from lagwise.method.kernel import features


def table(rule, rows=400, seed=0):
    x, z, noise = np.random.default_rng(seed).standard_normal((3, rows))
    return pd.DataFrame({"x": x, "y": rule(x, z) + 0.5 * noise, "z": z})


def links(data, method, **options):
    found = lagwise.discover(data, method, **options).links
    return set(zip(found.cause, found.effect, found.lag, strict=True))


def residual_sum(response, *columns):
    design = np.column_stack([np.ones(len(response)), *columns])
    return np.sum((response - design @ np.linalg.lstsq(design, response)[0]) ** 2)


@pytest.mark.parametrize(
    ("method", "lag"),
    [
        (RBFGranger(), 1),
        (RBFGranger(), 11),
        (KernelGranger(), 1),
        (KernelGranger(), 11),
        (KernelGranger(kernel="gaussian"), 2),
        (KernelGranger(order=2), 2),
        (KernelGranger(order=2, rule="filter"), 2),
    ],
)
def test_a_square_is_found_and_has_no_sign(method, lag):
    result = lagwise.discover(table(lambda x, z: np.roll(x, lag) ** 2), method)
    assert result.links[["cause", "effect", "lag"]].to_numpy().tolist() == [["x", "y", lag]]
    assert result.links.sign.isna().all()


def test_the_kernel_sees_a_product_of_two_causes():
    data = table(lambda x, z: np.roll(x, 1) * np.roll(z, 2))
    assert {link[:2] for link in links(data, "kernel-granger")} == {("x", "y"), ("z", "y")}


def test_the_kernel_is_conditional_and_the_radial_basis_is_pairwise():
    data = table(lambda x, z: np.roll(x, 2))
    data["z"] += np.roll(data.y, 1) ** 2
    chain = {("x", "y", 2), ("y", "z", 1)}
    assert links(data, "kernel-granger") == chain
    assert links(data, "rbf-granger") == chain | {("x", "z", 3)}


def test_at_degree_one_the_index_is_that_of_linear_granger():
    data = table(lambda x, z: 0.2 * np.roll(x, 2))
    tests = lagwise.discover(data, KernelGranger(degree=1, order=2), adjust=False).details.tests
    past = {name: np.column_stack([data[name][1:-1], data[name][:-2]]) for name in data}
    without = residual_sum(data.y[2:], past["y"], past["z"])
    share = 1 - residual_sum(data.y[2:], *past.values()) / without
    assert tests.set_index(["cause", "effect"])["index"]["x", "y"] == pytest.approx(share)


def test_for_a_category_the_radial_index_is_that_of_a_regression_on_indicators():
    rng = np.random.default_rng(3)
    codes, flag = rng.integers(3, size=600), rng.random(600)
    y = 1.0 * (flag < 0.2 + 0.3 * np.roll(codes, 1))
    data = pd.DataFrame({"x": np.array(["a", "b", "c"])[codes], "y": y})
    tests = lagwise.discover(data, "rbf-granger", targets="y", max_lag=1).details.tests
    full = residual_sum(y[1:], y[:-1], np.eye(3)[codes[:-1]])
    assert tests["index"][0] == pytest.approx(1 - full / residual_sum(y[1:], y[:-1]), rel=1e-3)


def test_features_reproduce_their_kernels():
    points = np.random.default_rng(1).standard_normal((60, 3))
    cubic = polynomial_kernel(points, degree=3, gamma=1)
    explicit = features.monomials(points, 3)
    np.testing.assert_allclose(1 + explicit @ explicit.T, cubic, atol=1e-9)
    factor = features.low_rank_polynomial(points, 3, rank=40)
    assert factor.shape[1] == 20
    np.testing.assert_allclose(factor @ factor.T, cubic, atol=1e-6)
    factor = features.low_rank_gaussian(points, width=3.0, rank=40)
    np.testing.assert_allclose(factor @ factor.T, rbf_kernel(points, gamma=1 / 18), atol=1e-3)


def test_long_series_need_no_square_matrix():
    data = table(lambda x, z: 0.05 * np.roll(x, 1) ** 2, rows=20_000)
    method = KernelGranger(kernel="gaussian")
    assert links(data, method, targets="y", max_lag=2) == {("x", "y", 1)}


def test_an_order_that_leaves_no_room_is_cut_or_refused():
    data = table(lambda x, z: np.roll(x, 1), rows=120)
    assert any("cut to rank" in n for n in lagwise.discover(data, KernelGranger(order=5)).notes)
    with pytest.raises(lagwise.DataError, match="too few for 3 series at order 30"):
        lagwise.discover(data, KernelGranger(order=30))
