"""Studies: short recipes over the data, the preparation and the methods."""
