"""The command line: a thin layer over the public API."""

import gc

# Importing typer makes so many objects that Python would look for garbage among them all.
gc.set_threshold(100_000)
