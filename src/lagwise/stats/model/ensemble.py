"""What a change does to a model on average, by running it with and without on the same shocks."""

from __future__ import annotations

import numpy as np

from lagwise.arrays import Floats
from lagwise.stats.model.dynamic import DynamicModel
from lagwise.stats.model.running import Stepper, draw_errors

_SETTLING_STEPS = 50
# The estimate is averaged over many paths. Each draw of the coefficients needs only a few, since
# it is compared with the estimate on the same ones.
_PATHS, _FEWEST_PATHS, _PATHS_PER_DRAW = 8000, 500, 32
_MOST_CELLS = 400_000


class Ensemble:
    """Paths of a model under its fitted coefficients, and under (terms, draws) others.

    Parameters
    ----------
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
        self._draws, paths = drawn.shape[1], 1
        if not model.is_linear:
            paths = int(np.clip(_MOST_CELLS // len(model.atoms), _FEWEST_PATHS, _PATHS)) // 2 * 2
        self._few = min(paths, _PATHS_PER_DRAW)

        def errors(steps: int) -> Floats:
            if model.is_linear:
                return np.zeros((steps, model.size, 1))
            half = draw_errors(model, steps, paths // 2, rng)
            return np.stack([half, -half], axis=-1).reshape(steps, model.size, paths)

        many = Stepper(model)
        if state is None:
            calm = model.intercepts()[:, None] + errors(_SETTLING_STEPS + model.depth)
            past = many.run(np.zeros((1, model.size, paths)), calm)[-model.depth :]
        else:
            past = np.repeat(state[..., None], paths, axis=2)
        ahead = inputs[..., None] + errors(len(inputs))
        coefficients = np.repeat(np.c_[model.coefficients, drawn], self._few, axis=1)
        few = (np.tile(values[..., : self._few], self._draws + 1) for values in (past, ahead))
        self._runs = (many, past, ahead), (Stepper(model, coefficients), *few)
        self.baseline = self.means()

    def means(self, push: Floats | None = None, given: Floats | None = None) -> Floats:
        """(steps, 1 + draws, columns): the mean course under the estimate, then each draw.

        `push` is (1 + draws or 1, columns), added at the first step. `given` is (steps, columns):
        values that are held, and NaN elsewhere.
        """
        courses = []
        for k, (stepper, past, ahead) in enumerate(self._runs):
            if push is not None:
                each = push[:1] if not k or len(push) == 1 else np.repeat(push, self._few, axis=0)
                ahead = np.concatenate([ahead[:1] + each.T, ahead[1:]])
            courses.append(stepper.run(past, ahead, None if given is None else given[..., None]))
        by_draw = courses[1].reshape(*courses[1].shape[:2], -1, self._few).mean(axis=3)
        centred = by_draw - by_draw[..., :1] + courses[0].mean(axis=2, keepdims=True)
        return np.asarray(centred.swapaxes(1, 2))
