"""What the columns and methods on a page mean, for a reader who has no manual."""

import re
from collections.abc import Iterable, Mapping

from lagwise.method.registry import METHODS

_MEANINGS = {
    "status": "direct or predictive for a link; otherwise why a dependent pair is not one",
    "via": "what accounts for an indirect or shared-driver pair",
    "lag": "the delay, in rows; 0 is within the same row",
    "sign": "1 where the cause raises the effect, -1 where it lowers it",
    "slope": "the change in the effect for 1 more of the cause, in their own units; the average "
    "if the link is curved",
    "strength": "the size of the link, free of units; for auto and the Granger tests a partial "
    "correlation, from 0 to 1",
    "score": "ranks the pairs of one result, and has no unit; higher is more likely a link",
    "p_value": "the chance of evidence this strong if there were nothing to find",
    "q_value": "the p-value allowing for all the pairs tested: the expected share of chance "
    "findings among those at least this sure",
    "stability": "the share of refits, on resampled rows, that found the link",
    "varies": "whether the link differs between trials by more than chance",
    "selected": "whether it passed the cut",
    "correlation": "of what the past leaves unexplained in the two series, from -1 to 1",
    "partial_correlation": "the same, with the other series held still",
    "error": "the standard error",
    "mae": "the mean size of the forecast errors, in the target's units",
    "rmse": "the root of the mean squared forecast error, in the target's units",
    "smape": "the mean forecast error as a percentage of the size of forecast and actual value",
    "fold": "a stretch of rows that was forecast by a model fitted on earlier rows only",
    "votes": "how many of the methods select the link",
    "mean_rank": "the pair's average place in the methods' rankings; 1 is the most likely",
    "spread": "the standard deviation of the slope over the trials, beyond chance",
    "shared_by": "how many trials show the link when each is tested alone",
    "p_varies": "the p-value of the test that the trials differ",
}
# The headings and own terms of a method's tables.
ABOUT_TABLES: dict[str, tuple[str, dict[str, str]]] = {
    "coefficients": (
        "The fitted equations, in the table's own units.",
        {"coefficient": "per unit of the term; a bend or a product is of z-scores"},
    ),
    "terms": (
        "What the search chose for forecasting. Coefficients are on z-scores.",
        {
            "coefficient": "in standard deviations of the effect for one of the term",
            "gain": "twice the log-likelihood that the term adds",
        },
    ),
    "self_links": ("Whether each series depends on its own past.", {}),
    "stability": ("How often each pair was selected when the fit was repeated.", {}),
    "population": ("Each link's mean slope over the trials.", {}),
    "trials": ("Each link's slope in each trial.", {}),
    "net_effects": (
        "Each link's slopes, summed over its delays.",
        {"reverses_at": "the lag at which the link acts the other way"},
    ),
    "long_run": ("Levels that wander together (cointegration).", {}),
    "members": ("The pairs of single series behind each pair of groups.", {}),
}


def defined(columns: Iterable[object], own: Mapping[str, str] | None = None) -> dict[str, str]:
    """The meaning of each of `columns` that needs one. `own` overrides the common meanings."""
    meanings, terms = _MEANINGS | dict(own or {}), {}
    names = [str(column) for column in columns]
    for name in names:
        if name in meanings:
            terms[name] = meanings[name]
        elif re.fullmatch(r"(\w+_)?low", name) and (high := name[:-3] + "high") in names:
            terms[f"{name}, {high}"] = "the ends of the 95% interval"
    return terms


def about_methods(names: Iterable[str]) -> dict[str, str]:
    """What each method is, from its name or a variant's, such as "granger order=4"."""
    known = {name: METHODS.get(name.split(" ")[0]) for name in names}
    return {name: entry.summary for name, entry in known.items() if entry}
