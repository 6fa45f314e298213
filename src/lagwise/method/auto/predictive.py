"""The predictive stage: which series help to forecast each effect, and by which terms."""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Floats
from lagwise.limits import pair_float
from lagwise.method.auto.findings import Findings, examine
from lagwise.method.base import Block, gather
from lagwise.model.equation import term_table
from lagwise.model.search.library import Library
from lagwise.stats.terms import Term
from lagwise.task import Task
from lagwise.wording import listed

_MATRICES = ("log_p", "log_odds", "first_order", "lag", "sign", "strength")


def predictive_block(task: Task, library: Library, effect: int) -> Block:
    """Search and test the causes of one series.

    Returns
    -------
    Block
        The (series, 1) arrays of `Findings`: "log_p", "log_odds", "first_order", "lag", "sign"
        and "strength"; "innovations" for every row; the terms, which `chosen_terms` reads; and
        the effect's rows of the tables "terms" and "self_links".
    """
    data, responses = task.data, library.source.columns_of(effect).tolist()
    found = [one for k in responses if (one := examine(library, k)) is not None]
    kind = pair_float(data.n_series)
    block: Block = {name: np.full((data.n_series, 1), np.nan, kind) for name in _MATRICES}
    if found:
        # A categorical effect has several responses: take the best, and charge for choosing.
        best = np.argmin([one.log_p for one in found], axis=0), np.arange(data.n_series)
        for name in _MATRICES:
            block[name][:, 0] = np.array([getattr(one, name) for one in found])[best]
        block["log_p"] += np.log(len(found))
        block["sign"][data.categorical | data.categorical[effect]] = np.nan
    block["innovations"] = np.full(data.n_rows, np.nan, dtype=np.float32)
    if found and not data.categorical[effect] and found[0].design.source is library.source:
        block["innovations"][found[0].design.rows] = found[0].residuals
    chosen = [(one.design.response, t) for one in found for t in _kept(task, one, found)]
    own = block["log_p"][effect][: len(found)]
    return block | {
        "longest": np.array([max((one.design.lags[-1] for one in found), default=0)]),
        "weighted": np.array([any(one.design.weights is not None for one in found)]),
        "chosen.response": np.array([response for response, _ in chosen], dtype=int),
        "chosen.term": term_table([term for _, term in chosen]),
        "self_links.series": np.full(len(own), effect),
        "self_links.score": -own / np.log(10),
        "self_links.selected": own < np.log(task.alpha / data.n_series),
        "terms.effect": np.full(sum(len(one.terms) for one in found), effect),
        "terms.term": np.array([_label(one, t) for one in found for t in one.terms], dtype=str),
        "terms.coefficient": np.concatenate([[], *(one.coefficients for one in found)]),
        "terms.gain": np.concatenate([[], *(one.gains for one in found)]),
    }


def chosen_terms(*blocks: Block) -> dict[int, list[Term]]:
    """The terms of each response, strongest first. They index `Library.source`'s columns.

    A cause that may be significant, but has no term in the model, is given its most telling ones.
    """
    terms: dict[int, list[Term]] = {}
    for block in blocks:
        for response, term in zip(block["chosen.response"], block["chosen.term"], strict=True):
            terms.setdefault(int(response), []).append(Term(*term.tolist()))
    return terms


def forecast_p_values(task: Task, blocks: Sequence[Block]) -> Floats:
    """(cause, effect): the test that the cause helps to forecast the effect."""
    # The penalised p-value can exceed 1. This equals it where it is small, and never ties.
    log_p = pair_matrix(task, blocks, "log_p")
    return task.data.discounted(-np.expm1(-np.exp(np.minimum(log_p, 5), dtype=float)))


def forecast_errors(task: Task, blocks: Sequence[Block]) -> Floats:
    """(rows, series): what each effect's terms leave of it."""
    errors = np.full(task.data.scaled.shape, np.nan, dtype=np.float32)
    for effect, block in zip(task.effects, blocks, strict=True):
        errors[:, effect] = block["innovations"]
    return errors


def pair_matrix(task: Task, blocks: Sequence[Block], name: str) -> Floats:
    """A new (cause, effect) matrix of one of the arrays of `Findings`."""
    return gather(task, blocks, name, pair_float(task.data.n_series))


def _kept(task: Task, one: Findings, found: list[Findings]) -> list[Term]:
    # Of thousands of pairs, one in twenty passes α alone; none of those would be selected.
    cut = np.log(task.alpha / len(found) / max(task.data.n_series / 20, 1))
    telling = (terms for cause, terms in one.telling.items() if one.log_p[cause] < cut)
    return list(dict.fromkeys([*one.terms, *(term for terms in telling for term in terms)]))


def _label(findings: Findings, term: Term) -> str:
    design = findings.design
    data, columns = design.source.data, design.source.columns

    def variable(column: int, lag: int) -> str:
        series, code = columns.owner[column], columns.code[column]
        name = data.names[series] + (f"={data.categories[series][code]}" if code >= 0 else "")
        return f"{name}[t-{lag}]" if lag else name

    text, categorical = term.label(variable), data.categorical[design.effect]
    return f"{text}, for {variable(design.response, 0)}" if categorical else text


def search_notes(task: Task, library: Library, blocks: Sequence[Block]) -> list[str]:
    def effects_where(flags: list[bool]) -> str:
        return listed([task.data.names[effect] for effect in task.effects[np.array(flags)]])

    notes, factors = library.lag_range.notes, library.factors
    if weighted := effects_where([bool(block["weighted"][0]) for block in blocks]):
        notes.append(f"Volatile stretches were given less weight in explaining {weighted}.")
    if starved := effects_where([not block["longest"][0] for block in blocks]):
        notes.append(f"There were too few rows to look for the causes of {starved}.")
    if library.searched is not library.source:
        notes.append(
            f"The search was narrowed to {library.searched.data.n_rows:,} rows spread over the "
            "table, and the tests used all rows. It may miss very faint nonlinear links."
        )
    if factors is not None and not factors.longest:
        notes.append(
            "The search for products was narrowed to those with a series that matters by "
            "itself. It may miss two causes that act only together."
        )
    elif factors is not None and factors.longest < library.lag_range.usual:
        notes.append(
            f"The search for products was narrowed to lags up to {factors.longest}. It may miss "
            "two causes that act only together, and later than that."
        )
    return notes
