"""From a table to runs: the rules for steps, restarts, times and names. See `run_builder.py`."""
