"""Running a model on images, folders and video, and timing it."""
