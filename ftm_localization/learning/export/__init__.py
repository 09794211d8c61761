"""From the pool of hypotheses to the map."""
