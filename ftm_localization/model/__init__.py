"""Scans, poses, the AP map, calibration and the range-error model."""
