"""report.html of a result."""

from lagwise.result import Result
from lagwise.show.page import page_table, render


def report_page(result: Result) -> str:
    return render(
        "study.html",
        scripts=("tables.js",),
        title="Which series drive which",
        findings=[result.headline()],
        figures=[],
        tables=[page_table("links", result.links, "links.csv")],
        notes=result.notes,
    )
