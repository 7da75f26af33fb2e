"""Looking at networks and at data before any training."""
