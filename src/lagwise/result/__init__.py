"""What each study found, as plain records, and the one writer and reader of folders."""

from lagwise.result.discovery import Details, ResultRecord
from lagwise.result.storage import check_destination

__all__ = ["Details", "ResultRecord", "check_destination"]
