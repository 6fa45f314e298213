"""What the neural methods share: screen, train along a path, confirm on held-out rows, decide."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lagwise.arrays import Ints
from lagwise.errors import SettingError
from lagwise.method.base import Block, Evidence, Fitted, Method, Task
from lagwise.method.neural.block import Problem, fit_heads
from lagwise.method.neural.encoding import Encoding
from lagwise.method.neural.evidence import evidence_of
from lagwise.method.neural.model import NeuralModel
from lagwise.method.neural.path import Schedule
from lagwise.method.neural.reach import choose_lags
from lagwise.method.neural.screen import Screen
from lagwise.method.neural.trainer import Recipe
from lagwise.method.neural.verdict import Rule, Threshold
from lagwise.method.settings import require_range

_WIDEST_UNSCREENED, _KEPT = 64, 20
_HEADS_PER_BLOCK = 32
_CELLS_PER_BLOCK = 50_000_000
# Minibatch noise hides whatever more rows than this would show.
_MOST_EFFECTIVE_ROWS = 10_000
_LONG = 2000


@dataclass(frozen=True, kw_only=True)
class NeuralMethod(Method):
    """Settings of every neural method.

    Attributes:
        steps: training steps over the whole path. By default `usual_steps`, and up to four
            times that for a long table.
        batch: windows in each step.
        learning_rate: the size of a step.
        threshold: the verdict. "held-out" keeps the links that hold on unseen rows, with false
            discoveries controlled. "otsu" also drops those in the lighter of two classes of
            weights. "midpoint" and "nonzero" are the papers' rules, and find links in noise.
        floor: under the first two rules, drop a link whose score is below this share of the
            score of the effect's heaviest cause. Such links mostly make up for the model's faults.
        screen: how many series each effect may read, chosen by a quick screen. By default all,
            or 20 in a table of more than 64.
    """

    uses_jax: ClassVar[bool] = True
    usual_steps: ClassVar[int] = 540
    # What a stage before the best one counts for in the score, relative to the next.
    fading: ClassVar[float] = 0.5
    # Whether to fit the unadjusted series too, for the ranking. Only the quick methods do.
    second_look: ClassVar[bool] = False

    steps: int | None = None
    batch: int = 256
    learning_rate: float = 0.02
    threshold: Threshold = "held-out"
    floor: float = 0.1
    screen: int | None = None

    def check(self) -> None:
        require_range(self, "steps", least=1, most=10_000_000)
        require_range(self, "batch", least=1, most=65_536)
        require_range(self, "learning_rate", least=1e-9)
        require_range(self, "floor", least=0, most=1)
        require_range(self, "screen", least=2)

    @abstractmethod
    def recipe(self, lags: int) -> Recipe:
        """The network, penalty and objective."""

    def window(self, lags: int) -> int:
        """The rows in a training window."""
        return lags

    def schedule(self, lags: int, rows: int, steps: int) -> Schedule:
        """The stages of training on `rows` rows."""
        return Schedule.spread([0.0], steps, self.learning_rate)

    def share(self, task: Task) -> Problem:
        timeline, encoding = task.data.timeline, Encoding.of(task.data)
        values = encoding.apply(task.data.levels, timeline)
        lags, notes = choose_lags(values, timeline, task.max_lag)
        filled, rows, width = timeline.fill_from_past(values), timeline.rows(lags), values.shape[1]
        kept = self.screen or (_KEPT if width > _WIDEST_UNSCREENED else width)
        screen = Screen.of(filled, timeline, rows, lags)
        recipe, window = self.recipe(lags), self.window(lags)
        steps = self.steps or int(self.usual_steps * np.clip(len(rows) / _LONG, 1, 16) ** 0.5)
        half, whole = (self.schedule(lags, count, steps) for count in (len(rows) // 2, len(rows)))
        return Problem(
            recipe, half, whole, self.batch, window, lags, min(kept, width),
            encoding, values, filled, rows, screen, self.second_look, tuple(notes),
        )  # fmt: skip

    def block_size(self, task: Task, shared: Problem) -> int:
        """Blocks of equal size, so that they share their compiled code."""
        most = _CELLS_PER_BLOCK // (task.data.n_rows * (shared.kept if shared.screened else 1))
        blocks = -(-len(task.effects) // int(np.clip(most, 1, _HEADS_PER_BLOCK)))
        return -(-len(task.effects) // blocks)

    def fit_block(self, task: Task, shared: Problem, effects: Ints) -> Block:
        return fit_heads(task, shared, effects)

    def decide(self, task: Task, shared: Problem, blocks: Sequence[Block]) -> Evidence:
        return evidence_of(task, shared, blocks, Rule(self.threshold, self.floor), self.fading)

    def model(self, fitted: Fitted) -> NeuralModel:
        return NeuralModel(self.recipe(int(fitted.arrays["lags"])).network, fitted)


@dataclass(frozen=True, kw_only=True)
class SparseMethod(NeuralMethod):
    """A neural method with a penalty on its input weights.

    Attributes:
        penalty_weight: λ in MSE + λ · penalty, on z-scores: one value, or a rising path. By
            default the path follows from the number of rows and each effect's forecast error.
        ridge: the weight on the squares of the later layers.
    """

    # The default path, in units of the noise in one lag's gradient.
    path: ClassVar[tuple[float, ...]] = (0.6, 1.3, 2.1, 3.0, 4.2, 6.0)
    # Whether each lag has input weights of its own.
    reads_lags: ClassVar[bool] = True

    penalty_weight: float | tuple[float, ...] | None = None
    ridge: float = 0.02

    def check(self) -> None:
        super().check()
        if self.ridge <= 0:
            raise SettingError(
                "The setting ridge must be above 0. Without it the later layers grow to make up "
                "for whatever the penalty takes from the first."
            )
        given = self._given_path()
        if given is not None and (not given or given[0] < 0 or list(given) != sorted(given)):
            raise SettingError(
                "The setting penalty_weight must be a number, or a rising list of numbers, and "
                f"at least 0, not {self.penalty_weight!r}."
            )

    def schedule(self, lags: int, rows: int, steps: int) -> Schedule:
        if given := self._given_path():
            return Schedule.spread(given, steps, self.learning_rate, self.ridge)
        noise = self.recipe(lags).penalty.noise_level(lags if self.reads_lags else 1)
        unit = noise / np.sqrt(min(rows, _MOST_EFFECTIVE_ROWS))
        # Fainter links show in a long table, if the ridge lets their units live.
        ridge = self.ridge * float(np.clip(_LONG / rows, 0.1, 1))
        penalties = [float(size * unit) for size in self.path]
        return Schedule.spread(penalties, steps, self.learning_rate, ridge)

    def _given_path(self) -> tuple[float, ...] | None:
        weight = self.penalty_weight
        return (weight,) if isinstance(weight, float) else weight
