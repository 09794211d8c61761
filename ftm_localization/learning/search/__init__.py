"""The search among hypotheses: one score, one loop, and the proposals that feed it."""
