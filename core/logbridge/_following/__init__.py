"""Keeps trackers up to date while logs grow."""
