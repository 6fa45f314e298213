"""The default method. Start at `method.Auto`.

`findings` takes one response through `model.search` and the test. `hypotheses` says what is tested,
and `added_terms` how. `predictive` joins the effects, `score` ranks the pairs, and `structure` says
which links are direct.
"""

from lagwise.method.auto.method import Auto

__all__ = ["Auto"]
