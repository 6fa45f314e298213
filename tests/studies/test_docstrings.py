"""The examples in the docstrings of the studies and their results run, and print what they say."""

import doctest
import pydoc
from importlib import import_module

import pytest

import lagwise

STUDIES = ["discover", "compare", "contrast", "evolve", "explain", "inspect"]
MODULES = [f"studies.{name}" for name in STUDIES]
MODULES += [f"result.{name}" for name in ("answer", "discovery", "network")]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name):
    module = import_module(f"lagwise.{name}")
    outcome = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


def test_help_shows_the_arguments_of_plot():
    text = pydoc.plain(pydoc.render_doc(lagwise.Result.plot))
    assert all(words in text for words in ("kind: 'str' = 'graph'", "truth: 'Any' = None"))
