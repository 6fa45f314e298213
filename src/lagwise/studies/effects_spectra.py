"""Granger causality by frequency and by band, as the tables of `lagwise.effects`."""

import numpy as np
import pandas as pd

from lagwise.errors import FitError
from lagwise.io.panel import Clock
from lagwise.method.runtime import one_blas_thread
from lagwise.result.tables import grid_frame
from lagwise.studies.effects_setup import EffectsSetup

_FREQUENCIES, _POINTS_PER_BAND = 257, 129


def spectral_tables(setup: EffectsSetup, clock: Clock | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Effects.spectrum` and `Effects.bands`."""
    model, rate = setup.dynamics, setup.asked.hertz(clock) or 1.0
    causes = setup.causes[: len(setup.causes) * setup.complete]
    effects = setup.shown[model.columns.code[setup.shown] < 0]
    setup.check_size("spectra", len(causes) * len(effects) * _FREQUENCIES)
    bands = setup.asked.named_bands(clock)
    ends = np.array(list(bands.values()))
    shown = np.linspace(0, rate / 2, _FREQUENCIES)
    within = np.linspace(ends[:, 0], ends[:, 1], _POINTS_PER_BAND, axis=1)
    values = np.empty((len(causes), len(effects), len(shown) + within.size))
    try:
        with one_blas_thread():
            spectra = model.spectra(np.r_[shown, within.ravel()] / rate)
            for row, cause in zip(values, causes, strict=True):
                row[:] = spectra.of_cause(np.array([cause]))[:, effects].T
    except (np.linalg.LinAlgError, ValueError) as error:
        raise FitError("The model has no spectrum: a series in it is fixed by the rest.") from error
    by_band = values[..., len(shown) :].reshape(*values.shape[:2], *within.shape)
    means = np.trapezoid(by_band, axis=-1) / (_POINTS_PER_BAND - 1)
    lowest, highest = np.broadcast_arrays(*ends.T, means)[:2]
    sums = {
        "lowest": lowest,
        "highest": highest,
        "granger": means * (highest - lowest) * 2 / rate,
    }
    axes = {"cause": setup.names(causes), "effect": setup.names(effects)}
    spectrum = grid_frame(
        axes | {"frequency": shown}, {"granger": values[..., : len(shown)].ravel()}
    )
    sums = {name: cells.ravel() for name, cells in (sums | {"mean": means}).items()}
    tables = spectrum, grid_frame(axes | {"band": list(bands)}, sums)
    first, second = (t[t["cause"] != t["effect"]].reset_index(drop=True) for t in tables)
    return first, second
