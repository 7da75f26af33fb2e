"""Sweeps. Hydra decides what to run and where; each trial is ssdc in a fresh process."""
