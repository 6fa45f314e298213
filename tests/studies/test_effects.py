import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import lagwise
from lagwise.cli.app import main

CLASSICAL = lagwise.Granger(order=2, robust=False)


@pytest.fixture(scope="module")
def table():
    data = lagwise.simulate("var", series=3, rows=400, lags=2, seed=3).data.to_numpy()
    mixed = data @ [[1, 0.5, 0], [0, 1, 0.3], [0, 0, 1]] * [1, 50, 0.01] + [5, -300, 1]
    return pd.DataFrame(mixed, columns=list("abc"))


@pytest.fixture(scope="module")
def result(table):
    return lagwise.discover(table, CLASSICAL, adjust=False)


@pytest.fixture(scope="module")
def chain():
    """x moves y by 0.3 directly, and by 0.8 × 0.5 through m."""
    x, e, f = np.random.default_rng(0).standard_normal((3, 4000))
    m = 0.8 * np.roll(x, 1) + e
    return pd.DataFrame({"x": x, "m": m, "y": 0.3 * np.roll(x, 1) + 0.5 * np.roll(m, 1) + f})


def cube(frame, column):
    """(step, effect, cause), as statsmodels has it."""
    return frame[column].to_numpy().reshape(3, 3, -1).T


def test_responses_and_shares_equal_statsmodels(table, result):
    found, fit = lagwise.effects(result, steps=10), VAR(table).fit(2)
    np.testing.assert_allclose(cube(found.responses, "response"), fit.irf(10).irfs, 1e-8, 1e-12)
    np.testing.assert_allclose(
        cube(found.responses, "summed"), fit.irf(10).cum_effects, 1e-8, 1e-12
    )
    shares = found.shares.share.to_numpy().reshape(3, 3, 10).swapaxes(1, 2)
    np.testing.assert_allclose(shares, fit.fevd(10).decomp, atol=1e-10)
    ordered = lagwise.effects(result, steps=10, order=["a", "b", "c"], size="sd").responses
    np.testing.assert_allclose(cube(ordered, "response"), fit.irf(10).orth_irfs, 1e-8, 1e-12)
    assert "response_if_first" not in ordered


def test_bands_are_as_wide_as_the_delta_method_says(table, result):
    responses, errors = (
        lagwise.effects(result, steps=2).responses,
        VAR(table).fit(2).irf(2).stderr(),
    )
    widths = cube(responses, "high") - cube(responses, "low")
    np.testing.assert_allclose(widths[1:], 2 * 1.96 * errors[1:], rtol=0.15)


def test_an_undirected_pair_gives_both_orders(result):
    found = lagwise.effects(result, "a")
    assert any("a with b" in note for note in found.notes)
    first = lagwise.effects(result, "a", order="a").responses.query("effect == 'b' and step == 0")
    both = found.responses.query("effect == 'b' and step == 0")
    assert both.response.item() == 0
    assert both.response_if_first.item() == pytest.approx(first.response.item())
    assert both.low_if_first.item() < first.response.item() < both.high_if_first.item()
    assert not np.allclose(found.shares.share, found.shares.share_if_reversed)


def test_the_spectrum_integrates_to_the_time_domain_value(table, result):
    fit, found = (
        VAR(table).fit(2),
        lagwise.effects(result, bands={"slow": (0, 0.1), "quick": (0.1, 0.5)}),
    )
    moments = fit.acf(80)
    for (cause, effect), own in found.spectrum.groupby(["cause", "effect"]):
        # The best forecast from 80 lags of the other two, by the Yule-Walker equations.
        rest = [k for k, name in enumerate("abc") if name != cause]
        scale = 1 / np.sqrt(np.diag(moments[0])[rest])
        part = moments[:, rest][:, :, rest] * np.outer(scale, scale)
        gram = np.block(
            [[part[j - i] if j >= i else part[i - j].T for j in range(81)] for i in range(81)]
        )
        left = gram[:2, :2] - gram[:2, 2:] @ np.linalg.solve(gram[2:, 2:], gram[2:, :2])
        k = rest.index("abc".index(effect))
        expected = np.log(left[k, k] / scale[k] ** 2 / fit.sigma_u.loc[effect, effect])
        assert 2 * np.trapezoid(own.granger, own.frequency) == pytest.approx(expected, abs=1e-8)
        bands = found.bands.query("cause == @cause and effect == @effect").granger.to_numpy()
        assert [bands[:2].sum(), bands[2]] == pytest.approx([expected] * 2, abs=1e-5)


def test_a_rhythm_is_found_in_hertz():
    noise = np.random.default_rng(0).standard_normal((2, 3000))
    source = lfilter([1], [1, -1.9 * np.cos(2 * np.pi * 10 / 200), 0.9025], noise[0])
    clock = pd.date_range("2020", periods=3000, freq="5ms")
    frame = pd.DataFrame({"source": source, "sink": 0.1 * np.roll(source, 1) + noise[1]}, clock)
    found = lagwise.effects(frame, "source", method="granger", adjust=False)
    assert found.spectrum.frequency[found.spectrum.granger.idxmax()] == pytest.approx(10, abs=1)
    assert found.bands.band[found.bands["mean"].idxmax()] == "alpha"


