"""From a path or URL to the bytes and lines that a reader gets, and what it says of them."""
