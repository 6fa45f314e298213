"""A steady tone that each trial catches at a phase of its own, such as mains hum in EEG epochs."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from lagwise.arrays import Array, Floats
from lagwise.prepare.pattern_fit import PatternFitter
from lagwise.prepare.patterns import Hum, rotation
from lagwise.prepare.rows import Rows
from lagwise.stats.significance import chi2_cut

_LEAST_TRIALS, _LEAST_RUN, _LEAST_TURNS = 5, 32, 4
_MOST_TONES, _PADDING = 4, 4
# A tone has this many times the power of the frequencies beside it; brain rhythms are broader.
_NARROW = 8.0
# A rhythm that the series make themselves gains up to about twice the χ² of a wave in each trial.
_BEYOND_A_RHYTHM = 4.0


def hums(scaled: Callable[[int], Floats], series: list[int], rows: Rows) -> dict[int, list[Hum]]:
    """The tones of each of `series` that has any. What one shows is offered to all."""
    trials = int(rows.trial[-1]) + 1
    if trials < _LEAST_TRIALS or rows.run < _LEAST_RUN or trials * rows.span > 4 * rows.size:
        return {}
    found: dict[int, list[Hum]] = {}

    def fitter(k: int) -> PatternFitter:
        values = scaled(k) - sum(hum.columns(rows.steps, rows.trial)[0] for hum in found.get(k, ()))
        seen = ~np.isnan(values)
        return PatternFitter(values[seen], rows if seen.all() else rows.take(seen), by_trial=True)

    by_chance = chi2_cut(0.01, 2 * trials)
    tried: list[float] = []
    peaks = [(*peak, k) for k in series for peak in _peaks(scaled(k), rows)]
    for _, frequency, first in sorted(peaks, reverse=True):
        if len(tried) == _MOST_TONES or any(abs(frequency - f) * rows.run < 2 for f in tried):
            continue
        tried.append(frequency)
        if _gain(fitter(first), frequency, trials)[0] > _BEYOND_A_RHYTHM * by_chance:
            for k in series:
                gain, hum = _gain(fitter(k), frequency, trials)
                if gain > by_chance:
                    found.setdefault(k, []).append(hum)
    return found


def _peaks(values: Floats, rows: Rows) -> list[tuple[float, float]]:
    """The prominence and the frequency of each narrow peak in the trials' mean spectrum."""
    laid_out = np.zeros((int(rows.trial[-1]) + 1, rows.span), dtype=np.float32)
    laid_out[rows.trial, rows.steps - rows.first] = np.nan_to_num(values)
    laid_out -= laid_out.mean(axis=0)
    length = fft.next_fast_len(_PADDING * rows.span, real=True)
    spectra = fft.rfft(laid_out * np.hanning(rows.span).astype(np.float32), length)
    power = np.sum(np.abs(spectra) ** 2, axis=0) + 1e-20
    # The window spreads a tone over two frequencies on each side.
    reach = 3 * length // rows.run
    padded = np.pad(power, reach, mode="reflect")
    prominence = power / np.maximum(padded[: len(power)], padded[2 * reach :])
    prominence[: _LEAST_TURNS * length // rows.run] = 0
    logs, inner = np.log(power), slice(1, -1)
    is_peak = (logs[inner] > logs[:-2]) & (logs[inner] > logs[2:]) & (prominence[inner] > _NARROW)
    top = 1 + np.flatnonzero(is_peak)
    below, above = logs[top] - logs[top - 1], logs[top] - logs[top + 1]
    places = (top + (below - above) / (2 * (below + above))) / length
    return list(zip(prominence[top].tolist(), places.tolist(), strict=True))


def _gain(fitter: PatternFitter, frequency: float, trials: int) -> tuple[float, Hum]:
    """What a wave in each trial gains over one wave for all, and those waves."""
    rows = fitter.rows
    turned = rotation(frequency, rows.steps)
    cosine, sine = fitter.centred(np.array([turned.real, turned.imag]))

    def total(values: Floats) -> Array:
        return np.bincount(rows.trial, values, trials)

    gram = np.array([[total(a * b) for a in (cosine, sine)] for b in (cosine, sine)]).T
    cross = np.array([total(fitter.series * a) for a in (cosine, sine)]).T
    sizes = np.linalg.solve(gram + 1e-6 * np.eye(2), cross[..., None])[..., 0]
    hum = Hum(frequency, tuple(sizes[:, 0].tolist()), tuple(sizes[:, 1].tolist()))
    common = Hum(
        frequency, (float(sizes[:, 0].mean()),) * trials, (float(sizes[:, 1].mean()),) * trials
    )
    return fitter.fit([hum]).gain_over(fitter.fit([common])), hum
