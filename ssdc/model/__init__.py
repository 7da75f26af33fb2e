"""A trained model: its file, where its weights start from, and running it."""
