"""Running a study, then printing and saving what it found."""

from collections.abc import Callable
from pathlib import Path
from typing import Any


def present(view_name: str, study: Callable[[], Any], form: str, out: Path | None) -> None:
    """`view_name` is the study's module in `lagwise.show`. `out` is checked before the work."""
    from importlib import import_module

    from lagwise.show.terminal import print_found

    view = import_module(f"lagwise.show.{view_name}")
    if out is not None:
        from lagwise.show.study_page import check_study_destination

        check_study_destination(out, view.TABLES)
    found = study()
    if out is not None:
        found.save(out)
    print_found(view, found, getattr(found, view.DATA), form)
    say_saved(out)


def say_saved(out: Path | None) -> None:
    from lagwise.show.terminal import print_line

    if out is not None:
        print_line(f"Saved. Open {out / 'report.html'} in a browser.", stderr=True)
