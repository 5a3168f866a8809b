"""From a table to runs: the rules for steps, order, times and names."""
