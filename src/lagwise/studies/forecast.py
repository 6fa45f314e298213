"""Does the graph help? Forecasts of one series from the causes that each method selects."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from lagwise.engine.analysis import analyse
from lagwise.engine.fold import Fold, fold_bounds
from lagwise.engine.question import Question, as_list, require_whole
from lagwise.errors import DataError, FitError, SettingError
from lagwise.io import Label, locate
from lagwise.limits import MAX_LAG
from lagwise.method.base import Method
from lagwise.method.registry import named_methods
from lagwise.outcomes import Forecast
from lagwise.progress import track
from lagwise.studies.options import takes_question

NOT_TAKEN = ("targets", "population")


@takes_question(NOT_TAKEN)
def forecast(
    data: Any,
    target: Label,
    methods: str | Method | Sequence[str | Method] | None = "auto",
    *,
    folds: int = 3,
    window: int | None = None,
    hidden: int | None = None,
    steps: int = 1200,
    **options: Any,
) -> Forecast:
    """Forecast `target` from each method's causes, beside three baselines.

    The second half of the rows is cut into `folds`. For each, the causes are selected, the
    series are scaled and the forecasters are trained on the rows before it, and on no others.

    Parameters
    ----------
    data
        Anything that `discover` takes.
    target : str
        The series to forecast.
    methods
        One or several names or settings, as for `discover`.
    folds : int
        How many stretches are forecast. Each method runs once for each.
    window : int, optional
        The longest lag at which a cause enters a forecast. By default `max_lag`, or chosen.
    hidden : int, optional
        The units of an LSTM, such as 32, that learns what the regression leaves. By default
        there is none.
    steps : int
        The most minibatches to train that LSTM on.
    **options

    Returns
    -------
    Forecast
    """
    chosen = named_methods(as_list(methods) or ["auto"])
    require_whole("folds", folds, least=1, most=100)
    require_whole("hidden", 1 if hidden is None else hidden, least=1, most=1024)
    require_whole("steps", steps, least=1, most=1_000_000)
    require_whole("window", 1 if window is None else window, least=1, most=MAX_LAG)
    if len(as_list(target)) != 1:
        raise SettingError(f"target must be the name of one series, not {target!r}.")
    question = Question.of(options, NOT_TAKEN, targets=target)
    scored, notes = [], []
    with analyse(data, question, []) as analysis, track("Forecasting", folds) as advance:
        panel = analysis.panel
        position = locate(panel, as_list(target)[0], "target")
        bounds = fold_bounds(panel, position, folds)
        for start, stop in pairwise(bounds):
            fold, causes = Fold(analysis, position, start, stop, window), {}
            for name, method in list(chosen.items()):
                try:
                    causes[name] = fold.causes(method)
                except (DataError, FitError) as error:
                    if len(chosen) == 1:
                        raise
                    del chosen[name]
                    notes.append(f"{name} was left out. {error}")
            scored.append(fold.score(causes, hidden, steps))
            advance()
    return Forecast.of(panel, position, scored, float(question.alpha), notes)
