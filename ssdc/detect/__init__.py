"""Running a model on images, video and streams, and timing it."""
