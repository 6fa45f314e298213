"""The blocks of one export, such as InfluxDB's tables or USGS's sites."""

from dataclasses import replace

import numpy as np

from lagwise.io.files.cells import as_text
from lagwise.io.panel import Label
from lagwise.io.table import Cells, RawTable, Text


def stack_blocks(blocks: list[RawTable]) -> list[RawTable]:
    """InfluxDB's blocks as one long table, whatever tags each has. Others are joined as files."""
    if len(blocks) == 1 or not all("_value" in block.columns for block in blocks):
        return blocks
    labels = dict.fromkeys(label for block in blocks for label in block.columns)
    columns: dict[Label, Cells] = {
        label: Text.of([cell for block in blocks for cell in _written(block, label)])
        for label in labels
    }
    return [replace(blocks[0], columns=columns, rows=np.concatenate([b.rows for b in blocks]))]


def _written(block: RawTable, label: Label) -> list[str]:
    cells = block.columns.get(label)
    if cells is None:
        return [""] * len(block)
    if isinstance(cells, Text):
        return list(cells.spread(np.array(cells.words.to_pylist(), dtype=object), ""))
    return [as_text(cell) for cell in cells]
