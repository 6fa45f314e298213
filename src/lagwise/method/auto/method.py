"""The default method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Ints
from lagwise.method.auto.effect import examine
from lagwise.method.auto.products import product_lags
from lagwise.method.auto.ranking import combined_score, simple_views
from lagwise.method.auto.tables import TABLES, effect_block
from lagwise.method.auto.workshop import Workshop
from lagwise.method.base import Block, Evidence, Method, Task, gather, stack
from lagwise.wording import listed

_LEAST_CELLS_FOR_THREADS = 50_000


@dataclass(frozen=True)
class Auto(Method):
    """Search each effect's past for lags, bends and products, and test each cause.

    Attributes:
        nonlinear: also search bends of a lag and products of two.
    """

    nonlinear: bool = True

    def share(self, task: Task) -> Workshop:
        return Workshop.of(task.data, task.max_lag, self.nonlinear)

    def gains_from_threads(self, task: Task) -> bool:
        return task.data.scaled.size > _LEAST_CELLS_FOR_THREADS

    def fit_block(self, task: Task, shared: Workshop, effects: Ints) -> Block:
        effect = int(effects[0])
        responses = np.flatnonzero(shared.library.owner == effect).tolist()
        found = (examine(task.data, shared, response) for response in responses)
        return effect_block(task, shared, effect, [one for one in found if one is not None])

    def decide(self, task: Task, shared: Workshop, blocks: Sequence[Block]) -> Evidence:
        log_p = gather(task, blocks, "log_p")
        innovations = np.full(task.data.scaled.shape, np.nan, dtype=np.float32)
        for effect, block in zip(task.effects, blocks, strict=True):
            innovations[:, effect] = block["innovations"]
        tables = {name: stack(blocks, name) for name in TABLES}
        longest = max(shared.reach.usual, *(int(block["longest"][0]) for block in blocks))
        supports = gather(task, blocks, "support"), gather(task, blocks, "first_order")
        return Evidence(
            score=combined_score(*supports, simple_views(task.data)),
            max_lag=longest,
            # The charged p-value can exceed 1. This equals it where it is small, and never ties.
            p_value=-np.expm1(-np.exp(np.minimum(log_p, 5))),
            lag=gather(task, blocks, "lag"),
            sign=gather(task, blocks, "sign"),
            strength=gather(task, blocks, "strength"),
            lags=tables.pop("lags"),
            innovations=innovations,
            tables=tables,
            notes=self._notes(task, shared, blocks, longest),
        )

    def _notes(
        self, task: Task, shop: Workshop, blocks: Sequence[Block], longest: int
    ) -> list[str]:
        def effects_where(flags: list[bool]) -> str:
            return listed([task.data.names[effect] for effect in task.effects[np.array(flags)]])

        reach, notes = shop.reach, []
        if reach.capped:
            notes.append(f"Lags were capped at {longest}: the rows allow no more.")
        elif reach.farthest > longest:
            notes.append(
                f"Lags up to {longest} were searched in full, after a scan up to {reach.farthest}. "
                "Set --max-lag to search further."
            )
        if weighted := effects_where([bool(block["weighted"][0]) for block in blocks]):
            notes.append(f"Volatile stretches were given less weight in explaining {weighted}.")
        if starved := effects_where([not block["longest"][0] for block in blocks]):
            notes.append(f"There were too few rows to look for the causes of {starved}.")
        if len(shop.sample) < task.data.n_rows:
            notes.append(
                f"The search was narrowed to {len(shop.sample):,} rows spread over the table, and "
                "the tests used all rows. It may miss very faint nonlinear links."
            )
        products = product_lags(shop.sampled, longest) if self.nonlinear else longest
        if not products:
            notes.append(
                "The search for products was narrowed to those with a series that matters by "
                "itself. It may miss two causes that act only together."
            )
        elif products < min(longest, reach.usual):
            notes.append(
                f"The search for products was narrowed to lags up to {products}. It may miss two "
                "causes that act only together, and later than that."
            )
        return notes
