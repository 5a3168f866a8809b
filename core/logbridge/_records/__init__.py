"""From what a reader yields to a table, and from files of settings to flat ones."""
