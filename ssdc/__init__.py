"""A compiler for SSD object detectors. The Python interface is `ssdc.api`."""

__version__ = "0.2.0.dev0"
