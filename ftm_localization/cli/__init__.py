"""The ftm command."""
