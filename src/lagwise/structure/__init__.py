"""Which of the predictive links are direct, and which way. Start at `verdict.direct_links`.

Each `cluster` of dependent series gets a skeleton of adjacent pairs, `by_model` where a structural
model fits and else `by_separation`. Then `orient` puts each pair's `features` to the `judge`, and
`candidates` puts the links to the rows. `raw_links` adds those that only the raw series show.
"""
