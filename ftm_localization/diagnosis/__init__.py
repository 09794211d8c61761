"""Input that reads well and cannot be right: wrong units, frames, clocks and names."""
