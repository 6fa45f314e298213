"""The result of a discovery, and how it is put together and stored."""

from lagwise.result.result import Details, Provenance, Result
from lagwise.result.storage import check_destination, load

__all__ = ["Details", "Provenance", "Result", "check_destination", "load"]
