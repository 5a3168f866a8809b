"""Pickles as plain data. No module is imported, and nothing that a file names is called."""
