"""The CPU time of reading a file, beside that of pandas merely parsing it.

    python benchmarks/reading.py [FILE ...]

pandas parses the dates and pivots a long table, but checks nothing.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import lagwise


def table(rows: int, series: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(rows, series)).round(4)
    times = pd.date_range("2020", periods=rows, freq="min", name="time")
    return pd.DataFrame(values, times).add_prefix("s")


def made_files(folder: Path) -> Iterator[Path]:
    tall = table(200_000, 20)
    long = tall[:100_000].melt(var_name="series", ignore_index=False)
    for name, frame in {"wide": tall, "long": long, "many": table(2000, 1000)}.items():
        frame.to_csv(folder / f"{name}.csv")
        frame.to_parquet(folder / f"{name}.parquet")
        yield from (folder / f"{name}.csv", folder / f"{name}.parquet")
    (folder / "footer.csv").write_text((folder / "wide.csv").read_text() + "Source: a logger\n")
    yield folder / "footer.csv"


def with_pandas(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path).reset_index() if path.suffix == ".parquet" else pd.read_csv(path)
    if "time" in frame:
        frame["time"] = pd.to_datetime(frame["time"], errors="coerce")
    return frame.pivot(index="time", columns="series") if "series" in frame else frame


def seconds(work: Callable[[], object]) -> float:
    """The less of two runs, so that imports do not count."""
    taken = []
    for _ in range(2):
        start = time.process_time()
        work()
        taken.append(time.process_time() - start)
    return min(taken)


def main() -> None:
    print("| File | MB | lagwise, s | pandas, s | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for path in [*map(Path, sys.argv[1:]), *made_files(Path(folder))]:
            ours, theirs = (seconds(partial(read, path)) for read in (lagwise.read, with_pandas))
            size = path.stat().st_size / 1e6
            print(f"| {path.name} | {size:.0f} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
