"""The result of a discovery, and how it is put together and stored."""

from lagwise.result.result import Details, Provenance, Result

__all__ = ["Details", "Provenance", "Result"]
