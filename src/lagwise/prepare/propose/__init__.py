"""Quick scans for the patterns that are worth an exact fit."""
