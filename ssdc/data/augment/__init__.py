"""Augmentation. Geometry is planned from the boxes alone, so that the pixels are resampled only once."""
