"""Studies: a short recipe for each command, with the class of its answer."""
