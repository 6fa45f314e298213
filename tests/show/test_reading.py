"""The report as its recipient uses it: by mouse and keyboard, on a phone and on paper."""

from dataclasses import replace

import pandas as pd
import pytest

from lagwise.show.report import report_page

PHONE = {"width": 375, "height": 700}


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def rows(page):
    return list(zip(*(texts(page, f"#pairs td:nth-child({k})") for k in (1, 2)), strict=True))


@pytest.fixture(scope="module")
def hub(make_result):
    """Series 0 has 40 causes, and there are 280 links."""
    links = [(k, (k * step) % 41, 1, 1) for step in (0, *range(2, 8)) for k in range(1, 41)]
    return report_page(make_result([f"s{k}" for k in range(41)], links))


def test_the_lag_profile_has_signs_and_intervals(river, visit):
    page = visit(report_page(river))
    assert texts(page, "#panel .column") == ["lag 1: 0.6", "lag 2: -1", "lag 3: 0.1"]
    bars = page.eval_on_selector_all(
        "#panel .column", "bars => bars.map(bar => [bar.getBBox().y, bar.getAttribute('stroke')])"
    )
    assert bars[0][0] < bars[1][0]
    assert [colour for _, colour in bars] == ["var(--raises)", "var(--lowers)", "var(--unsigned)"]
    assert page.locator("#panel .whisker").count() == 3


def test_the_graph_tells_its_kinds_of_edge_apart_and_shows_a_drivers_course(river, visit):
    page = visit(report_page(river))
    looks = page.eval_on_selector_all(
        ".roomy .arrow",
        "all => all.map(a => [a.dataset.kind, ...['[stroke-dasharray]', 'polygon']"
        ".map(part => a.querySelector(part) !== null)])",
    )
    assert {kind: (dashed, head) for kind, dashed, head in looks} == {
        "lagged": (False, True),
        "same-step": (True, True),
        "undirected": (True, False),
        "hidden": (False, True),
    }
    page.click(".roomy .node text >> text=hidden 1")
    assert texts(page, "#panel figcaption") == ["Its estimated course"]
    assert {"2020-03-03", "8"} <= set(texts(page, "#panel svg text"))


def test_other_pairs_are_one_click_away(river, visit):
    page = visit(report_page(river))
    assert "only through" not in page.inner_text("#indirect")
    assert "only through spring" in page.inner_text("#nearest")
    page.click("#indirect summary")
    assert "only through spring" in page.inner_text("#indirect")
    page.select_option("#status", "shared-driver")
    assert texts(page, "#pairs td:nth-child(3)") == ["shared-driver, via hidden 1"]


def test_a_series_that_was_no_target_is_not_said_to_have_no_cause(make_result, visit):
    result = make_result(["a", "b", "c"], [(0, 1, 1, 1)])
    page = visit(report_page(replace(result, pairs=result.pairs.query("effect == 'b'"))))
    assert texts(page, "#uncaused") == ["Only the causes of b were examined."]
    page.select_option("#graph .series", label="c")
    assert texts(page, "#panel .aside")[0] == "Not examined: it was not a target."


def test_choosing_a_series_filters_the_table_and_lists_its_causes(river, visit):
    page = visit(report_page(river))
    page.select_option("#graph .series", label="river")
    assert rows(page) == [("spring", "river")]
    assert "by 0.028 (from 0.015 to 0.041)" in texts(page, "#panel li")[0]
    page.click("#links >> text=an hour later")
    assert (len(rows(page)), page.locator(".far").count()) == (2, 0)


def test_the_filter_takes_a_whole_name_and_agrees_with_the_table_after_back(river, visit):
    page = visit(report_page(river))
    page.select_option("#status", "all")
    page.fill("#cause", "River ")
    page.fill("#effect", "mouth")
    assert rows(page) == [("river", "river mouth")]
    page.goto("data:text/html,elsewhere")
    page.go_back()
    controls = [page.input_value(control) for control in ("#status", "#cause", "#effect")]
    assert (controls, len(rows(page))) in [(["links", "", ""], 2), (["all", "River ", "mouth"], 1)]


def test_the_keyboard_reaches_findings_and_keeps_its_place(hub, visit):
    page = visit(hub)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert (
        texts(page, "#panel h2")
        == texts(page, ":focus .sentence")
        == ["s2 raises s0 an hour later."]
    )
    page.select_option("#graph .series", label="s0")
    page.locator("#panel li button").nth(35).focus()
    place, entry = page.evaluate("panel.scrollTop"), texts(page, ":focus")
    page.keyboard.press("Enter")
    assert (texts(page, ":focus"), page.evaluate("panel.scrollTop")) == (["← s0"], 0)
    page.keyboard.press("Enter")
    assert (texts(page, ":focus"), page.evaluate("panel.scrollTop")) == (entry, place)
    assert place > 0

    page.select_option("#graph .series", "")
    page.eval_on_selector("#pairs .scroll", "frame => frame.scrollTop = 900")
    page.click("#pairs th >> text=score")
    assert page.eval_on_selector("#pairs .scroll", "frame => frame.scrollTop") == 0


