"""Reads the `print` lines of home-made loops: `shapes`, then `survey`, `choice` and `rows`."""
