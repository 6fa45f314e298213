"""Files and frames as recordings, and the validated panel that every study starts from."""

from lagwise.io.names import locate
from lagwise.io.panel import Clock, Extra, Label, Panel, Series
from lagwise.io.tidy.selection import column_of

__all__ = ["Clock", "Extra", "Label", "Panel", "Series", "column_of", "locate"]
