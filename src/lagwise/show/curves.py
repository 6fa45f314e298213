"""The shapes of a graph's edges: a quadratic curve of three points, and its arrowhead."""

from collections.abc import Callable

import numpy as np

from lagwise.arrays import Bools, Floats


def point_on(points: Floats, a: float | Floats, b: float | Floats) -> Floats:
    """The curve's blossom: its point at a if a = b, else the control of the piece from a to b."""
    return (1 - a) * (1 - b) * points[0] + (a + b - 2 * a * b) * points[1] + a * b * points[2]


def trimmed(points: Floats, free: Callable[[Floats], Bools], head: float) -> tuple[Floats, Floats]:
    """The piece of a curve whose ends are `free`, and a triangle `head` long, if not 0."""
    along = np.linspace(0, 1, 201)
    trace = point_on(points, along[:, None], along[:, None])
    first, last = np.flatnonzero(free(trace))[[0, -1]]
    neck, triangle = last - 1, np.empty((0, 2))
    if head:
        neck = np.flatnonzero(np.hypot(*(trace[: last + 1] - trace[last]).T) >= head)[-1]
        shaft = trace[last] - trace[neck]
        wing = 0.42 * np.array([-shaft[1], shaft[0]])
        triangle = np.array([trace[last], trace[neck] + wing, trace[neck] - wing])
    a, b = along[first], along[neck + 1]
    return np.array([point_on(points, *at) for at in ((a, a), (a, b), (b, b))]), triangle
