"""Bringing in the networks and weights of other SSD tools."""
