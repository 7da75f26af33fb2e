format: via
