"""The default method. To follow it, start at `findings.examine`.

- Design: `library` holds the columns and their shapes, and `design` one response's rows.
- Search: `search` repeats `screen` and `products`, which propose terms to a `working_set`.
- Test: `hypotheses` says what is tested, `robust` how, and `priors` what each is charged.
- Model: `predictive` hands the chosen terms to `direct` and `model`.
- Score: `score`.

Every bound on the work is in `limits`.
"""

from lagwise.method.auto.method import Auto

__all__ = ["Auto"]
