"""The statistics from which the judge reads a pair's direction.

Each is measured for both orders of the pair, and none depends on a series' sign, scale or offset.
A gain is the fall in the log of the error variance that some regressors bring (Geweke, 1982).
"""

from collections.abc import Callable, Sequence
from itertools import chain, combinations_with_replacement
from math import asinh, copysign, log, log1p, sqrt, tanh

import numpy as np
from scipy import sparse

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.lag_blocks import FAMILIES, TransferTest
from lagwise.stats.nested import NestedRegressions, standard
from lagwise.structure.profiles import (
    DEPTH,
    Lags,
    Profile,
    correlations,
    mean,
    negentropy,
    third_cumulants,
)

_NEAR, _SEARCHED, _FARTHEST = 3, 6, 60
_MOST_NEIGHBOURS, _MOST_PARTNERS, _MOST_DRIVERS = 3, 10, 2
_SPANS = (3, 10, 30, 100)
_ORDERS = (0, 1), (1, 0)

# Some features with the first series as the cause, and the same with the second.
Both = list[list[float]]


def pair_features(
    profiles: Sequence[Profile],
    pairs: Ints,
    transfer: Callable[[int, int], TransferTest | None],
    drivers: Sequence[Floats] = (),
    *,
    driven: Bools | None = None,
    farthest: int = 0,
    first: int = 0,
) -> Floats:
    """(pairs, 2, features): of the first as the cause, and of the second as the cause.

    `pairs` are positions in `profiles`, and also the graph in which a pair has its neighbours.
    Those before the `first` are only that. `transfer(cause, effect)` tests two of those positions.
    `drivers` are the courses of hidden drivers, which act on the (drivers, profiles) `driven`, or
    on all. `farthest` is the longest lag to look at.
    """
    lags, count = profiles[0].lags, len(profiles)
    ties = np.array([_tie(profiles[a], profiles[b]) for a, b in pairs.tolist()])
    strengths, alike = (
        sparse.csr_array(
            (np.tile(one, 2), (pairs.T.ravel(), pairs.T[::-1].ravel())), (count, count)
        )
        for one in ties.T
    )
    common = _common_cumulants(profiles, alike)
    near = [
        dict(zip(strengths.indices[a:b].tolist(), strengths.data[a:b], strict=True))
        for a, b in zip(strengths.indptr, strengths.indptr[1:], strict=False)
    ]
    found = []
    for ends in pairs[first:].tolist():
        two = [profiles[k] for k in ends]
        pasts = _observed(lags, *two)
        others = _neighbours(near, *ends)
        given = [profiles[k].adjusted for k in others]
        partners = [
            [profiles[k].adjusted for k in _partners(near, a, b)] for a, b in (ends, ends[::-1])
        ]
        acting = [one for k, one in enumerate(drivers) if driven is None or driven[k, ends].any()]
        touches = [[k in near[end] for k in others] for end in ends]
        parts = [
            [one.statistics.tolist() for one in two],
            _timing(two, pasts),
            _cross_correlations(two, max(farthest, _FARTHEST)),
            _phases(two, pasts),
            _curves(two, pasts),
            _third_moments(two, pasts, common[ends]),
            _given_others(two, pasts[: _NEAR + 1], given, touches, acting[:_MOST_DRIVERS]),
            _best_terms(two, pasts, partners),
            _transfers([transfer(ends[a], ends[b]) for a, b in _ORDERS], pasts.shape[1]),
            [_standing(near, ends[a], ends[b], pasts.shape[1]) for a, b in _ORDERS],
        ]
        found.append([list(chain(*order)) for order in zip(*parts, strict=True)])
    return np.nan_to_num(np.array(found, dtype=np.float32), posinf=0.0, neginf=0.0)


def _observed(lags: Lags, first: Profile, second: Profile) -> Ints:
    """The pasts of the wanted rows at which both were read, and the row before if gaps allow."""
    both, pasts = first.seen & second.seen, lags.pasts
    if (wanted := lags.timeline.wanted[pasts[0]]).any() and not wanted.all():
        pasts = pasts[:, wanted]
    for lag in range(0 if both.all() else 2):
        kept = both[pasts[lag]]
        pasts = pasts[:, kept] if kept.sum() > max(len(kept) * lag / 3, 2 * DEPTH) else pasts
    return pasts


