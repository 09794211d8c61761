"""Keeping a map right: moved APs, wrong surveys, bad devices and wrong reference poses."""
