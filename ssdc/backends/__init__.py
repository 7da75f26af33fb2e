"""Lowering a graph to a framework, and running it there."""
