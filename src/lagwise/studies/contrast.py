"""Which links differ between conditions."""

from typing import Any

import numpy as np

from lagwise.engine.analysis import analyse
from lagwise.engine.decide import decide
from lagwise.engine.question import Question
from lagwise.errors import SettingError
from lagwise.heterogeneity.conditions import Conditions, judge_differences
from lagwise.method.base import Method
from lagwise.method.registry import resolve_method
from lagwise.outcomes import Contrast, Result
from lagwise.result.assemble import result_record
from lagwise.studies.options import takes_question

NOT_TAKEN = ("population",)


@takes_question(NOT_TAKEN)
def contrast(data: Any, by: Any, method: str | Method = "auto", **options: Any) -> Contrast:
    """Find the links whose slope differs between groups of trials, or of rows.

    Where there are trials, each gives one slope in each of its conditions, and their scatter is
    the yardstick. The test is paired if the trials have every condition.

    Parameters
    ----------
    data
        Anything that `discover` takes.
    by
        The column that holds the condition, or a part of the calendar such as "season"; or a
        label for each trial, or for each row.
    method : str or Method
        It finds the links of the whole table, given which each slope is estimated.
    **options

    Returns
    -------
    Contrast
    """
    method, question = resolve_method(method), Question.of(options, NOT_TAKEN)
    if by is None:
        raise SettingError("by must name the column of conditions, such as by='condition'.")
    with analyse(data, question, [method], carry=None if np.ndim(by) else by) as analysis:
        conditions = Conditions.of(analysis.panel, by)
        overall = decide(analysis, method)
        differences, slopes = judge_differences(overall, conditions)
        whole = Result.holding(result_record(analysis, overall))
        return Contrast.of(analysis, conditions, differences, slopes, whole)
