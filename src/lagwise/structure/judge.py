"""The judge of direction: small networks, trained on simulations alone (Lopez-Paz et al., 2015).

Their output is the posterior probability under the prior in the repository's `training/prior`.
`python training/train.py` remakes the weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from lagwise.arrays import Floats

WEIGHTS = Path(__file__).with_name("judge.npz")


@dataclass(frozen=True, eq=False)
class Judgement:
    """Probabilities for some pairs. Arrays of (pairs, 2) have the first as cause, then the second.

    Attributes
    ----------
    drives
        That it drives the other, alone or in a loop, as against the reverse alone or a driver of
        both.
    quick
        That it does so within a row, if it does.
    """

    drives: Floats
    quick: Floats


def judge(features: Floats, weights: Mapping[str, Floats] | None = None) -> Judgement:
    """From (pairs, 2, features). Swapping the two series swaps the answer exactly."""
    weights = weights or _shipped_weights()
    inputs = (features.clip(weights["low"], weights["high"]) - weights["centre"]) / weights["scale"]
    outcomes, quick = logits(weights, inputs, np)
    forward, backward, both, _ = special.softmax(outcomes, axis=-1).mean(axis=0).T
    drives = np.column_stack([forward + both, backward + both])
    return Judgement(drives, special.expit(quick).mean(axis=0))


def logits(weights: Mapping[str, Any], inputs: Any, xp: Any) -> tuple[Any, Any]:
    """Each network's log odds, with NumPy or JAX as `xp`.

    They are (networks, pairs, 4) for forward, backward, both and neither, and (networks, pairs, 2)
    for acting within a row.
    """
    pairs = inputs.shape[-3]
    units = xp.concatenate([inputs, inputs[..., ::-1, :]], axis=-1)
    units = units.reshape(*inputs.shape[:-3], 2 * pairs, units.shape[-1])
    for layer in range(3):
        units = units @ weights[f"weights{layer}"] + weights[f"biases{layer}"]
        units = units * (1 + xp.tanh(units / 2)) / 2 if layer < 2 else units
    units = units.reshape(len(units), pairs, 2, units.shape[-1])
    shared = units.mean(axis=2)
    return xp.concatenate([units[..., 0], shared[..., 1:3]], axis=-1), units[..., 3]


@cache
def _shipped_weights() -> dict[str, Floats]:
    with np.load(WEIGHTS, allow_pickle=False) as stored:
        return {name: array.astype(np.float32) for name, array in stored.items()}
