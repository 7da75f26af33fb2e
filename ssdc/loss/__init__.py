"""Targets, mining and the multibox loss, written once for every backend."""
