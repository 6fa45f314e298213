"""Redraw the worked studies' pictures and the README's: `python docs/images/draw.py [WELLS]`.

WELLS is a folder with the files of the environmental study. Without it, that picture stays.
"""

import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from playwright.sync_api import sync_playwright

import lagwise
from lagwise.demo import us_macro

HERE = Path(__file__).resolve().parent


def draw_studies(wells):
    with TemporaryDirectory() as folder, chdir(folder), matplotlib.rc_context({"savefig.dpi": 110}):
        for file in wells.glob("*_nb1.csv") if wells else ():
            shutil.copy(file, folder)
        for name in ("economics", "neuroscience", "evolve", *["environment"] * bool(wells)):
            page = (HERE.parent / f"{name}.md").read_text("utf-8")
            exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, flags=re.M | re.S)), {})
        for picture in Path().glob("*.png"):
            shutil.copy(picture, HERE)


def photograph_report():
    with TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        us_macro().to_csv("macro.csv", index=False)
        lagwise.discover("macro.csv", out="macro")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1340, "height": 1600}, device_scale_factor=1.25)
        page.goto(Path("macro/report.html").resolve().as_uri())
        page.get_by_text("consumption_growth lowers unemployment").first.click()
        page.screenshot(path=HERE / "report.png")


if __name__ == "__main__":
    draw_studies(Path(sys.argv[1]).resolve() if sys.argv[1:] else None)
    photograph_report()
