"""What a change does to a model on average, by running it with and without on the same shocks."""

from __future__ import annotations

import numpy as np

from lagwise.arrays import Floats
from lagwise.stats.model.dynamic import DynamicModel
from lagwise.stats.model.recursion import roll
from lagwise.stats.model.running import Stepper, draw_errors

_SETTLING_STEPS = 40
_PATHS, _FEWEST_PATHS, _MOST_CELLS = 8000, 400, 80_000
# So many of the paths place the tangents.
_TANGENT_PATHS = 200


class Ensemble:
    """Mean courses of a model under its fitted coefficients, and under draws of them.

    The estimate is averaged over many paths. A draw takes a single path, on which each curve is
    replaced by its mean tangent over those.

    Parameters
    ----------
    drawn
        (terms of `model.widened()`, draws).
    inputs
        (steps, columns): the intercepts and covariates of each step.
    state
        (rows, columns) to start from. By default each path starts from a typical state.
    """

    def __init__(
        self,
        model: DynamicModel,
        drawn: Floats,
        inputs: Floats,
        rng: np.random.Generator,
        state: Floats | None = None,
    ) -> None:
        wide, paths = model.widened(), 1
        if not model.is_linear:
            paths = int(np.clip(_MOST_CELLS // len(model.atoms), _FEWEST_PATHS, _PATHS)) // 2 * 2

        def errors(steps: int) -> Floats:
            if model.is_linear:
                return np.zeros((steps, model.size, 1))
            half = draw_errors(model, steps, paths // 2, rng)
            return np.stack([half, -half], axis=-1).reshape(steps, model.size, paths)

        self._fitted, self._drawn = Stepper(model), Stepper(wide, np.c_[wide.coefficients, drawn])
        if state is None:
            calm = model.intercepts()[:, None] + errors(_SETTLING_STEPS + wide.depth)
            past = self._fitted.run(np.zeros((1, model.size, paths)), calm)
        else:
            past = np.repeat(np.r_[state[[0] * wide.depth], state][..., None], paths, axis=2)
        self._past, self._inputs = past[-wide.depth :], inputs[..., None]
        self._errors, self._draws = errors(len(inputs)), drawn.shape[1]
        self.baseline = self.means()

    def means(self, push: Floats | None = None, given: Floats | None = None) -> Floats:
        """(steps, 1 + draws, columns): the mean course under the estimate, then each draw.

        `push` is (1 + draws or 1, columns), added at the first step. `given` is (steps, columns):
        values that are held, and NaN elsewhere.
        """
        held, depth = None if given is None else given[..., None], len(self._past)
        first = self._inputs[0] + (0.0 if push is None else push.T)
        inputs = self._inputs + self._errors
        inputs[0] = first[:, :1] + self._errors[0]
        course = self._fitted.run(self._past, inputs, held)
        cloud = np.concatenate([part[..., :_TANGENT_PATHS] for part in (self._past, course)])

        def step(so_far: Floats, k: int) -> Floats:
            self._drawn.follow_tangents(cloud[k : k + depth + 1][::-1])
            now = self._inputs[k] if k else first
            return self._drawn.step(
                so_far[::-1][: depth + 1], now, None if held is None else held[k]
            )

        start = cloud[:depth].mean(axis=2, keepdims=True)
        by_draw = roll(step, np.repeat(start, self._draws + 1, axis=2), len(course))
        return np.asarray(by_draw - by_draw[..., :1] + course.mean(axis=2, keepdims=True)).swapaxes(
            1, 2
        )
