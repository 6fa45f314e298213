"""One generator for each system: `(rng, series, rows, **settings) -> Simulation`."""
