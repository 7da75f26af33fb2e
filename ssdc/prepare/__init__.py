"""Fitting a network and a recipe to a dataset: what comes before training, and what `inspect` shows."""
