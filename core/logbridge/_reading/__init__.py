"""From a path or URL to a table of what its reader found."""
