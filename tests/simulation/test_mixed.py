"""The mixed system: each link has the shape, lag and strength that its truth states."""

import numpy as np
import pandas as pd
import pytest

from lagwise.simulation import simulate

SHAPES = {
    "linear": lambda x: x,
    "saturating": np.tanh,
    "even": lambda x: (x**2).clip(upper=9),
    "threshold": lambda x: (x > 0.5) * 1.0,
}


def test_the_true_terms_explain_all_but_the_noise():
    simulation = simulate("mixed", rows=5000)
    data = simulation.data
    assert set(simulation.truth["kind"]) == {*SHAPES, "product"}
    assert set(simulation.truth["lag"]) == {1, 2, 3}
    for effect, links in simulation.truth.groupby("effect"):
        causes = [data[link.cause].shift(link.lag) for link in links.itertuples()]
        if (links["kind"] == "product").all():
            terms = [(causes[0] * causes[1]).clip(-6, 6)]
        else:
            terms = [SHAPES[kind](x) for kind, x in zip(links["kind"], causes, strict=True)]
        design = pd.concat([*terms, data[effect].shift(1)], axis=1).assign(one=1).to_numpy()[3:]
        weights, squares, *_ = np.linalg.lstsq(design, data[effect][3:])
        assert squares[0] / len(design) == pytest.approx(1, abs=0.07)
        strengths = np.abs(weights * design.std(axis=0))[:-2]
        assert ((strengths > 0.2) & (strengths < 0.8)).all()


@pytest.mark.parametrize("links", ["linear", "even", "product", "linear, even"])
def test_dense_loops_of_strong_links_stay_bounded(links):
    data = simulate("mixed", series=5, rows=5000, links=links, parents=4, strength=2).data
    assert data.abs().to_numpy().max() < 100


def test_nonlinear_links_of_one_cause_each():
    truth = simulate("mixed", series=300, rows=10, links="nonlinear", parents=1).truth
    assert len(truth) == truth["effect"].nunique() == 300
    assert set(truth["kind"]) == {"saturating", "even", "threshold"}
