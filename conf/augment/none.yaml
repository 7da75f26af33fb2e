# Images are only resized.
mirror: false
