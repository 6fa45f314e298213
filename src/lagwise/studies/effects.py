"""How big each effect is, for how long, by which path and at which frequency."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from lagwise.engine.analysis import analyse
from lagwise.engine.question import Names, Question
from lagwise.engine.verdict import decide
from lagwise.errors import SettingError
from lagwise.method.base import Method
from lagwise.method.registry import name_of, resolve_method
from lagwise.result.assemble import result_of
from lagwise.result.discovery import Result
from lagwise.result.folder import MANIFEST, as_path
from lagwise.result.storage import load
from lagwise.studies.effects_result import Effects
from lagwise.studies.effects_setup import EffectsQuestion
from lagwise.studies.options import takes_question
from lagwise.wording import listed

_WITH_EQUATIONS = ("auto", "granger", "pairwise-granger", "toda-yamamoto", "var-lasso")


@takes_question()
def effects(
    data: Any,
    cause: Names = None,
    steps: int = 20,
    *,
    method: str | Method | None = None,
    size: float | str | None = None,
    order: Names = None,
    bands: Mapping[str, tuple[float, float]] | None = None,
    rate: float | None = None,
    hold: Any = None,
    history: Any = None,
    start: int | None = None,
    **options: Any,
) -> Effects:
    """Read from the fitted model how every series responds to a cause.

    Parameters
    ----------
    data
        A result, the folder of a saved one, or anything that `discover` takes.
    cause : name or list, optional
        The series to push. By default each in turn.
    steps : int
        How many steps to follow a push for.
    method : str or Method, optional
        For data: auto, which is the default, a Granger test or var-lasso.
    size : float or "sd", optional
        The push, in the cause's units; or one standard deviation of its shocks. By default the
        tables are per unit of a push that suits each cause.
    order : list, optional
        Which series moves first within a step, where the links do not say.
    bands : dict, optional
        Named ranges of frequency, such as {"alpha": (8, 13)}.
    rate : float, optional
        Rows per second, for frequencies in hertz where the clock does not give them.
    hold : dict, optional
        For `what_if`: a value to hold a series at, or a list with its value at each step.
    history, start : optional
        The rows that `what_if` goes on from, as for `result.model.forecast`, and that
        `contributions` are of.
    **options

    Returns
    -------
    Effects
        With the tables responses, paths, shares, spectrum, bands, curves, gains, contributions
        and what_if.

    References
    ----------
    Sims (1980), "Macroeconomics and reality", Econometrica 48, 1-48.

    Barnett and Seth (2015), "Granger causality for state-space models", Physical Review E 91,
    040101.

    Examples
    --------
    >>> import lagwise
    >>> data = lagwise.simulate("independent", series=2, link=0.8, lag=2, rows=300).data
    >>> gains = lagwise.effects(data).gains.set_index(["cause", "effect"])
    >>> bool(gains.loc[("x1", "x2"), "low"] > 0)
    True
    """
    question = Question.of(options)
    asked = EffectsQuestion(
        cause, steps, size, order, bands, rate, hold, history, start, question.seed
    )
    if is_saved_result(data):
        data = load(data)
    if isinstance(data, Result):
        _refuse_refitting(method, question)
        return Effects.of(data, data.model, asked)
    method = resolve_method(method or "auto")
    if name_of(method) not in _WITH_EQUATIONS:
        raise SettingError(
            f"{name_of(method)} fits no equations to read effects from. "
            f"Use {listed(_WITH_EQUATIONS, last='or')}."
        )
    with analyse(data, question, [method]) as analysis:
        result = result_of(analysis, decide(analysis, method))
    return Effects.of(result, result.model, asked)


def is_saved_result(data: Any) -> bool:
    return isinstance(data, str | PathLike) and (as_path(data) / MANIFEST).is_file()


def _refuse_refitting(method: str | Method | None, question: Question) -> None:
    usual, free = vars(Question()), ("seed", "jobs")
    changed = [
        name
        for name, value in vars(question).items()
        if name not in free
        and repr(value or None if name == "groups" else value) != repr(usual[name])
    ]
    if changed := ["method"] * (method is not None) + changed:
        raise SettingError(
            f"A result is already fitted, so {listed(changed)} cannot apply. "
            "Give the data instead, or leave that out."
        )
