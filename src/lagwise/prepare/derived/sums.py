"""Series that are a sum, mean, difference, product or ratio of others in the same row.

A formula must hold in every row to within the rounding of its terms. A real near-sum, such as a
river below a confluence, has noise of its own and does not.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.io.names import plain, quoted
from lagwise.prepare.derived.rounding import Rounding

_RESULT = re.compile(
    r"\b(totals?|sum|mean|avg|average|net|diff\w*|spread|ratio|per|share|all|overall|combined)\b"
)
_MOST_AT_ONCE = 1000  # series in one matrix; past that, each is searched among its neighbours
_FEW_TERMS = 12  # with free weights; many series fit a smooth one by chance
_FLOOR = 1e-4  # the least error of any series, as a share of its usual change


@dataclass(frozen=True)
class _Terms:
    """The series, or their logarithms, and their changes at a few rows."""

    columns: Sequence[Floats]
    rounding: Rounding
    logs: bool
    changes: Floats
    noise: Floats  # the variance that rounding gives each column of changes

    def whole(self, position: int) -> tuple[Floats, Floats]:
        """A series, and the most by which rounding moved each value."""
        values = self.columns[position]
        errors = self.rounding[position].steps(values) / 2
        return (np.log(values), errors / values) if self.logs else (values, errors)


def find_sums(
    columns: Sequence[Floats], rounding: Rounding, names: Sequence[str]
) -> dict[int, str]:
    """The formula of each series that others determine."""
    found: dict[int, str] = {}
    for logs in (False, True):
        usable = [p for p, one in enumerate(columns) if p not in found]
        usable = [p for p in usable if not logs or not (columns[p] <= 0).any()]
        if len(usable) < 3 or len(columns[0]) < 12:
            break
        terms = _terms([columns[p] for p in usable], rounding[usable], logs)
        labels, dropped = [names[p] for p in usable], dict[int, Floats]()
        for block in _blocks(terms):
            block = block[~np.isin(block, list(dropped))]
            for members, weights, offset in _identities(terms, block, dropped):
                own = _result_of(terms, members, weights, labels)
                recipe = np.zeros(len(usable) + 1)  # a weight for each series, and a constant
                recipe[[*members, -1]] = np.append(-weights, offset) / weights[own]
                for earlier in dropped.values():  # every formula is in the series that stay
                    earlier += earlier[members[own]] * recipe
                recipe[members[own]] = 0
                dropped[members[own]] = recipe
        found |= {usable[one]: _formula(recipe, labels, logs) for one, recipe in dropped.items()}
    return found


def _terms(columns: Sequence[Floats], rounding: Rounding, logs: bool) -> _Terms:
    """Changes over several rows: free of a shared trend, and larger than the rounding."""
    span = min(len(columns[0]) // 10, 20)
    count = max(400, 4 * min(len(columns), _MOST_AT_ONCE // 2))
    rows = np.unique(np.linspace(0, len(columns[0]) - span - 1, count).astype(int))
    start, end = (np.column_stack([one[rows + n] for one in columns]) for n in (0, span))
    some = start[:: len(start) // 200 + 1]
    errors = np.where(np.isnan(some), 0, rounding.steps(some) / (some if logs else 1))
    noise = (errors**2).sum(axis=0) / np.maximum(np.isfinite(some).sum(axis=0), 1) / 6
    changes = np.log(end / start) if logs else end - start
    return _Terms(columns, rounding, logs, changes, noise)


def standardised(changes: Floats) -> tuple[Floats, Floats]:
    """With gaps as zeros, and each column's standard deviation."""
    known = np.maximum(np.isfinite(changes).sum(axis=0), 1)
    centred = np.nan_to_num(changes - np.nansum(changes, axis=0) / known)
    size = np.maximum(np.abs(centred).max(axis=0), 1e-150)
    spread = np.maximum(np.sqrt(((centred / size) ** 2).sum(axis=0) / known) * size, 1e-150)
    return centred / spread, spread


