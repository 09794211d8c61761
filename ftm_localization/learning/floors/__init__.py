"""Which floor each keyframe and AP is on, and one map from the solves of all floors."""
