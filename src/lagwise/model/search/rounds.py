"""The search for one response's terms: screen the library, fit the best few, and repeat."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from lagwise.arrays import Floats
from lagwise.model.search import limits
from lagwise.model.search.design import Design
from lagwise.model.search.library import Library
from lagwise.model.search.screen import Screen
from lagwise.model.search.working_set import WorkingSet
from lagwise.stats.significance import log_chi2_tail
from lagwise.stats.terms import BENDS, LEVELS, SHAPES, Term
from lagwise.stats.windows import rows_despite_gaps

# An error is wild beyond this many times the 90th percentile: four sigma if errors are normal.
# Wild errors are cut back once that removes a fifth of the variance, and so of the power.
_OUTLYING, _WORTH_WINSORISING = 2.5, 0.8


def search_terms(library: Library, response: int) -> list[Term]:
    """The terms that best forecast one column, strongest first. None if it has too few rows."""
    if not (stages := search_stages(library, response)):
        return []
    working = stages[-1][0]
    return refit(working, final_design(working), []).chosen_terms()


def search_stages(library: Library, response: int) -> list[tuple[WorkingSet, Screen]]:
    """The search on the last step alone, then the full one, as far as the rows allow.

    A smooth series' own lags can mimic its causes and end a greedy search too soon, so the search
    starts from the best model that has only the last step to go on.
    """
    stages: list[tuple[WorkingSet, Screen]] = []
    for last_step_only in (True, False):
        if (design := Design.of(library, library.searched, response, last_step_only)) is None:
            break
        stages.append(_grow(design, stages[0][0] if stages else None))
    return stages


def _grow(design: Design, start: WorkingSet | None = None) -> tuple[WorkingSet, Screen]:
    """Grow a model until the screen finds nothing worth adding. The screen ends up to date."""
    own = _own_past(design)
    if start is None:
        working = WorkingSet(design, own, own[:1])
    else:
        working = WorkingSet(design, own + start.alternatives(), start.chosen_terms())
    screen = Screen(design)
    screen.scan(working)
    for rounds_left in range(limits.ROUNDS, 0, -1):
        changed = working.extend(screen.proposals() + _refinements(working))
        # A model that has used up its terms could only swap them.
        full = working.model.size >= working.most
        settled = screen.thorough and (full or not changed)
        if changed or not settled:
            screen.scan(working, thorough=not settled and (full or not changed or rounds_left <= 2))
        if settled:
            break
    return working, screen


def final_design(working: WorkingSet) -> Design:
    """The rows, and the response, that a searched model is tested on."""
    design, library = working.design, working.design.library
    if design.source is not library.source:
        design = Design.of(library, library.source, design.response) or design
    if design.source.data.gappy.any():
        design = _where_observed(design, working)
    if design.source is library.searched and (target := _winsorised(working)) is not None:
        design = replace(design, target=target)
    return design


def refit(working: WorkingSet, design: Design, extra: list[Term]) -> WorkingSet:
    """The model, its alternatives and `extra` terms, selected again under `design`."""
    if design is working.design:
        working.extend(extra)
        return working
    terms = _own_past(design) + working.alternatives() + extra
    return WorkingSet(design, terms, working.chosen_terms())


def can_drift(design: Design) -> bool:
    """Whether the runs are long enough to tell a slow drift from the lags."""
    return design.depth > 1 and design.timeline.typical_run >= 3 * SHAPES[LEVELS[-1]].span


def _own_past(design: Design) -> list[Term]:
    """The response's lags and moving means; of a categorical effect, each category's first lag."""
    lags = [Term(design.response, lag) for lag in range(1, design.depth + 1)]
    levels = [Term(design.response, 1, shape) for shape in LEVELS if can_drift(design)]
    categories = [Term(column, 1) for column in design.source.columns_of(design.effect).tolist()]
    return lags + levels + categories


def _refinements(working: WorkingSet) -> list[Term]:
    """Other shapes and products of the variables that the model leans on most."""
    design, terms, most = working.design, working.chosen_terms(), limits.REFINED_VARIABLES

    def leading(found: list[Term]) -> list[tuple[int, int]]:
        variables = (v for term in found for v in term.variables if design.library.bendable[v[0]])
        return list(dict.fromkeys(variables))

    variables, bent = leading(terms), leading([t for t in terms if t.shape in BENDS])[: most // 2]
    pairs = list(combinations_with_replacement(variables[:most], 2))
    # The screen's products ignore their overlap with the model, which a linear one hardly has.
    if (factors := design.library.factors) and not (bent or any(t.is_product for t in terms)):
        pairs = [pair for pair in pairs if max(lag for _, lag in pair) > factors.lag[-1]]
    return [
        *(Term(*variable, shape) for variable in bent for shape in BENDS),
        *(Term(*variable) for variable in variables[: 3 * most]),
        *(Term.product(*pair) for pair in pairs),
    ]


def _where_observed(design: Design, working: WorkingSet) -> Design:
    """The design on the rows where the model's terms were observed. Other gaps cost no rows."""
    chosen = working.chosen_columns()
    rows = rows_despite_gaps(
        design.source.missing,
        design.timeline,
        design.rows,
        [working.term(column).variables for column in chosen],
        log_chi2_tail(working.model.gains()[chosen]),
        least=3 * limits.LEAST_ROWS + design.n_fixed + design.n_intercepts,
    )
    return design if len(rows) == len(design.rows) else replace(design, rows=rows)


def _winsorised(working: WorkingSet) -> Floats | None:
    """The response with its wildest errors cut back, if they would drown the other rows.

    A value only ever moves towards the forecast from its own past, never towards a cause.
    """
    design = working.design
    if not design.source.columns.continuous[design.response]:
        return None
    errors = working.residuals()[design.kept]
    limit = _OUTLYING * np.sort(np.abs(errors))[round(0.9 * (len(errors) - 1))]
    tame = np.clip(errors, -limit, limit)
    if tame @ tame > _WORTH_WINSORISING * (errors @ errors) or limit < 1e-4:
        return None
    shocks = np.nan_to_num(design.source.data.innovations[design.rows, design.effect])
    shocks = shocks / design.source.columns.scale[design.response]
    excess = (errors - tame) / design.roots[design.kept]
    target = design.source.values[:, design.response].copy()
    target[design.rows] -= np.clip(excess, np.minimum(shocks, 0), np.maximum(shocks, 0))
    return target
