"""The facts that let a result be traced and repeated."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from lagwise.data import Panel
from lagwise.prepare.fit import Adjust, chosen_treatments
from lagwise.result import Provenance


def provenance_of(panel: Panel, adjust: Adjust, uses_jax: bool) -> Provenance:
    digest = hashlib.sha256(ascii((panel.series, panel.clock, panel.values.shape)).encode())
    for array in (panel.values, panel.trial, panel.steps):
        digest.update(np.ascontiguousarray(array).data)
    packages = ("lagwise", "numpy", "scipy", "pandas", *(("jax",) if uses_jax else ()))
    return Provenance(
        sources=panel.sources,
        input_hash=digest.hexdigest(),
        rows=panel.n_rows,
        trials=panel.n_trials,
        adjust=tuple(sorted(chosen_treatments(adjust))),
        versions={"python": platform.python_version()} | {p: _version(p) for p in packages},
    )


@cache
def code_hash() -> str:
    """A digest of lagwise's source, which can change between installs under one version."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


_version = cache(version)
