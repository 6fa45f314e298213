"""Which parts of a body drive which during exercise, as the penalty grows.

python examples/motion_capture.py RECORDING.csv [PICTURE.png]

The file has a column `trial`, and a column for each joint angle, named like `rfemur_rx`: the
joint, then the axis. The CMU Graphics Lab Motion Capture Database has such recordings.
"""

import sys

import numpy as np

import lagwise
from lagwise.show.style import new_figure

PENALTIES = (0.01, 0.03, 0.06, 0.1, 0.15, 0.22, 0.3)
SHOWN = (0.1, 0.15, 0.22, 0.3)
SPINE = {"root": 0, "lowerback": 0.8, "upperback": 1.6, "thorax": 2.4, "lowerneck": 3.2}
SPINE |= {"upperneck": 3.9, "head": 4.6}
LIMBS = {"humerus": (1.2, 3), "radius": (2, 2.1), "wrist": (2.4, 1.1), "hand": (2.7, 0.2)}
LIMBS |= {"thumb": (1.9, 0), "femur": (0.7, -0.8), "tibia": (1, -2.4), "foot": (1, -3.9)}
LIMBS |= {"toes": (1.8, -4.3)}
PLACES = {joint: (0, height) for joint, height in SPINE.items()} | {
    side + joint: (across * x, y)
    for side, across in (("l", 1), ("r", -1))
    for joint, (x, y) in LIMBS.items()
}


def joint_links(path, penalty):
    """The heaviest weight from any angle of one joint to any angle of another."""
    links = path[(path.penalty == penalty) & (path.weight > 0)]
    joints = [links[end].str.split("_").str[0] for end in ("cause", "effect")]
    return links.weight[joints[0] != joints[1]].groupby(joints).max()


def draw(axes, links, heaviest):
    for (cause, effect), weight in links.sort_values().items():
        share = weight / heaviest
        arrow = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.2", "color": "#3a6ea5"}
        arrow |= {"linewidth": 0.4 + 1.6 * share, "alpha": 0.15 + 0.85 * share}
        axes.annotate("", PLACES[effect], PLACES[cause], arrowprops=arrow)
    axes.plot(*np.transpose(list(PLACES.values())), "o", color="#333333", markersize=4)
    axes.set(aspect="equal")
    axes.set_axis_off()


def main(recording, picture="motion_capture.png"):
    # The angles swing with the exercise itself, so nothing is removed as a season.
    method = lagwise.CLSTM(hidden=8, context=20, penalty_weight=PENALTIES, threshold="nonzero")
    path = lagwise.discover(recording, method, max_lag=5, adjust=False).details.penalty_path
    graphs = {penalty: joint_links(path, penalty) for penalty in SHOWN}
    figure = new_figure(10, 4.4)
    for axes, (penalty, links) in zip(figure.subplots(1, len(SHOWN)), graphs.items(), strict=True):
        draw(axes, links, graphs[SHOWN[0]].max())
        axes.set_title(f"λ = {penalty}: {len(links)} links", fontsize=10)
    figure.savefig(picture, dpi=80)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
