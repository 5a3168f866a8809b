"""Finds, writes and reads back the runs that logbridge keeps in an experiment."""
