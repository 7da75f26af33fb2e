format: auto
