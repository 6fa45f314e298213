import pandas as pd
import pytest

import lagwise
from lagwise import load
from lagwise.show.page import check_study_destination, save_study
from lagwise.show.style import label, new_figure
from lagwise.spreadsheet import read_csv


def save(folder, tables, text="A study", figures=None):
    save_study(
        folder, title=text, findings=[text], tables=tables, figures=figures or {}, notes=[text]
    )


def test_the_page_holds_everything_as_text(tmp_path, awkward, visit):
    name, figure = awkward[0], new_figure(3, 2)
    figure.add_subplot(title=label("".join(map(str, awkward[3:8])))).plot([1, 2])
    table = pd.DataFrame({name: range(400)}, index=pd.Index(["=1+1"] * 400, name="series"))
    save(tmp_path / "out", {"held_out errors": table}, name, {name: figure})
    assert read_csv(tmp_path / "out/held_out_errors.csv").equals(table.reset_index())
    page = visit((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    assert page.locator("h1, #findings h2, li, th.number").all_text_contents() == [name] * 4
    assert page.eval_on_selector("img", "image => image.naturalWidth") == 3 * 96
    assert "first 300 of 400 rows. All are in held_out_errors.csv" in page.inner_text("main")


def test_a_study_replaces_only_an_earlier_run_of_itself(tmp_path):
    table = pd.DataFrame({"a": [1]})
    save(tmp_path, {"errors": table, "folds": table})
    save(tmp_path, {"errors": table})
    with pytest.raises(lagwise.StorageError, match="another command"):
        save(tmp_path, {"links": table})
    assert {p.name for p in tmp_path.iterdir()} == {"errors.csv", "report.html", "lagwise.json"}
    (tmp_path / "third.csv").write_text("mine")
    check_study_destination(tmp_path)
    with pytest.raises(lagwise.StorageError, match=r"third\.csv was not written by lagwise"):
        check_study_destination(tmp_path, ["errors", "third"])
    with pytest.raises(lagwise.StorageError, match="other than discover"):
        load(tmp_path)
