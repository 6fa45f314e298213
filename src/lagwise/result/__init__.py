"""A result with its tables and its model, and the one writer and reader of folders."""

from lagwise.result.discovery import Details, Result
from lagwise.result.storage import check_destination

__all__ = ["Details", "Result", "check_destination"]
