"""Dates, the clock among the columns, and its step."""