def _blocks(terms: _Terms) -> Iterator[Ints]:
    """Sets of series with enough rows in common: as many as can be, then each with its like."""
    changes, gaps = terms.changes, np.isnan(terms.changes)
    order = np.argsort(gaps.sum(axis=0), kind="stable")[:_MOST_AT_ONCE]
    complete = (~np.logical_or.accumulate(gaps[:, order], axis=1)).sum(axis=0)
    count = int(np.sum(complete >= 1.5 * np.arange(len(order)) + 6))
    if 2 * count >= changes.shape[1]:
        yield np.sort(order[:count])
    if count < changes.shape[1]:
        # Differences again, since slow series resemble each other by chance.
        bends, spread = standardised(np.diff(changes[:400], axis=0))
        noise = 2 * terms.noise / spread**2 + 2 * gaps.mean(axis=0) + 1e-3
        scaled = bends.T.astype(np.float32)
        scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-30)
        size = min(_FEW_TERMS, len(scaled), len(changes) // 3)
        for start in range(0, len(scaled), 500):
            shared = (scaled[start : start + 500] @ scaled.T) ** 2
            nearest = np.argpartition(-shared, size - 1, axis=1)[:, :size]
            grams = scaled[nearest] @ scaled[nearest].mT + 1e-4 * np.eye(size)
            left = 1 / np.linalg.inv(grams).diagonal(axis1=1, axis2=2).max(axis=1)
            yield from np.sort(nearest[left < np.minimum(2 * noise[nearest].sum(axis=1), 0.4)])


def _identities(
    terms: _Terms, block: Ints, dropped: dict[int, Floats]
) -> Iterator[tuple[Ints, Floats, float]]:
    """Series whose weighted sum is constant. The caller adds one of each to `dropped`."""
    changes = terms.changes[:, block]
    changes = changes[np.isfinite(changes).all(axis=1)]
    if len(changes) < 1.5 * len(block) + 4 or len(block) < 3:
        return
    scaled, spread = standardised(changes)
    gram = scaled.T @ scaled / len(scaled) + _FLOOR**2 / 100 * np.eye(len(block))
    noise = np.minimum(terms.noise[block] / spread**2, 1) + _FLOOR**2
    live, tried = np.flatnonzero(scaled.any(axis=0)), set[int]()
    while len(live := live[_suspects(gram[np.ix_(live, live)], noise[live])]) > 2:
        for own in [one for one in live[::-1].tolist() if one not in tried]:
            tried.add(own)
            parts, weights, left = _explain(gram, noise, own, live[live != own])
            members = block[[own, *parts]]
            weights = weights * spread[own] / spread[parts]
            if len(parts) > 1 and (exact := _verified(terms, members, weights, left)):
                yield members, *exact
                break
        else:
            return
        live = live[~np.isin(block[live], list(dropped))]


def _suspects(gram: Floats, noise: Floats) -> np.ndarray:
    """The series that the others fit about as closely as rounding allows."""
    precision = np.linalg.inv(gram)
    own = np.diag(precision)
    return np.asarray(1 / own < np.minimum(2 * (precision**2 @ noise) / own**2, 0.7))


def _explain(gram: Floats, noise: Floats, own: int, others: Ints) -> tuple[Ints, Floats, float]:
    """The few series that fit one best, their weights, and the share of its variance left."""
    places = np.append(others, own)
    rest, chosen = gram[np.ix_(places, places)], list[int]()
    while len(chosen) < len(others) and rest[-1, -1] > noise[own]:
        gains = rest[-1, :-1] ** 2 / np.maximum(np.diag(rest)[:-1], 1e-12)
        gains[chosen] = -1
        chosen.append(best := int(np.argmax(gains)))
        rest = rest - np.outer(rest[best], rest[best] / max(rest[best, best], 1e-12))
    parts = np.sort(others[chosen])
    while len(parts):
        inverse = np.linalg.inv(gram[np.ix_(parts, parts)])
        weights = inverse @ gram[parts, own]
        left = max(gram[own, own] - weights @ gram[parts, own], _FLOOR**2)
        losses = weights**2 / np.diag(inverse)
        if losses.min() > left / 4:
            return parts, weights, left
        parts = np.delete(parts, np.argmin(losses))
    return parts, np.zeros(0), 1.0


def _verified(
    terms: _Terms, members: Ints, fitted: Floats, left: float
) -> tuple[Floats, float] | None:
    """The weights of all members and their constant sum, if the simplest such hold in every row."""
    fitted = np.append(1, -fitted)
    ratios = np.abs(fitted) / np.median(np.abs(fitted))
    count = len(members) - 1
    mean = np.where(np.arange(count + 1) == np.argmax(ratios), count, 1)
    candidates = [np.sign(fitted) * sizes for sizes in (1, mean)][: 1 if terms.logs else 2]
    if not terms.logs and count < _FEW_TERMS and left < 1e-3:
        candidates += [np.array([float(f"{weight:.2g}") for weight in fitted]), fitted]
    values, errors = map(np.column_stack, zip(*map(terms.whole, members), strict=True))
    complete = np.isfinite(values).all(axis=1)
    values, errors = values[complete], errors[complete]
    spread = standardised(terms.changes[:, members])[1]
    counts = (terms.rounding.grid[members] >= 1) & (errors[0] > spread / 10)
    for weights in candidates:
        # Small counts are exact. Only their mean has been rounded.
        exact = counts & (np.abs(weights) == np.abs(weights).min())
        bound = np.where(exact, 0, errors) @ np.abs(weights) + _FLOOR * spread @ np.abs(weights)
        total, slack = values @ weights, 1.5 if weights is fitted else 1.001
        for offset in (0.0, float(np.mean(total))):
            if np.all(np.abs(total - offset) <= slack * bound):
                return weights, offset
    return None


def _result_of(terms: _Terms, members: Ints, weights: Floats, names: Sequence[str]) -> int:
    """Which member was computed: by its name, else the one that leaves the rest least alike."""
    named = np.array([bool(_RESULT.search(plain(names[one]))) for one in members])
    signed = np.array([(terms.columns[one] < 0).any() for one in members])
    last = int(np.argmax(members))
    if not named.any() and signed[last] and np.sum(~signed) > 1:
        return last  # a difference of amounts
    sizes = np.abs(weights) * standardised(terms.changes[:, members])[1]
    if np.sum(np.abs(weights) > 1.5 * np.abs(weights).min()) == 1 and len(set(abs(weights))) == 2:
        sizes = np.abs(weights)  # a mean
    return int(np.argmax(sizes * (named if named.any() else 1)))


def _formula(recipe: Floats, names: Sequence[str], logs: bool) -> str:
    parts = [*np.flatnonzero(recipe[:-1] > 1e-12), *np.flatnonzero(recipe[:-1] < -1e-12)]
    is_mean = not logs and np.allclose(recipe[parts], 1 / len(parts))
    text = "1" if logs and recipe[parts].max() < 0 else ""
    for part in parts[:_FEW_TERMS]:
        size = 1 if is_mean else abs(recipe[part])
        sign = ("×/" if logs else "+-")[int(recipe[part] < 0)]
        text += (
            f" {sign} {'' if np.isclose(size, 1, 5e-3) else f'{size:.3g} × '}{quoted(names[part])}"
        )
    text = text.lstrip(" +×") + (" ..." if len(parts) > _FEW_TERMS else "")
    text = f"({text}) / {len(parts)}" if is_mean else text
    if not (offset := recipe[-1]):
        return text
    if logs:
        return f"{text} × {np.exp(offset):.3g}"
    return f"{text} {'+-'[int(offset < 0)]} {abs(offset):.4g}"
