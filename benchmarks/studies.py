"""CPU time of compare, forecast and evolve with default settings, on one core.

python benchmarks/studies.py [compare] [forecast] [evolve]

It uses only what every release has, so that two installs can be timed in one sitting.
"""

import sys
import time

import numpy as np
import pandas as pd

import lagwise


def table(series, rows):
    """Each series has a memory, and up to two causes at lags 1 to 3, one of them bent."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((rows, series))
    first, second = rng.integers(series, size=(2, series))
    lags = rng.integers(1, 4, size=(2, series))
    for row in range(3, rows):
        values[row] += 0.3 * values[row - 1] + 0.3 * values[row - lags[0], first]
        values[row] += 0.5 * np.tanh(values[row - lags[1], second])
    return pd.DataFrame(values).add_prefix("x")


STUDIES = {
    "compare": (60, 1000, lambda data: lagwise.compare(data, jobs=1)),
    "forecast": (10, 3000, lambda data: lagwise.forecast(data, "x0", jobs=1)),
    "evolve": (10, 3000, lambda data: lagwise.evolve(data, jobs=1)),
}

if __name__ == "__main__":
    lagwise.discover(table(3, 200), jobs=1)  # imports are not timed
    for name in sys.argv[1:] or STUDIES:
        series, rows, study = STUDIES[name]
        data, began = table(series, rows), time.process_time()
        study(data)
        seconds = time.process_time() - began
        print(
            f"| `{name}`, {series} × {rows:,} | {lagwise.__version__} | {seconds:.1f} s |",
            flush=True,
        )
