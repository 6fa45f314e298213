"""Files and frames in, one validated panel out."""

from lagwise.data.entry import as_panel, read
from lagwise.data.names import locate
from lagwise.data.panel import Clock, Label, Panel, Series

__all__ = ["Clock", "Label", "Panel", "Series", "as_panel", "locate", "read"]
