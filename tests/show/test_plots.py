import io
import sys
import warnings

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text

from lagwise import SettingError
from lagwise.show import style
from lagwise.show.colours import LOWERS, RAISES

NAMES = ["a", "b", "c"]
LINKS = [(0, 1, 2, -1), (1, 2, 5, 1)]
TRUTH = [("a", "b"), ("c", "a")]
KINDS = ["graph", "matrix", "lags"]


def words(figure):
    figure.draw_without_rendering()
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_and_matplotlib_is_left_as_it_was(make_result, awkward, kind):
    before, had_pyplot = dict(dict.items(matplotlib.rcParams)), "matplotlib.pyplot" in sys.modules
    result = make_result(awkward, [(k, k + 1, 1, 1) for k in range(len(awkward) - 1)])
    figure, drawing = result.plot(kind), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg")
    assert all(name in drawing.getvalue() for name in ("$x^$", "温度", "=1+1", r"two\nlines"))
    assert dict(dict.items(matplotlib.rcParams)) == before
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot


def test_an_installed_cjk_font_is_used():
    if not style._installed_cjk_fonts():
        pytest.skip("no CJK font is installed")
    figure = style.new_figure(2, 2)
    figure.add_subplot(title=style.label("温度")).bar([style.label("风速")], [1])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_legend_keeps_a_name_with_a_leading_underscore():
    axes = style.new_figure().add_subplot()
    axes.plot([0], label=style.label("_x"))
    assert len(axes.legend().get_texts()) == 1


def test_the_matrix_has_causes_down_and_marks_mistakes(make_result):
    result = make_result(NAMES, LINKS)
    figure = result.plot("matrix", truth=TRUTH)
    axes = figure.axes[0]
    np.testing.assert_array_equal(axes.images[0].get_array().filled(np.nan), result.matrix())
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("cause", "effect")
    keys = [text.get_text() for text in figure.legends[0].get_texts()]
    marks = dict(zip(keys, (line.get_xydata().tolist() for line in axes.lines), strict=True))
    assert marks == {"link": [[1, 0]], "false link": [[2, 1]], "missed link": [[0, 2]]}


def test_lags_are_drawn_where_they_act(make_result):
    axes = make_result(NAMES, LINKS).plot("lags", truth=TRUTH).axes[0]
    assert [dots.get_offsets().tolist() for dots in axes.collections] == [[[2, 0]], [[5, 1]]]
    assert [text.get_text() for text in axes.get_yticklabels()] == ["a → b", "b → c (false)"]
    assert axes.get_xlabel() == "lag (hours)"


def test_the_graph_marks_lags_signs_and_mistakes(make_result):
    shown = words(make_result(NAMES, LINKS).plot(truth=TRUTH))
    assert shown >= {*NAMES, "2", "5", "raises", "lowers", "false link", "missed link"}


def test_roc(make_result):
    # The true links rank first and fifth of six, so they win 4 + 1 of 8 comparisons.
    figure = make_result(NAMES, LINKS).plot("roc", truth=TRUTH)
    assert "granger, AUROC 0.625" in words(figure)
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [[0.25, 0.5]]


@pytest.mark.parametrize("kind", KINDS)
def test_no_links_and_no_lags(make_result, kind):
    empty = words(make_result(NAMES).plot(kind))
    blank = words(make_result(NAMES, LINKS, ["lag", "sign", "strength"]).plot(kind))
    assert ("No link was found." in empty) == (kind != "matrix")
    assert ("granger does not tell lags." in blank) == (kind == "lags")


@pytest.mark.parametrize(
    ("kind", "message"), [("grpah", "Did you mean 'graph'"), ("roc", "truth=")]
)
def test_a_wrong_request_names_the_cure(make_result, kind, message):
    with pytest.raises(SettingError, match=message):
        make_result(NAMES).plot(kind)


def test_the_graph_has_same_step_and_undirected_links_and_hidden_drivers(river):
    figure = river.plot()
    assert words(figure) >= {"hidden 1", "0", "same step", "direction unknown", "hidden driver"}
    kinds = [type(patch).__name__ for patch in figure.axes[0].patches]
    assert (kinds.count("PathPatch"), kinds.count("Polygon")) == (5, 4)


def test_a_lag_at_which_a_link_reverses_has_the_other_colour(river):
    dots = river.plot("lags").axes[0].collections[0]
    assert [matplotlib.colors.to_hex(colour) for colour in dots.get_facecolor()] == [RAISES, LOWERS]
