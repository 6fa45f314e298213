"""Imports point down, those inside functions and those for type checkers too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import lagwise
from lagwise.method.registry import METHODS

PACKAGE = Path(lagwise.__file__).parent
# Lowest first. The other top-level modules are plain helpers, below all of these.
LAYERS = [
    *("io", "stats", "prepare", "reading", "task", "model", "structure", "heterogeneity", "method"),
    *("engine", "simulation"),
    *("result", "show", "studies", "outcomes", "cli", "__main__"),
]
FAMILIES = {entry.family for entry in METHODS.values()}
STUDIES = {"discover", "compare", "forecast", "evolve", "contrast", "effects", "inspect", "explain"}


def module_of(file):
    return tuple(
        part for part in file.relative_to(PACKAGE).with_suffix("").parts if part != "__init__"
    )


TREES = {module_of(file): ast.parse(file.read_text("utf-8")) for file in PACKAGE.rglob("*.py")}


def imported_by(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, *parts in (name.split(".") for name in names):
            if package == "lagwise":
                yield tuple(parts) if tuple(parts) in TREES else tuple(parts[:-1])


# The package's own __init__ only hands out names, on first use.
IMPORTS = sorted({(at, to) for at, tree in TREES.items() for to in imported_by(tree) if at and to})


def height(module):
    return LAYERS.index(module[0]) if module[0] in LAYERS else -1


def family(module):
    return module[1] if module[0] == "method" and FAMILIES & set(module[1:2]) else None


def test_imports_point_down():
    assert len(IMPORTS) > 500
    assert [(at, to) for at, to in IMPORTS if height(to) > height(at)] == []


def test_there_is_no_circle():
    sorter = TopologicalSorter()
    for at, to in IMPORTS:
        # Two modules of one package may name each other's types.
        hints = [node for node in TREES[at].body if isinstance(node, ast.If)]
        if at[:-1] != to[:-1] or not any(to in imported_by(hint) for hint in hints):
            sorter.add(at, to)
    assert len(list(sorter.static_order())) > 100


def test_a_family_is_reached_only_through_the_registry():
    assert [(at, to) for at, to in IMPORTS if family(to) not in (None, family(at))] == []


def test_no_study_calls_another():
    def study(module):
        return module[-1].partition("_")[0] if module[0] == "studies" else None

    called = [(at, to) for at, to in IMPORTS if study(at) and study(to) in STUDIES - {study(at)}]
    assert called == []


@pytest.mark.parametrize("layer", ["stats", "model", "structure", "method"])
def test_estimation_sees_no_frame(layer):
    def uses_pandas(tree):
        return any(isinstance(node, ast.alias) and node.name == "pandas" for node in ast.walk(tree))

    assert [at for at, tree in TREES.items() if at[:1] == (layer,) and uses_pandas(tree)] == []


def test_every_public_name_resolves():
    assert all(getattr(lagwise, name) for name in lagwise.__all__)
