"""Putting a network to use: compile, detect, export, import and bench."""
