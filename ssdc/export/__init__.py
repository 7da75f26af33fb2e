"""Writing a network or a model in the forms that other programs run."""
