"""The search for one response's terms. Start at `rounds.search_terms`.

`library` holds the columns and their shapes, and `design` one response's rows and priors. Each
round, a `screen` proposes terms to a `working_set`. `limits` bounds that work.
"""
