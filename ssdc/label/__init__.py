"""Label new images with a model, for a person to correct."""