def _tie(first: Profile, second: Profile) -> tuple[float, float]:
    """How strongly two series' shocks go together over a few lags, and their correlation."""
    a, b, rows = first.shocks, second.shocks, len(first.shocks)
    lagged = sum((a[k:] @ b[:-k]) ** 2 + (b[k:] @ a[:-k]) ** 2 for k in range(1, _NEAR + 1))
    return float(((a @ b) ** 2 + lagged) / rows**2 + 1e-9), float(
        first.adjusted @ second.adjusted / rows
    )


def _neighbours(near: list[dict[int, float]], a: int, b: int) -> list[int]:
    """The series next to either end, first those that are strongly tied to both."""

    def closeness(k: int) -> float:
        return np.sqrt(near[a].get(k, 0.0)) + np.sqrt(near[b].get(k, 0.0))

    return sorted((near[a].keys() | near[b].keys()) - {a, b}, key=closeness)[::-1][
        :_MOST_NEIGHBOURS
    ]


def _partners(near: list[dict[int, float]], cause: int, effect: int) -> list[int]:
    """The effect's other neighbours, of which one may act only together with the cause."""
    return sorted(near[effect].keys() - {cause}, key=near[effect].__getitem__)[-_MOST_PARTNERS:]


def _standing(near: list[dict[int, float]], a: int, b: int, rows: int) -> list[float]:
    """The pair's strength, against that of the first's other links and of the best detour."""
    own, others = near[a][b], [size for k, size in near[a].items() if k != b]
    detour = max((min(size, near[b].get(k, 0.0)) for k, size in near[a].items()), default=0.0)
    rivals = np.log1p(np.array([max(others, default=0.0), detour]) / own)
    return [np.log(rows), np.log(own), *rivals, np.log1p(min(len(others), 4))]


def _common_cumulants(profiles: Sequence[Profile], alike: sparse.csr_array) -> Floats:
    """Each series' cumulants, pooled with those of the series around it, turned to its own sign.

    A short series shows its own poorly, and the series of one table are often of one kind.
    """
    own = np.array([profile.cumulants for profile in profiles])
    spread = (4 * alike).tanh() + sparse.eye_array(len(own)) / 2
    pooled, weights = own.reshape(len(own), -1), np.ones(len(own))
    for _ in range(4):
        pooled, weights = spread @ pooled, abs(spread) @ weights
    return np.asarray((pooled / weights[:, None]).reshape(own.shape))


def _timing(two: list[Profile], pasts: Ints) -> Both:
    """Granger's and Sims' (1972) regressions: forwards and backwards, on ranks, and on means."""
    fits = NestedRegressions(*(one.adjusted[pasts] for one in two))
    views = [
        [one.scores[pasts[: _NEAR + 1]] for one in two],
        [one.raw[pasts[: _NEAR + 1]] for one in two],
    ]
    for span in _SPANS[:3]:
        means = [_past_means(one.adjusted, span) for one in two]
        views.append(
            [one[np.maximum(pasts[0, ::span] - span * np.arange(3)[:, None], 0)] for one in means]
        )
    others, found = [NestedRegressions(*view) for view in views], []
    for a, b in _ORDERS:
        x, y = (range(k * (DEPTH + 1), (k + 1) * (DEPTH + 1)) for k in (a, b))
        parts = []
        for depth in (1, _NEAR, DEPTH):
            parts.append(fits.evidence(y[0], y[1 : depth + 1], x[1 : depth + 1], x[:1]))
            parts.append(fits.evidence(y[depth], y[:depth], x[:depth]))
        parts.append(fits.evidence(y[0], [*y[1:], x[0]], x[1:2], x[2:4], x[4:]))
        parts.append(fits.evidence(y[0], [], x[:1], x[1:2], x[2:], y[1:2], y[2:]))
        parts.append(fits.evidence(y[2], [*y[3:], *x[2:]], x[1:2], x[:1]))
        parts.append(fits.evidence(y[_NEAR], x[_NEAR:], x[:_NEAR]))
        # The slopes of the present and the last two steps tell a filter from a noisy copy.
        slopes = fits.slopes(y[0], [x[0], x[1], x[2], y[1], y[2]])
        lead = slopes[:3] / (np.linalg.norm(slopes[:3]) + 1e-9)
        parts.append([*lead[0] * lead, lead[1] * lead[2], *np.arcsinh(slopes[3:])])
        for fit in others:
            width = len(fit.gram) // 2
            x, y = (range(k * width, (k + 1) * width) for k in (a, b))
            parts.append(fit.evidence(y[0], y[1:], x[1:], x[:1]))
        found.append(list(chain(*parts)))
    return found


