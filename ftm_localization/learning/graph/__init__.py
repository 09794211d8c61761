"""The factor graph and its local optimization."""
