"""The fitted dynamic model. Start at `dynamic.DynamicModel`.

- Fitting: `search` chooses the terms, `data` holds the columns, and `estimation` fits an equation.
- What is fitted: `columns`, `equation` and `system`; `atoms` and `slopes` take it apart by lag.
- Running: `recursion` carries it forward, for forecasts, simulations and responses alike.
- Effects: `links`, `estimates`, `responses` and `spectrum`, with draws from `sampling`.
"""
