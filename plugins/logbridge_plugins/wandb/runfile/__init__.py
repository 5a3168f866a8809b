"""Reads and writes the `.wandb` files that `wandb sync` uploads."""
