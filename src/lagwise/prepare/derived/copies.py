"""Series that repeat another: in other units, shifted, or as its change or moving mean."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from lagwise.arrays import Floats, Ints
from lagwise.io.names import plain, quoted
from lagwise.prepare.derived.rounding import Rounding
from lagwise.prepare.derived.sums import standardised
from lagwise.stats.regression import Regression
from lagwise.stats.windows import Timeline, spread_sample
from lagwise.wording import counted

_PROBE_ROWS = 192
_BLOCK = 512
_ROUNDING = 1e-3  # what a copy may differ by, as a share of the series' usual change
SHIFT_NAME = re.compile(
    r"(?i)(lag(ged)?|shift(ed)?|lead|prev(ious)?|prior|last|next|yesterday|tomorrow|ago)(?![a-z])"
    r"|(?<![a-z])([lf]|t[-+_m]|tminus)\d+(?![a-z])|^[lf][._]|^(?-i:[Ll]ag|[Pp]rev)"
)
_COMPUTED_NAME = re.compile(r"log|ln|diff|delta|ch(an)?g|growth|ret|pct|ma ?\d|roll|avg|mean|cum")
MOST_UNNAMED = 200  # among more series, only those named as computed are tried
_LONGEST = 400  # rows of a shift
_WINDOW = 64  # rows in which suspects are looked for
_FEWEST_CHANGES = 6  # an event or two in each series match at some lag by chance
_TESTED_ROWS, _TESTED_LAGS = 4000, 12
_SEASONS = (1, 4, 7, 12, 24, 52)
_SPANS = (*range(2, 16), 20, 21, 24, 28, 30, 31, 50, 52, 60, 90, 100, 168, 200, 365)
_INVERSES = {
    "the change over 1 row in": "the running total of",
    "the logarithm of": "the exponential of",
}
Formula = Callable[[Floats], Floats]


def find_copies(columns: Sequence[Floats], categorical: Sequence[bool]) -> dict[int, int]:
    """For each column that copies an earlier one, the position of that one.

    Matrix products over a few rows find the suspects, and only those are compared in full.
    """
    copies: dict[int, int] = {}
    seen: dict[bytes, int] = {}
    for position in np.flatnonzero(categorical).tolist():
        pattern = pd.factorize(columns[position])[0].astype(np.int8).tobytes()
        if (original := seen.setdefault(pattern, position)) != position:
            copies[position] = original
    numeric = np.flatnonzero(np.logical_not(categorical)).tolist()
    if len(numeric) < 2 or len(columns[0]) < 8:
        return copies
    for later, earlier in _suspects([columns[position] for position in numeric]):
        copy, original = numeric[later], numeric[earlier]
        if (
            copy not in copies
            and original not in copies
            and is_copy(columns[copy], columns[original])
        ):
            copies[copy] = original
    return copies


def _suspects(columns: Sequence[Floats]) -> Iterator[Ints]:
    """Each (later, earlier) whose bends are in proportion. A bend ignores a shared trend."""
    rows = np.unique(np.linspace(1, len(columns[0]) - 2, _PROBE_ROWS).astype(int))
    bends = _bends(columns, rows)
    # A rare event or a short record may miss every probe, so it gets probes of its own.
    quiet = np.flatnonzero((np.abs(bends) > 0).sum(axis=1) < 4).tolist()
    if quiet:
        extra = [np.flatnonzero(np.abs(np.diff(columns[one], 2)) > 0)[:4] + 1 for one in quiet]
        bends = _bends(columns, np.union1d(rows, np.concatenate(extra)))
    known = (~np.isnan(bends)).astype(np.float32)
    bends = np.nan_to_num(bends)
    bends /= np.maximum(np.abs(bends).max(axis=1, keepdims=True), 1e-300)
    bends = bends.astype(np.float32)
    squares = bends**2
    for start in range(0, len(columns), _BLOCK):
        block, upto = slice(start, start + _BLOCK), slice(start + _BLOCK)
        if known.all():
            sizes = np.outer(squares[block].sum(axis=1), squares[upto].sum(axis=1))
        else:
            sizes = (squares[block] @ known[upto].T) * (known[block] @ squares[upto].T)
        later, earlier = np.nonzero((bends[block] @ bends[upto].T) ** 2 > 0.9999 * sizes)
        yield from np.column_stack([start + later, earlier])[start + later > earlier]


def _bends(columns: Sequence[Floats], rows: Ints) -> Floats:
    around = rows + np.array([[-1], [0], [1]])
    return np.diff([column[around] for column in columns], 2, axis=1)[:, 0]


def is_copy(one: Floats, other: Floats, fewest_changes: int = 3) -> bool:
    """Whether two series are one, in any units, wherever both have values.

    One step, or the two changes of one event, would match any other in the same rows.
    """
    both = ~(np.isnan(one) | np.isnan(other))
    if both.sum() < max(8, min(np.isfinite(one).sum(), np.isfinite(other).sum()) / 2):
        return False
    if np.count_nonzero(np.diff(one[both])) < fewest_changes:
        return False
    x, y = one[both] - one[both].mean(), other[both] - other[both].mean()
    if not (x.any() and y.any()):
        return False
    x, y = x / np.abs(x).max(), y / np.abs(y).max()
    misfit = np.abs(y - x * (x @ y) / (x @ x))
    changes = np.abs(np.diff(y, 2))
    usual = np.median(changes[changes > 1e-12]) if (changes > 1e-12).any() else 0
    return bool(misfit.mean() <= _ROUNDING * usual / 2 and misfit.max() <= 20 * _ROUNDING * usual)


def find_shifts(
    columns: Sequence[Floats], names: Sequence[str], trial: Ints
) -> dict[int, tuple[int, int]]:
    """For each series that repeats another exactly but later, that one and the rows between."""
    rows = _stretch(trial)
    width = min(2 * _WINDOW, len(rows) // 3)
    if width < 5:
        return {}
    changes = np.nan_to_num(np.diff(np.column_stack([one[rows] for one in columns]), axis=0))
    # The ratio of two random sums over a window is its fingerprint, in any units.
    count = len(changes) - width + 1
    sums = np.zeros((2, count, len(changes)))
    places = np.arange(count)[::-1, None] + np.arange(width)
    sums[:, np.arange(count)[:, None], places] = np.random.default_rng(0).normal(size=(2, 1, width))
    prints = np.round(np.arctan2(*(sums @ changes)) % np.pi, 7)
    latest = np.where(prints[0] % np.round(np.pi, 7) > 0, prints[0], np.nan)
    found: dict[int, tuple[int, int]] = {}
    for lag, earlier in zip(*np.nonzero(np.isin(prints[1:], latest)), strict=True):
        lag, earlier = int(lag) + 1, int(earlier)
        same = trial[lag:] == trial[:-lag]
        for later in np.flatnonzero(latest == prints[lag, earlier]).tolist():
            origin = found.get(earlier, (earlier,))[0]
            if later in (earlier, origin) or (later in found and found[later][0] not in found):
                continue
            told = any(SHIFT_NAME.search(names[one]) for one in (earlier, later))
            pair = columns[later][lag:][same], columns[earlier][:-lag][same]
            if is_copy(*pair, 1 if told else _FEWEST_CHANGES):
                found[later] = earlier, lag
    named = np.array([bool(SHIFT_NAME.search(name)) for name in names])
    for own in set(np.flatnonzero(named).tolist()) - {*found, *(one for one, _ in found.values())}:
        found |= _nearly_shifted(changes, own, np.flatnonzero(~named))
    return found


def _nearly_shifted(changes: Floats, own: int, others: Ints) -> dict[int, tuple[int, int]]:
    """A column named as shifted need only match in most rows, since some may have been removed."""
    moving = np.flatnonzero(changes[:, own])
    for lag in range(1, min(_WINDOW, len(changes) // 3)) if len(moving) >= 8 else ():
        for way in (1, -1):
            theirs = changes[np.ix_((moving - way * lag) % len(changes), others)]
            share = (theirs == changes[moving, own, None]).mean(axis=0)
            if len(others) and share.max() > 0.7:
                other = int(others[np.argmax(share)])
                return {own: (other, lag)} if way == 1 else {other: (own, lag)}
    return {}


def stands_in(source: Floats, lag: int, others: Sequence[Floats], timeline: Timeline) -> bool:
    """Whether a copy of `source`, `lag` rows late, could take its place as the cause of another.

    It can if the source acts mainly later than that, by its value or by its size.
    """
    rows = spread_sample(timeline.rows(lag + 1), _TESTED_ROWS)
    depth = int(np.clip(len(rows) // 20, 1, _TESTED_LAGS))

    def past(values: Floats, lags: range) -> Floats:
        return np.nan_to_num(timeline.window(standardised(values[:, None])[0][:, 0], rows, lags))

    near = past(source, range(max(lag - depth, 0), lag + 1))
    far = past(source, range(lag + 1, lag + depth + 1))

    def log_p(own: Floats, tested: Floats, given: Floats) -> float:
        fit = Regression(np.c_[own[:, 1:], given, np.abs(given)], own[:, 0])
        return float(min(fit.test(one).log_p[0] for one in (tested, np.abs(tested))))

    for own in (past(other, range(depth + 1)) for other in others):
        late = log_p(own, far, near)
        if late < np.log(0.01 / len(others)) and late < log_p(own, near, far):
            return True
    return False


def find_filters(
    columns: Sequence[Floats], rounding: Rounding, names: Sequence[str], trial: Ints
) -> dict[int, str]:
    """The description of each series that is another's change, logarithm or moving mean."""
    rows = _stretch(trial)
    width = min(_WINDOW, len(rows) // 2)
    named = np.array([bool(_COMPUTED_NAME.search(plain(name))) for name in names])
    tried = np.flatnonzero(named | (len(names) <= MOST_UNNAMED))
    if width < 12 or not len(tried):
        return {}
    values = np.column_stack([one[rows] for one in columns])
    window = np.arange(width) + len(rows) - width - 15 * (len(rows) > 3 * _WINDOW)
    bends = np.diff(values[window], 2, axis=0)
    # The share of each series' bends that rounding could explain, and so the least fit to expect.
    steps = rounding.steps(np.fmax.reduce(np.abs(values[window])))
    blur = (steps / np.maximum(np.abs(np.nan_to_num(bends)).mean(axis=0), steps)) ** 2
    least = 1 - np.minimum(2 * (blur[:, None] + blur[tried]) + 1e-4, 0.1)
    formulas, made = zip(*_formulas(values, window), strict=True)
    results, found, sources = _unit(bends[:, tried]), dict[int, str](), set[int]()
    for (words, formula), candidates in zip(formulas, _unit(np.array(made)), strict=True):
        for source, place in np.argwhere(np.abs(candidates.T @ results) > least).tolist():
            own = int(tried[place])
            if own == source or {own, source} & found.keys():
                continue
            pair = columns[source], rounding[source], columns[own], rounding[own]
            if not _holds(formula, *pair, trial):
                continue
            # Of a series and its change, or its logarithm, the one added later was computed.
            later = named[source] > named[own] or (source > own and not named[own])
            if later and words in _INVERSES and source not in sources:
                found[source] = f"{_INVERSES[words]} {quoted(names[own])}"
            else:
                found[own] = f"{words} {quoted(names[source])}"
                sources.add(source)
    return found


def _stretch(trial: Ints) -> Ints:
    """Rows of the longest trial, short of its end, where a series moved forward is empty."""
    rows = np.flatnonzero(trial == np.argmax(np.bincount(trial)))
    return rows[: len(rows) - len(rows) // 8][-_LONGEST - 2 * _WINDOW :]


def _formulas(values: Floats, window: Ints) -> Iterator[tuple[tuple[str, Formula], Floats]]:
    """Each formula with its words, and the second differences that it gives in the window."""
    logs, changes = _log(values), np.diff(values, axis=0, append=np.nan)
    yield ("the logarithm of", _log), np.diff(logs[window], 2, axis=0)
    for lag in (lag for lag in _SEASONS if lag <= window[0]):
        over, growth = f"over {counted(lag, 'row')} in", logs[window] - logs[window - lag]
        for words, formula, made in (
            ("change", partial(_change, lag=lag), values[window] - values[window - lag]),
            ("growth", partial(_growth, lag=lag, logs=True), growth),
            ("growth", partial(_growth, lag=lag, logs=False), np.exp(growth.clip(max=99))),
        ):
            yield (f"the {words} {over}", formula), np.diff(made, 2, axis=0)
    for span in (span for span in _SPANS if span <= window[0]):
        for ahead in {0, (span - 1) // 2 * (span <= 31)}:
            words = f"a {'centred' if ahead else 'moving'} mean or sum over {span} rows of"
            ends = np.minimum(window[1:-1] + ahead, len(values) - 1)
            formula = partial(_moving, span=span, ahead=ahead)
            yield (words, formula), changes[ends] - changes[ends - span]


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


def _change(values: Floats, lag: int) -> Floats:
    return pd.Series(values).diff(lag).to_numpy()


def _growth(values: Floats, lag: int, logs: bool) -> Floats:
    growth = _change(_log(values), lag)
    return growth if logs else np.exp(growth.clip(max=99))


def _moving(values: Floats, span: int, ahead: int) -> Floats:
    return pd.Series(values).rolling(span).mean().shift(-ahead).to_numpy()


def _unit(values: Floats) -> Floats:
    """Each column at length 1, with gaps as zeros."""
    values = np.where(np.isnan(values), 0, values)
    values /= np.maximum(np.abs(values).max(axis=-2, keepdims=True), 1e-300)
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=-2, keepdims=True), 1e-300))


def _holds(
    formula: Formula, source: Floats, coarse: Rounding, own: Floats, rounding: Rounding, trial: Ints
) -> bool:
    """Whether the formula gives the series in every row, in some units and within rounding."""
    cuts = np.flatnonzero(np.diff(trial)) + 1
    signs = np.random.default_rng(0).choice([-1, 1], len(source))
    moved = source + signs * coarse.steps(source) / 2
    made, shaken = (
        np.concatenate([formula(part) for part in np.split(x, cuts)]) for x in (source, moved)
    )
    both = np.isfinite(made + own + shaken)
    if both.sum() < max(12, np.isfinite(own).sum() / 2) or not np.ptp(made[both]):
        return False
    x, y = made[both] - made[both].mean(), own[both] - own[both].mean()
    slope = (x @ y) / (x @ x)
    misfit, usual = np.abs(y - slope * x), np.std(np.diff(y, 2))
    bound = rounding.steps(own[both]) + 2 * abs(slope) * np.abs(shaken - made)[both].max()
    if len(np.unique(y)) < 8:  # one spike fits any other
        return False
    return bool(np.all(misfit <= bound + 1e-4 * usual) and np.std(y - slope * x) < 0.15 * usual)
