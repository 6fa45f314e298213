"""The sentences of `effects` against its tables, and its page in a browser."""

import re

import numpy as np
import pandas as pd
import pytest

import lagwise

NUMBER = r"(-?[\d,]*\.?\d+(?:e[-+]\d+)?)"
SIZE = rf"{NUMBER}[a-z ]*? \(from {NUMBER} to {NUMBER}\)"
WORDS = ["a", "two", "three", "four", "five", "six"]


def agrees(text, value):
    """Whether `text` is `value`, rounded to the digits that it shows."""
    digits, _, power = text.replace(",", "").partition("e")
    last = (
        -len(digits.partition(".")[2]) if "." in digits else len(digits) - len(digits.rstrip("0"))
    )
    return abs(float(text.replace(",", "")) - value) <= 0.501 * 10.0 ** (last + int(power or 0))


def rows_of(words):
    first = words.split()[0]
    return {"in": 0, "one": 1}.get(first, WORDS.index(first) + 1 if first in WORDS else None)


def assert_size(texts, raises, value, low, high):
    expected = (value, low, high) if raises else (-value, -high, -low)
    assert expected[1] > 0
    assert all(map(agrees, texts, expected)), (texts, expected)


def random_study(seed):
    rng = np.random.default_rng(seed)
    slopes = rng.uniform(-0.45, 0.45, (2, 3, 3)) * (rng.random((2, 3, 3)) < 0.45)
    values = rng.normal(size=(200, 3)) @ (np.eye(3) + np.eye(3, k=1) * rng.choice([0, 0.6]))
    for t in range(2, 200):
        values[t] += slopes[0] @ values[t - 1] + slopes[1] @ values[t - 2]
    table = pd.DataFrame(values * 10 ** rng.uniform(-3, 4, 3), columns=list("xyz"))
    size, hold = [1.0, -2.0, "sd"][seed % 3], {"x": float(f"{2 * table.x.std():.2g}")}
    return lagwise.effects(table, steps=6, method="granger", size=size, hold=hold, adjust=False)


def check_response(found, sentence):
    sentence, if_first = re.subn("If it moves first within a step, a", "A", sentence)
    step, cause, effect = re.match(
        rf"A (?:rise|fall|shock) of (?:{NUMBER}|one standard deviation) in (.) \w+ (.)", sentence
    ).groups()
    scale = float(step.replace(",", "")) / abs(found.setup.asked.size) if step else 1.0
    own = found.responses.query(f"cause == {cause!r} and effect == {effect!r}")
    bands = (
        own[[n + "_if_first" * if_first for n in ("response", "low", "high")]].to_numpy() * scale
    )
    claims = re.findall(rf"(raises|lowers) \w+( most)? ([a-z ]+), by {SIZE}", sentence)
    assert len(claims) == sentence.count(" by ")
    for verb, most, when, *texts in claims:
        assert_size(texts, verb == "raises", *bands[rows_of(when)])
        assert not most or np.abs(bands[:, 0]).argmax() == rows_of(when)
    sure = (bands[:, 1] > 0) | (bands[:, 2] < 0)
    sizes = np.abs(bands[:, 0]) / np.abs(bands[sure, 0]).max()
    notable = sure & (sizes >= 0.05)
    if ended := re.search(r"From ([a-z ]+) on, (no|hardly any) clear", sentence):
        assert np.flatnonzero(notable)[-1] + 1 == rows_of(ended[1])
        assert sure[rows_of(ended[1]) :].any() == (ended[2] != "no")
    assert bool(ended) != notable[-1]
    assert ("still growing" in sentence) == (sure[-1] and sizes[-1] == 1 > sizes[-2])
    assert "Nearly all" not in sentence or sizes[-1] > 0.95
    signs = {"raises" if low > 0 else "lowers" for low in bands[notable, 1]}
    assert {claim[0] for claim in claims} == signs


def check_gain(row, sentence):
    step, cause = re.search(rf"rise of {NUMBER} in (.)", sentence).groups()
    bands = np.array([row.gain, row.low, row.high]) * float(step.replace(",", ""))
    assert cause == row.cause
    if claim := re.search(rf"(raises|lowers) {row.effect} by {SIZE}", sentence):
        assert_size(claim.groups()[1:], claim[1] == "raises", *bands)
        assert rows_of(sentence.partition("has arrived ")[2]) == row.half_time
    else:
        assert row.low <= 0 <= row.high
        assert all(map(agrees, re.search(f"on {row.effect}: {SIZE}", sentence).groups(), bands))


