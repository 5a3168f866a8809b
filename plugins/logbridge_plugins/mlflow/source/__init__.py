"""Turns MLflow's stores into what the host takes from a reader."""
