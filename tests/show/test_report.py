import json
import re

import numpy as np
import pytest

from lagwise.show.report import report_page
from lagwise.text import visible

AIR = ["WSPM", "PM2.5", "TEMP", "O3"]
LINKS = [(0, 1, 1, -1), (2, 3, 4, 1), (3, 2, 2, np.nan)]
TABLES = {
    "response_curves": {
        "cause": [2] * 3,
        "effect": [3] * 3,
        "value": [0, 1, 2],
        "response": [0, 1, 4],
    },
    "penalty_path": {
        "cause": [0, 0, 2, 2],
        "effect": [1] * 4,
        "penalty": [0.01, 0.1] * 2,
        "weight": [0.9, 0.5, 0.2, 0.0],
    },
    "training_curves": {"curve": ["a", "a", "b"], "step": [0, 1, 0], "value": [2, 1, np.nan]},
    "delays": {"cause": [2] * 3, "effect": [3] * 3, "row": [5, 6, 7], "delay": [4, 4, 3]},
    "probability_tables": {
        "effect": [1] * 4,
        "given": ["calm", "calm", "<b>windy", "<b>windy"],
        "state": ["low", "high"] * 2,
        "probability": [0.25, 0.75, 0.9, 0.1],
    },
    "stability": {"cause": [2], "effect": [3], "stability": [0.85]},
    "anything_else": {"series": [0, 1], "size": [10.0, 9.0]},
}


def ring(size, reach=(1,)):
    return [(k, (k + step) % size, 1, 1) for step in reach for k in range(size)]


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_page_opens_with_findings_and_a_click_explains_a_link(make_result, visit):
    page = visit(report_page(make_result(AIR, LINKS, tables=TABLES)))
    assert texts(page, "#links h3")[0] == "What drives PM2.5"
    assert texts(page, "#links .sentence")[0] == "WSPM lowers PM2.5 an hour later."
    page.locator(".roomy .arrow text", has_text="4").click()
    assert texts(page, "#panel h2") == ["TEMP raises O3 four hours later."]
    assert texts(page, "#panel figcaption") == ["Lag profile", "Response curve", "Delay over time"]
    assert texts(page, "#panel .column") == ["lag 4"]
    assert "stability0.85" in page.text_content("#panel dl")
    page.click(".node >> text=WSPM >> visible=true")
    assert texts(page, "#panel li .sentence") == ["WSPM lowers PM2.5 an hour later."]
    assert page.locator(".roomy .arrow.far").count() == 2


def test_the_matrix_has_causes_down_and_the_table_sorts_and_filters(make_result, visit):
    page = visit(report_page(make_result(AIR, LINKS)))
    assert texts(page, "#matrix tbody tr:nth-child(1) td") == ["", "1", "", ""]
    page.click("#matrix tbody tr:nth-child(2) td:nth-of-type(1)")
    assert texts(page, "#panel h2") == ["No link was found from PM2.5 to WSPM."]
    page.click("#pairs th >> text=lag")
    assert texts(page, "#pairs td:nth-child(4)") == ["1", "2", "4"]
    page.click("#pairs th >> text=lag")
    assert texts(page, "#pairs td:nth-child(1)") == ["TEMP", "O3", "WSPM"]
    page.select_option("#status", "all")
    page.fill("#cause", "wsp")
    assert texts(page, "#pairs td:nth-child(1)") == ["WSPM"] * 3


def test_the_page_shows_what_the_method_has(make_result, visit):
    page = visit(report_page(make_result(AIR, LINKS, tables=TABLES)))
    assert texts(page, "#penalty_path figcaption") == ["Causes of PM2.5"]
    assert texts(page, "#penalty_path .key") == ["WSPM"]
    assert page.locator("#penalty_path .line").count() == 2
    assert texts(page, "#training_curves figcaption") == ["a", "b"]
    assert texts(page, "#delays figcaption") == ["TEMP → O3"]
    assert texts(page, "#probability_tables td") == [
        "calm",
        "0.25",
        "0.75",
        "<b>windy",
        "0.9",
        "0.1",
    ]
    page.click("text=Anything else")
    page.click("#details th >> text=size")
    assert texts(page, "#details details[open] td") == ["PM2.5", "9", "WSPM", "10"]


@pytest.mark.parametrize("part", [slice(4), slice(None)], ids=["boxes", "dots"])
def test_names_stay_text(make_result, awkward, visit, part):
    names = [*awkward, "a", "b"][part]
    result = make_result(names, ring(len(names)), tables=TABLES, notes=[str(names[0])])
    page = visit(report_page(result))
    shown = [visible(name) for name in names]
    assert texts(page, "#pairs td:nth-child(1)") == shown
    assert sorted(texts(page, ":is(.roomy, .wide) .node title")) == sorted(shown)
    assert texts(page, "#notes li") == shown[:1]
    assert texts(page, "#same-step td")[:2] == texts(page, "#panel h2 .name") == shown[:2]
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_no_links(make_result, visit):
    page = visit(report_page(make_result(AIR)))
    assert texts(page, "#findings h2") == ["No link was found among 12 pairs"]
    assert "best pair has q = 0.9; a link needs 0.05 or less" in page.text_content("#findings")
    assert texts(page, "#nearest .sentence")[0] == "No link was found from WSPM to PM2.5 (q = 0.9)."
    assert "slower than six hours" in page.text_content("#findings")
    parts = ".roomy .node", ".arrow", "#pairs tbody tr"
    assert [page.locator(part).count() for part in parts] == [4, 0, 12]


def test_what_a_method_cannot_tell_is_not_made_up(make_result, visit):
    blank = ["lag", "sign", "strength", "p_value", "q_value"]
    page = visit(report_page(make_result(AIR, LINKS, blank)))
    assert texts(page, "#panel h2") == ["WSPM affects PM2.5."]
    assert texts(page, "#pairs th") == ["cause", "effect", "status", "score"]
    assert "false links is not known" in page.text_content("#findings")
    assert not re.search(r"\b(nan|NaN|NA|null|undefined)\b", page.inner_text(".explorer"))


def test_a_hundred_series_are_all_shown_with_legible_names(make_result, visit):
    names = [f"station {number}" for number in range(100)]
    page = visit(report_page(make_result(names, ring(100, (1, 7)))))
    assert [page.locator(part).count() for part in (".node", ".arrow")] == [100, 200]
    assert page.locator("#matrix td[data-key]").count() == 9_900
    size = "svg => svg.getAttribute('font-size') * svg.clientWidth / svg.viewBox.baseVal.width"
    assert page.eval_on_selector("#graph svg", size) >= 10
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def test_a_million_pairs_make_a_small_page_that_says_what_it_left_out(make_result):
    html = report_page(make_result([f"x{k}" for k in range(1000)], ring(1000, range(1, 21))))
    assert len(html) < 2_500_000
    assert "14,400 of the 999,000 pairs" in html
    assert re.search(r"Drawn: 400 of 20,000 links and 120 of 1,000 series", html)
    data = json.loads(re.search(r'id="data">(.*?)</script>', html)[1])
    cells = {1000 * a + b for a in data["matrix"] for b in data["matrix"] if a != b}
    assert cells <= set(data["pairs"]["key"])


def test_the_notebook_form_has_no_script_and_no_mathematics(make_result, awkward, visit):
    html = make_result(awkward, ring(len(awkward)))._repr_html_()
    assert not re.search(r"<script|<style|\$x", html)
    page = visit(f"<meta charset=utf-8>{html}")
    assert texts(page, "li strong:first-child") == [visible(name) for name in awkward]
    assert page.eval_on_selector("img", "image => image.naturalWidth") > 300
