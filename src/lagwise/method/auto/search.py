"""The search for one effect's terms: screen everything, fit the best few, and repeat."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from lagwise.method.auto.bench import Bench
from lagwise.method.auto.problem import Problem
from lagwise.method.auto.screen import Screen
from lagwise.stats.terms import LEVELS, LINEAR, SHAPES, Term

_ROUNDS = 8
_PROPOSALS, _PER_SERIES, _PRODUCTS = 24, 4, 10
_MOST_RIVALS = 70
_MOST_REFINED = 6
# Gaps may cost up to this share of the rows; past it, the weakest terms are used as filled.
_MOST_LOST = 0.8
_LEAST_ROWS = 20


def own_past(problem: Problem) -> list[Term]:
    """The effect's own linear lags; for a categorical effect, also each category's first lag."""
    columns = np.flatnonzero(problem.library.owner == problem.effect).tolist()
    lags = [Term(problem.response, lag) for lag in range(1, problem.depth + 1)]
    levels = [Term(problem.response, 1, shape) for shape in LEVELS if _can_drift(problem)]
    return list(dict.fromkeys(lags + levels + [Term(column, 1) for column in columns]))


def older_pasts(bench: Bench) -> list[Term]:
    """For each cause in the model, the mean of its rows beyond the lags that are searched."""
    problem = bench.problem
    columns = {column for term in bench.chosen_terms() for column, _ in term.variables}
    return [
        Term(column, problem.longest + 1, LEVELS[-1])
        for column in sorted(columns)
        if problem.library.owner[column] != problem.effect and _can_drift(problem)
    ]


def _can_drift(problem: Problem) -> bool:
    """Whether the runs are long enough to tell a slow drift from the lags."""
    run = problem.library.timeline.typical_run
    return problem.depth > 1 and run >= 3 * SHAPES[LEVELS[-1]].span


def search(problem: Problem, screen: Screen, nonlinear: bool, start: Bench | None = None) -> Bench:
    """Grow a model until the screen finds nothing worth adding. The screen ends up to date."""
    own = own_past(problem)
    begun = own[:1] if start is None else start.chosen_terms()
    bench = Bench(problem, list(dict.fromkeys(own + (_rivals(start) if start else []))), begun)
    screen.scan(bench)
    for _ in range(_ROUNDS):
        chosen = bench.chosen_terms()
        proposed = screen.best(_PROPOSALS, _PER_SERIES, _PRODUCTS)
        if nonlinear:
            proposed += _refinements(bench)
        bench = refit(bench, problem, own + proposed)
        if set(bench.chosen_terms()) == set(chosen):
            break
        screen.scan(bench)
    return bench


def refit(bench: Bench, problem: Problem, extra: list[Term]) -> Bench:
    """The search's terms and `extra`, selected afresh on the rows of `problem`."""
    return Bench(problem, list(dict.fromkeys(_rivals(bench) + extra)), bench.chosen_terms())


def observed_rows(bench: Bench, problem: Problem) -> Problem:
    """`problem` on the rows where the chosen terms were really observed.

    Where a term that matters is filled in, other series stand in for it and look like causes.
    Terms that are not in the model cost no rows.
    """
    library, rows = problem.library, problem.rows
    least = max((1 - _MOST_LOST) * len(rows), _LEAST_ROWS + problem.offset + problem.n_groups)
    gains = bench.model.gains()
    for column in sorted(bench.chosen_columns(), key=lambda column: -gains[column]):
        keep = np.ones(len(rows), dtype=bool)
        for source, lag in bench.term(column).variables:
            keep &= library.timeline.complete(library.missing[source], rows, [lag])
        if keep.sum() >= least:
            rows = rows[keep]
    return replace(problem, rows=rows)


def _rivals(bench: Bench) -> list[Term]:
    """The chosen terms, and those most able to replace one: they keep the tests honest."""
    model, offset = bench.model, bench.offset
    if len(bench.terms) <= _MOST_RIVALS:
        return bench.terms
    chosen = np.flatnonzero(model.chosen)
    pivots = -model.table[chosen, chosen][:, None]
    loadings = model.table[chosen]
    # The gain of each column if one chosen column were dropped first.
    cross = model.table[0] + loadings * loadings[:, :1] / pivots
    spread = np.abs(model.table.diagonal()) + loadings**2 / pivots + 1e-9 * model.spreads
    variance = model.error / model.freedom
    merit = (cross**2 / spread).max(axis=0, initial=0) / variance - np.maximum(bench.prices, 0)
    merit[model.chosen] = np.inf
    keep = np.sort(np.argsort(-merit[offset:], kind="stable")[:_MOST_RIVALS])
    return [bench.terms[k] for k in keep]


def _refinements(bench: Bench) -> list[Term]:
    """Other shapes and products of the variables that the model leans on most."""
    problem, gains = bench.problem, bench.model.gains()
    terms = [bench.term(c) for c in sorted(bench.chosen_columns(), key=lambda c: -gains[c])]

    def usable(column: int, lag: int) -> bool:
        return bool(problem.library.smooth[column]) and lag <= problem.reach_of(column)

    def leading(found: list[Term], most: int) -> list[tuple[int, int]]:
        variables = (v for term in found for v in term.variables if usable(*v))
        return list(dict.fromkeys(variables))[:most]

    bent = leading([term for term in terms if SHAPES[term.shape].bend], _MOST_REFINED // 2)
    shapes = [k for k, shape in enumerate(SHAPES) if shape.bend]
    refined = [Term(*variable, shape) for variable in bent for shape in shapes]
    variables = leading(terms, _MOST_REFINED)
    refined += [Term(*variable, LINEAR) for variable in leading(terms, 3 * _MOST_REFINED)]
    refined += [Term.product(*pair) for pair in combinations_with_replacement(variables, 2)]
    return refined
