"""Reads the `print` lines of home-made loops: `shapes`, `survey`, `choice`, `axis`, `rows`."""
