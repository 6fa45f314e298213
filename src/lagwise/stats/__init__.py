"""Statistics on arrays: lag windows, least squares, tests and false-discovery control."""
