"""lagwise."""