def check_what_if(found, sentences):
    table = found.what_if.set_index(["series", "step"])
    held = re.match(rf"x is held at {NUMBER} for six rows\.", sentences[0])
    assert float(held[1]) == found.setup.asked.hold["x"]
    for name in "yz":
        [sentence] = [text for text in sentences[1:] if re.search(rf"\b{name}\b", text)]
        parts = re.split("(?:If|unless) x also acts in the same row", sentence)
        for part, end in zip(parts, ("", "_if_first"), strict=False):
            bands = table.loc[name, ["change" + end, "low" + end, "high" + end]]
            words = rf"(higher|lower) by {SIZE} after ([a-z ]+): {NUMBER}, against {NUMBER}"
            if claim := re.search(words, part):
                way, *texts, when, level, alone = claim.groups()
                assert_size(texts, way == "higher", *bands.loc[rows_of(when)])
                assert agrees(level, table["scenario" + end][name, rows_of(when)])
                assert agrees(alone, table.baseline[name, rows_of(when)])
            else:
                assert ((bands.iloc[:, 1] <= 0) & (bands.iloc[:, 2] >= 0)).all()


def test_every_sentence_agrees_with_its_table():
    checked = np.zeros(2)
    for seed in range(12):
        found = random_study(seed)
        responses, if_first, gains, what_if = found.sentences().values()
        for sentence in responses + if_first:
            check_response(found, sentence)
        for row, sentence in zip(found.gains.itertuples(), gains, strict=True):
            check_gain(row, sentence)
        check_what_if(found, what_if)
        checked += len(responses), len(gains)
    assert checked.min() > 20


@pytest.fixture(scope="module")
def policy():
    """Each point of the rate adds 0.5 to unemployment a quarter later, and that lowers wages."""
    shocks = np.random.default_rng(0).normal(size=(400, 3))
    rate = 6 + 2 * shocks[:, 0]
    jobless = 2 + 0.5 * np.roll(rate, 1) + 0.3 * shocks[:, 1]
    columns = {"rate (%)": rate, "unemployment (%)": jobless}
    columns["wages"] = 900 - 100 * np.roll(jobless, 1) + 50 * shocks[:, 2]
    table = pd.DataFrame(columns, pd.date_range("1920", periods=400, freq="QS"))
    return lagwise.effects(table, steps=8, hold={"rate (%)": 3})


def page_of(found, folder, **options):
    found.save(folder, **options)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("keep_rows", [False, True])
def test_the_first_screen_says_what_is_held_and_what_follows(policy, keep_rows, tmp_path, visit):
    page = visit(page_of(policy, tmp_path / "out", keep_rows=keep_rows))
    held, jobless, _ = page.locator("#what-if li").all_inner_texts()
    assert re.fullmatch(r"rate is held at 3% for eight quarters\. Left alone, it .* 5\.7%\.", held)
    change, level = re.match(r"unemployment is lower by (\S+) perc.*: (\S+)%, ", jobless).groups()
    assert (float(change), float(level)) == pytest.approx((0.5 * 2.7, 3.5), abs=0.1)
    assert page.locator("#what-if svg").first.bounding_box()["y"] < 600
    assert ("every series at its mean" in page.inner_text("#what-if")) != keep_rows
    assert ("added at each row" in page.inner_text("main")) == keep_rows


def test_a_cause_is_chosen_kept_and_printed(policy, tmp_path, visit):
    page = visit(page_of(policy, tmp_path / "out"))

    def shown():
        return page.locator(".cause:visible").inner_text()

    assert (
        "A rise of 1 percentage point in rate raises unemployment most a quarter later" in shown()
    )
    page.select_option("#cause", label="wages (0 clear responses)")
    page.locator(".cause:visible", has_text="responds clearly to a rise of 100 in wages").wait_for()
    page.reload()
    assert "a change in wages" in shown()
    page.go_back()
    page.locator(".cause:visible", has_text="a change in rate").wait_for()
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) <= 3
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_names_stay_text(awkward, tmp_path, visit):
    values = np.random.default_rng(0).normal(size=(200, 3))
    values[1:, 1:] += values[:-1, :2]
    table = pd.DataFrame(values, columns=[awkward[0], awkward[1], awkward[-1]])
    found = lagwise.effects(table, steps=3, method="granger", hold={awkward[0]: 2})
    page = visit(page_of(found, tmp_path / "out", keep_rows=True))
    assert awkward[0] in page.inner_text("#what-if")
    assert awkward[1] in page.locator("figcaption").all_inner_texts()


def test_contributions_are_stacked_and_a_what_if_shows_both_lines(policy):
    stacked = policy.plot("contributions", effect="unemployment (%)").axes[0]
    assert stacked.dataLim.ymax == pytest.approx(policy.contributions.contribution.max())
    held, alone = policy.plot("what_if", effect="wages").axes[0].lines
    assert (held.get_label(), alone.get_label(), alone.get_ls()) == ("if held", "left alone", "--")
