"""Which responses stand out, and the words for the push."""

import pandas as pd

from lagwise.result.effects import EffectsRecord


def clear_responses(found: EffectsRecord) -> pd.DataFrame:
    """For each pair whose band leaves 0 at some step: its peak and its sum. The clearest lead."""
    table = found.responses[found.responses["cause"] != found.responses["effect"]]
    clear = table[(table["low"] > 0) | (table["high"] < 0)]
    clear = clear.assign(clarity=clear["response"].abs() / (clear["high"] - clear["low"]))
    pairs = clear.assign(size=clear["response"].abs()).groupby(["cause", "effect"], sort=False)
    peaks = clear.loc[
        pairs["size"].idxmax(), ["cause", "effect", "step", "response", "low", "high"]
    ]
    peaks = peaks.iloc[(-pairs["clarity"].max().to_numpy()).argsort(kind="stable")]
    sums = [name for name in table if name.startswith("summed") and "_if" not in name]
    sums += ["summed_if_first"] * ("summed_if_first" in table)
    last = table.loc[table["step"] == found.setup.asked.steps, ["cause", "effect", *sums]]
    return peaks.merge(last).rename(columns={"step": "peak_step", "response": "peak"})


def push_words(found: EffectsRecord, cause: object = "a cause") -> str:
    size = found.setup.asked.size
    if isinstance(size, str):
        return f"a shock of one standard deviation in {cause}"
    return f"{abs(size):g} {'more' if size > 0 else 'less'} of {cause}"
