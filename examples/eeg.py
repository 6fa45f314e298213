"""Links between regions of the scalp, by frequency band, and before against after a stimulus.

python examples/eeg.py eeglab_data_epochs_ica.set [--out FOLDER] [--shuffles N] [--method M]

The file, with its .fdt beside it, is the sample of EEGLAB (Delorme and Makeig, 2004): one subject,
32 channels and 80 trials of a visual attention task. Reading it needs MNE.
"""

import argparse
from pathlib import Path

import mne
import numpy as np

import lagwise

REGIONS = {
    "frontal": ["FPz", "F3", "Fz", "F4"],
    "central": ["FC1", "FC2", "C3", "Cz", "C4"],
    "left": ["FC5", "T7", "CP5", "P7"],
    "right": ["FC6", "T8", "CP6", "P8"],
    "parietal": ["CP1", "CP2", "P3", "Pz", "P4"],
    "occipital": ["PO7", "PO3", "POz", "PO4", "PO8", "O1", "Oz", "O2"],
}
EYES = ["EOG1", "EOG2"]
BANDS = {"theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}


def study(epochs, method, out):
    after = np.tile(np.where(epochs.times < 0, "before", "since"), len(epochs))
    # Blinks reach every channel at once, so the eye channels are controls.
    change = lagwise.contrast(epochs, after, method, groups=REGIONS, controls=EYES, max_lag=8)
    graph = change.overall
    print(graph.headline())
    # One source is seen by several electrodes at once, so only links with a delay are listed.
    delayed = graph.lags[graph.lags["lag"] > 0].groupby(["cause", "effect"], as_index=False)
    print(delayed.agg({"lag": "min", "strength": "max"}).to_string(index=False))

    bands = lagwise.effects(graph, bands=BANDS).bands
    region = {channel: name for name, channels in REGIONS.items() for channel in channels}
    between = bands[bands["cause"].map(region) != bands["effect"].map(region)]
    print("\nThe strongest links between regions in each band")
    print(
        between.sort_values(["band", "granger"], ascending=False)
        .groupby("band")
        .head(3)
        .to_string(index=False)
    )

    print(f"\n{change.headline()}. The likeliest:")
    print(change.differences.head().to_string(index=False))
    if out:
        graph.save(out / "graph")
        change.save(out / "contrast")


def shuffled_apart(epochs, seed):
    """Each channel's trials in an order of their own: the evoked response stays, and no link."""
    rng, trials = np.random.default_rng(seed), epochs.get_data()
    apart = np.stack([rng.permutation(channel) for channel in trials.swapaxes(0, 1)], axis=1)
    return mne.EpochsArray(apart, epochs.info, tmin=epochs.tmin, verbose="error")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--shuffles", type=int, default=0, help="run this check instead")
    options = parser.parse_args()
    epochs = mne.read_epochs_eeglab(options.file, verbose="error")
    for seed in range(options.shuffles):
        print(lagwise.discover(shuffled_apart(epochs, seed), options.method).headline())
    if not options.shuffles:
        study(epochs, options.method, options.out)
