"""Turns bytes into values, rows and streams. What they mean is for `_plan` to decide."""
