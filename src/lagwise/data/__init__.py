"""Files and frames in, one validated panel out."""

from lagwise.data.entry import as_panel, read
from lagwise.data.names import locate
from lagwise.data.panel import Clock, Extra, Label, Panel, Series
from lagwise.data.tidy.selection import column_of

__all__ = ["Clock", "Extra", "Label", "Panel", "Series", "as_panel", "column_of", "locate", "read"]
