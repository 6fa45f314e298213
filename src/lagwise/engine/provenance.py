"""The facts that let a result be traced and repeated."""

import hashlib
import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from lagwise import __version__
from lagwise.engine.question import Question, as_list
from lagwise.io import Panel, column_of
from lagwise.prepare.fit import chosen_treatments


@dataclass(frozen=True)
class Provenance:
    """Where a result came from.

    Attributes
    ----------
    sources : tuple of str
        The names of the files that were read.
    input_hash : str
        SHA-256 of the panel's names, values, trials and steps, and of any controls and `where`.
    rows, trials : int
        How many were analysed: with `where`, those that it keeps.
    adjust : tuple of str
        The treatments that were allowed.
    versions : dict
        Of lagwise and the numerical libraries.
    controls : tuple of str
        The columns that were adjusted for.
    """

    sources: tuple[str, ...]
    input_hash: str
    rows: int
    trials: int
    adjust: tuple[str, ...]
    versions: dict[str, str]
    controls: tuple[str, ...] = ()


def provenance_of(panel: Panel, question: Question, uses_jax: bool) -> Provenance:
    controls = [column_of(panel, name, "control") for name in as_list(question.controls)]
    digest = hashlib.sha256(ascii((panel.series, panel.clock, panel.values.shape)).encode())
    further = [*(control.values for control in controls), panel.wanted]
    for array in (panel.values, panel.trial, panel.steps, *further):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    trial = panel.trial if panel.wanted is None else panel.trial[panel.wanted]
    packages = ("numpy", "scipy", "pandas", *(("jax",) if uses_jax else ()))
    return Provenance(
        sources=panel.sources,
        input_hash=digest.hexdigest(),
        rows=len(trial),
        trials=int(np.count_nonzero(np.diff(trial))) + 1,
        adjust=tuple(sorted(chosen_treatments(question.adjust))),
        versions={"python": platform.python_version(), "lagwise": __version__}
        | {package: _version(package) for package in packages},
        controls=tuple(str(control.label) for control in controls),
    )


@cache
def code_hash() -> str:
    """A digest of lagwise's source, which can change between installs under one version."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


_version = cache(version)
