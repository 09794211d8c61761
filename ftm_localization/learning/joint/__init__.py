"""The joint solver: tracks, APs and calibrations in one robust least-squares problem."""
