"""Giving a study the options of a `Question`."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from textwrap import TextWrapper
from typing import Any, TypeVar

from lagwise.engine.question import Question

Study = TypeVar("Study", bound=Callable[..., Any])
_WRAPPER = TextWrapper(96, "    ", "    ", break_on_hyphens=False)


def takes_question(without: tuple[str, ...] = ()) -> Callable[[Study], Study]:
    """Spell out a study's `**options` in its signature and docstring, less those in `without`."""

    def describe(study: Study) -> Study:
        signature, keyword = inspect.signature(study), inspect.Parameter.KEYWORD_ONLY
        own = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        taken = {*without, *signature.parameters}
        options = [option for option in fields(Question) if option.name not in taken]
        shared = [inspect.Parameter(one.name, keyword, default=one.default) for one in options]
        study.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        words = (f"{one.name}\n{_WRAPPER.fill(one.metadata['words'])}" for one in options)
        study.__doc__ = (inspect.getdoc(study) or "").replace("**options", "\n".join(words))
        return study

    return describe