@pytest.mark.parametrize("size", [6, 30, 60])
def test_on_a_phone_names_are_legible_and_the_panel_comes_to_the_reader(make_result, visit, size):
    page = visit(report_page(make_result(list(range(size)), [(0, 1, 1, 1)])))
    page.set_viewport_size(PHONE)
    font = "svg => svg.getAttribute('font-size') * svg.clientWidth / svg.viewBox.baseVal.width"
    assert page.eval_on_selector("#graph svg >> visible=true", font) >= 11
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.click("#links li button")
    assert 0 < page.locator("#panel").bounding_box()["y"] < PHONE["height"] - 100
    assert page.locator("#panel :focus").count() == 1
    page.click("#panel .close")
    assert page.locator("#panel").is_hidden()
    assert page.locator("#links :focus").count() == 1


def test_print_has_the_whole_table_and_many_links_charts(hub, visit):
    page = visit(hub)
    count = "['#pairs tbody tr', '#printed figure'].map(part => all(part).length)"
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(count) == [280, 60]
    assert texts(page, "#printed > .aside") == ["These are the strongest 60 links."]
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.evaluate(count)[0] == 200
    assert page.locator("#printed").is_hidden()


def test_on_a_phone_the_sheet_gives_way_to_the_focus_and_to_back(river, visit):
    page = visit(report_page(river))
    page.set_viewport_size(PHONE)
    page.click("#links li button")
    page.go_back()
    page.wait_for_selector("#panel", state="hidden")
    page.click("#links li button")
    page.focus("#cause")
    assert page.locator("#panel").is_hidden()


def test_back_undoes_a_choice_and_a_reload_keeps_it(river, visit):
    page = visit(report_page(river))

    def seen():
        return texts(page, "#panel h2"), rows(page), page.input_value("#graph .series")

    first = seen()
    page.select_option("#graph .series", label="river")
    page.select_option("#status", "all")
    page.fill("#cause", "spring")
    second = seen()
    page.click("#panel li button")
    page.click("#pairs th >> text=score")
    third = seen()
    assert first != second != third
    page.reload()
    assert seen() == third
    for earlier in (second, first):
        page.go_back()
        assert seen() == earlier
    page.goto(page.url.split("#")[0] + "#series=99&pair=x&status=<b>")
    assert seen() == first


def test_a_hidden_driver_is_listed_in_full_filtered_by_and_among_the_causes(make_result, visit):
    names = [f"s{k}" for k in range(40)]
    hidden = pd.DataFrame({"driver": "hidden 1", "series": names[1:], "lag": 0, "sign": 1})
    result = replace(make_result(names, [(0, 39, 1, 1)]), hidden=hidden.assign(strength=0.5))
    page = visit(report_page(result))
    assert texts(page, "#links .sentence")[1] == "hidden 1, which is not in the table, raises s39."
    page.click("#links >> text=hidden 1")
    assert texts(page, "#panel li .name") == names[1:]
    assert rows(page) == [("hidden 1", name) for name in names[1:]]
    page.click("#panel li >> text=s38")
    assert texts(page, "#panel li") == ["hidden 1, which is not in the table, raises s38."]
    page.select_option("#pairs .series", "")
    page.fill("#cause", "hidden")
    assert len(rows(page)) == 39
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert ", ".join(names[1:]) in page.inner_text("#printed")


def test_an_empty_table_points_to_all_pairs_and_print_shows_the_filter(river, visit):
    page = visit(report_page(river))
    page.fill("#cause", "tide")
    assert texts(page, "#shown") == ["None is under Links, but All pairs has 4."]
    page.click("#widen")
    page.select_option("#pairs .series", label="river")
    assert rows(page) == [("tide", "river")]
    assert page.locator("#filter").is_hidden()
    page.emulate_media(media="print")
    printed = page.inner_text("#pairs")
    page.emulate_media(media="null")
    assert "All pairs, with river, cause matching “tide”." in printed


def test_a_large_page_finds_a_series_from_its_first_screen(hub, visit):
    page = visit(hub)
    assert page.locator("#finder").bounding_box()["y"] < 300
    page.fill("#finder", "S17")
    page.press("#finder", "Enter")
    assert texts(page, "#panel h2") == ["s17"]
