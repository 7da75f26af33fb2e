"""Runs side by side, be they the trials of a sweep or any others."""
