"""Whether a sequence of noisy estimates has changed, and where.

`estimates` and `weights` are (segments, components). Each estimate is taken for normal and
independent of the rest, with variance 1 / weight. A weight of 0 marks one that is unknown.
"""

import numpy as np
from scipy import special

from lagwise.arrays import Floats, Ints

# The level is shared between three kinds of change: one step, one episode, and any other.
_SHARES = (0.4, 0.25, 0.35)
_MOST_LEVELS = 4
_ROUNDS = 8


def change_p_value(estimates: Floats, weights: Floats) -> Floats:
    """The p-value of "every segment has the same true values". Leading axes are separate tests.

    It is a Bonferroni bound over Cochran's Q, and over each stretch against the rest.
    """
    count = estimates.shape[-2]
    starts, stops = _stretches(count)
    gains, dimensions = _split_gains(estimates, weights, starts, stops)
    bounds = [evenness_p_value(estimates, weights) / _SHARES[2]]
    for share, kind in zip(_SHARES, (starts == 0, starts > 0), strict=False):
        if kind.any():
            tail = special.chdtrc(np.maximum(dimensions, 1), gains[..., kind].max(axis=-1))
            bounds.append(tail * kind.sum() / share)
    return np.asarray(np.minimum(np.min(bounds, axis=0), 1.0))


def evenness_p_value(estimates: Floats, weights: Floats) -> Floats:
    """Cochran's Q: the same hypothesis, for segments or trials whose order means nothing."""
    excess = estimates - mean_level(estimates, weights)[..., None, :]
    spread = (weights * excess**2).sum((-2, -1))
    freedom = np.maximum(np.count_nonzero(weights, axis=-2) - 1, 0).sum(axis=-1)
    return np.where(freedom > 0, special.chdtrc(np.maximum(freedom, 1), spread), 1.0)


def mean_level(estimates: Floats, weights: Floats) -> Floats:
    return np.asarray((weights * estimates).sum(axis=-2) / np.maximum(weights.sum(axis=-2), 1e-300))


def find_levels(estimates: Floats, weights: Floats) -> Ints:
    """Which of two to four recurring levels each segment is at, given that something changed.

    The levels follow a Markov chain, fitted by Viterbi training. A level that recurs is known
    from its other visits, which dates a brief one far better than cutting the sequence would.
    """
    count, dimensions = estimates.shape
    starts, stops = _stretches(count)
    widest = _split_gains(estimates, weights, starts, stops)[0].argmax()
    episode = ((np.arange(count) >= starts[widest]) & (np.arange(count) < stops[widest])).astype(
        int
    )
    scaled = np.sqrt(weights) * (estimates - mean_level(estimates, weights))
    halves = (np.linalg.svd(scaled, full_matrices=False)[0][:, 0] > 0).astype(int)
    fits = [_train(estimates, weights, labels) for labels in (episode, halves) if np.ptp(labels)]
    cost, labels = min(fits, key=lambda fit: fit[0], default=(0.0, episode))
    penalty = dimensions * (np.log(count) + 3) + 8
    while labels.max() + 1 < min(_MOST_LEVELS, count):
        rest = estimates - level_means(estimates, weights, labels)[labels]
        worst = _split_gains(rest, weights, starts, stops)[0].argmax()
        more = labels.copy()
        more[starts[worst] : stops[worst]] = labels.max() + 1
        lone = labels.copy()
        lone[(weights * rest**2).sum(axis=1).argmax()] = labels.max() + 1
        fits = [_train(estimates, weights, start) for start in (more, lone)]
        lower, wider = min(fits, key=lambda fit: fit[0])
        if lower > cost - penalty:
            break
        cost, labels = lower, wider
    return labels


def switching_p_value(one: Ints, other: Ints, rng: np.random.Generator, draws: int = 2000) -> float:
    """How often two sequences of states agree this well, were the switches of `one` at random.

    The states, their succession and the number of switches are kept, so persistence alone does
    not count as agreement.
    """
    visits = one[np.r_[True, np.diff(one) != 0]]
    switches = rng.permuted(np.tile(np.diff(one) != 0, (draws, 1)), axis=1)
    redrawn = visits[np.pad(switches.cumsum(axis=1), ((0, 0), (1, 0)))]
    joint = np.eye(one.max() + 1)[np.vstack([one, redrawn])].transpose(0, 2, 1)
    joint = joint @ np.eye(other.max() + 1)[other]
    agreement = special.xlogy(joint, joint / np.maximum(joint.sum(2, keepdims=True), 1)).sum((1, 2))
    return float(np.mean(agreement >= agreement[0] - 1e-9))


def _stretches(count: int) -> tuple[Ints, ...]:
    """Start and stop of every stretch, less those that end the sequence: each is another's rest."""
    return np.triu_indices(count, k=1)


def _split_gains(
    estimates: Floats, weights: Floats, starts: Ints, stops: Ints
) -> tuple[Floats, Ints]:
    """χ² of each stretch against the rest, and its degrees of freedom."""

    def inside(values: Floats) -> Floats:
        running = np.cumsum(values, axis=-2) - values
        return np.asarray(running[..., stops, :] - running[..., starts, :])

    total = np.maximum(weights.sum(axis=-2, keepdims=True), 1e-300)
    excess = inside(weights * (estimates - mean_level(estimates, weights)[..., None, :]))
    share = inside(weights) / total
    variance = np.where((share > 1e-9) & (share < 1 - 1e-9), total * share * (1 - share), np.inf)
    return (excess**2 / variance).sum(axis=-1), (np.count_nonzero(weights, axis=-2) > 1).sum(-1)


def level_means(estimates: Floats, weights: Floats, labels: Ints) -> Floats:
    """(levels, components): the weighted mean of the segments with each label."""
    members = labels == np.arange(labels.max() + 1)[:, None]
    return mean_level(estimates, weights * members[:, :, None])


def _train(estimates: Floats, weights: Floats, labels: Ints) -> tuple[float, Ints]:
    """Minus twice the log-likelihood, and the labels, from a start with two levels or more."""
    labels = np.unique(labels, return_inverse=True)[1]
    for turn in range(_ROUNDS + 1):
        levels = level_means(estimates, weights, labels)
        misfit = (weights[:, None] * (estimates[:, None] - levels) ** 2).sum(axis=2)
        switches = np.count_nonzero(np.diff(labels))
        rate = min((switches + 0.5) / len(labels), 0.45)
        stay, move = -2 * np.log([1 - rate, rate / max(len(levels) - 1, 1)])
        better = np.unique(_viterbi(misfit, move - stay), return_inverse=True)[1]
        if turn == _ROUNDS or not better.any() or np.array_equal(better, labels):
            break
        labels = better
    chain = switches * move + (len(labels) - 1 - switches) * stay
    return float(misfit[np.arange(len(labels)), labels].sum() + chain), labels


def _viterbi(misfit: Floats, toll: float) -> Ints:
    """The path of least misfit, at `toll` for each switch."""
    costs = misfit.copy()
    for step in range(1, len(costs)):
        costs[step] += np.minimum(costs[step - 1], costs[step - 1].min() + toll)
    path = [int(costs[-1].argmin())]
    for before in costs[-2::-1]:
        path.append(path[-1] if before[path[-1]] <= before.min() + toll else int(before.argmin()))
    return np.array(path[::-1])