def _past_means(values: Floats, span: int) -> Floats:
    """The mean of each row and the `span` - 1 before it, along the last axis."""
    sums = np.cumsum(values, axis=-1, dtype=float)
    sums[..., span:] = sums[..., span:] - sums[..., :-span]
    return np.asarray(sums / np.minimum(np.arange(1, sums.shape[-1] + 1), span))


def _cross_correlations(two: list[Profile], farthest: int) -> Both:
    """Of the shocks, and of the size of one's shocks with the other's, near and far."""
    rows = len(two[0].shocks)
    farthest = max(min(farthest, rows // 3), 2 * _NEAR)
    views = np.array([view for one in two for view in (one.shocks, standard(np.abs(one.shocks)))])
    length = -(-(rows + farthest) // 256) * 256
    wanted = two[0].lags.timeline.wanted
    earlier = np.fft.rfft(views, length)
    later = earlier if wanted.all() else np.fft.rfft(views * wanted, length)
    # For each order: shock to shock, size to shock, and size to size.
    crosses = np.fft.irfft(earlier[[0, 1, 1, 2, 3, 3]].conj() * later[[2, 2, 3, 0, 0, 1]], length)
    crosses = crosses[:, : farthest + 1].reshape(2, 3, -1) / sqrt(max(wanted.sum(), 1))
    around = np.append(crosses[0, 0], crosses[1, 0, 1:])
    turned, found = np.tanh(3 * (around @ np.abs(around) ** 3) / (np.sum(around**4) + 1e-9)), []
    for signed, size, both in crosses:
        peak = np.abs(signed[1:]).argmax() + 1
        found.append(
            [
                *np.arcsinh(turned * signed[:5] / 2),
                *np.log1p([signed[peak] ** 2, peak, mean(signed[_NEAR + 1 :] ** 2)]),
                np.arcsinh(turned * signed[1 : 4 * _NEAR].sum() / 6),
                *np.log1p([size[0] ** 2, np.max(size[1:] ** 2)]),
                *np.arcsinh([both[0], both[1], both[2:6].sum() / 2]),
            ]
        )
    return found


def _phases(two: list[Profile], pasts: Ints) -> Both:
    """Whether the two seasons go together, and by what angle the cause's comes first."""
    levels = [one.pattern[pasts[0]] + one.pattern[pasts[1]] for one in two]
    changes = [one.pattern[pasts[0]] - one.pattern[pasts[1]] for one in two]
    r = correlations(np.array(levels + changes)).tolist()
    turned, ahead = tanh(4 * r[0][1]), (r[0][3] - r[1][2]) / 2
    return [[abs(r[0][1]), turned * r[2][3], side * turned * ahead] for side in (1, -1)]


def _curves(two: list[Profile], pasts: Ints) -> Both:
    """What curves and slow means of the cause add, and whether what they leave is independent."""
    now, blocks = pasts[0], []
    for one in two:
        spline = one.spline
        sums = np.cumsum(spline[[0, 2, 4]], axis=1, dtype=float)
        latest = sums.take(pasts[1], 1)
        slow = [(latest - sums.take(pasts[1] - span, 1, mode="clip")) / span for span in _SPANS]
        blocks += [*(spline.take(rows, 1) for rows in pasts[:3]), *slow, one.raw[pasts[3:6]]]
    fits, found = NestedRegressions(*blocks), []
    width = len(fits.gram) // 2
    for a, b in _ORDERS:
        x, y = (range(k * width, (k + 1) * width) for k in (a, b))
        own = [*y[6:13], *y[18:30:3], *y[30:]]
        lines, lagged_bends = [x[6], x[12], *x[30:]], [*x[7:12], *x[13:18]]
        slow_lines, slow_bends = x[18:30:3], [*x[19:30:3], *x[20:30:3]]
        errors, shocks = fits.errors((y[0], x[:6]), (y[0], [*own, *x])), two[a].shocks[now]
        spread = NestedRegressions(np.abs(errors), fits.variables[x[0] : x[6]])
        earlier = np.roll(errors[0], 1)
        r = correlations(np.array([errors[0], earlier, np.abs(errors[1]), shocks, np.abs(shocks)]))
        found.append(
            [
                *fits.evidence(
                    y[0], own, lines, slow_lines, lagged_bends, slow_bends, x[:1], x[1:6]
                ),
                *fits.evidence(y[0], own, x[:1], x[1:6], x[6:18], x[18:30]),
                *fits.evidence(y[0], [], x[:1], x[1:6], x[6:]),
                *fits.evidence(y[0], [*x, y[6], y[12]], y[7:12]),
                *fits.evidence(y[5], [], x[:6]),
                *(spread.evidence(k, [], range(2, 8))[0] for k in (0, 1)),
                *np.log(negentropy(errors)),
                np.log(1.001 - r[0, 1]),
                *(r[2, 4], abs(r[2, 3]), abs(r[1, 3])),
            ]
        )
    return found


def _transfers(tests: list[TransferTest | None], rows: int) -> Both:
    """How much each family of lag blocks explains, against the best of them in either order."""
    none = np.zeros(len(FAMILIES))
    gains = np.array([none if test is None else test.gains for test in tests]) + 3 / rows
    found = []
    for test, own, other in zip(tests, gains, gains[::-1], strict=True):
        evidence = np.r_[none, 0] if test is None else -np.r_[test.log_ps, test.log_p]
        reach = 0.0 if test is None else test.block.reach
        ratios = np.r_[own / own.max(), own.max() / other.max(), own[0] / other[0], own.max()]
        found.append([*np.log(ratios), *np.log1p(evidence), log1p(reach), test is None])
    return found


def _third_moments(two: list[Profile], pasts: Ints, common: Floats) -> Both:
    """How much of the cause's pattern of skewness passes to the effect.

    If y = r x + e, a third cumulant of x keeps the share r when one x in it is replaced by y, and
    r² when two are (Hyvärinen and Smith, 2013).
    """
    found: Both = [[], []]
    root = sqrt(pasts.shape[1])
    for view, both in enumerate(([one.adjusted for one in two], [one.shocks for one in two])):
        sign = 1 if both[0] @ both[1] >= 0 else -1
        # They are first made uncorrelated, in the way that favours neither.
        total, gap = standard(np.array([both[0] + sign * both[1], both[0] - sign * both[1]]))
        apart = [(one / sqrt(2))[pasts[:6]] for one in (total + gap, total - gap)]
        independence = _independence(standard(np.array(both).take(pasts[0], 1)))
        for a, b in _ORDERS:
            u, v = apart[a], apart[b]
            mixed = third_cumulants(v, u, u) + third_cumulants(u, v, u) + third_cumulants(u, u, v)
            mixed *= sign if a else 1
            for pattern in (two[a].cumulants[view], common[a, view]):
                size = sqrt(pattern[1:] @ pattern[1:]) + 1e-9
                along, plain = (
                    mixed[1:] @ pattern[1:] / size,
                    mixed[0] * tanh(pattern[0] * root / 4),
                )
                found[a] += [asinh(one * root / 6) for one in (along, plain, abs(pattern[0]), size)]
            found[a] += independence[a]
    return found


def _independence(pair: Floats) -> Both:
    """Whether each of two z-scored series is independent of what it leaves of the other."""
    root, r = sqrt(pair.shape[1]), min(max(float(pair[0] @ pair[1]) / pair.shape[1], -1), 1)
    four = np.concatenate([pair, standard(pair[::-1] - r * pair)])
    sizes = negentropy(four)
    ratio = sizes @ [1, -1, 1, -1] / sqrt(sizes.sum())
    c, found = (
        correlations(np.concatenate([four, np.abs(four), np.tanh(2 * pair) - 0.8 * pair])),
        [],
    )
    for k in (0, 1):
        moments = (
            ratio * (1 - 2 * k),
            c[4 + k, 6 + k],
            abs(c[4 + k, 2 + k]),
            abs(c[k, 6 + k]),
            copysign(1, r) * c[8 + k, 2 + k],
        )
        found.append(
            [*(asinh(one * root / 2) for one in moments), log(sizes[2 + k]), log(1.0001 - r * r)]
        )
    return found


def _given_others(
    two: list[Profile],
    pasts: Ints,
    others: list[Floats],
    touches: list[list[bool]],
    drivers: Sequence[Floats],
) -> Both:
    """The pair given its neighbours and any hidden drivers, and the colliders that it is in."""
    width, series = len(pasts), [*(one.adjusted for one in two), *others, *drivers]
    windows = np.vstack([one[pasts] for one in series])
    factors = list(combinations_with_replacement(range(2 + len(others)), 2))
    products = np.array([windows[i * width + 1] * windows[j * width + 1] for i, j in factors])
    fits, found = NestedRegressions(windows, products), []
    place = [range(k * width, (k + 1) * width) for k in range(len(series))]
    near, hidden = place[2 : 2 + len(others)], [k for one in place[2 + len(others) :] for k in one]
    past, present = [*hidden, *(k for one in near for k in one[1:])], [one[0] for one in near]
    lagged = [*past, *place[0][1:], *place[1][1:]]
    errors = fits.errors(
        *((x[0], given) for given in (lagged, lagged + present) for x in place[:2])
    )
    independence = _independence(errors[:2]), _independence(errors[2:])

    def dependence(x: range, y: range, given: Sequence[int]) -> float:
        ahead = fits.gains(y[0], [*given, *y[1:]], x)[0]
        return log1p(fits.rows * (ahead + fits.gains(x[0], [*given, *x[1:]], y[1:])[0]) / 7)

    least = min(dependence(place[0], place[1], [*hidden, *one]) for one in [range(0), *near])
    for a, b in _ORDERS:
        x, y = place[a], place[b]
        with_cause = [len(windows) + k for k, pair in enumerate(factors) if a in pair]
        without = [len(windows) + k for k, pair in enumerate(factors) if a not in pair]
        # Given the effect, the cause grows dependent on the effect's other causes.
        colliders = [
            dependence(x, one, [*hidden, *y]) - dependence(x, one, hidden)
            for one, touch in zip(near, touches[b], strict=True)
            if touch
        ]
        instant = [
            fits.evidence(x[0], [*lagged, y[0]], one[:1])[0]
            - fits.evidence(x[0], lagged, one[:1])[0]
            for one, touch in zip(near, touches[b], strict=True)
            if touch
        ]
        found.append(
            [
                *fits.evidence(y[0], [*y[1:], *past], x[1:], x[:1]),
                *fits.evidence(y[0], [*y[1:], *past, *present], x[1:], x[:1]),
                *fits.evidence(y[0], [*y[1:], *past, *without], x[1:2], x[2:], with_cause),
                *fits.evidence(y[0], [*y[1:], *x], past, present),
                # The effect's other causes and its own past are news to it, not to the cause.
                *fits.evidence(x[0], [*x[1:], y[0]], y[1:], past),
                *independence[0][a][:3],
                *independence[1][a][:3],
                *[max(colliders, default=0), min(colliders, default=0)],
                *[max(instant, default=0), min(instant, default=0)],
                *[least, len(drivers) > 0, len(others)],
            ]
        )
    return found


def _best_terms(two: list[Profile], pasts: Ints, partners: list[list[Floats]]) -> Both:
    """The χ² of the cause's best single lag, bend and product on the effect's shocks."""
    found, lagged = [], pasts[1 : _SEARCHED + 1]
    for a, b in _ORDERS:
        cause, shocks = two[a].adjusted[lagged], two[b].shocks[pasts[0]]
        singles = np.concatenate([cause, np.tanh(2 * cause), np.abs(cause), cause * cause])
        singles -= singles.mean(axis=1, keepdims=True)
        factors = np.concatenate([one[lagged] for one in (two[b].adjusted, *partners[a])])
        scores, noise = cause * shocks, shocks * shocks
        alone = (singles @ shocks) ** 2 / ((singles * singles) @ noise + 1e-6)
        paired = (scores @ factors.T) ** 2 / ((scores * scores) @ (factors * factors).T + 1e-6)
        best = [*alone.reshape(2, -1).max(axis=1), paired[:, :_SEARCHED].max(), paired.max()]
        found.append([*np.log1p(best), log1p(len(partners[a]))])
    return found
