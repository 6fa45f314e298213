"""The prior of the judge of direction: a broad family of systems, as they are recorded.

Every assumption of the judge stands here. Mend a miss by adding its kind of system.
"""

from collections.abc import Callable

import numpy as np

from prior.outdoors import weather
from prior.recursions import autoregression, nonlinear, predator_and_prey
from prior.responses import common_cause, control_loop, regression, responses, shared_shocks
from prior.rivers import flows
from prior.sources import Parts
from prior.system import FINEST, System
from prior.units import haemodynamic, like_units

_SETTLING_ROWS = 40

# Each family, and its weight.
FAMILIES: dict[str, tuple[Callable[[Parts], System], float]] = {
    "responses": (responses, 0.47),
    "common cause": (common_cause, 0.09),
    "flows": (flows, 0.08),
    "like units": (like_units, 0.02),
    "haemodynamic": (haemodynamic, 0.06),
    "autoregression": (autoregression, 0.24),
    "control loop": (control_loop, 0.04),
    "nonlinear": (nonlinear, 0.02),
    "predator and prey": (predator_and_prey, 0.01),
    "regression": (regression, 0.03),
    "shared shocks": (shared_shocks, 0.02),
    "weather": (weather, 0.12),
}


def draw_system(name: str, rng: np.random.Generator) -> System:
    """One system of a family, with 60 to 10,000 rows."""
    family = FAMILIES[name][0]
    rows = int(np.exp(rng.triangular(np.log(50), np.log(700), np.log(14_000))).clip(60, 10_000))
    periods = [k for k in (4, 7, 12, 24, 48, 52, 96, 144, 365) if k <= rows]
    seasonal = family in (responses, common_cause, flows) or (
        family is autoregression and rng.random() < 0.2
    )
    period = float(rng.choice(periods)) if seasonal and rng.random() < 0.55 else 0.0
    fine = int(rng.choice([1, 2, 4, FINEST], p=[0.3, 0.2, 0.35, 0.15]))
    fine = {flows: FINEST, like_units: 5, autoregression: 1}.get(family, fine)
    with np.errstate(all="ignore"):
        system = family(Parts(rng, (rows + _SETTLING_ROWS) * fine, fine, period))
    settling = min(_SETTLING_ROWS, len(system.values) // 4)
    system.values, system.drivers = system.values[settling:], [k[settling:] for k in system.drivers]
    system.period = system.period or period
    return system
