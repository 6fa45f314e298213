"""One effect's findings as a block of arrays."""

from typing import Any

import numpy as np

from lagwise.method.auto.effect import Findings
from lagwise.method.auto.workshop import Workshop
from lagwise.method.base import Block, Task
from lagwise.prepare import Prepared
from lagwise.stats.terms import SHAPES, Term

_LAYOUT: dict[str, dict[str, type]] = {
    "lags": {"cause": int, "effect": int, "lag": int, "strength": float},
    "response_curves": {"cause": int, "effect": int, "value": float, "response": float},
    "terms": {"effect": int, "term": str, "coefficient": float, "gain": float},
    "self_links": {"series": int, "score": float, "selected": bool},
}
TABLES = tuple(_LAYOUT)
_MATRICES = ("log_p", "support", "first_order", "lag", "sign", "strength")


def effect_block(task: Task, shop: Workshop, effect: int, found: list[Findings]) -> Block:
    """`found` has an entry for each response of the effect that could be fitted."""
    data = task.data
    block: Block = {name: np.full((data.n_series, 1), np.nan) for name in _MATRICES}
    block["innovations"] = np.full(data.n_rows, np.nan, dtype=np.float32)
    block["longest"] = np.array([max((f.bench.problem.longest for f in found), default=0)])
    block["weighted"] = np.array([any(f.bench.problem.weights is not None for f in found)])
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _LAYOUT}
    if found:
        # A categorical effect has several responses: take the best, and charge for choosing.
        best = np.argmin([findings.log_p for findings in found], axis=0)
        for name in _MATRICES:
            block[name][:, 0] = np.array([getattr(f, name) for f in found])[best, range(len(best))]
        block["log_p"] += np.log(len(found))
        block["sign"][data.categorical | data.categorical[effect]] = np.nan
        log_p = block["log_p"][:, 0]
        for cause in np.flatnonzero((log_p < np.log(task.alpha)) & task.examined[:, effect]):
            _describe_link(rows, data, shop, int(cause), found[best[cause]])
        own = log_p[effect]
        rows["self_links"].append(
            (effect, -own / np.log(10), own < np.log(task.alpha / len(log_p)))
        )
        for findings in found:
            rows["terms"] += _term_rows(data, findings)
        if not data.categorical[effect]:
            bench = found[0].bench
            block["innovations"][bench.problem.rows] = bench.residuals(weighted=False)
    for table, layout in _LAYOUT.items():
        for k, (column, kind) in enumerate(layout.items()):
            block[f"{table}.{column}"] = np.array([row[k] for row in rows[table]], dtype=kind)
    return block


def _describe_link(
    rows: dict[str, list[tuple[Any, ...]]],
    data: Prepared,
    shop: Workshop,
    cause: int,
    findings: Findings,
) -> None:
    if cause not in findings.profiles:
        return
    profile, problem, library = findings.profiles[cause], findings.bench.problem, shop.library
    effect, main = problem.effect, profile.sizes[profile.lag] or 1.0
    for lag, size in profile.sizes.items():
        rows["lags"].append((cause, effect, lag, profile.strength * size / main))
    column = int(np.searchsorted(library.owner, cause))
    if profile.curve is None or not library.smooth[column] or data.categorical[effect]:
        return
    source, target = data.preparation.treatments[cause], data.preparation.treatments[effect]
    values = (shop.grid[column] * library.scales[column] + library.centres[column]) * source.scale
    response = (profile.curve - profile.curve.mean()) * library.scales[problem.response]
    for value, change in zip(values + source.centre, response * target.scale, strict=True):
        rows["response_curves"].append((cause, effect, value, change))


def _term_rows(data: Prepared, findings: Findings) -> list[tuple[Any, ...]]:
    bench = findings.bench
    owner, gains = bench.problem.library.owner, bench.model.gains()

    def variable(column: int, lag: int) -> str:
        series = owner[column]
        name = data.names[series]
        if data.categorical[series]:
            codes = np.unique(data.scaled[~data.missing[:, series], series])
            name += (
                f"={data.categories[series][int(codes[column - np.searchsorted(owner, series)])]}"
            )
        return f"{name}[t-{lag}]" if lag else name

    def label(term: Term) -> str:
        text = variable(term.column, term.lag)
        if term.is_product:
            text = f"{text} × {variable(term.partner, term.partner_lag)}"
        elif term.shape:
            text = f"{SHAPES[term.shape].name}({text})"
        categorical = data.categorical[bench.problem.effect]
        return f"{text}, for {variable(bench.problem.response, 0)}" if categorical else text

    return [
        (bench.problem.effect, label(bench.term(c)), bench.model.table[c, 0], gains[c])
        for c in sorted(bench.chosen_columns(), key=lambda column: -gains[column])
    ]
