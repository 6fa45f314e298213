"""How the links change over time."""

from collections.abc import Iterable
from typing import Any

from lagwise.engine.analysis import analyse
from lagwise.engine.decide import decide
from lagwise.engine.following import follow_links
from lagwise.engine.question import Question
from lagwise.heterogeneity.segments import choose_segments
from lagwise.method.base import Method
from lagwise.method.registry import name_of, resolve_method
from lagwise.outcomes import Evolution, Result
from lagwise.result.assemble import result_record
from lagwise.studies.options import takes_question

NOT_TAKEN = ("population",)


@takes_question(NOT_TAKEN)
def evolve(
    data: Any,
    method: str | Method = "auto",
    *,
    segments: int | str | Iterable[Any] | None = None,
    within_trials: bool = False,
    rerun: bool | None = None,
    **options: Any,
) -> Evolution:
    """Find how the links change over time.

    `alpha` is also the chance of reporting any change where there is none.

    Parameters
    ----------
    data, method
        As for `discover`.
    segments
        How many equal segments; or the boundaries between them, as times on the clock or,
        without a numeric clock, rows; or "trials", for one each; or "detect", to cut where links
        change. By default a number that suits the table.
    within_trials : bool
        Cut every trial at the same steps and pool the pieces, to see how links change in the
        course of a trial. By default trials follow one another.
    rerun : bool, optional
        Run the method afresh on each segment. Otherwise the links of the whole table, and those
        that change, are tested in each, which is quicker. By default true for all but `auto`.
    **options

    Returns
    -------
    Evolution

    Raises
    ------
    LagwiseError
        For any bad input, with the cause and the cure.
    """
    method = resolve_method(method)
    with analyse(data, Question.of(options, NOT_TAKEN), [method]) as analysis:
        grid = choose_segments(analysis.panel, segments, within_trials)
        overall = decide(analysis, method)
        detect = isinstance(segments, str) and segments == "detect"
        afresh = name_of(method) != "auto" if rerun is None else rerun
        course = follow_links(analysis, overall, grid, detect, afresh)
        return Evolution.of(course, Result.holding(result_record(analysis, overall)))
