import ast
from pathlib import Path

import pytest

import lagwise

PACKAGE = Path(lagwise.__file__).parent
LAYERS = ["data", "stats", "prepare", "method", "engine", "result", "studies", "show", "cli"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    above = tuple(f"lagwise.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    upward = [
        (file.name, node.module)
        for file in (PACKAGE / layer).rglob("*.py")
        for node in ast.parse(file.read_text("utf-8")).body
        if isinstance(node, ast.ImportFrom) and node.module.startswith(above)
    ]
    assert upward == []


def test_every_public_name_resolves():
    assert all(getattr(lagwise, name) for name in lagwise.__all__)
