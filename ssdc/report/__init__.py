"""One page that says why a model is wrong, and which labels may be."""
