"""Redraw the worked studies' pictures and the README's: `python docs/images/draw.py`."""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from playwright.sync_api import sync_playwright

import lagwise
from lagwise.demo import us_macro

HERE = Path(__file__).resolve().parent


def draw_studies():
    with chdir(HERE), matplotlib.rc_context({"savefig.dpi": 110}):
        for name in ("economics", "environment", "neuroscience", "evolve"):
            page = (HERE.parent / f"{name}.md").read_text("utf-8")
            exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, flags=re.M | re.S)), {})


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
    draw_studies()
    photograph_report()