def test_paths_add_up_to_the_total(chain, result):
    found = lagwise.effects(chain, "x", method="granger")
    to_y = found.paths.query("effect == 'y'")
    assert to_y[["path", "via"]].values.tolist() == [["direct", ""], ["indirect", "m"]]
    assert to_y.part.tolist() == pytest.approx([0.3, 0.4], abs=0.05)
    assert ((to_y.low < [0.3, 0.4]) & (to_y.high > [0.3, 0.4])).all()
    found = lagwise.effects(result, order=["c", "a"], size=-2)
    totals = found.paths.merge(found.responses.query("step == 20"), on=["cause", "effect"])
    np.testing.assert_allclose(totals.total, totals.summed, rtol=1e-9)
    assert (found.paths.low <= found.paths.high).all()


def test_what_if_a_series_is_held(chain, tmp_path):
    result = lagwise.discover(chain, "granger", out=tmp_path)
    held = lagwise.effects(result, steps=8, hold={"x": 10}).what_if.set_index(["series", "step"])
    assert held.scenario["x"].tolist() == pytest.approx([10] * 8)
    assert held.low["y", 8] < 7 < held.high["y", 8]
    np.testing.assert_allclose(held.baseline["y"], result.model.forecast(8).y)
    with pytest.raises(lagwise.SettingError, match="history="):
        lagwise.effects(tmp_path, hold={"x": 10})
    path = lagwise.effects(tmp_path, steps=8, hold={"x": [10, 10]}, history=chain).what_if
    assert path.query("series == 'y'").change.iloc[[2, 7]].tolist() == pytest.approx(
        [7, 0], abs=0.6
    )


def test_the_command_reads_a_saved_result_and_writes_a_page(result, tmp_path, capsys):
    result.save(tmp_path / "fit")
    with pytest.raises(SystemExit, match="0"):
        main(["effects", str(tmp_path / "fit"), "--cause", "a", "--steps", "4", "--format", "json",
              "--band", "slow=0,0.1", "--out", str(tmp_path / "out")])  # fmt: skip
    printed = pd.DataFrame(json.loads(capsys.readouterr().out))
    pd.testing.assert_frame_equal(printed, lagwise.effects(result, "a", 4).responses)
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count("<svg") >= 5
    assert "slow" in (tmp_path / "out" / "bands.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cause": "aa"}, "aa"),
        ({"steps": 0}, "steps"),
        ({"size": 0}, "size"),
        ({"order": ["a", "a"]}, "twice"),
        ({"bands": {"alpha": (8, 13)}}, "rate="),
        ({"bands": {"odd": 3}}, "two frequencies"),
        ({"hold": {"a": "high"}}, "number"),
        ({"max_lag": 3}, "already fitted"),
    ],
)
def test_a_bad_question_is_explained(result, options, words):
    with pytest.raises(lagwise.LagwiseError, match=words):
        lagwise.effects(result, **options)


def test_a_method_without_equations_is_refused(table):
    with pytest.raises(lagwise.SettingError, match="no equations"):
        lagwise.effects(table, method="te")


def test_a_nonlinear_response_is_the_average_over_the_states():
    x, e, f = np.random.default_rng(1).standard_normal((3, 3000))
    m = 0.7 * np.roll(x, 1) + e
    frame = pd.DataFrame({"x": x, "m": m, "y": 0.5 * np.roll(m, 1) ** 2 + f})
    found = lagwise.effects(frame, "x", 3, size=2, hold={"m": 2})
    # With m centred, a push of 1.4 raises the mean of its square by 1.4², whatever its sign.
    to_y = found.responses.query("effect == 'y' and step == 2").iloc[0]
    assert to_y.high - 0.4 < to_y.low < 0.5 * 1.4**2 < to_y.high
    held = found.what_if.query("series == 'y' and step == 3").iloc[0]
    assert held.high - 0.3 < held.low < 0.5 * (4 - m.var()) < held.high


def test_an_exogenous_series_moves_first_within_a_step(table):
    result = lagwise.discover(table, CLASSICAL, adjust=False, exogenous="c")
    found, ordered = (
        lagwise.effects(result, steps=3, order=order) for order in (None, list("cab"))
    )
    for cause, column in (("c", "response"), ("a", "response_if_first"), ("b", "response")):
        ours, theirs = (one.responses.query(f"cause == {cause!r}") for one in (found, ordered))
        np.testing.assert_allclose(ours[column], theirs.response, atol=1e-9)
    np.testing.assert_allclose(found.shares.share, ordered.shares.share)
    assert found.shares.query("effect == cause == 'c'").share_if_reversed.tolist() == [1] * 3
    assert not any("with c" in note for note in found.setup.notes())


def test_a_categorical_series_is_one_mediator_and_one_finding():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    kind = np.digitize(np.roll(x, 1) + rng.normal(size=1500), [-1, 0, 1])
    table = pd.DataFrame({"x": x, "k": np.array(list("abcd"))[kind]})
    table["y"] = np.roll(kind, 1) + rng.normal(size=1500)
    found = lagwise.effects(table, "x", 4, method=CLASSICAL, rate=250)
    assert list(found.paths.via) == ["", "k"]
    assert found.paths.part[1] == pytest.approx(found.responses.summed.iloc[-1], abs=0.15)
    assert str(found).count("the chance of k=") == 1
    assert "y most eight milliseconds later" in str(found)
