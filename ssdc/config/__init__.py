"""From Hydra's YAML and overrides to frozen, typed settings."""
