"""The command line: it parses, calls `ssdc.api`, and prints."""
