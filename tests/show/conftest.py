import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lagwise
from lagwise.io.panel import Clock, Series
from lagwise.result import Details
from lagwise.result.tables import lags_frame, named_frame, pairs_frame

DESKTOP = {"width": 1280, "height": 900}


@pytest.fixture(scope="session")
def awkward():
    """Names that some format or other would take for markup."""
    return [
        "</script><script>window.ran = 1</script>",
        "<img src=x onerror='window.ran = 1'>",
        "=1+1",
        "$x^$",
        "[bold]{{ 7 }}&amp;<!--",
        "温度",
        'say "hi"\\',
        "two\nlines\x01\r",
        "two\\nlines\\x01\\r",
        "_hidden",
        "__proto__",
        7,
    ]


@pytest.fixture(scope="session")
def make_result():
    """Build a result with given links: (cause, effect, lag, sign), by position, strongest first."""
    real = lagwise.discover(np.random.default_rng(0).normal(size=(80, 2)), "granger")

    def make(names, links=(), blank=(), tables=None, **changes):
        known = np.array(links, dtype=float).reshape(-1, 4)
        linked = known[:, :2].astype(int)
        rest = ~np.eye(len(names), dtype=bool)
        rest[tuple(linked.T)] = False
        cause, effect = np.vstack([linked, np.argwhere(rest)]).T
        falling, selected = np.linspace(1, 0.01, len(cause)), np.arange(len(cause)) < len(known)
        pairs = {
            "cause": cause,
            "effect": effect,
            "selected": selected,
            "score": 10 * falling,
            "lag": np.append(known[:, 2], np.ones(rest.sum())),
            "sign": np.append(known[:, 3], np.ones(rest.sum())),
            "strength": falling / 2,
            "p_value": np.where(selected, 0.001, 0.5),
            "q_value": np.where(selected, 0.01, 0.9),
            "status": np.where(selected, "predictive", ""),
            "via": np.full(len(cause), None),
            **{
                k: np.full(len(cause), np.nan)
                for k in ("slope", "slope_low", "slope_high", "varies", "direction_probability")
            },
        } | {name: np.full(len(cause), np.nan) for name in blank}
        details = {name: named_frame(table, names) for name, table in (tables or {}).items()}
        return replace(
            real,
            pairs=pairs_frame(pairs, names, names),
            lags=lags_frame(pairs, None, names),
            same_step=pd.DataFrame({"first": names[:1], "second": names[1:2]}).assign(
                correlation=0.5, p_value=0.001, q_value=0.01
            ),
            details=Details(details),
            series=tuple(map(Series, names)),
            **{"clock": Clock("time", 1, "hour"), "max_lag": 6, "notes": []} | changes,
        )

    return make


@pytest.fixture(scope="session")
def river(make_result):
    """A result with a link that reverses, and one of every other kind of finding."""
    names = ["rain", "spring", "river", "river mouth", "tide"]
    first = {"cause": [0], "effect": [1]}
    tables = {
        "lag_profiles": {"cause": [0] * 3, "effect": [1] * 3, "lag": [1, 2, 3]}
        | {"slope": [0.6, -1, 0.1], "notable": [True, True, False]}
        | {"slope_low": [0.5, -1.1, 0], "slope_high": [0.7, -0.9, 0.2]},
        "net_effects": first
        | {"net": [-0.4], "net_low": [-0.55], "net_high": [-0.25], "reverses_at": [2]},
        "doubts": {"cause": [1], "effect": [2], "doubt": ["There are few floods."]},
        "hidden_course": {"row": range(3000), "hidden 1": 9.0 * (np.arange(3000) == 1234)}
        | {"time": pd.date_range("2020-01-01", periods=3000, freq="h")},
    }
    result = make_result(names, [(0, 1, 1, 1), (1, 2, 0, -1)], tables=tables, method="auto")
    pairs = result.pairs.set_index(["cause", "effect"])
    pairs.iloc[:2, pairs.columns.get_indexer(["slope", "slope_low", "slope_high"])] = [
        (0.6, 0.5, 0.7),
        (-0.028, -0.041, -0.015),
    ]
    for ends, verdict in {
        ("rain", "spring"): ("direct", ""),
        ("spring", "river"): ("direct", ""),
        ("river", "river mouth"): ("undirected", ""),
        ("river mouth", "river"): ("undirected", ""),
        ("rain", "river"): ("indirect", "spring"),
        ("rain", "tide"): ("shared-driver", "hidden 1"),
        ("tide", "river"): ("faint", ""),
    }.items():
        pairs.loc[ends, ["status", "via"]] = verdict
    return replace(
        result,
        pairs=pairs.reset_index(),
        lags=pd.concat([result.lags[:1], result.lags[:1].assign(lag=2), result.lags[1:]]),
        same_step=pd.DataFrame(
            {"first": names[1:3], "second": names[2:4], "direction": ["directed", "undirected"]}
            | {"correlation": [-0.5, 0.4], "p_value": 1e-6, "q_value": [1e-5, 0.03]}
        ),
        hidden=pd.DataFrame(
            {"driver": "hidden 1", "series": ["rain", "tide"], "lag": 0, "strength": [0.5, 0.4]}
            | {"sign": [1, -1]}
        ),
    )


# Playwright keeps an event loop running, which must not outlast the tests that use it.
@pytest.fixture(scope="module")
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport=DESKTOP, offline=True)
        browser.close()


@pytest.fixture
def visit(tab, tmp_path):
    """Open a page's text in Chromium. Any request, error or injected script fails the test."""
    faults = []
    listeners = {
        "request": lambda r: (
            r.url.endswith("/page.html") or r.url[:5] == "data:" or faults.append(r)
        ),
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    yield open_page
    tab.set_viewport_size(DESKTOP)
    assert tab.evaluate("window.ran") is None
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults
