"""Turns W&B's files and servers into what the host takes from a reader."""
