"""Each command's result, as tables and lines for people."""
