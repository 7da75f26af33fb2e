format: rec
