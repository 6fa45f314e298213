"""Several methods on the same data, and where they agree."""

from collections.abc import Sequence
from typing import Any

from lagwise.engine.analysis import analyse
from lagwise.engine.decide import decide
from lagwise.engine.question import Question, as_list
from lagwise.errors import DataError, FitError, SettingError
from lagwise.method.base import Method
from lagwise.method.registry import COMPARED, named_methods
from lagwise.outcomes import Comparison, Result
from lagwise.result.assemble import result_record
from lagwise.studies.options import takes_question


@takes_question()
def compare(data: Any, methods: Sequence[str | Method] | None = None, **options: Any) -> Comparison:
    """Run several methods on the same data, and show where they agree.

    Parameters
    ----------
    data
        Anything that `discover` takes.
    methods : list, optional
        Names or settings; by default auto, granger, cmlp and te. One that cannot take the data
        is left out, and the notes say why.
    **options

    Returns
    -------
    Comparison
    """
    chosen = named_methods(as_list(methods) or COMPARED)
    if len(chosen) < 2:
        raise SettingError("Name at least two methods to compare, such as auto and granger.")
    results: dict[str, Result] = {}
    refusals: list[str] = []
    with analyse(data, Question.of(options), chosen.values()) as analysis:
        for name, method in chosen.items():
            try:
                results[name] = Result.holding(result_record(analysis, decide(analysis, method)))
            except (DataError, FitError) as error:
                if len(chosen) - len(refusals) <= 2:
                    raise
                refusals.append(f"{name} was left out. {error}")
    return Comparison.of(results, refusals)
