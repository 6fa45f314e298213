"""Files, frames and other containers as tables of cells."""
